//! The owner's remembered answers.

use std::path::Path;

use rusqlite::params;

use super::{Ledger, Result, Writer, json, rows};
use crate::model::{Grant, SessionId};

/// Where a grant holds: in one project, and there in one session or in all.
#[derive(Debug, Clone, Copy)]
pub struct Holder<'a> {
    pub project: &'a Path,
    pub session: Option<SessionId>,
}

pub struct StoredGrant {
    pub grant: Grant,
    pub session: Option<SessionId>,
}

impl Ledger {
    /// The grants that hold for `session` while it works in `project`.
    pub fn grants(&self, project: &Path, session: SessionId) -> Result<Vec<StoredGrant>> {
        let sql = "SELECT body, session FROM grants WHERE project = ? AND (session = ? OR session IS NULL)";
        rows(&self.connection.lock(), sql, params![project.to_string_lossy(), session.0], |row| {
            Ok(StoredGrant { grant: json(row, 0)?, session: row.get::<_, Option<i64>>(1)?.map(SessionId) })
        })
    }
}

impl Writer<'_> {
    pub fn grant(&mut self, holder: Holder, grant: &Grant) -> Result<()> {
        self.execute(
            "INSERT INTO grants (project, session, created, body) SELECT ?1, ?2, ?3, ?4
             WHERE NOT EXISTS (SELECT 1 FROM grants WHERE project = ?1 AND session IS ?2 AND body = ?4)",
            params![
                holder.project.to_string_lossy(),
                holder.session.map(|session| session.0),
                chrono::Utc::now().timestamp_millis(),
                serde_json::to_string(grant)?
            ],
        )
        .map(drop)
    }
}
