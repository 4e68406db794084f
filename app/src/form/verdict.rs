//! Says why a form was refused, or shows both sides of a clash.

use super::{FormState, controls};
use crate::{
    edits::{Resolution, Values, value},
    ui::{Callout, Tone},
    view::*,
    words::{field_label, plain},
    work_form::FormKind,
};
use contract::text;

const SHOWN_CHARS: usize = 4_000;

pub fn verdict(state: FormState) -> Option<AnyView> {
    let clashes = state.clashes();
    if !clashes.is_empty() {
        return Some(clash(state, clashes));
    }
    let fault = state.fault.get().filter(|fault| !fault.is_clash())?;
    let kind = state.form.read_value().kind;
    let as_new = (matches!(kind, FormKind::Todo | FormKind::TodoTitle) && fault.0.status == 404)
        .then(|| {
            view! {
                <button
                    class="button"
                    name="form[overwrite]"
                    value="new"
                    disabled=move || state.is_sending()
                >
                    "Save as new"
                </button>
            }
        });
    let words = match &fault.0.errors[..] {
        [] => plain(&fault.sentence()),
        _ => "That was not accepted. Mend what is marked above.".to_owned(),
    };
    let tone = if fault.is_unconfirmed() { Tone::Amber } else { Tone::Red };
    Some(view! { <Callout tone><p>{words}</p>{as_new}</Callout> })
}

fn clash(state: FormState, theirs: Values) -> AnyView {
    let changes = state.changes.get();
    let side = |whose: &'static str, text: String| {
        let text =
            text::non_blank(&text::shorten(&text, SHOWN_CHARS)).unwrap_or("Nothing".to_owned());
        view! {
            <div class="min-w-0 rounded-control bg-card p-2 text-text">
                <p class="text-xs text-muted">{whose}</p>
                <p class="whitespace-pre-wrap">{text}</p>
            </div>
        }
    };
    let sides = |(name, theirs): (&String, &String)| {
        let values = [value(&changes, name), theirs];
        let described =
            state.element.get().and_then(|form| controls::describe(&form, name, values));
        let key = name.trim_end_matches(']').rsplit('[').next().unwrap_or_default();
        let (label, [mine, theirs]) =
            described.unwrap_or((field_label(key), values.map(str::to_owned)));
        view! {
            <p class="font-medium">{format!("{label} has been changed elsewhere.")}</p>
            <div class="grid gap-2 md:grid-cols-2">
                {side("Yours", mine)}{side("Theirs", theirs)}
            </div>
        }
    };
    let choice = |keeps_mine, label: &'static str| {
        let chosen =
            serde_json::json!(Resolution { keeps_mine, theirs: theirs.clone() }).to_string();
        // A form that is on its way takes no second press, so the choice would be lost.
        let disabled = move || state.is_sending();
        view! {
            <button class="button" name="form[resolution]" value=chosen disabled=disabled>
                {label}
            </button>
        }
    };
    let (sides, choices) = (
        theirs.iter().map(sides).collect_view(),
        [choice(true, "Keep mine"), choice(false, "Use theirs")],
    );
    view! {
        <Callout tone=Tone::Amber>
            {sides}
            <p class="flex flex-wrap items-center gap-2">
                {choices}"Either choice saves the form."
            </p>
        </Callout>
    }
}
