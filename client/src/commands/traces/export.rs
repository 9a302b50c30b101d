//! Writing runs to files, a piece at a time.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tempfile::NamedTempFile;
use tomo_protocol::{Code, MAX_RUNS_IN_PAGE, Run, TraceExport, TraceFilter, TraceFormat, create_private_dir};

use crate::link::{Connection, environment, has_code};
use crate::terminal::escape;
use crate::terminal::output::{self, PATIENCE, Style, count};

struct Export<'a> {
    daemon: &'a Connection,
    run: &'a str,
    format: TraceFormat,
}

#[derive(Serialize)]
struct Exported<'a> {
    path: &'a Path,
    written: u64,
    unchanged: u64,
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {} (name a place that you can write, on a disk with room)", path.display())
}

impl Export<'_> {
    async fn pieces(&self, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let mut cursor = None;
        loop {
            let params = TraceExport { run: self.run.into(), format: self.format, cursor, env: Some(environment()) };
            let piece = self.daemon.call(params).await?;
            take(&escape::json(&piece.text))?;
            let Some(next) = piece.next else { return Ok(()) };
            cursor = Some(next);
        }
    }

    /// Until the new file is whole, whatever was there stays. `prepare` runs once there is something to write.
    async fn replace(&self, path: &Path, prepare: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
        let (folder, mut draft) = (path.parent().unwrap_or(path), None);
        let mut append = |text: &str| {
            let file = match &mut draft {
                Some(file) => file,
                // The draft's own name would only confuse an error.
                None => draft.insert(
                    prepare(folder).and_then(|()| NamedTempFile::new_in(folder)).map_err(|error| error.kind())?,
                ),
            };
            file.as_file().write_all(text.as_bytes())
        };
        self.pieces(|text| append(text).with_context(|| cannot_write(path))).await?;
        let placed = draft.map_or(Ok(()), |draft| draft.persist(path).map(drop));
        placed.map_err(|failed| failed.error).with_context(|| cannot_write(path))
    }

    async fn is_in(&self, path: &Path) -> Result<bool> {
        let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
        let Some(mut file) = is_file.then(|| File::open(path).ok()).flatten() else { return Ok(false) };
        let mut is_same = true;
        self.pieces(|text| {
            let mut stored = vec![0; text.len()];
            is_same = is_same && file.read_exact(&mut stored).is_ok() && stored == text.as_bytes();
            Ok(())
        })
        .await?;
        Ok(is_same && file.read(&mut [0]).is_ok_and(|more| more == 0))
    }
}

pub async fn one(daemon: &Connection, run: &str, format: TraceFormat, path: Option<&Path>, json: bool) -> Result<()> {
    let export = Export { daemon, run, format };
    let Some(path) = path else { return export.pieces(output::print).await };
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        // A pipe or a device is written to, never replaced.
        let mut file = File::options().write(true).open(path).with_context(|| cannot_write(path))?;
        return export.pieces(|text| file.write_all(text.as_bytes()).with_context(|| cannot_write(path))).await;
    }
    export.replace(&path.canonicalize().unwrap_or_else(|_| path.into()), |_| Ok(())).await?;
    output::aside(Style::Plain, &format!("exported run {run} to {}", path.display()));
    if json { output::json(&Exported { path, written: 1, unchanged: 0 }) } else { Ok(()) }
}

pub async fn all(daemon: &Connection, filter: TraceFilter, root: &Path, json: bool) -> Result<()> {
    let (mut done, mut cursor, mut told) = (Exported { path: root, written: 0, unchanged: 0 }, None, Instant::now());
    loop {
        let page = super::page(daemon, &filter, cursor, MAX_RUNS_IN_PAGE).await?;
        for run in &page.runs {
            match update(daemon, run, root).await {
                Ok(true) => done.written += 1,
                Ok(false) => done.unchanged += 1,
                Err(error) if has_code(&error, Code::NotFound) => {
                    output::note(&format!("run {} was erased before it could be exported", run.id));
                }
                Err(error) => return Err(error),
            }
            if told.elapsed() > PATIENCE {
                output::aside(Style::Dim, &format!("{} so far…", count(done.written + done.unchanged, "run")));
                told = Instant::now();
            }
        }
        let Some(next) = page.next else { break };
        cursor = Some(next);
    }
    let text = match (done.written, done.unchanged) {
        (0, 0) => super::no_runs(&filter).into(),
        (written, 0) => format!("exported {} to {}", count(written, "run"), root.display()),
        (written, kept) => {
            format!("exported {} to {}; {kept} already up to date", count(written, "run"), root.display())
        }
    };
    output::result(json, &done, &text)
}

/// Whether the run's file had to be written.
async fn update(daemon: &Connection, run: &Run, root: &Path) -> Result<bool> {
    let day = run.started.with_timezone(&chrono::Local).format("%Y/%m/%d");
    let path = under(root, &format!("{day}/{}", run.folder))?.join(format!("{}.jsonl", run.id));
    let export = Export { daemon, run: &run.id, format: TraceFormat::Sts };
    if export.is_in(&path).await? {
        return Ok(false);
    }
    export.replace(&path, create_private_dir).await.map(|()| true)
}

/// Folders below `root`, unless a link could lead out of it.
fn under(root: &Path, folders: &str) -> Result<PathBuf> {
    let mut path = root.to_owned();
    for folder in folders.split('/') {
        path.push(folder);
        ensure!(!path.is_symlink(), "{} is a link; remove it, or export to another folder", path.display());
    }
    Ok(path)
}
