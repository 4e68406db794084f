//! The dashboard's files. They are built in a crate of their own, because cargo then starts on them
//! before it starts on the dashboard's server side, and the two are compiled side by side.

pub struct File {
    pub name: &'static str,
    pub brotli: &'static [u8],
    pub gzip: &'static [u8],
}

/// This is empty under cargo-leptos, which builds and keeps the files itself.
pub static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// Each part of the dashboard that is loaded only when a page needs it, with its files' names.
pub static PARTS: &[(&str, &[&str])] = include!(concat!(env!("OUT_DIR"), "/parts.rs"));

/// A digest of the files.
pub const BUILD: &str = env!("FORGE_BUILD");
