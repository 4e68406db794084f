//! The model servers, and the form for one.

use crate::{
    commands::CommandButton,
    confirm::ConfirmButton,
    fault::Fault,
    form::{FormState, WorkFormFrame},
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    pages::editor::numbers,
    ui::{Field, PageHeader, Section, TextInput, options},
    url_params::path_id,
    view::*,
    work_form::WorkForm,
};
use contract::{ModelServer, text};

#[server(prefix = "/ui", endpoint = "model-servers")]
pub async fn load_model_servers() -> Result<Vec<ModelServer>, Fault> {
    Ok(crate::server::engine().model_servers.list().await?)
}

/// The form of a model server, and whether it has a key. An empty name gives the form for a new
/// server.
#[server(prefix = "/ui", endpoint = "model-server")]
async fn load_form(name: String) -> Result<(WorkForm, bool), Fault> {
    let (all, blank) = (
        load_model_servers().await?,
        WorkForm { kind: crate::work_form::FormKind::ModelServer, ..WorkForm::default() },
    );
    if name.is_empty() {
        return Ok((
            WorkForm {
                name: if all.is_empty() { contract::DEFAULT_SERVER.to_owned() } else { name },
                ..blank
            },
            false,
        ));
    }
    let has_key = all.iter().any(|it| it.name == name && it.has_key);
    Ok((crate::server::stored::form(blank.kind, &name).await?, has_key))
}

pub fn model_servers(first: Vec<ModelServer>) -> AnyView {
    let servers = keep_fresh(first, |_| load_model_servers());
    view! {
        <Section title="Model servers">
            <ul class="card mb-2 divide-y" class:hidden=move || servers.read().is_empty()>
                {move || servers.get().into_iter().map(row).collect_view()}
            </ul>
            <div class="items-center gap-4 md:flex">
                <a class="button" href="/settings/add-model-server">"Add a model server"</a>
                <p class="text-muted max-md:mt-2">
                    "LM Studio, llama.cpp, Ollama, vLLM or a hosted one, for agents with runtime: \
                     model."
                </p>
            </div>
        </Section>
    }
}

fn row(
    ModelServer { name, url, local, max_concurrent, has_key, stored, .. }: ModelServer,
) -> AnyView {
    let facts = format!(
        "{}, {} at once. Key {}.{}",
        if local { "Local" } else { "Hosted" },
        text::count(max_concurrent, "call"),
        if has_key { "set" } else { "not set" },
        if stored { "" } else { " From OPENAI_API_BASE." },
    );
    let edit = stored.then(
        || view! { <a class="button" href=format!("/settings/model-servers/{name}")>"Edit"</a> },
    );
    let subject = name.clone();
    view! {
        <li class="items-center gap-6 px-4 py-3 md:flex">
            <div class="min-w-0 flex-1">
                <p><span class="mr-2 font-medium">{name}</span>{facts}</p>
                <p class="font-mono text-xs break-all text-muted">{url}</p>
            </div>
            <div class="flex gap-2 max-md:mt-2">
                <CommandButton verb=Verb::CheckModelServer subject>"Check"</CommandButton>
                {edit}
            </div>
        </li>
    }
}

#[component]
pub fn ModelServerPage() -> AnyView {
    let name = path_id();
    loaded(move || name.get(), load_form, |(form, has_key)| show(FormState::new(form), has_key))
}

fn show(form_state: FormState, has_key: bool) -> AnyView {
    let WorkForm { subject, name, fields, .. } = form_state.form.get_value();
    let [url, local] = ["url", "local"].map(|name| fields.get(name).cloned().unwrap_or_default());
    let [name_error, url_error, key_error] = ["name", "url", "key"].map(|it| form_state.error(it));
    let (is_new, places) = (
        subject.is_empty(),
        [("true", "Local"), ("false", "Hosted")]
            .map(|(value, label)| (value.to_owned(), label.to_owned())),
    );
    let title =
        if is_new { "New model server".to_owned() } else { format!("Model server {subject}") };
    let remove = (!is_new).then(|| {
        view! { <ConfirmButton verb=Verb::Remove subject=subject.clone() name=subject.clone() /> }
    });
    let key_hint = if has_key {
        "A key is set. Leave this empty to keep it."
    } else {
        "If it needs one. It is stored encrypted, and never shown again."
    };
    view! {
        <div class="max-w-3xl">
            <PageHeader title parent=("/settings", "Settings")>
                {remove}
            </PageHeader>
            <WorkFormFrame form_state label="Save server">
                <div class="card grid gap-4 p-4 md:grid-cols-2">
                    <Field
                        id="name"
                        label="Name"
                        hint="An agent's file names it as server. One that names none gets \
                            default, or else the oldest."
                        error=name_error
                    >
                        <TextInput
                            id="name"
                            name="form[name]"
                            value=name
                            error=name_error
                            verbatim=true
                            attr:readonly=!is_new
                        />
                    </Field>
                    <Field
                        id="url"
                        label="Address"
                        hint="Such as http://localhost:1234/v1."
                        error=url_error
                    >
                        <TextInput
                            id="url"
                            name="form[fields][url]"
                            value=url
                            error=url_error
                            verbatim=true
                        />
                    </Field>
                    <Field id="key" label="Key" hint=key_hint error=key_error>
                        <TextInput
                            id="key"
                            name="form[secret]"
                            value=String::new()
                            error=key_error
                            verbatim=true
                            attr:r#type="password"
                        />
                        {has_key.then(|| {
                            view! {
                                <label class="flex min-h-11 items-center gap-3 md:min-h-8">
                                    <input
                                        type="checkbox"
                                        name="form[fields][keyless]"
                                        value="yes"
                                        class="size-4 shrink-0 accent-accent"
                                    />
                                    "Remove it"
                                </label>
                            }
                        })}
                    </Field>
                    <Field
                        id="local"
                        label="Kind"
                        hint="A local server costs nothing, and is never asked for a hosted model \
                            such as gpt-4o."
                    >
                        <select
                            id="local"
                            name="form[fields][local]"
                            class="control"
                            aria-describedby="local-note"
                        >
                            {options(Some("Tell by the address"), places.into(), &local)}
                        </select>
                    </Field>
                    {numbers::model_server()
                        .into_iter()
                        .map(|number| numbers::field(form_state, number))
                        .collect_view()}
                </div>
            </WorkFormFrame>
        </div>
    }
}
