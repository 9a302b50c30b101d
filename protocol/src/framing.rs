//! One JSON-RPC message a line.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt};

/// The longest line that the daemon reads.
pub const MAX_LINE_BYTES: usize = 32 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    /// The bytes before the line feed, or before the end of the stream.
    Whole(Vec<u8>),
    /// The line passed the limit. It is reported at once, and the next read skips the rest of it.
    TooLong,
}

pub struct Lines<R> {
    reader: R,
    limit: usize,
    skipping: bool,
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self { reader, limit, skipping: false }
    }

    /// The next line, or `None` at the end of the stream. Dropping the future loses the part that it has read.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        let mut line = Vec::new();
        loop {
            let buffered = self.reader.fill_buf().await?;
            if buffered.is_empty() {
                return Ok((!line.is_empty()).then_some(Line::Whole(line)));
            }
            let end = memchr::memchr(b'\n', buffered);
            let piece = &buffered[..end.unwrap_or(buffered.len())];
            let skipped = self.skipping;
            let too_long = !skipped && line.len() + piece.len() > self.limit;
            if !skipped && !too_long {
                line.extend_from_slice(piece);
            }
            let used = piece.len() + usize::from(end.is_some());
            self.reader.consume(used);
            self.skipping = (skipped || too_long) && end.is_none();
            if too_long {
                return Ok(Some(Line::TooLong));
            }
            if end.is_some() && !skipped {
                return Ok(Some(Line::Whole(line)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tokio::io::BufReader;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn lines_do_not_depend_on_how_the_bytes_arrive(sent in prop::collection::vec("[a-z🍅]{0,12}", 0..8), chunk in 1..40usize) {
            let bytes: String = sent.iter().map(|line| format!("{line}\n")).collect();
            let mut lines = Lines::new(BufReader::with_capacity(chunk, bytes.as_bytes()), 10);
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            let received: Vec<_> = std::iter::from_fn(|| runtime.block_on(lines.next()).unwrap()).collect();
            let expected: Vec<_> =
                sent.iter().map(|line| if line.len() > 10 { Line::TooLong } else { Line::Whole(line.clone().into()) }).collect();
            prop_assert_eq!(received, expected);
        }
    }
}
