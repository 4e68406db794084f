//! The field that adds todos. A pasted list is shown as it would be imported, before it is.

use crate::{
    fault::Fault,
    form::{FormState, WorkFormFrame},
    navigation::NEW_TODO,
    outcome::ActionOutcome,
    reactive::after_typing,
    ui::{TextArea, TodoStateIcon},
    view::*,
    work_form::{FormKind, WorkForm},
};
use contract::{TodoEdit, TodoId, text};
use leptos::{ev::KeyboardEvent, server_fn::codec::Json};
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;

const FIELD: &str = "new-todos";
const DESCRIPTION_CHARS: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImportPreview {
    /// The form sends this back, to say which text has been shown.
    digest: String,
    /// The todos and what is left out, or why nothing can be imported.
    result: Result<(Vec<TodoEdit>, Vec<String>), String>,
}

/// A single line needs no preview.
#[server(prefix = "/ui", endpoint = "import-preview", input = Json)]
pub async fn load_preview(text: String) -> Result<Option<ImportPreview>, Fault> {
    if text.trim().is_empty() || rules::todo_import::is_one_line(&text) {
        return Ok(None);
    }
    let digest = crate::server::todo_form::digest(&text);
    let read = features::todos::Todos::read_list(text).await;
    let result = read.map(|it| (it.todos, it.left_out)).map_err(|it| Fault::from(it).sentence());
    Ok(Some(ImportPreview { digest, result }))
}

#[component]
pub fn AddTodosForm(
    list: String,
    project: String,
    lists: Memo<Vec<String>>,
    /// The preview of a text that the server has sent back.
    first_preview: Option<ImportPreview>,
    on_added: Callback<Vec<TodoId>>,
) -> AnyView {
    let base = first_preview.as_ref().map(|it| it.digest.clone()).unwrap_or_default();
    let form_state = FormState::new(WorkForm {
        kind: FormKind::NewTodos,
        name: list,
        base,
        ..WorkForm::default()
    });
    let (first, preview) = (form_state.form.get_value(), RwSignal::new(first_preview));
    let error = Signal::derive(move || {
        Some(form_state.fault.read().as_ref()?.0.errors.first()?.message.clone())
    });
    let typed = Memo::new(move |_| form_state.typed.read().prompt.clone());
    let show = move |new: Option<ImportPreview>| {
        form_state.base.set(new.as_ref().map(|it| it.digest.clone()).unwrap_or_default());
        preview.set(new);
    };
    let refresh =
        after_typing(move || load_preview(typed.get_untracked()), move |it| _ = it.map(show));
    Effect::new(
        move || if typed.read().trim().contains('\n') { refresh.run(()) } else { show(None) },
    );
    let hash = leptos_router::hooks::use_location().hash;
    Effect::new(move |_| {
        let focus = || {
            document()
                .get_element_by_id(FIELD)?
                .dyn_into::<web_sys::HtmlElement>()
                .ok()?
                .focus()
                .ok()
        };
        (hash.get_untracked() == NEW_TODO).then(|| request_animation_frame(move || _ = focus()))
    });
    let on_key = move |key: KeyboardEvent| {
        if key.key() == "Enter" && !key.shift_key() && !key.is_composing() {
            key.prevent_default();
            form_state.submit();
        }
    };
    let label = Signal::derive(move || match preview.get().and_then(|it| it.result.ok()) {
        Some((todos, _)) => format!("Add {}", text::count(todos.len() as u64, "todo")),
        None => "Add".to_owned(),
    });
    let on_accepted = Callback::new(move |outcome: ActionOutcome| on_added.run(outcome.added));
    let option = |list| view! { <option value=list /> };
    let list = view! {
        <input
            name="form[name]"
            value=first.name
            list="lists"
            aria-label="List to add to"
            placeholder=contract::DEFAULT_LIST
            autocomplete="off"
            class="control w-40"
        />
        <datalist id="lists">{move || lists.get().into_iter().map(option).collect_view()}</datalist>
    };
    view! {
        <div class="card p-4">
            <WorkFormFrame form_state label on_accepted buttons=list.into_any()>
                <input type="hidden" name="form[fields][project]" value=project />
                <div data-key="c" class="*:max-h-64 *:field-sizing-content">
                    <TextArea
                        id=FIELD
                        name="form[prompt]"
                        value=first.prompt
                        rows=1
                        error
                        attr:required
                        attr:aria-label="New todo"
                        attr:placeholder="Add a todo, or paste a checklist"
                        on:keydown=on_key
                    />
                </div>
                <p id=format!("{FIELD}-note") class="text-red empty:hidden">{error}</p>
                {move || preview.get().map(preview_view)}
            </WorkFormFrame>
        </div>
    }
}

fn preview_view(ImportPreview { result, .. }: ImportPreview) -> AnyView {
    let (todos, left_out) = match result {
        Ok(read) => read,
        Err(why) => return view! { <p class="text-amber">{why}</p> },
    };
    let row = |TodoEdit { title, description, state, list, .. }| {
        let description = description.map(|it| text::shorten(&it, DESCRIPTION_CHARS));
        view! {
            <li class="flex items-start gap-2 py-1">
                <span class="pt-0.5"><TodoStateIcon state=state.unwrap_or_default() /></span>
                <div class="min-w-0 flex-1">
                    <p class="font-medium">{title}</p>
                    <p class="text-xs whitespace-pre-wrap text-muted">{description}</p>
                </div>
                <span class="max-w-32 text-xs text-muted">{list}</span>
            </li>
        }
    };
    let left_out = (!left_out.is_empty()).then(|| format!("Left out: {}.", left_out.join(", ")));
    view! {
        <section aria-label="What will be added" class="rounded-control bg-inset p-3">
            <h2 class="font-medium text-muted">"What will be added"</h2>
            <ol class="relative max-h-96 overflow-y-auto" tabindex="0">
                {todos.into_iter().map(row).collect_view()}
            </ol>
            <p class="text-muted">{left_out}</p>
        </section>
    }
}
