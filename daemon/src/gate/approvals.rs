//! The open questions. Any surface of the owner's may answer, and the first answer wins.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tomo_protocol::{Approval, Decision};

pub struct Answer {
    pub decision: Decision,
    pub reason: Option<String>,
}

#[derive(Default)]
pub struct Approvals {
    open: Mutex<Vec<(Approval, oneshot::Sender<Answer>)>>,
}

impl Approvals {
    pub fn list(&self) -> Vec<Approval> {
        self.open.lock().iter().map(|(approval, _)| approval.clone()).collect()
    }

    /// Whether the question was still open.
    pub fn resolve(&self, id: &str, answer: Answer) -> bool {
        self.take(id).is_some_and(|asker| asker.send(answer).is_ok())
    }

    /// Waits for the answer. The question closes when the wait ends, however it ends.
    pub(super) async fn ask(&self, approval: Approval, lifetime: Duration) -> Option<Answer> {
        struct Closing<'a>(&'a Approvals, String);
        impl Drop for Closing<'_> {
            fn drop(&mut self) {
                self.0.take(&self.1);
            }
        }

        let (asker, answer) = oneshot::channel();
        let _closing = Closing(self, approval.id.clone());
        self.open.lock().push((approval, asker));
        tokio::time::timeout(lifetime, answer).await.ok()?.ok()
    }

    fn take(&self, id: &str) -> Option<oneshot::Sender<Answer>> {
        let mut open = self.open.lock();
        let index = open.iter().position(|(approval, _)| approval.id == id)?;
        Some(open.remove(index).1)
    }
}
