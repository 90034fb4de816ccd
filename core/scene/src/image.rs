//! 8-bit RGBA pixels: decoding them, and rounding to them.

use std::io::Cursor;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use serde::{Deserialize, Serialize};
use wpd_base::{BlobKind, Weigh, bounded, vectorised};
use wpd_codecs::ImageError;

use crate::decoded_image::{DecodedImage, jpeg_decoder, jpeg_dimensions};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub width: u32,
    pub height: u32,
    #[serde(with = "wpd_base::as_bytes")]
    pub pixels: Vec<[u8; 4]>,
}

impl Image {
    pub fn from_fn(width: u32, height: u32, mut pixel: impl FnMut(u32, u32) -> [u8; 4]) -> Self {
        let pixels = (0..width * height).map(|index| pixel(index % width, index / width)).collect();
        Self { width, height, pixels }
    }

    /// The formats that core glTF allows.
    pub(crate) fn core_kind(bytes: &[u8]) -> Option<BlobKind> {
        match bytes {
            [0x89, b'P', b'N', b'G', ..] => Some(BlobKind::Png),
            [0xFF, 0xD8, ..] => Some(BlobKind::Jpeg),
            _ => None,
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, ImageError> {
        let _span = tracing::info_span!("decode image").entered();
        DecodedImage::of(bytes).map(DecodedImage::into_image)
    }

    /// Reads those of a PNG or a JPEG, without decoding it.
    pub fn dimensions(bytes: &[u8]) -> Option<(u32, u32)> {
        match Self::core_kind(bytes)? {
            BlobKind::Jpeg => jpeg_dimensions(&mut jpeg_decoder(bytes)).ok(),
            _ => png::Decoder::new(Cursor::new(bytes)).read_header_info().ok().map(png::Info::size),
        }
    }

    pub fn min_alpha(&self) -> u8 {
        // Alpha is a word's highest byte.
        vectorised(
            #[inline(always)]
            || self.pixels.iter().fold(u32::MAX, |min, &pixel| min.min(u32::from_le_bytes(pixel))),
        )
        .to_le_bytes()[3]
    }

    /// The pixel that lies at (x, y) once the image is stretched to that size, without filtering.
    #[inline]
    pub fn stretched_pixel(&self, [x, y]: [u32; 2], [width, height]: [u32; 2]) -> [u8; 4] {
        self.pixels[(y * self.height / height * self.width + x * self.width / width) as usize]
    }

    /// It is filtered linearly, and is meant for a small change of size.
    pub fn stretched(&self, width: u32, height: u32) -> Self {
        let bytes = self.pixels.as_flattened();
        let whole = image::ImageBuffer::<image::Rgba<u8>, _>::from_raw(self.width, self.height, bytes);
        let whole = whole.expect("it has a pixel for each place");
        let stretched = image::imageops::resize(&whole, width, height, image::imageops::FilterType::Triangle);
        Self { width, height, pixels: stretched.as_chunks().0.to_vec() }
    }
}

impl Weigh for Image {
    fn weight(&self) -> usize {
        self.pixels.len() * 4
    }
}

#[inline]
pub fn to_byte(value: f32) -> u8 {
    rounded(value, 255) as u8
}

/// Scales a value from 0 to 1 to the nearest whole number up to `scale`. Unlike a cast, it has no branch and vectorises.
#[inline(always)]
pub fn rounded(value: f32, scale: u32) -> u32 {
    // From here on floats are whole numbers, and their low bits count them.
    const WHOLE: f32 = (1 << 23) as f32;
    let value = if value > 0.0 { value } else { 0.0 };
    let value = if value < 1.0 { value } else { 1.0 };
    (value * scale as f32 + WHOLE).to_bits() - WHOLE.to_bits()
}

/// It does as [`rounded`] does, in each lane.
#[inline(always)]
pub fn rounded_lanes<S: Simd>(values: f32x8<S>, scale: u32) -> i32x8<S> {
    (bounded(values, 0.0, 1.0) * scale as f32).round_ties_even().to_int()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_image_is_refused() {
        let noise = ::image::RgbImage::from_fn(64, 64, |x, y| [(x * y) as u8, (x * 37) as u8, (y * 91) as u8].into());
        use ::image::ImageFormat::{Bmp, Jpeg, Png, Tga, Tiff, WebP};
        for format in [Png, Jpeg, WebP, Bmp, Tga, Tiff] {
            let mut bytes = Vec::new();
            noise.write_to(&mut Cursor::new(&mut bytes), format).unwrap();
            assert_eq!(Image::decode(&bytes).unwrap().width, 64);
            assert!(matches!(Image::decode(&bytes[..bytes.len() / 2]), Err(ImageError::Damaged(_))), "{format:?}");
        }
    }
}
