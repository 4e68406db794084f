//! One todo: all of its fields, its runs and its history.

use crate::{
    fault::Fault,
    form::{FormState, WorkFormFrame},
    live::keep_fresh,
    loading::loaded,
    reactive::{part, rows},
    time::clock,
    ui::{
        Choices, Field, PageHeader, Section, TextArea, TextInput, TodoStateIcon, choices,
        enum_choices, options,
    },
    url_params::{path_id, query},
    view::*,
    widgets::RunList,
    words::{agent_name, field_label, shown_value},
    work_form::WorkForm,
};
use contract::{
    FieldChange, Priority, Run, Todo, TodoAction, TodoChange, TodoState, VariantArray, text,
};
use serde::{Deserialize, Serialize};

const DOERS: [(&str, &str); 2] = [("false", "An agent may"), ("true", "Only I do")];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TodoActivity {
    todo: Todo,
    history: Vec<TodoChange>,
    runs: Vec<Run>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TodoPageData {
    news: TodoActivity,
    form: WorkForm,
    agents: Choices,
    projects: Choices,
    lists: Vec<String>,
    /// `dependencies` are the todos that it depends on, and `others` are those that it could.
    dependencies: Choices,
    others: Choices,
}

#[server(prefix = "/ui", endpoint = "todo-news")]
async fn load_activity(id: String) -> Result<TodoActivity, Fault> {
    let engine = crate::server::engine();
    let todo = engine.todos.get(&id.parse()?).await?;
    let filter = contract::RunFilter { todo_id: Some(todo.id.clone()), ..Default::default() };
    let runs = engine
        .run_lists
        .list(&filter, None, 10)
        .await?
        .items
        .into_iter()
        .map(Run::abridged)
        .collect();
    Ok(TodoActivity {
        history: engine.todos.history(&todo.id, false, None, 100).await?.items,
        runs,
        todo,
    })
}

#[server(prefix = "/ui", endpoint = "todo")]
async fn load_todo(id: String, block: bool) -> Result<TodoPageData, Fault> {
    let (engine, news) = (crate::server::engine(), load_activity(id).await?);
    let todo = &news.todo;
    let mut form =
        crate::server::stored::form(crate::work_form::FormKind::Todo, todo.id.as_str()).await?;
    form.fields.extend(block.then(|| ("state".to_owned(), TodoState::Blocked.to_string())));
    let titles = engine.todos.titles(&todo.depends_on).await?.into_iter();
    let titles = titles.map(|title| title.unwrap_or("A deleted todo".to_owned()));
    let dependencies = todo.depends_on.iter().map(ToString::to_string).zip(titles).collect();
    let open = contract::TodoFilter { states: super::OPEN.into(), ..Default::default() };
    let others = engine.todos.list(&open, None, 300).await?.items.into_iter();
    let others = others.filter(|it| it.id != todo.id && !todo.depends_on.contains(&it.id));
    let projects = engine.projects.list(&Default::default(), None, 500).await?.items;
    Ok(TodoPageData {
        form,
        agents: engine.agents.choices().await?.into_iter().map(|it| (it.id, it.name)).collect(),
        projects: projects.iter().map(|it| (it.label(), it.label())).collect(),
        lists: engine.todos.list_names().await?,
        dependencies,
        others: others.map(|it| (it.id.to_string(), text::shorten(&it.title, 80))).collect(),
        news,
    })
}

#[component]
pub fn TodoPage() -> AnyView {
    let (id, block) = (path_id(), query("block"));
    loaded(move || (id.get(), !block.read().is_empty()), |(id, block)| load_todo(id, block), show)
}

fn show(data: TodoPageData) -> AnyView {
    let news = keep_fresh(data.news.clone(), |news| load_activity(news.todo.id.to_string()));
    let (runs, history) = (part(news, |it| it.runs.clone()), part(news, |it| it.history.clone()));
    let title = part(news, |it| text::shorten(&it.todo.title, 100));
    let status = move || {
        let (state, why) = news.with(|it| (it.todo.state, super::row::waits_for(&it.todo)));
        view! { <TodoStateIcon state with_word=true /><span class="text-muted">{why}</span> }
    };
    view! {
        <div class="max-w-4xl">
            {move || view! { <PageHeader title=title.get() parent=("/todos", "Todos") /> }}
            <p class="-mt-3 mb-4 flex flex-wrap gap-x-3">{status}</p>
            {form(data)}
            <Show when=move || !runs.read().is_empty()>
                <Section title="Runs"><RunList runs /></Section>
            </Show>
            <Section title="History">
                <ol class="card divide-y">
                    {rows(
                        move || history.get(),
                        |it| it.id.clone(),
                        |it| entry(it.get_untracked()),
                    )}
                </ol>
            </Section>
        </div>
    }
}

fn form(
    TodoPageData { form, agents, projects, lists, dependencies, others, .. }: TodoPageData,
) -> AnyView {
    let form_state = FormState::new(form);
    let value = move |name: &str| {
        form_state.form.read_value().fields.get(name).cloned().unwrap_or_default()
    };
    let choose = move |id: &'static str, label, none: Option<&'static str>, choices: Choices| {
        view! {
            <Field id label error=form_state.error(id)>
                <select
                    id=id
                    name=format!("form[fields][{id}]")
                    class="control"
                    aria-describedby=format!("{id}-note")
                >
                    {options(none, choices, &value(id))}
                </select>
            </Field>
        }
    };
    let area = move |id: &'static str, name, label, rows, hint: &'static str| {
        view! {
            <Field id label hint error=form_state.error(id)>
                <TextArea id name value=value(id) rows error=form_state.error(id) />
            </Field>
        }
    };
    let line = move |id: &'static str, label, list: Option<&'static str>| {
        view! {
            <Field id label error=form_state.error(id)>
                <TextInput
                    id
                    name=format!("form[fields][{id}]")
                    value=value(id)
                    error=form_state.error(id)
                    attr:list=list
                />
            </Field>
        }
    };
    let dependency = move |(id, title): (String, String)| {
        view! {
            <label class="flex min-h-11 items-center gap-3 md:min-h-8">
                <input
                    type="checkbox"
                    name=format!("form[fields][{id}]")
                    value="yes"
                    checked=!value(&id).is_empty()
                    class="size-4 shrink-0 accent-accent"
                />
                {format!("After “{title}”")}
            </label>
        }
    };
    let states = TodoState::VARIANTS
        .iter()
        .map(|it| (it.to_string(), text::capitalised(it.into())))
        .collect();
    view! {
        <WorkFormFrame form_state label="Save todo">
            <div class="group card space-y-4 p-4">
                {line("title", "Title", None)}
                {area("description", "form[fields][description]", "Description", 4, "")}
                <div class="grid gap-4 md:grid-cols-2">
                    {choose("state", "State", None, states)}
                    {line("list", "List", Some("lists"))}
                    {choose("agent", "Agent", Some("Its list's"), agents)}
                    {choose("project", "Project", Some("None"), projects)}
                    {choose("priority", "Priority", None, enum_choices::<Priority>())}
                    {choose("mine", "Who does it", None, choices(&DOERS))}
                    {form_state.typed_field("dueAt", "datetime-local", ["Due", ""])}
                    {form_state.typed_field("notBefore", "datetime-local", ["Not before", ""])}
                </div>
                <datalist id="lists">
                    {lists.into_iter().map(|list| view! { <option value=list /> }).collect_view()}
                </datalist>
                <div class="hidden group-has-[option[value=blocked]:checked]:block">
                    {area("reason", "form[fields][reason]", "Why it is blocked", 2, "")}
                </div>
                <div>
                    {choose(
                        "dependsOn",
                        "Wait for another todo",
                        Some("Choose one to add"),
                        others,
                    )}
                    {dependencies.into_iter().map(dependency).collect_view()}
                </div>
                {area(
                    "note",
                    "form[fields][note]",
                    "Add a note",
                    2,
                    "Its agent is shown the latest notes.",
                )}
            </div>
        </WorkFormFrame>
    }
}

fn entry(
    TodoChange { actor, run_id, action, fields, note, created_at, .. }: TodoChange,
) -> AnyView {
    let clock = clock();
    let did = if action == TodoAction::Changed && fields.is_empty() {
        "added a note".to_owned()
    } else {
        format!("{action} it")
    };
    let quote = |field: &str, value: &str| match field {
        _ if value.is_empty() => "none".to_owned(),
        "dependsOn" => text::count(value.split(',').count() as u64, "todo"),
        _ => format!("“{}”", text::shorten(&shown_value(value), 300)),
    };
    let change = |FieldChange { field, from, to }| {
        let (from, to) = (quote(&field, &from), quote(&field, &to));
        view! {
            <p class="text-muted">
                {format!("{}: {from} → {to}", field_label(&field))}
            </p>
        }
    };
    view! {
        <li class="px-4 py-2">
            <p class="flex flex-wrap gap-x-2">
                <span><span class="font-medium">{agent_name(&actor)}</span>" "{did}</span>
                {run_id
                    .map(|run| view! { <a class="link" href=format!("/runs/{run}")>"Its run"</a> })}
                <span class="ml-auto text-muted">{move || clock.ago(created_at)}</span>
            </p>
            {fields.into_iter().map(change).collect_view()}
            {note.map(|note| view! { <p class="whitespace-pre-wrap">{note}</p> })}
        </li>
    }
}
