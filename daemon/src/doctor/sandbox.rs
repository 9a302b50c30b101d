//! What the sandbox does not enforce on this machine, and how to get it.

use tomo_protocol::{Check, Health};

use crate::config::Sandbox;
use crate::process::{Abilities, abilities};

const UNCONFINED: &str = "a command that you allow runs with all of your access";
const NAMESPACE_FIX: &str = "allow unprivileged user namespaces: on Ubuntu give tomod an AppArmor profile with `userns,`; \
    elsewhere set the sysctl user.max_user_namespaces above 0, or let the container make them; then run `tomo daemon restart`";
const KERNEL_FIX: &str = "use Linux 6.2 or later with seccomp, and with `landlock` in its lsm= list";

pub fn report(profile: Sandbox) -> Check {
    let warn = |detail: String, fix: Option<&str>| super::check("sandbox", Health::Warn, detail, fix);
    if profile == Sandbox::None {
        return warn(format!("turned off: {UNCONFINED}"), Some("run `tomo config set sandbox standard`"));
    }
    let abilities = match abilities() {
        Ok(abilities) => abilities,
        Err(error) => return warn(format!("no command can start: {error}"), Some("run `tomo daemon restart`")),
    };
    let version = abilities.landlock;
    match (&abilities.unable, &abilities.no_namespaces) {
        (Some(why), _) => {
            warn(format!("none, as {why}: {UNCONFINED}"), cfg!(target_os = "linux").then_some(KERNEL_FIX))
        }
        (None, Some(why)) => {
            let gaps = gaps(abilities).join("; ");
            warn(format!("Landlock {version} and seccomp, but tomo {why}. So {gaps}"), Some(NAMESPACE_FIX))
        }
        (None, None) if cfg!(target_os = "linux") => {
            let detail = [format!("Landlock {version}, seccomp and namespaces")].into_iter();
            let detail: Vec<_> = detail.chain(gaps(abilities).into_iter().map(Into::into)).collect();
            super::check("sandbox", Health::Ok, detail.join("; "), None)
        }
        (None, None) => super::check("sandbox", Health::Ok, "Seatbelt", None),
    }
}

fn gaps(abilities: &Abilities) -> Vec<&'static str> {
    let is_bare = !abilities.has_namespaces();
    let gaps = [
        (
            is_bare,
            "a command can change a project's existing files that run by themselves, such as .git/config and .git/hooks",
        ),
        (
            is_bare,
            "it can change the mode and times of any file of yours, and see the names of secret files and the arguments of your processes",
        ),
        (
            is_bare && !abilities.scopes_signals(),
            "it can signal your other processes, and so outlive its turn (Linux 6.12 stops that)",
        ),
        (is_bare, "it has no loopback without network, no terminals and no /dev/shm"),
        (!is_bare && abilities.landlock < 2, "a command can write to your named pipes (Linux 5.19 stops that)"),
        (!abilities.scopes_sockets(), "a command cannot use Unix sockets of its own (Linux 7.1 allows that)"),
    ];
    gaps.into_iter().filter_map(|(applies, gap)| applies.then_some(gap)).collect()
}
