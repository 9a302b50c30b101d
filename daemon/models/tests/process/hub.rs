//! A Hugging Face hub with one repository. Like the real one, it redirects to a store of another origin for weights.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

use crate::tiny::Files;

pub const NAME: &str = "tomo/tiny";
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
pub const TOKEN: &str = "hf_letmein";

/// What goes wrong with the next download of weights.
#[derive(Clone, Copy)]
pub enum Mishap {
    CutAt(usize),
    StallAt(usize),
    FlippedBit,
    RangeIgnored,
}

#[derive(Default)]
pub struct State {
    pub files: Files,
    pub is_gated: bool,
    pub mishap: Option<Mishap>,
    pub claimed_size: Option<u64>,
    /// A status line and headers that answer everything.
    pub outage: Option<&'static str>,
    pub requests: usize,
    /// The offset of each request for weights.
    pub offsets: Vec<usize>,
    store: String,
}

pub struct Hub {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct Request {
    is_head: bool,
    path: String,
    headers: BTreeMap<String, String>,
}

struct Response {
    head: String,
    body: Vec<u8>,
    mishap: Option<Mishap>,
}

pub fn hash(name: &str, bytes: &[u8]) -> String {
    match name.ends_with(".safetensors") {
        true => hex::encode(digest(&SHA256, bytes)),
        false => hex::encode(digest(
            &SHA1_FOR_LEGACY_USE_ONLY,
            &[format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat(),
        )),
    }
}

impl Hub {
    pub fn new(files: Files) -> Self {
        let state = Arc::new(Mutex::new(State { files, ..State::default() }));
        state.lock().unwrap().store = listen(&state, State::store);
        Self { url: listen(&state, State::hub), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn listen(state: &Arc<Mutex<State>>, answer: fn(&mut State, &Request) -> Response) -> String {
    let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), state.clone());
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let state = state.clone();
            thread::spawn(move || serve(stream, |request| answer(&mut state.lock().unwrap(), request)));
        }
    });
    url
}

fn serve(mut stream: TcpStream, answer: impl Fn(&Request) -> Response) -> Option<()> {
    let mut lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let headers = lines.filter_map(|line| line.split_once(": ").map(|(name, value)| (name.into(), value.into())));
    let request = Request {
        is_head: first.starts_with("HEAD"),
        path: first.split(' ').nth(1)?.into(),
        headers: headers.collect(),
    };
    let Response { head, mut body, mishap } = answer(&request);
    let head = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
    match mishap {
        _ if request.is_head => body.clear(),
        Some(Mishap::CutAt(length) | Mishap::StallAt(length)) => body.truncate(length),
        Some(Mishap::FlippedBit) => *body.last_mut()? ^= 1,
        _ => {}
    }
    stream.write_all(&[head.as_bytes(), &body].concat()).ok()?;
    if let Some(Mishap::StallAt(_)) = mishap {
        io::copy(&mut stream, &mut io::sink()).ok()?;
    }
    Some(())
}

fn bare(head: impl Into<String>) -> Response {
    Response { head: head.into(), body: Vec::new(), mishap: None }
}

impl State {
    fn hub(&mut self, request: &Request) -> Response {
        self.requests += 1;
        let is_known = request.headers.get("authorization") == Some(&format!("Bearer {TOKEN}"));
        let (is_cached, path) = match request.path.strip_prefix("/api/resolve-cache") {
            Some(path) => (true, path),
            None => (false, &*request.path),
        };
        let found = path.strip_prefix(&format!("/{NAME}/resolve/")).and_then(|rest| rest.split_once('/'));
        let name = match (self.outage, found) {
            (Some(head), _) => return bare(head),
            (_, None) if is_known => return bare("404 Not Found\r\nx-error-code: RepoNotFound"),
            (_, None) => return bare("401 Unauthorized"),
            _ if self.is_gated && !is_known => return bare("401 Unauthorized\r\nx-error-code: GatedRepo"),
            (_, Some(("main" | COMMIT, name))) => name,
            _ => return bare("404 Not Found\r\nx-error-code: RevisionNotFound"),
        };
        let Some(body) = self.files.get(name).cloned() else {
            return bare("404 Not Found\r\nx-error-code: EntryNotFound");
        };
        let about = format!(
            "x-repo-commit: {COMMIT}\r\n{}etag: \"{}\"",
            if is_cached { "" } else { "x-linked-" },
            hash(name, &body)
        );
        if name.ends_with(".safetensors") {
            let size = self.claimed_size.unwrap_or(body.len() as u64);
            bare(format!("302 Found\r\n{about}\r\nx-linked-size: {size}\r\nlocation: {}/{name}?signed", self.store))
        } else if is_cached {
            Response { body, ..bare(format!("200 OK\r\n{about}")) }
        } else {
            bare(format!("307 Temporary Redirect\r\n{about}\r\nlocation: /api/resolve-cache{path}"))
        }
    }

    fn store(&mut self, request: &Request) -> Response {
        if request.headers.contains_key("authorization") {
            return bare("400 Only one kind of authorization is allowed");
        }
        let file = &self.files[request.path.trim_start_matches('/').trim_end_matches("?signed")];
        let range = request.headers.get("range").map(|range| range.trim_start_matches("bytes=").trim_end_matches('-'));
        let (offset, mishap) = (range.map_or(0, |offset| offset.parse().unwrap()), self.mishap.take());
        self.offsets.push(offset);
        match offset {
            _ if offset >= file.len() => bare("416 Range Not Satisfiable"),
            1.. if !matches!(mishap, Some(Mishap::RangeIgnored)) => {
                let head =
                    format!("206 Partial Content\r\ncontent-range: bytes {offset}-{}/{}", file.len() - 1, file.len());
                Response { head, body: file[offset..].into(), mishap }
            }
            _ => Response { head: "200 OK".into(), body: file.clone(), mishap },
        }
    }
}
