//! What this kernel lets tomo enforce, found by trying it once in a process of its own.

use std::io::{self, Write};
use std::process::Stdio;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{failed, system};
use crate::process::keeper::Role;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Abilities {
    /// Why no command can be confined here.
    pub unable: Option<String>,
    /// Why a command cannot have namespaces of its own. Linux only.
    pub no_namespaces: Option<String>,
    /// Landlock's ABI version, or 0.
    pub landlock: u8,
}

impl Abilities {
    pub fn has_namespaces(&self) -> bool {
        cfg!(target_os = "linux") && self.no_namespaces.is_none()
    }

    /// Whether Landlock can keep signals and abstract sockets inside a sandbox.
    pub fn scopes_signals(&self) -> bool {
        self.landlock >= 6
    }

    /// Whether Landlock can tell a command's own Unix sockets from everyone else's.
    pub fn scopes_sockets(&self) -> bool {
        self.landlock >= 9
    }
}

/// An error means that the trial itself could not be run, so the next call tries again.
pub fn abilities() -> io::Result<&'static Abilities> {
    static FOUND: OnceLock<Abilities> = OnceLock::new();
    if let Some(found) = FOUND.get() {
        return Ok(found);
    }
    let output = Role::Probe.command("")?.stdin(Stdio::null()).output().map_err(failed("try the sandbox"))?;
    let found = serde_json::from_slice(&output.stdout)
        .map_err(|_| io::Error::other(format!("the sandbox's trial ended with {}", output.status)))?;
    Ok(FOUND.get_or_init(|| found))
}

/// Whether this kernel can sandbox a command. A trial that could not be run counts as yes: the command then fails to
/// start, where a no would let it run unconfined.
pub fn can_confine() -> bool {
    abilities().map_or(true, |abilities| abilities.unable.is_none())
}

/// The trial's own side.
pub fn report_abilities() -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(&system::try_out())?)
}
