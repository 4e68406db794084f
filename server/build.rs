//! Builds the dashboard's wasm and embeds it with the other assets, so that plain cargo makes one
//! binary that needs no files beside it.

use anyhow::{Context, Result, ensure};
use precompress::Effort;
use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

const WASM: &str = "wasm32-unknown-unknown";
const INPUTS: [&str; 6] =
    ["app", "frontend", "style/forge.css", "public", "Cargo.toml", "Cargo.lock"];
/// With one of these set, no assets are built: cargo-leptos builds its own, and lints need none.
const SKIP_WHEN_SET: [&str; 2] = ["LEPTOS_BIN_DIR", "FORGE_SKIP_UI"];

fn main() -> Result<()> {
    let (root, out) = (
        PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join(".."),
        PathBuf::from(env::var("OUT_DIR")?),
    );
    for name in SKIP_WHEN_SET {
        println!("cargo::rerun-if-env-changed={name}");
    }
    for embedded in ["server/starter", "examples/workspace"] {
        println!("cargo::rerun-if-changed={}", root.join(embedded).display());
    }
    let mut assets = Vec::new();
    if SKIP_WHEN_SET.iter().all(|name| env::var_os(name).is_none()) {
        for input in INPUTS {
            println!("cargo::rerun-if-changed={}", root.join(input).display());
        }
        build_wasm(&root, &out)?;
        assets.extend([
            ("pkg/forge.js", out.join("forge.js")),
            ("pkg/forge.wasm", out.join("forge_bg.wasm")),
            ("pkg/forge.css", root.join("style/forge.css")),
            ("favicon.svg", root.join("public/favicon.svg")),
        ]);
    }
    let (mut table, mut digest) = (String::new(), DefaultHasher::new());
    for (name, file) in assets {
        let plain = fs::read(&file)?;
        plain.hash(&mut digest);
        let compressed = compress(&plain, &out.join(name.replace('/', "-")))?;
        table += &format!(
            "Asset {{ name: {name:?}, plain: include_bytes!({file:?}), compressed: {compressed} }},"
        );
    }
    println!("cargo::rustc-env=FORGE_BUILD={:016x}", digest.finish());
    Ok(fs::write(out.join("assets.rs"), format!("&[{table}]"))?)
}

/// Writes `plain` in each coding beside `file`, and returns the code that embeds them.
fn compress(plain: &[u8], file: &Path) -> Result<String> {
    let effort = if is_release() { Effort::Smallest } else { Effort::Quickest };
    let codings =
        [("br", precompress::brotli(plain, effort)?), ("gzip", precompress::gzip(plain, effort)?)];
    let mut code = String::new();
    for (coding, bytes) in codings {
        let file = file.with_added_extension(coding);
        fs::write(&file, bytes)?;
        code += &format!("({coding:?}, include_bytes!({file:?})),");
    }
    Ok(format!("[{code}]"))
}

fn is_release() -> bool {
    env::var("PROFILE").is_ok_and(|profile| profile == "release")
}

fn build_wasm(root: &Path, out: &Path) -> Result<()> {
    install_target()?;
    // The nested build needs a target folder of its own, since this build has locked the outer one.
    let target = out
        .ancestors()
        .find(|dir| dir.join(".rustc_info.json").exists() || dir.join("CACHEDIR.TAG").exists());
    let target = target.unwrap_or(out).join("front");
    let (profile, folder) =
        if is_release() { ("wasm-release", "wasm-release") } else { ("dev", "debug") };
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args([
            "build",
            "--locked",
            "-p",
            "frontend",
            "--lib",
            "--target",
            WASM,
            "--profile",
            profile,
        ])
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_BUILD_BUILD_DIR", &target)
        // The flags of the outer build are for another target.
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(status.success(), "the dashboard's wasm did not build");
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(target.join(WASM).join(folder).join("frontend.wasm"))
        .out_name("forge")
        .web(true)?
        .remove_name_section(true)
        .generate(out)
}

fn install_target() -> Result<()> {
    let output = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", WASM])
        .output()?;
    let libraries = PathBuf::from(String::from_utf8(output.stdout)?.trim());
    if !libraries.exists() {
        Command::new("rustup").args(["target", "add", WASM]).status().ok();
    }
    fs::metadata(libraries)
        .map(drop)
        .with_context(|| format!("run `rustup target add {WASM}` first"))
}
