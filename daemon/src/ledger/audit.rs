//! The audit chain: each record's hash covers the one before it.

use rusqlite::params;
use tomo_protocol::CallOutcome;

use super::{Ledger, Result, Topic, Writer, json, rows};
use crate::model::{AuditEntry, digest};

pub struct AuditRow {
    pub seq: u64,
    pub hash: String,
    pub entry: AuditEntry,
}

fn chain(previous: &str, seq: u64, body: &str) -> String {
    digest(&[previous.as_bytes(), seq.to_string().as_bytes(), body.as_bytes()])
}

impl Ledger {
    /// The next page of records after `after`. An empty page is the end.
    pub fn audit(&self, after: u64) -> Result<Vec<AuditRow>> {
        let sql = "SELECT seq, hash, body FROM audit WHERE seq > ? ORDER BY seq LIMIT 64";
        rows(&self.connection.lock(), sql, [after.min(i64::MAX as u64)], |row| {
            Ok(AuditRow { seq: row.get(0)?, hash: row.get(1)?, entry: json(row, 2)? })
        })
    }
}

impl Writer<'_> {
    pub fn audit(&mut self, entry: &AuditEntry) -> Result<u64> {
        let sql = "SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1";
        let (last, previous): (u64, String) =
            rows(self.connection, sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?.pop().unwrap_or_default();
        let (seq, body) = (last + 1, serde_json::to_string(entry)?);
        self.execute("INSERT INTO audit VALUES (?, ?, ?)", params![seq, chain(&previous, seq, &body), body])?;
        self.touch(Topic::Audit);
        Ok(seq)
    }

    /// Records how the call that record `allowed` let through has ended.
    pub fn audit_outcome(&mut self, allowed: u64, outcome: CallOutcome) -> Result<()> {
        let found =
            rows(self.connection, "SELECT body FROM audit WHERE seq = ?", [allowed], |row| json::<AuditEntry>(row, 0))?;
        found.into_iter().try_for_each(|entry| self.audit(&entry.ended(outcome)).map(drop))
    }
}
