//! Sending a request and reading its stream, within limits of time and size.

use std::pin::Pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Response};
use serde::Deserialize;
use sse_stream::{Sse, SseByteStream};
use tokio::time::{Instant, timeout, timeout_at};
use tomo_protocol::Usage;

use super::{Decoded, Decoder, Kind, Model, Progress, Prompt, ProviderError, Reported, Stop, Undecodable};
use crate::model::{Block, Reply, estimate_tokens};
use crate::net::{self, Net};

/// How long a server may stay silent. A local one may be loading the model, or reading a long prompt on a CPU.
const SILENCE: Duration = Duration::from_secs(5 * 60);
const LOCAL_SILENCE: Duration = Duration::from_secs(30 * 60);
/// How long to wait, after a stream's last event, for the end that lets its connection be used again.
const LINGER: Duration = Duration::from_millis(100);
const MAX_STREAM_BYTES: usize = 128 << 20;
const MAX_BODY_BYTES: usize = 4 << 20;

pub struct ReplyStream<'a> {
    model: &'a Model,
    events: Pin<Box<dyn Stream<Item = Result<Sse, sse_stream::Error>> + Send>>,
    decoder: Box<dyn Decoder>,
    progress: Option<Progress>,
    deadline: Instant,
    request_bytes: usize,
}

impl Model {
    fn silence(&self) -> Duration {
        if self.base_url.scheme() == "http" || net::is_loopback(&self.base_url) { LOCAL_SILENCE } else { SILENCE }
    }

    pub async fn ask(&self, net: &Net, prompt: &Prompt<'_>) -> Result<ReplyStream<'_>, ProviderError> {
        let body = self.provider.body(self, prompt).map_err(|error| self.error(Kind::Rejected, &error.to_string()))?;
        let request_bytes = body.len();
        let response = self.send(net, self.provider.paths().0, Some(body), self.silence()).await?;
        let content_type =
            response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
        if content_type.contains("json") || content_type.contains("html") {
            return Err(match Reported::from_json(&body_of(response).await) {
                Some(reported) => self.reported(&reported),
                None => self.error(Kind::NotTheProtocol, &format!("it sent {content_type} instead of a stream")),
            });
        }
        let mut received = 0;
        let bytes = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(std::io::Error::other)?;
            received += chunk.len();
            let too_long = || std::io::Error::other(format!("the stream passed {} MiB", MAX_STREAM_BYTES >> 20));
            if received > MAX_STREAM_BYTES { Err(too_long()) } else { Ok(chunk) }
        });
        Ok(ReplyStream {
            model: self,
            events: Box::pin(SseByteStream::new(bytes)),
            decoder: self.provider.decoder(),
            progress: None,
            deadline: Instant::now() + self.silence(),
            request_bytes,
        })
    }

    /// The ids of the server's models. It costs nothing, and shows whether the key is good.
    pub async fn list(&self, net: &Net, limit: Duration) -> Result<Vec<String>, ProviderError> {
        #[derive(Deserialize)]
        struct Listing {
            data: Vec<Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            id: String,
        }

        let response = self.send(net, self.provider.paths().1, None, limit).await?;
        let listing =
            timeout(limit, body_of(response)).await.ok().and_then(|body| serde_json::from_slice::<Listing>(&body).ok());
        let listing = listing.ok_or_else(|| self.error(Kind::NotTheProtocol, "it sent no list of models"))?;
        Ok(listing.data.into_iter().map(|entry| entry.id).collect())
    }

    async fn send(
        &self,
        net: &Net,
        path: &str,
        body: Option<Vec<u8>>,
        limit: Duration,
    ) -> Result<Response, ProviderError> {
        let failed = |error: reqwest::Error| {
            self.error(
                if error.is_connect() || error.is_builder() { Kind::Unreachable } else { Kind::Cut },
                &net::root_cause(&error),
            )
        };
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request =
            self.provider.sign(net.client(&self.base_url).map_err(failed)?.request(method, self.url(path)), self);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        let silent = |_| self.error(Kind::Unreachable, &format!("no answer in {} s", limit.as_secs()));
        let response = timeout(limit, request.send()).await.map_err(silent)?.map_err(failed)?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(self.reported(&Reported::from_response(response.status().as_u16(), &body_of(response).await)))
    }
}

/// As much of a body as comes promptly and fits the limit.
async fn body_of(mut response: Response) -> Vec<u8> {
    let (mut body, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(10));
    while body.len() < MAX_BODY_BYTES
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

impl ReplyStream<'_> {
    /// Reads one event and adds its words to `text`. Returns whether more may come. Dropping the future loses nothing.
    pub async fn advance(&mut self, text: &mut String) -> Result<bool, ProviderError> {
        let cause = match timeout_at(self.deadline, self.events.next()).await {
            Ok(Some(Ok(_))) if self.progress == Some(Progress::Last) => return Ok(false),
            Ok(Some(Ok(event))) => {
                if let Some(data) = event.data.filter(|data| !data.trim().is_empty()) {
                    self.feed(&data, text)?;
                }
                return Ok(true);
            }
            _ if self.progress >= Some(Progress::Whole) => return Ok(false),
            Ok(None) if self.progress.is_none() => {
                return Err(self.model.error(Kind::NotTheProtocol, "its reply was empty or held no events"));
            }
            Ok(None) => "the stream ended early".into(),
            Ok(Some(Err(error))) => net::root_cause(&error),
            Err(_) => format!("nothing came for {} s", self.model.silence().as_secs()),
        };
        Err(self.model.error(Kind::Cut, &cause))
    }

    fn feed(&mut self, data: &str, text: &mut String) -> Result<(), ProviderError> {
        let progress = self.decoder.feed(data, text).map_err(|fault| match fault {
            Undecodable::Reported(reported) => self.model.reported(&reported),
            Undecodable::Malformed(error) => {
                self.model.error(Kind::NotTheProtocol, &format!("an event is malformed: {error}"))
            }
        })?;
        self.progress = self.progress.max(Some(progress));
        self.deadline = Instant::now() + if progress == Progress::Last { LINGER } else { self.model.silence() };
        Ok(())
    }

    pub fn finish(self) -> (Reply, Stop) {
        let Decoded { mut blocks, usage, stop } = self.decoder.finish();
        if matches!(stop, Stop::Refused(_)) {
            blocks.retain(|block| matches!(block, Block::Text(_)));
        }
        let (count, mut output_bytes) = (blocks.len(), 0);
        for (index, block) in blocks.iter_mut().enumerate() {
            match block {
                Block::Call(call) => {
                    // No arguments usually means `{}`, but at the output limit it means that they never came.
                    let is_unfinished = serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_err();
                    call.cut_off = stop == Stop::OutputLimit && index + 1 == count && is_unfinished;
                    if !call.cut_off && call.arguments.trim().is_empty() {
                        call.arguments = "{}".into();
                    }
                    output_bytes += call.arguments.len();
                }
                Block::Text(text) => output_bytes += text.len(),
                Block::Reasoning(_) => {}
            }
        }
        let estimate = Usage {
            input: estimate_tokens(self.request_bytes),
            output: estimate_tokens(output_bytes),
            estimated: true,
            ..Usage::default()
        };
        let usage = usage.filter(|usage| *usage != Usage::default()).unwrap_or(estimate);
        (Reply { model: self.model.name.clone(), blocks, usage }, stop)
    }
}
