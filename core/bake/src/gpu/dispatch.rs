//! Lays tiles out for the shader. Records are words in one buffer and point to each other by offset;
//! `project.wgsl` names their fields.

use std::ops::Range;
use std::sync::Arc;

use glam::{UVec2, Vec2, Vec3Swizzles, Vec4};
use rustc_hash::FxHashMap;
use wpd_render::ScreenTriangle;
use wpd_scene::{AlphaMode, Image, Orientation, Shader, TextureSlot};

use crate::texture::{Opacity, PatchSource, SourceTriangle, TexelTile};

/// Texels along a workgroup's side.
const BLOCK: u32 = 8;
/// Mesa's software adapter ends an invocation's loops after 65,535 rounds, without a word.
const MAX_TRIANGLES_IN_BLOCK: usize = 3000;
/// The least that WebGPU promises for a binding is 128 MiB, and 65,535 workgroups.
const MAX_WORDS: usize = 32 << 20;
const FULL_BLOCKS: usize = 30_000;
const BLOCK_WORDS: usize = 12;

pub(super) struct Dispatch<'a> {
    subject: &'a PatchSource<'a>,
    blocks: Vec<u32>,
    records: Vec<u32>,
    /// It holds only the mip levels that are sampled.
    pixels: Vec<u32>,
    texels: usize,
    materials: FxHashMap<*const Shader, u32>,
    triangles: FxHashMap<SourceTriangle, u32>,
    levels: FxHashMap<*const Image, u32>,
}

impl<'a> Dispatch<'a> {
    pub(super) fn new(subject: &'a PatchSource<'a>) -> Self {
        let mut records = vec![subject.samples() as u32];
        let lengths = [subject.decal_slack, subject.reach, subject.limit()];
        records.extend(lengths.map(|value| value.min(1e30).to_bits()));
        Self {
            subject,
            blocks: Vec::new(),
            records,
            pixels: vec![0],
            texels: 0,
            materials: FxHashMap::default(),
            triangles: FxHashMap::default(),
            levels: FxHashMap::default(),
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.blocks.len() > FULL_BLOCKS * BLOCK_WORDS || self.records.len().max(self.pixels.len()) > MAX_WORDS / 4
    }

    /// The three input buffers, and the counts of blocks and texels. None if there is nothing, or too much.
    pub(super) fn finish(self) -> Option<([Vec<u32>; 3], u32, usize)> {
        let count = self.blocks.len() / BLOCK_WORDS;
        let fits = self.records.len().max(self.pixels.len()) <= MAX_WORDS;
        (count > 0 && fits).then_some(([self.blocks, self.records, self.pixels], count as u32, self.texels))
    }

    /// Where the tile's texels will be, unless it is too dense.
    pub(super) fn add(&mut self, tile: &TexelTile) -> Option<Range<usize>> {
        let blocks = tile.size.map(|side| side.div_ceil(BLOCK));
        let side = (BLOCK * self.subject.samples() as u32) as f32;
        let bin = |screens: &mut dyn Iterator<Item = &ScreenTriangle>| {
            let mut bins = vec![Vec::new(); blocks.element_product() as usize];
            for (number, ScreenTriangle([a, b, c])) in screens.enumerate() {
                let [first, last] =
                    [a.min(*b).min(*c), a.max(*b).max(*c)].map(|at| (at.xy() / side).as_uvec2().min(blocks - 1));
                for (x, y) in (first.y..=last.y).flat_map(|y| (first.x..=last.x).map(move |x| (x, y))) {
                    bins[(y * blocks.x + x) as usize].push(number);
                }
            }
            bins
        };
        let proxy_bins = bin(&mut tile.proxy.iter().map(|(screen, _)| screen));
        let source_bins = bin(&mut tile.sources.iter().map(|(screen, _)| screen));
        let mut counts = proxy_bins.iter().zip(&source_bins).map(|(proxies, sources)| proxies.len() + sources.len());
        if counts.any(|count| count > MAX_TRIANGLES_IN_BLOCK) {
            return None;
        }

        let corners = tile.proxy.iter().map(|(screen, normals)| [screen.0, *normals]);
        let proxies: Vec<u32> = corners.map(|it| push(&mut self.records, bytemuck::cast_slice(&it))).collect();
        let sources: Vec<u32> = tile.sources.iter().map(|(screen, source)| self.push_source(screen, *source)).collect();
        for (number, (proxy_bin, source_bin)) in (0..).zip(proxy_bins.iter().zip(&source_bins)) {
            let corner = UVec2::new(number % blocks.x, number / blocks.x) * BLOCK;
            let list = self.records.len() as u32;
            self.records.extend(proxy_bin.iter().map(|&at| proxies[at]));
            let middle = self.records.len() as u32;
            self.records.extend(source_bin.iter().map(|&at| sources[at]));
            let end = self.records.len() as u32;
            self.blocks.extend([corner.x, corner.y, tile.size.x, tile.size.y, self.texels as u32, list, middle, end]);
            self.blocks.extend(tile.right.extend(tile.gain).to_array().map(f32::to_bits));
        }
        let first = self.texels;
        self.texels += tile.size.element_product() as usize;
        Some(first..self.texels)
    }

    fn push_source(&mut self, screen: &ScreenTriangle, source: SourceTriangle) -> u32 {
        let subject = self.subject;
        let triangle = self.push_triangle(source);
        let (.., shader) = subject.lookup(source);
        let cover = subject.cover(source);
        let for_shading = subject.prepare_shading(screen, source).surface;
        let mut levels = TextureSlot::ALL.map(|slot| (slot, for_shading.level(slot))).to_vec();
        // An alpha test reads the full image, which an opaque surface must not bring along.
        let for_alpha =
            if cover == Opacity::Whole { for_shading } else { subject.prepare_cover(screen, source).surface };
        levels.push((TextureSlot::BaseColor, for_alpha.level(TextureSlot::BaseColor)));
        let start = push(&mut self.records, bytemuck::cast_slice(&screen.0));
        self.records.push(triangle);
        for (slot, level) in levels {
            let pixels = shader.mips(slot).map_or(0, |mips| self.push_level(&mips.levels()[level]));
            self.records.push(pixels);
        }
        self.records.push(cover as u32);
        start
    }

    fn push_level(&mut self, image: &Arc<Image>) -> u32 {
        *self.levels.entry(Arc::as_ptr(image)).or_insert_with(|| {
            let start = self.pixels.len() as u32;
            self.pixels.extend([image.width, image.height]);
            self.pixels.extend(image.pixels.iter().map(|&pixel| u32::from_le_bytes(pixel)));
            start
        })
    }

    /// Placed, so that the shader needs no transforms.
    fn push_triangle(&mut self, source: SourceTriangle) -> u32 {
        *self.triangles.entry(source).or_insert_with(|| {
            let (triangle, geometry, shader) = self.subject.lookup(source);
            let Orientation { linear, for_normals, flip } = self.subject.copies[source.copy as usize].orientation;
            let material = *self.materials.entry(shader).or_insert_with(|| push_material(&mut self.records, shader));
            let [a, b, c] = triangle.corners;
            let start = self.records.len() as u32;
            self.records.extend([material, flip.to_bits()]);
            for index in triangle.indices.map(|index| index as usize) {
                let normal = for_normals * geometry.normals.get(index).copied().unwrap_or_else(|| (b - a).cross(c - a));
                let tangent = Vec4::from(geometry.tangents.get(index).copied().unwrap_or_default());
                let uvs = geometry.uvs.each_ref().map(|uvs| uvs.get(index).copied().unwrap_or(Vec2::ZERO));
                push(&mut self.records, bytemuck::cast_slice(&[linear * geometry.positions[index], normal]));
                push(&mut self.records, &(linear * tangent.truncate()).extend(tangent.w * flip).to_array());
                push(&mut self.records, &geometry.colors.get(index).copied().unwrap_or([1.0; 4]));
                push(&mut self.records, bytemuck::cast_slice(&uvs));
            }
            start
        })
    }
}

fn push(records: &mut Vec<u32>, values: &[f32]) -> u32 {
    records.extend(values.iter().map(|value| value.to_bits()));
    (records.len() - values.len()) as u32
}

fn push_material(records: &mut Vec<u32>, shader: &Shader) -> u32 {
    let material = &shader.material;
    let start = push(records, &material.base_color);
    push(records, &[material.occlusion_strength, material.roughness, material.metallic, material.specular]);
    push(records, &material.emissive);
    push(records, &[material.normal_scale, material.cutoff(), f32::from(material.unlit), shader.opacity]);
    records.push(u32::from(material.alpha == AlphaMode::Blend));
    for texture in &material.textures {
        push(records, &texture.map_or([0.0; 6], |texture| texture.uv_transform().to_cols_array()));
        let flags = |texture: wpd_scene::Texture| {
            let [across, down] = texture.sampler.wrap.map(|wrap| wrap as u32);
            [texture.uv_set as u32, across, down, u32::from(texture.sampler.nearest), texture.image.width]
        };
        records.extend(texture.map_or([0; 5], flags));
    }
    start
}
