//! The chat's own commands. None of them reaches a model.

use anyhow::{Result, anyhow, ensure};

use super::settings::Setting;
use crate::terminal::table::table;

/// What a line of the chat asks for.
#[derive(Debug, PartialEq)]
pub enum Entry {
    Blank,
    Message(String),
    Help,
    New,
    Exit,
    Stop,
    Undo,
    Compact,
    Setup,
    /// Turn to the session of this name.
    Session(String),
    Setting(Setting),
}

type Read = fn(Option<String>) -> Result<Entry>;

/// Each command's name, argument and purpose, and how to read it.
const COMMANDS: &[(&str, &str, &str, Read)] = &[
    ("/help", "", "List these commands", |_| Ok(Entry::Help)),
    ("/new", "", "Begin a new session", |_| Ok(Entry::New)),
    ("/stop", "", "Stop the running turn, as Ctrl+C does", |_| Ok(Entry::Stop)),
    ("/undo", "", "Restore the files that the last turn changed", |_| Ok(Entry::Undo)),
    ("/compact", "", "Summarise the conversation so far, to make room", |_| Ok(Entry::Compact)),
    ("/setup", "", "Choose a provider, a key and a model", |_| Ok(Entry::Setup)),
    ("/status", "", "Show the session, settings, tokens and cost", |_| Ok(Entry::Setting(Setting::All))),
    ("/model", "[MODEL]", "Show or set the provider/model", |model| Ok(Entry::Setting(Setting::Model(model)))),
    ("/mode", "[MODE]", "Show or set: chat, plan, edit", |word| {
        Ok(Entry::Setting(Setting::Mode(word.map(|word| word.parse()).transpose()?)))
    }),
    ("/permissions", "[WHEN]", "Show or set: ask, auto-read, auto-edit, auto-all", |word| {
        Ok(Entry::Setting(Setting::Permission(word.map(|word| word.parse()).transpose()?)))
    }),
    ("/session", "[NAME]", "Show the session, or begin or continue a named one", |name| {
        Ok(name.map_or(Entry::Setting(Setting::Session), Entry::Session))
    }),
    ("/exit", "", "Leave, as Ctrl+D does", |_| Ok(Entry::Exit)),
    ("/quit", "", "The same as /exit", |_| Ok(Entry::Exit)),
];

pub fn parse(line: &str) -> Result<Entry> {
    match line.strip_prefix('/') {
        None if line.trim().is_empty() => return Ok(Entry::Blank),
        None => return Ok(Entry::Message(line.to_owned())),
        Some(rest) if rest.starts_with('/') => return Ok(Entry::Message(rest.to_owned())),
        Some(_) => {}
    }
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let argument = Some(argument.trim().to_owned()).filter(|argument| !argument.is_empty());
    let (_, takes, _, read) = COMMANDS.iter().find(|command| command.0 == name).ok_or_else(|| {
        anyhow!("unknown command {name}; /help lists the commands, and // begins a message with a slash")
    })?;
    ensure!(argument.is_none() || !takes.is_empty(), "{name} takes nothing after it");
    read(argument)
}

pub fn help() -> String {
    let rows = COMMANDS.iter().map(|&(name, takes, about, _)| [format!("{name} {takes}"), about.into()]);
    table(rows.chain([["//TEXT".into(), "Send a message that begins with a slash".into()]]))
}

#[cfg(test)]
mod tests {
    use tomo_protocol::Mode;

    use super::*;

    #[test]
    fn a_mistyped_command_is_never_sent_as_a_message() {
        for line in ["/", "/hlep", "/etc/hosts is odd", "/mode fast", "/exit now"] {
            assert!(parse(line).is_err(), "{line}");
        }
        assert_eq!(parse("//etc/hosts is odd").unwrap(), Entry::Message("/etc/hosts is odd".into()));
        assert_eq!(parse("/mode  plan ").unwrap(), Entry::Setting(Setting::Mode(Some(Mode::Plan))));
        assert_eq!(parse("/stop ").unwrap(), Entry::Stop);
    }
}
