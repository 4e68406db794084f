//! Decides what an edit does to a todo, and to the run that holds it.

use crate::audit::AuditEvent;
use crate::validation::{self, Problems};
use crate::zones;
use chrono::NaiveTime;
use chrono_tz::Tz;
use contract::{
    DEFAULT_LIST, FieldChange, FieldProblem, Preferences, RunStatus, Time, Todo, TodoAction,
    TodoEdit, TodoState, text,
};
use std::collections::BTreeMap;

pub const NO_REASON: &str = "No reason was given.";
pub(crate) const MAX_TITLE_CHARS: usize = 500;
const MAX_TEXT_CHARS: usize = 20_000;
const MAX_DEPENDENCIES: usize = 50;
const END_OF_DAY: NaiveTime = NaiveTime::from_hms_opt(23, 59, 0).expect("it is a time");

/// Returns the edit trimmed, as it is stored.
pub fn validate(mut edit: TodoEdit, is_new: bool) -> Result<TodoEdit, Problems> {
    let TodoEdit { title, description, reason, list, agent, project, note, .. } = &mut edit;
    for field in [title, description, reason, list, agent, project, note].into_iter().flatten() {
        *field = field.replace("\r\n", "\n").trim().to_owned();
    }
    if edit.state.is_some_and(|state| state != TodoState::Blocked) && edit.note.is_none() {
        edit.note = edit.reason.take();
    }
    let title = edit.title.as_deref().or(is_new.then_some(""));
    let title = title.and_then(|it| validation::line("title", "A title", it, MAX_TITLE_CHARS));
    let mut problems = Problems::from_iter(title);
    let filled = |field: &Option<String>| field.clone().filter(|it| !it.is_empty());
    let texts =
        [("description", &edit.description), ("reason", &edit.reason), ("note", &edit.note)];
    problems.extend(texts.into_iter().filter_map(|(field, value)| {
        validation::text(field, &format!("A {field}"), &filled(value)?, MAX_TEXT_CHARS)
    }));
    problems.extend(filled(&edit.list).and_then(|list| validation::name("list", &list)));
    problems.extend(filled(&edit.agent).and_then(|agent| validation::agent("agent", &agent)));
    if let Some(ids) = &mut edit.depends_on {
        ids.sort();
        ids.dedup();
        if ids.len() > MAX_DEPENDENCIES {
            let message = format!("A todo depends on at most {MAX_DEPENDENCIES} others.");
            problems.push(FieldProblem::new("dependsOn", message));
        }
    }
    if problems.is_empty() { Ok(edit) } else { Err(problems) }
}

/// Returns the todo after a valid edit. The caller sets its project, which needs a lookup. `zone`
/// is that of the times that name no offset.
pub fn apply(old: &Todo, edit: &TodoEdit, zone: Tz) -> Result<Todo, FieldProblem> {
    let (mut new, edit) = (old.clone(), edit.clone());
    new.title = edit.title.unwrap_or(new.title);
    new.description = edit.description.unwrap_or(new.description);
    new.list = text::non_blank(&edit.list.unwrap_or(new.list)).unwrap_or(DEFAULT_LIST.to_owned());
    new.agent = edit.agent.map_or(new.agent, |agent| text::non_blank(&agent));
    new.depends_on = edit.depends_on.unwrap_or(new.depends_on);
    new.state = edit.state.unwrap_or(new.state);
    new.priority = edit.priority.unwrap_or(new.priority);
    new.mine = edit.mine.unwrap_or(new.mine);
    let time =
        |field, written: Option<String>, old, on_a_date| match written.as_deref().map(str::trim) {
            None => Ok(old),
            Some("") => Ok(None),
            Some(time) => zones::parse_time(time, zone, on_a_date)
                .map(Some)
                .map_err(|why| FieldProblem::new(field, why)),
        };
    new.due_at = time("dueAt", edit.due_at, new.due_at, END_OF_DAY)?;
    new.not_before = time("notBefore", edit.not_before, new.not_before, NaiveTime::MIN)?;
    let reason = edit.reason.as_deref().and_then(text::non_blank);
    if reason.is_some() && new.state != TodoState::Blocked && edit.state.is_none() {
        let message = "Only a blocked todo has a reason. Set state to blocked, or send a note.";
        return Err(FieldProblem::new("reason", message));
    }
    let reason = reason.or(new.reason).or(edit.note.as_deref().and_then(text::non_blank));
    new.reason = (new.state == TodoState::Blocked).then(|| reason.unwrap_or(NO_REASON.to_owned()));
    Ok(new)
}

/// Whether a run that was given `old` would now be doing the wrong thing.
pub fn changes_the_work(old: &Todo, new: &Todo) -> bool {
    let adds_dependency = new.depends_on.iter().any(|id| !old.depends_on.contains(id));
    adds_dependency
        || (new.mine && !old.mine)
        || (&old.title, &old.description, &old.agent) != (&new.title, &new.description, &new.agent)
}

pub fn differences(old: &Todo, new: &Todo) -> Vec<FieldChange> {
    let changed = fields(old).into_iter().zip(fields(new)).filter(|(old, new)| old != new);
    changed
        .map(|((field, from), (_, to))| FieldChange { field: field.to_owned(), from, to })
        .collect()
}

/// Describes the operator's edit for the audit trail.
pub fn audit_event(
    action: TodoAction,
    todo: &Todo,
    changes: &[FieldChange],
    note: Option<&str>,
) -> AuditEvent {
    let verb = match action {
        TodoAction::Created => "create",
        TodoAction::Changed => "change",
        TodoAction::Deleted => "delete",
        TodoAction::Restored => "restore",
    };
    let before =
        BTreeMap::from_iter(changes.iter().map(|it| (it.field.as_str(), it.from.as_str())));
    let after = changes.iter().map(|it| (it.field.as_str(), it.to.as_str()));
    let after = BTreeMap::from_iter(after.chain(note.map(|note| ("note", note))));
    let before = (action != TodoAction::Created).then_some(before);
    AuditEvent::new(format!("todo.{verb}")).on(&todo.id, &todo.title).changing(before, after)
}

fn fields(todo: &Todo) -> [(&'static str, String); 12] {
    let time = |at: Option<Time>| {
        at.map(|at| at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)).unwrap_or_default()
    };
    let ids: Vec<_> = todo.depends_on.iter().map(|id| id.as_str()).collect();
    [
        ("title", todo.title.clone()),
        ("description", todo.description.clone()),
        ("state", todo.state.to_string()),
        ("reason", todo.reason.clone().unwrap_or_default()),
        ("list", todo.list.clone()),
        ("agent", todo.agent.clone().unwrap_or_default()),
        ("project", todo.project.clone().unwrap_or_default()),
        ("dependsOn", ids.join(", ")),
        ("priority", todo.priority.to_string()),
        ("dueAt", time(todo.due_at)),
        ("notBefore", time(todo.not_before)),
        ("mine", todo.mine.to_string()),
    ]
}

/// Returns the todo's own agent, its list's agent or the routing agent, in that order. The flag is
/// true for the routing agent. A todo that is the operator's own has none.
pub fn assigned_agent<'a>(todo: &'a Todo, preferences: &'a Preferences) -> Option<(&'a str, bool)> {
    let own = todo.agent.as_ref().or(preferences.list_agents.get(&todo.list));
    let router = preferences.routing_agent.as_deref().map(|agent| (agent, true));
    own.map(|agent| (agent.as_str(), false)).or(router).filter(|_| !todo.mine)
}

/// What [`explain_status`] needs to know beside the todo itself.
pub struct TodoContext<'a> {
    /// The titles of its dependencies that are not completed.
    pub waits_for: &'a [String],
    /// The state of a run that works on it and has not ended.
    pub open_run: Option<RunStatus>,
    pub preferences: &'a Preferences,
    pub runner_is_scheduled: bool,
    pub now: Time,
    pub zone: Tz,
}

/// Says what an unfinished todo is waiting for.
pub fn explain_status(todo: &Todo, around: TodoContext) -> Option<String> {
    let TodoContext { waits_for, open_run, preferences, runner_is_scheduled, now, zone } = around;
    Some(match (todo.state, open_run, assigned_agent(todo, preferences)) {
        (TodoState::Completed, ..) => return None,
        (TodoState::Blocked, ..) => format!("Blocked: {}", todo.reason.as_deref()?),
        (_, Some(status), _) => format!("Its run is {status}."),
        _ if todo.mine => return None,
        (TodoState::Started, _, None) => return None,
        (TodoState::Started, ..) => {
            "No run holds it, and the Task Runner takes only empty todos.".to_owned()
        }
        _ if !waits_for.is_empty() => {
            let titles: Vec<_> =
                waits_for.iter().map(|it| crate::quoting::quote_name(it)).collect();
            format!("It waits for {}.", text::listed(&titles, 5))
        }
        _ if todo.not_before > Some(now) => {
            format!("It waits until {}.", zones::moment(todo.not_before?, zone))
        }
        (.., None) => return None,
        _ if preferences.paused => "It is ready, but everything is paused.".to_owned(),
        _ if !runner_is_scheduled => {
            "It is ready, but no schedule runs the Task Runner.".to_owned()
        }
        (.., Some((agent, _))) => format!("It goes to {agent} at the next tick."),
    })
}
