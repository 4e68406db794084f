//! Takes one tool call through the gates to its result. The call's audit entry says how far it has
//! come, so after a restart it goes on from there. A call that was under way is made again only if
//! that is known to be harmless.

use super::{
    agent_loop::AgentLoop, attempt::ModelAttempt, interruption::Interruption,
    step_context::StepContext, team_tools::TeamToolCall, toolbox::AvailableTool,
};
use contract::{AuditOutcome as Outcome, EventBody, Gate, Tier, text};
use features::{
    children::note_refusal,
    tools::{AUDITED_RESULT_CHARS, teamwork},
};
use kernel::Error;
use mcp_client::ToolOutcome;
use rules::{
    attempt::{Update, Wait},
    gates::{self, GateDecision},
    models::history::{ChatMessage, HistoryEntry, ToolCall, call_id, parse_arguments},
    supervision::Signal,
    teams::{ASK_OPERATOR, HANDING_ON},
};
use serde_json::{Map, Value};
use std::time::Duration;
use store::calls::{self, CallState, CallUpdate};
use tokio::{task::spawn_blocking, time::timeout};

const CHECK_FIRST: &str =
    "It may or may not have taken effect. Check that before you make it again.";
const EXPIRED: &str = "Error: The operator did not answer in time. The call was not made.";
const NOT_MADE: &str = "The call was not made.";

/// How a call ends, and what the model is told.
struct CallResult {
    outcome: Outcome,
    text: String,
    update: CallUpdate,
}

impl CallResult {
    fn new(outcome: Outcome, text: String) -> Self {
        Self { outcome, text, update: CallUpdate::default() }
    }
}

impl AgentLoop {
    /// Moves the call on by one stage.
    pub async fn advance_call(&mut self, mut call: ToolCall) -> Result<(), Interruption> {
        let state = calls::state(&mut *self.attempt.services.db.conn().await?, &call.id).await?;
        let has_expired = state.seconds_left.is_some_and(|left| left <= 0.0);
        call.arguments = state.edited_arguments.clone().unwrap_or(call.arguments);
        self.cancellable_call = Some(call.clone()).filter(|_| state.outcome != Outcome::Running);
        self.show_call(&call).await;
        let note = state
            .note
            .as_ref()
            .map(|note| format!(" The note with it: {note}"))
            .unwrap_or_default();
        let (from, result) = match state.outcome {
            Outcome::Waiting | Outcome::Approved if has_expired => {
                (state.outcome, CallResult::new(Outcome::Expired, EXPIRED.to_owned()))
            }
            Outcome::Waiting => return self.wait_for_operator(&call, &state).await,
            Outcome::Denied => {
                let text = format!("The operator denied this call.{note}");
                (Outcome::Denied, CallResult::new(Outcome::Denied, text))
            }
            Outcome::Pending | Outcome::Approved => {
                match self.check_and_call(&call, &state).await? {
                    Some(result) => result,
                    None => return Ok(()),
                }
            }
            // A team tool that a restart has interrupted goes back to be called again.
            Outcome::Running if teamwork::has(&call.name) => {
                let earlier =
                    if state.note.is_some() { Outcome::Approved } else { Outcome::Pending };
                let mut tx = self.lock().await?;
                let transition = (Outcome::Running, earlier);
                calls::advance(&mut tx, &call.id, transition, &CallUpdate::default()).await?;
                return Ok(tx.commit().await?);
            }
            interrupted => {
                let note = format!(
                    "The call to {} was under way at the restart. Forge does not repeat it.",
                    call.name
                );
                self.note(note).await;
                let text = format!("Forge was restarted during this call. {CHECK_FIRST}");
                (interrupted, CallResult::new(Outcome::Unknown, text))
            }
        };
        self.end_call(&call, from, result).await
    }

    /// Checks the call against the gates, and makes it if they allow that. Returns the state that
    /// the call is in and its result, or None if it must wait for the operator or has been moved on
    /// by someone else. An approved call is checked again, since its arguments may have been edited
    /// and the agent's rights changed.
    async fn check_and_call(
        &mut self,
        call: &ToolCall,
        state: &CallState,
    ) -> Result<Option<(Outcome, CallResult)>, Interruption> {
        let from = state.outcome;
        if from == Outcome::Approved {
            self.send(Update::Signal(Signal::Progress)).await;
            let edited = state.edited_arguments.as_ref().map_or("", |_| ", with other arguments");
            self.note(match state.note.as_ref().filter(|_| call.name == ASK_OPERATOR) {
                Some(answer) => format!("You answered: {answer}"),
                None => format!("You approved the call to {}{edited}.", call.name),
            })
            .await;
        }
        let step = self.load_step().await?;
        let tool = step.toolbox.find(&call.name);
        let update = CallUpdate { tier: tool.map(|it| it.tier), ..CallUpdate::default() };
        let arguments = match parse_arguments(&call.arguments) {
            Ok(arguments) => arguments,
            Err(why) => {
                let text = format!("{why}\n{NOT_MADE} Make it again with one JSON object.");
                return Ok(Some((from, CallResult { outcome: Outcome::Failed, text, update })));
            }
        };
        let (arguments, mistakes) = match tool.map(|tool| tool.check(&arguments)) {
            Some(Ok(converted)) => (converted, None),
            checked => (arguments, checked.and_then(Result::err)),
        };
        let decision = self.check_gates(&step, call, tool, &arguments).await?;
        let (to, update) = match decision {
            GateDecision::Refuse(gate, why) => {
                let text = refusal(&step, gate, &why);
                let update = CallUpdate { gate: Some(gate), ..update };
                return Ok(Some((from, CallResult { outcome: Outcome::Refused, text, update })));
            }
            // The operator is not asked to approve a call that its tool would refuse.
            _ if let Some(mistakes) = mistakes => {
                let mistakes = step.policy.mask.text(&mistakes);
                let text = format!("{mistakes} {NOT_MADE}{}", operator_additions(state));
                return Ok(Some((from, CallResult { outcome: Outcome::Failed, text, update })));
            }
            _ if from == Outcome::Pending && question_in(call).is_some() => (
                Outcome::Waiting,
                CallUpdate { expires_in: Some(step.policy.agent.approval_wait()), ..update },
            ),
            GateDecision::Ask(why) if from == Outcome::Pending => {
                let update = CallUpdate {
                    gate: Some(Gate::Approval),
                    arguments: Some(gates::display_arguments(&arguments)),
                    expires_in: Some(step.policy.agent.approval_wait()),
                    result: Some(why.to_owned()),
                    ..update
                };
                (Outcome::Waiting, update)
            }
            GateDecision::Ask(_) | GateDecision::Pass => (Outcome::Running, update),
        };
        self.checkpoint().await;
        let mut tx = self.lock().await?;
        let has_moved = calls::advance(&mut tx, &call.id, (from, to), &update).await?;
        tx.commit().await?;
        let Some(tool) = tool.filter(|_| has_moved && to == Outcome::Running) else {
            return Ok(None);
        };
        self.cancellable_call.take_if(|_| tool.tier > Tier::Read);
        let window = step.window(self.observed);
        let most_bytes = window.result_bytes();
        let called = match tool.teamwork() {
            None => tool.call(&self.attempt, &step.policy, arguments, most_bytes).await,
            Some(spec) => {
                let attempt = &self.attempt;
                let team_call = TeamToolCall { attempt, step: &step, id: &call.id, most_bytes };
                let result = Box::pin(team_call.call(spec, arguments)).await;
                result.map_or_else(ToolOutcome::Failed, ToolOutcome::Succeeded)
            }
        };
        let (outcome, text) = match called {
            ToolOutcome::Succeeded(text) => (Outcome::Succeeded, text),
            ToolOutcome::Failed(text) => (Outcome::Failed, text),
            ToolOutcome::TimedOut => {
                (Outcome::TimedOut, format!("The tool gave no result in time. {CHECK_FIRST}"))
            }
            ToolOutcome::Lost(why) => (
                Outcome::Unknown,
                format!(
                    "The connection to the tool's server broke ({}). {CHECK_FIRST}",
                    step.policy.mask.quote(&why)
                ),
            ),
        };
        let added =
            if call.name == ASK_OPERATOR { String::new() } else { operator_additions(state) };
        let text = window.cut_result(step.policy.mask.text(&text)) + &added;
        Ok(Some((Outcome::Running, CallResult::new(outcome, text))))
    }

    async fn check_gates(
        &self,
        step: &StepContext,
        call: &ToolCall,
        tool: Option<&AvailableTool>,
        arguments: &Map<String, Value>,
    ) -> Result<GateDecision, Error> {
        let ModelAttempt { services, job, .. } = &self.attempt;
        let scope = (&job.run_id, job.turn.conversation_id.as_str());
        let interrupted =
            calls::interrupted_arguments(&mut *services.db.conn().await?, scope, &call.name)
                .await?;
        let mut interrupted = interrupted.iter().filter_map(|it| parse_arguments(it).ok());
        let repeats_unknown_outcome = tool.is_some_and(|tool| {
            interrupted
                .any(|earlier| tool.check(&earlier).as_ref().unwrap_or(&earlier) == arguments)
        });
        let tier = tool.map(|tool| tool.tier);
        let (mut policy, call, arguments) = (step.policy.clone(), call.clone(), arguments.clone());
        // A team tool may mention any domain, since its arguments stay in Forge or go to an agent
        // that the operator has named.
        if teamwork::has(&call.name) {
            policy.agent.domains.0 = vec!["*".to_owned()];
        }
        let has_unmatched_approval_name = step.toolbox.has_unmatched_approval_name;
        // Searching large arguments takes long enough to hold up other runs on this thread.
        let decision = spawn_blocking(move || {
            let (tool, had_secret) = (call.name.as_str(), call.had_secret);
            policy.check(&gates::GatedCall {
                tool,
                tier,
                arguments: &arguments,
                had_secret,
                repeats_unknown_outcome,
                has_unmatched_approval_name,
            })
        });
        Ok(decision.await?)
    }

    async fn wait_for_operator(
        &self,
        call: &ToolCall,
        state: &CallState,
    ) -> Result<(), Interruption> {
        let why = state.result.clone().unwrap_or_default();
        let approval = Wait::Approval { call: call.id.clone(), tool: call.name.clone(), why };
        self.send(Update::Waits(question_in(call).map_or(approval, Wait::Answer))).await;
        let left =
            Duration::try_from_secs_f64(state.seconds_left.unwrap_or_default()).unwrap_or_default();
        timeout(left, self.attempt.answered.notified()).await.ok();
        Ok(())
    }

    /// Stores the call's result and shows it. It does so even after an abort, so that the record of
    /// what the call did is not lost.
    async fn end_call(
        &mut self,
        call: &ToolCall,
        from: Outcome,
        CallResult { outcome, text, update }: CallResult,
    ) -> Result<(), Interruption> {
        let failed = outcome != Outcome::Succeeded;
        let text = match text.trim().is_empty() {
            _ if failed && !text.starts_with("Error") => format!("Error: {text}"),
            true => "(The result is empty.)".to_owned(),
            false => text,
        };
        let update =
            CallUpdate { result: Some(text::shorten(&text, AUDITED_RESULT_CHARS)), ..update };
        let (mut tx, _) = self.lock_even_if_aborted().await?;
        // The call does not advance if the operator has decided on it at the last moment.
        if calls::advance(&mut tx, &call.id, (from, outcome), &update).await? {
            if failed && HANDING_ON.contains(&call.name.as_str()) {
                note_refusal(&mut tx, &self.attempt.run.id, &self.attempt.run.agent).await?;
            }
            let result = ChatMessage::Result { call: call.id.clone(), text: text.clone(), failed };
            self.commit(tx, [HistoryEntry::Add(result)]).await?;
            metrics::counter!("forge_tool_calls_total", "outcome" => <&str>::from(outcome))
                .increment(1);
            self.cancellable_call = None;
            self.show_result(call, text, failed).await;
        }
        Ok(())
    }

    async fn show_call(&mut self, ToolCall { id, name, arguments, .. }: &ToolCall) {
        let call_id = call_id(id).to_owned();
        if self.open_calls.insert(call_id.clone()) {
            let call = EventBody::ToolCall { call_id: call_id.clone(), name: name.clone() };
            self.send(Update::Event(call)).await;
            let arguments = EventBody::ToolArguments { call_id, arguments: arguments.clone() };
            self.send(Update::Event(arguments)).await;
        }
    }

    pub async fn show_result(
        &mut self,
        ToolCall { id, name, arguments, .. }: &ToolCall,
        output: String,
        failed: bool,
    ) {
        if let Some(call_id) = self.open_calls.take(call_id(id)) {
            let (name, arguments) = (name.clone(), arguments.clone());
            let result = EventBody::ToolResult { call_id, name, arguments, output, failed };
            self.send(Update::Event(result)).await;
        }
    }
}

/// Returns the question, if this is a well-formed call to ask the operator one.
fn question_in(call: &ToolCall) -> Option<String> {
    let arguments = parse_arguments(&call.arguments)
        .ok()
        .filter(|it| call.name == ASK_OPERATOR && it.len() == 1)?;
    text::non_blank(arguments.get("question")?.as_str()?)
}

fn refusal(step: &StepContext, gate: Gate, why: &str) -> String {
    let names = Vec::from_iter(step.tools.iter().map(|tool| tool.name.as_str()));
    match gate {
        Gate::Tier if !names.is_empty() => {
            format!("{why} {NOT_MADE} Your tools are: {}.", names.join(", "))
        }
        _ => format!("{why} {NOT_MADE}"),
    }
}

/// Describes the operator's edit and note, so that the model knows what was really sent.
fn operator_additions(CallState { edited_arguments, note, .. }: &CallState) -> String {
    let edited = edited_arguments
        .as_ref()
        .map(|it| format!("\n[The operator changed the arguments to: {it}]"));
    edited
        .into_iter()
        .chain(note.as_ref().map(|note| format!("\n[The operator's note: {note}]")))
        .collect()
}
