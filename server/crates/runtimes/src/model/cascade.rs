//! Runs a team's cascade: the tool calls that load the team's context, tier by tier. A call that
//! fails is noted, and the rest go on.

use super::{attempt::ModelAttempt, toolbox::Toolbox};
use contract::{AuditOutcome, ThreadId, Tier};
use features::caller::Caller;
use futures::future::join_all;
use mcp_client::ToolOutcome;
use metrics::{counter, histogram};
use parking_lot::Mutex;
use rules::{
    definitions::{CascadeCall, CascadeTier, Names, TeamSpec},
    gates::{self, GateDecision, ToolPolicy},
    teams::cascade_results::{CascadeResults, PublicResults},
};
use serde_json::{Map, Value, json};
use store::memberships::ThreadMembership;
use tokio::time::Instant;

const RESULT_BYTES: usize = 100_000;

struct Loader<'a> {
    attempt: &'a ModelAttempt,
    thread: &'a ThreadId,
    policy: ToolPolicy,
    toolbox: Toolbox,
    /// The calls that were made. They are audited at the end, when all private values are known.
    made: Mutex<Vec<MadeCall>>,
}

struct MadeCall {
    call: CascadeCall,
    tool: String,
    arguments: Map<String, Value>,
    outcome: AuditOutcome,
    result: String,
}

impl ModelAttempt {
    /// Returns the results that agents may see. `policy` is the calling agent's. The cascade takes
    /// its project and mask from that, but has rights of its own.
    pub async fn cascade(
        &self,
        team: &TeamSpec,
        membership: &ThreadMembership,
        policy: &ToolPolicy,
    ) -> kernel::Result<PublicResults> {
        if team.cascade.calls().next().is_none() {
            return Ok(PublicResults::default());
        }
        let (services, name) = (&self.services, format!("Cascade of {}", team.name));
        let thread = services.threads.get(&membership.thread_id).await?;
        let turn = services.runs.get(&membership.turn_run_id).await?;
        let item = match &thread.spec.work_item_id {
            Some(id) => Some(services.work_items.get(id).await?),
            None => None,
        };
        let mut results = CascadeResults::new(
            [json!(turn.prompt), json!(thread), json!(item)],
            &team.cascade.private,
        );
        let policy = ToolPolicy {
            agent: team.cascade.as_agent(&name),
            denied_tools: Vec::new(),
            ..policy.clone()
        };
        let caller = Caller {
            name,
            ..Caller::of_conversation(&services.db, &self.job.turn.conversation_id).await?
        };
        let loader = Loader {
            attempt: self,
            thread: &thread.id,
            toolbox: Toolbox::open(services, &policy).await,
            policy,
            made: Mutex::default(),
        };
        for tier in team.cascade.tiers() {
            let loads = tier
                .calls
                .iter()
                .map(|call| loader.load(&tier, call, results.fill(&call.arguments)));
            let loaded = join_all(loads).await;
            for (call, result) in tier.calls.iter().zip(loaded) {
                let is_ok = results.add(tier.name, &call.name, result);
                counter!("forge_cascade_errors_total", "tier" => tier.name)
                    .increment(u64::from(!is_ok));
            }
        }
        let public = results.without_private();
        for MadeCall { call, tool, arguments, outcome, result } in loader.made.into_inner() {
            // The filled arguments of one call may hold the private values of another.
            let (arguments, result) = match team.cascade.private.0.is_empty() {
                true => (arguments, result),
                false => (call.arguments, public.for_audit(&call.name)),
            };
            let tier = loader.toolbox.find(&tool).map_or(Tier::Dangerous, |it| it.tier);
            services.tools.audit_ended(&caller, (&tool, tier), arguments, (outcome, &result)).await;
        }
        Ok(public)
    }
}

impl Loader<'_> {
    async fn load(
        &self,
        tier: &CascadeTier<'_>,
        call: &CascadeCall,
        arguments: Result<Map<String, Value>, String>,
    ) -> Result<String, String> {
        let (services, arguments) = (&self.attempt.services, arguments?);
        let names = Names(vec![call.tool.clone()]);
        let tool = self.policy.config.expand_tools(&names).next().unwrap_or_default();
        // The key includes the cascade's rights, so that a result is never reused under others.
        let key = json!([self.policy.agent, self.policy.project, tool, arguments]).to_string();
        if let Some(result) = services.cache.get(self.thread, &key, tier.cached_for) {
            counter!("forge_cascade_cache_hits_total", "tier" => tier.name).increment(1);
            return Ok(result);
        }
        let began = Instant::now();
        let (outcome, result) = self.call(&tool, &arguments).await;
        counter!("forge_cascade_calls_total", "tier" => tier.name).increment(1);
        histogram!("forge_cascade_call_seconds", "tier" => tier.name).record(began.elapsed());
        let result = self.policy.mask.text(&result);
        self.made.lock().push(MadeCall {
            call: call.clone(),
            tool,
            arguments,
            outcome,
            result: result.clone(),
        });
        if outcome != AuditOutcome::Succeeded {
            return Err(result);
        }
        services.cache.insert(self.thread, key, tier.cached_for, result.clone());
        Ok(result)
    }

    async fn call(&self, name: &str, arguments: &Map<String, Value>) -> (AuditOutcome, String) {
        let Some(tool) = self.toolbox.find(name) else {
            return (AuditOutcome::Refused, format!("The tool {name} is not connected."));
        };
        let checked = tool.check(arguments);
        let call = gates::GatedCall {
            tool: name,
            tier: Some(tool.tier),
            arguments: checked.as_ref().unwrap_or(arguments),
            had_secret: false,
            repeats_unknown_outcome: false,
            has_unmatched_approval_name: false,
        };
        if let GateDecision::Refuse(_, why) = self.policy.check(&call) {
            return (AuditOutcome::Refused, why);
        }
        let arguments = match checked {
            Ok(arguments) => arguments,
            Err(mistakes) => return (AuditOutcome::Failed, mistakes),
        };
        match tool.call(self.attempt, &self.policy, arguments, 2 * RESULT_BYTES).await {
            ToolOutcome::Succeeded(text) if text.len() > RESULT_BYTES => {
                (AuditOutcome::Failed, format!("Its result is over {RESULT_BYTES} bytes."))
            }
            ToolOutcome::Succeeded(text) => (AuditOutcome::Succeeded, text),
            ToolOutcome::Failed(why) | ToolOutcome::Lost(why) => (AuditOutcome::Failed, why),
            ToolOutcome::TimedOut => {
                (AuditOutcome::TimedOut, "The tool gave no result in time.".to_owned())
            }
        }
    }
}
