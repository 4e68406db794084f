//! Turns a message into a turn. It finds whom the message is for, and queues its run behind the
//! thread's others.

use super::{MISSING, Threads, save};
use crate::{agents::check_known, teams::TeamDirectory};
use boxed_macro::boxed;
use contract::{
    FieldProblem, InboxKind, NewRun, Origin, RetryState, Run, RunId, SUPERVISOR, ThreadId,
    ThreadSpec, ThreadStatus, text,
};
use kernel::{Error, Idempotency, Result, enqueue_once};
use rules::{
    threads::{TITLE_CHARS, find_mention},
    validation,
};
use store::{
    Conn,
    memberships::{self, ThreadMembership},
    runs::RunSpec,
    threads, turns,
};

const NO_SUPERVISOR: &str = "There is no supervisor until the workspace has a team in \
    .forge/teams. \
    Add one, or begin with @ and an agent's name.";

const SEVERAL_QUESTIONS: &str =
    "Several questions wait here. Answer each in its own field, or begin with @ and a name.";
const TURNS_SEARCHED: u32 = 20;

#[derive(serde::Serialize)]
pub enum Addressee {
    Thread(ThreadId),
    NewThread(ThreadSpec),
}

#[boxed]
impl Threads {
    /// If an agent in the thread waits for an answer, a message with no `@` at its start is that
    /// answer. The result is then the turn that has asked.
    pub async fn send_message(
        &self,
        to: Addressee,
        message: String,
        key: Option<&str>,
    ) -> Result<(ThreadId, Run)> {
        let idempotency = Idempotency::new(key, ("message", &to, &message))?;
        if let Addressee::Thread(thread) = &to
            && !message.trim_start().starts_with('@')
            && let Some(turn) = self.answer_question(thread, &message, key, &idempotency).await?
        {
            return Ok((thread.clone(), turn));
        }
        self.add_turn(to, message, idempotency, None).await
    }

    async fn answer_question(
        &self,
        thread: &ThreadId,
        message: &str,
        key: Option<&str>,
        idempotency: &Idempotency,
    ) -> Result<Option<Run>> {
        validation::prompt("message", message).map_or(Ok(()), Err)?;
        let request = key.map(|key| ::workspace::digest(format!("{key} {message}").as_bytes()));
        let mut tx = self.db.begin().await?;
        threads::lock(&mut tx, thread).await?.ok_or(MISSING)?;
        // A message that is sent again does not answer the question that it led to.
        if idempotency.earlier_run(&mut tx).await?.is_some() {
            return Ok(None);
        }
        let recent = turns::list(&mut tx, thread, None, TURNS_SEARCHED, true).await?;
        let recent = Vec::from_iter(recent.iter().map(|turn| turn.run_id.as_str()));
        let mut questions = threads::context(&mut tx, &recent, 0).await?.questions;
        questions.retain(|it| it.kind == InboxKind::Question);
        let is_repeat = questions.iter().any(|it| request.is_some() && it.digest == request);
        questions
            .retain(|it| if is_repeat { it.digest == request } else { it.resolved_at.is_none() });
        if questions.len() > 1 {
            return Err(Error::invalid("message", SEVERAL_QUESTIONS));
        }
        let Some(asker) = questions.pop().and_then(|it| it.run_id) else { return Ok(None) };
        let turn = memberships::of_run(&mut tx, &asker).await?.ok_or(MISSING)?.turn_run_id;
        match is_repeat {
            true => drop(tx),
            false => {
                crate::questions::answer(tx, &self.registry, &asker, message, request.as_deref())
                    .await?
            }
        }
        self.runs.get(&turn).await.map(Some)
    }

    /// Sends a retry of a turn, or a reply to one, as a message in its thread. Returns None if the
    /// run is in no thread.
    pub async fn follow_turn(
        &self,
        earlier: &Run,
        message: &str,
        idempotency: &Idempotency,
    ) -> Result<Option<Run>> {
        let membership = memberships::of_run(&mut *self.db.conn().await?, &earlier.id).await?;
        let Some(membership) = membership else { return Ok(None) };
        if membership.turn_run_id != earlier.id {
            return Err(Error::conflict(RetryState::Delegated.refusal().unwrap_or_default()));
        }
        let added = self.add_turn(
            Addressee::Thread(membership.thread_id),
            message.to_owned(),
            idempotency.clone(),
            Some(earlier),
        );
        Ok(Some(added.await?.1))
    }

    async fn add_turn(
        &self,
        to: Addressee,
        message: String,
        idempotency: Idempotency,
        follows: Option<&Run>,
    ) -> Result<(ThreadId, Run)> {
        validation::prompt("message", &message).map_or(Ok(()), Err)?;
        let mut tx = self.db.begin().await?;
        let (id, mut spec) = match to {
            Addressee::NewThread(spec) => (ThreadId::from_cuid(&store::cuid()), spec),
            Addressee::Thread(id) => {
                (id.clone(), threads::lock(&mut tx, &id).await?.ok_or(MISSING)?.spec)
            }
        };
        // This comes first, since its recipient may have been disabled since.
        if let Some(run) = idempotency.earlier_run(&mut tx).await? {
            drop(tx);
            return self.turn_and_thread(&run).await;
        }
        if let Some(earlier) = follows.filter(|it| it.prompt == message) {
            crate::retries::check(&mut tx, &earlier.id, &idempotency).await?;
        }
        let (agent, team) = self.recipient(&mut tx, &id, &message, follows).await?;
        spec.title = text::non_blank(&spec.title).unwrap_or_else(|| title_of(&message));
        let is_paused = spec.status == ThreadStatus::Paused;
        save(
            &mut tx,
            &id,
            ThreadSpec {
                status: if is_paused { spec.status } else { ThreadStatus::Active },
                ..spec
            },
        )
        .await?;
        // A turn that a schedule began is in that schedule's lane.
        let lane = turns::unfinished(&mut tx, &id)
            .await?
            .into_iter()
            .find_map(|(_, lane)| lane)
            .or(Some(id.to_string()));
        let work = NewRun {
            agent,
            prompt: message,
            limits: follows.map(|it| it.limits).unwrap_or_default(),
            ..NewRun::default()
        };
        let draft = RunSpec {
            lane,
            lock: follows.and_then(|it| it.lock.clone()),
            project_id: follows.and_then(|it| it.project_id.clone()),
            follows_id: follows.map(|it| it.id.clone()),
            ..RunSpec::unnamed(Origin::Message, work)
        };
        let (new, run) = (draft.id.clone(), enqueue_once(&mut tx, draft, &idempotency).await?);
        if run == new {
            turns::move_to_back(&mut tx, &run).await?;
            memberships::add(
                &mut tx,
                &run,
                &ThreadMembership::of_turn(id.clone(), run.clone(), team),
                None,
            )
            .await?;
            if is_paused {
                turns::hold(&mut tx, &id, true).await?;
            }
            threads::touch(&mut tx, &run).await?;
            tx.commit().await?;
        } else {
            drop(tx);
        }
        self.turn_and_thread(&run).await
    }

    async fn turn_and_thread(&self, run: &RunId) -> Result<(ThreadId, Run)> {
        Ok((self.thread_of(run).await?.ok_or(MISSING)?, self.runs.get(run).await?))
    }

    /// Returns the agent that a message is for, and its team. With no mention it is the supervisor,
    /// or if there is none, whoever answered last.
    async fn recipient(
        &self,
        tx: &mut Conn,
        thread: &ThreadId,
        message: &str,
        follows: Option<&Run>,
    ) -> Result<(String, Option<String>)> {
        let (directory, agents) =
            (TeamDirectory::read(tx).await?, self.agents.read_choices(tx).await?);
        let teams = directory
            .definitions
            .teams()
            .map(|(_, team)| (team.name.as_str(), team.lead(), Some(team)));
        let by_name = agents
            .iter()
            .map(|it| (&it.id, it))
            .chain(agents.iter().filter(|it| it.name != it.id).map(|it| (&it.name, it)));
        let mut all = Vec::from_iter(
            teams.chain(by_name.map(|(name, it)| (name.as_str(), it.id.as_str(), None))),
        );
        // An id is taken on trust, as in any run.
        let id = message
            .trim_start()
            .strip_prefix('@')
            .and_then(|it| it.split([' ', '\n', ',', ':']).next());
        all.extend(
            id.filter(|id| validation::is_librechat_id(id) && validation::agent("", id).is_none())
                .map(|id| (id, id, None)),
        );
        let refusal = |why: &str| Error::from(FieldProblem::new("message", why));
        let place = find_mention(message, &Vec::from_iter(all.iter().map(|it| it.0)))
            .map_err(|why| refusal(&why))?;
        let (agent, team) = match (place, follows) {
            (Some(place), _) => (all[place].1.to_owned(), all[place].2),
            (None, Some(earlier)) => (earlier.agent.clone(), None),
            _ if agents.iter().any(|it| it.id == SUPERVISOR) => (SUPERVISOR.to_owned(), None),
            _ => (
                turns::list(tx, thread, None, 1, true)
                    .await?
                    .pop()
                    .ok_or_else(|| refusal(NO_SUPERVISOR))?
                    .agent,
                None,
            ),
        };
        let team = team.or(directory.definitions.home_team(&agent));
        directory.check_enabled(team).map_err(|why| refusal(&why.to_string()))?;
        check_known(tx, "message", &agent).await?;
        Ok((agent, team.map(|team| team.name.clone())))
    }
}

/// Makes a title from a message, without a mention that opens it.
fn title_of(text: &str) -> String {
    let rest = text.trim().strip_prefix('@').and_then(|it| it.split_once(char::is_whitespace));
    let text = rest.map_or(text, |(_, rest)| rest);
    text::headline(text, TITLE_CHARS).replace(char::is_control, " ")
}

/// Makes a run that did not begin in a thread, such as a schedule's, the first turn of a new one.
/// The caller has locked the run.
pub async fn adopt(
    tx: &mut Conn,
    run: &RunSpec,
    team: Option<String>,
) -> store::Result<ThreadMembership> {
    let id = &run.id;
    if let Some(membership) = memberships::of_run(tx, id).await? {
        return Ok(membership);
    }
    let tags = run.schedule_id.iter().map(|_| "schedule".to_owned()).collect();
    let spec = ThreadSpec { title: title_of(&run.name), tags, ..ThreadSpec::default() };
    let thread = threads::save(tx, &ThreadId::from_cuid(&store::cuid()), &spec).await?.id;
    turns::set_lane_if_unset(tx, id, &thread).await?;
    let membership = ThreadMembership::of_turn(thread, id.clone(), team);
    memberships::add(tx, id, &membership, None).await?;
    Ok(membership)
}
