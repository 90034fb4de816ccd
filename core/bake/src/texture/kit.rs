//! A kit: a set of rungs with their UVs in one atlas, and that atlas's material. Cells with the same pieces share it.

use std::sync::Arc;

use glam::{UVec2, Vec3Swizzles};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Store, Weigh};
use wpd_scene::{Geometry, Material, Slot};

use super::atlas::{self, AtlasLayout, MAX_ATLAS_SIDE, Maps};
use super::charts::{self, Charts};
use super::layout::{self, Density, PatchLayout};
use super::{patch, tiles};
use crate::shape::{Ladder, Part, Piece, Rung, Step};
use crate::workshop::{BakeError, Memo, Result, Workshop, key};
use crate::{TextureOptions, TextureSize};

/// Thirty halvings or doublings of the texel reach any size that makes sense.
const MAX_SHIFT: i32 = 30 * Step::PER_OCTAVE;

/// One rung to be baked, at the texel size that it would like.
pub(crate) struct Order<'a> {
    pub(crate) piece: &'a Piece,
    pub(crate) ladder: &'a Ladder,
    pub(crate) rung: usize,
    pub(crate) texel: Step,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Kit {
    /// For each order, its one-sided and its two-sided triangles.
    pub(crate) meshes: Vec<[Geometry; 2]>,
    pub(crate) material: Material,
    /// Steps by which every texel is larger than its order asked for.
    pub(crate) shift: i32,
    pub(crate) on_gpu: bool,
    pub(crate) warnings: Vec<String>,
}

impl Weigh for Kit {
    fn weight(&self) -> usize {
        self.meshes.iter().flatten().map(Geometry::byte_size).sum()
    }
}

impl Memo for Kit {
    fn is_whole(&self, store: &dyn Store) -> bool {
        self.material.all_textures().all(|texture| store.contains(texture.image.blob))
    }
}

impl Order<'_> {
    pub(super) fn rung(&self) -> &Rung {
        &self.ladder.rungs[self.rung]
    }

    fn density(&self, shift: i32, gutter: u32) -> Density {
        Density { texel: self.texel.plus(shift), gutter, upright: self.piece.upright }
    }

    /// A GPU's patches differ in their last bits, and must never turn up in what the CPU bakes.
    fn patch_key(&self, density: Density, workshop: &Workshop) -> Digest {
        key("patch", &(self.piece.key(), self.rung, &*self.piece.model, density, workshop.gpu.is_some()))
    }
}

pub(crate) fn kit(orders: &[Order], options: &TextureOptions, workshop: &Workshop) -> Result<Arc<Kit>> {
    let patches: Vec<Digest> =
        orders.iter().map(|order| order.patch_key(order.density(0, options.gutter), workshop)).collect();
    workshop.memo(key("kit", &(patches, options)), || make(orders, options, workshop))
}

fn make(orders: &[Order], options: &TextureOptions, workshop: &Workshop) -> Result<Kit> {
    let charts_key = |order: &Order| key("charts", &(order.piece.key(), order.rung));
    let charts = workshop.memos(orders, charts_key, |order| Ok(charts::cut(order.rung())))?;
    let materials =
        || orders.iter().flat_map(|order| &order.piece.model.primitives).map(|primitive| &primitive.material);
    let maps = Maps { channels: options.channels, sharp_emissive: materials().any(|material| material.unlit) };
    let room = options.max_texels as f64 / maps.weight(materials().any(|material| patch::emission(material) > 0.0));
    let fit = Fitter { orders, charts: &charts, options, workshop }.fit(room as u64)?;

    let numbers: Vec<usize> = (0..orders.len()).collect();
    let patches = workshop.memos(
        &numbers,
        |&n| orders[n].patch_key(orders[n].density(fit.shift, options.gutter), workshop),
        |&n| patch::bake(&orders[n], &charts[n], &fit.patches[n], workshop),
    )?;
    let material = atlas::material(&patches, &fit.atlas, maps, workshop)?;
    let meshes = workshop.map(&numbers, |&n| {
        let part = || Part::of(&orders[n].piece.model, orders[n].piece.fill, workshop.library);
        let exact = matches!(orders[n].rung().kind, crate::shape::Kind::Exact).then(part).transpose()?;
        let mut sides = unwrap(
            orders[n].rung(),
            exact.as_deref(),
            &charts[n],
            &fit.patches[n],
            fit.atlas.corners[n],
            fit.atlas.size,
        );
        if material.texture(Slot::Normal).is_none() {
            sides.iter_mut().for_each(|geometry| geometry.tangents = Vec::new());
        }
        Ok(sides)
    })?;
    Ok(Kit {
        meshes,
        material,
        shift: fit.shift,
        on_gpu: patches.iter().any(|patch| patch.on_gpu),
        warnings: fit.warning.into_iter().collect(),
    })
}

struct Fitter<'a> {
    orders: &'a [Order<'a>],
    charts: &'a [Arc<Charts>],
    options: &'a TextureOptions,
    workshop: &'a Workshop<'a>,
}

struct Fit {
    shift: i32,
    patches: Vec<PatchLayout>,
    atlas: AtlasLayout,
    warning: Option<String>,
}

impl Fitter<'_> {
    fn least_area(&self, shift: i32) -> u64 {
        let areas = self.orders.iter().zip(self.charts);
        areas.map(|(order, charts)| layout::area(charts, order.density(shift, self.options.gutter))).sum()
    }

    /// The finest texels, from those asked for upwards, at which the atlas has at most `room` of them.
    fn fit(&self, room: u64) -> Result<Fit> {
        let _span = tracing::info_span!("fit atlas").entered();
        let fixed = if let TextureSize::Fixed(side) = self.options.size { Some(side) } else { None };
        let room = fixed.map_or(room, |side| u64::from(side).pow(2)).min(u64::from(MAX_ATLAS_SIDE).pow(2));
        // Every chart needs a few texels however large they are, so a mesh of very many charts may never fit.
        let floor = self.least_area(MAX_SHIFT);
        let crowded = floor * 5 / 4 > room;
        let (room, fixed) = if crowded { (floor * 3 / 2 + 4096, None) } else { (room, fixed) };
        let shifts: Vec<i32> = (if fixed.is_some() { -MAX_SHIFT } else { 0 }..=MAX_SHIFT).collect();
        let first = shifts.partition_point(|&shift| self.least_area(shift) * 21 / 20 > room).min(shifts.len() - 1);
        let numbers: Vec<usize> = (0..self.orders.len()).collect();
        for &shift in &shifts[first..] {
            let arrange =
                |&n: &usize| Ok(layout::arrange(&self.charts[n], self.orders[n].density(shift, self.options.gutter)));
            let patches = self.workshop.map(&numbers, arrange)?;
            let atlas = atlas::arrange(&patches.iter().map(|patch| patch.size).collect::<Vec<_>>(), fixed);
            let (fits, is_last) = (atlas.area() <= room, self.least_area(shift) == floor);
            if (fits || is_last) && atlas.size.max_element() <= MAX_ATLAS_SIDE {
                let UVec2 { x, y } = atlas.size;
                let warning =
                    format!("the atlas is {x} × {y}, above the layer's limit: the meshes have too many charts");
                return Ok(Fit { shift, patches, atlas, warning: (crowded || !fits).then_some(warning) });
            }
            if is_last {
                break;
            }
        }
        let cause = format!("the meshes have too many charts for an atlas of {MAX_ATLAS_SIDE}²");
        Err(BakeError::Impossible(format!("{cause}; simplify this layer, or set merge_materials = false")))
    }
}

fn unwrap(
    rung: &Rung,
    exact: Option<&Part>,
    charts: &Charts,
    layout: &PatchLayout,
    corner: UVec2,
    atlas: UVec2,
) -> [Geometry; 2] {
    let mut sides: [Geometry; 2] = Default::default();
    let mut known = FxHashMap::default();
    for (chart, frame) in charts.0.iter().zip(&layout.frames) {
        let geometry = &mut sides[usize::from(rung.is_two_sided(chart.triangles[0] as usize))];
        let (to_texels, start) = (frame.to_texels(chart), (corner + frame.corner).as_vec2());
        known.clear();
        for (&triangle, normals) in chart.triangles.iter().zip(tiles::corner_normals(rung, exact, chart)) {
            for (vertex, normal) in rung.triangles[triangle as usize].into_iter().zip(normals) {
                let index = *known.entry((vertex, normal.to_array().map(f32::to_bits))).or_insert_with(|| {
                    let position = rung.positions[vertex as usize];
                    let texel = to_texels.transform_point3(position).xy().clamp(glam::Vec2::ZERO, frame.size.as_vec2());
                    geometry.positions.push(position);
                    geometry.normals.push(normal);
                    geometry.tangents.push(tiles::tangent(normal, chart.right()).extend(1.0).to_array());
                    geometry.uvs[0].push((start + texel) / atlas.as_vec2());
                    geometry.positions.len() as u32 - 1
                });
                geometry.indices.push(index);
            }
        }
    }
    sides
}
