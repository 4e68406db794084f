use serde::{Deserialize, Serialize};

/// The name of the server that `OPENAI_API_BASE` gives.
pub const DEFAULT_SERVER: &str = "default";

/// An OpenAI-compatible server. Its key is never given out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct ModelServer {
    pub name: String,
    pub url: String,
    /// It costs nothing, takes one model at a time, and has none of the hosted models.
    pub local: bool,
    /// Calls at once, across all processes.
    pub max_concurrent: u32,
    /// Null leaves it to what the server reports.
    pub context_tokens: Option<u32>,
    pub has_key: bool,
    /// False for the one that `OPENAI_API_BASE` gives.
    pub stored: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ModelServerSpec {
    /// Up to and including `/v1`, which is added to an address with no path.
    pub url: String,
    /// Left out, the stored key stays if the address has the same origin. Empty removes it.
    pub key: Option<String>,
    /// Left out, it follows from the address.
    pub local: Option<bool>,
    /// Left out, it is 1 for a local server and 8 for another.
    pub max_concurrent: Option<u32>,
    pub context_tokens: Option<u32>,
}
