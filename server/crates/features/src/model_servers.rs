//! The model servers: the one in the environment, and those that are set in Settings.

use crate::{cipher::Cipher, workspace::config};
use boxed_macro::boxed;
use clients::{
    Diagnosis,
    model::{Catalogue, Client, ModelError, Server},
};
use contract::{DEFAULT_SERVER, ModelServer, ModelServerSpec, text};
use futures::future::join_all;
use kernel::{Error, Kernel, Loop, Registry, Result};
use mcp_client::Router;
use parking_lot::Mutex;
use rules::{
    audit::AuditEvent,
    models::servers,
    secrets::{Mask, Secrets},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use std::{collections::HashMap, sync::Arc, time::Duration};
use store::{Conn, Db, audit, model_servers, notices::Notice};
use tokio::time::Instant;

/// A local server loads and drops models as it goes, so its list is kept only briefly.
const LOCAL_CATALOGUE_LASTS: Duration = Duration::from_secs(5);
const HOSTED_CATALOGUE_LASTS: Duration = Duration::from_secs(600);

#[derive(Clone, Default)]
pub struct ModelSettings {
    /// The server that `OPENAI_API_BASE` and `OPENAI_API_KEY` describe.
    pub server: Option<Server>,
    pub default_model: Option<String>,
    /// Forge's own passwords and keys, which are masked in whatever a model or a tool says.
    pub own_secrets: Vec<SecretString>,
}

pub struct ModelServers {
    db: Db,
    pub settings: ModelSettings,
    secrets: Secrets,
    /// The error says why there is no key to encrypt with.
    cipher: std::result::Result<Cipher, String>,
    pub client: Client,
    pub(crate) registry: Arc<Registry>,
    pub router: Router,
    /// The models of each server, by its address, with when they were read.
    catalogues: Mutex<HashMap<String, (Instant, Catalogue)>>,
}

#[boxed]
impl ModelServers {
    pub fn new(
        kernel: &Kernel,
        settings: ModelSettings,
        secrets: Secrets,
        cipher: std::result::Result<Cipher, String>,
        (client, router): (Client, Router),
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            registry: kernel.registry.clone(),
            settings,
            secrets,
            cipher,
            client,
            router,
            catalogues: Mutex::default(),
        })
    }

    /// Returns a mask of every secret that this process knows, and of the keys of `servers`.
    pub fn mask(&self, servers: &[Server]) -> Mask {
        let keys = servers.iter().chain(&self.settings.server).flat_map(|server| &server.key);
        let own = self.settings.own_secrets.iter().chain(keys).map(|it| it.expose_secret());
        self.secrets.mask_with(own)
    }

    /// Has the kernel mask the keys that are stored now.
    pub async fn refresh_mask(&self) -> Result<()> {
        self.registry.set_mask(self.mask(&self.read_all(&mut *self.db.conn().await?).await?));
        Ok(())
    }

    /// Another process may store a key at any time.
    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        let wake = kernel.bus.wake_on(|notice| *notice == Notice::Settings);

        kernel.tasks.repeat(Loop::named("secrets").woken_by(wake), self, |servers| async move {
            servers.refresh_mask().await.map(|()| None)
        });
    }

    /// Lists the servers by name.
    pub async fn list(&self) -> Result<Vec<ModelServer>> {
        let all = self.read_all(&mut *self.db.conn().await?).await?;
        let mut all = Vec::from_iter(all.into_iter().map(|it| it.settings));
        all.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(all)
    }

    pub async fn set(&self, name: &str, spec: ModelServerSpec) -> Result<ModelServer> {
        let mut server = servers::server(name, &spec)?;
        let mut tx = self.db.begin().await?;
        let old = model_servers::all(&mut tx).await?.into_iter().find(|(it, _)| it.name == name);
        let sealed = match (spec.key.as_deref().map(str::trim), &old) {
            (Some(""), _) | (None, None | Some((_, None))) => None,
            (Some(key), _) => Some(
                self.cipher
                    .as_ref()
                    .map_err(|why| Error::Conflict(why.clone()))?
                    .seal(key.as_bytes()),
            ),
            (None, Some((old, kept))) if servers::have_same_origin(&old.url, &server.url) => {
                kept.clone()
            }
            (None, _) => {
                let why =
                    "A stored key is not sent to another host. Give the key again, or remove it.";
                return Err(Error::invalid("key", why));
            }
        };
        let mut after = json!(ModelServer { has_key: sealed.is_some(), ..server.clone() });
        after["keyIsNew"] = server.has_key.then_some(true).into();
        server.has_key = sealed.is_some();
        model_servers::save(&mut tx, &server, sealed.as_deref()).await?;
        let event =
            AuditEvent::new("model_server.set").named(name).changing(old.map(|it| it.0), after);
        audit::commit(tx, &event).await?;
        self.refresh_mask().await?;
        Ok(server)
    }

    /// Returns the id by which it can be restored.
    pub async fn remove(&self, name: &str) -> Result<String> {
        let mut tx = self.db.begin().await?;
        let old = model_servers::all(&mut tx).await?.into_iter().find(|(it, _)| it.name == name);
        let (old, _) = old.ok_or(Error::NotFound("model server in Settings"))?;
        let id = model_servers::remove(&mut tx, name).await?;
        let event = AuditEvent::new("model_server.remove").named(name).changing(old, ());
        audit::commit(tx, &event).await?;
        Ok(id)
    }

    /// Asks a server for its models, and says what it has or what is wrong.
    pub async fn check(&self, name: &str) -> Result<String> {
        let all = self.read_all(&mut *self.db.conn().await?).await?;
        all.iter().find(|it| it.settings.name == name).ok_or(Error::NotFound("model server"))?;
        let server = server_called(&all, Some(name)).map_err(Error::Conflict)?;
        let mask = self.mask(&all);
        let catalogue = self.client.catalogue(&server).await;
        let catalogue =
            catalogue.map_err(|failure| Error::Outside(mask.quote(&failure.explain(name))))?;
        let loaded = catalogue.loaded().map(|model| {
            let context = catalogue
                .context_of(model)
                .map(|tokens| format!(", with a context of {tokens} tokens"));
            format!(" It has {model} loaded{}.", context.unwrap_or_default())
        });
        let count = text::count(catalogue.models.len() as u64, "model");
        Ok(format!(
            "The model server {name} answers, and lists {count}.{}",
            loaded.unwrap_or_default()
        ))
    }

    /// Checks each model server, and starts or calls each MCP server in `forge.yaml`.
    pub async fn diagnose(&self) -> Result<Vec<Diagnosis>> {
        let mut findings = Vec::new();
        for ModelServer { name, .. } in self.list().await? {
            let result = self.check(&name).await.map_err(|error| error.to_string());
            findings.push(Diagnosis { subject: "Models".to_owned(), result });
        }
        let declared = config(&mut *self.db.conn().await?).await?.mcp_servers;
        let mask = self.mask(&[]);
        let reached =
            join_all(declared.iter().map(|(name, spec)| self.router.reach(name, spec))).await;
        findings.extend(declared.keys().zip(reached).map(|(name, reached)| {
            let result =
                reached.map(|it| format!("it has {}", text::count(it.tools.len() as u64, "tool")));
            Diagnosis {
                subject: format!("MCP server {name}"),
                result: result.map_err(|why| mask.quote(&why)),
            }
        }));
        Ok(findings)
    }

    /// Lists the servers with their keys, oldest first. One in Settings replaces the environment's
    /// if it has the same name.
    pub async fn read_all(&self, conn: &mut Conn) -> store::Result<Vec<Server>> {
        let opened = |(settings, sealed): (ModelServer, Option<String>)| {
            let key = sealed.and_then(|sealed| self.cipher.as_ref().ok()?.unseal(&sealed));
            Server {
                settings,
                key: key.and_then(|key| String::from_utf8(key).ok()).map(Into::into),
            }
        };
        let mut all = Vec::from_iter(model_servers::all(conn).await?.into_iter().map(opened));
        if all.iter().all(|it| it.settings.name != DEFAULT_SERVER) {
            all.extend(self.settings.server.clone());
        }

        Ok(all)
    }

    /// Returns the server's models, as it last listed them.
    pub async fn catalogue(&self, server: &Server) -> std::result::Result<Catalogue, ModelError> {
        let (url, known) = (&server.settings.url, &self.catalogues);
        let lasts =
            if server.settings.local { LOCAL_CATALOGUE_LASTS } else { HOSTED_CATALOGUE_LASTS };
        if let Some((_, catalogue)) = known.lock().get(url).filter(|(at, _)| at.elapsed() < lasts) {
            return Ok(catalogue.clone());
        }
        let read = self.client.catalogue(server).await;
        let mut known = known.lock();
        // The old list is kept, since a server that is busy with a reply may be slow to answer
        // anything else.
        let catalogue =
            read.or_else(|failure| known.get(url).map(|(_, old)| old.clone()).ok_or(failure))?;
        known.insert(url.clone(), (Instant::now(), catalogue.clone()));
        Ok(catalogue)
    }
}

/// Finds a server by name. With no name, it takes the one called `default`, or else the oldest, so
/// that adding a server moves no agent.
pub fn server_called(all: &[Server], name: Option<&str>) -> std::result::Result<Server, String> {
    let wanted = name.unwrap_or(DEFAULT_SERVER);
    let oldest = all.first().filter(|_| name.is_none());
    match all.iter().find(|it| it.settings.name == wanted).or(oldest) {
        Some(Server { settings, key: None }) if settings.has_key => Err(format!(
            "The key of the model server {} was stored under another FORGE_ENCRYPTION_KEY. Set \
             it again in Settings.",
            settings.name
        )),
        Some(server) => Ok(server.clone()),
        None if all.is_empty() => {
            Err("There is no model server. Add one in Settings, or set OPENAI_API_BASE.".to_owned())
        }
        None => Err(format!(
            "No model server is named {wanted}. Add it in Settings, or name another as `server` \
             in the agent's file."
        )),
    }
}
