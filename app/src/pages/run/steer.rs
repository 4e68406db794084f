//! The message box of a live run, and the views of a message that was sent and of an agent's file.

use crate::{
    form::{FormLook, FormState, WorkFormFrame},
    reactive::{anew, part},
    time::clock,
    ui::{Field, TextArea},
    view::*,
    words::agent_name,
    work_form::{FormKind, WorkForm},
};
use contract::{Run, RunFile, RunId, Time};

/// Where the agent takes no message while it works, the box stops it first.
#[component]
pub fn SteerForm(run: Memo<Run>) -> AnyView {
    let (subject, can_steer) =
        (run.read_untracked().id.to_string(), part(run, |run| run.can_steer));
    let form = anew(move || {
        let (kind, label, hint) = match can_steer.get() {
            true => {
                (FormKind::Steer, "Send", "The agent reads it before its next step, and goes on.")
            }
            false => (
                FormKind::Interrupt,
                "Stop and say this",
                "This agent takes no message while it works. Forge stops it, and starts it again \
                 with this.",
            ),
        };
        let form_state = untrack(|| {
            FormState::new(WorkForm { kind, subject: subject.clone(), ..WorkForm::default() })
        });
        let (error, value) = (form_state.error("text"), form_state.form.get_value().prompt);
        view! {
            <WorkFormFrame form_state label look=FormLook::Secondary>
                <Field id="steer" label="Message to the agent" hint error>
                    <TextArea id="steer" name="form[prompt]" value rows=2 error />
                </Field>
            </WorkFormFrame>
        }
    });
    view! { <div class="mt-8 border-t pt-6">{form}</div> }
}

pub fn sent_message(text: String, from: Option<String>, at: Time) -> AnyView {
    let sender = from.map_or("You".to_owned(), |agent| agent_name(&agent));
    view! {
        <div class="card ml-8 p-3">
            <p class="text-xs text-muted">
                {format!("{sender} sent this at {}", clock().format(at, "%H:%M:%S"))}
            </p>
            <p class="whitespace-pre-wrap">{text}</p>
        </div>
    }
}

pub fn file_link(run: &RunId, RunFile { file_id, name, bytes }: RunFile) -> AnyView {
    let id = leptos_router::location::Url::escape(&file_id);
    let size = bytes.map(|bytes| format!(", {} kB", bytes.div_ceil(1_000)));
    view! {
        <p>
            <a class="link break-all" download href=format!("/api/runs/{run}/files/{id}")>{name}</a>
            <span class="text-muted">{size}</span>
        </p>
    }
}
