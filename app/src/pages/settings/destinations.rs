//! The destinations, and the form for one.

use crate::{
    commands::CommandButton,
    confirm::ConfirmButton,
    fault::Fault,
    form::{FormState, WorkFormFrame},
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    ui::{Field, PageHeader, Section, TextInput, checkbox},
    url_params::path_id,
    view::*,
    work_form::WorkForm,
};
use contract::{Destination, DestinationKind, VariantArray};

#[server(prefix = "/ui", endpoint = "destinations")]
pub async fn load_destinations() -> Result<Vec<Destination>, Fault> {
    Ok(crate::server::engine().destinations.list().await?)
}

/// An empty id gives the form for a new destination.
#[server(prefix = "/ui", endpoint = "destination")]
async fn load_destination(id: String) -> Result<WorkForm, Fault> {
    match id.as_str() {
        "" => Ok(crate::server::destination_form::of(None)),
        id => crate::server::stored::form(crate::work_form::FormKind::Destination, id).await,
    }
}

/// What a kind is called, and what its address looks like.
fn describe(kind: DestinationKind) -> [&'static str; 2] {
    match kind {
        DestinationKind::Slack => ["Slack", "An incoming webhook, on https://hooks.slack.com."],
        DestinationKind::Discord => ["Discord", "A channel's webhook, on https://discord.com."],
        DestinationKind::Telegram => {
            ["Telegram", "https://api.telegram.org/bot and then the bot's token."]
        }
        DestinationKind::Ntfy => ["ntfy", "A topic, such as https://ntfy.sh/my-topic."],
        DestinationKind::Email => ["Email", "A mail server, as smtp://user:password@host:587."],
        DestinationKind::Webhook => ["JSON webhook", "Any address that takes a POST of JSON."],
    }
}

pub fn destinations(first: Vec<Destination>) -> AnyView {
    let all = keep_fresh(first, |_| load_destinations());
    view! {
        <Section title="Destinations">
            <ul class="card mb-2 divide-y" class:hidden=move || all.read().is_empty()>
                {move || all.get().into_iter().map(row).collect_view()}
            </ul>
            <div class="items-center gap-4 md:flex">
                <a class="button" href="/settings/add-destination">"Add a destination"</a>
                <p class="text-muted max-md:mt-2">
                    "Slack, Discord, Telegram, ntfy, email or a webhook, for results, alerts and \
                     the morning brief."
                </p>
            </div>
        </Section>
    }
}

fn row(Destination { id, name, kind, host, to, alerts, brief, .. }: Destination) -> AnyView {
    let gets = match (alerts, brief) {
        (true, true) => " It gets alerts and the morning brief.",
        (true, false) => " It gets alerts.",
        (false, true) => " It gets the morning brief.",
        (false, false) => "",
    };
    let (facts, page) =
        (format!("{}.{gets}", describe(kind)[0]), format!("/settings/destinations/{id}"));
    view! {
        <li class="items-center gap-6 px-4 py-3 md:flex">
            <div class="min-w-0 flex-1">
                <p><span class="mr-2 font-medium">{name}</span>{facts}</p>
                <p class="font-mono text-xs break-all text-muted">{to.unwrap_or(host)}</p>
            </div>
            <div class="flex gap-2 max-md:mt-2">
                <CommandButton verb=Verb::TestDestination subject=id.to_string()>
                    "Send a test"
                </CommandButton>
                <a class="button" href=page>"Edit"</a>
            </div>
        </li>
    }
}

#[component]
pub fn DestinationPage() -> AnyView {
    let id = path_id();
    loaded(move || id.get(), load_destination, |form| show(FormState::new(form)))
}

fn show(form_state: FormState) -> AnyView {
    let WorkForm { subject, name, .. } = form_state.form.get_value();
    let (is_new, error) = (subject.is_empty(), form_state.error("name"));
    let title = if is_new { "New destination".to_owned() } else { format!("Destination {name}") };
    let remove = (!is_new).then(
        || view! { <ConfirmButton verb=Verb::RemoveDestination subject name=name.clone() /> },
    );
    let tick = move |field, label: &str| {
        checkbox(
            format!("form[fields][{field}]"),
            "yes".to_owned(),
            form_state.value(field) == "yes",
            label.to_owned(),
        )
    };
    let secret = move |id: &'static str, name: &'static str, label| {
        let error = form_state.error(id);
        let hint = if is_new {
            "It is stored encrypted, and never shown again."
        } else {
            "Leave this empty to keep the stored one."
        };
        view! {
            <Field id label hint error>
                <TextInput id name value=String::new() error verbatim=true attr:r#type="password" />
            </Field>
        }
    };
    let all = || DestinationKind::VARIANTS.iter().map(|kind| (kind.to_string(), describe(*kind)));
    let kinds = all().map(|(kind, [label, _])| (kind, label.to_owned())).collect();
    let example = |(kind, [_, example]): (String, [&'static str; 2])| {
        view! { <p data-for=kind class="text-muted">{example}</p> }
    };
    view! {
        <div class="max-w-2xl">
            <PageHeader title parent=("/settings", "Settings")>{remove}</PageHeader>
            <WorkFormFrame form_state label="Save destination">
                <div class="variants card space-y-4 p-4">
                    <Field id="name" label="Name" hint="Schedules and runs call it by this." error>
                        <TextInput
                            id="name"
                            name="form[name]"
                            value=name
                            error
                            attr:readonly=!is_new
                        />
                    </Field>
                    {form_state.menu_field("kind", "Kind", kinds)}
                    <div>
                        {secret("url", "form[secret]", "Address")}
                        {all().map(example).collect_view()}
                    </div>
                    <div data-for="telegram">{form_state.text_field("chatId", "Chat id", "")}</div>
                    <div data-for="email" class="space-y-4">
                        {form_state.text_field("from", "From", "")}
                        {form_state.text_field("to", "To", "Put commas between several.")}
                    </div>
                    <div data-for="ntfy webhook">
                        {secret("token", "form[token]", "Bearer token, if it needs one")}
                        {(!is_new).then(|| tick("tokenless", "Remove the token"))}
                    </div>
                    <div>
                        {tick("alerts", "Send alerts here")}
                        {tick("brief", "Send the morning brief here")}
                    </div>
                </div>
            </WorkFormFrame>
        </div>
    }
}
