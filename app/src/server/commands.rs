//! Carries out the changes that take one press.

use super::{
    context::clock,
    cookies::{SINGLE_KEYS_COOKIE, THEME_COOKIE, THEMES, set_cookie},
    engine,
};
use crate::{
    fault::Fault,
    navigation::with_query,
    outcome::{ActionOutcome, PageNotice, Verb, deleted},
};
use contract::{
    LibreChatHealth, Origin, Preferences, ProjectPatch, Run, Schedule, ScheduleSpec, SyncReport,
    SyncResult, WriteResult, text,
};
use engine::Engine;
use features::{caller::Caller, inbox::Decision, librechat::SyncMode, plans::PlanCommand};
use leptos::prelude::untrack;

pub async fn execute(verb: Verb, subject: &str, key: &str) -> Result<ActionOutcome, Fault> {
    let engine = engine();
    let key = format!("{key} {verb} {subject}");
    Ok(match verb {
        Verb::Abort => {
            let run = engine.run_requests.abort(&subject.parse()?).await?;
            let too_late = run.abort_requested_at.is_none();
            if too_late {
                with_notice(format!("It had already ended: {}.", run.status))
            } else {
                ActionOutcome::default()
            }
        }
        Verb::Retry => match engine.follow_ups.retry(&subject.parse()?, Some(&key)).await? {
            turn if turn.origin == Origin::Message => ActionOutcome {
                go_to: engine.threads.thread_of(&turn.id).await?.map(|id| format!("/threads/{id}")),
                ..ActionOutcome::default()
            },
            run => go_to_run(&run),
        },
        Verb::RunNow => go_to_run(&engine.schedules.run_now(&subject.parse()?, Some(&key)).await?),
        Verb::Pause | Verb::Resume => {
            let enabled = verb == Verb::Resume;
            let change =
                |old: &Schedule| Ok::<_, Fault>(ScheduleSpec { enabled, ..old.spec.clone() });
            let schedule = engine.schedules.update(&subject.parse()?, change).await?.schedule;
            // To resume it would not undo the end of its trials.
            let was_on_trial =
                !enabled && engine.schedules.keep_paused(&schedule.id).await?.is_some();
            let (text, undo) = match enabled {
                true => (format!("Resumed. {}", describe_next_run(&schedule)), None),
                false => (
                    format!("Paused “{}”.", name(&schedule)),
                    (!was_on_trial).then(|| (Verb::Resume, subject.to_owned())),
                ),
            };
            ActionOutcome {
                notice: Some(PageNotice { text, is_error: false, undo }),
                ..ActionOutcome::default()
            }
        }
        Verb::Delete | Verb::DeleteAndAbort => {
            let schedule =
                engine.schedules.delete(&subject.parse()?, verb == Verb::DeleteAndAbort).await?;
            deleted(format!("Deleted “{}”.", name(&schedule)), subject)
        }
        Verb::Restore => {
            let restored = engine.trash.restore(subject).await?;
            let next = match restored.id.parse() {
                Ok(schedule) => describe_next_run(&engine.schedules.get(&schedule).await?),
                Err(_) => String::new(),
            };
            with_notice(format!("Restored “{}”. {next}", text::shorten(&restored.name, 60)))
        }
        Verb::MarkSeen => {
            engine
                .today
                .mark_seen(subject.parse().map_err(|_| Fault::new(400, "That is not a time."))?)
                .await?;
            ActionOutcome::default()
        }
        Verb::CheckConnection => {
            match engine.librechat.diagnose().await?.into_iter().find_map(|it| it.result.err()) {
                Some(problem) => ActionOutcome {
                    notice: Some((&Fault::new(502, problem)).into()),
                    ..ActionOutcome::default()
                },
                None => with_notice("LibreChat answers, and Forge is signed in.".to_owned()),
            }
        }
        Verb::Dismiss => {
            engine.inbox.dismiss(&subject.parse()?).await?;
            ActionOutcome::default()
        }
        Verb::PauseAll | Verb::ResumeAll => {
            let paused = verb == Verb::PauseAll;
            engine.settings.update(|old| Ok::<_, Fault>(Preferences { paused, ..old })).await?;
            ActionOutcome::default()
        }
        Verb::AbortAll => with_notice(format!(
            "Aborting {}.",
            text::count(engine.run_requests.abort_all().await?, "run")
        )),
        Verb::TestAlert => {
            engine.alerts.send_test().await?;
            with_notice("The webhook took the test alert.".to_owned())
        }
        Verb::Todo => super::todo_commands::execute(&engine, subject).await?,
        Verb::Approve | Verb::ApproveAndGoOn => {
            let (digest, document) = split_subject(subject);
            let (project, path) = split_subject(document);
            engine.projects.approve(&project.parse()?, path, digest).await?;
            let go_to = match verb {
                Verb::Approve => None,
                _ => Some(next_in_review(&engine, path).await?),
            };
            ActionOutcome {
                go_to,
                ..with_notice(format!("Approved {}.", contract::file_name(path)))
            }
        }
        Verb::Revert => {
            let (run, path) = split_subject(subject);
            let paths = (!path.is_empty()).then(|| [path.to_owned()]);
            let written =
                engine.changes.revert(&run.parse()?, paths.as_ref().map(|it| &it[..])).await?;
            after_write("Reverted.", written)
        }
        Verb::AnswerYes | Verb::AnswerNo => {
            let item = engine.inbox.answer(&subject.parse()?, verb == Verb::AnswerYes, "").await?;
            with_notice(item.resolution.unwrap_or_default())
        }
        Verb::Archive | Verb::Unarchive => {
            let patch =
                ProjectPatch { archived: Some(verb == Verb::Archive), ..ProjectPatch::default() };
            engine.projects.change(&subject.parse()?, patch).await?;
            ActionOutcome::default()
        }
        Verb::CreateWorkspace => {
            engine.workspace.create().await?;
            with_notice("The workspace is ready.".to_owned())
        }
        Verb::OptIn | Verb::OptOut => engine
            .projects
            .opt_in(&[subject.parse()?], verb == Verb::OptIn)
            .await
            .map(|_| ActionOutcome::default())?,
        Verb::StartPhase => {
            go_to_run(&engine.projects.start_phase(&subject.parse()?, Some(&key)).await?)
        }
        Verb::Tick => {
            let runner = subject.parse().map_err(|_| kernel::Error::NotFound("runner"))?;
            go_to_run(&engine.runners.run_now(runner, Some(&key)).await?)
        }
        Verb::Refresh => engine
            .workspace
            .refresh()
            .await
            .map(|()| with_notice("The workspace is up to date.".to_owned()))?,
        Verb::Accept => {
            let (digest, path) = split_subject(subject);
            engine.workspace.accept_change(path, digest).await?;
            with_notice("Accepted.".to_owned())
        }
        Verb::CheckAgents => {
            match engine.workspace.state().await?.source {
                Some(_)
                    if engine.librechat.connection().health == LibreChatHealth::NotConfigured =>
                {
                    engine.workspace.refresh().await?
                }
                Some(_) => _ = sync_agents(&engine, SyncMode::KeepEdits).await?,
                None => {}
            }
            engine
                .librechat
                .diagnose()
                .await
                .map(|_| with_notice("The list is up to date.".to_owned()))?
        }
        Verb::SyncAgents => {
            let reports = sync_agents(&engine, SyncMode::Overwrite).await?;
            let count = |wanted: &[SyncResult]| {
                reports.iter().filter(|it| wanted.contains(&it.result)).count()
            };
            with_notice(format!(
                "{} changed, {} failed.",
                count(&[SyncResult::Created, SyncResult::Updated]),
                count(&[SyncResult::Failed])
            ))
        }
        Verb::Revoke => with_notice(format!(
            "Revoked “{}”.",
            engine.tokens.revoke(&subject.parse()?).await?.name
        )),
        Verb::PausePlan | Verb::ResumePlan | Verb::ApprovePlan | Verb::RejectPlan => {
            let (run, replan) = split_subject(subject);
            let command = match verb {
                Verb::PausePlan => PlanCommand::Pause,
                Verb::ResumePlan => PlanCommand::Resume,
                _ => PlanCommand::Decide {
                    approve: verb == Verb::ApprovePlan,
                    replan: replan.parse().ok(),
                },
            };
            engine.plan_driver.command(&Caller::operator(), &run.parse()?, command).await?;
            ActionOutcome::default()
        }
        Verb::ApproveCall => {
            engine
                .inbox
                .decide_call(&subject.parse()?, Decision { approve: true, ..Decision::default() })
                .await?;
            with_notice("Approved. The call is on its way.".to_owned())
        }
        Verb::CheckModelServer => with_notice(engine.model_servers.check(subject).await?),
        Verb::Remove => engine
            .model_servers
            .remove(subject)
            .await
            .map(|id| deleted(format!("Removed “{subject}”."), &id))?,
        Verb::TestDestination => with_notice(format!(
            "“{}” took the test message.",
            engine.destinations.send_test(subject).await?.name
        )),
        Verb::RemoveDestination => {
            let removed = engine.destinations.delete(subject).await?;
            deleted(format!("Removed “{}”.", removed.name), removed.id.as_str())
        }
        Verb::EnableTeam | Verb::DisableTeam => engine
            .teams
            .set_enabled(subject, verb == Verb::EnableTeam)
            .await
            .map(|_| ActionOutcome::default())?,
        Verb::DeleteNote => engine
            .notes
            .delete(&subject.parse()?)
            .await
            .map(|()| deleted("The note is deleted.".to_owned(), subject))?,
        Verb::DeleteThread => engine
            .threads
            .delete(&subject.parse()?)
            .await
            .map(|_| deleted("The thread is deleted.".to_owned(), subject))?,
        Verb::DeleteWorkItem => engine
            .work_items
            .delete(&subject.parse()?)
            .await
            .map(|_| deleted("The work item is deleted.".to_owned(), subject))?,
        Verb::SetTheme => {
            set_cookie(THEME_COOKIE, THEMES.into_iter().find(|theme| *theme == subject));
            ActionOutcome::default()
        }
        Verb::SetSingleKeys => {
            set_cookie(SINGLE_KEYS_COOKIE, (subject == "off").then_some("off"));
            ActionOutcome::default()
        }
    })
}

async fn sync_agents(engine: &Engine, mode: SyncMode) -> kernel::Result<Vec<SyncReport>> {
    engine.workspace.refresh().await?;
    engine.agent_sync.sync(mode, false).await
}

/// Splits a subject into its first word and the rest.
pub fn split_subject(subject: &str) -> (&str, &str) {
    subject.split_once(' ').unwrap_or((subject, ""))
}

pub fn with_notice(text: String) -> ActionOutcome {
    ActionOutcome {
        notice: Some(PageNotice { text, is_error: false, undo: None }),
        ..ActionOutcome::default()
    }
}

/// Says what was done, and stays on the page as an error if git made no commit of it.
pub fn after_write(done: &str, written: WriteResult) -> ActionOutcome {
    let (is_error, text) = (written.warning.is_some(), written.warning.unwrap_or(done.to_owned()));
    ActionOutcome { notice: Some(PageNotice { text, is_error, undo: None }), ..Default::default() }
}

/// Returns the address of the document that follows `path` in the review queue.
pub async fn next_in_review(engine: &Engine, path: &str) -> kernel::Result<String> {
    Ok(match engine.projects.next_in_review(path).await? {
        Some(next) => with_query("/review", "path", &next),
        None => with_query("/review", "after", path),
    })
}

pub fn go_to_run(run: &Run) -> ActionOutcome {
    ActionOutcome { go_to: Some(format!("/runs/{}", run.id)), ..ActionOutcome::default() }
}

pub fn describe_next_run(schedule: &Schedule) -> String {
    let when = |at| untrack(|| format!("Next run {}.", clock().upcoming(at)));
    match schedule.next_fire_at {
        Some(at) => when(at),
        None if !schedule.spec.enabled => "It is paused.".to_owned(),
        None if schedule.spec.starts_on_event() => "It waits for its event.".to_owned(),
        None => "It will not fire again.".to_owned(),
    }
}

fn name(schedule: &Schedule) -> String {
    text::shorten(&schedule.spec.name, 60)
}
