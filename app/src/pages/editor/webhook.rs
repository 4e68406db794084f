//! The address of a schedule's webhook, and the button that makes its token.

use crate::{
    markdown::Markdown,
    page_context::page_context,
    ui::{Callout, Tone},
    view::*,
};

/// The form is posted without scripts, and the page itself is the answer. So the token is shown
/// once, and is never in the session.
pub fn webhook(schedule: &str, address: String) -> AnyView {
    let page_context = page_context();
    let made = page_context.read_value().webhook_token.clone().map(|made| match made {
        Ok(token) => view! {
            <Callout tone=Tone::Green>
                <p>"Copy the token now. It is shown only this once."</p>
                <div class="text-text"><Markdown text=format!("```\n{token}\n```") /></div>
            </Callout>
        },
        Err(fault) => {
            view! { <Callout tone=Tone::Red><p>{fault.sentence()}</p></Callout> }
        }
    });
    Effect::new(move || page_context.update_value(|page| page.webhook_token = None));
    view! {
        <section aria-label="Webhook" class="card mb-6 space-y-3 p-4">
            <h2 class="font-medium">"Its webhook"</h2>
            <Markdown text=format!("```\n{address}\n```") />
            <div role="alert">{made}</div>
            <p class="text-muted">
                "POST to this address with the token as a bearer, or give the token to GitHub as \
                 the webhook's secret. Making a token ends the one before it."
            </p>
            <form method="post" action=format!("/schedules/{schedule}")>
                <button class="button">"Make a new token"</button>
            </form>
        </section>
    }
}
