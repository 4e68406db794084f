//! What shows beside a thread's chat: its work item, artifacts, todos and tool calls, and its own
//! fields.

use super::data::ThreadPageData;
use crate::{
    confirm::ConfirmButton,
    form::{FormLook, FormState, WorkFormFrame},
    outcome::Verb,
    reactive::part,
    ui::{Choices, Field, TextInput, enum_choices, humanise, options},
    view::*,
    widgets::artifact_links,
    words::agent_name,
    work_form::WorkForm,
};
use contract::{ThreadContext, ThreadStatus};

pub fn sidebar(chat: Memo<ThreadPageData>) -> AnyView {
    let found = part(chat, |it| it.surroundings.clone());
    let ThreadPageData { form: first, items, .. } = chat.get_untracked();
    let details = form(first, items, part(chat, |it| it.thread.spec.title.clone()));
    view! {
        <div class="space-y-6">
            {move || lists(found.get())}
            <details class="fold">
                <summary class="font-semibold">"Details"</summary>
                {details}
            </details>
        </div>
    }
}

fn lists(ThreadContext { work_item, artifacts, todos, calls, .. }: ThreadContext) -> AnyView {
    let line = |href: String, name: String, state: String| {
        view! {
            <li class="flex justify-between gap-3 py-1">
                <a class="link min-w-0" href=href>{name}</a>
                <span class="shrink-0 text-muted">{state}</span>
            </li>
        }
    };
    let section = |title: &'static str, lines: Vec<AnyView>| {
        (!lines.is_empty()).then(|| {
            view! {
                <section aria-label=title>
                    <h2 class="mb-1 font-semibold">{title}</h2>
                    <ul>{lines}</ul>
                </section>
            }
        })
    };
    let item = work_item
        .map(|it| line(format!("/work-items/{}", it.id), it.spec.title, humanise(it.spec.status)));
    let todos = todos
        .into_iter()
        .map(|(id, title, state)| line(format!("/todos/{id}"), title, humanise(state)));
    let calls = calls.into_iter().map(|(run, agent, tool, outcome)| {
        line(
            format!("/audit?run={run}"),
            format!("{}: {tool}", agent_name(&agent)),
            humanise(outcome),
        )
    });
    let all = [
        ("Work item", item.into_iter().collect()),
        ("Artifacts", artifact_links(artifacts)),
        ("Todos", todos.collect()),
        ("Tool calls", calls.collect()),
    ];
    all.map(|(title, lines)| section(title, lines)).into_any()
}

fn form(first: WorkForm, items: Choices, name: Memo<String>) -> AnyView {
    let (subject, form_state) = (first.subject.clone(), FormState::new(first));
    let (form, [title_error, tags_error, item_error]) = (
        form_state.form.get_value(),
        ["title", "tags", "workItemId"].map(|it| form_state.error(it)),
    );
    let [tags, status, item] = ["tags", "status", "workItemId"]
        .map(|name| form.fields.get(name).cloned().unwrap_or_default());
    view! {
        <div class="mt-2 space-y-3 *:space-y-3">
            <WorkFormFrame form_state label="Save thread" look=FormLook::Secondary>
                <Field id="title" label="Title" error=title_error>
                    <TextInput id="title" name="form[name]" value=form.name error=title_error />
                </Field>
                <Field id="tags" label="Tags" hint="With commas between." error=tags_error>
                    <TextInput id="tags" name="form[fields][tags]" value=tags error=tags_error />
                </Field>
                <Field id="status" label="Status">
                    <select id="status" name="form[fields][status]" class="control">
                        {options(None, enum_choices::<ThreadStatus>(), &status)}
                    </select>
                </Field>
                <Field id="item" label="About" error=item_error>
                    <select id="item" name="form[fields][workItemId]" class="control">
                        {options(Some("No work item"), items, &item)}
                    </select>
                </Field>
            </WorkFormFrame>
            <ConfirmButton verb=Verb::DeleteThread subject name />
        </div>
    }
}
