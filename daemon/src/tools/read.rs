//! Reading text in pages, a folder's listing, or an image.

use std::io::{self, BufRead, BufReader, Read as _};
use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use tomo_protocol::{Class, MAX_IMAGE_BYTES};

use super::capture::BODY_BYTES;
use super::{Abandoned, Context, Definition, Output, Tool, blocking, invalid, parse};
use crate::gate::Permit;
use crate::model::{Effect, Image, files};

/// A longer line counts as several, so that every byte of a file can be paged to.
const MAX_LINE_BYTES: usize = 30 << 10;
const MAX_ENTRIES: usize = 500_000;

pub const READ: Definition = Definition {
    name: "read",
    class: Class::Read,
    description: "Read a text file or an image, or list a folder. offset (from 1) and limit count lines.",
    parameters: r#"{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"}},"required":["path"]}"#,
    parse: parse::<Read>,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Read {
    path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

impl Tool for Read {
    fn input(&self) -> String {
        self.path.clone()
    }

    fn effects(&self, Context { places, .. }: &Context) -> io::Result<Vec<Effect>> {
        Ok(vec![Effect::Read(places.resolve(&self.path)?)])
    }

    fn run(self: Arc<Self>, permit: Permit, context: &Context) -> BoxFuture<'_, io::Result<Output>> {
        let places = context.places.clone();
        blocking(move |abandoned| {
            let path = permit.readable()?;
            let mut file = match files::open_regular(path) {
                Err(error) if error.kind() == io::ErrorKind::IsADirectory => {
                    return self.page(listing(path)?.as_slice(), abandoned);
                }
                file => BufReader::with_capacity(32 << 10, file?),
            };
            // A command's output is text to its reader, whatever stray bytes it holds.
            let start = if path.starts_with(&places.output) { &[] } else { file.fill_buf()? };
            let is_binary = memchr::memchr(0, start).is_some();
            if is_binary && Image::media_type(start).is_some() {
                let image = Image::from_bytes(&files::read_bounded(path, MAX_IMAGE_BYTES)?)
                    .map_err(|error| invalid(error.to_string()))?;
                return Ok(Output { image: Some(image), ..Output::success(format!("The image {}", self.path)) });
            }
            if is_binary {
                return Err(invalid("it is binary or UTF-16, not UTF-8 text; look at it with a command"));
            }
            self.page(file, abandoned)
        })
    }
}

impl Read {
    fn page(&self, mut source: impl BufRead, abandoned: &dyn Abandoned) -> io::Result<Output> {
        // Models write 0 for "the start" and for "no limit".
        let (first, limit) =
            (self.offset.unwrap_or(1).max(1), self.limit.filter(|limit| *limit > 0).unwrap_or(u64::MAX));
        let (mut page, mut line, mut number) = (String::new(), Vec::new(), 0_u64);
        while next_line(&mut source, &mut line)? {
            number += 1;
            if number < first {
                if number.is_multiple_of(4096) && abandoned() {
                    break;
                }
                continue;
            }
            let text = String::from_utf8_lossy(&line);
            if number - first == limit || page.len() + text.len() > BODY_BYTES && !page.is_empty() {
                let gap = if page.ends_with('\n') { "" } else { "\n" };
                return Ok(Output::success(format!(
                    "{page}{gap}[lines {first}-{}; for more use offset {number}]",
                    number - 1
                )));
            }
            page += &text;
        }
        match number {
            0 => Ok(Output::success("(empty)")),
            _ if number < first => Err(invalid(format!("offset {first} is past the end; it has {number} lines"))),
            _ => Ok(Output::success(page)),
        }
    }
}

/// Reads one line, or as many whole characters of it as fit the limit. Returns whether there was any.
fn next_line(source: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    source.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', line)?;
    while line.len() >= MAX_LINE_BYTES
        && line.len() < MAX_LINE_BYTES + 3
        && let Some(&continuation @ 0x80..0xc0) = source.fill_buf()?.first()
    {
        line.push(continuation);
        source.consume(1);
    }
    Ok(!line.is_empty())
}

fn listing(folder: &Path) -> io::Result<Vec<u8>> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let mark = if entry.file_type()?.is_dir() { "/" } else { "" };
        names.push(format!("{}{mark}\n", entry.file_name().display()));
        if names.len() > MAX_ENTRIES {
            return Err(invalid(format!("it has more than {MAX_ENTRIES} entries; use grep with a glob")));
        }
    }
    names.sort_unstable();
    Ok(names.concat().into_bytes())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 30, ..crate::model::seeded() })]

        #[test]
        fn following_the_offsets_gives_every_character(lengths in prop::collection::vec(0..30_000usize, 1..6), limit in 0..4u64) {
            let text: String = lengths.iter().map(|length| format!("x{}\n", "é🍅".repeat(*length))).collect();
            let (mut seen, mut offset) = (String::new(), Some(1));
            while offset.is_some() {
                let page = Read { path: String::new(), offset, limit: Some(limit) }.page(text.as_bytes(), &|| false).unwrap().text;
                prop_assert!(page.len() <= super::super::MAX_RESULT_BYTES);
                let (body, footer) = page.split_once("[lines").unwrap_or((&page, ""));
                seen += body;
                offset = footer.trim_end_matches(']').rsplit(' ').next().unwrap().parse().ok();
            }
            prop_assert!(seen.replace('\n', "") == text.replace('\n', ""));
        }
    }
}
