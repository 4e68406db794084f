//! A todo's form. It sends only what was changed, so that an agent's changes to other fields stand.

use super::{commands::say, engine};
use crate::{
    commands::Outcome,
    fault::Fault,
    work_form::{Kind, WorkForm},
};
use contract::{Todo, TodoEdit, TodoId, text};
use engine::Caller;
use std::collections::BTreeMap;

type Fields = BTreeMap<String, String>;

pub fn of(todo: &Todo) -> WorkForm {
    let fields = fields(todo);
    let base = serde_json::json!(fields).to_string();
    WorkForm { kind: Kind::Todo, subject: todo.id.to_string(), base, fields, ..WorkForm::default() }
}

/// Each dependency is a field too, named by its id.
fn fields(todo: &Todo) -> Fields {
    let Todo { title, description, state, reason, list, agent, project, depends_on, .. } =
        todo.clone();
    let own = [
        ("title", Some(title)),
        ("description", Some(description)),
        ("state", Some(state.to_string())),
        ("reason", reason),
        ("list", Some(list)),
        ("agent", agent),
        ("project", project),
    ];
    let own = own.map(|(name, value)| (name.to_owned(), value.unwrap_or_default()));
    own.into_iter().chain(depends_on.iter().map(|id| (id.to_string(), "yes".to_owned()))).collect()
}

pub async fn submit(form: &WorkForm) -> Result<Outcome, Fault> {
    let base: Fields = serde_json::from_str(&form.base).unwrap_or_default();
    // Browsers send every line break as CRLF.
    let typed = |name: &str| {
        form.fields.get(name).map(|value| value.replace("\r\n", "\n").trim().to_owned())
    };
    let changed = |name: &str| typed(name).filter(|typed| Some(typed) != base.get(name));
    let change = |now: &Todo| {
        let clashes = |(name, theirs): &(String, String)| {
            Some(theirs) != base.get(name) && changed(name).is_some_and(|mine| mine != *theirs)
        };
        if let Some((name, theirs)) =
            fields(now).into_iter().find(clashes).filter(|_| form.overwrite.is_none())
        {
            return Err(Fault::new(
                409,
                format!(
                    "{} changed its {name} meanwhile, to “{}”.",
                    now.updated_by,
                    text::shorten(&theirs, 1_000)
                ),
            ));
        }
        let is_kept =
            |id: &&TodoId| !base.contains_key(id.as_str()) || typed(id.as_str()).is_some();
        let added = typed("dependsOn").and_then(|id| id.parse().ok());
        Ok(TodoEdit {
            title: changed("title"),
            description: changed("description"),
            state: changed("state").and_then(|state| state.parse().ok()),
            reason: changed("reason"),
            list: changed("list"),
            agent: changed("agent"),
            project: changed("project"),
            depends_on: Some(now.depends_on.iter().filter(is_kept).cloned().chain(added).collect()),
            note: typed("note"),
            version: None,
        })
    };
    engine().update_todo_with(&Caller::operator(), &form.subject.parse()?, change).await?;
    Ok(Outcome { go_to: Some("/todos".to_owned()), ..say("Saved.".to_owned()) })
}
