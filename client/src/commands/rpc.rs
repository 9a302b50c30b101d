//! `rpc`.

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use tomo_protocol::Declaration;

use crate::link::Target;
use crate::terminal::output;

pub async fn run(target: &Target, method: &str, params: Map<String, Value>) -> Result<()> {
    let daemon = target.connect().await?;
    let stream =
        Declaration::of(method).filter(|declared| declared.name == method).and_then(|declared| declared.stream);
    let Some((_, unsubscribe)) = stream else {
        return output::json(&daemon.call_raw(method, &params).await?);
    };
    let mut feed = daemon.subscribe_raw::<IgnoredAny>(method, unsubscribe, &params).await?;
    loop {
        output::json(&feed.next().await?.1)?;
    }
}
