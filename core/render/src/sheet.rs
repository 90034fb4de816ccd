//! Lays pictures out for people: a row for each view, with the source, the proxy and their difference.

use glam::{Vec3, Vec4};
use wpd_scene::{Image, srgb, to_byte};

const BACKDROP: Vec3 = Vec3::new(0.3, 0.4, 0.55);

/// The pixels of one view.
pub(crate) struct ViewPixels<'a> {
    pub(crate) width: usize,
    pub(crate) source: &'a [Vec4],
    pub(crate) proxy: Vec<Vec4>,
    pub(crate) errors: Vec<f32>,
}

pub(crate) fn sheet(rows: &[ViewPixels]) -> Image {
    let column = rows.iter().map(|row| row.width).max().unwrap_or(1);
    let backdrop = displayed(Vec4::ZERO);
    let mut pixels = Vec::new();
    for row in rows {
        for start in (0..row.source.len()).step_by(row.width) {
            let mut line = [[backdrop, backdrop, heat(0.0)]].repeat(column);
            for (place, pixel) in line[(column - row.width) / 2..].iter_mut().zip(start..start + row.width) {
                *place = [displayed(row.source[pixel]), displayed(row.proxy[pixel]), heat(row.errors[pixel])];
            }
            pixels.extend((0..3).flat_map(|panel| line.iter().map(move |place| place[panel])));
        }
    }
    Image { width: 3 * column as u32, height: (pixels.len() / (3 * column)) as u32, pixels }
}

/// It works in linear light.
pub(crate) fn over_backdrop(pixel: Vec4) -> Vec3 {
    pixel.truncate() + BACKDROP * (1.0 - pixel.w)
}

pub(crate) fn displayed(pixel: Vec4) -> [u8; 4] {
    srgb::encode(over_backdrop(pixel), u8::MAX)
}

/// It goes from black through red and yellow to white.
fn heat(level: f32) -> [u8; 4] {
    [to_byte(level * 3.0), to_byte(level * 3.0 - 1.0), to_byte(level * 3.0 - 2.0), 255]
}
