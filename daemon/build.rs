//! Linker settings that keep a quiet daemon small on Linux.
//!
//! The kernel maps a program's code 64 KiB or more at a time, so functions scattered among unused ones cost several times
//! their size in resident memory. `hot.ld` puts those that run side by side; `cargo bench -p tomo-tests --bench layout`
//! writes it from the linker's map. A stale list costs memory and nothing else.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=hot.ld");
    let variable = |name| std::env::var(name).unwrap_or_default();
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("PROFILE") != "release" {
        return;
    }
    let pass = |argument: &str| println!("cargo::rustc-link-arg-bins={argument}");
    pass(&format!("-T{}/hot.ld", variable("CARGO_MANIFEST_DIR")));
    pass("-Xlinker");
    pass(&format!("-Map={}/tomod.map", variable("OUT_DIR")));
    // The loader reads every relocation at start-up, and packed they are a megabyte less.
    if variable("HOST") == variable("TARGET") && glibc_minor_version() >= Some(36) {
        pass("-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_minor_version() -> Option<u32> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    str::from_utf8(&output.stdout).ok()?.trim().strip_prefix("glibc 2.")?.split('.').next()?.parse().ok()
}
