//! Identifiers.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Sixteen hex digits. The top bit is clear, so SQLite orders ids as their text is ordered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct SessionId(pub i64);

/// A turn is named after its session and the sequence number of its first input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct TurnId {
    pub session: SessionId,
    pub seq: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("not an id")]
pub struct NotAnId;

impl SessionId {
    pub fn random() -> Self {
        Self(i64::from_le_bytes(random()) & i64::MAX)
    }

    /// The ids that begin with `prefix`, which must be eight or more of an id's digits.
    pub fn starting_with(prefix: &str) -> Option<RangeInclusive<i64>> {
        if prefix.len() < 8 {
            return None;
        }
        let (first, last) = (format!("{prefix:0<16}").parse::<Self>(), format!("{prefix:f<16}").parse::<Self>());
        Some(first.ok()?.0..=last.ok()?.0)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl FromStr for SessionId {
    type Err = NotAnId;

    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let mut bytes = [0; 8];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| NotAnId)?;
        i64::try_from(u64::from_be_bytes(bytes)).map(Self).map_err(|_| NotAnId)
    }
}

impl From<SessionId> for String {
    fn from(id: SessionId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for SessionId {
    type Error = NotAnId;

    fn try_from(text: String) -> Result<Self, NotAnId> {
        text.parse()
    }
}

impl fmt::Display for TurnId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.session, self.seq)
    }
}

impl FromStr for TurnId {
    type Err = NotAnId;

    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let (session, seq) = text.split_once('-').ok_or(NotAnId)?;
        Ok(Self { session: session.parse()?, seq: seq.parse::<u32>().map_err(|_| NotAnId)?.into() })
    }
}

/// `BYTES` of the system's randomness, in hex.
pub fn random_hex<const BYTES: usize>() -> String {
    hex::encode(random::<BYTES>())
}

fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// SHA-256 of `parts` joined, in hex.
pub fn digest(parts: &[&[u8]]) -> String {
    use sha2::Digest;
    hex::encode(parts.iter().fold(sha2::Sha256::new(), |hasher, part| hasher.chain_update(part)).finalize())
}
