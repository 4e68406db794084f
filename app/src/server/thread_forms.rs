//! The forms of threads and work items.

use super::{commands::with_notice, merge};
use crate::{
    fault::Fault,
    outcome::ActionOutcome,
    work_form::{FormKind, WorkForm},
};
use contract::{FieldProblem, ThreadSpec, WorkItemSpec, text};
use engine::Engine;
use features::threads::Addressee;
use std::str::FromStr;

pub fn field<'a>(form: &'a WorkForm, name: &str) -> &'a str {
    form.fields.get(name).map_or("", String::as_str)
}

/// Parses the value of a menu. Returns `None` if it is empty.
fn chosen<T: FromStr>(form: &WorkForm, name: &str) -> Result<Option<T>, Fault> {
    let unknown = |_| kernel::Error::from(FieldProblem::new(name, "Choose one from the list."));
    Ok(text::non_blank(field(form, name)).map(|it| it.parse().map_err(unknown)).transpose()?)
}

pub async fn send_message(
    engine: &Engine,
    form: &WorkForm,
    key: &str,
) -> Result<ActionOutcome, Fault> {
    let to = match form.subject.is_empty() {
        true => Addressee::NewThread(ThreadSpec {
            work_item_id: chosen(form, "workItemId")?,
            ..ThreadSpec::default()
        }),
        false => Addressee::Thread(form.subject.parse()?),
    };
    let (thread, _) =
        engine.threads.send_message(to, form.prompt.replace("\r\n", "\n"), Some(key)).await?;
    Ok(ActionOutcome {
        go_to: form.subject.is_empty().then(|| format!("/threads/{thread}")),
        ..ActionOutcome::default()
    })
}

pub fn of_thread(ThreadSpec { title, tags, status, work_item_id }: &ThreadSpec) -> WorkForm {
    let item = work_item_id.as_ref().map(ToString::to_string).unwrap_or_default();
    let fields = [("tags", tags.join(", ")), ("status", status.to_string()), ("workItemId", item)];
    let fields = fields.map(|(name, value)| (name.to_owned(), value)).into();
    WorkForm { name: title.clone(), fields, ..WorkForm::default() }
}

fn thread(form: &WorkForm) -> Result<ThreadSpec, Fault> {
    Ok(ThreadSpec {
        title: form.name.clone(),
        tags: field(form, "tags").split(',').map(str::to_owned).collect(),
        status: chosen(form, "status")?.unwrap_or_default(),
        work_item_id: chosen(form, "workItemId")?,
    })
}

pub async fn save_thread(engine: &Engine, form: &WorkForm) -> Result<ActionOutcome, Fault> {
    let change = |old: &ThreadSpec| merge::edited(form, old, of_thread, thread);
    engine.threads.update(&form.subject.parse()?, change).await?;
    Ok(with_notice("Saved.".to_owned()))
}

pub fn of_work_item(spec: &WorkItemSpec) -> WorkForm {
    let WorkItemSpec { title, description, kind, status, owner, assignee, metadata } = spec.clone();
    let fields = [
        ("type", kind.to_string()),
        ("status", status.to_string()),
        ("owner", owner.unwrap_or_default()),
        ("assignee", assignee.unwrap_or_default()),
        ("metadata", format!("{:#}", serde_json::Value::from(metadata))),
    ];
    let fields = fields.map(|(name, value)| (name.to_owned(), value)).into();
    WorkForm {
        kind: FormKind::WorkItem,
        name: title,
        prompt: description,
        fields,
        ..WorkForm::default()
    }
}

fn work_item(form: &WorkForm) -> Result<WorkItemSpec, Fault> {
    let metadata = text::non_blank(field(form, "metadata")).unwrap_or("{}".to_owned());
    let no_object =
        |error| kernel::Error::invalid("metadata", format!("This is not a JSON object: {error}."));
    Ok(WorkItemSpec {
        title: form.name.clone(),
        description: form.prompt.replace("\r\n", "\n"),
        kind: chosen(form, "type")?.unwrap_or_default(),
        status: chosen(form, "status")?.unwrap_or_default(),
        owner: text::non_blank(field(form, "owner")),
        assignee: text::non_blank(field(form, "assignee")),
        metadata: serde_json::from_str(&metadata).map_err(no_object)?,
    })
}

pub async fn save_work_item(
    engine: &Engine,
    form: &WorkForm,
    key: &str,
) -> Result<ActionOutcome, Fault> {
    let saved = with_notice("Saved.".to_owned());
    if form.subject.is_empty() {
        let item = engine.work_items.create(work_item(form)?, Some(key)).await?;
        return Ok(ActionOutcome { go_to: Some(format!("/work-items/{}", item.id)), ..saved });
    }
    let change = |old: &WorkItemSpec| merge::edited(form, old, of_work_item, work_item);
    engine.work_items.update(&form.subject.parse()?, change).await?;
    Ok(saved)
}
