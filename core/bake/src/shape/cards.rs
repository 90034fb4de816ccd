//! Stands a few flat cards in for many leaves: a billboard cloud (Décoret and others 2003).
//!
//! Leaves are clustered by the plane that they lie nearest to and most parallel with, and each cluster is later baked
//! onto its card. Collapsing edges cannot do this, since it can only delete whole leaves. A card is one triangle, which
//! has a third more area than a quad around a crown, and so buys twice the planes.

use std::array::from_fn;

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{Mat3, Vec2, Vec3};
use wpd_base::{greater, parallel, vectorised, with_simd};

use super::{Lod, LodKind, Part, box_around, outer};

const MAX_CARDS: usize = 256;
/// Planes are fitted to at most this many leaves.
const MAX_FITTED: usize = 1500;
const ROUNDS: usize = 4;
/// On a lone card, a leaf seen edge-on is as bad as one this far off, as a share of the model's size. More cards lie
/// nearer to their leaves, and the distance falls with them.
const EDGE_ON_DISTANCE: f32 = 0.32;
/// Draws a card's leaves towards its centre, which keeps it small, and so its patch.
const CENTRE_PULL: f32 = 0.004;
/// Shifted foliage is still foliage, so a shift does far less visual error than a loss.
const SHIFT_VISUAL_ERROR: f32 = 0.35;
const TILT_VISUAL_ERROR: f32 = 0.6;
/// How much the lowest leaves show, against the highest.
const LOW_LEAF_EXPOSURE: f32 = 0.3;
/// Outlines are measured along this many directions.
const DIRECTIONS: usize = 24;
/// So many leaves are compared with a card at once.
const LANES: usize = 32;

#[derive(Clone, Copy)]
struct Leaf {
    centre: Vec3,
    normal: Vec3,
    /// Its area, times how much it shows.
    weight: f32,
}

#[derive(Clone, Copy)]
struct CardPlane {
    centre: Vec3,
    normal: Vec3,
}

#[derive(Clone)]
struct LeafCloud {
    leaves: Vec<Leaf>,
    /// The squared distance that is as bad as a leaf seen edge-on.
    tilt_cost: f32,
    cards: Vec<CardPlane>,
}

/// LODs of ever more cards, while they have fewer triangles than `limit`. `seen_area` is the visual error of drawing nothing.
pub(super) fn lods(part: &Part, limit: usize, seen_area: f32, pixel: f32, upright: bool) -> Vec<Lod> {
    let _span = tracing::info_span!("cards").entered();
    let leaves = leaves(part, upright);
    let fitted: Vec<Leaf> = leaves.iter().copied().step_by(leaves.len().div_ceil(MAX_FITTED)).collect();
    let first = CardPlane { centre: fitted[0].centre, normal: fitted[0].normal };
    let mut cloud = LeafCloud { leaves: fitted, tilt_cost: 0.0, cards: vec![first] };
    let mut clouds = Vec::new();
    while cloud.cards.len() <= MAX_CARDS && cloud.cards.len() < limit {
        cloud.tilt_cost = (part.size() * EDGE_ON_DISTANCE).powi(2) / cloud.cards.len() as f32;
        (0..ROUNDS).for_each(|_| cloud.refit());
        clouds.push(cloud.clone());
        cloud.add_cards(cloud.cards.len().div_ceil(3));
    }
    parallel::map(&clouds, 1, |cloud| cloud.lod(part, &leaves, seen_area, pixel))
}

fn leaves(part: &Part, upright: bool) -> Vec<Leaf> {
    let (min, max) = box_around(part.triangles.iter().flat_map(|triangle| triangle.corners));
    let leaf = |[a, b, c]: [Vec3; 3], opacity: f32| {
        let cross = (b - a).cross(c - a);
        let centre = (a + b + c) / 3.0;
        // Among other plants, the top of a crown is what shows.
        let height = if upright { (centre.y - min.y) / (max.y - min.y).max(1e-12) } else { 1.0 };
        let exposure = LOW_LEAF_EXPOSURE + (1.0 - LOW_LEAF_EXPOSURE) * height * height;
        Leaf { centre, normal: cross.normalize_or(Vec3::Y), weight: cross.length() * opacity.max(0.05) * exposure }
    };
    part.triangles.iter().map(|triangle| leaf(triangle.corners, triangle.opacity)).collect()
}

impl LeafCloud {
    /// It is for a leaf of this centre and normal.
    #[inline(always)]
    fn cost(&self, centre: Vec3, normal: Vec3, card: &CardPlane) -> f32 {
        let offset = centre - card.centre;
        let off_plane = offset.dot(card.normal);
        let aligned = normal.dot(card.normal);
        off_plane * off_plane + self.tilt_cost * (1.0 - aligned * aligned) + CENTRE_PULL * offset.length_squared()
    }

    /// Gives each leaf the number of its best card, and the cost there.
    fn best_cards(&self, leaves: &[Leaf]) -> Vec<(u32, f32)> {
        let mut best = Vec::with_capacity(leaves.len());
        for batch in leaves.chunks(LANES) {
            // Each coordinate has an array of its own, so that the loop over the lanes is vectorised.
            let leaf = |lane: usize| &batch[lane.min(batch.len() - 1)];
            let centres = [0, 1, 2].map(|axis| from_fn(|lane| leaf(lane).centre[axis]));
            let normals = [0, 1, 2].map(|axis| from_fn(|lane| leaf(lane).normal[axis]));
            let in_lane = |[x, y, z]: &[[f32; LANES]; 3], lane: usize| Vec3::new(x[lane], y[lane], z[lane]);
            let mut numbers = [0; LANES];
            let mut least = [f32::MAX; LANES];
            vectorised(
                #[inline(always)]
                || {
                    for (number, card) in (0..).zip(&self.cards) {
                        for lane in 0..LANES {
                            let cost = self.cost(in_lane(&centres, lane), in_lane(&normals, lane), card);
                            numbers[lane] = if cost < least[lane] { number } else { numbers[lane] };
                            least[lane] = if cost < least[lane] { cost } else { least[lane] };
                        }
                    }
                },
            );
            best.extend(numbers.into_iter().zip(least).take(batch.len()));
        }
        best
    }

    /// Each new card starts at the leaf that is served worst.
    fn add_cards(&mut self, count: usize) {
        let best = self.leaves.iter().zip(self.best_cards(&self.leaves));
        let mut costs: Vec<f32> = best.map(|(leaf, (_, cost))| cost * leaf.weight).collect();
        for _ in 0..count {
            let worst = (0..costs.len()).max_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
            let card = CardPlane { centre: self.leaves[worst].centre, normal: self.leaves[worst].normal };
            for (cost, leaf) in costs.iter_mut().zip(&self.leaves) {
                *cost = cost.min(self.cost(leaf.centre, leaf.normal, &card) * leaf.weight);
            }
            self.cards.push(card);
        }
    }

    /// One round of Lloyd's algorithm.
    fn refit(&mut self) {
        let mut sums = vec![(0.0, Vec3::ZERO, Mat3::ZERO); self.cards.len()];
        for (leaf, (card, _)) in self.leaves.iter().zip(self.best_cards(&self.leaves)) {
            let (weight, shift, cost) = &mut sums[card as usize];
            let offset = leaf.centre - self.cards[card as usize].centre;
            *weight += leaf.weight;
            *shift += offset * leaf.weight;
            *cost += (outer(offset) + (Mat3::IDENTITY - outer(leaf.normal)) * self.tilt_cost) * leaf.weight;
        }
        for (card, (weight, shift, cost)) in self.cards.iter_mut().zip(sums).filter(|(_, sum)| sum.0 > 0.0) {
            card.centre += shift / weight;
            // Inverse iteration finds the normal of least cost.
            let cost = cost - outer(shift / weight) * weight;
            let cost = cost * (1.0 / (cost.x_axis.x + cost.y_axis.y + cost.z_axis.z)) + Mat3::IDENTITY * 1e-4;
            let inverse = cost.inverse();
            (0..6).for_each(|_| card.normal = (inverse * card.normal).normalize_or(card.normal));
        }
    }

    fn lod(&self, part: &Part, leaves: &[Leaf], seen_area: f32, pixel: f32) -> Lod {
        let mut members: Vec<Vec<u32>> = vec![Vec::new(); self.cards.len()];
        (0..).zip(self.best_cards(leaves)).for_each(|(number, (card, _))| members[card as usize].push(number));
        let mut lod = Lod::default();
        let mut wrong = 0.0;
        let mut shifted = 0.0;
        for (card, members) in self.cards.iter().zip(&members).filter(|(_, members)| !members.is_empty()) {
            for number in members.iter().map(|&number| number as usize) {
                let off_plane = |corner: Vec3| (corner - card.centre).dot(card.normal).abs();
                let shift = part.triangles[number].corners.map(off_plane).iter().sum::<f32>() / 3.0;
                let lost = 1.0 - leaves[number].normal.dot(card.normal).abs();
                wrong += leaves[number].weight
                    * (SHIFT_VISUAL_ERROR * shift / (shift + 2.0 * pixel) + TILT_VISUAL_ERROR * lost);
                shifted += leaves[number].weight * shift;
            }
            let points = members.iter().flat_map(|&number| part.triangles[number as usize].corners);
            let triangle = card.smallest_triangle(points, 0.25 * pixel).map(|corner| lod.add_vertex(corner, true));
            lod.triangles.push(triangle);
        }
        let weight = leaves.iter().map(|leaf| leaf.weight).sum::<f32>().max(f32::MIN_POSITIVE);
        // A lone flat card has no shift at all, but a crown on too few cards vanishes from some sides.
        let error = (3.0 * shifted / weight).max(if wrong > 0.2 * weight { pixel } else { 0.0 });
        members.retain(|members| !members.is_empty());
        Lod { error, kind: LodKind::Cards(members), visual_error: seen_area * wrong / weight, ..lod }
    }
}

impl CardPlane {
    /// It picks among the triangles whose sides clear the points by `margin` and run along a few fixed directions.
    fn smallest_triangle(&self, points: impl Iterator<Item = Vec3>, margin: f32) -> [Vec3; 3] {
        let u = self.normal.any_orthonormal_vector();
        let v = self.normal.cross(u);
        let outward: [Vec2; DIRECTIONS] =
            std::array::from_fn(|turn| Vec2::from_angle(turn as f32 * std::f32::consts::TAU / DIRECTIONS as f32));
        let flatten = |point: Vec3| Vec2::new((point - self.centre).dot(u), (point - self.centre).dot(v));
        let mut flat = Vec::with_capacity(points.size_hint().0);
        points.for_each(|point| flat.push(flatten(point)));
        let reach = outward.as_chunks().0.iter().flat_map(|outward| reaches(&flat, outward));
        let reach = Vec::from_iter(reach.map(|reach| reach + margin));
        let meet = |i: usize, j: usize| {
            (outward[i].perp() * reach[j] - outward[j].perp() * reach[i]) / outward[i].perp_dot(outward[j])
        };
        let meets: [[Vec2; DIRECTIONS]; DIRECTIONS] = from_fn(|i| from_fn(|j| meet(i, j)));
        let mut best = (f32::INFINITY, [Vec2::ZERO; 3]);
        let half = DIRECTIONS / 2;
        for i in 0..half {
            for j in i + 1..i + half {
                for k in i + half + 1..(j + half).min(DIRECTIONS) {
                    let corners = [meets[i][j], meets[j][k], meets[k][i]];
                    let area = (corners[1] - corners[0]).perp_dot(corners[2] - corners[0]);
                    best = if area < best.0 { (area, corners) } else { best };
                }
            }
        }
        best.1.map(|corner| self.centre + u * corner.x + v * corner.y)
    }
}

/// How far the points reach along each of the directions.
fn reaches(points: &[Vec2], directions: &[Vec2; 8]) -> [f32; 8] {
    with_simd!(simd => {
        let across = f32x8::load_array(simd, directions.map(|direction| direction.x));
        let up = f32x8::load_array(simd, directions.map(|direction| direction.y));
        let mut reach = f32x8::splat(simd, f32::MIN);
        for point in points {
            reach = greater(across * point.x + up * point.y, reach);
        }
        reach.to_array()
    })
}
