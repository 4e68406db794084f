//! How agents reach Forge: its MCP servers, and the tokens for them.

use crate::{
    confirm::ConfirmButton,
    fault::Fault,
    form::{FormLook, FormState, WorkFormFrame},
    live::keep_fresh,
    markdown::Markdown,
    outcome::Verb,
    page_context::page_context,
    reactive::{part, rows},
    time::clock,
    ui::{Callout, Field, Section, TextInput, Tone},
    view::*,
    work_form::{FormKind, WorkForm},
};
use contract::{CreatedToken, McpCall, Scope, Token};
use serde::{Deserialize, Serialize};

const SCOPES: [(Scope, &str); 4] = [
    (Scope::Discover, "Read projects and skills."),
    (Scope::Todo, "Read and change todos."),
    (Scope::Runs, "Start, read and abort child runs."),
    (Scope::Operator, "All that you can do, approvals too. Never give it to an agent."),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AccessData {
    tokens: Vec<Token>,
    /// Each MCP server, with its name in `librechat.yaml` and its last call.
    servers: Vec<(Scope, String, Option<McpCall>)>,
    origin: String,
}

#[server(prefix = "/ui", endpoint = "access")]
pub async fn load_access() -> Result<AccessData, Fault> {
    let engine = crate::server::engine();
    let origin = engine
        .alerts
        .public_url()
        .map(|url| url.origin().ascii_serialization())
        .unwrap_or_default();
    Ok(AccessData {
        tokens: engine.tokens.list().await?,
        servers: engine.tokens.mcp_servers().await?,
        origin,
    })
}

fn yaml(AccessData { servers, origin, .. }: &AccessData) -> String {
    let server = |((_, name, _), (_, path)): (&(Scope, String, _), (Scope, &str))| {
        format!(
            "  {name}:\n    type: streamable-http\n    url: {origin}{path}\n    requiresOAuth: \
             false\n    timeout: 120000\n    headers:\n      Authorization: 'Bearer \
             ${{FORGE_MCP_TOKEN}}'\n      X-Conversation-Id: \
             '{{{{LIBRECHAT_BODY_CONVERSATIONID}}}}'\n"
        )
    };
    let servers: String = servers.iter().zip(Scope::SERVERS).map(server).collect();
    format!("```yaml\nmcpSettings:\n  allowedDomains: ['{origin}']\nmcpServers:\n{servers}```")
}

pub fn access(first: AccessData) -> AnyView {
    let text = yaml(&first);
    let access = keep_fresh(first, |_| load_access());
    let (servers, tokens) =
        (part(access, |it| it.servers.clone()), part(access, |it| it.tokens.clone()));
    view! {
        <Section title="MCP servers">
            <ul class="card divide-y">
                {move || servers.get().into_iter().map(server).collect_view()}
            </ul>
            <details class="fold card mt-2 px-4 py-1">
                <summary class="font-medium">"The lines for librechat.yaml"</summary>
                <div class="space-y-3 pb-3">
                    <p class="text-muted">
                        "Make a token below, set it as FORGE_MCP_TOKEN in LibreChat's environment, \
                         paste these lines and restart LibreChat. Once allowedDomains exists, your \
                         other MCP servers must be on it too. If LibreChat reaches Forge by \
                         another name, use that here and add it to FORGE_ALLOWED_HOSTS."
                    </p>
                    <Markdown text />
                </div>
            </details>
        </Section>
        <div id="tokens">
            <Section title="Tokens">
                {created_token()}
                <ul class="card mb-2 divide-y" class:hidden=move || tokens.read().is_empty()>
                    {rows(move || tokens.get(), |it| it.id.clone(), token)}
                </ul>
                {form()}
            </Section>
        </div>
    }
}

fn server((_, name, call): (Scope, String, Option<McpCall>)) -> AnyView {
    let clock = clock();
    let last = move || match &call {
        None => "No call received yet.".to_owned(),
        Some(McpCall { tool: None, caller, updated_at, .. }) => format!(
            "{caller} listed its tools {}, but none has been called.",
            clock.day_and_time(*updated_at)
        ),
        Some(McpCall { tool: Some(tool), caller, updated_at, run_id, .. }) => {
            let stranger = if run_id.is_none() { " It named no run of Forge's." } else { "" };
            format!(
                "Last call: {tool}, by {caller}, {}.{stranger}",
                clock.day_and_time(*updated_at)
            )
        }
    };
    view! {
        <li class="gap-3 px-4 py-3 md:flex">
            <p class="w-32 shrink-0 font-mono text-code">{name}</p>
            <p class="text-muted">{last}</p>
        </li>
    }
}

fn token(token: Memo<Token>) -> AnyView {
    let (clock, Token { id, name, scopes, .. }) = (clock(), token.get_untracked());
    let scopes = scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(", ");
    let used = move || {
        token
            .read()
            .last_used_at
            .map_or("never used".to_owned(), |at| format!("used {}", clock.day_and_time(at)))
    };
    view! {
        <li class="flex items-center gap-3 px-4 py-2">
            <div class="min-w-0 flex-1">
                <p class="font-medium">{name.clone()}</p>
                <p class="text-muted">{scopes}" · "{used}</p>
            </div>
            <ConfirmButton verb=Verb::Revoke subject=id.to_string() name />
        </li>
    }
}

/// Shows the new token or the refusal. Only the response to the form has either.
fn created_token() -> Option<AnyView> {
    let page_context = page_context();
    let created_token = page_context.read_value().token.clone()?;
    Effect::new(move || page_context.update_value(|page| page.token = None));
    let said = match created_token {
        Ok(CreatedToken { token, secret }) => view! {
            <Callout tone=Tone::Green>
                <p>{format!("Copy the token “{}” now. It is shown only this once.", token.name)}</p>
                <div class="text-text"><Markdown text=format!("```\n{secret}\n```") /></div>
            </Callout>
        },
        Err(fault) => view! {
            <Callout tone=Tone::Red><p>"No token was made. "{fault.sentence()}</p></Callout>
        },
    };
    Some(view! { <div role="alert" class="mb-2">{said}</div> })
}

/// The form is posted without scripts, and the page itself is the answer. So the secret is never
/// stored, not even in the session.
fn form() -> AnyView {
    let ticked = SCOPES.iter().filter(|(scope, _)| *scope != Scope::Operator);
    let fields = ticked.map(|(scope, _)| (scope.to_string(), scope.to_string())).collect();
    let form_state =
        FormState::new(WorkForm { kind: FormKind::NewToken, fields, ..WorkForm::default() });
    let scope = |(scope, effect): (Scope, &'static str)| {
        view! {
            <label class="flex min-h-11 items-center gap-3 md:min-h-8">
                <input
                    type="checkbox"
                    name=format!("form[fields][{scope}]")
                    value=scope.to_string()
                    checked=scope != Scope::Operator
                    class="size-4 shrink-0 accent-accent"
                />
                <span>
                    <span class="font-medium">{scope.to_string()}". "</span>
                    <span class="text-muted">{effect}</span>
                </span>
            </label>
        }
    };
    view! {
        <WorkFormFrame
            form_state
            label="Create token"
            look=FormLook::Secondary
            posts_to="/settings#tokens"
            attr:class="card space-y-3 p-4"
        >
            <Field id="token-name" label="Name of a new token">
                <TextInput
                    id="token-name"
                    name="form[name]"
                    value=String::new()
                    attr:required
                    attr:placeholder="LibreChat"
                />
            </Field>
            <div role="group" aria-label="Scopes">{SCOPES.map(scope)}</div>
        </WorkFormFrame>
    }
}
