//! The places that results, alerts and the morning brief are sent to.

use crate::cipher::Cipher;
use boxed_macro::boxed;
use clients::destinations::{Channel, Failure, FailureKind, Outgoing};
use contract::{Destination, DestinationEdit, DestinationId, FieldProblem, InboxKind, text};
use kernel::{Error, Kernel, Result};
use parking_lot::Mutex;
use rules::{audit::AuditEvent, messages::Message, quoting::quote_name, validation};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;
use store::{
    Conn, Db, audit,
    destinations::{self, StoredDestination},
    inbox::{self, ItemSelector},
    locks::{self, Lock},
};
use url::Url;

const MAX_DESTINATIONS: usize = 100;
const MAX_URL_CHARS: usize = 2_000;

/// The part of a destination that is stored encrypted.
#[derive(Serialize, Deserialize)]
struct Credentials {
    url: String,
    token: Option<String>,
}

pub struct Destinations {
    db: Db,
    /// The error says why there is no key to encrypt with.
    cipher: std::result::Result<Cipher, String>,
    /// Those that get alerts, as they were last read. They must be known when the database is away.
    alerted: Mutex<Vec<Channel>>,
}

#[boxed]
impl Destinations {
    pub fn new(kernel: &Kernel, cipher: std::result::Result<Cipher, String>) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), cipher, alerted: Mutex::default() })
    }

    /// Lists them by name.
    pub async fn list(&self) -> Result<Vec<Destination>> {
        let all = destinations::all(&mut *self.db.conn().await?).await?;
        Ok(all.into_iter().map(|it| it.destination).collect())
    }

    /// `key` is its id or its name, here and below.
    pub async fn get(&self, key: &str) -> Result<Destination> {
        Ok(find(&mut *self.db.conn().await?, key).await?.destination)
    }

    pub async fn create(&self, edit: DestinationEdit) -> Result<Destination> {
        let required = |field| FieldProblem::new(field, "This is required.");
        let name =
            edit.name.as_deref().and_then(text::non_blank).ok_or_else(|| required("name"))?;
        validation::name("name", &name).map_or(Ok(()), Err)?;
        let kind = edit.kind.ok_or_else(|| required("kind"))?;
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::Destinations).await?;
        let all = destinations::all(&mut tx).await?;
        if all.iter().any(|it| is_called(it, &name)) {
            return Err(Error::invalid("name", "A destination has this name already."));
        } else if all.len() >= MAX_DESTINATIONS {
            return Err(Error::Conflict(format!(
                "There can be at most {MAX_DESTINATIONS} destinations."
            )));
        }
        let (id, created_at) =
            (DestinationId::from_cuid(&store::cuid()), store::now(&mut tx).await?);
        let (host, chat_id, from, to, alerts, brief) = Default::default();
        let blank =
            Destination { id, name, kind, host, chat_id, from, to, alerts, brief, created_at };
        let new = self.edited(blank, None, edit)?;
        destinations::save(&mut tx, &new).await?;
        let new = new.destination;
        audit::commit(
            tx,
            &AuditEvent::new("destination.create").on(&new.id, &new.name).changing((), &new),
        )
        .await?;
        Ok(new)
    }

    pub async fn update(&self, key: &str, edit: DestinationEdit) -> Result<Destination> {
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::Destinations).await?;
        let stored = find(&mut tx, key).await?;
        let old = &stored.destination;
        if edit.name.as_ref().is_some_and(|name| name.trim() != old.name) {
            return Err(Error::invalid(
                "name",
                "Schedules and runs refer to it, so it cannot change.",
            ));
        }
        let has_new_secret =
            [&edit.url, &edit.token].into_iter().flatten().any(|it| !it.is_empty());
        let new = self.edited(old.clone(), self.credentials(&stored), edit)?;
        destinations::save(&mut tx, &new).await?;
        let mut after = json!(new.destination);
        after["credentialsAreNew"] = has_new_secret.then_some(true).into();
        audit::commit(
            tx,
            &AuditEvent::new("destination.change").on(&old.id, &old.name).changing(old, after),
        )
        .await?;
        Ok(new.destination)
    }

    fn edited(
        &self,
        old: Destination,
        kept: Option<Credentials>,
        edit: DestinationEdit,
    ) -> Result<StoredDestination> {
        let (old_url, old_token) = kept.map(|it| (it.url, it.token)).unzip();
        let written = edit
            .url
            .or(old_url.clone())
            .ok_or_else(|| FieldProblem::new("url", "This is required."))?;
        validation::line("url", "An address", written.trim(), MAX_URL_CHARS).map_or(Ok(()), Err)?;
        let url = Url::parse(written.trim())
            .map_err(|why| FieldProblem::new("url", format!("This is no address: {why}.")))?;
        let has_moved = old_url
            .is_some_and(|old| !rules::models::servers::have_same_origin(&old, url.as_str()));
        if has_moved && edit.token.is_none() && old_token.iter().flatten().next().is_some() {
            return Err(Error::invalid(
                "token",
                "A stored token is not sent to another host. Give it again, or remove it.",
            ));
        }
        let field = |new: Option<String>, old| new.map_or(old, |new| text::non_blank(&new));
        let new = Destination {
            kind: edit.kind.unwrap_or(old.kind),
            host: url.host_str().unwrap_or_default().to_owned(),
            chat_id: field(edit.chat_id, old.chat_id),
            from: field(edit.from, old.from),
            to: field(edit.to, old.to),
            alerts: edit.alerts.unwrap_or(old.alerts),
            brief: edit.brief.unwrap_or(old.brief),
            ..old
        };
        let token = field(edit.token, old_token.flatten());
        let credentials = json!(Credentials { url: url.to_string(), token: token.clone() });
        let problems = channel_of(&new, url, token).problems();
        if !problems.is_empty() {
            return Err(problems.into());
        }
        let cipher = self.cipher.as_ref().map_err(|why| Error::Conflict(why.clone()))?;
        Ok(StoredDestination {
            destination: new,
            sealed: cipher.seal(credentials.to_string().as_bytes()),
        })
    }

    pub async fn delete(&self, key: &str) -> Result<Destination> {
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::Destinations).await?;
        let old = find(&mut tx, key).await?.destination;
        let users = destinations::users(&mut tx, &old.name).await?;
        if !users.is_empty() {
            let users = Vec::from_iter(users.iter().map(|it| quote_name(it))).join(", ");
            return Err(Error::Conflict(format!("Take it out of these schedules first: {users}.")));
        }
        destinations::delete(&mut tx, &old.id).await?;
        let subject = outage_subject(&old.name);
        inbox::resolve(
            &mut tx,
            ItemSelector::About(InboxKind::Outage, &subject),
            "You removed it.",
        )
        .await?;
        audit::commit(
            tx,
            &AuditEvent::new("destination.delete").on(&old.id, &old.name).changing(&old, ()),
        )
        .await?;
        Ok(old)
    }

    /// Sends a message at once. The error says why it did not arrive.
    pub async fn send_test(&self, key: &str) -> Result<Destination> {
        let stored = find(&mut *self.db.conn().await?, key).await?;
        let (id, body) = (format!("dlv_{}", store::cuid()), "Messages from Forge reach you here.");
        let json = json!({"deliveryId": id, "event": "test", "output": body});
        let message = Message {
            title: "A test from Forge".to_owned(),
            body: body.to_owned(),
            ..Message::default()
        };
        let sent =
            async { self.channel(&stored)?.send_short(&Outgoing { id, message, json }).await };
        sent.await.map_err(|failure| {
            Error::Outside(failure.about(&quote_name(&stored.destination.name)))
        })?;
        Ok(stored.destination)
    }

    /// Reads them all, and keeps a copy of those that get alerts.
    pub(crate) async fn reload(&self, conn: &mut Conn) -> store::Result<Vec<StoredDestination>> {
        let all = destinations::all(conn).await?;
        let alerted = all.iter().filter(|it| it.destination.alerts);
        *self.alerted.lock() = alerted.flat_map(|it| self.channel(it)).collect();
        Ok(all)
    }

    pub(crate) fn last_known_alerted(&self) -> Vec<Channel> {
        self.alerted.lock().clone()
    }

    pub(crate) fn channel(
        &self,
        stored: &StoredDestination,
    ) -> std::result::Result<Channel, Failure> {
        let open =
            |it: Credentials| Some(channel_of(&stored.destination, it.url.parse().ok()?, it.token));
        let what = "was stored under another FORGE_ENCRYPTION_KEY. Give its address again";
        self.credentials(stored)
            .and_then(open)
            .ok_or_else(|| Failure::new(FailureKind::Misconfigured, what))
    }

    fn credentials(&self, stored: &StoredDestination) -> Option<Credentials> {
        serde_json::from_slice(&self.cipher.as_ref().ok()?.unseal(&stored.sealed)?).ok()
    }
}

fn channel_of(it: &Destination, url: Url, token: Option<String>) -> Channel {
    Channel {
        kind: it.kind,
        url,
        token,
        chat_id: it.chat_id.clone(),
        from: it.from.clone(),
        to: it.to.clone(),
    }
}

fn is_called(stored: &StoredDestination, key: &str) -> bool {
    let Destination { id, name, .. } = &stored.destination;
    id.as_str() == key || name.to_lowercase() == key.trim().to_lowercase()
}

async fn find(conn: &mut Conn, key: &str) -> Result<StoredDestination> {
    let all = destinations::all(conn).await?;
    all.into_iter().find(|it| is_called(it, key)).ok_or(Error::NotFound("destination"))
}

/// The subject of the inbox item that says that nothing arrives at this destination.
pub(crate) fn outage_subject(name: &str) -> String {
    format!("destination: {name}")
}

/// Returns the names as their destinations spell them, each once, and refuses one that is unknown.
/// None of them can be deleted until the transaction ends.
pub(crate) async fn stored_names(tx: &mut Conn, written: &[String]) -> Result<Vec<String>> {
    if written.is_empty() {
        return Ok(Vec::new());
    }
    locks::take(tx, Lock::Destinations).await?;
    let (all, mut names) = (destinations::all(tx).await?, Vec::new());
    for key in written {
        let found = all.iter().find(|it| is_called(it, key)).ok_or_else(|| {
            let known =
                Vec::from_iter(all.iter().map(|it| it.destination.name.as_str())).join(", ");
            let advice = if all.is_empty() {
                "Add it in Settings".to_owned()
            } else {
                format!("Use one of {known}")
            };
            Error::invalid(
                "deliver",
                format!("No destination is called {}. {advice}.", quote_name(key)),
            )
        })?;
        if !names.contains(&found.destination.name) {
            names.push(found.destination.name.clone());
        }
    }
    Ok(names)
}
