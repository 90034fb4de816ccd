//! Encodes an image as a PNG. It favours speed over size, since a save may wait for it.
//!
//! The `png` crate writes only the chunks. Left to itself it copies each row twice more, and compresses more slowly.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;
use glam::UVec2;
use wpd_base::with_simd;

use crate::Image;
use crate::deflate::Deflater;

/// A row that starts with it holds its differences from the row above.
const UP_FILTER: u8 = 2;
const RGB_OF_FOUR_PIXELS: [u8; 16] = [0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0];

/// It takes an image a few rows at a time, so the whole need never be in memory.
pub struct PngEncoder {
    size: UVec2,
    channels: usize,
    deflater: Deflater,
    last_row: Vec<[u8; 4]>,
    filtered: Vec<u8>,
}

impl PngEncoder {
    pub fn new(size: UVec2, has_alpha: bool) -> Self {
        let width = size.x as usize;
        let channels = if has_alpha { 4 } else { 3 };
        let deflater = Deflater::with_capacity(2 * width * size.y as usize);
        let filtered = vec![UP_FILTER; 1 + channels * width + RGB_OF_FOUR_PIXELS.len()];
        Self { size, channels, deflater, last_row: vec![[0; 4]; width], filtered }
    }

    /// The pixels are those of one or more whole rows.
    pub fn write(&mut self, pixels: &[[u8; 4]]) {
        let width = self.last_row.len();
        let aboves = std::iter::once(&self.last_row[..]).chain(pixels.chunks(width));
        with_simd!(simd => for (row, above) in pixels.chunks(width).zip(aboves) {
            subtract(simd, row, above, self.channels, &mut self.filtered[1..]);
            self.deflater.write(&self.filtered[..1 + self.channels * width]);
        });
        self.last_row.copy_from_slice(&pixels[pixels.len() - width..]);
    }

    /// Gives the file, once all rows have been written.
    pub fn finish(self) -> Vec<u8> {
        let compressed = self.deflater.finish();
        let mut bytes = Vec::with_capacity(compressed.len() + 64);
        let mut encoder = png::Encoder::new(&mut bytes, self.size.x, self.size.y);
        encoder.set_color(if self.channels == 3 { png::ColorType::Rgb } else { png::ColorType::Rgba });
        let write =
            |mut file: png::Writer<_>| file.write_chunk(png::chunk::IDAT, &compressed).and_then(|()| file.finish());
        encoder.write_header().and_then(write).expect("an image has pixels, and less than 2 GiB of them");
        bytes
    }
}

impl Image {
    /// It leaves alpha out where that is not used.
    pub fn encode_png(&self) -> Vec<u8> {
        let _span = tracing::info_span!("encode PNG").entered();
        let mut encoder = PngEncoder::new(UVec2::new(self.width, self.height), self.min_alpha() < u8::MAX);
        encoder.write(&self.pixels);
        encoder.finish()
    }
}

/// `differences` has room for a whole vector beyond its last pixel.
#[inline(always)]
fn subtract<S: Simd>(simd: S, row: &[[u8; 4]], above: &[[u8; 4]], channels: usize, differences: &mut [u8]) {
    let (fours, _) = row.as_flattened().as_chunks::<16>();
    for (number, (own, above)) in fours.iter().zip(above.as_flattened().as_chunks().0).enumerate() {
        let apart = u8x16::load_array(simd, *own) - u8x16::load_array(simd, *above);
        let apart = if channels == 3 { apart.swizzle_dyn_within_blocks(RGB_OF_FOUR_PIXELS) } else { apart };
        apart.store_slice(&mut differences[4 * channels * number..][..16]);
    }
    for x in 4 * fours.len()..row.len() {
        (0..channels).for_each(|byte| differences[channels * x + byte] = row[x][byte].wrapping_sub(above[x][byte]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_every_length_read_back_and_a_flat_image_shrinks_far() {
        let staircase = Image::from_fn(400, 400, |x, y| if x == y { [x as u8, 1, 2, 3] } else { [9; 4] });
        assert_eq!(Image::decode(&staircase.encode_png()), Ok(staircase));
        assert!(Image::from_fn(1024, 1024, |_, _| [9; 4]).encode_png().len() < 4 * 1024 * 1024 / 90);
    }

    #[test]
    fn bands_of_any_height_give_the_file_of_the_whole_image() {
        let image = Image::from_fn(9, 7, |x, y| [(x * y) as u8, x as u8, y as u8, 200]);
        for rows in 1..7 {
            let mut encoder = PngEncoder::new(UVec2::new(9, 7), true);
            image.pixels.chunks(9 * rows).for_each(|band| encoder.write(band));
            assert_eq!(encoder.finish(), image.encode_png());
        }
    }

    #[test]
    fn an_image_of_any_width_reads_back_with_and_without_alpha() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (width, least_alpha) in (1..12).flat_map(|width| [(width, 0), (width, 255)]) {
            let image = Image::from_fn(width, 3, |_, _| [rng.u8(..), rng.u8(..), rng.u8(..), rng.u8(least_alpha..)]);
            assert_eq!(Image::decode(&image.encode_png()), Ok(image));
        }
    }
}
