//! Finds the air that a viewer outside the cell may see into, and so which triangles may be seen at all.
//!
//! Every line of sight is a path of voxels that never turns back along an axis, and one sweep for each octant finds
//! all such paths. So no alley or courtyard is missed, as it would be by sampled views, while sealed rooms stay dark.

use glam::Vec3A;
use wpd_base::Digest;

use super::bits::Bits;
use super::crossings::VoxelBox;
use super::ground::GroundLevel;

/// A triangle is tested at points so many voxels apart, and a smaller one only at its middle.
const PROBE_SPACING: f32 = 2.0;

/// How far from seen air a surface still counts as seen.
#[derive(Clone, Copy)]
pub(crate) enum VisibilityMargin {
    /// It is for rocks, where a crevice that is too narrow for the voxels ends on another rock.
    OneVoxel = 0,
    /// For what is built, where such a gap may be a long alley.
    TwoVoxels = 1,
}

pub(crate) struct Visibility {
    /// The air that is seen, grown by each [`VisibilityMargin`].
    near_air: [Bits; 2],
    pub(super) ground: GroundLevel,
}

/// Finds those of the `free` voxels that a line of sight from outside may reach.
pub(super) fn seen_air(free: &Bits, from_below: bool) -> Bits {
    let _span = tracing::info_span!("visibility").entered();
    let against_x = || sweep_along_x(&free.clone().mirrored(), from_below).mirrored();
    let (mut seen, others) = rayon::join(|| sweep_along_x(free, from_below), against_x);
    seen.combine(&others, |one, other| one | other);
    seen
}

/// The four octants in which x rises.
fn sweep_along_x(free: &Bits, from_below: bool) -> Bits {
    let mut seen = Bits::empty(free.size);
    let width = free.size.x as usize;
    let in_order = |step: u32, count: u32, rises: bool| if rises { step } else { count - 1 - step };
    for (y_rises, z_rises) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut last_layer = vec![if y_rises && !from_below { 0 } else { u64::MAX }; width * free.size.z as usize];
        let mut last_row = vec![0; width];
        for y in (0..free.size.y).map(|step| in_order(step, free.size.y, y_rises)) {
            last_row.fill(u64::MAX);
            for z in (0..free.size.z).map(|step| in_order(step, free.size.z, z_rises)) {
                let start = free.index(0, y, z);
                let in_layer = &mut last_layer[z as usize * width..][..width];
                let mut carry = 1;
                for (word, (in_layer, in_row)) in in_layer.iter_mut().zip(&mut last_row).enumerate() {
                    let open = free.words[start + word];
                    let entered = (*in_layer | *in_row | carry) & open;
                    // The carries of the sum run on through each stretch of open voxels.
                    let reached = (open.wrapping_add(entered) ^ open) & open | entered;
                    carry = reached >> 63;
                    *in_layer = reached;
                    *in_row = reached;
                    seen.words[start + word] |= reached;
                }
            }
        }
    }
    seen
}

impl Visibility {
    pub(super) fn new(seen: &Bits, ground: GroundLevel) -> Self {
        let near = seen.dilated();
        let farther = near.dilated();
        Self { near_air: [near, farther], ground }
    }

    /// It covers all that decides what is seen of the points in the window.
    pub(super) fn digest(&self, window: VoxelBox, margin: VisibilityMargin) -> Digest {
        Digest::of(&(self.near_air[margin as usize].digest_of_unset(window), self.ground.digest(window)))
    }

    /// The point is in voxels. All that lies outside the grid may be seen.
    #[inline(always)]
    pub(super) fn shows_point(&self, point: Vec3A, margin: VisibilityMargin) -> bool {
        self.near_air[margin as usize].get(point).unwrap_or(true) && !self.ground.hides(point)
    }

    /// Whether any of the triangle's front may be seen, or of its back if it has two sides. Its corners are in voxels.
    #[inline]
    pub(super) fn shows(&self, mut corners: [Vec3A; 3], flip: f32, two_sided: bool, margin: VisibilityMargin) -> bool {
        let ahead = (corners[1] - corners[0]).cross(corners[2] - corners[0]).normalize_or_zero() * flip * 0.8;
        let shows_side = |point: Vec3A, ahead: Vec3A| {
            // Under the ground's rim, only viewers above it look in.
            self.shows_point(point + ahead, margin) && !(ahead.y < -0.74 && self.ground.buries(point + ahead))
        };
        let shows = |point: Vec3A| shows_side(point, ahead) || (two_sided && shows_side(point, -ahead));
        if shows((corners[0] + corners[1] + corners[2]) / 3.0) {
            return true;
        }
        // Rows run parallel to the shortest side, so that a sliver needs few points.
        let opposite = |corner: usize| corners[(corner + 1) % 3].distance_squared(corners[(corner + 2) % 3]);
        let sides = Vec3A::new(opposite(0), opposite(1), opposite(2));
        if sides.max_element() < PROBE_SPACING * PROBE_SPACING {
            return false;
        }
        let shortest = sides.min_position();
        corners.rotate_left(shortest);
        let [apex, left, right] = corners;
        let steps = |length: f32| (length / PROBE_SPACING).min(512.0) as u32 + 1;
        let rows = steps(apex.distance(left).max(apex.distance(right)));
        (0..rows).any(|row| {
            let share = (row as f32 + 0.67) / rows as f32;
            let start = apex + (left - apex) * share;
            let across = steps(left.distance(right) * share);
            let step = (right - left) * (share / across as f32);
            (0..across).any(|number| shows(start + step * (number as f32 + 0.5)))
        })
    }
}
