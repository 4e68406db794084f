//! Turns a schedule into the editor's form, and that form back into a schedule.

use super::{
    commands::describe_next_run,
    merge,
    numbers::{self, TypedNumbers},
    thread_forms::field,
    trigger_form,
};
use crate::{
    fault::Fault,
    outcome::{ActionOutcome, PageNotice},
    work_form::{DELIVER, FormKind, PLAN_CHOICE, RUNNER_PREFIX, WorkForm, named_field},
};
use contract::{Check, FieldProblem, NewRun, OnlyIf, SavedSchedule, Schedule, ScheduleSpec, text};
use engine::Engine;
use serde_json::json;

const DEFAULT_MARKER: &str = "DONE";

pub fn blank(kind: FormKind, timezone: String) -> WorkForm {
    let spec = ScheduleSpec {
        cron: Some(trigger_form::DEFAULT_CRON.to_owned()),
        timezone,
        ..ScheduleSpec::default()
    };
    WorkForm { kind, markers: DEFAULT_MARKER.to_owned(), ..of_spec(spec) }
}

pub fn of_spec(spec: ScheduleSpec) -> WorkForm {
    let mut trigger = trigger_form::of(&spec);
    let condition = spec.only_if.map(|only_if| match only_if {
        OnlyIf::Url(url) => ("onlyIf.url".to_owned(), url),
        OnlyIf::Paths(globs) => ("onlyIf.paths".to_owned(), globs.join("\n")),
    });
    let notes = [("notes".to_owned(), spec.notes.unwrap_or_default())];
    let ticked = spec.deliver.iter().map(|name| (named_field(DELIVER, name), "yes".to_owned()));
    trigger.fields.extend(condition.into_iter().chain(notes).chain(ticked));
    let [mut markers, mut reviewers, mut files, mut todos] = [(); 4].map(|()| Vec::new());
    let mut any_reply = String::new();
    for check in spec.done_when {
        match check {
            Check::Marker(marker) => markers.push(marker),
            Check::Reviewer(agent) => reviewers.push(agent),
            Check::File(path) => files.push(path),
            Check::Todo(id) => todos.push(id.to_string()),
            Check::AnyReply(true) => any_reply = "yes".to_owned(),
            Check::Routed(_) | Check::Phase(_) | Check::AnyReply(false) => {}
        }
    }
    WorkForm {
        markers: markers.join("\n"),
        any_reply,
        reviewers: reviewers.join(","),
        files: files.join("\n"),
        todos: todos.join("\n"),
        lock: spec.lock.unwrap_or_default(),
        numbers: numbers::by_path(&json!({"limits": spec.limits, "budget": spec.budget})),
        name: spec.name,
        agent: match spec.runner {
            Some(runner) => format!("{RUNNER_PREFIX}{runner}"),
            None if spec.plan.is_some() => PLAN_CHOICE.to_owned(),
            None => spec.agent,
        },
        plan: spec.plan.map(|plan| format!("{plan:#}")).unwrap_or_default(),
        prompt: spec.prompt,

        mode: spec.mode.to_string(),
        overlap: spec.overlap.to_string(),
        missed: spec.missed.to_string(),
        ..trigger
    }
}

pub async fn save(engine: &Engine, form: &WorkForm, key: &str) -> Result<ActionOutcome, Fault> {
    let saved = if form.kind == FormKind::NewSchedule {
        engine.schedules.create(spec(form)?, Some(key)).await?
    } else {
        let change = |old: &Schedule| {
            merge::edited(form, &old.spec, |it| of_spec(it.clone()), |it| Ok(spec(it)?))
        };
        engine.schedules.update(&form.subject.parse()?, change).await?
    };
    let SavedSchedule { schedule, webhook_token, warnings } = saved;
    let (next, page) = match webhook_token {
        // The address must differ from the editor's, or the page would not be drawn again.
        Some(_) => {
            let query = if form.kind == FormKind::Schedule { "?webhook=new" } else { "" };
            ("Make its token here.".to_owned(), format!("/schedules/{}{query}", schedule.id))
        }
        None => (describe_next_run(&schedule), "/schedules".to_owned()),
    };
    // A notice that is marked as an error stays until it is dismissed.
    let notice = PageNotice {
        is_error: !warnings.is_empty(),
        text: format!("Saved. {next} {}", warnings.join(" ")).trim_end().to_owned(),
        undo: None,
    };
    Ok(ActionOutcome { go_to: Some(page), notice: Some(notice), ..ActionOutcome::default() })
}

/// Browsers send every line break as CRLF.
fn typed_text(form: &WorkForm, name: &str) -> String {
    field(form, name).replace("\r\n", "\n").trim().to_owned()
}

fn only_if(form: &WorkForm) -> Result<Option<OnlyIf>, FieldProblem> {
    let paths = Vec::from_iter(field(form, "onlyIf.paths").lines().filter_map(text::non_blank));
    match (text::non_blank(field(form, "onlyIf.url")), paths.is_empty()) {
        (url, true) => Ok(url.map(OnlyIf::Url)),
        (None, false) => Ok(Some(OnlyIf::Paths(paths))),
        (Some(_), false) => {
            Err(FieldProblem::new("onlyIf.paths", "Give a page or paths, but not both."))
        }
    }
}

fn spec(form: &WorkForm) -> kernel::Result<ScheduleSpec> {
    let work = work(form);
    let runner = work.agent.strip_prefix(RUNNER_PREFIX).and_then(|name| name.parse().ok());
    let plan = (work.agent == PLAN_CHOICE).then(|| form.plan.as_str().into());
    // With a runner or a plan the other fields are hidden, but are sent all the same.
    let work = if runner.is_some() || plan.is_some() {
        NewRun {
            limits: work.limits,
            lock: work.lock.filter(|_| plan.is_none()),
            ..NewRun::default()
        }
    } else {
        work
    };
    Ok(ScheduleSpec {
        runner,
        plan,
        lock: work.lock,
        name: form.name.clone(),
        only_if: only_if(form)?,
        notes: Some(typed_text(form, "notes")),
        deliver: form.deliver(),
        agent: work.agent,
        prompt: work.prompt,
        limits: work.limits,
        done_when: work.done_when,
        mode: work.mode,
        budget: TypedNumbers(&form.numbers).budget(),
        overlap: form.overlap.parse().unwrap_or_default(),
        missed: form.missed.parse().unwrap_or_default(),
        enabled: true,
        ..trigger_form::read(form)?
    })
}

pub fn work(form: &WorkForm) -> NewRun {
    let agent = if form.typed_agent.trim().is_empty() { &form.agent } else { &form.typed_agent };
    let markers = form.markers.lines().filter_map(text::non_blank).map(Check::Marker);
    let reviewers = form.reviewers.split(',').filter_map(text::non_blank).map(Check::Reviewer);
    let files = form.files.lines().filter_map(text::non_blank).map(Check::File);
    let todos = form.todos.split_whitespace().filter_map(|id| id.parse().ok()).map(Check::Todo);
    let mut checks = Vec::from_iter(markers.chain(reviewers).chain(files).chain(todos));
    checks.extend((checks.is_empty() && form.any_reply == "yes").then_some(Check::AnyReply(true)));
    NewRun {
        agent: agent.clone(),
        // Browsers send every line break as CRLF.
        prompt: form.prompt.replace("\r\n", "\n"),
        limits: TypedNumbers(&form.numbers).limits(),
        done_when: checks,
        lock: text::non_blank(&form.lock),
        mode: form.mode.parse().unwrap_or_default(),
        deliver: form.deliver(),
    }
}
