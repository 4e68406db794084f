use crate::Time;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Agent {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
}

/// What Forge last learned of the service that runs its agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub health: Health,
    /// The last list that could be read, and when that was.
    pub agents: Vec<Agent>,
    pub listed_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Health {
    #[default]
    Unchecked,
    NotConfigured,
    Good,
    /// Says what is wrong and how to mend it.
    Bad(String),
}
