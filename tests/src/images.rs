//! Tiny images, in base64.

use base64::prelude::{BASE64_STANDARD, Engine};

/// One black pixel.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg==";
/// One black pixel.
pub const GIF: &str = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs=";
/// 9,000 pixels by one, which is wider than Anthropic takes.
pub const WIDE_PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAIygAAAABAQAAAACbWDjoAAAAEklEQVR42mNgGAWjYBSMAloCAARmAAEGu8VbAAAAAElFTkSuQmCC";

pub fn bytes(image: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(image).unwrap()
}

/// The media type and the longer side of an image in base64, judged by its bytes.
pub(crate) fn inspect(image: &str) -> Option<(&'static str, usize)> {
    let bytes = BASE64_STANDARD.decode(image).ok()?;
    let media_type = match imagesize::image_type(&bytes).ok()? {
        imagesize::ImageType::Png => "image/png",
        imagesize::ImageType::Jpeg => "image/jpeg",
        imagesize::ImageType::Gif => "image/gif",
        imagesize::ImageType::Webp => "image/webp",
        _ => return None,
    };
    imagesize::blob_size(&bytes).ok().map(|size| (media_type, size.width.max(size.height)))
}
