//! The server functions of every form.

use crate::{
    edits::Values,
    fault::Fault,
    outcome::ActionOutcome,
    view::*,
    work_form::{FormKind, WorkForm},
};

#[server(prefix = "/ui", endpoint = "submit")]
pub async fn submit(form: WorkForm) -> Result<ActionOutcome, Fault> {
    use crate::server::{forms, respond, send_back};
    let sent = form.settled();
    let mut form = WorkForm { secret: String::new(), token: String::new(), ..sent.clone() };
    if let Some(asked) = form.preview.take() {
        let interval = asked.parse().into_iter().flat_map(crate::work_form::interval_fields);
        form.fields.extend(interval.map(|(name, value)| (name.to_owned(), value)));
        return send_back(crate::work_form::FormDraft { form, fault: None }).await;
    }
    respond(forms::submit(&sent).await, Some(form)).await
}

#[server(prefix = "/ui", endpoint = "stored")]
pub async fn load_stored(kind: FormKind, subject: String) -> Result<Values, Fault> {
    Ok(crate::server::stored::form(kind, &subject).await?.values())
}
