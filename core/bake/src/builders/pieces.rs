//! The builders that bake an atlas: at most two draws, made of pieces that bakes share.
//!
//! A piece is the solid or the cut-out part of one model at one size on screen. Each has a ladder of detail; the cell
//! picks a rung of each, and all copies share that rung's patch of the atlas. Where copies stand plays no part in
//! either choice, so a move only places the same pieces again.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DAffine3, Vec3};
use wpd_base::{Bounds, Digest};
use wpd_scene::{AlphaMode, Geometry, Material, Primitive};

use super::Output;
use super::budget::{self, Bidder, Offer};
use super::enclosure::Enclosure;
use crate::copies::{Copies, scale_of};
use crate::shape::{Fill, Ladder, Method, Piece, Step};
use crate::texture::{self, Order};
use crate::workshop::{Result, Workshop};
use crate::{Reduction, TextureOptions, TextureSize};

/// The cosine of the tilt up to which a copy is still seen from above and from the sides.
const UPRIGHT: f64 = 0.85;

pub(super) struct Plan {
    pub(super) method: Method,
    pub(super) reduction: Option<Reduction>,
    pub(super) textures: TextureOptions,
    pub(super) pixel: f32,
}

struct Group {
    piece: Piece,
    detail: f32,
    transforms: Vec<DAffine3>,
}

impl Group {
    /// Of its largest copy, with the artist's wish for detail counted as size.
    fn scale(&self) -> f32 {
        self.transforms.iter().map(scale_of).fold(0.0, f32::max) * self.detail
    }
}

pub(super) fn build(meshes: &[Copies], plan: &Plan, workshop: &Workshop, output: &mut Output) -> Result<()> {
    if plan.method == Method::Exact {
        super::check_merged_size(meshes.iter().map(Copies::triangles).sum())?;
    }
    let mut groups = group(meshes, plan);
    let mut ladders = workshop.memos(&groups, |group| group.piece.key(), |group| group.piece.ladder(workshop))?;
    ladders.iter().flat_map(|ladder| &ladder.warnings).for_each(|warning| output.warn(warning.clone()));
    let enclosure =
        (plan.method == Method::Voxels).then(|| enclosure_of(meshes, &groups, &ladders, plan.pixel)).flatten();
    if let Some(enclosure) = &enclosure {
        (groups, ladders) = drop_enclosed(groups, ladders, enclosure, output);
    }
    let rungs = choose_rungs(&mut groups, &ladders, plan, output);

    let chosen = groups.iter().zip(&ladders).zip(rungs).filter(|((_, ladder), rung)| !ladder.rungs[*rung].is_empty());
    let (groups, orders): (Vec<&Group>, Vec<Order>) = chosen
        .map(|((group, ladder), rung)| {
            let texel = Step::nearest(texel_metres(plan) / group.scale());
            (group, Order { piece: &group.piece, ladder, rung, texel })
        })
        .unzip();
    if orders.is_empty() {
        return Ok(());
    }
    let placed = groups
        .iter()
        .zip(&orders)
        .map(|(group, order)| (order.ladder.rungs[order.rung].triangles.len() * group.transforms.len()) as u64);
    super::check_merged_size(placed.sum())?;
    let kit = texture::kit(&orders, &plan.textures, workshop)?;
    kit.warnings.iter().for_each(|warning| output.warn(warning.clone()));

    for (group, order) in groups.iter().zip(&orders).filter(|_| kit.material.all_textures().next().is_some()) {
        output.note_error(order.texel.plus(kit.shift).length() * group.scale() / group.detail);
    }
    let _span = tracing::info_span!("place pieces").entered();
    let mut draws = [false, true].map(|two_sided| Primitive {
        geometry: Geometry::default(),
        material: Material { two_sided, ..kit.material.clone() },
    });
    for (group, sides) in groups.iter().zip(&kit.meshes) {
        for (draw, geometry) in draws.iter_mut().zip(sides).filter(|(_, geometry)| !geometry.indices.is_empty()) {
            group.transforms.iter().for_each(|transform| draw.geometry.append(geometry, transform));
            if group.piece.fill == Fill::CutOut {
                draw.material.alpha = AlphaMode::Mask { cutoff: 0.5 };
            }
        }
    }
    for (Primitive { geometry, .. }, enclosure) in draws.iter_mut().filter_map(|draw| Some((draw, enclosure.as_ref()?)))
    {
        let is_exposed =
            |triangle: &&[u32; 3]| enclosure.exposes(triangle.map(|index| geometry.positions[index as usize]));
        *geometry =
            geometry.subset(&geometry.triangles().iter().filter(is_exposed).flatten().copied().collect::<Vec<_>>());
    }
    output.report.on_gpu = kit.on_gpu;
    output.add_primitives(&draws);
    Ok(())
}

/// One copy of a rung that is true to within half a voxel.
fn placed_triangles(ladder: &Ladder, transform: &DAffine3, voxel: f32) -> impl Iterator<Item = [Vec3; 3]> {
    let within = ladder.coarsest_within(0.5 * voxel / scale_of(transform));
    let rung = ladder.rungs[..=within].iter().rfind(|rung| !rung.is_empty()).unwrap_or(&ladder.rungs[0]);
    let transform = transform.as_affine3a();
    (0..rung.triangles.len())
        .map(move |triangle| rung.corners(triangle).map(|corner| transform.transform_point3(corner)))
}

/// None if the cell shuts nothing in.
fn enclosure_of(meshes: &[Copies], groups: &[Group], ladders: &[Arc<Ladder>], pixel: f32) -> Option<Enclosure> {
    let _span = tracing::info_span!("enclosure").entered();
    let bounds = Bounds::around(meshes.iter().filter_map(Copies::bounds))?;
    let mut enclosure = Enclosure::empty(bounds.min.as_vec3(), bounds.max.as_vec3(), pixel);
    for (group, ladder) in groups.iter().zip(ladders).filter(|(group, _)| group.piece.fill == Fill::Solid) {
        for transform in &group.transforms {
            placed_triangles(ladder, transform, enclosure.voxel()).for_each(|corners| enclosure.add_wall(corners));
        }
    }
    enclosure.flood();
    enclosure.hides_anything().then_some(enclosure)
}

/// Before the cap is shared, so that furniture takes no triangles from the walls around it.
fn drop_enclosed(
    groups: Vec<Group>,
    ladders: Vec<Arc<Ladder>>,
    enclosure: &Enclosure,
    output: &mut Output,
) -> (Vec<Group>, Vec<Arc<Ladder>>) {
    let exposed = groups.into_iter().zip(ladders).filter_map(|(mut group, ladder)| {
        let copies = group.transforms.len();
        let is_exposed = |transform: &DAffine3| {
            placed_triangles(&ladder, transform, enclosure.voxel()).any(|at| enclosure.exposes(at))
        };
        group.transforms.retain(is_exposed);
        output.report.culled += if ladder.rungs[0].is_empty() { 0 } else { (copies - group.transforms.len()) as u64 };
        (!group.transforms.is_empty()).then_some((group, ladder))
    });
    exposed.unzip()
}

/// The texel to start from; a fixed size then finds its own.
fn texel_metres(plan: &Plan) -> f32 {
    match plan.textures.size {
        TextureSize::PerPixel(texels) => plan.pixel / texels,
        TextureSize::PerMetre(texels) => 1.0 / texels,
        TextureSize::Fixed(_) => 1.0,
    }
}

fn group(meshes: &[Copies], plan: &Plan) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for copies in meshes {
        let mut sizes: BTreeMap<(Step, bool), Vec<DAffine3>> = BTreeMap::new();
        for transform in copies.transforms.iter().filter(|transform| scale_of(transform) > 0.0) {
            let pixel = if plan.reduction.is_some() { plan.pixel } else { texel_metres(plan) };
            let pixel = Step::below(pixel / (scale_of(transform) * copies.detail)).octave();
            let upright = transform.matrix3.y_axis.normalize_or_zero().y > UPRIGHT;
            sizes.entry((pixel, upright)).or_default().push(*transform);
        }
        for ((pixel, upright), transforms) in sizes {
            for fill in Fill::of(&copies.model) {
                let in_model = |metres: f32| Step::nearest(metres / plan.pixel * pixel.length());
                let piece = Piece {
                    model: copies.model.clone(),
                    fill,
                    method: plan.method,
                    upright,
                    pixel,
                    tolerance: plan.reduction.map_or(0.0, |reduction| reduction.error_pixels * pixel.length()),
                    voxel: plan.reduction.and_then(|reduction| reduction.voxel_size).map(in_model),
                };
                groups.push(Group { piece, detail: copies.detail, transforms: transforms.clone() });
            }
        }
    }
    // By shape first, so that a new colour or texture cannot change how a tie over the cap falls.
    groups.sort_by_cached_key(|group| (group.piece.key(), Digest::of(&*group.piece.model)));
    groups
}

/// Also drops the copies that the cap has no room for.
fn choose_rungs(groups: &mut [Group], ladders: &[Arc<Ladder>], plan: &Plan, output: &mut Output) -> Vec<usize> {
    let Some(reduction) = plan.reduction else { return vec![0; groups.len()] };
    let mut finest = Vec::new();
    let bidders = groups.iter().zip(ladders).map(|(group, ladder)| {
        let first = ladder.coarsest_within(reduction.error_pixels * plan.pixel / group.scale());
        let areas = group.transforms.iter().map(|transform| (scale_of(transform) * group.detail).powi(2));
        let area = areas.sum::<f32>() / group.transforms.len() as f32;
        let offers =
            ladder.rungs[first..].iter().map(|rung| Offer { triangles: rung.triangles.len(), harm: rung.harm * area });
        finest.push(first);
        Bidder { offers: offers.collect(), copies: group.transforms.len() }
    });
    let awards = budget::share(&bidders.collect::<Vec<_>>(), reduction.max_triangles.unwrap_or(usize::MAX));

    let choose = |(index, (group, award)): (usize, (&mut Group, budget::Award))| {
        let (rung, rungs, all) = (finest[index] + award.offer, &ladders[index].rungs, group.transforms.len());
        let kept = if rungs[rung].is_empty() { 0 } else { award.copies };
        output.report.culled += if rungs[0].is_empty() { 0 } else { (all - kept) as u64 };
        let worst = if kept < all && !rungs[0].is_empty() { &rungs[rungs.len() - 1] } else { &rungs[rung] };
        output.note_error(if rungs[0].is_empty() { 0.0 } else { worst.error * group.scale() / group.detail });
        if 0 < kept && kept < all {
            group.transforms = (0..kept).map(|number| group.transforms[number * all / kept]).collect();
        }
        rung
    };
    groups.iter_mut().zip(awards).enumerate().map(choose).collect()
}
