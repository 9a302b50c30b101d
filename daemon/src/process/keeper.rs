//! The process between the daemon and a command. It outlives a killed daemon just long enough to end the command.
//!
//! Its stdin is the lifeline. It writes two big-endian numbers there: the shell's process id (or minus an errno), then
//! the shell's exit code (or minus a signal).

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::Pid;

use super::tree;

/// The name under which this program acts as a keeper.
pub const KEEPER_NAME: &str = "tomo-keeper";

/// How long processes have between TERM and KILL.
const GRACE: Duration = Duration::from_millis(500);

/// How long ending a job may take in all.
pub const PATIENCE: Duration = Duration::from_secs(3);

pub fn keep(command: &OsStr) -> ExitCode {
    // Without a terminal, nothing can prompt on the daemon's or be hit by its Ctrl+C.
    let _ = nix::unistd::setsid();
    #[cfg(target_os = "linux")]
    {
        // Orphans come to this process instead of init, so leaving the group or the session is no escape.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let _ = nix::sys::prctl::set_name(c"tomo-keeper");
    }
    let shell = match start(command) {
        Ok(shell) => shell,
        Err(error) => {
            report(-error.raw_os_error().unwrap_or_default());
            return ExitCode::SUCCESS;
        }
    };
    report(shell.as_raw());
    let ending = std::thread::spawn(move || {
        let _ = io::stdin().read(&mut [0]);
        end_all(shell);
    });
    loop {
        match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid == shell => report(code),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == shell => report(-(signal as i32)),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(_) => break,
        }
    }
    // Only Linux hands over orphans. Elsewhere the group may live on with no child here to wait for.
    if !cfg!(target_os = "linux") && killpg(shell, None).is_ok() {
        let _ = ending.join();
    }
    ExitCode::SUCCESS
}

fn start(command: &OsStr) -> io::Result<Pid> {
    let shell = Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "bash" })
        .arg0("bash")
        .args([OsStr::new("-c"), OsStr::new("--"), command])
        .process_group(0)
        .stdin(Stdio::null())
        .stderr(io::stdout().as_fd().try_clone_to_owned()?)
        .spawn()?;
    Ok(Pid::from_raw(shell.id().cast_signed()))
}

fn report(number: i32) {
    // If the daemon is gone, the other thread is already ending the command.
    let _ = nix::unistd::write(io::stdin(), &number.to_be_bytes());
}

/// The main thread exits as soon as nothing is left, which cuts this short.
fn end_all(group: Pid) {
    let began = Instant::now();
    let signal_all = |signal| {
        let descendants = tree::descendants(Pid::this());
        descendants.iter().for_each(|pid| _ = kill(*pid, signal));
        !descendants.is_empty() || !cfg!(target_os = "linux") && killpg(group, signal).is_ok()
    };
    signal_all(Signal::SIGTERM);
    std::thread::sleep(GRACE);
    while signal_all(Signal::SIGKILL) {
        if began.elapsed() > PATIENCE {
            // What is left belongs to another user, or is stuck in the kernel.
            std::process::exit(1);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
