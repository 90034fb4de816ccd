//! Lays tiles out for the shader. Records are words in one buffer and point to each other by offset;
//! `project.wgsl` names their fields. Vertices and pixels are not among them, since those [stay on the GPU](super::resident).

use std::ops::Range;

use bytemuck::cast_slice;
use rustc_hash::FxHashMap;
use wpd_render::ScreenTriangle;
use wpd_scene::{AlphaMode, Geometry, Orientation, Shader, TextureSlot};

use super::resident::SourceArray;
use crate::texture::{PatchSource, SourceTriangle, TILE_SIDE, TexelTile};

/// The buffers of one dispatch hold so much.
pub(super) const MAX_WORDS: usize = 1 << 20;
pub(super) const MAX_TEXELS: usize = 1 << 18;

/// Texels along a workgroup's side.
const BLOCK: u32 = 8;
const BLOCKS_IN_TILE: u32 = (TILE_SIDE / BLOCK).pow(2);
/// WebGPU promises 65,535 workgroups.
const FULL_BLOCKS: usize = 60_000;
/// Every texel looks at each of its tile's triangles. Mesa's software adapter also ends an invocation's loops after
/// 65,535 rounds, without a word.
const MAX_TRIANGLES_IN_TILE: usize = 3000;
/// A map's record starts with an offset for each mip level, whose number takes four bits.
const LEVELS: usize = 16;
const MAP_WORDS: usize = LEVELS + 12;

#[derive(smart_default::SmartDefault)]
pub(super) struct Dispatch<'a> {
    /// The first word says where the list of blocks is.
    #[default(vec![0])]
    pub(super) records: Vec<u32>,
    /// Each comes with the word of the records that is to hold its offset.
    pub(super) arrays: Vec<(usize, SourceArray<'a>)>,
    /// Each is the offset of a tile's record, and the block's number in that tile.
    pub(super) blocks: Vec<u32>,
    pub(super) texels: usize,
    /// These two have the offsets of records.
    copies: FxHashMap<*const Orientation, u32>,
    primitives: FxHashMap<*const Shader, u32>,
}

impl<'a> Dispatch<'a> {
    pub(super) fn can_take(tile: &TexelTile) -> bool {
        tile.proxy.len() + tile.sources.len() <= MAX_TRIANGLES_IN_TILE
    }

    pub(super) fn is_full(&self) -> bool {
        self.blocks.len() > FULL_BLOCKS
            || self.records.len() > MAX_WORDS / 2
            || self.texels + TILE_SIDE.pow(2) as usize > MAX_TEXELS
    }

    /// None if the last tile brought more materials than there is room for.
    pub(super) fn finish(mut self) -> Option<Self> {
        self.records[0] = self.records.len() as u32;
        self.records.extend(&self.blocks);
        (self.records.len() <= MAX_WORDS).then_some(self)
    }

    /// Gives where the tile's texels will be.
    pub(super) fn add(&mut self, subject: &'a PatchSource, tile: &TexelTile) -> Range<usize> {
        let sources: Vec<_> =
            tile.sources.iter().map(|(screen, source)| self.source_record(subject, screen, *source)).collect();
        let first_proxy = self.records.len() as u32;
        for (screen, normals) in &tile.proxy {
            push(&mut self.records, cast_slice(&[screen.0, *normals]));
        }
        let first_source = self.records.len() as u32;
        self.records.extend(sources.as_flattened());
        let start = push(&mut self.records, &tile.right.extend(tile.gain).to_array());
        push(&mut self.records, &[subject.decal_slack, subject.reach, subject.limit()].map(|length| length.min(1e30)));
        self.records.extend([subject.samples() as u32, tile.size.x, tile.size.y]);
        self.records.extend([self.texels as u32, first_proxy, first_source]);
        let blocks = tile.size.map(|side| side.div_ceil(BLOCK)).element_product();
        self.blocks.extend((0..blocks).map(|number| start * BLOCKS_IN_TILE + number));
        let first = self.texels;
        self.texels += tile.size.element_product() as usize;
        first..self.texels
    }

    fn source_record(
        &mut self,
        subject: &'a PatchSource,
        screen: &ScreenTriangle,
        source: SourceTriangle,
    ) -> [u32; 16] {
        let (triangle, _, shader) = subject.lookup(source);
        let primitive = self.primitive(subject, source);
        let copy = self.copy(&subject.copies[source.copy as usize].orientation);
        let mut levels = 0;
        for (number, (slot, level)) in subject.mip_levels(screen, source).into_iter().enumerate() {
            let Some(mips) = shader.mips(slot) else { continue };
            let level = level.min(LEVELS - 1);
            levels |= (level as u32) << (4 * number);
            let word = primitive as usize + slot as usize * MAP_WORDS + level;
            if std::mem::replace(&mut self.records[word], 1) == 0 {
                let image = mips.image(level);
                self.arrays.push((word, SourceArray::of(image, &image.pixels)));
            }
        }
        let mut record = [0; 16];
        record[..9].copy_from_slice(cast_slice(&screen.0));
        record[9..12].copy_from_slice(&triangle.indices);
        record[12..].copy_from_slice(&[primitive, copy, levels, source.cover as u32]);
        record
    }

    fn copy(&mut self, orientation: &Orientation) -> u32 {
        *self.copies.entry(orientation).or_insert_with(|| {
            let start = push(
                &mut self.records,
                [orientation.linear, orientation.for_normals].map(|it| it.to_cols_array()).as_flattened(),
            );
            push(&mut self.records, &[orientation.flip]);
            start
        })
    }

    fn primitive(&mut self, subject: &'a PatchSource, source: SourceTriangle) -> u32 {
        let (_, geometry, shader) = subject.lookup(source);
        *self.primitives.entry(shader).or_insert_with(|| {
            let start = push_material(&mut self.records, shader);
            let mesh = &subject.part(source).part.mesh;
            let Geometry { positions, normals, tangents, uvs: [first_uvs, second_uvs], colors, .. } = geometry;
            let attributes: [&[u32]; 6] = [
                cast_slice(positions),
                cast_slice(normals),
                cast_slice(tangents),
                cast_slice(colors),
                cast_slice(first_uvs),
                cast_slice(second_uvs),
            ];
            for values in attributes {
                if !values.is_empty() {
                    self.arrays.push((self.records.len(), SourceArray::of(mesh, values)));
                }
                self.records.push(0);
            }
            start
        })
    }
}

fn push(records: &mut Vec<u32>, values: &[f32]) -> u32 {
    records.extend(cast_slice::<_, u32>(values));
    (records.len() - values.len()) as u32
}

fn push_material(records: &mut Vec<u32>, shader: &Shader) -> u32 {
    let material = &shader.material;
    let start = records.len();
    for slot in TextureSlot::ALL {
        if let Some((texture, mips)) = material.texture(slot).zip(shader.mips(slot)) {
            records.extend([0; LEVELS]);
            push(records, &texture.uv_transform().to_cols_array());
            let [across, down] = texture.sampler.wrap.map(|wrap| wrap as u32);
            let size = mips.size();
            records.extend([texture.uv_set as u32, across, down, texture.sampler.nearest.into(), size.x, size.y]);
        }
        records.resize(start + (slot as usize + 1) * MAP_WORDS, 0);
    }
    push(records, &material.base_color);
    push(records, &[material.occlusion_strength, material.roughness, material.metallic, material.specular]);
    push(records, &material.emissive);
    push(records, &[material.normal_scale, material.cutoff(), f32::from(material.unlit), shader.opacity]);
    records.push(u32::from(material.alpha == AlphaMode::Blend));
    start as u32
}
