//! Stands a few flat cards in for many cut-out leaves: a billboard cloud (Décoret and others 2003).
//!
//! Leaves are clustered by the plane that they lie nearest to and most parallel with, and each cluster is later baked
//! onto its card. Collapsing edges cannot do this, since it can only delete whole leaves.

use glam::{Mat3, Vec2, Vec3};

use super::{Kind, Part, Rung};

const MAX_CARDS: usize = 192;
/// Planes are fitted to at most this many leaves.
const MAX_FITTED: usize = 1500;
const ROUNDS: usize = 4;
/// A leaf seen edge-on is as bad as one this far from its card, as a share of the model's size.
const EDGE_ON_DISTANCE: f32 = 0.15;
/// Shifted foliage is still foliage, so a shift does far less harm than a loss.
const SHIFT_HARM: f32 = 0.35;

#[derive(Clone, Copy)]
struct Leaf {
    centre: Vec3,
    normal: Vec3,
    area: f32,
}

#[derive(Clone, Copy)]
struct Card {
    centre: Vec3,
    normal: Vec3,
}

struct Cloud {
    leaves: Vec<Leaf>,
    /// The squared distance that is as bad as a leaf seen edge-on.
    tilt_cost: f32,
    cards: Vec<Card>,
}

/// Rungs of ever more cards, while they have fewer triangles than `limit`. `seen_area` is the harm of drawing nothing.
pub(super) fn rungs(part: &Part, limit: usize, seen_area: f32, pixel: f32) -> Vec<Rung> {
    let _span = tracing::info_span!("cards").entered();
    let leaves: Vec<Leaf> = part.triangles.iter().map(|triangle| leaf(triangle.corners)).collect();
    let fitted: Vec<Leaf> = leaves.iter().copied().step_by(leaves.len().div_ceil(MAX_FITTED)).collect();
    let spread = part.size() * EDGE_ON_DISTANCE;
    let first = Card { centre: fitted[0].centre, normal: fitted[0].normal };
    let mut cloud = Cloud { leaves: fitted, tilt_cost: spread * spread, cards: vec![first] };
    let mut rungs = Vec::new();
    while cloud.cards.len() <= MAX_CARDS && 2 * cloud.cards.len() < limit {
        (0..ROUNDS).for_each(|_| cloud.refit());
        rungs.push(cloud.rung(part, &leaves, seen_area, pixel));
        cloud.add_cards(cloud.cards.len().div_ceil(2));
    }
    rungs
}

fn leaf([a, b, c]: [Vec3; 3]) -> Leaf {
    let cross = (b - a).cross(c - a);
    Leaf { centre: (a + b + c) / 3.0, normal: cross.normalize_or(Vec3::Y), area: cross.length() * 0.5 }
}

impl Cloud {
    fn cost(&self, leaf: &Leaf, card: &Card) -> f32 {
        let offset = leaf.centre - card.centre;
        let (off_plane, aligned) = (offset.dot(card.normal), leaf.normal.dot(card.normal));
        // A little pull towards the centre keeps cards small, and so their patches.
        off_plane * off_plane + self.tilt_cost * (1.0 - aligned * aligned) + 0.03 * offset.length_squared()
    }

    fn best_card(&self, leaf: &Leaf) -> (usize, f32) {
        let costs = self.cards.iter().map(|card| self.cost(leaf, card)).enumerate();
        costs.fold((0, f32::MAX), |best, next| if next.1 < best.1 { next } else { best })
    }

    /// Each new card starts at the leaf that is served worst.
    fn add_cards(&mut self, count: usize) {
        let mut costs: Vec<f32> = self.leaves.iter().map(|leaf| self.best_card(leaf).1 * leaf.area).collect();
        for _ in 0..count {
            let worst = (0..costs.len()).max_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
            let card = Card { centre: self.leaves[worst].centre, normal: self.leaves[worst].normal };
            costs
                .iter_mut()
                .zip(&self.leaves)
                .for_each(|(cost, leaf)| *cost = cost.min(self.cost(leaf, &card) * leaf.area));
            self.cards.push(card);
        }
    }

    /// One round of Lloyd's algorithm.
    fn refit(&mut self) {
        let outer = |v: Vec3| Mat3::from_cols(v * v.x, v * v.y, v * v.z);
        let mut sums = vec![(0.0, Vec3::ZERO, Mat3::ZERO); self.cards.len()];
        for leaf in &self.leaves {
            let card = self.best_card(leaf).0;
            let (area, shift, preference) = &mut sums[card];
            let offset = leaf.centre - self.cards[card].centre;
            (*area, *shift) = (*area + leaf.area, *shift + offset * leaf.area);
            // Positive definite, and largest along the normal of least cost.
            let flatness = Mat3::IDENTITY * offset.length_squared() - outer(offset);
            *preference += (outer(leaf.normal) * self.tilt_cost + flatness) * leaf.area;
        }
        for (card, (area, shift, preference)) in self.cards.iter_mut().zip(sums).filter(|(_, sum)| sum.0 > 0.0) {
            card.centre += shift / area;
            (0..12).for_each(|_| card.normal = (preference * card.normal).normalize_or(card.normal));
        }
    }

    fn rung(&self, part: &Part, leaves: &[Leaf], seen_area: f32, pixel: f32) -> Rung {
        let mut members = vec![Vec::new(); self.cards.len()];
        leaves.iter().enumerate().for_each(|(number, leaf)| members[self.best_card(leaf).0].push(number));
        let mut rung = Rung::default();
        let (mut card_of, mut area, mut wrong) = (vec![0; leaves.len()], f32::MIN_POSITIVE, 0.0);
        for (card, members) in self.cards.iter().zip(&members).filter(|(_, members)| !members.is_empty()) {
            for &number in members {
                let off_plane =
                    part.triangles[number].corners.map(|corner| (corner - card.centre).dot(card.normal).abs());
                let shift = off_plane.iter().sum::<f32>() / 3.0;
                let lost = 1.0 - leaves[number].normal.dot(card.normal).abs();
                let shifted = SHIFT_HARM * shift / (shift + 2.0 * pixel);
                (area, wrong) = (area + leaves[number].area, wrong + leaves[number].area * (shifted + 0.6 * lost));
                rung.error = off_plane.into_iter().fold(rung.error, f32::max);
                card_of[number] = rung.triangles.len() as u32 / 2;
            }
            let first = rung.positions.len() as u32;
            let corners: Vec<Vec3> = members.iter().flat_map(|&number| part.triangles[number].corners).collect();
            rung.positions.extend(card.smallest_quad(&corners));
            rung.triangles.extend([[first, first + 1, first + 2], [first, first + 2, first + 3]]);
        }
        let two_sided = vec![true; rung.positions.len()];
        Rung { two_sided, kind: Kind::Cards(card_of), harm: seen_area * wrong / area, ..rung }
    }
}

impl Card {
    fn smallest_quad(&self, points: &[Vec3]) -> [Vec3; 4] {
        let (u, v) = (self.normal.any_orthonormal_vector(), self.normal.cross(self.normal.any_orthonormal_vector()));
        let quad_at = |turn: usize| {
            let angle = Vec2::from_angle(turn as f32 * std::f32::consts::FRAC_PI_2 / 6.0);
            let (u, v) = (u * angle.x + v * angle.y, v * angle.x - u * angle.y);
            let flat =
                points.iter().map(|&point| Vec2::new((point - self.centre).dot(u), (point - self.centre).dot(v)));
            let (min, max) = flat.fold((Vec2::MAX, Vec2::MIN), |(min, max), point| (min.min(point), max.max(point)));
            let corners = [(min.x, min.y), (max.x, min.y), (max.x, max.y), (min.x, max.y)];
            ((max - min).element_product(), corners.map(|(x, y)| self.centre + u * x + v * y))
        };
        (1..6).map(quad_at).fold(quad_at(0), |best, next| if next.0 < best.0 { next } else { best }).1
    }
}
