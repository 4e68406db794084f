//! The demo's agent on the model runtime. Its model is scripted, but its tools and their gates are real.

use super::{Demo, schedule};
use anyhow::Result;
use chrono_tz::Tz;
use contract::ScheduleSpec;
use engine::Engine;
use harness::model::{Asked, Model, Move};
use serde_json::json;
use std::time::Duration;

const LIST: &str = "Operations/Stock/Stock.md";
const DELIVERED: u32 = 6;
const PER_WORD: Duration = Duration::from_millis(60);

pub async fn start() -> Result<Model> {
    let model = Model::start().await?;
    model.direct(reply);
    Ok(model)
}

fn reply(asked: &Asked) -> Vec<Move> {
    let (words, call) = match asked.said_by("tool")[..] {
        [] => (
            "I will read the stock list first.",
            Some(Move::call("read_file", json!({"path": LIST}))),
        ),
        [list] => ("The delivery is not on the list yet, so I will add it.", add_delivery(list)),
        [.., result] if result.starts_with("Saved") => {
            ("The stock list now has the delivery.", None)
        }
        _ => ("My change was not made, so the stock list is as it was.", None),
    };
    let said = words.split_inclusive(' ').flat_map(|word| [Move::Pause(PER_WORD), Move::say(word)]);
    said.chain(call).collect()
}

fn add_delivery(list: &str) -> Option<Move> {
    let (sacks, _) = list.split_once("Rye flour: ")?.1.split_once(' ')?;
    let [old, new] = [0, DELIVERED]
        .map(|more| Some(format!("Rye flour: {} sacks", sacks.parse::<u32>().ok()? + more)));
    Some(Move::call("edit_file", json!({"path": LIST, "old_text": old?, "new_text": new?})))
}

impl Demo {
    /// The workspace must have been read, since it defines the agent.
    pub async fn add_stock_keeping(&self, engine: &Engine, zone: Tz) -> Result<()> {
        let spec = ScheduleSpec {
            agent: "stock-keeper".to_owned(),
            prompt: format!(
                "{DELIVERED} sacks of rye flour were delivered. Add them to the stock list."
            ),
            ..schedule("Book the delivery", "0 7 * * *", zone)
        };
        engine.run_now(&engine.create_schedule(spec).await?.id, None).await?;
        Ok(())
    }
}
