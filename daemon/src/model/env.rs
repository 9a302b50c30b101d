//! Environment variables and the secrets among them. Neither type can be serialized or printed.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tomo_protocol::Variables;

/// The variables that one request or turn sees, and behind them the stored secrets.
#[derive(Clone, Default)]
pub struct Env {
    variables: Arc<Variables>,
    stored: Arc<BTreeMap<String, Secret>>,
    trouble: Option<Arc<str>>,
}

impl Env {
    pub fn of_daemon() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        static OWN: OnceLock<Env> = OnceLock::new();
        OWN.get_or_init(|| Self::from(std::env::vars_os().filter_map(text).collect::<Variables>())).clone()
    }

    /// A caller's variables take the place of the daemon's. They are not mixed, so no key outlives its terminal.
    pub fn of_caller(variables: Option<Variables>) -> Self {
        variables.map_or_else(Self::of_daemon, Self::from)
    }

    pub fn with_stored(&self, stored: BTreeMap<String, Secret>, trouble: Option<String>) -> Self {
        Self { variables: self.variables.clone(), stored: Arc::new(stored), trouble: trouble.map(Into::into) }
    }

    /// The variable, else the stored secret of that name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variable(name).or_else(|| self.stored.get(name).map(Secret::reveal))
    }

    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The variables alone. Children get their environment from this, so no stored secret reaches one.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(super) fn stored(&self) -> impl Iterator<Item = (String, Secret)> {
        self.stored.iter().map(|(name, secret)| (name.clone(), secret.clone()))
    }

    /// Which stored secrets could not be read, why, and what to do.
    pub fn trouble(&self) -> Option<&str> {
        self.trouble.as_deref()
    }

    pub fn home(&self) -> PathBuf {
        self.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_else(|| "/".into())
    }

    /// `path` with a leading `~` expanded.
    pub fn expand_home(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home().join(rest))
    }
}

impl From<Variables> for Env {
    fn from(variables: Variables) -> Self {
        Self { variables: Arc::new(variables), ..Self::default() }
    }
}

#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: &str) -> Self {
        // A pasted key often brings a line end with it, and no key has one of its own.
        Self(value.trim().to_owned())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// `text` without this secret. Placeholders such as `x` or `none` are too short to be one.
    pub fn redact(&self, text: &str) -> String {
        if self.0.len() < 8 { text.to_owned() } else { text.replace(&self.0, "[redacted]") }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}
