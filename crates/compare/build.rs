//! Records the compiler's version, since instruction counts from two compilers do not compare.

use std::{env, process::Command};

fn main() {
    let rustc = env::var_os("RUSTC").expect("Cargo names the compiler");
    let version = Command::new(rustc).arg("--version").output().expect("the compiler runs").stdout;
    println!("cargo::rustc-env=COHORTKIT_RUSTC={}", String::from_utf8_lossy(&version).trim());
    println!("cargo::rerun-if-changed=build.rs");
}
