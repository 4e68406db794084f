//! The schedule editor, and the smaller form for a run that has no schedule.

pub mod numbers;
mod options;
mod preview;
mod results;
mod trigger;
mod webhook;
mod work;

use crate::{
    confirm::ConfirmButton,
    fault::Fault,
    form::{FormState, WorkFormFrame},
    loading::loaded,
    outcome::Verb,
    ui::{Choices, Field, PageHeader, TextInput},
    url_params::{path_id, query},
    view::*,
    work_form::{FormKind, WorkForm},
};
use contract::{LibreChatStatus, Limits};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditorData {
    form: WorkForm,
    connection: LibreChatStatus,
    default_limits: Limits,
    zones: Vec<String>,
    preview: Option<Result<preview::TriggerPreview, Fault>>,
    destinations: Vec<String>,
    other_schedules: Choices,
    /// The address of its webhook, if it is saved with one.
    webhook: Option<String>,
}

/// With a schedule's id as `source`, the form starts from that schedule.
#[server(prefix = "/ui", endpoint = "editor")]
async fn load_editor(kind: FormKind, source: String, agent: String) -> Result<EditorData, Fault> {
    use crate::{page_context::PageContext, server::schedule_forms};
    const SCHEDULES_IN_MENU: u32 = 1_000;
    let engine = crate::server::engine();
    let mut form = match source.as_str() {
        "" => schedule_forms::blank(kind, crate::server::viewer_zone().name().to_owned()),
        id => crate::server::stored::form(FormKind::Schedule, id).await?,
    };
    if form.kind != kind {
        let (subject, opened) = Default::default();
        form = WorkForm { kind, subject, opened, name: format!("Copy of {}", form.name), ..form };
    }
    if let Some(runner) = agent
        .strip_prefix(crate::work_form::RUNNER_PREFIX)
        .and_then(|it| it.parse::<contract::Runner>().ok())
    {
        (form.name, form.cron) = (runner.title().to_owned(), "* * * * *".to_owned());
        form.fields.insert("trigger".to_owned(), crate::work_form::TriggerChoice::Cron.to_string());
    }
    form.agent = contract::text::non_blank(&agent).unwrap_or(form.agent);
    let connection =
        LibreChatStatus { agents: engine.agents.choices().await?, ..engine.librechat.connection() };
    let default_limits = engine.settings.get().await?.limits;
    let destinations = engine.destinations.list().await?.into_iter().map(|it| it.name).collect();
    let (zones, preview, other_schedules, webhook) = Default::default();
    let mut data = EditorData {
        form,
        connection,
        default_limits,
        zones,
        preview,
        destinations,
        other_schedules,
        webhook,
    };
    if kind != FormKind::Run {
        let (form, sent_back) =
            (&data.form, use_context::<PageContext>().and_then(|page| page.flash.draft));
        data.preview =
            Some(preview::load_preview(sent_back.map_or(form.clone(), |it| it.form)).await);
        data.zones = engine.calendar.zone_names();
        data.other_schedules = engine.schedules.names(SCHEDULES_IN_MENU).await?.0;
        data.other_schedules.retain(|(id, _)| *id != form.subject);
        let has_webhook = kind == FormKind::Schedule
            && form.trigger() == crate::work_form::TriggerChoice::Webhook;
        data.webhook =
            engine.alerts.link(&format!("/api/hooks/{}", form.subject)).filter(|_| has_webhook);
    }
    Ok(data)
}

#[component]
pub fn EditorPage() -> AnyView {
    let (id, copy, agent) = (path_id(), query("copy"), query("agent"));
    let key = move || {
        if id.read().is_empty() {
            (FormKind::NewSchedule, copy.get())
        } else {
            (FormKind::Schedule, id.get())
        }
    };
    let webhook = query("webhook");
    loaded(
        move || (key(), agent.get(), webhook.get()),
        |((kind, source), agent, _)| load_editor(kind, source, agent),
        schedule,
    )
}

fn schedule(data: EditorData) -> AnyView {
    let EditorData { form, connection, default_limits, zones, preview, destinations, .. } = data;
    let webhook = data.webhook.map(|address| webhook::webhook(&form.subject, address));
    let title = if form.kind == FormKind::Schedule { "Edit schedule" } else { "New schedule" };
    let (subject, name) = (form.subject.clone(), form.name.clone());
    let delete = form.is_edit().then(|| view! { <ConfirmButton verb=Verb::Delete subject name /> });
    let (form_state, agents) = (FormState::new(form), connection.agents.clone());
    let error = form_state.error("name");
    view! {
        <div class="max-w-4xl">
            <PageHeader title parent=("/schedules", "Schedules")>{delete}</PageHeader>
            {webhook}
            <WorkFormFrame form_state label="Save schedule">
                <div class="card space-y-4 p-4">
                    <Field id="name" label="Name" error>
                        <TextInput
                            id="name"
                            name="form[name]"
                            value=form_state.form.get_value().name
                            error
                        />
                    </Field>
                    <work::WorkFields
                        form_state
                        connection
                        hint="{{date}}, {{time}}, {{lastRunAt}}, {{lastOutput}}, {{notes}} and \
                            {{payload}} are filled in at each fire."
                    />
                </div>
                <trigger::TriggerFields form_state zones others=data.other_schedules preview />
                <div class="card divide-y">
                    {results::deliver(form_state, destinations)}
                    <options::DoneChecks form_state agents />
                    {results::only_if(form_state)}
                    {results::notes(form_state)}
                    <options::Policies form_state />
                    <options::NumberOptions
                        form_state
                        title="Limits"
                        unset="The defaults"
                        fields=numbers::limits(default_limits)
                    />
                    <options::LockField form_state />
                    <options::NumberOptions
                        form_state
                        title="Daily budget"
                        unset="None"
                        fields=numbers::budget()
                    />
                    <options::ModeChoice form_state />
                </div>
            </WorkFormFrame>
        </div>
    }
}

#[component]
pub fn NewRunPage() -> AnyView {
    loaded(|| (), |()| load_editor(FormKind::Run, String::new(), String::new()), one_run)
}

fn one_run(
    EditorData { form, connection, default_limits, destinations, .. }: EditorData,
) -> AnyView {
    let (form_state, agents) = (FormState::new(form), connection.agents.clone());
    view! {
        <div class="max-w-4xl">
            <PageHeader title="New run" parent=("/runs", "Runs") />
            <WorkFormFrame form_state label="Start run">
                <div class="card space-y-4 p-4">
                    <work::WorkFields form_state connection hint="" />
                </div>
                <div class="card divide-y">
                    {results::deliver(form_state, destinations)}
                    <options::DoneChecks form_state agents />
                    <options::NumberOptions
                        form_state
                        title="Limits"
                        unset="The defaults"
                        fields=numbers::limits(default_limits)
                    />
                    <options::LockField form_state />
                    <options::ModeChoice form_state />
                </div>
            </WorkFormFrame>
        </div>
    }
}
