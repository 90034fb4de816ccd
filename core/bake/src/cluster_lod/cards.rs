//! Lets one card stand for those around it, grown until it covers as much of the screen as they did together.
//!
//! Collapsing edges could only delete a card, and foliage would thin out with distance.

use std::f32::consts::PI;

use glam::{Vec3, Vec3A};
use rustc_hash::FxHashMap;
use wpd_base::CompactSort;

use super::Triangle;
use super::round::{Round, Simplified, Vertex};
use crate::distance_to_triangle;
use crate::shape::{area_of, box_around};

/// A card covers this share of its area on screen: half, as it turns, of the nearly half that is not cut out.
const COVERAGE: f32 = 0.22;
/// A card may lie so many times the round's error from the one that stands for it.
const ERROR_ALLOWANCE: f32 = 2.0;

struct Card<'a> {
    triangles: &'a [Triangle],
    /// There is one for each of those.
    corners: &'a [[Vec3; 3]],
    area: f32,
    centre: Vec3,
    /// The mean squared distance of its area from the centre.
    spread: f32,
    /// It is infinite if the card must stay as it is.
    radius: f32,
    /// No corner lies further than `thickness` from the plane through the centre.
    normal: Vec3,
    thickness: f32,
}

impl<'a> Card<'a> {
    fn of(triangles: &'a [Triangle], corners: &'a [[Vec3; 3]], round: &Round) -> Self {
        let [first, second, third] = corners[0];
        let normal = (second - first).cross(third - first).normalize_or_zero();
        let mut area = f32::MIN_POSITIVE;
        // These are the moments about its first corner.
        let mut sum = Vec3::ZERO;
        let mut squares = 0.0;
        for &[a, b, c] in corners {
            let own_area = area_of([a, b, c]);
            let [a, b, c] = [a - first, b - first, c - first];
            area += own_area;
            sum += (a + b + c) * (own_area / 3.0);
            squares += (a.dot(a) + b.dot(b) + c.dot(c) + (a + b + c).length_squared()) * (own_area / 12.0);
        }
        let centre = first + sum / area;
        let spread = (squares / area - (sum / area).length_squared()).max(0.0);
        let mut radius_squared = 0f32;
        let mut thickness = 0f32;
        for vertex in triangles.as_flattened().iter().map(|&number| round.vertex(number)) {
            let offset = vertex.position - centre;
            let is_locked = round.is_locked[vertex.point as usize];
            radius_squared = radius_squared.max(if is_locked { f32::INFINITY } else { offset.length_squared() });
            thickness = thickness.max(normal.dot(offset).abs());
        }
        Self { area, centre, spread, radius: radius_squared.sqrt(), normal, thickness, triangles, corners }
    }

    /// It is quick, and may err towards yes.
    fn may_lie_within(&self, other: &Self, allowance: f32) -> bool {
        let is_near_plane = |&at: &Vec3| other.normal.dot(at - other.centre).abs() <= allowance + other.thickness;
        self.radius <= other.radius + 2.0 * allowance && self.corners.as_flattened().iter().all(is_near_plane)
    }

    /// Gives how far its corners lie from the other card, though at least `least`. None if that is more than `allowance`.
    fn distance_to(&self, other: &Self, least: f32, allowance: f32) -> Option<f32> {
        let numbers = self.triangles.as_flattened();
        let mut worst = least;
        'corners: for (index, &corner) in self.corners.as_flattened().iter().enumerate() {
            if numbers[..index].contains(&numbers[index]) {
                continue;
            }
            let mut nearest = f32::MAX;
            for &triangle in other.corners {
                nearest = nearest.min(distance_to_triangle(corner, triangle));
                if nearest <= worst {
                    continue 'corners;
                }
            }
            if nearest > allowance {
                return None;
            }
            worst = nearest;
        }
        Some(worst)
    }

    fn add_scaled(&self, scale: f32, round: &Round, simplified: &mut Simplified) {
        let mut numbers = FxHashMap::default();
        let mut points = FxHashMap::default();
        for triangle in self.triangles {
            let corners = triangle.map(|number| {
                *numbers.entry(number).or_insert_with(|| {
                    let vertex = round.vertex(number);
                    let point = *points.entry(vertex.point).or_insert(simplified.next_number(round));
                    let position = self.centre + (vertex.position - self.centre) * scale;
                    simplified.add_vertex(Vertex { position, point, ..*vertex }, round)
                })
            });
            simplified.triangles.push(corners);
        }
    }
}

/// The largest come first. `triangles` has each card's together, and `corners` has theirs.
fn cards_of<'a>(triangles: &'a [Triangle], mut corners: &'a [[Vec3; 3]], round: &Round) -> Vec<Card<'a>> {
    let mut cards = Vec::new();
    for own in triangles.chunk_by(|a, b| round.card_of(a) == round.card_of(b)) {
        let own_corners = corners.split_off(..own.len()).expect("each triangle has its corners");
        cards.push(Card::of(own, own_corners, round));
    }
    cards.compact_sort_by(|a, b| b.area.total_cmp(&a.area));
    cards
}

/// How many times the first card must grow to cover what all of them do, if they overlap at random within their ball.
fn scale_for(cards: &[&Card]) -> f32 {
    let area: f32 = cards.iter().map(|card| card.area).sum();
    let offset = |card: &Card| card.centre - cards[0].centre;
    let middle: Vec3 = cards.iter().map(|card| offset(card) * (card.area / area)).sum();
    let spread: f32 = cards.iter().map(|it| (it.spread + offset(it).distance_squared(middle)) * (it.area / area)).sum();
    // A ball's mean squared distance from its centre is three fifths of its radius squared.
    let outline = (PI * spread / 0.6).max(f32::MIN_POSITIVE);
    let clear: f32 = cards.iter().map(|card| (1.0 - COVERAGE * card.area / outline).max(0.0)).product();
    (outline * (1.0 - clear) / (COVERAGE * cards[0].area)).max(1.0).sqrt()
}

/// Adds what remains of the cards to `simplified`.
pub(super) fn merge(triangles: &mut [Triangle], round: &Round, simplified: &mut Simplified) {
    let allowance = ERROR_ALLOWANCE * round.error;
    triangles.compact_sort_by_key(|triangle| round.card_of(triangle));
    let corners: Vec<[Vec3; 3]> = triangles.iter().map(|it| it.map(|number| round.vertex(number).position)).collect();
    let cards = cards_of(triangles, &corners, round);
    let (min, max) = box_around(cards.iter().map(|card| card.centre));
    let axis = (max - min).max_position();
    let mut along_axis: Vec<(Vec3A, usize)> = cards.iter().map(|card| card.centre.into()).zip(0..).collect();
    along_axis.sort_by(|a, b| a.0[axis].total_cmp(&b.0[axis]));
    let smaller_near = |number: usize, is_taken: &[bool]| {
        let centre = Vec3A::from(cards[number].centre);
        let first = along_axis.partition_point(|(other, _)| other[axis] < centre[axis] - allowance);
        let slab = along_axis[first..].iter().take_while(|(other, _)| other[axis] <= centre[axis] + allowance);
        let near = slab
            .filter(|&&(other, index)| (index > number) & (other.distance_squared(centre) <= allowance * allowance));
        let mut near: Vec<usize> = near.map(|&(_, index)| index).filter(|&index| !is_taken[index]).collect();
        near.sort_unstable();
        near
    };
    let mut is_taken = vec![false; cards.len()];
    let mut remaining = cards.len();
    for (number, card) in cards.iter().enumerate() {
        if is_taken[number] {
            continue;
        }
        let mut members = vec![card];
        let mut scale = 1.0;
        for index in if card.radius.is_finite() { smaller_near(number, &is_taken) } else { Vec::new() } {
            let other = &cards[index];
            if remaining <= round.min_cards || !other.may_lie_within(card, allowance) {
                continue;
            }
            members.push(other);
            let needed = scale_for(&members);
            let growth = (needed - 1.0) * card.radius;
            let least = simplified.error.max(growth);
            let distance = (growth <= allowance).then(|| other.distance_to(card, least, allowance));
            let Some(distance) = distance.flatten() else {
                members.pop();
                continue;
            };
            is_taken[index] = true;
            remaining -= 1;
            scale = needed;
            simplified.error = distance;
        }
        if members.len() == 1 {
            simplified.triangles.extend(card.triangles);
        } else {
            card.add_scaled(scale, round, simplified);
        }
    }
}
