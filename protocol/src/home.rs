//! Where the socket, the locks, the config and the logs are.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub const HOME_VARIABLE: &str = "TOMO_HOME";

/// What a socket address holds on macOS; Linux takes four bytes more.
const MAX_SOCKET_PATH_BYTES: usize = 103;

/// `$TOMO_HOME`, by default `~/.tomo`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    pub fn from_env() -> io::Result<Self> {
        let named = std::env::var_os(HOME_VARIABLE).filter(|path| !path.is_empty());
        let path = named.map_or_else(|| PathBuf::from("~/.tomo"), PathBuf::from);
        match path.strip_prefix("~") {
            Ok(rest) => {
                let no_home = || io::Error::other("this user has no home folder; set TOMO_HOME");
                Self::at(&std::env::home_dir().ok_or_else(no_home)?.join(rest))
            }
            Err(_) => Self::at(&path),
        }
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self(std::path::absolute(path)?.components().collect()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.yaml")
    }

    /// Which secrets are stored and where, with the values that no keyring holds.
    pub fn secrets(&self) -> PathBuf {
        self.0.join("secrets.json")
    }

    pub fn run(&self) -> PathBuf {
        self.0.join("run")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// The current log. The one before it has `.1` appended.
    pub fn log(&self) -> PathBuf {
        self.logs().join("tomod.log")
    }

    /// The daemon locks this file for as long as it lives, and writes its process id there.
    pub fn daemon_lock(&self) -> PathBuf {
        self.run().join("tomod.lock")
    }

    /// A client locks this file while it starts or replaces the daemon, so that many clients start one.
    pub fn start_lock(&self) -> PathBuf {
        self.run().join("start.lock")
    }

    /// In `run/` if that fits a socket address, else in a folder of this user's under `/tmp`.
    pub fn socket(&self) -> PathBuf {
        let usual = self.run().join("tomod.sock");
        if usual.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
            return usual;
        }
        // FNV-1a, because every release must find the same name and the standard hasher may change.
        let hash = self
            .0
            .as_os_str()
            .as_bytes()
            .iter()
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        PathBuf::from(format!("/tmp/tomo-{}/{hash:016x}.sock", nix::unistd::geteuid()))
    }
}

/// Makes a folder and its missing parents, for this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options that create a missing file for this user alone, and leave an existing one whole.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).create(true).mode(0o600);
    options
}
