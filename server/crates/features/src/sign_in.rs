//! The operator's password.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use boxed_macro::boxed;
use kernel::{Error, Kernel, Result};
use secrecy::{ExposeSecret, SecretString};
use std::{sync::Arc, time::Duration};
use store::{
    Db, SessionStore,
    locks::{self, Lock},
    notices::Notice,
    settings, sign_ins,
};

use tokio::{
    sync::{Mutex, Semaphore, watch},
    time::sleep,
};

pub const SIGN_IN_WINDOW: Duration = Duration::from_secs(300);
const TOO_MANY_ATTEMPTS: Error =
    Error::RateLimited("Too many wrong passwords. Wait five minutes, then try again.");
const ATTEMPTS_PER_ADDRESS: u32 = 5;
/// Each check takes memory and a connection, so the rest wait their turn. No limit refuses all
/// addresses together, since strangers could then lock the operator out.
const CHECKS_AT_ONCE: usize = 2;

const FORGEABLE_PACE: Duration = Duration::from_secs(1);
const PASSWORD: &str = "passwordHash";

pub struct SignIn {
    db: Db,
    checks: Semaphore,
    pace: Mutex<()>,
    endings: watch::Sender<()>,
}

#[boxed]
impl SignIn {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        let endings = watch::Sender::new(());
        let sender = endings.clone();
        kernel.bus.subscribe(move |notice| {
            if matches!(notice, Notice::Credentials | Notice::Gap) {
                sender.send_replace(());
            }
        });
        Arc::new(Self {
            db: kernel.db.clone(),
            endings,
            checks: Semaphore::new(CHECKS_AT_ONCE),
            pace: Mutex::default(),
        })
    }

    /// Changes whenever a session or a token may have ended, in any process.
    pub fn endings(&self) -> watch::Receiver<()> {
        self.endings.subscribe()
    }

    pub fn sessions(&self) -> SessionStore {
        SessionStore(self.db.clone())
    }

    /// Stores the hash of `chosen`, and signs everyone out if that changes the password. With none
    /// chosen and none stored, it makes one and returns it: that is the only time it is known.
    pub async fn set_up_password(
        &self,
        chosen: Option<SecretString>,
    ) -> Result<Option<SecretString>> {
        loop {
            let stored: Option<String> =
                settings::get(&mut *self.db.conn().await?, PASSWORD).await?;
            let made = (chosen.is_none() && stored.is_none()).then(make_password);
            let Some(password) = chosen.clone().or(made.clone()) else { return Ok(None) };
            if matches(password.clone(), stored.clone()).await {
                return Ok(None);
            }
            // The hash is made first, since on a busy machine it takes longer than a transaction
            // may stay idle.
            let hash = hash(password).await;
            let mut tx = self.db.begin().await?;
            locks::take(&mut tx, Lock::SignIn).await?;
            if settings::get(&mut tx, PASSWORD).await? == stored {
                settings::set(&mut tx, PASSWORD, &hash).await?;
                sign_ins::end_all_sessions(&mut tx).await?;
                tx.commit().await?;
                return Ok(made);
            }
        }
    }

    /// The attempt is counted before it is checked, so that many at once cannot pass the limit.
    /// An address that `may_be_forged` can be changed at will, so all such attempts share one pace.
    pub async fn check_password(
        &self,
        address: &str,
        may_be_forged: bool,
        password: SecretString,
    ) -> Result<bool> {
        let turn = self.checks.acquire().await;
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::SignIn).await?;
        let recent = sign_ins::recent_attempts(&mut tx, address, SIGN_IN_WINDOW).await?;
        if recent >= ATTEMPTS_PER_ADDRESS {
            return Err(TOO_MANY_ATTEMPTS);
        }
        sign_ins::record_attempt(&mut tx, address).await?;
        let stored = settings::get(&mut tx, PASSWORD).await?;
        tx.commit().await?;
        drop(turn);
        if may_be_forged {
            let _pace = self.pace.lock().await;
            sleep(FORGEABLE_PACE).await;
        }
        let _turn = self.checks.acquire().await;
        let is_right = matches(password, stored).await;
        if is_right {
            sign_ins::clear_attempts(&mut *self.db.conn().await?, address).await?;
        }
        Ok(is_right)
    }
}

/// Makes a password of about 120 random bits.
fn make_password() -> SecretString {
    uuid::Uuid::new_v4().simple().to_string().into()
}

async fn hash(password: SecretString) -> String {
    let hash = move || Argon2::default().hash_password(password.expose_secret().as_bytes());
    let hash = tokio::task::spawn_blocking(hash).await.expect("hashing does not panic");
    hash.expect("the default parameters are valid").to_string()
}

async fn matches(password: SecretString, stored: Option<String>) -> bool {
    let verify = move || {
        let hash = PasswordHash::new(&stored?).ok()?;
        Argon2::default().verify_password(password.expose_secret().as_bytes(), &hash).ok()
    };
    matches!(tokio::task::spawn_blocking(verify).await, Ok(Some(())))
}
