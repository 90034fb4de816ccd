//! Puts what a voxel grid cannot hold onto cards: lattices, cables, fences and glass, and the crowns of a wood.
//!
//! A flat cluster gets one card, a line two that cross, and a mass three. Each is baked with its coverage in alpha.

use glam::{Vec3, Vec4};
use wpd_base::Digest;
use wpd_scene::Library;

use crate::context::{Result, key};
use crate::shape::{CardCluster, CardSurfaces, Clustering, Fill, Lod, LodChain, LodKind, Moments, PlacedPart};

/// Each LOD has this share of the clusters of the one before.
const LOD_RATIO: f32 = 0.65;
/// More in one brick would spend the atlas on gutters.
const MAX_CLUSTERS: usize = 256;
/// The share of a surface's area that one view shows.
const SEEN_SHARE: f32 = 0.4;
/// Bars narrow with the card that they lie on, as real ones do not, so they get more coverage to start from.
const FLATTENED_GAIN: f32 = 1.25;
/// These are for one, two and three cards. Each shows all of its cluster, so together they show too much.
const CROSSED_GAINS: [f32; 3] = [1.0, 0.95, 0.7];

/// The segments of one fill whose centres lie in one brick.
#[derive(Default)]
pub(super) struct SegmentGroup {
    pub(super) sources: Vec<PlacedPart>,
    /// The number of a source, and of a segment of its part.
    pub(super) segments: Vec<(u32, u32)>,
}

struct PlacedSegment {
    id: (u32, u32),
    moments: Moments,
    corners: [Vec3; 8],
    is_baked: bool,
    is_solid: bool,
}

impl SegmentGroup {
    pub(super) fn key(&self, pixel: f32) -> Digest {
        let sources = PlacedPart::digest_of_shapes(self.sources.iter());
        key("cluster LOD chain", &(sources, &self.segments, pixel))
    }

    pub(super) fn lod_chain(&self, pixel: f32, library: &Library) -> Result<LodChain> {
        let _span = tracing::info_span!("cluster LOD chain").entered();
        let member = |&id: &(u32, u32)| {
            let PlacedPart { part, transform } = &self.sources[id.0 as usize];
            let loaded = part.load(library)?;
            let segment = &loaded.segments()[id.1 as usize];
            let corners = segment.corners.map(|corner| transform.transform_point3(corner));
            let moments = segment.moments.placed(transform);
            Ok(PlacedSegment { id, moments, corners, is_baked: part.is_baked(), is_solid: part.fill == Fill::Solid })
        };
        let members: Vec<PlacedSegment> = self.segments.iter().map(member).collect::<Result<_>>()?;
        let moments: Vec<Moments> = members.iter().map(|member| member.moments).collect();
        let mut clustering = Clustering::new(&moments, pixel);
        clustering.merge_free_pairs();
        clustering.merge_down_to(MAX_CLUSTERS);

        let mut lod_chain = LodChain::default();
        loop {
            lod_chain.offer(lod_of(&clustering.clusters(), &members, pixel));
            if clustering.len() == 1 {
                break;
            }
            clustering.merge_down_to((clustering.len() as f32 * LOD_RATIO) as usize);
        }
        let visual_error = SEEN_SHARE * moments.iter().map(|moments| moments.area).sum::<f32>();
        let largest = moments.iter().map(|moments| moments.spreads()[2]).fold(0.0, f32::max);
        lod_chain.lods.push(Lod { visual_error, error: largest * 12f32.sqrt(), ..Lod::default() });
        Ok(lod_chain)
    }
}

fn lod_of(clusters: &[(CardSurfaces, Vec<u32>)], members: &[PlacedSegment], pixel: f32) -> Lod {
    let mut lod = Lod::default();
    let mut cards = Vec::new();
    for (cluster, numbers) in clusters {
        let moments = &cluster.moments;
        let members = || numbers.iter().map(|&number| &members[number as usize]);
        let corners = members().flat_map(|member| member.corners);
        let offsets: Vec<Vec3> = corners.map(|corner| corner - moments.centre).collect();
        let radius = offsets.iter().map(|offset| offset.length_squared()).fold(0.0, f32::max).sqrt();
        let [thickness, width, length] = moments.spreads();
        let axes = moments.axes();
        // A lone card vanishes edge-on, which is right only for what is flat.
        let is_mass = thickness > pixel;
        let count = if is_mass || thickness > 0.35 * length {
            3
        } else if thickness > 0.35 * width || width < 0.5 * pixel {
            2
        } else {
            1
        };
        let gain = match count {
            // A child's cards have their gain already.
            _ if members().any(|member| member.is_baked) => 1.0,
            1 if members().all(|member| member.is_solid) => FLATTENED_GAIN,
            _ => CROSSED_GAINS[count - 1],
        };
        let segments = members().map(|member| member.id).collect();
        cards.push(CardCluster { first_card: lod.triangles.len() / 2, segments, gain });
        for card in 0..count {
            let along = axes[if card == 2 { 1 } else { 2 }];
            let quad = quad_around(&offsets, radius, axes[card], along, 0.5 * pixel);
            let [a, b, c, d] = quad.map(|corner| lod.add_vertex(moments.centre + corner, true));
            lod.triangles.extend([[a, b, c], [a, c, d]]);
        }
        lod.visual_error += SEEN_SHARE * cluster.visual_error(pixel);
        lod.error = lod.error.max(2.0 * thickness);
    }
    Lod { kind: LodKind::Clusters(cards), ..lod }
}

/// In a plane through the origin, turned along `along` or level, whichever is smaller. No point lies beyond `radius`.
fn quad_around(points: &[Vec3], radius: f32, normal: Vec3, along: Vec3, margin: f32) -> [Vec3; 4] {
    let level = normal.cross(if normal.y.abs() < 0.9 { Vec3::Y } else { Vec3::X }).normalize();
    let frames = [along, level].map(|u| {
        // A bar that ran exactly along a row of samples would hit all of them or none.
        let u = (u + normal.cross(u) * (0.5 * margin / radius.max(margin))).normalize();
        [u, normal.cross(u)]
    });
    // One pass finds the extents along all four axes.
    let [x, y, z] = [0, 1, 2].map(|axis| Vec4::from_array(std::array::from_fn(|n| frames[n / 2][n % 2][axis])));
    let flat = points.iter().map(|point| x * point.x + y * point.y + z * point.z);
    let (min, max) = flat.fold((Vec4::MAX, Vec4::MIN), |(min, max), at| (min.min(at), max.max(at)));
    let min = min - margin;
    let max = max + margin;
    let sides = max - min;
    let best = usize::from(sides.z * sides.w < sides.x * sides.y);
    let [u, v] = frames[best];
    let corners = [(min, min), (max, min), (max, max), (min, max)];
    corners.map(|(across, down)| u * across[2 * best] + v * down[2 * best + 1])
}
