//! Imports schedules from YAML, after showing what that would do, and links to their export.

use crate::{
    form::{FormLook, FormState, WorkFormFrame},
    page_context::{ImportAnswer, page_context},
    ui::{Callout, Field, PageHeader, TextArea, Tone},
    view::*,
    work_form::{FormDraft, FormKind, WorkForm},
};
use contract::{ImportResult, ImportedSchedule};

/// The form is posted without scripts, and the page itself is the answer. So the token of a new
/// webhook is shown once, and is never in the session.
#[component]
pub fn ImportPage() -> AnyView {
    let page_context = page_context();
    let answer = page_context.read_value().import.clone();
    Effect::new(move || page_context.update_value(|page| page.import = None));
    let not_stored = answer.as_ref().filter(|it| it.is_dry_run || it.result.is_err());
    let text = not_stored.map(|it| it.text.clone()).unwrap_or_default();
    let error =
        Signal::stored(answer.as_ref().and_then(|it| Some(it.result.as_ref().err()?.sentence())));
    let is_checked = answer.as_ref().is_some_and(|it| it.is_dry_run && it.result.is_ok());
    let empty = WorkForm { kind: FormKind::ScheduleImport, ..WorkForm::default() };
    let form = WorkForm { prompt: text.clone(), ..empty.clone() };
    let form_state = FormState::with_draft(empty, Some(FormDraft { form, fault: None }));
    let is_as_sent = move || form_state.typed.read().prompt == form_state.form.read_value().prompt;
    // Only the text whose dry run is shown can be imported.
    let store = view! {
        <Show when=move || is_checked && is_as_sent()>
            <button class="button primary" name="store" value="yes">"Import"</button>
        </Show>
    };
    view! {
        <div class="max-w-4xl">
            <PageHeader title="Import schedules" parent=("/schedules", "Schedules")>
                <a class="button" download href="/api/schedules/export">"Export all"</a>
            </PageHeader>
            <WorkFormFrame
                form_state
                label="Dry run"
                look=FormLook::Secondary
                posts_to="/schedules/import"
                buttons=store.into_any()
            >
                <div class="card p-4 [&_textarea]:font-mono">
                    <Field
                        id="text"
                        label="YAML"
                        hint="Paste a file as the export writes it. A schedule is matched by its \
                            id, or else by its name. Those that the file leaves out stay."
                        error
                    >
                        <TextArea
                            id="text"
                            name="form[prompt]"
                            value=text
                            rows=14
                            error
                            attr:required
                        />
                    </Field>
                </div>
                <div role="status" aria-label="Result" class="space-y-4">
                    {answer.and_then(results)}
                </div>
            </WorkFormFrame>
        </div>
    }
}

fn results(ImportAnswer { is_dry_run, result, .. }: ImportAnswer) -> Option<AnyView> {
    let (tone, words) = match is_dry_run {
        true => (Tone::Grey, "Nothing is stored yet. This is what an import would do."),
        false => (Tone::Green, "The file is imported."),
    };
    let rows = result.ok()?.into_iter().map(row).collect_view();
    Some(view! {
        <Callout tone><p>{words}</p></Callout>
        <ul class="card divide-y">{rows}</ul>
    })
}

fn row(
    ImportedSchedule { name, result, changes, webhook_token, warnings, .. }: ImportedSchedule,
) -> AnyView {
    let what = match result {
        ImportResult::Created => "New".to_owned(),
        ImportResult::Changed => format!("Changes {}", changes.join(", ")),
        ImportResult::Unchanged => "Unchanged".to_owned(),
    };
    let token = webhook_token.map(|token| {
        view! {
            <p>"Copy its webhook's token now. It is shown only this once."</p>
            <p class="font-mono text-code break-all">{token}</p>
        }
    });
    let warning = |words| view! { <p class="text-amber">{words}</p> };
    view! {
        <li class="px-4 py-2">
            <p><span class="mr-2 font-medium">{name}</span>{what}</p>
            {warnings.into_iter().map(warning).collect_view()}
            {token}
        </li>
    }
}
