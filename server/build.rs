//! Tells cargo of the folders that the program embeds, and has a release linked small.

use std::{env, fs, io, path::PathBuf, process::Command};

/// The first merges functions whose code is the same. The second packs the table of addresses that
/// is read at each start. Not every linker and C library has them.
const SHRINKING: [&str; 2] = ["-Wl,--icf=all", "-Wl,-z,pack-relative-relocs"];

fn main() {
    println!("cargo::rerun-if-changed=starter");
    println!("cargo::rerun-if-changed=../examples/workspace");
    if variable("PROFILE") == "release" && variable("HOST") == variable("TARGET") {
        for flag in SHRINKING.into_iter().filter(|flag| works(flag).unwrap_or(false)) {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
}

/// Whether a program that is linked with this flag runs here.
fn works(flag: &str) -> io::Result<bool> {
    let program = PathBuf::from(variable("OUT_DIR")).join("probe");
    let source = program.with_extension("rs");
    fs::write(&source, "fn main() {}")?;
    let linker = env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}"));
    let linked = Command::new(variable("RUSTC"))
        .args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'))
        .args(linker)
        .arg(format!("-Clink-arg={flag}"))
        .args([&source, &"-o".into(), &program])
        .output()?;
    Ok(linked.status.success() && Command::new(program).output()?.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
