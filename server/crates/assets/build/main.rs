//! Builds the dashboard's files and embeds them, so that plain cargo makes one program that needs
//! no files beside it.

mod compress;
mod wasm;

use anyhow::Result;
use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

const INPUTS: [&str; 6] =
    ["app", "frontend", "style/forge.css", "public", "Cargo.toml", "Cargo.lock"];
/// With one of these set, no files are built: cargo-leptos builds its own, and lints need none.
const SKIP_WHEN_SET: [&str; 2] = ["LEPTOS_BIN_DIR", "FORGE_SKIP_UI"];

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../../..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let is_release = env::var("PROFILE")? == "release";
    for name in SKIP_WHEN_SET {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let mut built = wasm::Built::default();
    if SKIP_WHEN_SET.iter().all(|name| env::var_os(name).is_none()) {
        for input in INPUTS {
            println!("cargo::rerun-if-changed={}", root.join(input).display());
        }
        built = wasm::build(&root, &out, is_release)?;
        built.files.extend([root.join("style/forge.css"), root.join("public/favicon.svg")]);
    }
    let (mut files, mut digest) = (String::new(), DefaultHasher::new());
    for file in built.files {
        let (name, plain) = (file.file_name().unwrap_or_default(), fs::read(&file)?);
        plain.hash(&mut digest);
        let copy = out.join(name);
        let brotli = embed(&copy, "br", &compress::brotli(&plain, is_release)?)?;
        let gzip = embed(&copy, "gz", &compress::gzip(&plain, is_release)?)?;
        files += &format!("File {{ name: {name:?}, brotli: {brotli}, gzip: {gzip} }},");
    }
    let parts = built.parts.iter().map(|(part, files)| format!("({part:?}, &{files:?}),"));
    fs::write(out.join("files.rs"), format!("&[{files}]"))?;
    fs::write(out.join("parts.rs"), format!("&[{}]", String::from_iter(parts)))?;
    println!("cargo::rustc-env=FORGE_BUILD={:016x}", digest.finish());
    Ok(())
}

/// Writes the bytes beside `file`, and returns the code that embeds them.
fn embed(file: &Path, extension: &str, bytes: &[u8]) -> Result<String> {
    let file = file.with_added_extension(extension);
    fs::write(&file, bytes)?;
    Ok(format!("include_bytes!({file:?})"))
}
