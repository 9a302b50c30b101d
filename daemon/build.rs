//! Has the linker put the code that a quiet daemon runs side by side.
//!
//! The kernel maps a program's code 64 KiB at a time, so functions scattered among unused ones cost several times their
//! size in resident memory. `hot.ld` lists them, and `cargo bench -p tomo-tests --bench layout` writes it from the
//! linker's map. A stale list costs memory and nothing else.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=hot.ld");
    if let (Ok("linux"), Ok("release"), Ok(source), Ok(out)) =
        (var("CARGO_CFG_TARGET_OS").as_deref(), var("PROFILE").as_deref(), var("CARGO_MANIFEST_DIR"), var("OUT_DIR"))
    {
        for argument in ["-T", &format!("{source}/hot.ld"), "-Xlinker", &format!("-Map={out}/tomod.map")] {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}
