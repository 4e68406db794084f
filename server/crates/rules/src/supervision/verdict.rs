//! Turns the end of a job into the fate of its run, with the words that the operator reads.

use super::{
    Conclusion, Ending, JobEnd, Next, RunEnd, Spent, StopCause, Terms, checks,
    clocks::{Clocks, MAX_REPEATS, span},
};
use chrono::TimeDelta;
use contract::{JobStatus, Limit, Reason, RunStatus, Time, text};

const MAX_BACKOFF: TimeDelta = TimeDelta::hours(1);
const LAST_WORDS_CHARS: usize = 1_000;
const ERROR_CHARS: usize = 500;

pub struct Judge<'a> {
    pub terms: &'a Terms,
    pub clocks: &'a Clocks,
    pub cause: Option<&'a StopCause>,
    pub stop_may_have_landed: bool,
    pub now: Time,
}

/// What went wrong with one attempt.
struct Fault {
    reason: Reason,
    what: String,
    advice: &'static str,
}

impl Judge<'_> {
    pub fn deferred(&self, message: String) -> Conclusion {
        let run = match self.cause {
            Some(cause) if cause.ends_the_run() => self.stopped(cause).run,
            _ => Next::Requeue { not_before: self.now, message, hand_off: None },
        };
        Conclusion { job: None, run, spent: self.terms.spent }
    }

    pub fn ended(&self, ending: Ending, hit_by_mistake: bool) -> Conclusion {
        let cut_short = self.stop_may_have_landed || hit_by_mistake;
        let ending = match ending {
            Ending::Replied { seen: false, .. } | Ending::Empty | Ending::Vanished if cut_short => {
                Ending::Aborted
            }
            ending => ending,
        };
        let fault = |reason, what: &str, advice| Fault { reason, what: what.to_owned(), advice };
        match (ending, self.cause) {
            (Ending::Replied { text, seen }, _) => self.replied(text, seen),
            (Ending::Aborted | Ending::NeverStarted, Some(cause)) => self.stopped(cause),
            (Ending::Aborted, None) if hit_by_mistake => self.restart_free(),
            (Ending::Aborted, None) => {
                let message = "Someone stopped it in LibreChat. Retry to run it again.".to_owned();
                self.end(RunEnd::unfinished(RunStatus::Aborted, Reason::Operator, message))
            }
            (Ending::Refused { reason, message }, _) => self.fail(reason, message),
            (Ending::Empty, _) => self.retry(fault(
                Reason::AgentError,
                "The agent's reply was empty.",
                "Check the agent's model and instructions.",
            )),
            (Ending::Error { message }, _) => self.retry(fault(
                Reason::AgentError,
                &format!("The agent reported an error: “{}”.", shortened(&message)),
                "Check the agent and its model provider.",
            )),
            (Ending::StepLimit, _) => self.retry(fault(
                Reason::NotDone,
                "The agent reached its step limit before it had finished.",
                "Raise the agent's step limit, or split the work.",
            )),
            (Ending::Vanished | Ending::NeverStarted, _) => self.retry(fault(
                Reason::Unreachable,
                "The conversation vanished before it had finished, as it does in a restart.",
                "Look in LibreChat's log.",
            )),
        }
    }

    /// Ends a run whose conversation was not seen to end.
    pub fn given_up(&self, cause: &StopCause, stop_confirmed: bool) -> Conclusion {
        let mut conclusion = self.stopped(cause);
        if let (false, Some(job), Next::End(end)) =
            (stop_confirmed, &mut conclusion.job, &mut conclusion.run)
        {
            job.may_be_live = true;
            let warning = " Forge could not confirm that the agent stopped, and keeps trying.";
            end.message.get_or_insert_default().push_str(warning);
        }
        conclusion
    }

    fn replied(&self, reply: String, seen: bool) -> Conclusion {
        let failing = checks::failing(&self.terms.checks, &reply);
        if !failing.is_empty() {
            let advice = "Read its last reply, then answer it or make the prompt clearer.";
            let fault = Fault { reason: Reason::NotDone, what: failing.join(" "), advice };
            let mut conclusion = self.retry(fault);
            if let Next::End(end) = &mut conclusion.run {
                end.output = Some(reply);
            }
            return conclusion;
        }
        let confirmed = seen || !self.terms.checks.is_empty();
        let doubt =
            "Forge did not see the reply end, and no check vouches for it. Read it to be sure.";
        self.end(RunEnd {
            status: RunStatus::Completed,
            reason: None,
            message: (!confirmed).then(|| doubt.to_owned()),
            output: Some(reply),
            confirmed: Some(confirmed),
        })
    }

    fn stopped(&self, cause: &StopCause) -> Conclusion {
        let limit = |limit| text::duration(span(self.terms, limit).num_seconds());
        let stalled = |what, advice| self.retry(Fault { reason: Reason::Stalled, what, advice });
        match cause {
            StopCause::Abort { reason } => self.end(RunEnd::aborted(*reason)),
            StopCause::Timeout => {
                let advice = match self.clocks.is_blind() {
                    true => "Forge had lost sight of the conversation: check LibreChat.",
                    false => "Raise timeoutSeconds, or split the work.",
                };
                let time = limit(Limit::TimeoutSeconds);
                self.fail(Reason::Timeout, format!("It reached its time limit of {time}. {advice}"))
            }
            StopCause::ToolLimit => {
                let calls = text::count(self.terms.limits.value(Limit::MaxToolCalls), "tool call");
                let advice = "Raise maxToolCalls if the work needs more.";
                self.fail(Reason::Limit, format!("It went past its limit of {calls}. {advice}"))
            }
            StopCause::Silent => stalled(
                format!("The agent was silent for {}.", limit(Limit::StallSeconds)),
                "Check its model provider, or raise stallSeconds.",
            ),
            StopCause::ToolStalled { tool } => stalled(
                format!("The tool {tool} gave no result in {}.", limit(Limit::ToolStallSeconds)),
                "Check that tool's server, or raise toolStallSeconds.",
            ),
            StopCause::Repeating { tool } => stalled(
                format!(
                    "The agent called {tool} {MAX_REPEATS} times in a row with the same result."
                ),
                "Look at that call in the transcript, and make the prompt clearer.",
            ),
        }
    }

    fn retry(&self, fault: Fault) -> Conclusion {
        if let Some(cause) = self.cause.filter(|cause| cause.ends_the_run()) {
            return self.stopped(cause);
        }
        let spent = self.spent();
        let max_attempts = self.terms.limits.value(Limit::MaxAttempts);
        let out_of_time =
            spent.worked_ms >= span(self.terms, Limit::TimeoutSeconds).num_milliseconds();
        if spent.attempts >= max_attempts {
            let tries = match spent.attempts {
                1 => String::new(),
                attempts => format!(" That was the last of {attempts} attempts."),
            };
            return self.fail(fault.reason, format!("{}{tries} {}", fault.what, fault.advice));
        } else if out_of_time {
            return self.stopped(&StopCause::Timeout);
        }
        let doubled =
            span(self.terms, Limit::RetryDelaySeconds) * (1 << (spent.attempts - 1).min(12));
        let delay = doubled.min(MAX_BACKOFF.max(span(self.terms, Limit::RetryDelaySeconds)));
        let jitter = delay.num_milliseconds() as f64 * 0.2 * self.terms.jitter;
        let next = format!("Attempt {} of {max_attempts} follows", spent.attempts + 1);
        self.requeue(fault.what, &next, delay + TimeDelta::milliseconds(jitter as i64), spent)
    }

    fn restart_free(&self) -> Conclusion {
        let what = "LibreChat stopped this conversation by mistake when asked to stop another.";
        let spent = Spent { attempts: self.terms.spent.attempts, ..self.spent() };
        self.requeue(
            what.to_owned(),
            "It starts again, at no cost in attempts,",
            TimeDelta::zero(),
            spent,
        )
    }

    fn requeue(&self, what: String, next: &str, delay: TimeDelta, spent: Spent) -> Conclusion {
        let after = |at: Time| text::duration((at - self.now).num_seconds());
        let (not_before, when) = match self.clocks.busy_tool(self.terms) {
            Some((tool, until)) if until > self.now + delay => {
                (until, format!("after {}, since {tool} may still be at work", after(until)))
            }
            _ if delay < TimeDelta::seconds(1) => (self.now + delay, "at once".to_owned()),
            _ => (self.now + delay, format!("after {}", after(self.now + delay))),
        };
        let message = format!("{what} {next} {when}.");
        let hand_off = Some(self.hand_off(&what));
        let job = JobEnd { status: JobStatus::Failed, message: Some(what), may_be_live: false };
        Conclusion { job: Some(job), run: Next::Requeue { not_before, message, hand_off }, spent }
    }

    fn hand_off(&self, what: &str) -> String {
        let mut lines = vec![format!("An earlier attempt at this task did not finish. {what}")];
        let tools = self.clocks.tools_run.iter().map(|(tool, times)| format!("{tool} ({times})"));
        let tools = tools.collect::<Vec<_>>().join(", ");
        if !tools.is_empty() {
            lines.push(format!("It ran these tools, so check what is already done: {tools}."));
        }
        if let Some((tool, _)) = self.clocks.busy_tool(self.terms) {
            lines.push(format!("Its call to {tool} gave no result, but may have taken effect."));
        }
        let words = self.clocks.last_words.trim();
        if !words.is_empty() {
            let start = words.char_indices().nth_back(LAST_WORDS_CHARS).map_or(0, |(at, _)| at);
            lines.push("Its last words were:".to_owned());
            lines.extend(words[start..].lines().map(|line| format!("> {line}")));
        }
        lines.join("\n")
    }

    fn fail(&self, reason: Reason, message: String) -> Conclusion {
        self.end(RunEnd::unfinished(RunStatus::Failed, reason, message))
    }

    fn end(&self, end: RunEnd) -> Conclusion {
        let status = match end.status {
            RunStatus::Completed => JobStatus::Completed,
            RunStatus::Aborted => JobStatus::Aborted,
            _ => JobStatus::Failed,
        };
        let job = JobEnd { status, message: end.message.clone(), may_be_live: false };
        Conclusion { job: Some(job), run: Next::End(end), spent: self.spent() }
    }

    fn spent(&self) -> Spent {
        self.clocks.spent(self.terms.spent, self.now)
    }
}

fn shortened(message: &str) -> String {
    text::shorten(message.trim().trim_end_matches('.'), ERROR_CHARS)
}
