//! Form fields. Each starts from a value and then leaves the text to the browser, so neither
//! hydration nor a live update can undo what was typed.

use super::escaped;
use crate::view::*;

/// Gives the control `id` its label, its hint and its error.
#[component]
pub fn Field(
    #[prop(into)] id: String,
    label: &'static str,
    #[prop(optional, into)] hint: String,
    #[prop(optional, into)] error: Signal<Option<String>>,
    children: Children,
) -> AnyView {
    view! {
        <div class="min-w-0">
            <label for=id.clone() class="mb-1 block font-medium">{label}</label>
            {children()}
            <div id=format!("{id}-note")>
                {move || error.get().map(|error| view! { <p class="mt-1 text-red">{error}</p> })}
                {(!hint.is_empty())
                    .then(|| view! { <p class="mt-1 text-xs text-muted">{hint}</p> })}
            </div>
        </div>
    }
}

#[component]
pub fn TextInput(
    #[prop(into)] id: String,
    #[prop(into)] name: String,
    value: String,
    #[prop(optional, into)] error: Signal<Option<String>>,
    /// For cron, ids and zones, which a phone must not correct or capitalise.
    #[prop(optional)]
    verbatim: bool,
) -> AnyView {
    let off = verbatim.then_some("off");
    view! {
        <input
            aria-describedby=format!("{id}-note")
            id=id
            name=name
            value=value
            class=if verbatim { "control font-mono" } else { "control" }
            aria-invalid=move || error.read().is_some().then_some("true")
            autocomplete="off"
            autocapitalize=off
            spellcheck=verbatim.then_some("false")
            autocorrect=off
        />
    }
}

#[component]
pub fn TextArea(
    id: &'static str,
    name: &'static str,
    value: String,
    rows: u32,
    #[prop(into)] error: Signal<Option<String>>,
) -> AnyView {
    // Leptos does not escape a textarea's children. And in a page from the server, the browser
    // drops a line break that comes first.
    let html = format!("{}{}", if cfg!(feature = "ssr") { "\n" } else { "" }, escaped(&value));
    view! {
        <textarea
            id=id
            name=name
            rows=rows
            class="control py-1.5"
            aria-describedby=format!("{id}-note")
            aria-invalid=move || error.read().is_some().then_some("true")
            inner_html=html
        />
    }
}

/// The options of a menu: each one's value and label.
pub type Choices = Vec<(String, String)>;

pub fn choices(pairs: &[(&str, &str)]) -> Choices {
    pairs.iter().map(|(value, label)| ((*value).to_owned(), (*label).to_owned())).collect()
}

/// A checkbox that sends `value` under `name` while it is ticked.
pub fn checkbox(name: String, value: String, is_ticked: bool, label: String) -> AnyView {
    view! {
        <label class="flex min-h-11 items-center gap-2 md:min-h-8">
            <input
                type="checkbox"
                name=name
                value=value
                checked=is_ticked
                class="size-4 shrink-0 accent-accent"
            />
            {label}
        </label>
    }
}

/// Turns `in_progress` into "In progress".
pub fn humanise(value: impl ToString) -> String {
    contract::text::capitalised(&value.to_string().replace('_', " "))
}

pub fn enum_choices<T: contract::VariantArray + ToString + Copy>() -> Choices {
    T::VARIANTS.iter().map(|it| (it.to_string(), humanise(*it))).collect()
}

/// `none` names the empty value. A chosen value that is not among the choices is added to them.
pub fn options(none: Option<&'static str>, mut choices: Choices, chosen: &str) -> AnyView {
    choices.splice(..0, none.map(|label| (String::new(), label.to_owned())));
    if !choices.iter().any(|(value, _)| value == chosen) {
        choices.push((chosen.to_owned(), chosen.replace(',', " or ")));
    }
    let option = |(value, label): (String, String)| {
        let is_chosen = value == chosen;
        view! { <option value=value selected=is_chosen>{label}</option> }
    };
    choices.into_iter().map(option).collect_view().into_any()
}

/// A menu that filters a list. `any` is the label of the option that filters nothing.
pub fn select(
    name: &'static str,
    label: &'static str,
    any: &'static str,
    choices: Choices,
    chosen: &str,
) -> AnyView {
    let options = options(Some(any), choices, chosen);
    view! { <select name=name aria-label=label class="control xl:w-40">{options}</select> }
}

/// The value that a field has now, which may have been typed before hydration.
pub fn value_of(id: &str) -> String {
    let field = document().get_element_by_id(id);
    let value = field.and_then(|field| js_sys::Reflect::get(&field, &"value".into()).ok());
    value.and_then(|value| value.as_string()).unwrap_or_default()
}

pub fn set_value(id: &str, value: &str) {
    document()
        .get_element_by_id(id)
        .map(|field| js_sys::Reflect::set(&field, &"value".into(), &value.into()));
}
