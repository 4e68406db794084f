//! Each agent, how it compares with its file, and how its runs have gone.

use crate::{
    commands::CommandButton,
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    navigation::editor_of,
    outcome::Verb,
    reactive::{part, rows},
    time::clock,
    ui::{Callout, Empty, HistoryStrip, Icon, PageHeader, StatusBadge, Tone, shapes},
    view::*,
    widgets::{NewButton, WorkspaceProblems, proposed_change},
};
use contract::{
    AgentOverview, LibreChatHealth, ProposedChange, RecentRun, RuntimeKind, SyncState, Time,
    WorkspaceState,
};
use serde::{Deserialize, Serialize};

const DETAILS_SHOWN: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentsPageData {
    agents: Vec<AgentOverview>,
    proposals: Vec<ProposedChange>,
    workspace: WorkspaceState,
    health: LibreChatHealth,
    listed_at: Option<Time>,
}

#[server(prefix = "/ui", endpoint = "agents")]
async fn load_agents() -> Result<AgentsPageData, Fault> {
    let engine = crate::server::engine();
    let contract::LibreChatStatus { health, listed_at, .. } = engine.librechat.connection();
    let workspace = WorkspaceState {
        warnings: engine.workspace.definition_problems().await?,
        ..engine.workspace.state().await?
    };
    Ok(AgentsPageData {
        agents: engine.agents.overviews().await?,
        proposals: engine.workspace.proposals().await?,
        workspace,
        health,
        listed_at,
    })
}

#[component]
pub fn AgentsPage() -> AnyView {
    loaded(|| (), |()| load_agents(), |first| show(keep_fresh(first, |_| load_agents())))
}

fn show(all: Memo<AgentsPageData>) -> AnyView {
    let (clock, proposals) = (clock(), part(all, |it| it.proposals.clone()));
    let state = part(all, |it| it.workspace.clone());
    let has_files = part(all, |it| {
        it.agents
            .iter()
            .any(|agent| agent.path.is_some() && agent.runtime == RuntimeKind::Librechat)
    });
    let outage = move || {
        let AgentsPageData { health: LibreChatHealth::Bad(why), listed_at, .. } = all.get() else {
            return None;
        };
        let age = listed_at.map(|at| format!(" This list is from {}.", clock.day_and_time(at)));
        Some(view! { <Callout tone=Tone::Red><p>{why}{age}</p></Callout> })
    };
    let none = || {
        view! {
            <Empty>
                <p>
                    "No agents found. Share one with Forge's account in LibreChat, or run "
                    <code class="font-mono text-code">"forge init"</code>
                    "."
                </p>
                <a class="button" href="/settings">"Go to Settings"</a>
            </Empty>
        }
    };
    view! {
        <PageHeader title="Agents">
            <div class="flex flex-wrap justify-end gap-2">
                <CommandButton verb=Verb::CheckAgents subject="all".to_owned()>
                    "Refresh"
                </CommandButton>
                <Show when=move || has_files.get()>
                    <CommandButton verb=Verb::SyncAgents subject="all".to_owned()>
                        "Sync from files"
                    </CommandButton>
                </Show>
                <NewButton state href="/agents/new" label="New agent" />
            </div>
        </PageHeader>
        <WorkspaceProblems state />
        <div class="*:mb-4">
            {outage}
            {move || proposals.get().into_iter().map(proposed_change).collect_view()}
        </div>
        <Show when=move || !all.read().agents.is_empty() fallback=none>
            <ul class="card divide-y">
                {rows(
                    move || all.get().agents,
                    |agent| agent.name.clone(),
                    |agent| view! { <li class="p-4">{move || row(agent.get())}</li> },
                )}
            </ul>
        </Show>
    }
}

fn row(agent: AgentOverview) -> AnyView {
    let AgentOverview {
        name, title, description, runtime, url, path, sync, details, history, ..
    } = agent;
    let (tone, shape, word) = match sync {
        _ if url.is_some() => (Tone::Grey, shapes::OUTWARD, "A2A"),
        _ if runtime == RuntimeKind::Model => (Tone::Grey, shapes::CHIP, "In Forge"),
        None => (Tone::Grey, shapes::RING, "No file"),
        Some(SyncState::Pending) => (Tone::Grey, shapes::CLOCK, "Not synced yet"),
        Some(SyncState::Synced) => (Tone::Green, shapes::TICK, "Synced"),
        Some(SyncState::Drifted) => (Tone::Amber, shapes::QUESTION, "Drifted"),
        Some(SyncState::Failed) => (Tone::Red, shapes::CROSS, "Sync failed"),
    };
    let drift = (sync == Some(SyncState::Drifted)).then_some(
        "It was edited in LibreChat. Copy the \
        edits into its file, or a sync from files overwrites them.",
    );
    let more =
        details.len().checked_sub(DETAILS_SHOWN + 1).map(|more| format!("And {} more.", more + 1));
    let lines: Vec<_> = drift
        .map(str::to_owned)
        .into_iter()
        .chain(details.into_iter().take(DETAILS_SHOWN))
        .chain(more)
        .collect();
    let details = (!lines.is_empty()).then(|| {
        view! {
            <div class="mt-3">
                <Callout tone>
                    {lines.into_iter().map(|line| view! { <p>{line}</p> }).collect_view()}
                </Callout>
            </div>
        }
    });
    let query = serde_urlencoded::to_string([("agent", &name)]).unwrap_or_default();
    let edit = path.as_ref().filter(|path| *path != ".forge/teams").map(|path| {
        view! { <a class="button" data-key="e" href=editor_of(path, "")>"Edit"</a> }
    });
    let clock = clock();
    let latest = history.last().cloned().map(|RecentRun { id, status, at, .. }| {
        view! {
            <a
                href=format!("/runs/{id}")
                class="mt-1 flex w-fit items-center gap-2 hover:underline max-md:min-h-11"
            >
                <StatusBadge status />
                <span class="text-muted">{move || clock.ago(at)}</span>
            </a>
        }
    });
    view! {
        <div
            class="grid grid-cols-[1fr_auto] items-center gap-x-6 gap-y-3 \
                xl:grid-cols-[minmax(0,1fr)_8rem_auto_auto]"
        >
            <div class="min-w-0 max-xl:col-span-2">
                <p>
                    <span class="mr-2 text-base font-medium">{title}</span>
                    <span class="font-mono text-xs text-muted">{path.unwrap_or(name)}</span>
                </p>
                <p class="line-clamp-2 text-muted">{description.or(url)}</p>
                {latest}
            </div>
            <p
                class=format!(
                    "flex items-center gap-1.5 font-medium max-xl:col-span-2 {}",
                    tone.plain()
                )
            >
                <Icon shape />
                {word}
            </p>
            <HistoryStrip runs=history all_runs=format!("/runs?{query}") />
            <div class="flex justify-end gap-2 xl:w-36">
                {edit}
                <a class="button" href=format!("/schedules/new?{query}")>"Schedule"</a>
            </div>
        </div>
        {details}
    }
}
