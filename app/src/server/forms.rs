//! Turns what was typed in a form into a request to the engine, and a schedule into a form.

use super::{
    commands::{next_run, open, say},
    engine,
};
use crate::{
    commands::Outcome,
    fault::Fault,
    work_form::{Kind, WorkForm},
};
use contract::{Check, Limit, Limits, NewRun, Schedule, ScheduleId, ScheduleSpec, VariantArray};
use uuid::Uuid;

const DEFAULT_MARKER: &str = "DONE";
/// Outside every limit's range, so that the engine reports it along with any other problem.
const NOT_A_NUMBER: u32 = u32::MAX;

pub fn blank(kind: Kind, timezone: String) -> WorkForm {
    let (cron, markers) = ("0 7 * * *".to_owned(), DEFAULT_MARKER.to_owned());
    WorkForm { kind, cron, timezone, markers, ..WorkForm::default() }
}

pub fn of_schedule(schedule: Schedule) -> WorkForm {
    let spec = schedule.spec;
    let chosen =
        |limit: &Limit| Some((limit.name().to_owned(), spec.limits.chosen(*limit)?.to_string()));
    let markers = spec.done_when.iter().map(|Check::Marker(marker)| marker.as_str());
    WorkForm {
        kind: Kind::Schedule,
        subject: schedule.id.to_string(),
        base: schedule.updated_at.to_rfc3339(),
        markers: markers.collect::<Vec<_>>().join("\n"),
        limits: Limit::VARIANTS.iter().filter_map(chosen).collect(),
        name: spec.name,
        agent: spec.agent,
        prompt: spec.prompt,
        cron: spec.cron,
        timezone: spec.timezone,
        overlap: spec.overlap.to_string(),
        missed: spec.missed.to_string(),
        ..WorkForm::default()
    }
}

pub async fn submit(form: &WorkForm) -> Result<Outcome, Fault> {
    send(form).await.map_err(|mut fault| {
        let not_a_number = format!("you wrote {NOT_A_NUMBER}.");
        for problem in fault.0.errors.iter_mut().filter(|it| it.message.ends_with(&not_a_number)) {
            "Write a whole number, in digits only.".clone_into(&mut problem.message);
        }
        fault
    })
}

async fn send(form: &WorkForm) -> Result<Outcome, Fault> {
    let (engine, work) = (engine(), work(form));
    // The same page can be sent again with other text, after Back. That is new work.
    let key =
        Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{form:?}").as_bytes()).simple().to_string();
    let schedule = match form.kind {
        Kind::Run => return Ok(open(&engine.create_run(work, Some(&key)).await?)),
        Kind::Reply => {
            return Ok(open(&engine.reply(&form.subject.parse()?, work.prompt, Some(&key)).await?));
        }
        Kind::NewSchedule => {
            let id = ScheduleId::from_cuid(&format!("f{}", &key[..23]));
            engine.create_schedule_once(id, spec(form, work, true)).await?
        }
        Kind::Schedule => {
            let change = |old: &Schedule| {
                let new = spec(form, work, old.spec.enabled);
                let is_stale = old.updated_at.to_rfc3339() != form.base && new != old.spec;
                if is_stale && form.overwrite.is_none() {
                    let conflict = "This schedule has been changed elsewhere since you opened it. Reload to see how.";
                    return Err(Fault::new(409, conflict));
                }
                Ok(new)
            };
            engine.update_schedule(&form.subject.parse()?, change).await?
        }
    };
    let saved = say(format!("Saved. {}", next_run(&engine, &schedule)));
    Ok(Outcome { go_to: Some("/schedules".to_owned()), ..saved })
}

fn work(form: &WorkForm) -> NewRun {
    let agent = if form.typed_agent.trim().is_empty() { &form.agent } else { &form.typed_agent };
    let markers = form.markers.lines().filter(|line| !line.trim().is_empty());
    let mut limits = Limits::default();
    for limit in Limit::VARIANTS {
        let typed = form.limits.get(limit.name()).map(|it| it.trim()).filter(|it| !it.is_empty());
        *limits.slot(*limit) = typed.map(|typed| typed.parse().unwrap_or(NOT_A_NUMBER));
    }
    NewRun {
        agent: agent.clone(),
        // Browsers send every line break as CRLF.
        prompt: form.prompt.replace("\r\n", "\n"),
        limits,
        done_when: markers.map(|marker| Check::Marker(marker.to_owned())).collect(),
    }
}

fn spec(form: &WorkForm, work: NewRun, enabled: bool) -> ScheduleSpec {
    ScheduleSpec {
        name: form.name.clone(),
        cron: form.cron.clone(),
        timezone: form.timezone.clone(),
        agent: work.agent,
        prompt: work.prompt,
        limits: work.limits,
        done_when: work.done_when,
        overlap: form.overlap.parse().unwrap_or_default(),
        missed: form.missed.parse().unwrap_or_default(),
        enabled,
    }
}
