//! From a response's bytes to text, by its type and character set.

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use url::Url;

use super::{Clock, markdown, visible};
use crate::net::body::Body;

/// How far into a body its kind and its `<meta charset>` are looked for.
const START_BYTES: usize = 2048;
const USE_A_COMMAND: &str = "download it with a command";

pub struct Document {
    pub text: String,
    /// Why the text is not the whole page.
    pub cut: Option<String>,
}

/// Refuses what is plainly not text before it is downloaded. Servers give source code all sorts of other types.
pub fn check_type(response: &Response) -> Result<(), String> {
    let declared = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse::<Mime>().ok());
    let is_binary = |kind: &Mime| {
        ["image", "audio", "video", "font"].contains(&kind.type_().as_str()) && kind.subtype() != mime::SVG
            || ["pdf", "zip", "gzip"].contains(&kind.subtype().as_str())
    };
    declared
        .filter(is_binary)
        .map_or(Ok(()), |kind| Err(format!("it is {:.80}, not text; {USE_A_COMMAND}", kind.essence_str())))
}

pub fn read(body: Body, url: &Url, clock: &Clock) -> Result<Document, String> {
    let declared = body.content_type.clone();
    let (bytes, cut) = body.unpack()?;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(START_BYTES)]).to_lowercase();
    let is_html = match &declared {
        Some(kind) => ["html", "xhtml"].contains(&kind.subtype().as_str()),
        None => ["<!doctype html", "<html"].iter().any(|opening| start.trim_start().starts_with(opening)),
    };
    let by_header = declared.and_then(|kind| Encoding::for_label(kind.get_param(mime::CHARSET)?.as_str().as_bytes()));
    let encoding = by_header.or_else(|| meta_charset(&start).filter(|_| is_html)).unwrap_or(UTF_8);
    let text = encoding.decode(&bytes).0.into_owned();
    drop(bytes);
    if tomo_protocol::text::head(&text, START_BYTES).contains('\0') || text.starts_with("%PDF-") {
        return Err(format!("it is binary, not text; {USE_A_COMMAND}"));
    }
    let document = if is_html { markdown::from_html(text, url, clock)? } else { Document { text, cut: None } };
    Ok(Document { text: visible(document.text), cut: document.cut.or(cut) })
}

fn meta_charset(start: &str) -> Option<&'static Encoding> {
    let (_, rest) = start.split("<meta").skip(1).find_map(|tag| tag.split('>').next()?.split_once("charset="))?;
    let label = rest.trim_start_matches(['"', '\'']).split(['"', '\'', ' ', ';', '/']).next()?;
    // A page that could be read this far as ASCII is not UTF-16, whatever it says.
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}
