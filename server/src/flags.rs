//! The settings as raw text, from flags or the environment. `settings` parses them.

use clap::Args;

/// Each setting is plain text, so that an empty one can count as not set.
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
    /// Addresses or networks of the proxies in front of Forge, with commas between
    #[arg(long, global = true, env = "FORGE_TRUSTED_PROXIES")]
    pub trusted_proxies: Option<String>,
    /// The Forge that a command asks [default: the one that serves from the data folder]
    #[arg(long, global = true, env = "FORGE_URL", hide_env_values = true)]
    pub url: Option<String>,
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
    /// A LibreChat API key, for synchronous runs
    #[arg(long, global = true, env = "LIBRECHAT_API_KEY", hide_env_values = true)]
    pub librechat_api_key: Option<String>,
    /// Conversations at once, across all Forge processes [default: 2]
    #[arg(long, global = true, env = "LIBRECHAT_MAX_CONCURRENT")]
    pub librechat_max_concurrent: Option<String>,
    /// An OpenAI-compatible server for the model runtime, such as http://localhost:1234/v1
    #[arg(long, global = true, env = "OPENAI_API_BASE", hide_env_values = true)]
    pub openai_api_base: Option<String>,
    /// That server's key
    #[arg(long, global = true, env = "OPENAI_API_KEY", hide_env_values = true)]
    pub openai_api_key: Option<String>,
    /// The model for agents that name none [default: the one that the server has loaded]
    #[arg(long, global = true, env = "OPENAI_MODEL_NAME")]
    pub openai_model_name: Option<String>,
    /// A folder or a git URL, with your projects, skills and agent files
    #[arg(long, global = true, env = "FORGE_WORKSPACE", hide_env_values = true)]
    pub workspace: Option<String>,
    /// Branch of the git URL [default: its default branch]
    #[arg(long, global = true, env = "FORGE_GIT_BRANCH")]
    pub git_branch: Option<String>,
    /// Token that may pull from and push to an https git URL
    #[arg(long, global = true, env = "FORGE_GIT_TOKEN", hide_env_values = true)]
    pub git_token: Option<String>,
    /// You, in commits, as a name or as Name <email> [default: a local repository's user, or Forge]
    #[arg(long, global = true, env = "FORGE_GIT_AUTHOR")]
    pub git_author: Option<String>,
    /// Webhook that alerts are sent to
    #[arg(long, global = true, env = "FORGE_ALERT_URL", hide_env_values = true)]
    pub alert_url: Option<String>,
    /// json, slack, discord or ntfy [default: told by the webhook's address]
    #[arg(long, global = true, env = "FORGE_ALERT_FORMAT")]
    pub alert_format: Option<String>,
    /// Address that Forge calls every minute while it is well
    #[arg(long, global = true, env = "FORGE_HEARTBEAT_URL", hide_env_values = true)]
    pub heartbeat_url: Option<String>,
    /// Hosts that a plan may call, with commas between [default: those in agents' files]
    #[arg(long, global = true, env = "FORGE_AGENT_HOSTS")]
    pub agent_hosts: Option<String>,
    /// Hosts that a plan may send each secret to, as SECRET_NAME=host, with commas between
    #[arg(long, global = true, env = "FORGE_SECRET_HOSTS")]
    pub secret_hosts: Option<String>,
    /// How often one run of a plan may be replanned [default: 3]
    #[arg(long, global = true, env = "MAX_REPLANS")]
    pub max_replans: Option<String>,
    /// Folder for what each step of a plan is sent and gives [default: none is kept]
    #[arg(long, global = true, env = "TRAJECTORY_DIR")]
    pub trajectory_dir: Option<String>,
    /// text or json [default: text]
    #[arg(long, global = true, env = "FORGE_LOG_FORMAT")]
    pub log_format: Option<String>,
    /// Folder with the programs for the private Postgres [default: the usual places]
    #[arg(long, global = true, env = "FORGE_POSTGRES_BIN")]
    pub postgres_bin: Option<String>,
    /// Where to download Postgres from if it is not installed
    #[arg(long, global = true, env = "FORGE_POSTGRES_MIRROR", hide_env_values = true)]
    pub postgres_mirror: Option<String>,
}
