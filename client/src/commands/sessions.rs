//! `sessions`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tomo_protocol::text::one_line;
use tomo_protocol::{Session, SessionGet, SessionList, SessionRemove, private_file};

use super::markdown;
use crate::args::SessionsAction;
use crate::link::{Connection, Target};
use crate::talk::{Transcript, label, read_events, short_id};
use crate::terminal::escape;
use crate::terminal::input::confirm;
use crate::terminal::output::{self, count, local_time};
use crate::terminal::table::table;

pub async fn run(target: &Target, all: bool, action: Option<SessionsAction>, json: bool) -> Result<()> {
    let daemon = target.connect().await?;
    let find = async |session| daemon.call(SessionGet { session }).await;
    match action.unwrap_or(SessionsAction::List { all }) {
        SessionsAction::List { all: also } => list(&daemon, all || also, json).await,
        SessionsAction::Show { session } if json => export(&daemon, &find(session).await?, None, json).await,
        SessionsAction::Show { session } => show(&daemon, &find(session).await?).await,
        SessionsAction::Export { session, output } => {
            export(&daemon, &find(session).await?, output.as_deref(), json).await
        }
        SessionsAction::Rm { session, force } => remove(&daemon, &find(session).await?, force, json).await,
    }
}

async fn list(daemon: &Connection, all: bool, json: bool) -> Result<()> {
    let sessions = daemon.call(SessionList { all }).await?;
    if json {
        return output::json(&sessions);
    }
    if sessions.is_empty() {
        let more = if all { "" } else { "; `tomo sessions --all` lists one-shot turns too" };
        return output::line(&format!("no sessions; `tomo chat` begins one{more}"));
    }
    let heading = ["ID", "NAME", "CHANNEL", "MESSAGES", "UPDATED", "TITLE"].map(String::from);
    let rows = sessions.into_iter().map(|session| {
        [
            short_id(&session.id).to_owned(),
            session.name.unwrap_or_else(|| "-".into()),
            session.channel,
            session.messages.to_string(),
            if session.turn.is_some() { "running".into() } else { local_time(session.updated) },
            one_line(&session.title, 40),
        ]
    });
    output::line(&table(std::iter::once(heading).chain(rows)))
}

async fn show(daemon: &Connection, session: &Session) -> Result<()> {
    let mut transcript = Transcript::replay(false);
    read_events(daemon, &session.id, |event, raw| transcript.draw(&event.event, raw)).await?;
    transcript.end_line()
}

async fn export(daemon: &Connection, session: &Session, path: Option<&Path>, json: bool) -> Result<()> {
    let cannot_write =
        |path: &Path| format!("cannot write {} (name a file in a folder that you can write)", path.display());
    let open = |path| private_file().truncate(true).open(path).with_context(|| cannot_write(path));
    let mut file = path.map(open).transpose()?.zip(path);
    let mut write = |text: &str| match &mut file {
        Some((file, path)) => file.write_all(escape::prose(text).as_bytes()).with_context(|| cannot_write(path)),
        None => output::print(text),
    };
    if json {
        let mut separator = "";
        write("[")?;
        read_events(daemon, &session.id, |_, raw| {
            write(&format!("{}\n{}", std::mem::replace(&mut separator, ","), escape::json(raw.get())))
        })
        .await?;
        write("\n]\n")?;
    } else {
        write(&markdown::heading(session))?;
        read_events(daemon, &session.id, |event, _| write(&markdown::event(&event))).await?;
    }
    if let Some(path) = path {
        output::aside(output::Style::Plain, &format!("exported session {} to {}", label(session), path.display()));
    }
    Ok(())
}

async fn remove(daemon: &Connection, session: &Session, force: bool, json: bool) -> Result<()> {
    let what = format!("session {} ({})", label(session), count(session.messages, "message"));
    confirm(&format!("erase {what}"), force)?;
    daemon.call(SessionRemove { session: session.id.clone() }).await?;
    output::result(json, session, &format!("erased {what}"))
}
