//! Turns what was typed in a form into a request to the engine, and what is stored into a form.

use super::{
    commands::{next_run, open, say},
    engine,
    numbers::{self, Typed},
};
use crate::{
    commands::Outcome,
    fault::Fault,
    work_form::{Kind, WorkForm},
};
use contract::{Check, NewRun, Preferences, Schedule, ScheduleId, ScheduleSpec};
use serde_json::json;
use uuid::Uuid;

const DEFAULT_MARKER: &str = "DONE";

pub fn blank(kind: Kind, timezone: String) -> WorkForm {
    let (cron, markers) = ("0 7 * * *".to_owned(), DEFAULT_MARKER.to_owned());
    WorkForm { kind, cron, timezone, markers, ..WorkForm::default() }
}

pub fn of_schedule(schedule: Schedule) -> WorkForm {
    let (spec, mut markers, mut reviewers) = (schedule.spec, Vec::new(), Vec::new());
    for check in spec.done_when {
        match check {
            Check::Marker(marker) => markers.push(marker),
            Check::Reviewer(agent) => reviewers.push(agent),
        }
    }
    WorkForm {
        kind: Kind::Schedule,
        subject: schedule.id.to_string(),
        base: schedule.updated_at.to_rfc3339(),
        markers: markers.join("\n"),
        reviewers: reviewers.join(" "),
        numbers: numbers::by_path(&json!({"limits": spec.limits, "budget": spec.budget})),
        name: spec.name,
        agent: spec.agent,
        prompt: spec.prompt,
        cron: spec.cron,
        timezone: spec.timezone,
        mode: spec.mode.to_string(),
        overlap: spec.overlap.to_string(),
        missed: spec.missed.to_string(),
        ..WorkForm::default()
    }
}

pub fn of_preferences(preferences: &Preferences) -> WorkForm {
    let (numbers, timezone) = (
        numbers::by_path(&json!(preferences)),
        preferences.display_zone.clone().unwrap_or_default(),
    );
    WorkForm { kind: Kind::Settings, numbers, timezone, ..WorkForm::default() }
}

pub async fn submit(form: &WorkForm) -> Result<Outcome, Fault> {
    send(form).await.map_err(numbers::explain)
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
        Kind::Settings => {
            engine.update_preferences(|old| Ok::<_, Fault>(preferences(form, old.paused))).await?;
            return Ok(Outcome { zone: Some(engine.display_zone()), ..say("Saved.".to_owned()) });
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
    let markers = form
        .markers
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|it| Check::Marker(it.to_owned()));
    let reviewers = form.reviewers.split_whitespace().map(|it| Check::Reviewer(it.to_owned()));
    NewRun {
        agent: agent.clone(),
        // Browsers send every line break as CRLF.
        prompt: form.prompt.replace("\r\n", "\n"),
        limits: Typed(&form.numbers).limits(),
        done_when: markers.chain(reviewers).collect(),
        mode: form.mode.parse().unwrap_or_default(),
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
        mode: work.mode,
        budget: Typed(&form.numbers).budget(),
        overlap: form.overlap.parse().unwrap_or_default(),
        missed: form.missed.parse().unwrap_or_default(),
        enabled,
    }
}

fn preferences(form: &WorkForm, paused: bool) -> Preferences {
    let (typed, defaults) = (Typed(&form.numbers), Preferences::default());
    Preferences {
        paused,
        limits: typed.limits(),
        budget: typed.budget(),
        max_concurrent: typed.get("maxConcurrent"),
        max_concurrent_per_agent: typed.get("maxConcurrentPerAgent"),
        pause_after_failures: typed
            .get("pauseAfterFailures")
            .unwrap_or(defaults.pause_after_failures),
        prices: typed.prices(),
        retention_days: typed.get("retentionDays").unwrap_or(defaults.retention_days),
        display_zone: Some(form.timezone.clone()).filter(|zone| !zone.trim().is_empty()),
    }
}
