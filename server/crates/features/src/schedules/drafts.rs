//! Writes the run that a fire makes. Every kind of trigger comes through here.

use contract::{
    Check, NewRun, Origin, Overlap, Reason, Run, RunStatus, RuntimeKind, Schedule, ScheduleId, Time,
};
use kernel::{Idempotency, enqueue, settings::preferences};
use rules::{
    fires::{self, FireAction},
    placeholders::{self, Memory, Target, Values},
    preflight::{Preflight, Refill},
    supervision::{RunEnd, without_markers},
};
use store::{
    Conn,
    aborts::AbortTarget,
    runs::RunSpec,
    schedules,
    skipped_fires::{self, SkippedFire},
};

/// What has happened to make a schedule fire. A fire by the clock has the default.
#[derive(Default)]
pub struct Event {
    pub payload: Option<String>,
    /// The schedules whose runs have led to it.
    pub upstream: Vec<String>,
    /// It is a change that one of the schedule's own runs may have made.
    pub may_be_own: bool,
}

/// Returns the run that each fire would make. If a fire replaces the schedule's earlier runs, they
/// are aborted here.
pub async fn runs_of_fires(
    tx: &mut Conn,
    schedule: &Schedule,
    fires: Vec<(Time, FireAction)>,
    event: &Event,
) -> store::Result<Vec<(RunSpec, FireAction)>> {
    let Schedule { id, spec, .. } = schedule;
    if fires.iter().any(|(_, action)| *action == FireAction::Replace) {
        let end = RunEnd::aborted(Reason::Replaced);
        store::aborts::abort(tx, AbortTarget::UnfinishedOf(id), &end).await?;
    }
    if fires.iter().any(|(_, action)| *action == FireAction::Supersede) {
        let message = "It had not been able to start when a newer fire took its place.".to_owned();
        let end = RunEnd::unfinished(RunStatus::Skipped, Reason::Missed, message);
        store::aborts::abort(tx, AbortTarget::UnbegunFiresOf(id), &end).await?;
    }
    let (template, is_plan) = (rules::schedules::template(spec), spec.plan.is_some());
    let remembers = placeholders::remembers(&template);
    let in_a_path =
        |check: &Check| matches!(check, Check::File(path) if placeholders::remembers(path));
    let memory = &match remembers || spec.done_when.iter().any(in_a_path) {
        true => memory_of(tx, schedule).await?,
        false => Memory::default(),
    };
    let (zone, lane) = (rules::schedules::zone(spec), lane_of(schedule));
    let draft = |due| {
        let values = Values { zone, due, memory, payload: event.payload.as_deref() };
        let fill_check = |check: &Check| match check {
            Check::File(path) => Check::File(values.fill(path, Target::Path)),
            other => other.clone(),
        };
        let work = NewRun {
            agent: spec.agent.clone(),
            prompt: values.fill(&template, Target::of_work(is_plan)),
            limits: spec.limits,
            done_when: spec.done_when.iter().map(fill_check).collect(),
            mode: spec.mode,
            lock: spec.lock.clone(),
            deliver: spec.deliver.clone(),
        };
        // A payload that the prompt leaves out is kept here, since an edit may yet ask for it.
        let hides_payload = event.payload.is_some() && !template.contains(placeholders::PAYLOAD);
        let refill = ((remembers || hides_payload) && lane.is_some()).then(|| Refill {
            template: template.clone(),
            is_plan,
            timezone: spec.timezone.clone(),
            due,
            payload: event.payload.clone(),
        });
        let only_if = spec.only_if.clone();
        RunSpec {
            schedule_id: Some(id.clone()),
            runner: spec.runner,
            runtime: if is_plan { RuntimeKind::Plan } else { RuntimeKind::default() }.into(),
            lane: lane.clone(),
            due_at: Some(due),
            preflight: (only_if.is_some() || refill.is_some())
                .then_some(Preflight { only_if, refill }),
            upstream: event.upstream.clone(),
            ..RunSpec::new(spec.name.clone(), Origin::Schedule, work)
        }
    };
    Ok(fires.into_iter().map(|(at, action)| (draft(at), action)).collect())
}

/// Returns the run of a fire at this moment, and what the overlap policy says of it, unless `skip`
/// has decided already. The caller has locked the schedule.
pub async fn run_at_once(
    tx: &mut Conn,
    schedule: &Schedule,
    skip: Option<FireAction>,
    event: &Event,
) -> store::Result<(RunSpec, FireAction)> {
    let (now, zone) = (store::now(tx).await?, rules::schedules::zone(&schedule.spec));
    let unfinished = schedules::unfinished_runs(tx, &[schedule.id.as_str()]).await?;
    let unfinished = unfinished.into_values().next().unwrap_or_default();
    let action =
        skip.unwrap_or_else(|| fires::on_overlap(schedule.spec.overlap, unfinished, zone, now));
    Ok(runs_of_fires(tx, schedule, vec![(now, action)], event).await?.remove(0))
}

/// Stores the fire of an event, as a run or as a skipped fire. The caller has locked the schedule.
pub async fn fire_on_event(
    tx: &mut Conn,
    schedule: &Schedule,
    event: &Event,
    request: &Idempotency,
) -> store::Result<contract::RunId> {
    let skip = match preferences(tx).await?.paused {
        true => Some(fires::all_paused()),
        false if !schedule.spec.enabled => Some(fires::schedule_paused()),
        false => event.may_be_own.then(fires::may_be_own_change),
    };
    let (run, action) = run_at_once(tx, schedule, skip, event).await?;
    let id = run.id.clone();
    let runs = record_skipped(tx, vec![(request.stamp(run), action)]).await?;
    enqueue(tx, &runs).await?;
    metrics::counter!("forge_fires_total").increment(1);
    Ok(id)
}

/// Stores the fires that are skipped, and returns the runs of the others.
pub async fn record_skipped(
    tx: &mut Conn,
    fires: Vec<(RunSpec, FireAction)>,
) -> store::Result<Vec<RunSpec>> {
    let (mut runs, mut skipped) = (Vec::new(), Vec::new());
    for (run, action) in fires {
        match action {
            FireAction::Skip { reason, message } => {
                skipped.push(SkippedFire { run, reason, message })
            }
            FireAction::Run | FireAction::Replace | FireAction::Supersede => runs.push(run),
        }
    }
    skipped_fires::record(tx, &skipped).await?;
    Ok(runs)
}

pub async fn memory_of(conn: &mut Conn, schedule: &Schedule) -> store::Result<Memory> {
    let last = schedules::last_completed(conn, &schedule.id).await?;
    let output =
        last.as_ref().and_then(|run| Some(without_markers(&run.done_when, run.output.as_ref()?)));
    Ok(Memory {
        last_run_at: last.as_ref().and_then(|run| run.started_at),
        last_output: output.unwrap_or_default().to_owned(),
        notes: schedule.spec.notes.clone().unwrap_or_default(),
    })
}

pub fn lane_of(schedule: &Schedule) -> Option<String> {
    (schedule.spec.overlap != Overlap::Allow).then(|| schedule.id.to_string())
}

/// Skips a schedule's queued fires, so that a paused schedule does not go on spending.
pub async fn skip_backlog(tx: &mut Conn, id: &ScheduleId) -> store::Result<()> {
    let message = "Its schedule was paused before it began. Retry it to run it now.".to_owned();
    let end = RunEnd::unfinished(RunStatus::Skipped, Reason::Paused, message);
    store::aborts::abort(tx, AbortTarget::UnbegunFiresOf(id), &end).await.map(drop)
}

/// Skips the runs that a runner's ticks have queued. Their todos are then ready for another tick.
pub async fn skip_work_of_ticks(tx: &mut Conn, id: &ScheduleId) -> store::Result<()> {
    let message = "Its runner's schedule was paused or deleted before it began.".to_owned();
    let end = RunEnd::unfinished(RunStatus::Skipped, Reason::Paused, message);
    match store::aborts::abort(tx, AbortTarget::UnbegunWorkOfTicks(id), &end).await? {
        0 => Ok(()),
        // A pre-check would otherwise take that work for done.
        _ => store::preflights::forget_seen(tx, id).await,
    }
}

/// Returns the run that an earlier run's fire would make now. Returns None if its schedule has not
/// changed since, or if it is a reply.
pub async fn present_work(tx: &mut Conn, earlier: &Run) -> store::Result<Option<RunSpec>> {
    let Some(id) = &earlier.schedule_id else { return Ok(None) };
    let schedule = schedules::get(tx, id).await?.filter(|it| it.updated_at > earlier.created_at);
    match schedule {
        Some(it) if store::runs::continues(tx, &earlier.id).await?.is_none() => {
            redraft(tx, &it, earlier).await.map(Some)
        }
        _ => Ok(None),
    }
}

/// Gives the runs that have not begun the work that the schedule has now.
pub async fn redraft_backlog(tx: &mut Conn, schedule: &Schedule) -> store::Result<()> {
    schedules::set_lane(tx, &schedule.id, lane_of(schedule).as_deref()).await?;
    for run in schedules::lock_unbegun(tx, &schedule.id).await? {
        let new = redraft(tx, schedule, &run).await?;
        schedules::replace_work(tx, &run.id, &new).await?;
    }
    Ok(())
}

async fn redraft(tx: &mut Conn, schedule: &Schedule, run: &Run) -> store::Result<RunSpec> {
    let kept = store::preflights::get(tx, &run.id).await?.and_then(|it| it.refill?.payload);
    let payload = kept.or(placeholders::payload_in(&run.prompt, Target::of_work(run.is_plan())));
    let (fire, event) = ((run.listed_at(), FireAction::Run), Event { payload, ..Event::default() });
    Ok(runs_of_fires(tx, schedule, vec![fire], &event).await?.remove(0).0)
}
