//! Picks those of a part's thin triangles that a voxel grid has use for.
//!
//! A roof's tiles are thousands of triangles to a few voxels. To collapse them would only delete them, though together they show.

use glam::Vec3;
use rustc_hash::FxHashMap;

use super::{Lod, area_of, area_vector, longest_edge};

/// A component may lose its smallest triangles up to this share of its area. They are the sides of a plate, or the ends of a rod.
const MAX_DROPPED_SHARE: f32 = 0.35;
/// A wider triangle always stays.
const MAX_DROPPED_WIDTH_PIXELS: f32 = 0.5;
/// One triangle that faces each way gives the planes in a cube of this side. A voxel has two pixels or more.
const PLANE_CUBE_PIXELS: f32 = 1.5;

/// Gives those that decide whether the parts lie close enough to be one surface.
pub(super) fn covering(thin: &Lod, pixel: f32) -> Lod {
    let areas = Vec::from_iter((0..thin.triangles.len()).map(|triangle| area_of(thin.corners(triangle))));
    // No area is negative, so their bits order as they do.
    let mut order = Vec::from_iter(thin.components().into_iter().zip(areas.iter().map(|it| it.to_bits())).zip(0..));
    order.sort_unstable();
    let mut is_kept = vec![true; areas.len()];
    for component in order.chunk_by(|((one, _), _), ((other, _), _)| one == other) {
        let triangles = || component.iter().map(|&(_, triangle): &(_, usize)| triangle);
        let mut spare = MAX_DROPPED_SHARE * triangles().map(|triangle| areas[triangle]).sum::<f32>();
        let largest = areas[component[component.len() - 1].1];
        for triangle in triangles().take_while(|&triangle| areas[triangle] < 0.5 * largest) {
            let width = 2.0 * areas[triangle] / longest_edge(thin.corners(triangle));
            spare -= areas[triangle];
            is_kept[triangle] = spare < 0.0 || width > MAX_DROPPED_WIDTH_PIXELS * pixel;
        }
    }
    thin.filtered(|triangle| is_kept[triangle])
}

/// Gives those whose planes that surface takes.
pub(super) fn planes(covering: &Lod, pixel: f32) -> Lod {
    let cube = PLANE_CUBE_PIXELS * pixel;
    let mut is_kept = vec![false; covering.triangles.len()];
    let mut largest = FxHashMap::default();
    for (triangle, is_kept) in is_kept.iter_mut().enumerate() {
        let corners = covering.corners(triangle);
        *is_kept = longest_edge(corners) > 2.0 * cube;
        if !*is_kept {
            let area = area_vector(corners);
            let axis = area.abs().max_position();
            let place = (corners.iter().sum::<Vec3>() / (3.0 * cube)).floor().as_ivec3();
            let own = (area.length_squared().to_bits(), triangle);
            largest.entry((place, axis, area[axis] > 0.0)).and_modify(|best| *best = own.max(*best)).or_insert(own);
        }
    }
    largest.into_values().for_each(|(_, triangle)| is_kept[triangle] = true);
    covering.filtered(|triangle| is_kept[triangle])
}

#[cfg(test)]
mod tests {
    use wpd_fixtures::SolidBuilder;

    use super::super::corners_of;
    use super::*;

    #[test]
    fn small_tiles_keep_their_tops_and_a_plane_in_each_cube_and_a_long_rod_keeps_its_sides() {
        let mut shapes = SolidBuilder::default();
        for (x, z) in (0..30).flat_map(|x| (0..30).map(move |z| (x, z))) {
            let corner = Vec3::new(x as f32, 0.0, z as f32) * 0.3;
            shapes.cuboid(corner, corner + Vec3::new(0.29, 0.03, 0.29));
        }
        shapes.cuboid([0.0, 5.0, 0.0], [9.0, 5.2, 0.2]);
        let geometry = shapes.take().with(wpd_scene::Material::default()).geometry;
        let thin = Lod::welded(corners_of(&geometry).map(|corners| (corners, false)), 1e-4);
        // It counts the tiles' tops, all of the tiles' triangles, and the rod's.
        let counts = |lod: &Lod| {
            let all = || (0..lod.triangles.len()).map(|triangle| lod.corners(triangle));
            let of_tiles = || all().filter(|[a, ..]| a.y < 1.0);
            [
                of_tiles().filter(|&it| area_vector(it).y > 0.0).count(),
                of_tiles().count(),
                all().count() - of_tiles().count(),
            ]
        };
        let from_afar = covering(&thin, 1.0);
        assert_eq!(counts(&from_afar), [2 * 900, 4 * 900, 8]);
        assert_eq!(counts(&planes(&from_afar, 1.0)), [6 * 6, 2 * 6 * 6, 8]);
        assert_eq!(counts(&planes(&covering(&thin, 0.02), 0.02)), counts(&thin));
    }
}
