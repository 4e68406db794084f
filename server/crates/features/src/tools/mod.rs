//! Forge's own tools. Its MCP servers offer them to other runtimes' agents, and an agent on the
//! model runtime calls them directly.

mod arguments;
mod checking;
mod discover;
mod error;
pub mod files;
mod paging;
mod plans;
mod runs;
mod schedules;
mod services;
mod spec;
pub mod teamwork;
mod todo;
mod token_limit;

pub use checking::check_call;
pub use paging::Offset;
pub use services::Tools;
pub use spec::ToolSpec;

use crate::{caller::Caller, children::note_refusal};
use boxed_macro::boxed;
use contract::{AuditOutcome, Scope, Tier, text};
use paging::PageSize;
use rules::teams::HANDING_ON;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use store::audit::{self, ServedCall};

pub const AUDITED_RESULT_CHARS: usize = 2_000;
const MOST_HALVINGS: u32 = 6;
const AUDITED_ARGUMENTS_CHARS: usize = 100_000;

/// A call to any of the tools that the MCP servers offer.
#[derive(Deserialize)]
#[serde(untagged)]
enum ServedTool {
    Discover(discover::DiscoverTool),
    Todo(todo::TodoTool),
    Run(runs::RunTool),
    Plan(plans::PlanTool),
    Notes(schedules::NotesTool),
    Proposal(schedules::ProposalTool),
}

pub fn of_server(server: Scope) -> impl Iterator<Item = &'static ToolSpec> {
    let groups: Vec<&'static [ToolSpec]> = match server {
        Scope::Discover => vec![&discover::TOOLS],
        Scope::Todo => vec![&todo::TOOLS, &schedules::NOTES_TOOLS],
        Scope::Runs | Scope::Operator => {
            vec![&runs::TOOLS, &schedules::PROPOSAL_TOOLS, &plans::TOOLS]
        }
    };
    groups.into_iter().flatten()
}

#[boxed]
impl Tools {
    /// Carries out and audits a call that came over MCP. An error is a text for the model.
    pub async fn serve(
        &self,
        caller: &Caller,
        spec: &ToolSpec,
        sent: Map<String, Value>,
    ) -> Result<Value, String> {
        let reply = match self.check_starts_left(caller, &spec.name).await {
            Ok(()) => self.use_tool(caller, spec, sent.clone(), PageSize::default()).await,
            Err(error) => Err(spec.explain(error)),
        };
        if let Some(run) = caller
            .run
            .as_ref()
            .filter(|_| reply.is_err() && HANDING_ON.contains(&spec.name.as_str()))
        {
            async { note_refusal(&mut *self.db.conn().await?, &run.id, &run.agent).await }
                .await
                .ok();
        }
        let (outcome, result) = match &reply {
            Ok(reply) => (AuditOutcome::Succeeded, reply.to_string()),
            Err(mistake) => (AuditOutcome::Failed, contract::text::storable(mistake)),
        };
        self.audit_ended(caller, (&spec.name, spec.tier()), sent, (outcome, &result)).await;
        reply
    }

    /// Audits a call that has ended. A failure to do so is only logged, because an agent that was
    /// told of it would do the work twice.
    pub async fn audit_ended(
        &self,
        caller: &Caller,
        (tool, tier): (&str, Tier),
        sent: Map<String, Value>,
        (outcome, result): (AuditOutcome, &str),
    ) {
        let mask = self.model_servers.registry.mask();
        let served = ServedCall {
            actor: &caller.name,
            action: tool,
            run_id: caller.run_id(),
            tier,
            outcome,
            arguments: text::shorten(
                &mask.text(&Value::from(sent).to_string()),
                AUDITED_ARGUMENTS_CHARS,
            ),
            result: text::shorten(&mask.text(result), AUDITED_RESULT_CHARS),
        };
        if let Err(error) =
            async { audit::record_served(&mut *self.db.conn().await?, &served).await }.await
        {
            tracing::warn!(%error, tool, "Could not audit a tool call");
        }
    }

    /// Carries out a call, and asks for smaller pages until the reply fits in `most_bytes`. A reply
    /// that was cut instead would lose the cursor to its next page.
    pub async fn use_tool_within(
        &self,
        caller: &Caller,
        spec: &ToolSpec,
        sent: Map<String, Value>,
        most_bytes: usize,
    ) -> Result<String, String> {
        let mut size = PageSize::default();
        loop {
            let reply = self.use_tool(caller, spec, sent.clone(), size).await?.to_string();
            if reply.len() <= most_bytes || !spec.is_read_only || size.halvings == MOST_HALVINGS {
                return Ok(reply);
            }
            size.halvings += 1;
        }
    }

    async fn use_tool(
        &self,
        caller: &Caller,
        spec: &ToolSpec,
        mut sent: Map<String, Value>,
        size: PageSize,
    ) -> Result<Value, String> {
        let mask = self.model_servers.registry.mask();
        sent.values_mut().for_each(|value| mask.json(value));
        let reply = match spec.parse(sent)? {
            ServedTool::Discover(tool) => discover::call(self, caller, tool, size).await,
            ServedTool::Todo(tool) => todo::call(self, caller, tool, size).await,
            ServedTool::Run(tool) => runs::call(self, caller, tool, size).await,
            ServedTool::Notes(tool) => schedules::keep_notes(self, caller, tool).await,
            ServedTool::Proposal(tool) => schedules::propose(self, caller, tool).await,
            ServedTool::Plan(tool) => plans::call(self, caller, tool, size).await,
        };
        reply.map(compact).map_err(|error| spec.explain(error))
    }
}

/// Removes the null and empty fields of a reply, which would only cost tokens.
fn compact(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(compact).collect(),
        Value::Object(mut fields) => {
            fields.retain(|name, value| {
                name == "items" || !(value.is_null() || value == "" || *value == json!([]))
            });
            fields.into_iter().map(|(name, value)| (name, compact(value))).collect()
        }
        other => other,
    }
}
