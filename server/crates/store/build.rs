//! Tells cargo what sqlx's macros read, since they cannot tell it themselves.

/// Only prepare.sh sets this.
const DATABASE: &str = "FORGE_PREPARE_DB_URL";

fn main() {
    println!("cargo::rerun-if-changed=../../../migrations");
    println!("cargo::rerun-if-changed=.sqlx");
    println!("cargo::rerun-if-env-changed={DATABASE}");
    // Any other build reads `.sqlx`, even where DATABASE_URL is set.
    match std::env::var(DATABASE) {
        Ok(url) => println!("cargo::rustc-env=DATABASE_URL={url}"),
        Err(_) => println!("cargo::rustc-env=SQLX_OFFLINE=true"),
    }
}
