//! Gathers the outputs of the steps before a step. A completed step's outputs never change, so the
//! latest are kept in memory, and a chain does not read them again for each of its steps.

use boxed_macro::boxed;
use contract::RunId;
use kernel::AfterCommit;
use moka::sync::Cache;
use rules::{outputs::Outputs, plans::StepSpec};
use serde_json::Value;
use std::{sync::Arc, time::Duration};
use store::{Conn, Db};

const MOST_BYTES_AS_DATA: usize = 10_000_000;
const MOST_BYTES_IN_A_PROMPT: usize = 1_000_000;
const KEPT_BYTES: u64 = 2_000_000;
/// What an entry takes beside the text of its outputs.
const ENTRY_BYTES: usize = 1_000;
const KEPT_FOR: Duration = Duration::from_secs(60);

/// The error says why the step cannot be given its inputs.
type Gathered<T> = Result<T, String>;

/// A step's outputs, and the length of their text.
type Kept = Arc<(Value, usize)>;

pub struct StepInputs(Cache<(RunId, String), Kept>);

impl Default for StepInputs {
    fn default() -> Self {
        let weight = |_: &_, kept: &Kept| (kept.1 + ENTRY_BYTES).try_into().unwrap_or(u32::MAX);
        let cache = Cache::builder().max_capacity(KEPT_BYTES).weigher(weight);
        Self(
            cache
                .eviction_policy(moka::policy::EvictionPolicy::lru())
                .time_to_idle(KEPT_FOR)
                .build(),
        )
    }
}

#[boxed]
impl StepInputs {
    /// The data that goes with a step's prompt, for a runtime that takes data.
    pub async fn data(
        &self,
        db: &Db,
        step: &StepSpec,
        secrets: Option<Outputs>,
    ) -> store::Result<Gathered<Value>> {
        let known = self.known(step);
        let outputs = match known.missing.is_empty() && known.bytes <= MOST_BYTES_AS_DATA {
            true => Ok(known.outputs),
            false => complete(&mut *db.conn().await?, step, known, MOST_BYTES_AS_DATA).await?,
        };
        Ok(outputs.map(|outputs| step.data(outputs, secrets)))
    }

    pub(super) async fn for_prompt(
        &self,
        conn: &mut Conn,
        step: &StepSpec,
    ) -> store::Result<Gathered<Outputs>> {
        complete(conn, step, self.known(step), MOST_BYTES_IN_A_PROMPT).await
    }

    pub(super) fn keep_later(&self, step: &StepSpec, outputs: &Outputs) -> AfterCommit {
        let (cache, key) = (self.0.clone(), (step.plan_run.clone(), step.step.clone()));
        let outputs = Value::Object(outputs.clone());
        let bytes = outputs.to_string().len();
        Box::new(move || cache.insert(key, Arc::new((outputs, bytes))))
    }

    fn known(&self, step: &StepSpec) -> Known {
        let mut known = Known::default();
        for name in &step.upstream {
            match self.0.get(&(step.plan_run.clone(), name.clone())) {
                Some(kept) => {
                    known.outputs.insert(name.clone(), kept.0.clone());
                    known.bytes += kept.1;
                }
                None => known.missing.push(name.clone()),
            }
        }
        known
    }
}

#[derive(Default)]
struct Known {
    outputs: Outputs,
    bytes: usize,
    missing: Vec<String>,
}

/// Reads the missing outputs, unless all together take more than `most` bytes.
async fn complete(
    conn: &mut Conn,
    step: &StepSpec,
    Known { outputs, bytes, missing }: Known,
    most: usize,
) -> store::Result<Gathered<Outputs>> {
    let rest = match most.checked_sub(bytes) {
        Some(room) => store::steps::outputs(conn, &step.plan_run, &missing, room).await?,
        None => None,
    };
    Ok(rest.map(|rest| outputs.into_iter().chain(rest).collect()).ok_or_else(|| {
        format!(
            "The steps before it have over {most} bytes of outputs. Have them give links instead."
        )
    }))
}
