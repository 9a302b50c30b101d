//! `daemon logs`, read from the files so that it works when the daemon does not.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use notify::{RecursiveMode, Watcher};
use tomo_protocol::{Home, create_private_dir};

use crate::terminal::output::{self, Style};

pub fn run(home: &Home, lines: usize, follow: bool, json: bool) -> Result<()> {
    let print = |line: String| output::result(json, &serde_json::json!({ "line": line }), &line);
    let (changed, changes) = std::sync::mpsc::sync_channel(1);
    // Watching begins before reading, so that no line falls between the two.
    let _watcher = follow
        .then(|| -> Result<_> {
            create_private_dir(&home.logs())?;
            let mut watcher = notify::recommended_watcher(move |_| _ = changed.try_send(()))?;
            watcher.watch(&home.logs(), RecursiveMode::NonRecursive)?;
            Ok(watcher)
        })
        .transpose()
        .with_context(|| format!("cannot watch {}", home.logs().display()))?;

    let mut current = Log::open(&home.log())?;
    let mut previous = Log::open(&home.log().with_added_extension("1"))?;
    if current.is_none() && previous.is_none() {
        output::aside(Style::Plain, "no log yet; the daemon writes one once it has started");
    }
    let mut last = VecDeque::new();
    for log in previous.iter_mut().chain(&mut current) {
        while let Some(line) = log.next_line()? {
            last.push_back(line);
            if last.len() > lines {
                last.pop_front();
            }
        }
    }
    last.into_iter().try_for_each(print)?;

    while follow && changes.recv().is_ok() {
        let named = home.log().metadata().map(|file| file.ino()).ok();
        let rotated = named.is_some() && named != current.as_ref().map(|log| log.inode);
        let mut next = if rotated { Log::open(&home.log())? } else { None };
        for log in current.iter_mut().chain(&mut next) {
            while let Some(line) = log.next_line()? {
                print(line)?;
            }
        }
        current = next.or(current);
    }
    Ok(())
}

struct Log {
    reader: BufReader<File>,
    inode: u64,
    unfinished: Vec<u8>,
}

impl Log {
    fn open(path: &Path) -> Result<Option<Self>> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Ok(Some(Self { inode: file.metadata()?.ino(), reader: BufReader::new(file), unfinished: Vec::new() }))
    }

    /// The next whole line. One that is still being written is kept for a later call.
    fn next_line(&mut self) -> io::Result<Option<String>> {
        self.reader.read_until(b'\n', &mut self.unfinished)?;
        let whole = self.unfinished.pop_if(|last| *last == b'\n').is_some();
        Ok(whole.then(|| String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into_owned()))
    }
}
