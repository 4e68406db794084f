//! Makes tokens, and encrypts the credentials that Forge stores.

use chacha20poly1305::{
    AeadCore, KeyInit, XChaCha20Poly1305, XNonce,
    aead::{Aead, OsRng},
};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use uuid::Uuid;

const NONCE_BYTES: usize = 24;

#[derive(Clone)]
pub struct Cipher(XChaCha20Poly1305);

impl Cipher {
    pub fn new(key: &SecretString) -> Self {
        Self(XChaCha20Poly1305::new(&Sha256::digest(key.expose_secret()).0.into()))
    }

    /// A number that tells this key from others, and gives nothing of it away.
    pub fn id(&self) -> i32 {
        let sealed = self.0.encrypt(&XNonce::default(), &[][..]).expect("nothing is not too long");
        i32::from_be_bytes([sealed[0] >> 1, sealed[1], sealed[2], sealed[3]])
    }

    pub fn seal(&self, secret: &[u8]) -> String {
        let nonce = XChaCha20Poly1305::generate_nonce(OsRng);
        let sealed = self.0.encrypt(&nonce, secret).expect("only over 256 GiB would fail");
        hex::encode([&nonce[..], &sealed].concat())
    }

    /// Returns None if the value was sealed with another key.
    pub fn unseal(&self, sealed: &str) -> Option<Vec<u8>> {
        let bytes = hex::decode(sealed).ok()?;
        let (nonce, secret) = bytes.split_at_checked(NONCE_BYTES)?;
        self.0.decrypt(XNonce::from_slice(nonce), secret).ok()
    }
}

/// Makes a token. With 244 random bits there is nothing to guess.
pub fn new_token() -> String {
    format!("forge_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}
