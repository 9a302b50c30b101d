//! Finding programs and files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// `tomo` or `tomod`, from the same profile as the running test or benchmark.
pub fn binary(name: &str) -> PathBuf {
    let path = env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    assert!(
        path.exists(),
        "{path:?} is missing; run `cargo test --workspace`, or `cargo build --release` to benchmark"
    );
    path
}

/// An outside program. A missing one fails the test with the hint.
pub fn installed(program: &str, hint: &str) -> PathBuf {
    let found = env::split_paths(&search_path()).map(|folder| folder.join(program)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{program} is not on PATH. {hint}."))
}

/// Everything below a folder, folders included.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| files_under(&path).into_iter().chain([path])).collect()
}

/// The toolchain's own folder comes first, because rustup's proxies do not work under a scratch `$HOME`.
pub fn search_path() -> OsString {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().to_owned();
    env::join_paths([toolchain].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap()
}
