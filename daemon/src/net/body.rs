//! Reading a stranger's response within limits of size and time.

use std::io::Read;

use reqwest::Response;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};
use tokio::time::{Instant, timeout_at};

use super::root_cause;

pub(super) const ENCODINGS: &str = "gzip, br";

/// How a brotli stream begins that asks for a window of up to 1 GiB. HTTP's brotli has no such form.
const LARGE_WINDOW: u8 = 0x11;

pub struct Body {
    pub content_type: Option<mime::Mime>,
    encoding: String,
    raw: Vec<u8>,
    limit: usize,
    cut: Option<String>,
}

impl Body {
    /// Takes what arrives by the deadline, up to about `limit` bytes.
    pub async fn read(mut response: Response, limit: usize, deadline: Instant) -> Self {
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let (content_type, encoding) = (header(CONTENT_TYPE).parse().ok(), header(CONTENT_ENCODING).to_lowercase());
        let mut raw = Vec::new();
        let cut = loop {
            match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(chunk))) => raw.extend_from_slice(&chunk),
                Ok(Ok(None)) => break None,
                Ok(Err(error)) => break Some(format!("the connection broke ({})", root_cause(&error))),
                Err(_) => break Some("the server was too slow".into()),
            }
            if raw.len() > limit {
                break Some(too_large(limit));
            }
        };
        Self { content_type, encoding, raw, limit, cut }
    }

    /// The content, within the limit, and why it is not all there if it is not. It may block.
    pub fn unpack(self) -> Result<(Vec<u8>, Option<String>), String> {
        let Self { encoding, raw, limit, mut cut, .. } = self;
        let decoder: Box<dyn Read> = match encoding.as_str() {
            "" | "identity" => Box::new(raw.as_slice()),
            "gzip" | "x-gzip" => Box::new(flate2::bufread::GzDecoder::new(raw.as_slice())),
            "br" if raw.first() != Some(&LARGE_WINDOW) => {
                Box::new(brotli_decompressor::Decompressor::new(raw.as_slice(), 32 << 10))
            }
            _ => return Err(format!("the server packed it in a form of `{encoding:.40}` that cannot be read")),
        };
        let mut content = Vec::new();
        if let Err(error) = decoder.take(limit as u64 + 1).read_to_end(&mut content) {
            cut.get_or_insert(format!("its {encoding} data is damaged ({error})"));
        }
        if content.len() > limit {
            content.truncate(limit);
            cut = Some(too_large(limit));
        }
        match cut {
            Some(cause) if content.is_empty() => Err(cause),
            cut => Ok((content, cut)),
        }
    }
}

fn too_large(limit: usize) -> String {
    format!("it is larger than {} MiB", limit >> 20)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_stalled_body_ends_at_the_deadline_with_what_had_come() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let serve = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_u8().await.unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nThe start").await.unwrap();
            stream
        };
        let (_open, response) = tokio::join!(serve, crate::net::pinned::get(&url, |_| Ok(())));
        let body = Body::read(response.unwrap(), 1 << 20, Instant::now() + Duration::from_millis(100)).await;
        assert_eq!(body.unpack(), Ok((b"The start".into(), Some("the server was too slow".into()))));
    }
}
