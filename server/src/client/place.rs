//! Which Forge to ask, and with what key.
//!
//! A key from the data folder goes only to the address in the same file, and `API_KEY` only to an
//! address from the settings.

use crate::{
    demo,
    flags::Flags,
    presence::{self, Presence},
    settings::{self, given},
    terminal::note,
};
use anyhow::{Context, Result, bail};
use secrecy::SecretString;
use std::path::PathBuf;
use url::Url;

#[derive(Clone)]
pub enum Place {
    /// A data folder. It is read again for each request, since a restart changes the key.
    Local(PathBuf),
    Given(Door),
}

#[derive(Clone)]
pub struct Door {
    pub url: Url,
    pub key: SecretString,
}

impl Place {
    pub fn choose(flags: &Flags) -> Result<Self> {
        let key = settings::api_key(flags)?;
        if let Some(url) = settings::web_address("FORGE_URL", &flags.url)? {
            return Self::at(url, key, flags);
        }
        let data_dir = settings::data_dir(flags)?;
        let demo_dir = data_dir.join(demo::FOLDER);
        if !presence::find(&data_dir).is_empty() {
            return Ok(Self::Local(data_dir));
        } else if !presence::find(&demo_dir).is_empty() {
            note("Asking the demo, since no other Forge is serving.");
            return Ok(Self::Local(demo_dir));
        }
        match (key, settings::own_address(flags)?) {
            // Another user's Forge, or one that cannot write to its data folder.
            (Some(key), Some(url)) => Ok(Self::Given(Door { url, key })),
            _ => bail!(
                "no Forge is serving from {}. Start one with `forge`, as this user and with the same \
                 FORGE_DATA_DIR, or name another with FORGE_URL and API_KEY.",
                data_dir.display()
            ),
        }
    }

    fn at(url: Url, key: Option<SecretString>, flags: &Flags) -> Result<Self> {
        if let Some(key) = key {
            return Ok(Self::Given(Door { url, key }));
        }
        let data_dir = settings::data_dir(flags).into_iter();
        let mut folders = data_dir.flat_map(|folder| [folder.clone(), folder.join(demo::FOLDER)]);
        let is_there =
            |folder: &PathBuf| Self::Local(folder.clone()).door().is_ok_and(|it| it.url == url);
        let name = given(&flags.url).unwrap_or_default();
        folders.find(is_there).map(Self::Local).with_context(|| {
            format!(
                "API_KEY is not set. To ask the Forge at {name}, set it to that Forge's API_KEY, or \
                 to a token from its Settings with the scope operator."
            )
        })
    }

    pub fn door(&self) -> Result<Door> {
        let folder = match self {
            Self::Given(door) => return Ok(door.clone()),
            Self::Local(folder) => folder,
        };
        let found = presence::find(folder).into_iter().next();
        let Presence { address, key } =
            found.with_context(|| format!("no Forge is serving from {} now", folder.display()))?;
        Ok(Door { url: format!("http://{address}").parse()?, key: key.into() })
    }

    /// No proxy should see what is sent to it.
    pub fn is_on_this_machine(&self) -> bool {
        let Self::Given(Door { url, .. }) = self else { return true };
        matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    }
}
