//! Driving `tomo-models` as the daemon does.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tomo_protocol::inference::{Ask, Said, Speaker, Tell};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Child {
    process: process::Child,
    lines: Receiver<String>,
}

/// All that one request was told.
#[derive(Debug)]
pub struct Answer {
    pub progress: Vec<(u64, u64)>,
    pub pieces: Vec<String>,
    pub last: Tell,
}

/// Until a test names its own hub and cache, it has neither.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tomo-models"));
    command.env_clear().env("HF_ENDPOINT", "none:").env("HF_HOME", "/dev/null");
    command
}

pub fn user(text: &str) -> Said {
    Said { role: Speaker::User, content: text.into() }
}

pub fn chat(model: &(impl AsRef<Path> + ?Sized), messages: &[Said], max_tokens: u32) -> Ask {
    Ask::Chat { model: model.as_ref().to_str().unwrap().into(), messages: messages.into(), max_tokens }
}

pub fn load(model: &(impl AsRef<Path> + ?Sized)) -> Ask {
    Ask::Load { model: model.as_ref().to_str().unwrap().into() }
}

impl Child {
    /// One that decodes with no repetition penalty.
    pub fn greedy() -> Self {
        Self::spawn(command().args(["--repeat-penalty", "1"]))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // With no buffer here, a reply that nobody reads waits on the pipe.
        let (stdout, (sender, lines)) = (process.stdout.take().unwrap(), mpsc::sync_channel(0));
        thread::spawn(move || BufReader::new(stdout).lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { process, lines }
    }

    pub fn send_line(&mut self, line: &[u8]) {
        self.process.stdin.as_ref().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub fn send(&mut self, ask: &Ask) {
        self.send_line(&serde_json::to_vec(ask).unwrap());
    }

    pub fn next(&self) -> Tell {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).unwrap()).unwrap()
    }

    pub fn answer(&self) -> Answer {
        let (mut progress, mut pieces) = (Vec::new(), Vec::new());
        loop {
            match self.next() {
                Tell::Downloading { done, total } => progress.push((done, total)),
                Tell::Text(piece) => pieces.push(piece),
                last => return Answer { progress, pieces, last },
            }
        }
    }

    pub fn ask(&mut self, ask: &Ask) -> Answer {
        self.send(ask);
        self.answer()
    }

    pub fn close_input(&mut self) {
        self.process.stdin = None;
    }

    #[track_caller]
    pub fn exits_without_a_word(mut self) {
        assert_eq!(self.lines.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

impl Answer {
    pub fn text(&self) -> String {
        self.pieces.concat()
    }

    /// The input, cached and output tokens, and whether a limit was hit.
    #[track_caller]
    pub fn done(&self) -> (u64, u64, u64, bool) {
        let Tell::Done { input, cached, output, hit_limit } = self.last else { panic!("{self:?}") };
        (input, cached, output, hit_limit)
    }

    #[track_caller]
    pub fn loaded(&self) -> u32 {
        let Tell::Loaded { window } = self.last else { panic!("{self:?}") };
        window
    }

    #[track_caller]
    pub fn failed(&self, cause: &str, fix: &str) -> &str {
        let Tell::Failed(message) = &self.last else { panic!("{self:?}") };
        assert!(message.contains(cause) && message.contains(fix), "{message:?} lacks {cause:?} or {fix:?}");
        message
    }

    #[track_caller]
    pub fn cancelled(&self) {
        assert_eq!(self.failed("", ""), "the request was cancelled");
    }
}
