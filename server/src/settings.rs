//! Reads the settings. One that is wrong stops the start, with its name and the fix.

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono_tz::Tz;
use clap::Args;
use nix::unistd::Uid;
use runtimes::librechat;
use secrecy::SecretString;
use std::path::PathBuf;
use url::Url;

/// Each is plain text, so that an empty one can count as not set.
#[derive(Args, Default)]
pub struct Flags {
    /// Postgres to use [default: a private one in the data folder]
    #[arg(long, global = true, env = "FORGE_DB_URL", hide_env_values = true)]
    pub db_url: Option<String>,
    /// Folder for Forge's own files [default: the platform's data folder]
    #[arg(long, global = true, env = "FORGE_DATA_DIR")]
    pub data_dir: Option<String>,
    /// Address to listen on [default: 127.0.0.1]
    #[arg(long, global = true, env = "FORGE_HOST")]
    pub host: Option<String>,
    /// Port to listen on; 0 takes any free one [default: 3000]
    #[arg(long, global = true, env = "PORT")]
    pub port: Option<String>,
    /// Address that Forge is opened by [default: from the host and port]
    #[arg(long, global = true, env = "FORGE_PUBLIC_URL")]
    pub public_url: Option<String>,
    /// Other names that Forge is reached by, with commas between
    #[arg(long, global = true, env = "FORGE_ALLOWED_HOSTS")]
    pub allowed_hosts: Option<String>,
    /// Encrypts stored credentials [default: made in the data folder]
    #[arg(long, global = true, env = "FORGE_ENCRYPTION_KEY", hide_env_values = true)]
    pub encryption_key: Option<String>,
    /// The operator's password [default: made at the first start, and shown]
    #[arg(long, global = true, env = "FORGE_PASSWORD", hide_env_values = true)]
    pub password: Option<String>,
    /// Bearer token for programs, with the operator's rights
    #[arg(long, global = true, env = "API_KEY", hide_env_values = true)]
    pub api_key: Option<String>,
    /// LibreChat's address
    #[arg(long, global = true, env = "LIBRECHAT_URL", hide_env_values = true)]
    pub librechat_url: Option<String>,
    /// The service account's email address
    #[arg(long, global = true, env = "LIBRECHAT_EMAIL")]
    pub librechat_email: Option<String>,
    /// The service account's password
    #[arg(long, global = true, env = "LIBRECHAT_PASSWORD", hide_env_values = true)]
    pub librechat_password: Option<String>,
    /// Address used in links to conversations [default: LibreChat's address]
    #[arg(long, global = true, env = "LIBRECHAT_PUBLIC_URL")]
    pub librechat_public_url: Option<String>,
    /// Conversations at once, across all Forge processes [default: 2]
    #[arg(long, global = true, env = "LIBRECHAT_MAX_CONCURRENT")]
    pub librechat_max_concurrent: Option<String>,
    /// Folder with the programs for the private Postgres [default: the usual places]
    #[arg(long, global = true, env = "FORGE_POSTGRES_BIN")]
    pub postgres_bin: Option<String>,
    /// Where to download Postgres from if it is not installed
    #[arg(long, global = true, env = "FORGE_POSTGRES_MIRROR", hide_env_values = true)]
    pub postgres_mirror: Option<String>,
}

pub struct Settings {
    pub db_url: Option<SecretString>,
    pub data_dir: PathBuf,
    pub host: String,
    pub port: u16,
    pub public_url: Option<Url>,
    pub allowed_hosts: Vec<String>,
    pub encryption_key: Option<SecretString>,
    pub password: Option<SecretString>,
    pub api_key: Option<SecretString>,
    pub librechat: Option<librechat::Settings>,
    pub postgres_bin: Option<PathBuf>,
    pub postgres_mirror: Option<Url>,
    pub zone: Tz,
}

impl Settings {
    pub fn read(flags: Flags) -> Result<Self> {
        let port = given(&flags.port).map_or(Ok(3000), str::parse);
        let public_url = web_address("FORGE_PUBLIC_URL", &flags.public_url)?;
        ensure!(
            public_url.as_ref().is_none_or(|url| url.path() == "/"),
            "FORGE_PUBLIC_URL cannot have a path: Forge needs a host name of its own."
        );
        let db_url = given(&flags.db_url);
        let is_postgres = |url| {
            Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "postgres" | "postgresql"))
        };
        ensure!(
            db_url.is_none_or(is_postgres),
            "FORGE_DB_URL must look like postgres://user:password@host:5432/forge. In the password, \
             write / as %2F, # as %23 and ? as %3F."
        );
        let api_key = given(&flags.api_key);
        ensure!(
            api_key.is_none_or(str::is_ascii),
            "API_KEY travels in a header, so it must be ASCII."
        );
        let allowed_hosts = given(&flags.allowed_hosts).unwrap_or_default().split([',', ' ']);
        let allowed_hosts: Vec<_> =
            allowed_hosts.filter(|host| !host.is_empty()).map(str::to_owned).collect();
        ensure!(
            !allowed_hosts.iter().any(|host| host.contains('/')),
            "FORGE_ALLOWED_HOSTS takes names such as forge.internal:8080, with no scheme or path."
        );
        let postgres_bin = given(&flags.postgres_bin).map(folder);
        ensure!(
            postgres_bin.as_ref().is_none_or(|bin| bin.join("postgres").exists()),
            "FORGE_POSTGRES_BIN must be the folder that holds the programs postgres and initdb."
        );
        Ok(Self {
            db_url: db_url.map(Into::into),
            data_dir: given(&flags.data_dir).map(folder).map_or_else(default_data_dir, Ok)?,
            host: given(&flags.host).unwrap_or("127.0.0.1").trim_matches(['[', ']']).to_owned(),
            port: port.map_err(|_| anyhow!("PORT must be a number from 0 to 65535."))?,
            public_url,
            allowed_hosts,
            encryption_key: secret(&flags.encryption_key),
            password: secret(&flags.password),
            api_key: api_key.map(Into::into),
            librechat: librechat(&flags)?,
            postgres_bin,
            postgres_mirror: web_address("FORGE_POSTGRES_MIRROR", &flags.postgres_mirror)?,
            zone: zone(),
        })
    }
}

fn librechat(flags: &Flags) -> Result<Option<librechat::Settings>> {
    let url = web_address("LIBRECHAT_URL", &flags.librechat_url)?;
    let public_url = web_address("LIBRECHAT_PUBLIC_URL", &flags.librechat_public_url)?;
    let limit = given(&flags.librechat_max_concurrent).map_or(Some(2), |limit| limit.parse().ok());
    let max_concurrent = limit
        .filter(|limit| *limit > 0)
        .context("LIBRECHAT_MAX_CONCURRENT must be a whole number, 1 or more.")?;
    let missing = match (url, given(&flags.librechat_email), secret(&flags.librechat_password)) {
        (None, None, None) => return Ok(None),
        (Some(url), Some(email), Some(password)) => {
            let (public_url, email) = (public_url.unwrap_or_else(|| url.clone()), email.to_owned());
            return Ok(Some(librechat::Settings {
                url,
                public_url,
                email,
                password,
                max_concurrent,
            }));
        }
        (None, _, _) => "LIBRECHAT_URL",
        (_, None, _) => "LIBRECHAT_EMAIL",
        (_, _, None) => "LIBRECHAT_PASSWORD",
    };
    bail!(
        "{missing} is not set. Set LIBRECHAT_URL, LIBRECHAT_EMAIL and LIBRECHAT_PASSWORD together."
    )
}

fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

/// Spaces may be part of a secret. A line break at its end comes from the file that held it.
fn secret(flag: &Option<String>) -> Option<SecretString> {
    flag.as_deref()
        .map(|value| value.trim_end_matches(['\r', '\n']))
        .filter(|value| !value.is_empty())
        .map(Into::into)
}

fn web_address(name: &str, flag: &Option<String>) -> Result<Option<Url>> {
    let Some(text) = given(flag) else { return Ok(None) };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.with_context(|| {
        format!("{name} must be an address that begins with http:// or https://.")
    })?;
    let is_plain = url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
        && url.fragment().is_none();
    ensure!(is_plain, "{name} cannot have a user name, a password, a ? or a #.");
    Ok(Some(url))
}

/// No shell expands the `~` in a `.env` file.
fn folder(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .and_then(|rest| Some(dirs::home_dir()?.join(rest)))
        .unwrap_or_else(|| path.into())
}

fn default_data_dir() -> Result<PathBuf> {
    // The user that runs Postgres for root may not enter root's home.
    if Uid::effective().is_root() {
        return Ok("/var/lib/forge".into());
    }
    Ok(dirs::data_dir().context("there is no home folder, so set FORGE_DATA_DIR.")?.join("forge"))
}

/// `TZ` if it names a zone, else the machine's zone, else UTC.
fn zone() -> Tz {
    let names = [std::env::var("TZ").ok(), iana_time_zone::get_timezone().ok()];
    let zone = names
        .into_iter()
        .flatten()
        .find_map(|name| Tz::from_str_insensitive(name.trim_start_matches(':')).ok());
    zone.filter(|zone| *zone != Tz::Etc__UTC).unwrap_or(Tz::UTC)
}
