//! Tells the operator. An inbox item and its alert are stored together, and the alert is then sent
//! until it arrives, so a restart loses none and may at worst repeat one.

mod alert;
mod webhook;

pub(crate) use alert::{Alert, AlertEvent};
pub(crate) use webhook::ALERT_URL;
pub use webhook::{AlertFormat, Webhook};

use crate::destinations::Destinations;
use boxed_macro::boxed;
use chrono::Utc;
use contract::{InboxItem, InboxKind, RunId};
use futures::future::join_all;
use kernel::{Error, Kernel, Result};
use parking_lot::Mutex;
use rules::alerts::NewInboxItem;
use std::sync::Arc;
use store::{
    Conn, Db,
    deliveries::{self, Audience},
    inbox::{self, ItemSelector},
};
use url::Url;

#[derive(Clone, Default)]
pub struct Channels {
    pub webhook: Option<Webhook>,
    pub heartbeat: Option<Url>,
    /// The links in alerts begin with this address.
    pub public_url: Option<Url>,
}

pub struct Alerts {
    db: Db,
    channels: Channels,
    destinations: Arc<Destinations>,
    last_error: Mutex<Option<String>>,
}

#[boxed]
impl Alerts {
    pub fn new(kernel: &Kernel, channels: Channels, destinations: &Arc<Destinations>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            channels,
            destinations: destinations.clone(),
            last_error: Mutex::default(),
        })
    }

    /// The address that links to Forge begin with.
    pub fn public_url(&self) -> Option<&Url> {
        self.channels.public_url.as_ref()
    }

    pub fn channels(&self) -> &Channels {
        &self.channels
    }

    /// The whole address of one of Forge's pages.
    pub fn link(&self, page: &str) -> Option<String> {
        self.public_url()?.join(page).ok().map(String::from)
    }

    pub(crate) fn set_last_error(&self, error: Option<String>) {
        *self.last_error.lock() = error;
    }

    /// Why the last alert did not arrive at `FORGE_ALERT_URL`, if it did not.
    pub fn last_error(&self) -> Option<String> {
        self.last_error.lock().clone()
    }

    pub async fn raise(&self, tx: &mut Conn, item: NewInboxItem) -> store::Result<()> {
        let Some(id) = inbox::raise(tx, &item).await? else { return Ok(()) };
        let NewInboxItem { kind, title, message, run_id, project_id, path, .. } = item;
        let run = run_id.as_ref().map(RunId::as_str);
        tracing::info!(item.id = %id, %kind, run.id = run, "Something needs the operator");
        let mut alert = Alert {
            item_id: Some(id),
            kind: Some(kind),
            ..self.alert(AlertEvent::Alert, title, message, run_id)
        };
        if let (Some(project), Some(path), Some(base)) = (project_id, path, self.public_url()) {
            let mut page = base.clone();
            page.set_path(&format!("/projects/{project}"));
            page.query_pairs_mut().append_pair("document", contract::file_name(&path));
            alert.url = Some(page.into());
        }
        self.enqueue_delivery(tx, &alert).await
    }

    pub async fn announce_recovery(
        &self,
        tx: &mut Conn,
        item: InboxItem,
        title: String,
        run: Option<RunId>,
    ) -> store::Result<()> {
        let alert =
            self.alert(AlertEvent::Recovery, title, item.resolution.unwrap_or_default(), run);
        self.enqueue_delivery(tx, &Alert { item_id: Some(item.id), kind: Some(item.kind), ..alert })
            .await
    }

    /// Raises an item about a service's outage, or closes it if `trouble` is None.
    pub async fn report_outage(&self, name: &str, trouble: Option<String>) -> store::Result<()> {
        let Some(message) = trouble else {
            return self.close_outage(name, format!("{name} is back")).await;
        };
        let (title, subject) = (format!("Forge cannot use {name}"), name.to_owned());
        let mut tx = self.db.begin().await?;
        self.raise(&mut tx, NewInboxItem::new(InboxKind::Outage, subject, title, message)).await?;
        tx.commit().await
    }

    /// `title` is that of the recovery notice, which is sent if there was an item to close.
    pub async fn close_outage(&self, subject: &str, title: String) -> store::Result<()> {
        const RESOLUTION: &str =
            "It works again. Queued runs go on, and any that failed are in the inbox.";
        let (mut tx, which) =
            (self.db.begin().await?, ItemSelector::About(InboxKind::Outage, subject));
        for item in inbox::resolve(&mut tx, which, RESOLUTION).await? {
            self.announce_recovery(&mut tx, item, title.clone(), None).await?;
        }
        tx.commit().await
    }

    /// Sends the alert of an item that could not be stored. Returns false if it arrived nowhere,
    /// although there is a place for it.
    pub async fn send_directly(&self, item: NewInboxItem) -> bool {
        let mut channels = self.destinations.last_known_alerted();
        channels.extend(self.channels.webhook.as_ref().map(|it| it.channel.clone()));
        let alert = self.alert(AlertEvent::Alert, item.title, item.message, None);
        let outgoing = Alert { kind: Some(item.kind), ..alert }.outgoing(&unstored_id());
        let sent = join_all(channels.iter().map(|it| it.send_short(&outgoing))).await;
        sent.is_empty() || sent.iter().any(std::result::Result::is_ok)
    }

    /// Sends a test to `FORGE_ALERT_URL` at once.
    pub async fn send_test(&self) -> Result<()> {
        let unset = || Error::conflict("Set FORGE_ALERT_URL, then restart Forge.");
        let webhook = self.channels.webhook.as_ref().ok_or_else(unset)?;
        let alert = self.alert(
            AlertEvent::Test,
            "A test from Forge".to_owned(),
            "Alerts reach you here.".to_owned(),
            None,
        );
        let sent = webhook.channel.send_short(&alert.outgoing(&unstored_id())).await;
        let sent = sent.map_err(|failure| failure.about(ALERT_URL));
        self.set_last_error(sent.clone().err());
        sent.map_err(Error::Outside)
    }

    /// Stores a brief, which is Markdown, for the destinations that get it.
    pub async fn enqueue_brief(&self, tx: &mut Conn, text: String) -> store::Result<()> {
        let brief = self.alert(AlertEvent::Brief, "Morning brief".to_owned(), text, None);
        deliveries::add(tx, Audience::Brief, &Alert { url: self.link("/"), ..brief }).await
    }

    fn alert(
        &self,
        event: AlertEvent,
        title: String,
        message: String,
        run_id: Option<RunId>,
    ) -> Alert {
        let page = run_id.as_ref().map_or("/inbox".to_owned(), |run| format!("/runs/{run}"));
        let url = self.link(&page);
        Alert { event, item_id: None, kind: None, title, message, run_id, url, at: Utc::now() }
    }

    async fn enqueue_delivery(&self, tx: &mut Conn, alert: &Alert) -> store::Result<()> {
        let has_alert_url = self.channels.webhook.is_some();
        deliveries::add(tx, Audience::Alerts { has_alert_url }, alert).await
    }
}

fn unstored_id() -> String {
    format!("dlv_{}", store::cuid())
}
