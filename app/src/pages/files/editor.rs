//! Edits a file, with a preview. Someone else's change is merged line by line.

use crate::{
    fault::Fault,
    form::{FormState, WorkFormFrame},
    live::{keep_fresh, live},
    loading::loaded,
    reactive::after_typing,
    ui::{Callout, Field, PageHeader, TextArea, Tone, value_of},
    url_params::query,
    view::*,
    widgets::diff_view,
    work_form::{AS_TYPED, NO_FILE, WorkForm},
};
use contract::{Diff, WorkspaceFile, file_name};
use leptos::server_fn::codec::Json;
use serde::{Deserialize, Serialize};

/// The file as someone else has left it, and what they changed.
type Theirs = Option<(WorkspaceFile, Diff)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditorData {
    form: WorkForm,
    preview: String,
    theirs: Theirs,
}

#[server(prefix = "/ui", endpoint = "editor-of-file")]
async fn load_editor(path: String, back: String) -> Result<EditorData, Fault> {
    let draft = use_context::<crate::page_context::PageContext>().and_then(|it| it.flash.draft);
    let form = match draft.filter(|draft| draft.form.subject == path) {
        Some(draft) => draft.form,
        None => {
            let file = match crate::server::engine().files.read_for_a_field(&path).await {
                // The browser may still hold what was typed for a file that is gone.
                Err(kernel::Error::NotFound(_)) => {
                    WorkspaceFile { digest: NO_FILE.to_owned(), ..WorkspaceFile::default() }
                }
                read => read?,
            };
            let fields = [("back".to_owned(), back)].into();
            let (kind, subject) = (crate::work_form::FormKind::File, path.clone());
            WorkForm {
                kind,
                subject,
                prompt: file.text,
                base: file.digest,
                fields,
                ..WorkForm::default()
            }
        }
    };
    let theirs = load_theirs(path.clone(), form.base.clone()).await?;
    Ok(EditorData { preview: load_preview(path, form.prompt.clone()).await?, theirs, form })
}

#[server(prefix = "/ui", endpoint = "theirs")]
async fn load_theirs(path: String, digest: String) -> Result<Theirs, Fault> {
    let digest = Some(digest.as_str()).filter(|it| *it != NO_FILE).unwrap_or_default();
    Ok(crate::server::engine().files.change_since(&path, digest).await?)
}

#[server(prefix = "/ui", endpoint = "file-preview", input = Json)]
async fn load_preview(path: String, text: String) -> Result<String, Fault> {
    Ok(crate::server::engine().files.render_file(&path, &text).await?.html)
}

#[component]
pub fn FileEditorPage() -> AnyView {
    let [path, back] = ["path", "back"].map(query);
    loaded(move || (path.get(), back.get()), |(path, back)| load_editor(path, back), show)
}

fn show(EditorData { form, preview, theirs }: EditorData) -> AnyView {
    let (path, back) = (StoredValue::new(form.subject.clone()), form.fields.get("back").cloned());
    let form_state = FormState::new(form);
    let (digest, preview, error) =
        (form_state.base, RwSignal::new(preview), form_state.error("text"));
    let theirs = keep_fresh(theirs, move |_| load_theirs(path.get_value(), digest.get_untracked()));
    let update_preview = after_typing(
        move || load_preview(path.get_value(), value_of("text")),
        move |html| _ = html.map(|html| preview.set(html)),
    );
    let live = live();
    // A draft that is brought back may be of an older version.
    Effect::new(move || {
        form_state.rewritten.track();
        update_preview.run(());
        live.refresh();
    });
    view! {
        <PageHeader title=format!("Edit {}", file_name(&path.read_value())) />
        <WorkFormFrame form_state label="Save">
            <input type="hidden" name="form[fields][back]" value=back />
            <div class="grid items-start gap-6 xl:grid-cols-2">
                <Field id="text" label="Text" hint=path.get_value() error>
                    <div class="font-mono *:h-[55dvh]" on:input=move |_| update_preview.run(())>
                        <TextArea
                            id="text"
                            name="form[prompt]"
                            value=form_state.form.get_value().prompt
                            rows=20
                            error
                            attr:autocapitalize="off"
                        />
                    </div>
                </Field>
                <section aria-label="Preview" class="min-w-0">
                    <h2 class="mb-1 font-medium">"Preview"</h2>
                    <div
                        class="markdown card max-h-[55dvh] overflow-y-auto p-4 xl:h-[55dvh]"
                        tabindex="0"
                        inner_html=preview
                    />
                    <button class="button until-hydrated mt-2" name="form[preview]" value=AS_TYPED>
                        "Update the preview"
                    </button>
                </section>
            </div>
            {move || theirs.get().map(|theirs| their_change(theirs, form_state))}
        </WorkFormFrame>
    }
}

fn their_change((file, diff): (WorkspaceFile, Diff), form_state: FormState) -> AnyView {
    let (words, label) = match file.digest.is_empty() {
        true => ("This file has been deleted since you opened it.", "Save it anew"),
        false => (
            "This file has changed since you opened it, as shown here. Saving keeps both edits, \
             unless they are in the same lines.",
            "Save mine over theirs",
        ),
    };
    let digest = if file.digest.is_empty() { NO_FILE.to_owned() } else { file.digest };
    let is_refused = move || form_state.fault.read().as_ref().is_some_and(|it| it.0.status == 409);
    view! {
        <section aria-label="Their change" class="space-y-2">
            <Callout tone=Tone::Amber><p>{words}</p></Callout>
            {diff_view(diff)}
            <details class="fold" class:hidden=file.text.is_empty()>
                <summary class="text-muted">"Their whole text"</summary>
                <pre class="output whitespace-pre-wrap">{file.text.clone()}</pre>
            </details>
            <Show when=is_refused>
                <button class="button danger" name="form[overwrite]" value=digest.clone()>
                    {label}
                </button>
            </Show>
        </section>
    }
}
