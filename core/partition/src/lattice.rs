//! The rules of the two runtime hashes, which find a grid's square for a box. None depends on the size of the world.

use glam::{DVec3, Vec3Swizzles};
use wpd_base::Bounds;
use wpd_world::{CellGrid, Grid, RuntimeHash, Settings, SpatialHash};

use crate::Square;

/// A box that fills its cell exactly must not be promoted by the rounding in its transform.
pub(crate) const SHRINK: f64 = 1.0 - 1e-9;
/// No world is 2⁶⁴ cells wide.
const LEVELS: u32 = 64;

/// A grid with all its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lattice {
    cell_size: f64,
    origin: DVec3,
    is_3d: bool,
    hash: RuntimeHash,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// None for the cell that is always loaded.
    pub square: Option<Square>,
    pub rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    NotSpatial,
    /// The level from the longest side, and the square from the centre.
    LongestSide,
    /// Level 0, by its centre, since it covers no more ground than a cell.
    Small,
    /// It is placed by its centre.
    PartitionActor,
    /// The lowest level at which it touches one square only.
    FirstFit,
    /// It lies across a border that every level has.
    NoFit,
}

impl Placement {
    pub(crate) const NOT_SPATIAL: Self = Self { square: None, rule: Rule::NotSpatial };
}

impl Lattice {
    /// `grid` is `main`, or the grid of a layer of its HLODs.
    pub(crate) fn of(grid: &Grid, main: &Grid, settings: &Settings) -> Self {
        let origin = grid.origin.or(main.origin).unwrap_or(DVec3::ZERO);
        let is_3d = grid.is_3d.or(main.is_3d).unwrap_or(false);
        Self { cell_size: grid.cell_size, origin, is_3d, hash: settings.runtime_hash }
    }

    pub fn place(&self, bounds: &Bounds, is_partition_actor: bool) -> Placement {
        let centre = bounds.centre();
        let size = bounds.size() * SHRINK;
        let lowest_level =
            |holds: &dyn Fn(f64) -> bool| (0..LEVELS).find(|&level| holds(self.side(level))).unwrap_or(LEVELS);
        let by_centre = |level: u32, rule: Rule| Placement { square: Some(self.square(centre, level)), rule };
        let RuntimeHash::SpatialHash(rules) = self.hash else {
            return by_centre(lowest_level(&|side| side >= size.max_element()), Rule::LongestSide);
        };
        let level_by_area = lowest_level(&|side| side * side >= size.xz().element_product());
        if rules.small_actors_by_location && level_by_area == 0 {
            return by_centre(0, Rule::Small);
        }
        if rules.partition_actors_by_location && is_partition_actor {
            return by_centre(if rules.small_actors_by_location { level_by_area } else { 0 }, Rule::PartitionActor);
        }
        let fits = |&level: &u32| self.square(centre - size / 2.0, level) == self.square(centre + size / 2.0, level);
        let first_fit = (0..LEVELS).find(fits).map(|level| by_centre(level, Rule::FirstFit));
        first_fit.unwrap_or(Placement { square: None, rule: Rule::NoFit })
    }

    /// In a flat grid they are as high as `content`.
    pub(crate) fn bounds(&self, square: Square, content: &Bounds) -> Bounds {
        let index = DVec3::new(square.x as f64, square.z as f64, square.y as f64);
        let side = self.side(square.level);
        let min = self.origin + (index - self.shift()) * side;
        let flat = Bounds { min: min.with_y(content.min.y), max: (min + side).with_y(content.max.y) };
        if self.is_3d { Bounds { min, max: min + side } } else { flat }
    }

    /// Gives the squares of level 0 that the box touches, each with its bounds: at most `most` along each side.
    pub fn squares_under(&self, bounds: &Bounds, most: usize) -> impl Iterator<Item = (Square, Bounds)> {
        let half = bounds.size() * SHRINK / 2.0;
        let first = self.square(bounds.centre() - half, 0);
        let last = self.square(bounds.centre() + half, 0);
        let plan = (first.x..=last.x).take(most).flat_map(move |x| (first.y..=last.y).take(most).map(move |y| (x, y)));
        let squares =
            plan.flat_map(move |(x, y)| (first.z..=last.z).take(most).map(move |z| Square { level: 0, x, y, z }));
        squares.map(|square| (square, self.bounds(square, bounds)))
    }

    pub fn cell_grid(&self) -> CellGrid {
        CellGrid { cell_size: self.cell_size, origin: self.origin, shift: self.shift(), is_3d: self.is_3d }
    }

    fn shift(&self) -> f64 {
        if matches!(self.hash, RuntimeHash::SpatialHash(SpatialHash { aligned_levels: false, .. })) { 0.5 } else { 0.0 }
    }

    fn side(&self, level: u32) -> f64 {
        self.cell_size * (1u128 << level) as f64
    }

    pub fn square(&self, point: DVec3, level: u32) -> Square {
        let index = ((point - self.origin) / self.side(level) + self.shift()).floor();
        Square { level, x: index.x as i64, y: index.z as i64, z: if self.is_3d { index.y as i64 } else { 0 } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH_SET: Lattice =
        Lattice { cell_size: 64.0, origin: DVec3::ZERO, is_3d: false, hash: RuntimeHash::HashSet };

    fn spatial(aligned_levels: bool, small_actors_by_location: bool, partition_actors_by_location: bool) -> Lattice {
        let switches = SpatialHash { aligned_levels, small_actors_by_location, partition_actors_by_location };
        Lattice { hash: RuntimeHash::SpatialHash(switches), ..HASH_SET }
    }

    fn place(lattice: Lattice, centre: [f64; 3], size: [f64; 3], is_partition_actor: bool) -> Option<[i64; 4]> {
        let centre = DVec3::from(centre);
        let half = DVec3::from(size) / 2.0;
        let placed = lattice.place(&Bounds { min: centre - half, max: centre + half }, is_partition_actor);
        let contains = |square: Bounds| square.min.cmple(centre).all() && square.max.cmpge(centre).all();
        assert!(placed.square.is_none_or(|square| contains(lattice.bounds(square, &Bounds::point(centre)))));
        placed.square.map(|Square { level, x, y, z }| [level.into(), x, y, z])
    }

    #[test]
    fn a_small_box_across_a_border_or_the_origin_stays_at_level_zero() {
        for (lattice, centre, expected) in [
            (HASH_SET, [64.5, 0.0, -0.5], [0, 1, -1, 0]),
            (HASH_SET, [0.0, 900.0, 0.0], [0; 4]),
            (spatial(false, true, true), [32.5, 0.0, -32.5], [0, 1, -1, 0]),
            (spatial(true, true, true), [0.0; 3], [0; 4]),
        ] {
            assert_eq!(place(lattice, centre, [2.0; 3], false), Some(expected));
        }
    }

    #[test]
    fn in_a_hash_set_the_longest_side_sets_the_level() {
        assert_eq!(place(HASH_SET, [100.0, 0.0, 100.0], [64.0, 1.0, 64.0], false), Some([0, 1, 1, 0]));
        assert_eq!(place(HASH_SET, [100.0, 0.0, 100.0], [64.1, 1.0, 1.0], false), Some([1, 0, 0, 0]));
        assert_eq!(place(HASH_SET, [-1e9, 0.0, 300.0], [1.0, 129.0, 1.0], false), Some([2, -3_906_250, 1, 0]));
    }

    #[test]
    fn a_grid_counts_from_its_origin_and_upwards_in_three_dimensions() {
        let lattice = Lattice { origin: DVec3::new(100.0, 10.0, -100.0), is_3d: true, ..HASH_SET };
        assert_eq!(place(lattice, [99.0, -60.0, 0.0], [1.0; 3], false), Some([0, -1, 1, -2]));
    }

    #[test]
    fn in_a_spatial_hash_a_box_takes_the_first_level_that_it_fits() {
        let aligned = spatial(true, false, false);
        let centred = spatial(false, false, false);
        assert_eq!(place(aligned, [96.0, 0.0, 32.0], [64.0, 500.0, 64.0], false), Some([0, 1, 0, 0]));
        assert_eq!(place(aligned, [64.0, 0.0, 10.0], [2.0; 3], false), Some([1, 0, 0, 0]));
        assert_eq!(place(aligned, [256.0, 0.0, -10.0], [2.0; 3], false), Some([3, 0, -1, 0]));
        assert_eq!(place(aligned, [0.0, 0.0, 10.0], [2.0; 3], false), None);
        assert_eq!(place(centred, [0.0, 0.0, 10.0], [2.0; 3], false), Some([0; 4]));
        assert_eq!(place(centred, [96.0, 0.0, 10.0], [2.0; 3], false), Some([1, 1, 0, 0]));
    }

    #[test]
    fn partition_actors_go_by_location_if_asked() {
        let foliage = |lattice| place(lattice, [256.0, 0.0, 70.0], [100.0, 5.0, 100.0], true);
        assert_eq!(foliage(spatial(true, false, false)), Some([3, 0, 0, 0]));
        assert_eq!(foliage(spatial(true, false, true)), Some([0, 4, 1, 0]));
        assert_eq!(foliage(spatial(true, true, true)), Some([1, 2, 0, 0]));
    }
}
