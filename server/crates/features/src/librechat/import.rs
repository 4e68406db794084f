//! Turns an agent that exists in LibreChat into a file that defines it.

use super::AgentSync;
use crate::workspace::config;
use boxed_macro::boxed;
use kernel::{Error, Result};
use rules::validation;
use store::agents::{self, DefinedAgent};

#[boxed]
impl AgentSync {
    /// Returns the path and the text of a file that would define LibreChat's agent.
    pub async fn import(&self, called: &str) -> Result<(String, String)> {
        let id = &match validation::is_librechat_id(called) {
            true => called.to_owned(),
            false => self.id_by_title(called).await?,
        };
        let (config, defined) = {
            let conn = &mut *self.db.conn().await?;
            (config(conn).await?, agents::find_by_name(conn, id).await?)
        };
        if let Some(DefinedAgent { path, .. }) = defined {
            return Err(Error::Conflict(format!("{path} already defines this agent.")));
        }
        let found = self
            .librechat
            .client()?
            .registry()
            .read(id)
            .await
            .map_err(super::sync::registry_error)?;
        let remote = found.ok_or(Error::NotFound("agent in LibreChat"))?;
        Ok(workspace::write_agent(&remote.into_spec(&config))?)
    }

    async fn id_by_title(&self, title: &str) -> Result<String> {
        let listed = self
            .librechat
            .client()?
            .agents()
            .await
            .map_err(|trouble| Error::Outside(trouble.to_string()))?;
        let mut ids: Vec<_> = listed
            .into_iter()
            .filter(|it| it.name.eq_ignore_ascii_case(title))
            .map(|it| it.id)
            .collect();
        match ids.len() {
            0 => Err(Error::NotFound("agent in LibreChat")),
            1 => Ok(ids.remove(0)),
            _ => Err(Error::Conflict(format!(
                "Several agents have that name. Use one of: {}.",
                ids.join(", ")
            ))),
        }
    }
}
