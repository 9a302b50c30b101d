//! Requests from stdin and answers to stdout. Nothing else touches either.

use std::io::{self, BufRead, Read, Write};
use std::process::exit;
use std::sync::mpsc::{self, Receiver};
use std::{mem, thread};

use anyhow::{Context, Result, anyhow, ensure};
use tokio_util::sync::CancellationToken;
use tomo_protocol::inference::{Ask, Tell};

const MAX_LINE_BYTES: u64 = 16_000_000;
const MAX_WAITING: usize = 16;
const CANCELLED: &str = "the request was cancelled";

pub struct Request {
    pub ask: Result<Ask>,
    pub cancel: Cancel,
}

#[derive(Clone, Default)]
pub struct Cancel(CancellationToken);

impl Cancel {
    pub fn check(&self) -> Result<()> {
        ensure!(!self.0.is_cancelled(), CANCELLED);
        Ok(())
    }

    pub async fn or<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.run_until_cancelled(work).await.context(CANCELLED)?
    }
}

/// Reads on a thread that never waits for the work, so that a cancel or the end of input is seen at once.
pub fn listen() -> Receiver<Request> {
    let (sender, requests) = mpsc::sync_channel(MAX_WAITING);
    thread::spawn(move || {
        let (mut input, mut cancel) = (io::stdin().lock(), Cancel::default());
        while let Some(ask) = read(&mut input) {
            if matches!(ask, Ok(Ask::Cancel)) {
                mem::take(&mut cancel).0.cancel();
            } else if sender.try_send(Request { ask, cancel: cancel.clone() }).is_err() {
                eprintln!("tomo-models: over {MAX_WAITING} requests are waiting; send one at a time");
                exit(1);
            }
        }
        exit(0);
    });
    requests
}

fn read(input: &mut impl BufRead) -> Option<Result<Ask>> {
    let mut line = Vec::new();
    let length = input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok().filter(|length| *length > 0)?;
    if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n').ok()?;
        return Some(Err(anyhow!("the request is over {MAX_LINE_BYTES} bytes. Send less text")));
    }
    Some(serde_json::from_slice(&line).map_err(|error| {
        anyhow!("tomo-models cannot read the request ({error}). Install it and tomod from the same release")
    }))
}

pub fn tell(tell: &Tell) {
    let mut line = serde_json::to_vec(tell).expect("plain data");
    line.push(b'\n');
    if io::stdout().write_all(&line).is_err() {
        exit(0);
    }
}
