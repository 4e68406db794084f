//! Makes a request that is repeated with the same key act once.

use crate::{Error, Result};
use boxed_macro::boxed;
use contract::RunId;
use serde::Serialize;
use sha2::{Digest, Sha256};
use store::{
    Conn,
    runs::{self, RunSpec},
};

const MAX_KEY_CHARS: usize = 255;

/// A request's `Idempotency-Key`, if it has one, and a digest of what it asks for.
#[derive(Clone, Default)]
pub struct Idempotency {
    key: Option<String>,
    digest: String,
}

#[boxed]
impl Idempotency {
    pub fn new(key: Option<&str>, request: impl Serialize) -> Result<Self> {
        let is_bad = |key: &str| !(1..=MAX_KEY_CHARS).contains(&key.len()) || key.contains('\0');
        if key.is_some_and(is_bad) {
            let message = format!("A key has 1 to {MAX_KEY_CHARS} characters.");
            return Err(Error::invalid("Idempotency-Key", message));
        }
        let digest = hex::encode(Sha256::digest(serde_json::json!(request).to_string()));
        Ok(Self { key: key.map(str::to_owned), digest })
    }

    /// The run that the same request made before.
    pub async fn earlier_run(&self, conn: &mut Conn) -> Result<Option<RunId>> {
        let Some(key) = &self.key else { return Ok(None) };
        match runs::find_by_key(conn, key).await? {
            Some((_, digest)) if digest != self.digest => {
                let message = "This key was used for a different request. Use a new one.";
                Err(Error::invalid("Idempotency-Key", message))
            }
            found => Ok(found.map(|(id, _)| id)),
        }
    }

    /// The id for something that is not a run. The same key and request give the same one.
    pub fn cuid(&self) -> String {
        let Some(key) = &self.key else { return store::cuid() };
        format!("k{}", &hex::encode(Sha256::digest(format!("{} {key}", self.digest)))[..23])
    }

    /// The key and the digest, as they are stored with a run.
    pub fn stored(&self) -> (Option<String>, Option<String>) {
        (self.key.clone(), self.key.as_ref().map(|_| self.digest.clone()))
    }

    pub fn stamp(&self, run: RunSpec) -> RunSpec {
        let (idempotency_key, request_digest) = self.stored();
        RunSpec { idempotency_key, request_digest, ..run }
    }
}
