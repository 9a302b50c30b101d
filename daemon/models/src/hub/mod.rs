//! Models by name: the Hugging Face hub, and the cache layout that its own clients use.

mod client;
mod download;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;

pub use self::download::Download;
use crate::fault::fault;
use crate::files::is_plain_name;

pub struct Repository {
    name: String,
    cache: PathBuf,
    /// Its folder in the cache, and in the cache's `.locks`.
    key: String,
}

impl Repository {
    pub fn named(name: &str) -> Result<Self> {
        if name.split('/').count() > 2 || !name.split('/').all(is_plain_name) || name.contains("--") {
            return Err(fault(
                "that is not a model's name",
                "Give OWNER/NAME on Hugging Face, or a folder's full path",
            ));
        }
        let cache = path_variable("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")));
        let cache = cache.ok_or_else(|| fault("there is no home folder to keep it in", "Set HF_HOME"))?;
        Ok(Self { name: name.into(), cache, key: format!("models--{}", name.replace('/', "--")) })
    }

    /// The folder of the last version that was fetched.
    pub fn cached(&self) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.path("refs", "main")).ok()?;
        Some(self.path("snapshots", commit.trim()))
    }

    fn path(&self, kind: &str, name: &str) -> PathBuf {
        self.cache.join(&self.key).join(kind).join(name)
    }
}

pub fn run<T>(download: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(download);
    // Dropping it would wait for a name lookup that was cancelled.
    runtime.shutdown_background();
    result
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

fn home() -> Option<PathBuf> {
    let caches = || path_variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path_variable("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}
