//! The forms that add todos and edit one.

use super::{commands::with_notice, merge, thread_forms::field, viewer_zone};
use crate::{
    fault::Fault,
    outcome::ActionOutcome,
    work_form::{FormKind, WorkForm},
};
use contract::{Todo, TodoEdit, TodoImport, text};
use engine::Engine;
use features::{caller::Caller, todos::Todos};
use rules::{todo_import, zones};
use uuid::Uuid;

/// The todo's fields as text. Each dependency is a field too, named by its id.
pub fn of(todo: &Todo) -> WorkForm {
    let Todo { title, description, state, reason, list, agent, project, depends_on, .. } =
        todo.clone();
    let local =
        |at: contract::Time| at.with_timezone(&viewer_zone()).format("%Y-%m-%dT%H:%M").to_string();
    let own = [
        ("title", Some(title)),
        ("description", Some(description)),
        ("state", Some(state.to_string())),
        ("reason", reason),
        ("list", Some(list)),
        ("agent", agent),
        ("project", project),
        ("priority", Some(todo.priority.to_string())),
        ("dueAt", todo.due_at.map(local)),
        ("notBefore", todo.not_before.map(local)),
        ("mine", Some(todo.mine.to_string())),
    ];
    let own = own.map(|(name, value)| (name.to_owned(), value.unwrap_or_default()));
    let dependencies = depends_on.iter().map(|id| (id.to_string(), "yes".to_owned()));
    WorkForm { fields: own.into_iter().chain(dependencies).collect(), ..WorkForm::default() }
}

/// The todos that are ticked, and the one that is chosen in the menu.
fn dependencies(form: &WorkForm) -> Option<Vec<contract::TodoId>> {
    let named = form.fields.keys().map(String::as_str).chain([field(form, "dependsOn")]);
    Some(named.filter_map(|id| id.parse().ok()).collect())
}

pub async fn save(engine: &Engine, form: &WorkForm, key: &str) -> Result<ActionOutcome, Fault> {
    let caller = Caller::operator();
    if form.overwrite.is_some() {
        let new = TodoEdit {
            depends_on: dependencies(form),
            ..edit(|name| text::non_blank(field(form, name)))
        };
        engine.todos.create(&caller, new, Some(key)).await?;
    } else {
        let change = |now: &Todo| {
            let present = of(now);
            let new = merge::merged(form, &present)?;
            let changed = |name: &str| {
                Some(field(&new, name).to_owned()).filter(|it| it != field(&present, name))
            };
            Ok::<_, Fault>(TodoEdit { depends_on: dependencies(&new), ..edit(changed) })
        };
        engine.todos.update_with(&caller, &form.subject.parse()?, change).await?;
    }
    Ok(match form.kind {
        FormKind::TodoTitle => ActionOutcome::default(),
        _ => ActionOutcome { go_to: Some("/todos".to_owned()), ..with_notice("Saved.".to_owned()) },
    })
}

fn edit(value: impl Fn(&str) -> Option<String>) -> TodoEdit {
    let [title, description, reason, list, agent, project, note] =
        ["title", "description", "reason", "list", "agent", "project", "note"].map(&value);
    // The engine refuses a time that cannot be read.
    let time = |name| {
        let typed = value(name)?;
        Some(
            zones::parse_time(&typed, viewer_zone(), chrono::NaiveTime::MIN)
                .map_or(typed, |at| at.to_rfc3339()),
        )
    };
    TodoEdit {
        title,
        description,
        reason,
        list,
        agent,
        project,
        note,
        state: value("state").and_then(|state| state.parse().ok()),
        priority: value("priority").and_then(|it| it.parse().ok()),
        due_at: time("dueAt"),
        not_before: time("notBefore"),
        mine: value("mine").and_then(|it| it.parse().ok()),
        ..TodoEdit::default()
    }
}

/// Stands for a text in the form's `base` once its preview has been shown.
pub fn digest(text: &str) -> String {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, text.replace("\r\n", "\n").as_bytes()).simple().to_string()
}

/// Several lines are added only once the operator has been shown what they come to.
pub async fn add(engine: &Engine, form: &WorkForm, key: &str) -> Result<ActionOutcome, Fault> {
    if !todo_import::is_one_line(&form.prompt) && form.base != digest(&form.prompt) {
        Todos::read_list(form.prompt.clone()).await?;
        return Err(Fault::new(428, "Nothing is added yet. Check the preview, and then add it."));
    }
    let import = TodoImport {
        text: form.prompt.clone(),
        list: text::non_blank(&form.name),
        project: text::non_blank(field(form, "project")),
        dry_run: false,
    };
    let added = Vec::from_iter(
        engine.todos.import(import, Some(key)).await?.items.into_iter().map(|it| it.id),
    );
    let notice = with_notice(format!("Added {}.", text::count(added.len() as u64, "todo"))).notice;
    Ok(ActionOutcome {
        notice: notice.filter(|_| added.len() > 1),
        added,
        ..ActionOutcome::default()
    })
}
