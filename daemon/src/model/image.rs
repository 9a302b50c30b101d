//! Images that every provider accepts. One that a provider refuses would fail each later turn, so they are checked here.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use imagesize::ImageType;
use serde::{Deserialize, Serialize};
use tomo_protocol::MAX_IMAGE_BYTES;

const MAX_SIDE_PIXELS: usize = 8000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

#[derive(Debug, thiserror::Error)]
pub enum BadImage {
    #[error("it is not a PNG, JPEG, GIF or WebP image")]
    Format,
    #[error("it is larger than {} MiB; shrink it", MAX_IMAGE_BYTES >> 20)]
    Bytes,
    #[error("it is {0}x{1} pixels, and a side must be 1 to {MAX_SIDE_PIXELS}; resize it")]
    Pixels(usize, usize),
    #[error("it is not valid base64")]
    Encoding,
}

impl Image {
    pub fn from_base64(text: &str) -> Result<Self, BadImage> {
        Self::from_bytes(&STANDARD.decode(text).map_err(|_| BadImage::Encoding)?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, BadImage> {
        let media_type = Self::media_type(bytes).ok_or(BadImage::Format)?;
        if bytes.len() > MAX_IMAGE_BYTES {
            return Err(BadImage::Bytes);
        }
        let size = imagesize::blob_size(bytes).map_err(|_| BadImage::Format)?;
        if ![size.width, size.height].iter().all(|side| (1..=MAX_SIDE_PIXELS).contains(side)) {
            return Err(BadImage::Pixels(size.width, size.height));
        }
        Ok(Self { media_type: media_type.to_owned(), base64: STANDARD.encode(bytes) })
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }

    /// The type that a file's first bytes announce.
    pub fn media_type(start: &[u8]) -> Option<&'static str> {
        match imagesize::image_type(start).ok()? {
            ImageType::Png => Some("image/png"),
            ImageType::Jpeg => Some("image/jpeg"),
            ImageType::Gif => Some("image/gif"),
            ImageType::Webp => Some("image/webp"),
            _ => None,
        }
    }
}
