//! The preview of a schedule's coming fires.

use crate::{fault::Fault, time::clock, view::*, work_form::WorkForm};
use contract::{Preview, text};
use leptos::{ev::MouseEvent, server_fn::codec::Json};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TriggerPreview {
    /// It is None if an event starts the schedule.
    pub timetable: Option<Preview>,
    /// The cron text that the controls come to, if they come to any.
    pub cron: Option<String>,
}

/// A mistake in the form is an ordinary answer here, so it is inside the `Ok`.
#[server(prefix = "/ui", endpoint = "preview", input = Json)]
async fn fetch_preview(form: WorkForm) -> Result<Result<TriggerPreview, Fault>, Fault> {
    let engine = crate::server::engine();
    let created_at = match form.subject.parse() {
        Ok(id) => Some(engine.schedules.get(&id).await?.created_at),
        Err(_) => None,
    };
    let preview = || {
        let spec = crate::server::trigger_form::read(&form)?;
        let cron = spec.cron.clone();
        let timetable =
            (!spec.starts_on_event()).then(|| engine.schedules.preview(spec, created_at, None, 5));
        Ok::<_, kernel::Error>(TriggerPreview { timetable: timetable.transpose()?, cron })
    };
    Ok(preview().map_err(Fault::from))
}

pub async fn load_preview(form: WorkForm) -> Result<TriggerPreview, Fault> {
    let WorkForm { subject, cron, timezone, fields, .. } = form;
    fetch_preview(WorkForm { subject, cron, timezone, fields, ..WorkForm::default() }).await?
}

/// `use_interval` is called with the seconds of the interval that the operator accepts.
pub fn fires(preview: Preview, use_interval: Callback<u32>) -> AnyView {
    let (Preview { description, fires, local_fires, warnings, every_seconds }, clock) =
        (preview, clock());
    let fire = |(at, local): (_, String)| {
        let own = clock.format(at, "%H:%M");
        let own = (!local.contains(&format!(" {own}"))).then(|| format!(" · {own} your time"));
        view! { <li>{local}<span class="text-muted">{own}</span></li> }
    };
    let offer = |seconds: u32| {
        let accept = move |press: MouseEvent| {
            press.prevent_default();
            use_interval.run(seconds);
        };
        view! {
            <button class="button mt-2" name="form[preview]" value=seconds on:click=accept>
                {format!("Use an interval of {}", text::interval(seconds))}
            </button>
        }
    };
    let has_passed = fires.is_empty().then(|| "That time has passed.".to_owned());
    let warning = |words| view! { <p class="mt-2 text-amber">{words}</p> };
    view! {
        <p class="font-medium">{description}</p>
        <ol class="mt-2 space-y-1 tabular-nums">
            {fires.into_iter().zip(local_fires).map(fire).collect_view()}
        </ol>
        {warnings.into_iter().chain(has_passed).map(warning).collect_view()}
        {every_seconds.map(offer)}
    }
}
