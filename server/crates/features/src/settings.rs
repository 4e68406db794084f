//! What the operator tunes from day to day.

use crate::agents::{check_known, spec_of};
use boxed_macro::boxed;
use contract::{ANY_AGENT, GlobalStatus, Preferences, RuntimeKind};
use kernel::{Bus, Calendar, Error, Kernel, Result, settings::preferences};
use rules::{audit::AuditEvent, validation};
use std::sync::Arc;
use store::{
    Conn, Db, audit,
    locks::{self, Lock},
    notices::Notice,
};

/// Refuses a price that names no agent. A price under a model's name is an easy mistake, and would
/// never apply.
async fn check_priced(conn: &mut Conn, old: &Preferences, new: &Preferences) -> Result<()> {
    let is_new_name = |key: &&String| {
        *key != ANY_AGENT && !validation::is_librechat_id(key) && !old.prices.contains_key(*key)
    };
    for name in new.prices.keys().filter(is_new_name) {
        if spec_of(conn, name).await?.runtime() != RuntimeKind::Model {
            let message = "A price is for `default`, a LibreChat id, or the name of an agent on \
                the model runtime.";
            return Err(Error::invalid("prices", message));
        }
    }
    Ok(())
}

pub struct Settings {
    db: Db,
    bus: Arc<Bus>,
    calendar: Arc<Calendar>,
}

#[boxed]
impl Settings {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            bus: kernel.bus.clone(),
            calendar: kernel.calendar.clone(),
        })
    }

    pub async fn get(&self) -> Result<Preferences> {
        Ok(preferences(&mut *self.db.conn().await?).await?)
    }

    /// `change` gets the preferences as they are now, and returns what they should become.
    pub async fn update<E: From<Error>>(
        &self,
        change: impl FnOnce(Preferences) -> std::result::Result<Preferences, E>,
    ) -> std::result::Result<Preferences, E> {
        let read_locked = async {
            let mut tx = self.db.begin().await?;
            // Without this lock, a dispatcher that has read the old settings could start a run that
            // is queued after this change.
            locks::take(&mut tx, Lock::Dispatch).await?;
            Ok::<_, Error>((preferences(&mut tx).await?, tx))
        };
        let (old, mut tx) = read_locked.await?;
        let mut new = validation::preferences(change(old.clone())?).map_err(Error::from)?;
        let added = new.list_agents.extract_if(.., |list, _| !old.list_agents.contains_key(list));
        for (list, agent) in Vec::from_iter(added) {
            let list = crate::todos::spelling_of_list(&mut tx, list).await.map_err(Error::from)?;
            new.list_agents.insert(list, agent);
        }
        let named = |it: &Preferences| {
            let lists = it.list_agents.values().map(|agent| ("listAgents", agent.clone()));
            Vec::from_iter(
                lists.chain(it.routing_agent.clone().map(|agent| ("routingAgent", agent))),
            )
        };
        for (field, agent) in named(&new).into_iter().filter(|it| !named(&old).contains(it)) {
            check_known(&mut tx, field, &agent).await?;
        }
        check_priced(&mut tx, &old, &new).await?;
        kernel::settings::save_preferences(&mut tx, &new).await.map_err(Error::from)?;
        if new != old {
            audit::record(&mut tx, &AuditEvent::new("settings.change").changing(&old, &new))
                .await
                .map_err(Error::from)?;
        }
        tx.commit().await.map_err(Error::from)?;
        self.calendar.adopt(&new);
        self.bus.announce(&Notice::Settings);
        Ok(new)
    }

    pub async fn status(&self) -> Result<GlobalStatus> {
        let conn = &mut *self.db.conn().await?;
        Ok(GlobalStatus {
            open_items: store::inbox::count_open(conn).await?,
            paused: preferences(conn).await?.paused,
        })
    }
}
