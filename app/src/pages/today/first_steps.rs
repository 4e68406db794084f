//! What a new operator does first.

use crate::{
    reactive::part,
    ui::{Icon, Tone, shapes},
    view::*,
};
use contract::{LibreChatHealth, Today, text};

#[component]
pub fn WhatToSet() -> AnyView {
    view! {
        <p>
            "Set these in the environment, or in a file named .env in the folder that Forge starts \
             from. Then restart Forge."
        </p>
        <pre class="output text-text" tabindex="0">
            "LIBRECHAT_URL=https://chat.example.com\nLIBRECHAT_EMAIL=forge@example.com\n\
             LIBRECHAT_PASSWORD='the account’s password'"
        </pre>
        <p>
            "Use an account that only Forge signs in to. For a local model in place of LibreChat, "
            <a class="link" href="/settings/add-model-server">"add a model server"</a>
            ". To look around with neither, run "
            <code class="font-mono text-code">"forge demo"</code>
            "."
        </p>
    }
}

#[component]
pub fn FirstSteps(today: Memo<Today>) -> AnyView {
    let found = part(today, |today| {
        (today.connection.health.clone(), today.has_model_server, today.agent_count)
    });
    let steps = move || {
        let (health, has_model_server, agents) = found.get();
        let is_on_models = has_model_server && health == LibreChatHealth::NotConfigured;
        let connect = match health {
            _ if is_on_models => view! { <p>"A model server is set."</p> },
            LibreChatHealth::NotConfigured => WhatToSet().into_any(),
            LibreChatHealth::Unchecked => view! { <p>"Forge is signing in."</p> },
            LibreChatHealth::Bad(_) => view! { <p>"Mend the problem above."</p> },
            LibreChatHealth::Good => view! { <p>"Forge is signed in."</p> },
        };
        let choose = match agents {
            0 if is_on_models => {
                "In your workspace, write a file in .forge/agents with runtime: model.".to_owned()
            }
            0 => "In LibreChat, share an agent with Forge's account.".to_owned(),
            _ => format!("Forge sees {}.", text::count(agents, "agent")),
        };
        let create = view! {
            <p>"Give an agent a prompt and a timetable, or try it once first."</p>
            <p class="flex gap-2">
                <a class="button primary" href="/schedules/new">"New schedule"</a>
                <a class="button" href="/runs/new">"New run"</a>
            </p>
        };
        [
            step(1, "Connect a runtime", is_on_models || health == LibreChatHealth::Good, connect),
            step(2, "Choose an agent", agents > 0, view! { <p>{choose}</p> }),
            step(3, "Create a schedule", false, create.into_any()),
        ]
    };
    view! { <ol class="card mt-6 max-w-2xl divide-y">{steps}</ol> }
}

fn step(number: u32, title: &'static str, is_done: bool, body: AnyView) -> AnyView {
    let (tone, mark) = match is_done {
        true => {
            (Tone::Green, view! { <Icon shape=shapes::TICK /><span class="sr-only">"Done"</span> })
        }
        false => (Tone::Grey, number.into_any()),
    };
    view! {
        <li class="flex gap-3 p-4">
            <span
                class=format!(
                    "grid size-6 shrink-0 place-items-center rounded-full text-xs font-semibold {}",
                    tone.tinted()
                )
            >
                {mark}
            </span>
            <div class="min-w-0 flex-1 space-y-2 text-muted">
                <h2 class="text-base leading-6 font-semibold text-text">{title}</h2>
                {body}
            </div>
        </li>
    }
}
