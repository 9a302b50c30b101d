//! The only place that starts processes.
//!
//! Each command runs under a keeper: this same program, holding one end of a socket whose other end is the daemon's.
//! When that end closes, by a timeout, a cancel or the daemon's death, the keeper ends everything that the command began.

mod environment;
pub mod git;
mod inference;
mod keeper;
mod tree;

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub use inference::spawn_inference;
pub use keeper::{KEEPER_NAME, keep};
pub use tree::descends_from_this_process;

use crate::gate::Permit;
use crate::model::{Env, Secret};

/// The commands of one turn, with whatever they left running.
#[derive(Default)]
pub struct Jobs {
    stop: CancellationToken,
    minders: TaskTracker,
}

/// One command. If it is dropped before its shell has exited, its processes are ended.
pub struct Job {
    exit: oneshot::Receiver<io::Result<Exit>>,
    stop: Option<DropGuard>,
    minder: tokio::task::JoinHandle<()>,
}

/// How a shell ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Jobs {
    /// Starts the permitted command with closed stdin. The pipe carries its stdout and stderr, interleaved as written.
    pub fn spawn(
        &self,
        permit: &Permit,
        cwd: &Path,
        env: &Env,
        credential: &Secret,
    ) -> io::Result<(Job, pipe::Receiver)> {
        let (lifeline, keepers_end) = std::os::unix::net::UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        let lifeline = UnixStream::from_std(lifeline)?;
        let (output, commands_end) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(output.into())?;
        let keeper = tokio::process::Command::new(own_program()?)
            .arg0(KEEPER_NAME)
            .arg(&permit.command()?.0.text)
            .current_dir(cwd)
            .env_clear()
            .envs(environment::for_commands(env))
            .env(tomo_protocol::TURN_CREDENTIAL_VARIABLE, credential.reveal())
            .stdin(OwnedFd::from(keepers_end))
            .stdout(commands_end)
            .stderr(Stdio::null())
            .spawn()?;
        let ((report, exit), stop) = (oneshot::channel(), self.stop.child_token());
        let minder = self.minders.spawn(mind(keeper, lifeline, report, stop.clone()));
        Ok((Job { exit, stop: Some(stop.drop_guard()), minder }, output))
    }

    /// Whether every process has gone by itself, or does within `patience`.
    pub async fn is_idle_within(&self, patience: std::time::Duration) -> bool {
        self.minders.close();
        tokio::time::timeout(patience, self.minders.wait()).await.is_ok()
    }

    /// Ends every process, and returns when they are gone.
    pub async fn end(&self) {
        self.stop.cancel();
        self.minders.close();
        self.minders.wait().await;
    }
}

impl Job {
    /// Waits for the shell, and leaves alone what it put in the background. Call it once.
    pub async fn shell_exit(&mut self) -> io::Result<Exit> {
        let exit = (&mut self.exit).await.map_err(io::Error::other)??;
        self.stop.take().map(DropGuard::disarm);
        Ok(exit)
    }

    /// Ends the processes of a command whose shell has not exited, and returns when they are gone.
    pub async fn end(self) {
        drop(self.stop);
        let _ = self.minder.await;
    }
}

/// Whether this kernel can sandbox a command.
pub fn can_confine() -> bool {
    false
}

/// On Linux this very build, even after an upgrade has replaced the file.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Stays with a keeper until it has exited.
async fn mind(
    mut keeper: Child,
    mut lifeline: UnixStream,
    report: oneshot::Sender<io::Result<Exit>>,
    stop: CancellationToken,
) {
    let mut group = None;
    stop.run_until_cancelled(async {
        let _ = report.send(listen(&mut lifeline, &mut group).await);
        keeper.wait().await
    })
    .await;
    drop(lifeline);
    if !matches!(tokio::time::timeout(keeper::PATIENCE, keeper.wait()).await, Ok(Ok(status)) if status.success()) {
        // The command stopped or killed its keeper, so the group is all that can still be reached.
        let _ = group.map(|group| killpg(group, Signal::SIGKILL));
        let _ = keeper.kill().await;
    }
}

async fn listen(lifeline: &mut UnixStream, group: &mut Option<Pid>) -> io::Result<Exit> {
    let lost = |_| io::Error::other("the process that watches the command was killed");
    match lifeline.read_i32().await.map_err(lost)? {
        errno @ ..=0 => {
            return Err(io::Error::other(format!("bash could not start: {}", io::Error::from_raw_os_error(-errno))));
        }
        shell => *group = Some(Pid::from_raw(shell)),
    }
    let status = lifeline.read_i32().await.map_err(lost)?;
    Ok(if status < 0 { Exit::Signal(-status) } else { Exit::Code(status) })
}
