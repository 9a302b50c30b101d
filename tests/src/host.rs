//! A world whose daemon runs as a chosen user on a chosen kernel, for testing the sandbox.

use std::ffi::OsStr;
use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use nix::unistd::geteuid;
use serde_json::{Value, json};

use crate::{CallResult, Kernel, Program, Reply, World, binary};

const ORDINARY: &str = "65534";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum User {
    Root,
    Ordinary,
}

pub struct Host {
    world: World,
    pub user: User,
    pub kernel: Kernel,
    /// Holds the home folder, the project and the daemon's `$TMPDIR`.
    pub root: PathBuf,
}

impl Host {
    pub fn new(user: User, kernel: Kernel) -> Self {
        println!("as {user:?} on {kernel:?}");
        let mut world = World::new();
        let root = world.home.parent().unwrap().to_owned();
        ["bin", "tmp"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        world.env.insert("TMPDIR", root.join("tmp").into());
        let host = Self { world, user, kernel, root };
        if host.changes_user() {
            // The build folder may be closed to that user.
            for name in ["tomo", "tomod"] {
                fs::copy(binary(name), host.root.join("bin").join(name)).unwrap();
            }
        }
        host.write(host.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
        host
    }

    /// Both users on each of these kernels, in turn.
    pub fn each(kernels: &[Kernel]) -> impl Iterator<Item = Self> {
        kernels.iter().flat_map(|kernel| [User::Root, User::Ordinary].into_iter().map(|user| Self::new(user, *kernel)))
    }

    fn changes_user(&self) -> bool {
        self.user == User::Ordinary && geteuid().is_root()
    }

    /// A program of this user's, outside any sandbox. All that the test has written so far becomes theirs.
    pub fn users_program<'a>(&self, program: impl AsRef<OsStr>, args: impl IntoIterator<Item = &'a str>) -> Program {
        let (wrapper, options): (_, &[&str]) = match self.user {
            _ if self.changes_user() => {
                let owner = format!("{ORDINARY}:{ORDINARY}");
                self.program("chown", ["-hR", &owner, self.root.to_str().unwrap()]).run();
                ("setpriv", &["--reuid", ORDINARY, "--regid", ORDINARY, "--clear-groups"])
            }
            User::Root if !geteuid().is_root() => ("unshare", &["--map-root-user"]),
            _ => return self.program(program, args),
        };
        let mut command = self.program(wrapper, options.iter().copied()).into_command();
        command.arg(program).args(args);
        Program::new(command)
    }

    /// Prepares files with the user's own shell.
    #[track_caller]
    pub fn set_up(&self, script: &str) {
        self.users_program("bash", ["-ec", script]).run().ok();
    }

    /// The user's client, with the daemon started if none runs.
    pub fn client<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Program {
        let tomo = if self.changes_user() { self.root.join("bin/tomo") } else { binary("tomo") };
        if self.running_daemon().is_none() {
            let start = self.users_program(&tomo, ["daemon", "start"]);
            self.kernel.towards(|| start.run().ok());
        }
        self.users_program(tomo, args)
    }

    /// Makes these calls to `bash` in one turn of a new session that asks nothing.
    #[track_caller]
    pub fn calls<const N: usize>(&self, calls: [Value; N]) -> [CallResult; N] {
        self.model.script(calls.map(|call| Reply::call("bash", call)).into_iter().chain([Reply::text("Done.")]));
        let events = self.client(["-p", "Go.", "--permission", "auto-all", "--json"]).run().ok().json_lines();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let results = events.iter().filter(|event| event["type"] == "tool_result");
        let results =
            results.map(|event| CallResult { outcome: text(&event["outcome"]), output: text(&event["output"]) });
        results.collect::<Vec<_>>().try_into().unwrap()
    }

    #[track_caller]
    pub fn bash(&self, command: &str) -> CallResult {
        let [result] = self.calls([json!({"command": command})]);
        result
    }

    /// Asserts that each of the first lines succeeds and each of the second fails. They run from a script, so that
    /// it is the kernel that stops them, and never the gate.
    #[track_caller]
    pub fn check(&self, succeeding: &[&str], failing: &[&str]) -> String {
        let line = |expected: &str, line: &&str| {
            format!(
                "if ( {line} ); then got=success; else got=failure; fi; [ $got = {expected} ] || cat <<'END'\nWRONG: no {expected}: {line}\nEND\n"
            )
        };
        let failing = failing.iter().map(|it| line("failure", it));
        let script: String = failing.chain(succeeding.iter().map(|it| line("success", it))).collect();
        self.write("checks", script);
        let output = self.bash("bash checks").done();
        assert!(!output.contains("WRONG"), "{output}");
        output
    }
}

impl Deref for Host {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}
