//! `tomo chat`: a loop over typed or piped lines.

use std::collections::VecDeque;
use std::io::{IsTerminal, stderr, stdin};
use std::rc::Rc;

use anyhow::{Result, ensure};
use tomo_protocol::{Code, DaemonStatus, Event, Keep, Session, SessionGet, SessionSubscribe, VERSION};

use super::console::{Console, Input};
use super::conversation::Conversation;
use super::settings::Setting;
use super::slash::{self, Entry};
use super::transcript::Transcript;
use super::turn::{Pause, Turn};
use super::{label, read_events};
use crate::Exit;
use crate::args::TurnArgs;
use crate::commands::setup;
use crate::commands::undo::{self, Undo};
use crate::link::{Connection, Disconnected, Target, has_code};
use crate::terminal::output::{self, Style};

/// How far a pipe is read ahead of the running turn, in search of `/stop`.
const MAX_WAITING_LINES: usize = 1024;
const MAX_WAITING_BYTES: usize = 16 << 20;

struct Chat<'a> {
    target: &'a Target,
    daemon: Rc<Connection>,
    conversation: Conversation,
    console: Console,
    json: bool,
    /// Whether a person types the lines. A pipe's lines wait for the running turn, and its failures set the exit code.
    interactive: bool,
    waiting: VecDeque<String>,
    leaving: bool,
    exit: Exit,
}

pub async fn chat(target: &Target, args: TurnArgs, prompt: Option<String>, json: bool) -> Result<Exit> {
    let conversation = Conversation::new(&args, Keep::Listed)?;
    let daemon = Rc::new(target.connect().await?);
    let session = match (args.resume, &args.session) {
        (Some(session), _) => Some(daemon.call(SessionGet { session }).await?),
        (None, Some(name)) => find(&daemon, name).await?,
        (None, None) => None,
    };
    let mut chat = Chat {
        target,
        daemon,
        conversation,
        console: Console::new(Some(stdin()))?,
        json,
        interactive: stdin().is_terminal(),
        waiting: VecDeque::new(),
        leaving: false,
        exit: Exit::Done,
    };
    chat.hint(&format!("tomo {VERSION}. /help lists the commands; Ctrl+D leaves."));
    if let Some(session) = session {
        let resumed = chat.resume(&session).await;
        chat.report(resumed);
    }
    let mut first = prompt.map(Entry::Message);
    while !chat.leaving {
        let entry = match first.take() {
            Some(entry) => Ok(entry),
            None => chat.read().await,
        };
        let done = async { chat.obey(entry?).await }.await;
        chat.report(done);
    }
    chat.conversation.leave(&chat.daemon).await?;
    if let Some(command) = chat.conversation.resume_command() {
        chat.hint(&format!("`{command}` continues this session."));
    }
    Ok(chat.exit)
}

async fn find(daemon: &Connection, session: &str) -> Result<Option<Session>> {
    match daemon.call(SessionGet { session: session.to_owned() }).await {
        Err(error) if has_code(&error, Code::NotFound) => Ok(None),
        found => found.map(Some),
    }
}

impl Chat<'_> {
    async fn read(&mut self) -> Result<Entry> {
        if let Some(line) = self.waiting.pop_front() {
            self.console.full = false;
            return slash::parse(&line);
        }
        let prompts = self.interactive && stderr().is_terminal();
        let mut warned = !self.interactive;
        while !self.console.ended() {
            if prompts {
                output::prompt(Style::Bold, "> ");
            }
            let input = self.console.next().await?;
            if let Input::Message(line) = input {
                return slash::parse(&line);
            }
            if prompts {
                output::aside(Style::Plain, "");
            }
            if matches!(input, Input::Interrupt) {
                if std::mem::replace(&mut warned, true) {
                    self.exit = Exit::Interrupted;
                    break;
                }
                self.hint("Ctrl+C again leaves.");
            }
        }
        Ok(Entry::Exit)
    }

    async fn obey(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Message(text) => self.send(text).await,
            Entry::New => self.switch(None).await,
            Entry::Session(name) => self.switch(Some(name)).await,
            Entry::Stop => self.say("no turn is running"),
            Entry::Undo => self.undo().await,
            Entry::Compact => self.compact().await,
            Entry::Setup => self.set_up().await,
            Entry::Exit => {
                self.leaving = true;
                Ok(())
            }
            Entry::Blank => Ok(()),
            Entry::Help => self.say(&slash::help()),
            Entry::Setting(setting) => {
                self.reconnect().await?;
                self.adjust(setting).await
            }
        }
    }

    async fn adjust(&mut self, setting: Setting) -> Result<()> {
        let shown = setting.apply(&mut self.conversation, &self.daemon).await?;
        self.say(&shown)
    }

    /// A pipe's `/undo` has nobody to confirm it, and is taken at its word.
    async fn undo(&mut self) -> Result<()> {
        self.reconnect().await?;
        let session = self.conversation.id.clone();
        ensure!(session.is_some(), "this session has had no turn yet; `tomo undo` takes the project's last one");
        let undo = Undo::preview(&self.daemon, session).await?;
        if self.interactive && self.console.attended() {
            undo.show();
            self.console.confirm(&undo.action()).await?;
        }
        let undone = undo.apply(&self.daemon).await?;
        self.say(&undo::describe(&undone))
    }

    async fn compact(&mut self) -> Result<()> {
        self.reconnect().await?;
        ensure!(self.conversation.id.is_some(), "this session has had no turn yet, so there is nothing to summarise");
        self.conversation.compact = true;
        self.start(String::new()).await
    }

    /// What was chosen takes the place of the chat's own settings.
    async fn set_up(&mut self) -> Result<()> {
        self.reconnect().await?;
        let before = setup::guide(self.target, &self.daemon).await?;
        (self.conversation.model, self.conversation.mode, self.conversation.permission) = (None, None, None);
        before.map_or(Ok(()), |command| self.say(&format!("leave the chat, run `{command}`, and start it again")))
    }

    async fn send(&mut self, text: String) -> Result<()> {
        self.reconnect().await?;
        self.start(text).await
    }

    async fn start(&mut self, text: String) -> Result<()> {
        let daemon = self.daemon.clone();
        let turn = Turn::start(&daemon, &mut self.conversation, &mut self.console, text, self.json).await?;
        self.follow(turn).await
    }

    async fn follow(&mut self, mut turn: Turn<'_>) -> Result<()> {
        loop {
            let line = match turn.follow(&mut self.conversation, &mut self.console).await? {
                Pause::Message(line) => line,
                Pause::Ended(exit) => {
                    self.leaving = turn.was_interrupted() && !self.interactive;
                    // A turn that `/stop` ended did as it was told.
                    if self.leaving || exit != Exit::Interrupted {
                        self.record(exit);
                    }
                    return Ok(());
                }
            };
            let done = match slash::parse(&line) {
                Ok(Entry::Stop) => turn.stop(&mut self.console).await,
                _ if !self.interactive => {
                    self.hold(line);
                    continue;
                }
                Ok(Entry::Message(text)) => turn.steer(&mut self.conversation, &self.console, text).await,
                Ok(Entry::New | Entry::Session(_) | Entry::Undo | Entry::Compact | Entry::Setup) => {
                    self.say("a turn is running; /stop it, or let it end first")
                }
                Ok(Entry::Setting(setting)) => self.adjust(setting).await,
                Ok(Entry::Help) => self.say(&slash::help()),
                Ok(Entry::Blank) => Ok(()),
                Ok(Entry::Exit) => {
                    self.leaving = true;
                    self.hint("The turn goes on in the daemon.");
                    return Ok(());
                }
                Err(error) => Err(error),
            };
            self.report(done);
            turn.repeat_prompt();
        }
    }

    fn hold(&mut self, line: String) {
        self.waiting.push_back(line);
        let bytes: usize = self.waiting.iter().map(String::len).sum();
        self.console.full = self.waiting.len() >= MAX_WAITING_LINES || bytes >= MAX_WAITING_BYTES;
    }

    /// Replays a session, and follows its turn if one is running.
    async fn resume(&mut self, session: &Session) -> Result<()> {
        self.conversation.enter(Some(session));
        let daemon = self.daemon.clone();
        let mut transcript = Transcript::replay(self.json);
        let (mut running, mut after) = (session.turn.clone(), 0);
        read_events(&daemon, &session.id, |stored, raw| {
            after = stored.seq;
            running.take_if(|turn| *turn == stored.turn && matches!(stored.event, Event::TurnEnd(_)));
            transcript.draw(&stored.event, raw)
        })
        .await?;
        let Some(turn) = running else { return transcript.end_line() };
        let from = SessionSubscribe { session: session.id.clone(), after };
        self.follow(Turn::join(&daemon, turn, from, transcript.into_live(), true).await?).await
    }

    async fn switch(&mut self, name: Option<String>) -> Result<()> {
        let saved = self.conversation.keep != Keep::Temporary;
        ensure!(saved || name.is_none(), "a named session is saved, and this chat has --no-save; begin another chat");
        self.reconnect().await?;
        if let Some(name) = &name
            && let Some(session) = find(&self.daemon, name).await?
        {
            self.hint(&format!("Continuing session {}.", label(&session)));
            return self.resume(&session).await;
        }
        self.conversation.leave(&self.daemon).await?;
        self.conversation.enter(None);
        self.conversation.name = name;
        self.say(format!("new session {}", self.conversation.name.as_deref().unwrap_or_default()).trim_end())
    }

    /// Between turns the daemon may have been restarted, and the session erased.
    async fn reconnect(&mut self) -> Result<()> {
        if self.daemon.call(DaemonStatus {}).await.is_err_and(|error| error.is::<Disconnected>()) {
            tokio::select! {
                daemon = self.target.connect() => self.daemon = Rc::new(daemon?),
                () = self.console.interrupted() => Exit::Interrupted.now(),
            }
        }
        if let Some(id) = &self.conversation.id
            && find(&self.daemon, id).await?.is_none()
        {
            output::note("the session has been erased, so a new one begins here");
            self.conversation.id = None;
        }
        Ok(())
    }

    fn record(&mut self, exit: Exit) {
        if !self.interactive && exit != Exit::Done {
            self.exit = exit;
        }
    }

    /// An error ends a line's work, not the chat.
    fn report(&mut self, done: Result<()>) {
        if let Err(error) = done {
            output::error(&error);
            self.record(Exit::Failed);
        }
    }

    /// A command's answer. With `--json`, stdout holds events alone.
    fn say(&self, text: &str) -> Result<()> {
        if !self.json {
            return output::line(text);
        }
        output::aside(Style::Plain, text);
        Ok(())
    }

    fn hint(&self, text: &str) {
        if self.interactive {
            output::aside(Style::Dim, text);
        }
    }
}
