//! Groups scattered surfaces, from the bottom up, into clusters that a card or two can show.
//!
//! The pair whose union is flattest and wastes the fewest texels merges first, so the bars of a railing become one
//! plane, the pieces of a cable one line, and trees a canopy.

use glam::Vec3;

use super::{DisjointSets, Moments, box_around};

/// What the empty area of a card costs, against the same area drawn wholly wrong.
const CARD_AREA_COST: f32 = 0.004;
/// A surface this far from its card is as misplaced as it can be.
const WORST_SHIFT_PIXELS: f32 = 4.0;
/// A rod is so many pixels across. Finer ones blend into a haze, which a flat card shows well enough.
const ROD_SPREADS: std::ops::Range<f32> = 0.12..0.6;
/// A rod is as wide from every side, but on a flat card with others it narrows as the card turns.
const FLATTENED_ROD_VISUAL_ERROR: f32 = 0.3;
/// Each cluster is tried with this many that follow it on each space-filling curve.
const NEIGHBOURS: usize = 3;

pub(crate) struct Clustering {
    /// Each has its lowest-numbered member, and its cost.
    clusters: Vec<(u32, CardSurfaces, f32)>,
    sets: DisjointSets,
    count: usize,
    pixel: f32,
    rounds: u32,
}

/// Surfaces that share their cards.
#[derive(Clone, Copy)]
pub(crate) struct CardSurfaces {
    pub(crate) moments: Moments,
    /// It counts the members that are rods thick enough to be told apart.
    pub(super) rod_area: f32,
}

impl CardSurfaces {
    fn of(moments: &Moments, pixel: f32) -> Self {
        let [_, width, length] = moments.spreads();
        let is_rod = ROD_SPREADS.contains(&(width / pixel)) && length > 3.0 * width;
        Self { moments: *moments, rod_area: if is_rod { moments.area } else { 0.0 } }
    }

    fn merged(&self, other: &Self) -> Self {
        Self { moments: self.moments.merged(&other.moments), rod_area: self.rod_area + other.rod_area }
    }

    /// The area that looks wrong once it lies on its cards.
    pub(crate) fn visual_error(&self, pixel: f32) -> f32 {
        self.visual_error_at(self.moments.spreads(), pixel)
    }

    fn visual_error_at(&self, [thickness, width, _]: [f32; 3], pixel: f32) -> f32 {
        let misplaced = self.moments.area * 0.6 * thickness / (thickness + WORST_SHIFT_PIXELS * pixel);
        let spread = (width - ROD_SPREADS.end * pixel).max(0.0);
        misplaced + self.rod_area * FLATTENED_ROD_VISUAL_ERROR * spread / (spread + 0.5 * pixel)
    }

    fn cost(&self, pixel: f32) -> f32 {
        let spreads = self.moments.spreads();
        self.visual_error_at(spreads, pixel) + CARD_AREA_COST * 12.0 * (spreads[1] + pixel) * (spreads[2] + pixel)
    }
}

impl Clustering {
    pub(crate) fn new(members: &[Moments], pixel: f32) -> Self {
        let clusters = members.iter().map(|member| CardSurfaces::of(member, pixel));
        let clusters = (0..).zip(clusters).map(|(number, cluster)| (number, cluster, cluster.cost(pixel))).collect();
        Self { clusters, sets: DisjointSets::new(members.len()), count: members.len(), pixel, rounds: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.clusters.len()
    }

    /// Merges while that costs next to nothing.
    pub(crate) fn merge_free_pairs(&mut self) {
        let limit = 0.1 * self.pixel * self.pixel;
        while self.merge(usize::MAX, limit) > self.len() / 32 {}
    }

    pub(crate) fn merge_down_to(&mut self, count: usize) {
        while self.len() > count.max(1) {
            self.merge((self.len() - count).min(self.len().div_ceil(5)), f32::MAX);
        }
    }

    /// Gives each cluster, with its members.
    pub(crate) fn clusters(&mut self) -> Vec<(CardSurfaces, Vec<u32>)> {
        let mut place = vec![0; self.count];
        self.clusters.iter().enumerate().for_each(|(index, (first, ..))| place[*first as usize] = index);
        let mut clusters: Vec<_> = self.clusters.iter().map(|(_, cluster, _)| (*cluster, Vec::new())).collect();
        for member in 0..self.count as u32 {
            clusters[place[self.sets.root(member) as usize]].1.push(member);
        }
        clusters
    }

    /// Merges the cheapest pairs, each cluster at most once, and returns how many.
    fn merge(&mut self, most: usize, cost_limit: f32) -> usize {
        let price = |(first, second): (usize, usize)| {
            let (_, near, near_cost) = &self.clusters[first];
            let (_, far, far_cost) = &self.clusters[second];
            (near.merged(far).cost(self.pixel) - near_cost - far_cost, first, second)
        };
        let mut pairs: Vec<_> = self.neighbours().into_iter().map(price).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.rounds += 1;
        let mut is_taken = vec![false; self.len()];
        let mut is_gone = vec![false; self.len()];
        let mut merged = 0;
        // Looking no further than this keeps a dear pair from merging only because its better partners are taken.
        for &(price, first, second) in pairs.iter().take(most.saturating_mul(2)) {
            if merged == most || price > cost_limit {
                break;
            }
            if is_taken[first] || is_taken[second] {
                continue;
            }
            let union = self.clusters[first].1.merged(&self.clusters[second].1);
            self.sets.join(self.clusters[first].0, self.clusters[second].0);
            self.clusters[first] = (self.clusters[first].0, union, union.cost(self.pixel));
            is_taken[first] = true;
            is_taken[second] = true;
            is_gone[second] = true;
            merged += 1;
        }
        self.clusters = self.clusters.iter().zip(is_gone).filter(|(_, is_gone)| !is_gone).map(|(it, _)| *it).collect();
        merged
    }

    /// Pairs that lie close on one of two Morton curves, which shift from round to round. The lower number is first.
    fn neighbours(&self) -> Vec<(usize, usize)> {
        let (min, max) = box_around(self.clusters.iter().map(|(_, cluster, _)| cluster.moments.centre));
        let scale = 500.0 / (max - min).max_element().max(1e-12);
        let mut pairs = Vec::with_capacity(self.len() * NEIGHBOURS * 2);
        for curve in [2 * self.rounds, 2 * self.rounds + 1] {
            let shift = (Vec3::new(0.819_172_5, 0.671_043_6, 0.549_700_5) * curve as f32).fract_gl() * 500.0;
            let code = |index: &usize| {
                let cell = ((self.clusters[*index].1.moments.centre - min) * scale + shift).as_uvec3();
                (0..3).map(|axis| spread_bits(cell[axis]) << ((axis as u32 + curve) % 3)).sum::<u32>()
            };
            let mut order: Vec<usize> = (0..self.len()).collect();
            order.sort_by_cached_key(code);
            for (place, &near) in order.iter().enumerate() {
                pairs.extend(order[place + 1..].iter().take(NEIGHBOURS).map(|&far| (near.min(far), near.max(far))));
            }
        }
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }
}

/// Puts two zeros before each of the ten low bits.
fn spread_bits(value: u32) -> u32 {
    let steps = [(16, 0x0300_00FF), (8, 0x0300_F00F), (4, 0x030C_30C3), (2, 0x0924_9249)];
    steps.into_iter().fold(value & 0x3FF, |bits, (shift, mask)| (bits | bits << shift) & mask)
}
