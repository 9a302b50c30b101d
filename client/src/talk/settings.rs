//! Showing and changing a chat's settings. A change applies from the next turn.

use anyhow::Result;
use tomo_protocol::{ConfigGet, Keep, Mode, Permission, Usage};

use super::conversation::Conversation;
use super::short_id;
use crate::link::Connection;
use crate::terminal::table::table;

/// One without a value is only shown.
#[derive(Debug, PartialEq)]
pub enum Setting {
    All,
    Session,
    Model(Option<String>),
    Mode(Option<Mode>),
    Permission(Option<Permission>),
}

impl Setting {
    /// Returns what to show.
    pub async fn apply(self, conversation: &mut Conversation, daemon: &Connection) -> Result<String> {
        match &self {
            Self::Model(Some(model)) => conversation.model = Some(model.clone()),
            Self::Mode(Some(mode)) => conversation.mode = Some(*mode),
            Self::Permission(Some(permission)) => conversation.permission = Some(*permission),
            _ => {}
        }
        let config = daemon.call(ConfigGet { key: None }).await?.value;
        let model = conversation.model.as_deref().or(config["default_model"].as_str());
        let model = ["model", model.or(conversation.replied.as_deref()).unwrap_or("the first that tomo finds")];
        let mode = conversation.mode.map(Mode::as_str).or(config["mode"].as_str());
        let mode = ["mode", mode.unwrap_or(Mode::default().as_str())];
        let permission = conversation.permission.map(Permission::as_str).or(config["permission"].as_str());
        let permission = ["permissions", permission.unwrap_or(Permission::default().as_str())];
        let session = ["session", &describe_session(conversation)];
        let folder = ["folder", &conversation.cwd.to_string_lossy()];
        let tokens = ["tokens", &describe_usage(conversation.usage)];
        let cost = ["cost", &describe_cost(conversation.usage)];
        Ok(match self {
            Self::All => table([session, model, mode, permission, folder, tokens, cost]),
            Self::Session => table([session]),
            Self::Model(_) => table([model]),
            Self::Mode(_) => table([mode]),
            Self::Permission(_) => table([permission]),
        })
    }
}

fn describe_session(conversation: &Conversation) -> String {
    match (&conversation.name, conversation.id.as_deref().map(short_id)) {
        _ if conversation.keep == Keep::Temporary => "not saved".into(),
        (Some(name), Some(id)) => format!("{name} ({id})"),
        (Some(name), None) => format!("{name} (new)"),
        (None, id) => id.unwrap_or("new").into(),
    }
}

fn describe_usage(usage: Usage) -> String {
    let sent = usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
    let about = if usage.estimated { "about " } else { "" };
    format!("{about}{sent} in ({} cached), {} out, in this chat", usage.cache_read, usage.output)
}

fn describe_cost(usage: Usage) -> String {
    let about = if usage.estimated { "about " } else { "" };
    match usage.usd {
        None if usage.tokens() > 0 => "unknown: the model's rates are not set".into(),
        usd => format!("{about}${:.4} in this chat", usd.unwrap_or(0.0)),
    }
}
