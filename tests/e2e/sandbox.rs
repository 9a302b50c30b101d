//! What a sandboxed command can reach of the network and of other processes, and what it and `doctor` are told.

use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use tomo_tests::*;

use crate::sandbox_files::{EVERY_KERNEL, WITH_NAMESPACES};

fn perl(code: &str) -> String {
    format!("perl -MSocket -e '{code} or die $!'")
}

fn connect_unix(address: &str) -> String {
    perl(&format!(r#"socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un("{address}"))"#))
}

fn strs(lines: &[String]) -> Vec<&str> {
    lines.iter().map(String::as_str).collect()
}

#[test]
fn only_a_profile_with_network_reaches_a_server() {
    for host in Host::each(EVERY_KERNEL) {
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        udp.set_nonblocking(true).unwrap();
        let connect = format!("echo hi >/dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port());
        let send = format!("echo hi >/dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port());
        let never = [
            perl("socket(S, AF_INET, SOCK_RAW, 1)"),
            perl("socket(S, 17, SOCK_RAW, 0)"),
            perl(r#"$ring = "\0" x 120; syscall(425, 1, $ring) >= 0"#),
        ];
        let pair = perl("socketpair(A, B, AF_UNIX, SOCK_STREAM, 0)");
        host.check(&[&pair, &format!("{send}; true")], &[strs(&never), vec![&connect]].concat());
        assert_eq!(udp.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);

        host.configure("sandbox: net\n");
        host.check(&[&pair, &connect, &send], &strs(&never));
        assert_eq!(udp.recv(&mut [0; 8]).unwrap(), 3);
    }
}

#[test]
fn no_profile_reaches_the_users_unix_sockets() {
    for host in Host::each(EVERY_KERNEL) {
        let paths = [host.home.join("bus"), host.project.join("agent")];
        let _listeners = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
        let name = host.root.to_str().unwrap();
        let _unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        let _datagrams = UnixDatagram::bind(host.home.join("log")).unwrap();
        let send =
            r#"socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0) and send(A, "x", 0, pack_sockaddr_un("$ENV{HOME}/log"))"#;
        let addresses = ["$ENV{HOME}/bus", "agent", &format!("\\0{name}"), "$ENV{TOMO_HOME}/run/tomod.sock"];
        let routes = [&addresses.map(connect_unix)[..], &[perl(send)]].concat();
        host.bash("true").done();
        host.set_up(&routes.join("\n"));
        for profile in ["standard", "dev"] {
            host.configure(&format!("sandbox: {profile}\n"));
            host.check(&[], &strs(&routes));
        }
    }
}

#[test]
fn a_test_suite_uses_its_own_sockets_terminals_and_shared_memory() {
    for host in Host::each(WITH_NAMESPACES) {
        let serve = |family: &str, address: &str| {
            let listen = format!("socket(L, {family}, SOCK_STREAM, 0) and bind(L, {address}) and listen(L, 1)");
            perl(&format!("{listen} and socket(S, {family}, SOCK_STREAM, 0) and connect(S, getsockname(L))"))
        };
        let always = [serve("AF_INET", "pack_sockaddr_in(0, INADDR_LOOPBACK)"), "touch /dev/shm/own".into()];
        host.check(&[strs(&always), vec!["script -qec 'test -t 0' /dev/null"]].concat(), &[]);
        let unix =
            ["own", "$ENV{TMPDIR}/own", "\\0own"].map(|it| serve("AF_UNIX", &format!(r#"pack_sockaddr_un("{it}")"#)));
        match host.kernel.version() {
            9.. => host.check(&strs(&unix), &[]),
            _ => host.check(&[], &strs(&unix)),
        };
    }
}

#[test]
fn a_turns_next_command_reaches_and_stops_the_server_that_it_started() {
    for host in Host::each(WITH_NAMESPACES) {
        let listen = "socket(L, AF_INET, SOCK_STREAM, 0) and bind(L, pack_sockaddr_in(8000, INADDR_LOOPBACK))";
        host.write("serve", perl(&format!(r#"{listen} and listen(L, 1) and mkdir "up" and sleep 600"#)));
        host.write("visit", "echo hi >/dev/tcp/127.0.0.1/8000");
        let start = "setsid bash serve & echo $! >pid; until [ -e up ]; do sleep 0.01; done";
        let stop = "kill -- -$(cat pid) && while bash visit; do sleep 0.01; done";
        _ = host.calls([start, "bash visit", stop].map(|it| json!({"command": it}))).map(CallResult::done);
    }
}

#[test]
fn the_daemon_and_the_users_other_processes_are_out_of_reach() {
    for host in Host::each(EVERY_KERNEL) {
        let other = host.users_program("sleep", ["600"]).env("SECRET", "canary").cwd(&host.home).spawn();
        host.bash("true").done();
        let (daemon, other) = (host.daemon(), other.process());
        let mut routes =
            vec![format!("kill -0 {}", daemon.0), "kill -0 $PPID".into(), "cat /proc/$PPID/environ".into()];
        for Process(pid) in [daemon, other] {
            routes.extend([
                format!("cat /proc/{pid}/environ"),
                format!("exec </proc/{pid}/mem"),
                format!("ls /proc/{pid}/root/"),
                format!("prlimit --pid {pid} --nofile=1"),
                perl(&format!("syscall({}, 0x4206, {pid}, 0, 0) >= 0", nix::libc::SYS_ptrace)),
            ]);
        }
        if host.kernel.has_namespaces || host.kernel.version() >= 6 {
            routes.push(format!("kill -0 {}", other.0));
        }
        host.check(&["sleep 600 & kill $!", "timeout 0.01 sleep 600; [ $? = 124 ]"], &strs(&routes))
            .assert_lacks("canary");
        assert!(daemon.is_alive() && other.is_alive());
    }
}

#[test]
fn attacking_its_keeper_does_not_let_a_command_outlive_the_turn() {
    for host in Host::each(&[Kernel::THIS, Kernel::UBUNTU_22_04, Kernel::NO_NAMESPACES]) {
        host.write("escape", "setsid sleep 600 & sleep 0.05; kill -KILL $1 $(ls /proc/$1/task); sleep 0.05");
        host.bash("bash escape $PPID; true");
        wait_until("everything to end", || host.commands().is_empty());
    }
}

#[test]
fn a_command_cannot_use_the_users_terminal() {
    for host in Host::each(EVERY_KERNEL) {
        let shell = host.users_program("sh", ["-c", "tty; exec sleep 600"]).cwd(&host.home).in_terminal();
        let terminal = wait_for("its name", || shell.wait_for("/dev/pts/").strip_suffix("\r\n").map(str::to_owned));
        host.program("chmod", ["666", &terminal]).run().ok();
        host.set_up(&format!("echo >{terminal}"));
        host.write("type", perl(r#"$key = "x"; ioctl(STDIN, 0x5412, $key)"#));
        let routes =
            [format!("exec >{terminal}"), format!("exec <{terminal}"), "script -qec 'bash type' /dev/null".into()];
        host.check(&[], &strs(&routes));
    }
}

#[test]
fn a_blocked_command_is_told_which_access_it_needs_and_no_other_is() {
    for host in Host::each(&[Kernel::THIS, Kernel::NO_NAMESPACES]) {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        host.set_up("mkdir ~/.ssh; touch ~/.ssh/id plain; git commit -q --allow-empty -m first");
        host.write("key", "cat ~/.ssh/id");
        // Stands in for ssh, with its words for a key that it cannot read.
        host.write("ssh", "cat ~/.ssh/id 2>/dev/null || echo 'git@localhost: Permission denied (publickey).' >&2");
        let fetch = format!("git ls-remote http://{address}/repository");
        let push = "GIT_SSH_COMMAND='bash ssh' git push git@localhost:app HEAD";
        host.bash(&fetch).failed().assert_has(r#"access: "network""#);
        for result in host.calls(["touch ../beside", "bash key", push].map(|it| json!({"command": it}))) {
            result.failed().assert_has(r#"access: "full""#);
        }
        let ordinary = ["false", "cat missing", "./plain", "git checkout missing", "chmod 0 plain; cat plain"];
        for result in host.calls(ordinary.map(|it| json!({"command": it}))) {
            result.failed().assert_lacks("sandbox");
        }
        host.bash("touch ../beside; true").done().assert_lacks("sandbox");
        _ = host.calls([json!({"command": "touch ../beside && bash key", "access": "full"})]).map(CallResult::done);
    }
}

#[test]
fn a_command_whose_sandbox_cannot_be_set_up_does_not_run() {
    let host = Host::new(User::Ordinary, Kernel::THIS);
    host.set_up("ln -s ~ $TMPDIR/tomo-turns-$(id -u)");
    host.bash("touch ran").failed().assert_has("sandbox could not be set up").assert_has("tomo-turns");
    assert!(!host.has("ran"));
}

fn doctors_view(host: &Host) -> Value {
    host.client(["daemon", "status"]).run().ok();
    let doctor = host.client(["doctor", "--json"]);
    let checks = host.kernel.towards(|| doctor.run().ok().json());
    checks.as_array().unwrap().iter().find(|check| check["name"] == "sandbox").unwrap().clone()
}

#[test]
fn doctor_says_what_is_not_enforced_and_how_to_get_it() {
    let host = Host::new(User::Ordinary, Kernel::THIS);
    assert_eq!(doctors_view(&host)["health"], "ok");
    host.configure("sandbox: none\n");
    doctors_view(&host)["detail"].assert_has("turned off");

    let check = doctors_view(&Host::new(User::Ordinary, Kernel::UBUNTU_24_04));
    assert_eq!(check["health"], "warn");
    check["detail"].assert_has("user namespace").assert_has(".git/hooks").assert_has("signal");
    check["fix"].assert_has("AppArmor");
}

#[test]
fn where_keys_could_not_be_kept_safe_no_command_counts_as_contained() {
    for kernel in [Kernel { landlock: 0, ..Kernel::THIS }, Kernel { landlock: 2, has_namespaces: false }] {
        let host = Host::new(User::Ordinary, kernel);
        doctors_view(&host)["detail"].assert_has("Landlock").assert_has("all of your access");
        host.model.script([Reply::bash("touch ran"), Reply::text("Refused.")]);
        host.client(["-p", "Go.", "--permission", "auto-edit"]).run().exits(3);
        assert!(!host.has("ran"));
    }
}
