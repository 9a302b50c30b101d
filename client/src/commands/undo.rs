//! `undo`, and the part of it that the chat's `/undo` shares.

use std::path::Path;

use anyhow::Result;
use tomo_protocol::{TurnUndo, Undone};

use crate::link::{Connection, Target, current_folder};
use crate::terminal::escape::exact_line;
use crate::terminal::input::confirm;
use crate::terminal::output::{self, Style, count, patiently};

/// How many restored or removed files are named. Those left alone are all named.
const NAMED_FILES: usize = 20;

pub async fn run(target: &Target, session: Option<String>, force: bool, json: bool) -> Result<()> {
    let daemon = target.connect().await?;
    let undo = Undo::preview(&daemon, session).await?;
    if !force {
        undo.show();
        confirm(&undo.action(), false)?;
    }
    let undone = undo.apply(&daemon).await?;
    output::result(json, &undone, &describe(&undone))
}

/// An undo that has been worked out and not yet done.
pub struct Undo {
    request: TurnUndo,
    preview: Undone,
}

impl Undo {
    /// For the last turn of `session`, or else of the current project.
    pub async fn preview(daemon: &Connection, session: Option<String>) -> Result<Self> {
        let request = TurnUndo { session, cwd: Some(current_folder()?), ..TurnUndo::default() };
        let preview = patiently("comparing files", daemon.call(TurnUndo { preview: true, ..request.clone() })).await?;
        Ok(Self { request, preview })
    }

    pub fn show(&self) {
        output::asides(
            files(&self.preview, ["restore", "remove", "leave alone"]).into_iter().map(|line| (Style::Plain, line)),
        );
    }

    pub fn action(&self) -> String {
        format!("undo {}", extent(&self.preview))
    }

    /// Does nothing if another turn has become the last one since the preview.
    pub async fn apply(self, daemon: &Connection) -> Result<Undone> {
        patiently("restoring files", daemon.call(TurnUndo { turn: Some(self.preview.turn), ..self.request })).await
    }
}

pub fn describe(undone: &Undone) -> String {
    let mut lines = files(undone, ["restored", "removed", "left alone"]);
    lines.push(format!("undid {}", extent(undone)));
    lines.join("\n")
}

fn extent(undone: &Undone) -> String {
    let changed = (undone.restored.len() + undone.removed.len()) as u64;
    format!("the last turn's changes to {} in {}", count(changed, "file"), undone.project.display())
}

fn files(undone: &Undone, [restore, remove, leave]: [&str; 3]) -> Vec<String> {
    let line = |verb: &str, path: &Path| exact_line(&format!("{verb} {}", path.display()));
    let mut lines = Vec::new();
    for (verb, paths) in [(restore, &undone.restored), (remove, &undone.removed)] {
        lines.extend(paths.iter().take(NAMED_FILES).map(|path| line(verb, path)));
        if let Some(more @ 1..) = paths.len().checked_sub(NAMED_FILES) {
            lines.push(format!("{verb} {}", count(more as u64, "more file")));
        }
    }
    lines.extend(undone.left.iter().map(|left| format!("{}: {}", line(leave, &left.path), left.reason)));
    lines
}
