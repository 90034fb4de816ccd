//! Decodes every kind of image file but JPEG, which `wpd-scene` reads itself.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbaImage};

use crate::is_lfs_pointer;

const MAX_SIDE: u32 = 16_384;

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

impl ImageError {
    pub fn without_pixels() -> Self {
        Self::Damaged("it has no pixels".into())
    }
}

pub fn check_size(width: u32, height: u32) -> Result<(), ImageError> {
    if width.max(height) > MAX_SIDE { Err(ImageError::TooLarge(width, height)) } else { Ok(()) }
}

/// The result has pixels, and its samples have 8 or 16 bits.
pub fn decode_image(bytes: &[u8]) -> Result<DynamicImage, ImageError> {
    let image = match bytes {
        _ if is_lfs_pointer(bytes) => return Err(ImageError::LfsPointer),
        _ if bytes.starts_with(b"\xABKTX 20\xBB") => decode_basis(bytes)?,
        _ if bytes.starts_with(b"DDS ") => decode_dds(bytes)?,
        _ => decode_picture(bytes)?,
    };
    if image.as_bytes().is_empty() {
        return Err(ImageError::without_pixels());
    }
    Ok(if image.as_flat_samples_f32().is_some() { image.into_rgba8().into() } else { image })
}

fn decode_picture(bytes: &[u8]) -> Result<DynamicImage, ImageError> {
    // TGA has no signature, so only its header can tell.
    let as_tga = || image::codecs::tga::TgaDecoder::new(Cursor::new(bytes)).map(|_| ImageFormat::Tga);
    let format = image::guess_format(bytes).or_else(|_| as_tga()).ok().filter(ImageFormat::reading_enabled);
    let damaged = |error: image::ImageError| ImageError::Damaged(error.to_string());
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format.ok_or(ImageError::UnknownFormat)?);
    reader.no_limits();
    let decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    DynamicImage::from_decoder(decoder).map_err(damaged)
}

fn decode_basis(bytes: &[u8]) -> Result<DynamicImage, ImageError> {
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
    of_rgba(width, height, rgba)
}

fn decode_dds(bytes: &[u8]) -> Result<DynamicImage, ImageError> {
    let damaged = |error: dds::DecodingError| ImageError::Damaged(error.to_string());
    let mut decoder = dds::Decoder::new(Cursor::new(bytes)).map_err(damaged)?;
    let size = decoder.main_size();
    check_size(size.width, size.height)?;
    let mut rgba = vec![0; 4 * size.pixels() as usize];
    if let Some(view) = dds::ImageViewMut::new(&mut rgba, size, dds::ColorFormat::RGBA_U8) {
        decoder.read_surface(view).map_err(damaged)?;
    }
    of_rgba(size.width, size.height, rgba)
}

fn of_rgba(width: u32, height: u32, rgba: Vec<u8>) -> Result<DynamicImage, ImageError> {
    let is_whole = rgba.len() == 4 * width as usize * height as usize;
    let image = RgbaImage::from_raw(width, height, rgba).filter(|_| is_whole);
    image.map(DynamicImage::from).ok_or_else(ImageError::without_pixels)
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
        assert_eq!(decode_image(&file(4)).unwrap().as_bytes(), [255, 0, 0, 255].repeat(16));
        assert!(matches!(decode_image(&file(8)), Err(ImageError::Damaged(_))));
        assert_eq!(decode_image(&file(20_000)), Err(ImageError::TooLarge(20_000, 20_000)));
    }
}
