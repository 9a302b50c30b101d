//! A turn's own users, process ids, IPC and loopback. Its commands see each other there, and nothing else.

use std::fs::{self, File};
use std::io::{self, Read, Write};

use nix::errno::Errno;
use nix::libc;
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, getegid, geteuid};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::failed;

/// Moves this process into new namespaces, and returns the first process there. When that one dies, all others do.
pub fn create() -> io::Result<Pid> {
    separate()?;
    if let Some(first) = fork()? {
        return Ok(first);
    }
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    let orphan_ended = SigSet::from(Signal::SIGCHLD);
    let _ = orphan_ended.thread_block();
    loop {
        while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status != WaitStatus::StillAlive) {}
        let _ = orphan_ended.wait();
    }
}

pub fn destroy(first: Pid) {
    let _ = kill(first, Signal::SIGKILL);
    succeeded(first);
}

/// Joins the namespaces of the process `room`. Only a child can take the new process ids, so only a child returns.
pub fn enter(room: i32, has_network: bool) -> io::Result<()> {
    let kinds = ["user", "pid_for_children", "ipc"].into_iter().chain((!has_network).then_some("net"));
    let join = || {
        let namespaces: io::Result<Vec<_>> = kinds.map(|kind| File::open(format!("/proc/{room}/ns/{kind}"))).collect();
        namespaces?.iter().try_for_each(|namespace| io::Result::Ok(setns(namespace, CloneFlags::empty())?))
    };
    join().map_err(failed("join the turn's namespaces"))?;
    if let Some(keeper) = fork()? {
        std::process::exit(i32::from(!succeeded(keeper)));
    }
    Ok(())
}

/// Runs `trial` in namespaces of its own. Some systems hand them out but allow nothing in them.
pub fn try_out(trial: fn() -> io::Result<()>) -> io::Result<()> {
    separate()?;
    let (mut reader, mut writer) = io::pipe()?;
    let Some(child) = fork()? else {
        let told = trial().inspect_err(|error| _ = write!(writer, "{error}"));
        std::process::exit(i32::from(told.is_err()));
    };
    drop(writer);
    let mut why = String::new();
    reader.read_to_string(&mut why)?;
    if succeeded(child) { Ok(()) } else { Err(io::Error::other(why)) }
}

fn separate() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    let kinds = CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC;
    unshare(kinds | CloneFlags::CLONE_NEWNET).map_err(failed("make a user namespace"))?;
    let maps = [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    for (file, text) in maps {
        fs::write(format!("/proc/self/{file}"), text).map_err(failed("use a user namespace"))?;
    }
    raise_loopback().map_err(failed("use a network namespace"))
}

fn raise_loopback() -> io::Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    let (up, flags) = (libc::IFF_UP.to_ne_bytes(), (libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16);
    let header = [&32_u32.to_ne_bytes()[..], &libc::RTM_NEWLINK.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]].concat();
    let request = [&header[..], &[0; 4], &LOOPBACK_INDEX.to_ne_bytes(), &up, &up].concat();
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    rustix::net::send(&socket, &request, SendFlags::empty())?;
    // A header, then minus an errno.
    let mut answer = [0; 20];
    rustix::net::recv(&socket, &mut answer, RecvFlags::empty())?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(-errno)),
    }
}

/// The child's id, or `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: each caller has just entered a user namespace, which the kernel allows only a process with one thread.
    #[allow(unsafe_code)]
    match unsafe { nix::unistd::fork() }.map_err(failed("start a process"))? {
        ForkResult::Parent { child } => Ok(Some(child)),
        ForkResult::Child => Ok(None),
    }
}

fn succeeded(child: Pid) -> bool {
    loop {
        match waitpid(child, None) {
            Err(Errno::EINTR) => {}
            status => return status == Ok(WaitStatus::Exited(child, 0)),
        }
    }
}
