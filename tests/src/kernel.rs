//! Making this kernel act as an older or stricter one towards the programs that a test starts.
//!
//! Landlock enforces only the rights that a program asks for, so one that is told an old version gets that version.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::thread;

use nix::libc::{self, sock_filter};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel {
    pub has_namespaces: bool,
    /// The newest Landlock version that it admits to.
    pub landlock: u8,
}

impl Kernel {
    pub const THIS: Self = Self { has_namespaces: true, landlock: u8::MAX };
    pub const NO_NAMESPACES: Self = Self { has_namespaces: false, ..Self::THIS };
    pub const UBUNTU_24_04: Self = Self { has_namespaces: false, landlock: 4 };
    pub const DEBIAN_12: Self = Self { has_namespaces: true, landlock: 2 };
    pub const UBUNTU_22_04: Self = Self { has_namespaces: true, landlock: 1 };

    /// The version that programs are told.
    pub fn version(self) -> u8 {
        // SAFETY: asked for its version, the kernel touches no memory.
        let real = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1_u32) };
        self.landlock.min(u8::try_from(real).expect("a kernel with Landlock"))
    }

    /// Runs `start` on a thread whose child processes, and all of theirs, see this kernel.
    pub fn towards<T: Send>(self, start: impl FnOnce() -> T + Send) -> T {
        if self == Self::THIS {
            return start();
        }
        let (version, (send, receive)) = (self.version(), std::sync::mpsc::channel());
        thread::spawn(move || receive.recv().map(|listener| tell_version(&listener, version)));
        let filtered = move || {
            send.send(self.filter_this_thread()).unwrap();
            start()
        };
        thread::scope(|scope| scope.spawn(filtered).join().unwrap())
    }

    fn filter_this_thread(self) -> OwnedFd {
        let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
        let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0);
        let unless = |value, skip| step(libc::BPF_JMP | libc::BPF_JEQ, value, skip);
        let answer = |action| step(libc::BPF_RET, action, 0);
        let refusal = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
        let (call, first_argument, third_argument) = (0, 16, 32);
        let mut steps = [
            load(call),
            unless(libc::SYS_unshare as u32, 4),
            // A user namespace alone is how a test that is not root becomes root.
            load(first_argument),
            unless(libc::CLONE_NEWUSER as u32, 1),
            answer(libc::SECCOMP_RET_ALLOW),
            answer(if self.has_namespaces { libc::SECCOMP_RET_ALLOW } else { refusal }),
            unless(libc::SYS_landlock_create_ruleset as u32, 3),
            load(third_argument),
            unless(1, 1),
            answer(libc::SECCOMP_RET_USER_NOTIF),
            answer(libc::SECCOMP_RET_ALLOW),
        ];
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        nix::sys::prctl::set_no_new_privs().unwrap();
        // SAFETY: `program` and `steps` outlive the call, and what it returns is a new descriptor that nothing else owns.
        unsafe {
            let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
            let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
            assert!(listener >= 0, "no seccomp filter: {}", std::io::Error::last_os_error());
            OwnedFd::from_raw_fd(listener as i32)
        }
    }
}

/// Answers in the kernel's place until the last filtered process has gone.
fn tell_version(listener: &OwnedFd, version: u8) {
    let mut waiting = libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: each call gets the struct that it is defined for, and all zeroes is a valid `seccomp_notif`.
    unsafe {
        while libc::poll(&mut waiting, 1, -1) < 0 || waiting.revents & libc::POLLIN != 0 {
            let mut asked: libc::seccomp_notif = std::mem::zeroed();
            if libc::ioctl(waiting.fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut asked) == 0 {
                let answer = libc::seccomp_notif_resp { id: asked.id, val: version.into(), error: 0, flags: 0 };
                libc::ioctl(waiting.fd, libc::SECCOMP_IOCTL_NOTIF_SEND, &answer);
            }
        }
    }
}
