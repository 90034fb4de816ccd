//! 8-bit RGBA pixels: decoding them, and rounding to them.

use std::io::Cursor;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use serde::{Deserialize, Serialize};
use wpd_base::{BlobKind, Weigh, bounded, vectorised};

use crate::decoded_image::{DecodedImage, jpeg_decoder, jpeg_dimensions};

const MAX_SIDE: u32 = 16_384;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub width: u32,
    pub height: u32,
    #[serde(with = "wpd_base::as_bytes")]
    pub pixels: Vec<[u8; 4]>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ImageError {
    #[error("it is a Git LFS pointer, not the image; run `git lfs pull`")]
    LfsPointer,
    #[error("it is not a PNG, JPEG, WebP, KTX2, TGA, BMP, DDS or TIFF image")]
    UnknownFormat,
    #[error("the image cannot be decoded: {0}")]
    Damaged(String),
    #[error("it is {0} × {1} pixels, over the limit of {MAX_SIDE} a side")]
    TooLarge(u32, u32),
}

pub fn is_lfs_pointer(bytes: &[u8]) -> bool {
    bytes.starts_with(b"version https://git-lfs")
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
        if is_lfs_pointer(bytes) {
            return Err(ImageError::LfsPointer);
        }
        if bytes.starts_with(b"\xABKTX 20\xBB") {
            return Self::decode_basis(bytes);
        }
        if bytes.starts_with(b"DDS ") {
            return Self::decode_dds(bytes);
        }
        DecodedImage::of(bytes).map(DecodedImage::into_image)
    }

    /// Reads those of a PNG or a JPEG, without decoding it.
    pub fn dimensions(bytes: &[u8]) -> Option<(u32, u32)> {
        match Self::core_kind(bytes)? {
            BlobKind::Jpeg => jpeg_dimensions(&mut jpeg_decoder(bytes)).ok(),
            _ => png::Decoder::new(Cursor::new(bytes)).read_header_info().ok().map(png::Info::size),
        }
    }

    fn decode_basis(bytes: &[u8]) -> Result<Self, ImageError> {
        let damaged = |error: basisu::Error| ImageError::Damaged(format!("not a Basis Universal texture ({error:?})"));
        // The transcoder believes what the level claims. No Basis format takes more than a byte a pixel.
        let level = bytes.get(ktx2::Header::LENGTH..).and_then(<[u8]>::first_chunk).map(ktx2::LevelIndex::from_bytes);
        let is_too_long = |level: ktx2::LevelIndex| {
            level.byte_offset.saturating_add(level.byte_length) > bytes.len() as u64
                || level.uncompressed_byte_length > u64::from(MAX_SIDE).pow(2)
        };
        if level.is_some_and(is_too_long) {
            return Err(ImageError::Damaged("its first level claims more bytes than it can have".into()));
        }
        let texture = basisu::Transcoder::new(bytes).map_err(damaged)?;
        let (width, height) = texture.base_dimensions();
        check_size(width, height)?;
        let rgba = texture.transcode(0, basisu::TargetFormat::Rgba32, basisu::DecodeFlags::NONE).map_err(damaged)?;
        Self { width, height, pixels: rgba.as_chunks().0.to_vec() }.not_empty()
    }

    fn decode_dds(bytes: &[u8]) -> Result<Self, ImageError> {
        let damaged = |error: dds::DecodingError| ImageError::Damaged(error.to_string());
        let mut decoder = dds::Decoder::new(Cursor::new(bytes)).map_err(damaged)?;
        let size = decoder.main_size();
        check_size(size.width, size.height)?;
        let mut pixels = vec![[0; 4]; size.pixels() as usize];
        if let Some(view) = dds::ImageViewMut::new(pixels.as_flattened_mut(), size, dds::ColorFormat::RGBA_U8) {
            decoder.read_surface(view).map_err(damaged)?;
        }
        Self { width: size.width, height: size.height, pixels }.not_empty()
    }

    fn not_empty(self) -> Result<Self, ImageError> {
        let whole = !self.pixels.is_empty() && self.pixels.len() == self.width as usize * self.height as usize;
        if whole { Ok(self) } else { Err(without_pixels()) }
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

pub(crate) fn without_pixels() -> ImageError {
    ImageError::Damaged("it has no pixels".into())
}

pub(crate) fn check_size(width: u32, height: u32) -> Result<(), ImageError> {
    if width.max(height) > MAX_SIDE { Err(ImageError::TooLarge(width, height)) } else { Ok(()) }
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
    fn a_block_compressed_dds_is_read_and_its_size_is_checked_first() {
        let file = |side: u32| {
            let mut bytes = Vec::new();
            dds::header::Header::new_image(side, side, dds::Format::BC1_UNORM).write(&mut bytes).unwrap();
            // One block, in which every texel is the first colour: pure red.
            [bytes, vec![0x00, 0xF8, 0, 0, 0, 0, 0, 0]].concat()
        };
        assert_eq!(Image::decode(&file(4)).unwrap().pixels, [[255, 0, 0, 255]; 16]);
        assert!(matches!(Image::decode(&file(8)), Err(ImageError::Damaged(_))));
        assert_eq!(Image::decode(&file(20_000)), Err(ImageError::TooLarge(20_000, 20_000)));
    }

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
