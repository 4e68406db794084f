//! Each team, who in it is working on what, and the notes that agents have saved.

use crate::{
    commands::CommandButton,
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    navigation::editor_of,
    outcome::Verb,
    reactive::{part, rows},
    time::clock,
    ui::{Callout, Empty, PageHeader, Section, StatusIcon, Tone, pager},
    url_params::query,
    view::*,
    widgets::{WorkspaceProblems, proposed_change},
    words::agent_name,
};
use contract::{Note, Page, ProposedChange, Team, TeamRole, Teammate, TeammateRun, WorkspaceState};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TeamsPageData {
    teams: Vec<Team>,
    proposals: Vec<ProposedChange>,
    workspace: WorkspaceState,
    notes: Page<Note>,
    cursor: String,
}

#[server(prefix = "/ui", endpoint = "teams")]
async fn load_teams(cursor: String) -> Result<TeamsPageData, Fault> {
    let (engine, is_of_a_team) =
        (crate::server::engine(), |text: &String| text.starts_with(".forge/teams"));
    let warnings =
        engine.workspace.definition_problems().await?.into_iter().filter(is_of_a_team).collect();
    Ok(TeamsPageData {
        teams: engine.teams.list().await?,
        proposals: engine
            .workspace
            .proposals()
            .await?
            .into_iter()
            .filter(|it| is_of_a_team(&it.path))
            .collect(),
        workspace: WorkspaceState { warnings, ..engine.workspace.state().await? },
        notes: engine.notes.list(None, contract::text::non_blank(&cursor).as_deref(), 50).await?,
        cursor,
    })
}

#[component]
pub fn TeamsPage() -> AnyView {
    let cursor = query("cursor");
    loaded(
        move || cursor.get(),
        load_teams,
        |first| show(keep_fresh(first, |it| load_teams(it.cursor.clone()))),
    )
}

fn show(all: Memo<TeamsPageData>) -> AnyView {
    let (proposals, notes) = (
        part(all, |it| it.proposals.clone()),
        part(all, |it| (it.notes.clone(), it.cursor.clone())),
    );
    let none = || {
        view! {
            <Empty>
                <p>
                    "No teams. Describe one in "
                    <code class="font-mono text-code">".forge/teams/name.yaml"</code>
                    " in the workspace."
                </p>
            </Empty>
        }
    };
    let notes = move || match notes.get() {
        (page, cursor) if page.items.is_empty() && cursor.is_empty() => {
            view! { <p class="text-muted">"No agent has saved a note."</p> }
        }
        (Page { items, next_cursor }, cursor) => view! {
            <ul class="card divide-y">{items.into_iter().map(note).collect_view()}</ul>
            {pager("/teams?", &cursor, next_cursor)}
        },
    };
    view! {
        <PageHeader title="Teams" />
        <WorkspaceProblems state=part(all, |it| it.workspace.clone()) />
        <div class="*:mb-4">
            {move || proposals.get().into_iter().map(proposed_change).collect_view()}
        </div>
        <Show when=move || !all.read().teams.is_empty() fallback=none>
            <div class="space-y-4">
                {rows(move || all.read().teams.clone(), |it| it.name.clone(), team)}
            </div>
        </Show>
        <Section title="Notes">{notes}</Section>
    }
}

fn team(team: Memo<Team>) -> AnyView {
    let (name, enabled) = (team.read_untracked().name.clone(), part(team, |it| it.enabled));
    let (subject, problems) = (name.clone(), part(team, |it| it.problems.clone()));
    let facts = part(team, |it| {
        let facts = [
            (!it.enabled).then(|| "Disabled".to_owned()),
            it.plan_first.then(|| "Plans first".to_owned()),
            it.model.clone(),
            Some(it.path.clone()),
        ];
        Vec::from_iter(facts.into_iter().flatten()).join(" · ")
    });
    let switch = move || {
        let (verb, label) = if enabled.get() {
            (Verb::DisableTeam, "Disable")
        } else {
            (Verb::EnableTeam, "Enable")
        };
        view! { <CommandButton verb subject=subject.clone()>{label}</CommandButton> }
    };
    view! {
        <section class="card" aria-label=name.clone()>
            <div class="flex items-start justify-between gap-4 p-4">
                <div class="min-w-0 space-y-1">
                    <h2 class="text-xl font-semibold">{name.clone()}</h2>
                    <p>{move || team.read().description.clone()}</p>
                    <p class="text-muted">{facts}</p>
                    {move || {
                        problems
                            .get()
                            .into_iter()
                            .map(|it| view! { <Callout tone=Tone::Amber><p>{it}</p></Callout> })
                            .collect_view()
                    }}
                </div>
                <div class="flex flex-wrap justify-end gap-2">
                    <a class="button" href=move || editor_of(&team.read().path, "")>"Edit"</a>
                    {switch}
                </div>
            </div>
            <ul class="divide-y border-t">
                {move || team.get().agents.into_iter().map(teammate).collect_view()}
            </ul>
        </section>
    }
}

fn teammate(Teammate { name, role, description, working_on, .. }: Teammate) -> AnyView {
    let task = |TeammateRun { run_id, name, status }| {
        view! {
            <a class="flex items-center gap-2 py-1 hover:underline" href=format!("/runs/{run_id}")>
                <StatusIcon status />
                <span class="truncate">{name}</span>
                <span class="sr-only">{status.to_string()}</span>
            </a>
        }
    };
    let idle = working_on.is_empty().then(|| view! { <p class="text-muted">"Idle"</p> });
    view! {
        <li class="grid-cols-2 items-center gap-6 px-4 py-3 md:grid">
            <div class="min-w-0">
                <p>
                    <span class="mr-2 font-medium">{agent_name(&name)}</span>
                    <span class="text-muted">{(role == TeamRole::TeamLead).then_some("Lead")}</span>
                </p>
                <p class="text-muted">{description}</p>
            </div>
            <div class="min-w-0">{idle}{working_on.into_iter().map(task).collect_view()}</div>
        </li>
    }
}

fn note(Note { id, agent, team, text, run_id, created_at }: Note) -> AnyView {
    let clock = clock();
    view! {
        <li class="flex items-start justify-between gap-4 px-4 py-3">
            <div class="min-w-0">
                <p class="whitespace-pre-wrap">{text}</p>
                <p class="text-muted">
                    <a class="link" href=format!("/runs/{run_id}")>{agent_name(&agent)}</a>
                    {team.map(|team| format!(", for the team {team}"))}", "
                    {move || clock.ago(created_at)}
                </p>
            </div>
            <CommandButton verb=Verb::DeleteNote subject=id.to_string()>"Delete"</CommandButton>
        </li>
    }
}
