//! Compiles the dashboard to wasm, splits it into parts, and makes the scripts that load them.

use anyhow::{Context, Result, anyhow, ensure};
use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use wasm_bindgen_cli_support::Bindgen;
use wasm_split_cli_support::{Options, transform};

const TARGET: &str = "wasm32-unknown-unknown";

#[derive(Default)]
pub struct Built {
    pub files: Vec<PathBuf>,
    /// The names of the files that each part needs. Parts may share a file.
    pub parts: BTreeMap<String, Vec<String>>,
}

pub fn build(root: &Path, out: &Path, is_release: bool) -> Result<Built> {
    let whole = fs::read(compile(root, out, is_release)?)?;
    let main = out.join("main.wasm");
    let mut options = Options::new(&whole);
    (options.output_dir, options.main_out_path) = (out, &main);
    (options.link_name, options.main_module) = ("./parts.js", "./forge.js");
    let split = transform(options).map_err(|error| anyhow!("{error:#}"))?;
    Bindgen::new()
        .input_path(&main)
        .out_name("forge")
        .web(true)?
        .keep_lld_exports(true)
        .demangle(false)
        .remove_name_section(true)
        .generate(out)?;
    let mut files = split.split_modules;
    files.iter().try_for_each(|file| pack(file))?;
    files.extend(["forge.js", "parts.js", "forge_bg.wasm"].map(|name| out.join(name)));
    let file_names = |stems: Vec<String>| stems.into_iter().map(|stem| stem + ".wasm").collect();
    let parts = split.prefetch_map.into_iter().map(|(part, stems)| (part, file_names(stems)));
    Ok(Built { files, parts: parts.collect() })
}

/// Writes a part again without its functions' names, and without the padding that the linker has
/// left for relocations. wasm-bindgen does the same for the main file.
fn pack(file: &Path) -> Result<()> {
    walrus::ModuleConfig::new().generate_name_section(false).parse_file(file)?.emit_wasm_file(file)
}

fn compile(root: &Path, out: &Path, is_release: bool) -> Result<PathBuf> {
    install_target()?;
    // The nested build needs a target folder of its own, since this build has locked the outer one.
    let target = out
        .ancestors()
        .find(|dir| dir.join(".rustc_info.json").exists() || dir.join("CACHEDIR.TAG").exists());
    let target = target.unwrap_or(out).join("front");
    let (profile, folder) =
        if is_release { ("wasm-release", "wasm-release") } else { ("dev", "debug") };
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args(["rustc", "--locked", "-p", "frontend", "--lib", "--features", "split"])
        .args(["--target", TARGET, "--profile", profile])
        // The splitter learns from the relocations which code each part needs.
        .args(["--", "-Clink-arg=--emit-relocs"])
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_BUILD_BUILD_DIR", &target)
        // The flags of the outer build are for another target.
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        // It ends in steps that use one core, so it does not wait its turn among the outer jobs.
        .env_remove("CARGO_MAKEFLAGS")
        .env("CARGO_BUILD_JOBS", env::var("NUM_JOBS")?)
        .status()?;
    ensure!(status.success(), "the dashboard's wasm did not build");
    Ok(target.join(TARGET).join(folder).join("frontend.wasm"))
}

fn install_target() -> Result<()> {
    let output = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    let libraries = PathBuf::from(String::from_utf8(output.stdout)?.trim());
    if !libraries.exists() {
        Command::new("rustup").args(["target", "add", TARGET]).status().ok();
    }
    fs::metadata(libraries)
        .map(drop)
        .with_context(|| format!("run `rustup target add {TARGET}` first"))
}
