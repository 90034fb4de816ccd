//! An image file's samples as its decoder gives them, which become 8-bit RGBA a few rows at a time.

use std::io::Cursor;
use std::ops::Range;

use ::image::{DynamicImage, RgbImage};
use wpd_base::BlobKind;
use wpd_codecs::{check_size, decode_image};
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, ScanlineReadStatus};

use crate::grouping::grouped;
use crate::{Image, ImageError};

/// Its samples have 8 or 16 bits.
pub(crate) struct DecodedImage(DynamicImage);

impl DecodedImage {
    pub(crate) fn of(bytes: &[u8]) -> Result<Self, ImageError> {
        match Image::core_kind(bytes) {
            Some(BlobKind::Jpeg) => Self::of_jpeg(bytes),
            _ => decode_image(bytes).map(Self),
        }
    }

    /// It is the decoder that `image` would call. That crate is built for size, which would slow it.
    fn of_jpeg(bytes: &[u8]) -> Result<Self, ImageError> {
        if !has_jpeg_end(bytes) {
            return Err(ImageError::Damaged("the JPEG is cut short".into()));
        }
        let damaged = |error: DecodeErrors| ImageError::Damaged(error.to_string());
        let mut decoder = jpeg_decoder(bytes);
        let (width, height) = jpeg_dimensions(&mut decoder).map_err(damaged)?;
        check_size(width, height)?;
        let image = RgbImage::from_raw(width, height, decoder.decode().map_err(damaged)?);
        image.filter(|it| !it.is_empty()).map(|it| Self(it.into())).ok_or_else(ImageError::without_pixels)
    }

    pub(crate) fn width(&self) -> u32 {
        self.0.width()
    }

    pub(crate) fn height(&self) -> u32 {
        self.0.height()
    }

    pub(crate) fn into_image(self) -> Image {
        let width = self.width();
        let height = self.height();
        match self.0 {
            DynamicImage::ImageRgba8(image) => Image { width, height, pixels: grouped(image.into_raw()) },
            _ => self.rows(0..height),
        }
    }

    /// The library's own conversion takes longer than the decoding.
    pub(crate) fn rows(&self, rows: Range<u32>) -> Image {
        let channels = self.0.color().channel_count().into();
        let stride = channels * self.width() as usize;
        let range = rows.start as usize * stride..rows.end as usize * stride;
        let pixels = match (self.0.as_flat_samples_u8(), self.0.as_flat_samples_u16()) {
            (Some(narrow), _) => widened(&narrow.samples[range], channels, |sample| sample),
            (_, Some(wide)) => widened(&wide.samples[range], channels, narrowed),
            (None, None) => unreachable!("floats are converted as they are decoded"),
        };
        Image { width: self.width(), height: rows.len() as u32, pixels }
    }
}

/// Gives a PNG's rows in order, and never holds the whole image.
pub(crate) struct PngRows<'a>(png::Reader<Cursor<&'a [u8]>>);

impl<'a> PngRows<'a> {
    /// None unless it is a PNG within the limits whose rows are stored in order.
    pub(crate) fn of(bytes: &'a [u8]) -> Option<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(png::Transformations::EXPAND);
        let reader = decoder.read_info().ok()?;
        let png::Info { width, height, interlaced, .. } = *reader.info();
        (!interlaced && check_size(width, height).is_ok()).then_some(Self(reader))
    }

    /// Whether the file has alpha, though all of it may be opaque.
    pub(crate) fn has_alpha(&self) -> bool {
        matches!(self.0.output_color_type().0, png::ColorType::GrayscaleAlpha | png::ColorType::Rgba)
    }

    /// None if the file is damaged.
    pub(crate) fn next_band(&mut self, height: u32) -> Option<Image> {
        let (colour, depth) = self.0.output_color_type();
        let mut samples = Vec::with_capacity(self.0.output_line_size(self.0.info().width)? * height as usize);
        for _ in 0..height {
            samples.extend_from_slice(self.0.next_row().ok()??.data());
        }
        if depth == png::BitDepth::Sixteen {
            samples = samples.as_chunks().0.iter().map(|&sample| narrowed(u16::from_be_bytes(sample))).collect();
        }
        Some(Image { width: self.0.info().width, height, pixels: widened(&samples, colour.samples(), |sample| sample) })
    }

    /// It checks what follows the last row.
    pub(crate) fn ends_soundly(mut self) -> bool {
        self.0.finish().is_ok()
    }
}

fn narrowed(sample: u16) -> u8 {
    ((u32::from(sample) + 128) / 257) as u8
}

fn widened<T: Copy>(samples: &[T], channels: usize, byte: impl Fn(T) -> u8) -> Vec<[u8; 4]> {
    match channels {
        1 => samples.iter().map(|&grey| [byte(grey), byte(grey), byte(grey), 255]).collect(),
        2 => samples.as_chunks().0.iter().map(|&[grey, alpha]| [grey, grey, grey, alpha].map(&byte)).collect(),
        3 => wpd_base::vectorised(
            #[inline(always)]
            || {
                let mut pixels = vec![[0; 4]; samples.len() / 3];
                for (pixel, &[r, g, b]) in pixels.iter_mut().zip(samples.as_chunks().0) {
                    *pixel = [byte(r), byte(g), byte(b), 255];
                }
                pixels
            },
        ),
        _ => samples.as_chunks().0.iter().map(|pixel| pixel.map(&byte)).collect(),
    }
}

type Jpeg<'a> = JpegDecoder<Cursor<&'a [u8]>>;

pub(crate) fn jpeg_decoder(bytes: &[u8]) -> Jpeg<'_> {
    let options = DecoderOptions::default().set_strict_mode(false);
    JpegDecoder::new_with_options(Cursor::new(bytes), options.set_max_width(usize::MAX).set_max_height(usize::MAX))
}

pub(crate) fn jpeg_dimensions(decoder: &mut Jpeg) -> Result<(u32, u32), DecodeErrors> {
    decoder.decode_headers()?;
    Ok(decoder.info().map_or((0, 0), |info| (info.width.into(), info.height.into())))
}

/// Visits a JPEG in bands of so many rows, and never holds more. None for any but a sound one in colour, which [`DecodedImage`] reads.
pub(crate) fn visit_jpeg_bands(bytes: &[u8], rows: u32, mut visit: impl FnMut(&Image)) -> Option<()> {
    let mut decoder = jpeg_decoder(bytes);
    decoder.set_options(decoder.options().jpeg_set_out_colorspace(ColorSpace::RGBA));
    let (width, height) = jpeg_dimensions(&mut decoder).ok()?;
    if !has_jpeg_end(bytes) || check_size(width, height).is_err() || decoder.input_colorspace()? != ColorSpace::YCbCr {
        return None;
    }
    let mut scanlines = decoder.scanline_output();
    let mut band = Image { width, height: 0, pixels: Vec::new() };
    let row_bytes = 4 * width as usize;
    for top in (0..height).step_by(rows as usize) {
        band.height = rows.min(height - top);
        band.pixels.resize((width * band.height) as usize, [0; 4]);
        let mut room = band.pixels.as_flattened_mut();
        while !room.is_empty() {
            let Ok(ScanlineReadStatus::RowsProcessed { rows: read @ 1.. }) = scanlines.read_scanlines(room, row_bytes)
            else {
                return None;
            };
            room = &mut room[read * row_bytes..];
        }
        visit(&band);
    }
    scanlines.finish().ok().map(drop)
}

/// The decoder fills a half-saved JPEG with grey, so look for the end marker after the last scan starts.
fn has_jpeg_end(bytes: &[u8]) -> bool {
    bytes.windows(2).rev().find(|pair| matches!(pair, [0xFF, 0xD9 | 0xDA])).is_some_and(|pair| pair[1] == 0xD9)
}

#[cfg(test)]
mod tests {
    use ::image::ImageFormat;

    use super::*;

    #[test]
    fn a_jpeg_in_grey_or_in_colour_has_the_pixels_that_the_library_gives() {
        let colour =
            DynamicImage::from(RgbImage::from_fn(37, 21, |x, y| [x * 7, y * 11, x * y].map(|it| it as u8).into()));
        for image in [colour.to_luma8().into(), colour] {
            let mut file = Vec::new();
            image.write_to(&mut Cursor::new(&mut file), ImageFormat::Jpeg).unwrap();
            assert_eq!(Image::dimensions(&file), Some((37, 21)));
            let expected = ::image::load_from_memory(&file).unwrap().into_rgba8();
            assert!(Image::decode(&file).unwrap().pixels.as_flattened() == expected.as_raw(), "{:?}", image.color());
        }
    }

    #[test]
    fn the_bands_of_a_jpeg_are_its_rows_unless_it_is_cut_short() {
        let colour = RgbImage::from_fn(37, 149, |x, y| [x * 7, y * 11, x * y].map(|it| it as u8).into());
        let mut file = Vec::new();
        colour.write_to(&mut Cursor::new(&mut file), ImageFormat::Jpeg).unwrap();
        let mut pixels = Vec::new();
        assert_eq!(visit_jpeg_bands(&file, 64, |band| pixels.extend_from_slice(&band.pixels)), Some(()));
        assert!(pixels == Image::decode(&file).unwrap().pixels);
        assert_eq!(visit_jpeg_bands(&file[..file.len() - 50], 64, |_| ()), None);
    }

    #[test]
    fn every_kind_of_pixel_is_converted_as_the_library_would() {
        let sample =
            |x: u32, y: u32| ::image::Rgba([y * 256 + x, x * 256 + y, x * y, 65_535 - y * 256 - x].map(|it| it as u16));
        let all = DynamicImage::from(::image::ImageBuffer::from_fn(256, 256, sample));
        let narrow = [all.to_luma8().into(), all.to_luma_alpha8().into(), all.to_rgb8().into(), all.to_rgba8().into()];
        let wide = [all.to_luma16().into(), all.to_luma_alpha16().into(), all.to_rgb16().into(), all];
        for image in narrow.into_iter().chain::<[DynamicImage; 4]>(wide) {
            let rows = DecodedImage(image.clone()).rows(3..256);
            assert!(rows.pixels.as_flattened() == &image.to_rgba8().as_raw()[3 * 256 * 4..], "{:?}", image.color());
        }
    }
}
