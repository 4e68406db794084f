//! One work item: its artifacts, its threads and its fields.

use crate::{
    confirm::ConfirmButton,
    fault::Fault,
    form::{FormState, WorkFormFrame},
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    pages::threads::{composer, load_mentionable, thread_list},
    reactive::part,
    ui::{Field, PageHeader, Section, TextArea, TextInput, enum_choices, options},
    url_params::path_id,
    view::*,
    widgets::artifact_links,
    work_form::WorkForm,
};
use contract::{Agent, Artifact, Thread, WorkItem, WorkItemKind, WorkItemStatus};

const LIST: (&str, &str) = ("/work-items", "Work items");

type WorkItemData = (WorkItem, Vec<Artifact>, Vec<Thread>);

#[server(prefix = "/ui", endpoint = "work-item")]
async fn load_item(id: String) -> Result<WorkItemData, Fault> {
    let (engine, id) = (crate::server::engine(), id.parse()?);
    let (item, artifacts) =
        (engine.work_items.get(&id).await?, engine.work_items.artifacts(&id).await?);
    let filter = contract::ThreadFilter { work_item_id: Some(id), ..Default::default() };
    Ok((item, artifacts, engine.threads.list(&filter, None, 500).await?.items))
}

#[server(prefix = "/ui", endpoint = "work-item-form")]
async fn load_form(id: String) -> Result<WorkForm, Fault> {
    match id.is_empty() {
        true => Ok(crate::server::thread_forms::of_work_item(&Default::default())),
        false => crate::server::stored::form(crate::work_form::FormKind::WorkItem, &id).await,
    }
}

/// A new work item has only its form.
async fn load(id: String) -> Result<(WorkForm, Option<(WorkItemData, Vec<Agent>)>), Fault> {
    let rest = match id.is_empty() {
        true => None,
        false => Some((load_item(id.clone()).await?, load_mentionable().await?)),
    };
    Ok((load_form(id).await?, rest))
}

#[component]
pub fn WorkItemPage() -> AnyView {
    let id = path_id();
    loaded(
        move || id.get(),
        load,
        |(fields, found)| match found {
            Some((first, names)) => show(first, names, form(fields)),
            None => view! {
                <div class="max-w-3xl">
                    <PageHeader title="New work item" parent=LIST />
                    {form(fields)}
                </div>
            },
        },
    )
}

fn show(first: WorkItemData, names: Vec<Agent>, fields: AnyView) -> AnyView {
    let id = first.0.id.clone();
    let data = keep_fresh(first, |it| load_item(it.0.id.to_string()));
    let (title, artifacts, threads) = (
        part(data, |it| it.0.spec.title.clone()),
        part(data, |it| it.1.clone()),
        part(data, |it| it.2.clone()),
    );
    let subject = StoredValue::new(id.to_string());
    view! {
        <div class="max-w-3xl">
            {move || {
                view! {
                    <PageHeader title=title.get() parent=LIST>
                        <ConfirmButton
                            verb=Verb::DeleteWorkItem
                            subject=subject.get_value()
                            name=title
                        />
                    </PageHeader>
                }
            }}
            <Section title="Artifacts">
                {move || match artifact_links(artifacts.get()) {
                    none if none.is_empty() => {
                        view! { <p class="text-muted">"None yet."</p> }
                    }
                    links => view! { <ul class="card px-4 py-2">{links}</ul> },
                }}
            </Section>
            <Section title="Threads">
                <Show when=move || !threads.read().is_empty()>{thread_list(threads)}</Show>
                <div class="mt-4">{composer(None, Some(id), names)}</div>
            </Section>
            <Section title="Details">{fields}</Section>
        </div>
    }
}

fn form(first: WorkForm) -> AnyView {
    const FIELDS: [&str; 5] = ["type", "status", "owner", "assignee", "metadata"];
    let form_state = FormState::new(first);
    let form = form_state.form.get_value();
    let [kind, status, owner, assignee, metadata] =
        FIELDS.map(|name| form.fields.get(name).cloned().unwrap_or_default());
    let [title_error, description_error, metadata_error] =
        ["title", "description", "metadata"].map(|it| form_state.error(it));
    let person = move |id: &'static str, label, value| {
        let error = form_state.error(id);
        view! {
            <Field id label error>
                <TextInput id name=format!("form[fields][{id}]") value error />
            </Field>
        }
    };
    view! {
        <WorkFormFrame form_state label="Save work item">
            <div class="card space-y-4 p-4">
                <Field id="title" label="Title" error=title_error>
                    <TextInput id="title" name="form[name]" value=form.name error=title_error />
                </Field>
                <Field id="description" label="Description" error=description_error>
                    <TextArea
                        id="description"
                        name="form[prompt]"
                        value=form.prompt
                        rows=3
                        error=description_error
                    />
                </Field>
                <div class="grid gap-4 md:grid-cols-2">
                    <Field id="type" label="Type">
                        <select id="type" name="form[fields][type]" class="control">
                            {options(None, enum_choices::<WorkItemKind>(), &kind)}
                        </select>
                    </Field>
                    <Field id="status" label="Status">
                        <select id="status" name="form[fields][status]" class="control">
                            {options(None, enum_choices::<WorkItemStatus>(), &status)}
                        </select>
                    </Field>
                    {person("owner", "Owner", owner)}
                    {person("assignee", "Assignee", assignee)}
                </div>
                <Field
                    id="metadata"
                    label="Metadata"
                    hint="A JSON object. A team's cascade can use its fields."
                    error=metadata_error
                >
                    <div class="font-mono">
                        <TextArea
                            id="metadata"
                            name="form[fields][metadata]"
                            value=metadata
                            rows=3
                            error=metadata_error
                            attr:spellcheck="false"
                        />
                    </div>
                </Field>
            </div>
        </WorkFormFrame>
    }
}
