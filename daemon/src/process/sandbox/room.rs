//! What the sandboxed commands of one turn share: a temporary folder and, on Linux, their process ids and loopback.
//!
//! A process of its own holds these, on a lifeline like a keeper's, so they go even when the daemon is killed.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::Child;

use super::{Abilities, abilities, failed, system};
use crate::model::random_hex;
use crate::process::keeper::{self, Role};

pub struct Room {
    pub(super) abilities: Abilities,
    pub(super) temporary: PathBuf,
    pub(super) process: i32,
    host: Child,
    lifeline: UnixStream,
}

impl Room {
    pub async fn open() -> io::Result<Self> {
        let abilities = abilities()?.clone();
        let (mut lifeline, hosts_end) = keeper::lifeline()?;
        let role = Role::Host { abilities: abilities.clone(), parent: std::env::temp_dir() };
        let host = tokio::process::Command::from(role.command("")?)
            .stdin(OwnedFd::from(hosts_end))
            .stdout(Stdio::null())
            .spawn()?;
        let mut line = String::new();
        BufReader::new(&mut lifeline).read_line(&mut line).await?;
        let answer: Result<PathBuf, String> =
            serde_json::from_str(&line).map_err(|_| io::Error::other("the process that holds it was killed"))?;
        let process = host.id().unwrap_or_default().cast_signed();
        Ok(Self { abilities, temporary: answer.map_err(io::Error::other)?, process, host, lifeline })
    }

    /// Kills whatever is still inside, and returns when the folder is gone.
    pub async fn close(mut self) {
        let _ = self.lifeline.shutdown().await;
        // A huge folder may take longer, and its removal needs nobody to wait for it.
        let _ = tokio::time::timeout(keeper::PATIENCE, self.host.wait()).await;
    }
}

/// The holding process's own side.
pub fn host(abilities: &Abilities, parent: &Path) -> io::Result<()> {
    let answer = |answer: Result<&Path, String>| -> io::Result<()> {
        keeper::tell(format!("{}\n", serde_json::to_string(&answer)?).as_bytes());
        Ok(())
    };
    let (temporary, _lock) = match make_temporary(parent) {
        Ok(made) => made,
        Err(error) => return answer(Err(format!("cannot make a temporary folder in {}: {error}", parent.display()))),
    };
    let held = system::open_room(abilities).and_then(|vacate| {
        answer(Ok(&temporary))?;
        let _ = io::stdin().read(&mut [0]);
        vacate();
        Ok(())
    });
    remove(&temporary);
    held.or_else(|error| answer(Err(error.to_string())))
}

/// Each turn's folder is locked while it is in use, so an unlocked one is what a power cut left behind.
fn make_temporary(parent: &Path) -> io::Result<(PathBuf, File)> {
    let user = nix::unistd::geteuid();
    let all = parent.canonicalize()?.join(format!("tomo-turns-{user}"));
    tomo_protocol::create_private_dir(&all)?;
    let found = all.symlink_metadata()?;
    if !found.is_dir() || found.uid() != user.as_raw() || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not this user's alone; remove it", all.display())));
    }
    let one_at_a_time = File::open(&all)?;
    one_at_a_time.lock().map_err(failed("lock it"))?;
    for folder in fs::read_dir(&all)?.flatten().map(|entry| entry.path()) {
        if File::open(&folder).is_ok_and(|folder| folder.try_lock().is_ok()) {
            remove(&folder);
        }
    }
    let own = all.join(random_hex::<6>());
    tomo_protocol::create_private_dir(&own)?;
    let lock = File::open(&own)?;
    lock.lock()?;
    Ok((own, lock))
}

fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() {
        return;
    }
    // Some programs leave folders that may not be written to.
    let mut unvisited = vec![folder.to_owned()];
    while let Some(next) = unvisited.pop() {
        if next.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
            unvisited.extend(super::layout::children(&next));
        }
    }
    let _ = fs::remove_dir_all(folder);
}
