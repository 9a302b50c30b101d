//! A round's calls: each is parsed, judged, run and recorded. Neighbouring reads run together; all else runs in order.

use std::sync::Arc;

use futures_util::future::join_all;
use tomo_protocol::{CallOutcome, Label};

use super::{History, Repeats, Turn};
use crate::gate::Permit;
use crate::ledger::LedgerError;
use crate::model::{Effect, Event, ToolCall, ToolResult};
use crate::tools::{self, Output, Tool};

const MAX_PARALLEL_READS: usize = 8;

enum Judged {
    Permitted(Arc<dyn Tool>, Permit),
    Stopped(CallOutcome, String),
}

impl Turn {
    pub(super) async fn run_calls(
        &self,
        calls: &[&ToolCall],
        history: &mut History,
        repeats: &mut Repeats,
    ) -> Result<(), LedgerError> {
        let groups = calls.chunk_by(|a, b| tools::only_reads(a) && tools::only_reads(b));
        for group in groups.flat_map(|group| group.chunks(MAX_PARALLEL_READS)) {
            // One at a time, so that the owner faces one question at a time and an answer can cover the next call.
            let mut judged = Vec::new();
            for call in group {
                judged.push(self.judge(call, history).await?);
            }
            let ran = join_all(judged.into_iter().map(async |(summary, judged)| match judged {
                Judged::Stopped(outcome, text) => (summary, outcome, Output { text, ..Output::default() }, None),
                Judged::Permitted(tool, permit) => {
                    let audit = permit.audit();
                    let output = tools::run(tool, permit, &self.tools).await;
                    (summary, if output.failed { CallOutcome::Failed } else { CallOutcome::Done }, output, Some(audit))
                }
            }))
            .await;

            let turn = self.caller.turn;
            self.services.ledger.write(|writer| {
                for (call, (summary, outcome, output, audit)) in group.iter().zip(ran) {
                    repeats.see(call, &output.text);
                    if let Some(audit) = audit {
                        writer.audit_outcome(audit, outcome)?;
                    }
                    if let Some(steps) = output.plan {
                        writer.append(turn, &Event::Plan(steps))?;
                    } else if audit.is_some() && history.labels.insert(Label::Private) {
                        writer.append(turn, &Event::Label(Label::Private))?;
                    }
                    let (call, tool) = (call.id.clone(), call.name.clone());
                    writer.append(
                        turn,
                        &Event::ToolResult(ToolResult {
                            call,
                            tool,
                            summary,
                            outcome,
                            output: output.text,
                            image: output.image,
                        }),
                    )?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    async fn judge(&self, call: &ToolCall, history: &History) -> Result<(String, Judged), LedgerError> {
        let (tool, request) = match tools::prepare(call, &self.caller.places) {
            Ok(prepared) => prepared,
            Err(cause) => {
                return Ok((String::new(), Judged::Stopped(CallOutcome::Failed, format!("Not run: {cause}"))));
            }
        };
        let summary = request.summary();
        let (asked, places) = (tool.clone(), self.caller.places.clone());
        let detail = move |effects: &[Effect]| asked.detail(effects, &places);
        let judged = match self.services.gate.authorize(&self.caller, &history.labels, request, detail).await? {
            Ok(permit) => Judged::Permitted(tool, permit),
            Err(refusal) => Judged::Stopped(refusal.outcome, refusal.reason),
        };
        Ok((summary, judged))
    }
}
