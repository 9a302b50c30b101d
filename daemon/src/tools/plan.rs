//! The turn's checklist.

use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use tomo_protocol::{Class, Step, StepStatus};

use super::{Context, Definition, Output, Tool, invalid, parse};
use crate::gate::Permit;
use crate::model::Effect;

const MAX_STEPS: usize = 100;

pub const PLAN: Definition = Definition {
    name: "plan",
    class: Class::Read,
    description: "Show the user a checklist for longer work. Send it whole each time.",
    parameters: r#"{"type":"object","properties":{"steps":{"type":"array","items":{"type":"object","properties":{"text":{"type":"string"},"status":{"type":"string","enum":["pending","active","done"]}},"required":["text"]}}},"required":["steps"]}"#,
    parse: parse::<Plan>,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Plan {
    steps: Vec<Step>,
}

impl Tool for Plan {
    fn input(&self) -> String {
        format!(
            "{} of {} done",
            self.steps.iter().filter(|step| step.status == StepStatus::Done).count(),
            self.steps.len()
        )
    }

    fn effects(&self, _: &Context) -> io::Result<Vec<Effect>> {
        if self.steps.len() > MAX_STEPS {
            Err(invalid(format!("a plan has at most {MAX_STEPS} steps")))
        } else {
            Ok(Vec::new())
        }
    }

    fn run(self: Arc<Self>, _: Permit, _: &Context) -> BoxFuture<'_, io::Result<Output>> {
        Box::pin(async move { Ok(Output { plan: Some(self.steps.clone()), ..Output::success(self.input()) }) })
    }
}
