//! Where a message is typed. After `@` it suggests teams and agents.

use crate::{
    form::{FormState, WorkFormFrame},
    ui::{Field, TextArea},
    view::*,
    work_form::{FormKind, WorkForm},
};
use contract::{Agent, SUPERVISOR, ThreadId, WorkItemId};
use leptos::ev::KeyboardEvent;
use wasm_bindgen::JsCast;
use web_sys::HtmlTextAreaElement;

pub const ID: &str = "message";
const MOST_SUGGESTED: usize = 6;

/// With no `thread`, the message begins a new thread about `item`.
pub fn composer(thread: Option<ThreadId>, item: Option<WorkItemId>, names: Vec<Agent>) -> AnyView {
    let label = if thread.is_some() { "Message" } else { "New thread" };
    let hint = match names.iter().any(|it| it.id == SUPERVISOR) {
        true => "It goes to the supervisor, unless you name a team or an agent with @.",
        false => {
            "Name an agent with @. Once the workspace has a team, a supervisor takes the rest."
        }
    };
    let subject = thread.map(|it| it.to_string()).unwrap_or_default();
    let form_state =
        FormState::new(WorkForm { kind: FormKind::Message, subject, ..WorkForm::default() });
    let (error, names) = (form_state.error("message"), StoredValue::new(names));
    let (suggested, marked) = (RwSignal::new(Vec::<Agent>::new()), RwSignal::new(0_usize));
    let suggest = move |_| {
        let begun = text_area().and_then(|area| Some(mention_at_caret(&area)?.1.to_lowercase()));
        let fits = |it: &&Agent| {
            begun.as_ref().is_some_and(|begun| {
                [&it.id, &it.name].iter().any(|name| name.to_lowercase().starts_with(begun))
            })
        };
        suggested
            .set(names.read_value().iter().filter(fits).take(MOST_SUGGESTED).cloned().collect());
        marked.set(0);
    };
    let accept = move |place: usize| {
        let (area, name) = (text_area()?, suggested.read_untracked().get(place)?.id.clone());
        let (start, begun) = mention_at_caret(&area)?;
        area.set_range_text_with_start_and_end_and_mode(
            &format!("{name} "),
            start,
            start + begun.encode_utf16().count() as u32,
            "end",
        )
        .ok()?;
        suggested.set(Vec::new());
        form_state.note_edit();
        area.focus().ok()
    };
    let on_key = move |key: KeyboardEvent| {
        let count = suggested.read_untracked().len();
        match key.key().as_str() {
            _ if key.is_composing() => return,
            "Enter" if key.ctrl_key() || key.meta_key() => {
                _ = text_area().and_then(|area| area.form()?.request_submit().ok())
            }
            _ if count == 0 => return,
            "ArrowDown" => marked.update(|place| *place = (*place + 1) % count),
            "ArrowUp" => marked.update(|place| *place = (*place + count - 1) % count),
            "Enter" | "Tab" => _ = accept(marked.get_untracked()),
            "Escape" => suggested.set(Vec::new()),
            _ => return,
        }
        key.prevent_default();
        key.stop_propagation();
    };
    let option = move |(place, Agent { id, name, description }): (usize, Agent)| {
        let about = description.or(Some(name).filter(|name| *name != id));
        view! {
            <li
                role="option"
                id=format!("mention-{place}")
                aria-selected=move || (marked.get() == place).to_string()
                on:click=move |_| _ = accept(place)
                class="flex cursor-pointer items-center gap-3 rounded-control px-2 max-md:h-11 \
                    aria-selected:bg-inset md:h-8"
            >
                <span class="shrink-0 font-medium">"@"{id}</span>
                <span class="truncate text-muted">{about}</span>
            </li>
        }
    };
    let suggestions = move || {
        let all = Some(suggested.get()).filter(|all| !all.is_empty())?;
        Some(view! {
            <ul role="listbox" id="mentions" aria-label="Teams and agents" class="card mt-1 p-1">
                {all.into_iter().enumerate().map(option).collect_view()}
            </ul>
        })
    };
    let is_open = move || !suggested.read().is_empty();
    view! {
        <div class="*:space-y-3">
            <WorkFormFrame form_state label="Send">
                <input
                    type="hidden"
                    name="form[fields][workItemId]"
                    value=item.map(|it| it.to_string())
                />
                <Field id=ID label hint error>
                    <TextArea
                        id=ID
                        name="form[prompt]"
                        value=form_state.form.get_value().prompt
                        rows=3
                        error
                        on:input=suggest
                        on:keydown=on_key
                        attr:aria-autocomplete="list"
                        attr:aria-controls=move || is_open().then_some("mentions")
                        attr:aria-activedescendant=move || {
                            is_open().then(|| format!("mention-{}", marked.get()))
                        }
                    />
                    {suggestions}
                </Field>
            </WorkFormFrame>
        </div>
    }
}

fn text_area() -> Option<HtmlTextAreaElement> {
    document().get_element_by_id(ID)?.dyn_into().ok()
}

/// Where the name after an `@` begins, as the browser counts, and what is typed of it.
fn mention_at_caret(area: &HtmlTextAreaElement) -> Option<(u32, String)> {
    let caret = area.selection_start().ok()??;
    let before =
        String::from_utf16_lossy(&Vec::from_iter(area.value().encode_utf16().take(caret as usize)));
    let begun = before.rsplit(char::is_whitespace).next()?.strip_prefix('@')?;
    Some((caret - begun.encode_utf16().count() as u32, begun.to_owned()))
}
