//! Paints patches into one map of an atlas, and gives a patch of that again without decoding the map.

use std::sync::{Arc, Weak};

use glam::UVec2;
use wpd_base::{Blob, Weigh};
use wpd_scene::{Image, Library, PngEncoder, srgb};

use super::AtlasLayout;
use super::emission::{self, Strengths};
use super::patch::{MapTexels, Patch, lamp_frames};

const BAND_ROWS: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Map {
    BaseColor,
    Normal,
    Packed,
    Emissive,
}

/// All that decides what a patch's texels become in one map.
#[derive(Clone, Copy)]
pub(super) struct MapStyle {
    pub(super) map: Map,
    pub(super) is_halved: bool,
    /// They are the whole atlas's.
    pub(super) strengths: Strengths,
    /// These channels are factors of the material, and so are white in the map.
    pub(super) whitened: [bool; 4],
}

/// It keeps no patch alive, so it takes next to no memory.
pub(crate) struct PaintedMap {
    style: MapStyle,
    /// Each comes with its corner.
    patches: Vec<(UVec2, Weak<Patch>)>,
}

impl MapStyle {
    fn shrink(self) -> u32 {
        if self.is_halved { 2 } else { 1 }
    }

    /// It is for an atlas or a patch of this size.
    pub(super) fn size(self, size: UVec2) -> UVec2 {
        size.map(|side| side.div_ceil(self.shrink()))
    }

    /// The `band` has the map's rows from the `top` one on.
    fn paint(self, patch: &Patch, corner: UVec2, top: u32, band: &mut Image) {
        let Self { map, is_halved, strengths, .. } = self;
        let shrink = self.shrink();
        let is_enlarged = map == Map::Emissive && !is_halved && !patch.has_sharp_emissive;
        let width = (patch.size.x / shrink) as usize;
        let mut copy = |from: UVec2, extent: UVec2, gain: f32| {
            let start = (corner + from) / shrink;
            let extent = extent / shrink;
            let left = (from.x / shrink) as usize;
            for in_map in start.y.max(top)..(start.y + extent.y).min(top + band.height) {
                let y = (from.y / shrink + in_map - start.y) as usize;
                let row = &mut band.pixels[((in_map - top) * band.width + start.x) as usize..][..extent.x as usize];
                match &patch.planes[map as usize] {
                    MapTexels::Constant(texel) => row.fill(*texel),
                    MapTexels::Texels(own) if is_enlarged => {
                        let halved = &own.pixels[y / 2 * (width / 2)..];
                        (left..).zip(&mut *row).for_each(|(x, texel)| *texel = halved[x / 2]);
                    }
                    MapTexels::Texels(own) => row.copy_from_slice(&own.pixels[y * width + left..][..row.len()]),
                }
                if gain != 1.0 {
                    row.iter_mut().for_each(|texel| *texel = emission::share_of(srgb::decode(*texel) * gain, 1.0));
                }
            }
        };
        if map != Map::Emissive {
            return copy(UVec2::ZERO, patch.size, 1.0);
        }
        copy(UVec2::ZERO, patch.size, patch.strengths.glow / strengths.glow);
        for frame in lamp_frames(&patch.frames, &patch.is_lamp) {
            copy(frame.corner - frame.gutter, frame.padded_size(), patch.strengths.lamp / strengths.lamp);
        }
    }

    /// Gives the map's PNG. It is painted in bands, which stay in the processor's cache until they are encoded.
    pub(super) fn encoded(
        self,
        patches: &[Arc<Patch>],
        layout: &AtlasLayout,
        background: [u8; 4],
        has_alpha: bool,
    ) -> Vec<u8> {
        let size = self.size(layout.size);
        let mut encoder = PngEncoder::new(size, has_alpha);
        let mut band = Image { width: size.x, height: 0, pixels: Vec::new() };
        for top in (0..size.y).step_by(BAND_ROWS as usize) {
            band.height = BAND_ROWS.min(size.y - top);
            band.pixels.clear();
            band.pixels.resize((band.width * band.height) as usize, background);
            for (patch, &corner) in patches.iter().zip(&layout.corners) {
                if corner.y < (top + band.height) * self.shrink() && corner.y + patch.size.y > top * self.shrink() {
                    self.paint(patch, corner, top, &mut band);
                }
            }
            self.whiten(&mut band);
            encoder.write(&band.pixels);
        }
        encoder.finish()
    }

    fn whiten(self, image: &mut Image) {
        let white = u32::from_le_bytes(self.whitened.map(|is_whitened| if is_whitened { u8::MAX } else { 0 }));
        if white != 0 {
            image.pixels.iter_mut().for_each(|pixel| *pixel = (u32::from_le_bytes(*pixel) | white).to_le_bytes());
        }
    }
}

impl Weigh for PaintedMap {
    fn weight(&self) -> usize {
        self.patches.len() * size_of::<Patch>()
    }
}

impl PaintedMap {
    /// `file` is the map that has been written.
    pub(super) fn remember(file: Blob, style: MapStyle, patches: &[Arc<Patch>], corners: &[UVec2], library: &Library) {
        let patches = corners.iter().copied().zip(patches.iter().map(Arc::downgrade)).collect();
        library.memory.insert(file.digest, Self { style, patches });
    }

    /// The pixels that the file has for the patch at this place in the atlas. None unless that is still in memory.
    pub(crate) fn patch_of(file: Blob, corner: UVec2, size: UVec2, library: &Library) -> Option<Arc<Image>> {
        let map = library.memory.get::<Self>(file.digest)?;
        let patch = map.patches.iter().find(|(own, _)| *own == corner)?.1.upgrade().filter(|it| it.size == size)?;
        if let (Map::BaseColor | Map::Normal, MapTexels::Texels(own)) =
            (map.style.map, &patch.planes[map.style.map as usize])
        {
            return Some(own.clone());
        }
        let [width, height] = map.style.size(size).to_array();
        let mut image = Image { width, height, pixels: vec![[0; 4]; (width * height) as usize] };
        map.style.paint(&patch, UVec2::ZERO, 0, &mut image);
        map.style.whiten(&mut image);
        Some(Arc::new(image))
    }
}
