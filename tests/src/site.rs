//! A web site on loopback that serves what a test tells it to, and records what it is asked.
//!
//! tomo reaches it only if `internet.allow_private` lists [`Site::address`]; [`Site::allowed`] is that config.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use serde_json::Value;
use url::form_urlencoded;

/// One request to a site.
#[derive(Debug, Clone)]
pub struct Visit {
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Visit {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// A field of the query, or of a posted form.
    pub fn field(&self, name: &str) -> Option<String> {
        let query = self.target.split_once('?').unwrap_or_default().1.as_bytes();
        let is_form = self.header("content-type") == Some("application/x-www-form-urlencoded");
        let mut fields =
            form_urlencoded::parse(query).chain(form_urlencoded::parse(if is_form { &self.body } else { &[] }));
        fields.find(|(key, _)| key == name).map(|(_, value)| value.into())
    }
}

/// A response.
#[derive(Debug, Clone)]
#[must_use]
pub struct Page {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    ending: Ending,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Ending {
    Whole,
    Endless,
    Stalled,
    Cut,
}

impl Page {
    /// A body with no `Content-Type`.
    pub fn untyped(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: Vec::new(), body: body.into(), ending: Ending::Whole }
    }

    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::untyped(body).header("content-type", content_type)
    }

    pub fn html(body: impl Into<Vec<u8>>) -> Self {
        Self::new("text/html; charset=utf-8", body)
    }

    pub fn text(body: impl Into<Vec<u8>>) -> Self {
        Self::new("text/plain; charset=utf-8", body)
    }

    pub fn json(body: &Value) -> Self {
        Self::new("application/json", body.to_string())
    }

    pub fn redirect(location: &str) -> Self {
        Self::untyped("").status(302).header("location", location)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Repeats its body until the other side hangs up.
    pub fn endless(self) -> Self {
        Self { ending: Ending::Endless, ..self }
    }

    /// Sends its body, and then waits for the other side to hang up.
    pub fn stalled(self) -> Self {
        Self { ending: Ending::Stalled, ..self }
    }

    /// Promises more than it sends.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut head = format!("HTTP/1.1 {} \r\nconnection: close\r\n", self.status);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        if self.ending != Ending::Endless {
            head += &format!("content-length: {}\r\n", self.body.len() + usize::from(self.ending != Ending::Whole));
        }
        stream.write_all(&[head.as_bytes(), b"\r\n", &self.body].concat())?;
        match self.ending {
            Ending::Whole | Ending::Cut => Ok(()),
            Ending::Stalled => stream.read_exact(&mut [0]),
            Ending::Endless => loop {
                stream.write_all(&self.body)?;
            },
        }
    }
}

type Route = Arc<dyn Fn(&Visit) -> Page + Send + Sync>;

#[derive(Default)]
struct State {
    routes: Mutex<BTreeMap<String, Route>>,
    visits: Mutex<Vec<Visit>>,
    hang_ups: AtomicUsize,
}

/// Serves until it is dropped. A path with no route takes the route `*`, or else gets a 404.
pub struct Site {
    address: SocketAddr,
    state: Arc<State>,
}

impl Site {
    #[expect(clippy::new_without_default, reason = "it starts a server")]
    pub fn new() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let site = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::downgrade(&site.state);
        thread::spawn(move || accept(&listener, &state));
        site
    }

    /// A site with a table of pages, by path.
    pub fn with<'a>(pages: impl IntoIterator<Item = (&'a str, Page)>) -> Self {
        let site = Self::new();
        pages.into_iter().for_each(|(path, page)| _ = site.page(path, page));
        site
    }

    /// Serves `page` at `path`, whatever the query, and returns its URL.
    pub fn page(&self, path: &str, page: Page) -> String {
        self.route(path, move |_| page.clone())
    }

    /// As [`Self::page`], with a page made for each visit.
    pub fn route(&self, path: &str, answer: impl Fn(&Visit) -> Page + Send + Sync + 'static) -> String {
        self.state.routes.lock().unwrap().insert(path.into(), Arc::new(answer));
        self.url(path)
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        self.address.to_string()
    }

    pub fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.address)
    }

    /// The `internet` section of a config that lets tomo fetch from this site.
    pub fn allowed(&self) -> String {
        format!("internet: {{allow_private: [\"{}\"]}}\n", self.address)
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.state.visits.lock().unwrap().clone()
    }

    /// The path and query of each visit.
    pub fn targets(&self) -> Vec<String> {
        self.visits().into_iter().map(|visit| visit.target).collect()
    }

    /// How many responses the other side has left before their end.
    pub fn hang_ups(&self) -> usize {
        self.state.hang_ups.load(Ordering::Relaxed)
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // The listener ends when it next wakes and finds its state gone.
        self.state = Arc::default();
        TcpStream::connect(self.address).ok();
    }
}

fn accept(listener: &TcpListener, state: &Weak<State>) {
    while let (Ok((stream, _)), Some(state)) = (listener.accept(), state.upgrade()) {
        thread::spawn(move || {
            let Some(visit) = read_visit(&stream) else { return };
            state.visits.lock().unwrap().push(visit.clone());
            let route = [visit.path(), "*"].iter().find_map(|path| state.routes.lock().unwrap().get(*path).cloned());
            let page = route.map_or_else(|| Page::text("No such page.").status(404), |route| route(&visit));
            if page.send(&stream).is_err() {
                state.hang_ups.fetch_add(1, Ordering::Relaxed);
            }
        });
    }
}

fn read_visit(stream: &TcpStream) -> Option<Visit> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let (method, target) = first.strip_suffix(" HTTP/1.1")?.split_once(' ')?;
    let header = |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()));
    let headers: BTreeMap<String, String> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Visit { method: method.into(), target: target.into(), headers, body })
}
