//! The build caches that `dev` may write. None is on anyone's `PATH`, and none holds a tool's config.

use std::env;
use std::path::{Path, PathBuf};

use crate::model::files;

/// Variables of tools that fail without a cache to write, even offline. Outside `dev` they get a temporary one.
pub const NEEDED_OFFLINE: [&str; 3] = ["npm_config_cache", "GOCACHE", "UV_CACHE_DIR"];

const USER_CACHE: &str = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };

/// The program, the variable that moves its folder, that folder under the home folder, and the cache inside it.
const CACHES: &[(&str, &str, &str, &str)] = &[
    ("cargo", "CARGO_HOME", ".cargo", "registry"),
    ("cargo", "CARGO_HOME", ".cargo", "git"),
    ("npm", "", ".npm", ""),
    ("yarn", "XDG_CACHE_HOME", USER_CACHE, "yarn"),
    ("yarn", "", ".yarn", "berry/cache"),
    ("pnpm", "XDG_CACHE_HOME", USER_CACHE, "pnpm"),
    ("pnpm", "XDG_DATA_HOME", ".local/share", "pnpm/store"),
    ("bun", "", ".bun", "install/cache"),
    ("python3", "XDG_CACHE_HOME", USER_CACHE, "pip"),
    ("uv", "XDG_CACHE_HOME", ".cache", "uv"),
    ("go", "GOCACHE", if cfg!(target_os = "macos") { "Library/Caches/go-build" } else { ".cache/go-build" }, ""),
    ("go", "GOMODCACHE", "go/pkg/mod", ""),
    ("go", "GOPATH", "go", "pkg/sumdb"),
    ("mvn", "", ".m2", "repository"),
    ("gradle", "GRADLE_USER_HOME", ".gradle", "caches"),
    ("ccache", "XDG_CACHE_HOME", USER_CACHE, "ccache"),
];

/// Makes the missing caches of installed programs, since a command could not.
pub fn prepare(home: &Path) -> Vec<PathBuf> {
    let named = |variable: &str| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let search = env::var_os("PATH").unwrap_or_default();
    let is_installed = |program: &str| env::split_paths(&search).any(|folder| folder.join(program).exists());
    let caches = CACHES.iter().map(|(program, variable, usual, cache)| {
        (*program, named(variable).unwrap_or_else(|| home.join(usual)).join(cache))
    });
    caches
        .chain(named("CARGO_TARGET_DIR").map(|folder| ("cargo", folder)))
        .filter(|(program, cache)| cache.is_dir() || is_installed(program) && std::fs::create_dir_all(cache).is_ok())
        .filter_map(|(_, cache)| files::resolve(&cache).ok())
        .collect()
}

/// Whether a message speaks of one of these caches in its usual place.
pub fn is_named_in(line: &str) -> bool {
    CACHES.iter().any(|(_, _, usual, cache)| line.contains(&format!("/{usual}/{cache}")))
}
