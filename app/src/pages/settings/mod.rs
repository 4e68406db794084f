//! The health of what Forge depends on, the switches for everything, and what the operator tunes.

mod access;
mod destinations;
mod models;

pub use destinations::DestinationPage;
pub use models::ModelServerPage;

use super::editor::numbers::{self, NumberField};
use crate::{
    commands::CommandButton,
    confirm::AbortAllButton,
    fault::Fault,
    form::{FormState, WorkFormFrame},
    global_status::global_status,
    keyboard::ShortcutSettings,
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    ui::{Field, Icon, PageHeader, Section, StatusIcon, TextInput, shapes},
    view::*,
    work_form::WorkForm,
};
use contract::{Limits, ModelServer, RunStatus};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServiceStatus {
    name: String,
    settings: String,
    state: Option<Result<String, String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SettingsPageData {
    connections: Vec<ServiceStatus>,
    model_servers: Vec<ModelServer>,
    destinations: Vec<contract::Destination>,
    access: access::AccessData,
    form: WorkForm,
    /// The key and name of each price that can be set.
    priced: Vec<(String, String)>,
    zones: Vec<String>,
}

#[server(prefix = "/ui", endpoint = "connections")]
async fn load_connections() -> Result<Vec<ServiceStatus>, Fault> {
    let all = crate::server::engine().monitor.dependencies().await?.into_iter();
    Ok(all
        .map(|it| ServiceStatus {
            name: it.name.to_owned(),
            settings: it.settings.to_owned(),
            state: it.state,
        })
        .collect())
}

#[server(prefix = "/ui", endpoint = "settings")]
async fn load_settings() -> Result<SettingsPageData, Fault> {
    let engine = crate::server::engine();
    let preferences = engine.settings.get().await?;
    let mut priced =
        vec![(contract::ANY_AGENT.to_owned(), "Any agent with no price of its own".to_owned())];
    let listed = engine.librechat.connection().agents.into_iter().map(|agent| agent.id);
    let scheduled =
        engine.librechat.scheduled_agents().into_iter().filter(|it| it.starts_with("agent_"));
    let on_models = engine
        .agents
        .overviews()
        .await?
        .into_iter()
        .filter(|it| it.runtime == contract::RuntimeKind::Model);
    for id in listed
        .chain(scheduled)
        .chain(on_models.map(|it| it.name))
        .chain(preferences.prices.keys().cloned())
    {
        if !priced.iter().any(|(key, _)| *key == id) {
            priced.push((id.clone(), engine.librechat.agent_name(&id).unwrap_or(id)));
        }
    }
    let form = crate::server::stored::form(crate::work_form::FormKind::Settings, "").await?;
    Ok(SettingsPageData {
        connections: load_connections().await?,
        model_servers: models::load_model_servers().await?,
        access: access::load_access().await?,
        destinations: destinations::load_destinations().await?,
        form,
        priced,
        zones: engine.calendar.zone_names(),
    })
}

#[component]
pub fn SettingsPage() -> AnyView {
    loaded(|| (), |()| load_settings(), show)
}

fn show(data: SettingsPageData) -> AnyView {
    let SettingsPageData { connections, model_servers, access, form, priced, zones, .. } = data;
    let brief = ["Morning brief", "It goes to each destination that asks for it."];
    let (connections, form_state) =
        (keep_fresh(connections, |_| load_connections()), FormState::new(form));
    let group = move |title, numbers: Vec<NumberField>| {
        view! {
            <Section title>
                <div class="card p-4">{numbers::grid(form_state, numbers)}</div>
            </Section>
        }
    };
    let zone_error = form_state.error("displayZone");
    view! {
        <div class="max-w-4xl">
            <PageHeader title="Settings" />
            <Switches />
            <Section title="Connections">
                <ul class="card divide-y">
                    {move || connections.get().into_iter().map(connection).collect_view()}
                </ul>
            </Section>
            {destinations::destinations(data.destinations)}
            {models::model_servers(model_servers)}
            {access::access(access)}
            <ShortcutSettings />
            <WorkFormFrame form_state label="Save settings">
                {group("Default limits", numbers::limits(Limits::default()))}
                {group("Limits on all runs", numbers::overall())}
                <Section title="Prices">
                    <div class="card space-y-4 p-4">
                        <p class="text-muted">
                            "US dollars for a million tokens. With no price, cost shows as not \
                             reported, and limits on cost assume a high one. An agent on a local \
                             model server costs nothing unless a price here covers it."
                        </p>
                        {priced
                            .into_iter()
                            .map(|(key, name)| prices(form_state, &key, name))
                            .collect_view()}
                    </div>
                </Section>
                <Section title="Keeping and showing">
                    <div class="card grid gap-4 p-4 md:grid-cols-2">
                        {numbers::field(form_state, numbers::retention())}
                        {form_state.typed_field("briefAt", "time", brief)}
                        <Field
                            id="timezone"
                            label="Display zone"
                            hint="Times are shown in it, and budgets follow its days. With none, \
                                times are in your browser's zone and days are the server's."
                            error=zone_error
                        >
                            <TextInput
                                id="timezone"
                                name="form[timezone]"
                                value=form_state.form.get_value().timezone
                                error=zone_error
                                verbatim=true
                                attr:list="zones"
                            />
                            <datalist id="zones">
                                {zones
                                    .into_iter()
                                    .map(|zone| view! { <option value=zone /> })
                                    .collect_view()}
                            </datalist>
                        </Field>
                    </div>
                </Section>
            </WorkFormFrame>
        </div>
    }
}

#[component]
fn Switches() -> AnyView {
    let global_status = global_status();
    let switch = move || {
        let (verb, label) = if global_status.read().paused {
            (Verb::ResumeAll, "Resume everything")
        } else {
            (Verb::PauseAll, "Pause everything")
        };
        view! { <CommandButton verb subject="all".to_owned()>{label}</CommandButton> }
    };
    view! {
        <div class="card items-center gap-6 p-4 md:flex">
            <p class="flex-1 text-muted">
                "While everything is paused, no attempt starts and fires are skipped. Agents that \
                 are at work go on, unless you abort them."
            </p>
            <div class="flex flex-wrap gap-2 max-md:mt-3">{switch}<AbortAllButton /></div>
        </div>
    }
}

fn connection(ServiceStatus { name, settings, state }: ServiceStatus) -> AnyView {
    let action = match name.as_str() {
        "LibreChat" => Some((Verb::CheckConnection, "Check connection")),
        "Workspace" => Some((Verb::Refresh, "Refresh")),
        "Alerts" => Some((Verb::TestAlert, "Send a test alert")),
        _ => None,
    };
    let button = action.filter(|_| state.is_some()).map(
        |(verb, label)| view! { <CommandButton verb subject=name.clone()>{label}</CommandButton> },
    );
    let (icon, words) = match state {
        Some(Ok(words)) => (view! { <StatusIcon status=RunStatus::Completed /> }, words),
        Some(Err(words)) => (view! { <StatusIcon status=RunStatus::Failed /> }, words),
        None => (view! { <Icon shape=shapes::RING class="text-muted" /> }, "Not set.".to_owned()),
    };
    view! {
        <li class="flex gap-3 px-4 py-3">
            <span class="pt-0.5">{icon}</span>
            <div class="min-w-0 flex-1 items-center gap-6 md:flex">
                <div class="min-w-0 flex-1">
                    <p><span class="mr-2 font-medium">{name}</span>{words}</p>
                    <p class="font-mono text-xs text-muted">{settings}</p>
                </div>
                <div class="max-md:*:mt-2">{button}</div>
            </div>
        </li>
    }
}

fn prices(form_state: FormState, key: &str, name: String) -> AnyView {
    view! {
        <div
            role="group"
            aria-label=name.clone()
            class="grid grid-cols-2 gap-x-4 gap-y-1 border-t pt-4 md:grid-cols-6"
        >
            <p class="col-span-2 font-medium">{name.clone()}</p>
            {numbers::price(key).map(|number| numbers::field(form_state, number))}
        </div>
    }
}
