//! Cuts the thin and see-through triangles of a part into segments: small, straight or flat sets that share a card.

use std::collections::BTreeMap;

use glam::Vec3;

use super::{CardSurfaces, Clustering, Fill, Moments, Part, PartTriangle, box_around};

/// A component no larger than this is never cut.
const MAX_BENT_PIXELS: f32 = 12.0;
const PROBES: usize = 8;

pub(crate) struct Segment {
    pub(crate) triangles: Vec<u32>,
    /// Its area counts only what can be seen from one side.
    pub(crate) moments: Moments,
    /// They are those of a box that fits it closely.
    pub(crate) corners: [Vec3; 8],
    /// Points spread over it.
    pub(crate) probes: [Vec3; PROBES],
}

pub(super) fn of(part: &Part) -> Vec<Segment> {
    let _span = tracing::info_span!("segments").entered();
    let is_small = part.size() <= MAX_BENT_PIXELS * part.pixel;
    let mut components: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    let needs_card = |triangle: &PartTriangle| triangle.thin_width.is_some() || part.fill != Fill::Solid;
    for (number, triangle) in (0..).zip(&part.triangles).filter(|(_, triangle)| needs_card(triangle)) {
        // A whole plant is one segment of a canopy.
        let component = if is_small && part.fill == Fill::CutOut { 0 } else { triangle.component };
        components.entry(component).or_default().push(number);
    }
    let mut sets: Vec<(Moments, Vec<u32>)> = Vec::new();
    for triangles in components.into_values() {
        let moments = moments_of(part, &triangles);
        let [thickness, _, length] = moments.spreads();
        if thickness <= 0.75 * part.pixel || length * 12f32.sqrt() <= MAX_BENT_PIXELS * part.pixel {
            sets.push((moments, triangles));
        } else {
            sets.extend(triangles.into_iter().map(|number| (moments_of(part, &[number]), vec![number])));
        }
    }
    let mut clustering = Clustering::new(&sets.iter().map(|(moments, _)| *moments).collect::<Vec<_>>(), part.pixel);
    clustering.merge_free_pairs();
    if part.fill == Fill::CutOut {
        // A canopy has no use for single leaves, and a wood has too many of them.
        let across = part.size() / (MAX_BENT_PIXELS * part.pixel);
        clustering.merge_down_to((4.0 * across * across) as usize);
    }
    let segment = |(CardSurfaces { moments, .. }, members): (CardSurfaces, Vec<u32>)| {
        let triangles: Vec<u32> = members.iter().flat_map(|&member| &sets[member as usize].1).copied().collect();
        let corners = box_corners(part, &triangles, &moments);
        let corners_at = |own: usize| part.triangles[triangles[own] as usize].corners;
        let areas: Vec<f32> = (0..triangles.len()).map(|own| super::area_of(corners_at(own))).collect();
        let probes = super::spread_points(&areas, corners_at);
        Segment { triangles, moments, corners, probes: probes.map(|(point, _)| point) }
    };
    clustering.clusters().into_iter().map(segment).collect()
}

fn moments_of(part: &Part, triangles: &[u32]) -> Moments {
    // Half of a closed surface faces away.
    let seen = if part.fill == Fill::Solid { 0.5 } else { 1.0 };
    let each = triangles.iter().map(|&number| &part.triangles[number as usize]);
    let each = each.map(|triangle| Moments::of_triangle(triangle.corners, seen * triangle.opacity.max(0.05)));
    each.reduce(|sum, next| sum.merged(&next)).expect("a component has a triangle")
}

/// Along the principal axes or the model's own, whichever box is smaller. The principal axes of a square are any.
fn box_corners(part: &Part, triangles: &[u32], moments: &Moments) -> [Vec3; 8] {
    let fit = |[u, v, w]: [Vec3; 3]| {
        let points = triangles.iter().flat_map(|&number| part.triangles[number as usize].corners);
        let (min, max) = box_around(points.map(|point| Vec3::new(point.dot(u), point.dot(v), point.dot(w))));
        let corners = std::array::from_fn(|bits| {
            let corner = Vec3::select(glam::BVec3::new(bits & 1 != 0, bits & 2 != 0, bits & 4 != 0), max, min);
            u * corner.x + v * corner.y + w * corner.z
        });
        ((max - min + part.pixel).element_product(), corners)
    };
    let principal = fit(moments.axes());
    let upright = fit(Vec3::AXES);
    if upright.0 <= principal.0 { upright.1 } else { principal.1 }
}
