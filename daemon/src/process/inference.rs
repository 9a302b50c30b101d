//! Starting `tomo-models`.

use std::io;
use std::process::Stdio;

use tokio::process::{ChildStdin, ChildStdout, Command};
use tomo_protocol::Variables;

use crate::model::Env;

const PROGRAM: &str = "tomo-models";

/// The only variables that it gets: those that a download needs, and the number of threads.
pub fn inference_variables(env: &Env) -> Variables {
    let is_needed = |name: &str| {
        ["HOME", "XDG_CACHE_HOME", "RAYON_NUM_THREADS"].contains(&name)
            || name.starts_with("HF_")
            || name.starts_with("SSL_CERT_")
            || name.to_lowercase().ends_with("_proxy")
    };
    env.iter().filter(|(name, _)| is_needed(name)).map(|(name, value)| (name.into(), value.into())).collect()
}

/// It leaves when its stdin closes, so it cannot outlive the daemon.
pub fn spawn_inference(variables: &Variables) -> io::Result<(ChildStdin, ChildStdout)> {
    let program = std::env::current_exe()?.with_file_name(PROGRAM);
    let mut command = Command::new(&program);
    command.env_clear().envs(variables).process_group(0);
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = spawned.map_err(|error| {
        io::Error::other(format!("cannot start {}: {error}; install it beside tomod", program.display()))
    })?;
    let pipes = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    tokio::spawn(async move {
        if let Some(status) = child.wait().await.ok().filter(|status| !status.success()) {
            tracing::warn!("{PROGRAM} ended with {status}");
        }
    });
    Ok(pipes)
}
