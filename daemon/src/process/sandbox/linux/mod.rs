//! Confining a command on Linux: namespaces where the kernel gives them, then Landlock and seccomp.

mod access;
mod calls;
mod mounts;
mod namespaces;

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::{getpid, getppid};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use super::layout::Layout;
use super::{Abilities, Order, failed, has_network};
use crate::config::Sandbox;

/// Changes this process for good.
pub fn try_out() -> Abilities {
    let no_namespaces = namespaces::try_out(mounts::try_out).err().map(|error| error.to_string());
    let mut abilities = Abilities { unable: None, no_namespaces, landlock: access::version() };
    let filtered = calls::filters(&abilities, false, &[]).and_then(|filters| calls::apply(&filters));
    abilities.unable = match (filtered, abilities.landlock, &abilities.no_namespaces) {
        (Err(error), ..) => Some(format!("this kernel takes no seccomp filter ({error})")),
        (_, 0, _) => Some("this kernel has no Landlock, or it is turned off".into()),
        (_, ..3, Some(why)) => {
            Some(format!("this kernel's Landlock cannot stop a command from emptying a key file, and tomo {why}"))
        }
        _ => None,
    };
    abilities
}

/// Returns what kills everything inside.
pub fn open_room(abilities: &Abilities) -> io::Result<impl FnOnce()> {
    let first = abilities.has_namespaces().then(namespaces::create).transpose()?;
    Ok(move || first.into_iter().for_each(namespaces::destroy))
}

/// A command that runs `shell` confined. With namespaces, only a child of this process returns, inside them.
pub fn confined(order: &Order, shell: &str) -> io::Result<Command> {
    let abilities = &order.abilities;
    if abilities.has_namespaces() {
        namespaces::enter(order.room, has_network(order.profile))?;
    }
    let layout = Layout::of(order);
    let mut spared = vec![getpid().as_raw()];
    let mut own_devices = Vec::new();
    if abilities.has_namespaces() {
        own_devices = mounts::arrange(&layout, &order.places.cwd)?;
    } else {
        spared.extend([getppid().as_raw(), order.room]);
    }
    // Landlock's first version forbids moving a file to another folder, which breaks builds. The mounts hold alone there.
    let needs_landlock = abilities.landlock > 1 || order.profile == Sandbox::Restricted || !abilities.has_namespaces();
    let rules = needs_landlock.then(|| access::rules(&layout, abilities, &own_devices));
    let mut rules = rules.transpose().map_err(failed("make the Landlock rules"))?;
    let filters = calls::filters(abilities, layout.has_network, &spared)?;
    close_fds::set_fds_cloexec(3, &[]);

    let restrict = move || {
        let none = CapabilitySet::empty();
        // With no_new_privs not even root gets a capability back from exec.
        nix::sys::prctl::set_no_new_privs()?;
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        rules.take().map_or(Ok(()), access::apply)?;
        calls::apply(&filters)
    };
    let mut command = Command::new(shell);
    // The keeper itself stays outside the rules, which is what keeps the command from tracing it.
    // SAFETY: the keeper has one thread until the shell has started, so its child holds no lock of another's.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(restrict)
    };
    Ok(command)
}
