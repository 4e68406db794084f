//! What all runs on the model runtime share: the settings, the teams and the model servers.

use clients::model::Server;
use contract::Preferences;
use features::{model_servers::ModelServers, teams::TeamDirectory};
use kernel::settings::preferences;
use parking_lot::Mutex;
use std::sync::Arc;
use store::Conn;

pub struct Setup {
    version: String,
    pub servers: Vec<Server>,
    pub directory: Arc<TeamDirectory>,
    pub preferences: Preferences,
}

/// Keeps the setup until the database shows another version.
#[derive(Default)]
pub struct SetupCache(Mutex<Option<Arc<Setup>>>);

impl SetupCache {
    /// The setup is read after its version was, so it is never older than that.
    pub async fn get(
        &self,
        conn: &mut Conn,
        version: String,
        model_servers: &ModelServers,
    ) -> store::Result<Arc<Setup>> {
        if let Some(known) = self.0.lock().clone().filter(|it| it.version == version) {
            return Ok(known);
        }
        let setup = Arc::new(Setup {
            version,
            servers: model_servers.read_all(conn).await?,
            directory: Arc::new(TeamDirectory::read(conn).await?),
            preferences: preferences(conn).await?,
        });
        *self.0.lock() = Some(setup.clone());
        Ok(setup)
    }
}
