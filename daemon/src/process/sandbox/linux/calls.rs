//! The system calls that get past Landlock and the namespaces, as seccomp filters.

use std::collections::BTreeMap;
use std::io;

use nix::libc::{self, c_int, c_long};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::process::sandbox::Abilities;

const SYS_OPEN_TREE_ATTR: c_long = 467;
const SOCKET_TYPE_MASK: u64 = 0xf;

const NEVER: &[c_long] = &[
    // It makes sockets without the call that is filtered.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // The kernel's keyrings hold the user's secrets.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    // Ways to look under a mount or change it.
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_open_tree,
    SYS_OPEN_TREE_ATTR,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_open_by_handle_at,
    // Ways to watch other processes.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
];

/// Without an IPC namespace these reach the user's other programs.
const SHARED_IPC: &[c_long] = &[
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// Each takes the target's id first.
const SIGNALLING: [c_long; 6] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_open,
];

/// An argument's position, and how it must compare with a value.
type Test = (u8, SeccompCmpOp, c_int);

/// Calls, each with tests that must all pass for it to be refused.
type Refusals = Vec<(c_long, Vec<Test>)>;

/// `spared` are the processes that watch over the command.
pub fn filters(abilities: &Abilities, has_network: bool, spared: &[i32]) -> io::Result<Vec<BpfProgram>> {
    let always = |calls: &[c_long]| calls.iter().map(|call| (*call, Vec::new())).collect::<Refusals>();
    let mut refused = always(NEVER);
    refused.extend([libc::TIOCSTI, libc::TIOCLINUX].map(|typing| (libc::SYS_ioctl, vec![(1, Eq, typing as c_int)])));

    let mut families = vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    refused.push((libc::SYS_socket, vec![(0, Eq, libc::AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)]));
    refused.push((libc::SYS_socketpair, vec![(0, Ne, libc::AF_UNIX)]));
    if abilities.scopes_sockets() {
        families.push(libc::AF_UNIX);
    } else {
        // One end of a datagram pair can still send to any address.
        let of_type = |kind| (libc::SYS_socketpair, vec![(1, MaskedEq(SOCKET_TYPE_MASK), kind)]);
        refused.extend([libc::SOCK_DGRAM, libc::SOCK_RAW].map(of_type));
    }
    refused.push((libc::SYS_socket, families.into_iter().map(|family| (0, Ne, family)).collect()));

    let mut targets: Vec<_> = spared.iter().flat_map(|pid| [*pid, -pid]).collect();
    let mut unreachable = Refusals::new();
    if !abilities.has_namespaces() {
        refused.extend(always(SHARED_IPC));
        // A lowered limit kills as surely as a signal.
        refused.push((libc::SYS_prlimit64, vec![(0, Ne, 0)]));
        targets.extend((!abilities.scopes_signals()).then_some(-1));
        if !has_network {
            unreachable.extend([libc::AF_INET, libc::AF_INET6].map(|family| (libc::SYS_socket, vec![(0, Eq, family)])));
        }
    }
    refused.extend(SIGNALLING.iter().flat_map(|call| targets.iter().map(|target| (*call, vec![(0, Eq, *target)]))));

    let lists =
        [(refused, libc::EPERM), (unreachable, libc::ENETUNREACH)].into_iter().filter(|(list, _)| !list.is_empty());
    lists.map(|(list, errno)| compile(list, errno).map_err(io::Error::other)).collect()
}

pub fn apply(filters: &[BpfProgram]) -> io::Result<()> {
    filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
}

fn compile(refusals: Refusals, errno: c_int) -> Result<BpfProgram, BackendError> {
    let mut rules = BTreeMap::<i64, Vec<SeccompRule>>::new();
    for (call, tests) in refusals {
        let rules = rules.entry(call).or_default();
        // The kernel reads only the low half of these arguments, so the high half must not matter here.
        let condition = |(position, comparison, value): Test| {
            SeccompCondition::new(position, SeccompCmpArgLen::Dword, comparison, value.cast_unsigned().into())
        };
        if !tests.is_empty() {
            rules.push(SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)?);
        }
    }
    let refusal = SeccompAction::Errno(errno.cast_unsigned());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(refuse_x32().into_iter().chain(BpfProgram::try_from(filter)?).collect())
}

/// x86-64 offers every call again under a second number, which the rules would miss.
fn refuse_x32() -> [sock_filter; 3] {
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, skip_if_false, k| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_BIT),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned()),
    ]
}
