//! The tokens and sessions that were valid at one moment. Being among them lets nobody in: it only
//! shows that a request is worth a look in the database.

use crate::{Engine, Result};
use std::collections::HashSet;

#[derive(Default)]
pub struct Credentials {
    token_hashes: HashSet<String>,
    session_ids: HashSet<String>,
}

impl Credentials {
    pub fn has_token(&self, secret: &str) -> bool {
        self.token_hashes.contains(&workspace::digest(secret.as_bytes()))
    }

    pub fn has_session(&self, id: &str) -> bool {
        self.session_ids.contains(id)
    }
}

impl Engine {
    pub async fn credentials(&self) -> Result<Credentials> {
        let (tokens, sessions) = store::credentials::all(&mut *self.db.conn().await?).await?;
        Ok(Credentials {
            token_hashes: HashSet::from_iter(tokens),
            session_ids: HashSet::from_iter(sessions),
        })
    }
}
