//! `watch`: following the audit stream, across restarts of the daemon.

mod pane;

use anyhow::Result;
use tomo_protocol::{AuditHead, AuditSubscribe};

use self::pane::Pane;
use crate::link::{Connection, Disconnected, Target, observer};
use crate::terminal::output::{self, Style};

struct Watch {
    /// How many earlier records to begin with.
    recent: u64,
    follow: bool,
    json: bool,
    pane: Pane,
    place: Option<Place>,
}

/// The last record that was shown or passed over.
struct Place {
    seq: u64,
    /// Known if it was shown.
    hash: Option<String>,
}

pub async fn run(target: &Target, recent: u64, follow: bool, json: bool) -> Result<()> {
    let mut watch = Watch { recent, follow, json, pane: Pane::default(), place: None };
    let mut daemon = observer::connect(target).await?;
    loop {
        match watch.read(&daemon).await {
            Err(error) if follow && error.is::<Disconnected>() => {}
            ended => return ended,
        }
        output::aside(Style::Dim, "the daemon has stopped; waiting for it");
        daemon = observer::await_daemon(&target.home).await?;
        output::aside(Style::Dim, "the daemon is back");
    }
}

impl Watch {
    async fn read(&mut self, daemon: &Connection) -> Result<()> {
        let head = daemon.call(AuditHead {}).await?.seq;
        if let Some(place) = &self.place
            && !place.is_on_the_record(daemon, head).await?
        {
            output::note("the audit log is not the one that was being shown, as after a restore; these are its latest");
            self.place = None;
        }
        if head == 0 && self.place.is_none() {
            output::aside(Style::Dim, "no records yet; tool calls make them");
        }
        let place = self.place.get_or_insert(Place { seq: head.saturating_sub(self.recent), hash: None });
        let mut records = daemon.subscribe(AuditSubscribe { after: place.seq }).await?;
        while self.follow || place.seq < head {
            let (record, raw) = records.next().await?;
            if self.json { output::json(&raw) } else { self.pane.draw(&record) }?;
            *place = Place { seq: record.seq, hash: Some(record.hash) };
        }
        Ok(())
    }
}

impl Place {
    async fn is_on_the_record(&self, daemon: &Connection, head: u64) -> Result<bool> {
        let Some(hash) = self.hash.as_ref().filter(|_| self.seq <= head) else { return Ok(self.seq <= head) };
        let mut records = daemon.subscribe(AuditSubscribe { after: self.seq.saturating_sub(1) }).await?;
        Ok(records.next().await?.0.hash == *hash)
    }
}
