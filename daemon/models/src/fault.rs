//! Errors that know their own fix, so that a caller adds a general one only to those that do not.

use std::fmt::{self, Display};

#[derive(Debug)]
struct Fault(String);

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Fault {}

pub fn fault(cause: impl Display, fix: impl Display) -> anyhow::Error {
    Fault(format!("{cause:#}. {fix}")).into()
}

pub fn or_fix(error: anyhow::Error, fix: impl Display) -> anyhow::Error {
    if error.is::<Fault>() { error } else { fault(error, fix) }
}
