//! Folds a job's events into the blocks that a reader sees. The server and the browser use the
//! same fold, so a page that was reloaded equals one that stayed.

use crate::{Event, EventBody, Time};
use serde::{Deserialize, Serialize};

/// A stretch of one job's transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub blocks: Vec<Block>,
    /// How many blocks come before these, and how many after.
    pub earlier: usize,
    pub later: usize,
    /// The run's last event when this was read. A watcher goes on from there.
    pub last_seq: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// The number of its first event.
    pub seq: u32,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Text(String),
    Reasoning(String),
    Tool(ToolUse),
    Error(String),
    Note(String),
    Unknown { name: String, data: String },
}

impl Content {
    /// Each piece of text that it holds.
    pub fn texts(&self) -> Vec<&str> {
        match self {
            Self::Text(text) | Self::Reasoning(text) | Self::Error(text) | Self::Note(text) => {
                vec![text]
            }
            Self::Tool(tool) => {
                vec![
                    &tool.name,
                    &tool.arguments,
                    tool.result.as_ref().map_or("", |result| &result.text),
                ]
            }
            Self::Unknown { name, data } => vec![name, data],
        }
    }
}

/// A block that holds the text that was searched for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Match {
    pub attempt: usize,
    pub seq: u32,
    pub excerpt: String,
}

/// A call and, once it has come, its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub call_id: String,
    pub name: String,
    pub arguments: String,
    pub started_at: Time,
    pub result: Option<ToolOutput>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolOutput {
    pub text: String,
    pub failed: bool,
    pub at: Time,
}

pub fn blocks(events: impl IntoIterator<Item = Event>) -> Vec<Block> {
    let mut blocks = Vec::new();
    events.into_iter().for_each(|event| _ = fold(&mut blocks, event));
    blocks
}

/// Adds `event` to `blocks` and returns the index of the block that it changed or began.
pub fn fold(blocks: &mut Vec<Block>, event: Event) -> Option<usize> {
    let last = blocks.len().checked_sub(1);
    let content = match (blocks.last_mut().map(|block| &mut block.content), event.body) {
        (Some(Content::Text(text)), EventBody::Text { text: more })
        | (Some(Content::Reasoning(text)), EventBody::Reasoning { text: more }) => {
            text.push_str(&more);
            return last;
        }
        (_, EventBody::ToolArguments { call_id, arguments }) => {
            let (index, tool) = open_call(blocks, &call_id)?;
            tool.arguments = arguments;
            return Some(index);
        }
        (_, EventBody::ToolResult { call_id, arguments, output, failed, .. }) => {
            let (index, tool) = open_call(blocks, &call_id)?;
            tool.arguments = arguments;
            tool.result = Some(ToolOutput { text: output, failed, at: event.at });
            return Some(index);
        }
        (_, EventBody::ToolCall { call_id, name }) => Content::Tool(ToolUse {
            call_id,
            name,
            arguments: String::new(),
            started_at: event.at,
            result: None,
        }),
        (_, EventBody::Usage { .. }) => return None,
        (_, EventBody::Text { text }) => Content::Text(text),
        (_, EventBody::Reasoning { text }) => Content::Reasoning(text),
        (_, EventBody::Error { message }) => Content::Error(message),
        (_, EventBody::Note { message }) => Content::Note(message),
        (_, EventBody::Unknown { name, data }) => Content::Unknown { name, data },
    };
    blocks.push(Block { seq: event.seq, content });
    Some(blocks.len() - 1)
}

fn open_call<'a>(blocks: &'a mut [Block], call_id: &str) -> Option<(usize, &'a mut ToolUse)> {
    blocks.iter_mut().enumerate().rev().find_map(|(index, block)| match &mut block.content {
        Content::Tool(tool) if tool.call_id == call_id && tool.result.is_none() => {
            Some((index, tool))
        }
        _ => None,
    })
}
