//! The person's side of a conversation: messages, answers and Ctrl+C.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::time::Instant;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::terminal::input::{self, LineReader, Typed};
use crate::terminal::output::{self, Style};

pub enum Input {
    /// A line of the chat.
    Message(String),
    /// A line typed on the terminal since the open question was shown.
    Answer(String),
    /// Ctrl+D instead of an answer.
    NoAnswer,
    /// There will be no more messages.
    End,
    Interrupt,
}

pub struct Console {
    interrupts: Signal,
    messages: Option<LineReader>,
    /// Whether `messages` come from the terminal, and so carry the answers too.
    typed: bool,
    tty: Option<File>,
    /// Reads the terminal when `messages` does not. Begun at the first question.
    answers: Option<LineReader>,
    asked: Option<Instant>,
    /// Set while the chat has as many messages in hand as it will hold.
    pub full: bool,
}

impl Console {
    /// From here on Ctrl+C is an [`Input`], and no longer ends the process.
    pub fn new(messages: Option<io::Stdin>) -> Result<Self> {
        Ok(Self {
            interrupts: signal(SignalKind::interrupt())?,
            typed: messages.as_ref().is_some_and(IsTerminal::is_terminal),
            messages: messages.map(LineReader::new),
            tty: input::open_tty(),
            answers: None,
            asked: None,
            full: false,
        })
    }

    /// Whether a question can be put to anyone.
    pub fn attended(&self) -> bool {
        self.tty.is_some()
    }

    pub fn ended(&self) -> bool {
        self.messages.is_none()
    }

    /// Takes the next line typed on the terminal, and none before it, as an answer.
    pub fn await_answer(&mut self) -> Result<()> {
        let Some(tty) = &self.tty else { return Ok(()) };
        input::discard_typed_ahead(tty)?;
        self.asked = Some(Instant::now());
        if !self.typed && self.answers.is_none() {
            self.answers = Some(LineReader::new(tty.try_clone()?));
        }
        Ok(())
    }

    pub fn stop_awaiting_answer(&mut self) {
        self.asked = None;
    }

    /// As [`input::confirm`], while the terminal's lines come through here.
    pub async fn confirm(&mut self, action: &str) -> Result<()> {
        self.await_answer()?;
        input::ask_to_confirm(action);
        let input = self.next().await;
        self.stop_awaiting_answer();
        let Input::Answer(answer) = input? else {
            output::aside(Style::Plain, "");
            return input::require_yes("");
        };
        input::require_yes(&answer)
    }

    pub async fn interrupted(&mut self) {
        self.interrupts.recv().await;
    }

    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Input> {
        let asked = self.asked;
        let answers = |line: &Typed| asked.is_some_and(|asked| line.at > asked);
        loop {
            tokio::select! {
                biased;
                _ = self.interrupts.recv() => return Ok(Input::Interrupt),
                line = next_line(&mut self.answers) => match line? {
                    Some(line) if answers(&line) => return Ok(Input::Answer(line.text)),
                    None if asked.is_some() => return Ok(Input::NoAnswer),
                    _ => {}
                },
                line = next_line(&mut self.messages), if !self.full => return Ok(match line? {
                    Some(line) if self.typed && answers(&line) => Input::Answer(line.text),
                    Some(line) => Input::Message(line.text),
                    None if std::mem::take(&mut self.typed) && asked.is_some() => Input::NoAnswer,
                    None => Input::End,
                }),
            }
        }
    }
}

/// Gives `None` once, when the reader ends, and after that never resolves.
async fn next_line(reader: &mut Option<LineReader>) -> Result<Option<Typed>> {
    let Some(open) = reader else { return std::future::pending().await };
    let line = open.next().await;
    if line.is_none() {
        *reader = None;
    }
    line.transpose()
}
