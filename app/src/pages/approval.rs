//! One tool call that waits: the operator approves it, edits it, or denies it.

use crate::{
    fault::Fault,
    form::{FormState, WorkFormFrame},
    live::keep_fresh,
    loading::loaded,
    reactive::part,
    time::clock,
    ui::{Callout, Field, PageHeader, TextArea, Tone},
    url_params::path_id,
    view::*,
    widgets::diff_view,
    work_form::{FormKind, WorkForm},
};
use contract::{AwaitedCall, InboxId, InboxItem};

#[server(prefix = "/ui", endpoint = "approval")]
async fn load_last_call(run: String) -> Result<InboxItem, Fault> {
    Ok(crate::server::engine().inbox.last_awaited_call(&run.parse()?).await?)
}

#[server(prefix = "/ui", endpoint = "item")]
async fn load_item(id: InboxId) -> Result<InboxItem, Fault> {
    Ok(crate::server::engine().inbox.get(&id).await?)
}

#[component]
pub fn ApprovalPage() -> AnyView {
    let run = path_id();
    loaded(move || run.get(), load_last_call, show)
}

/// The page keeps showing the call that it opened with, even if the run goes on to another.
fn show(first: InboxItem) -> AnyView {
    let InboxItem { id, title, message, call, run_id, .. } = first.clone();
    let item = keep_fresh(first, |it| load_item(it.id.clone()));
    let is_open = part(item, |it| it.resolution.is_none());
    let (clock, run) = (clock(), run_id.map(|run| format!("/runs/{run}")));
    let form = move |AwaitedCall { tool, arguments, expires_at, edit, .. }| {
        let rows =
            arguments.lines().map(|line| line.len() / 60 + 1).sum::<usize>().clamp(4, 24) as u32;
        let fields = [("arguments".to_owned(), arguments)].into();
        let form_state = FormState::new(WorkForm {
            kind: FormKind::Decision,
            subject: id.to_string(),
            fields,
            ..WorkForm::default()
        });
        let (WorkForm { fields, prompt, .. }, [error, note_error]) =
            (form_state.form.get_value(), ["arguments", "text"].map(|it| form_state.error(it)));
        let deny = view! {
            <button class="button danger" name="form[overwrite]" value="deny">"Deny"</button>
        };
        let hint = format!(
            "{tool} is sent exactly this. What you change must still pass the other gates."
        );
        view! {
            <p class="text-muted">
                {move || {
                    format!(
                        "An approval covers this one call. The request expires {}.",
                        clock.upcoming(expires_at)
                    )
                }}
            </p>
            {edit.map(|edit| {
                view! { <p class="font-mono text-code">{edit.path}</p>{diff_view(edit.diff)} }
            })}
            <WorkFormFrame form_state label="Approve" buttons=deny.into_any()>
                <Field id="arguments" label="Arguments" hint error>
                    <div class="font-mono *:max-h-[70vh] *:field-sizing-content">
                        <TextArea
                            id="arguments"
                            name="form[fields][arguments]"
                            value=fields.get("arguments").cloned().unwrap_or_default()
                            rows
                            error
                            attr:spellcheck="false"
                            attr:autocapitalize="off"
                        />
                    </div>
                </Field>
                <Field
                    id="note"
                    label="Note"
                    hint="The model reads it. If you deny the call, say what it should do instead."
                    error=note_error
                >
                    <TextArea id="note" name="form[prompt]" value=prompt rows=3 error=note_error />
                </Field>
            </WorkFormFrame>
        }
    };
    view! {
        <div class="max-w-3xl">
            <PageHeader title parent=("/inbox", "Inbox") />
            <div class="space-y-4">
                <p>{message}" "<a class="link" href=run>"Read its transcript."</a></p>
                <Show when=move || is_open.get() fallback=move || decided(item.get())>
                    {untrack(|| call.clone().map(form.clone()))}
                </Show>
            </div>
        </div>
    }
}

/// Shows how the call was decided, and its arguments with any edit of the operator's.
fn decided(InboxItem { resolution, call, .. }: InboxItem) -> AnyView {
    view! {
        <Callout tone=Tone::Grey><p>"This waits no longer. "{resolution}</p></Callout>
        <pre class="output wrap-anywhere whitespace-pre-wrap" role="group" aria-label="Arguments">
            {call.map(|call| call.arguments)}
        </pre>
    }
}
