//! Tests and rasterises eight triangles at a time. It covers the very samples that [`ScreenTriangle::spans`] does.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8};
use glam::{Affine3A, Vec3};
use wpd_base::{LANES, Vec3Lanes, bounded, greater, lane_numbers, lesser, set_lanes};

use crate::ScreenTriangle;

/// The corners of up to eight triangles, by corner and then by axis. A lane that has none is NaN, and fails every test.
#[derive(Clone, Copy)]
pub struct TrianglePack([[[f32; LANES]; 3]; 3]);

#[derive(Clone, Copy)]
pub struct TriangleLanes<S: Simd>(pub [Vec3Lanes<S>; 3]);

/// A buffer of samples, in blocks of eight along each row.
#[derive(Clone, Copy)]
pub struct BlockGrid {
    /// It counts blocks.
    pub across: usize,
    pub rows: usize,
}

/// One block of samples, of which a triangle may cover some.
pub struct RowSamples<S: Simd> {
    /// It is its place in the buffer.
    pub index: usize,
    /// The samples' columns and row, as whole numbers.
    pub places: [f32x8<S>; 2],
    pub is_covered: mask32x8<S>,
    pub depths: f32x8<S>,
}

impl BlockGrid {
    pub fn around([width, rows]: [usize; 2]) -> Self {
        Self { across: width.div_ceil(LANES), rows }
    }

    /// The blocks that a buffer needs. They are visited in pairs, so the last two lie beyond it and are never covered.
    pub fn buffer_length(self) -> usize {
        self.across * self.rows + 2
    }

    /// It is in samples.
    pub fn extent(self) -> [usize; 2] {
        [self.across * LANES, self.rows]
    }
}

impl TrianglePack {
    #[inline(always)]
    pub fn of(triangles: impl IntoIterator<Item = [Vec3; 3]>) -> Self {
        let mut pack = [[[f32::NAN; LANES]; 3]; 3];
        for (lane, corners) in (0..LANES).zip(triangles) {
            for ([x, y, z], corner) in pack.iter_mut().zip(corners) {
                [x[lane], y[lane], z[lane]] = corner.to_array();
            }
        }
        Self(pack)
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> TriangleLanes<S> {
        let [a, b, c] = &self.0;
        TriangleLanes([Vec3Lanes::load(simd, a), Vec3Lanes::load(simd, b), Vec3Lanes::load(simd, c)])
    }
}

/// The first sample at or after each coordinate, from 0 to the limit.
#[inline(always)]
fn first_samples<S: Simd>(coordinates: f32x8<S>, limit: usize) -> f32x8<S> {
    bounded(coordinates - 0.5, 0.0, limit as i32 as f32).ceil()
}

/// The one with the lesser y comes first.
#[inline(always)]
fn from_the_top<S: Simd>(a: Vec3Lanes<S>, b: Vec3Lanes<S>) -> (Vec3Lanes<S>, Vec3Lanes<S>) {
    let is_swapped = b.y.simd_lt(a.y);
    (Vec3Lanes::select(is_swapped, b, a), Vec3Lanes::select(is_swapped, a, b))
}

/// An edge of each triangle, from its upper end.
struct Edges<S: Simd> {
    from: Vec3Lanes<S>,
    lean: f32x8<S>,
}

impl<S: Simd> Edges<S> {
    #[inline(always)]
    fn between(from: Vec3Lanes<S>, to: Vec3Lanes<S>) -> Self {
        Self { from, lean: (to.x - from.x) / (to.y - from.y) }
    }

    /// Where one triangle's edge crosses each of these heights.
    #[inline(always)]
    fn crossings(&self, lane: usize, heights: f32x8<S>) -> f32x8<S> {
        (heights - self.from.y[lane]) * self.lean[lane] + self.from.x[lane]
    }
}

impl<S: Simd> TriangleLanes<S> {
    #[inline(always)]
    pub fn transformed(&self, transform: &Affine3A) -> Self {
        let [a, b, c] = self.0;
        Self([a.transformed(transform), b.transformed(transform), c.transformed(transform)])
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> ScreenTriangle {
        let [a, b, c] = &self.0;
        ScreenTriangle([a.lane(lane), b.lane(lane), c.lane(lane)])
    }

    /// It is as [`ScreenTriangle::facing`].
    #[inline(always)]
    pub fn facing(&self) -> f32x8<S> {
        let [a, b, c] = self.0;
        (c - a).cross(b - a).z
    }

    /// The least and the greatest corner of each one's box.
    #[inline(always)]
    pub fn bounds(&self) -> (Vec3Lanes<S>, Vec3Lanes<S>) {
        let [a, b, c] = self.0;
        (a.min(b).min(c), a.max(b).max(c))
    }

    /// Whether each one's box touches the box from `min` to `max`.
    #[inline(always)]
    pub fn touch(&self, min: Vec3, max: Vec3) -> mask32x8<S> {
        let (least, most) = self.bounds();
        let simd = least.x.simd;
        least.is_at_most(Vec3Lanes::splat(simd, max)) & Vec3Lanes::splat(simd, min).is_at_most(most)
    }

    /// It is as [`ScreenTriangle::may_cover`].
    #[inline(always)]
    pub fn may_cover(&self, [width, height]: [usize; 2]) -> mask32x8<S> {
        let (min, max) = self.bounds();
        first_samples(min.x, width).simd_lt(first_samples(max.x, width))
            & first_samples(min.y, height).simd_lt(first_samples(max.y, height))
    }

    /// Calls `visit(lane, block)` for the blocks that each wanted triangle may cover, triangle by triangle.
    ///
    /// Most triangles have a few samples, and what they cost is their branches. So the edges are found for eight rows at
    /// once, and each row takes two blocks whether it needs one or two.
    #[inline(always)]
    pub fn draw(&self, wanted: mask32x8<S>, grid: BlockGrid, mut visit: impl FnMut(usize, RowSamples<S>)) {
        let simd = wanted.token();
        let [width, height] = grid.extent();
        let [a, b, c] = self.0;
        let normal = (b - a).cross(c - a);
        let slope = normal * (-1.0 / normal.z);
        let origin = a - Vec3Lanes::splat(simd, [0.5, 0.5, 0.0]);
        let (top, middle) = from_the_top(a, b);
        let (middle, bottom) = from_the_top(middle, c);
        let (top, middle) = from_the_top(top, middle);
        let long = Edges::between(top, bottom);
        let upper = Edges::between(top, middle);
        let lower = Edges::between(middle, bottom);
        let first_rows: i32x8<S> = first_samples(top.y, height).to_int();
        let bends = first_samples(middle.y, height);
        let end_rows: i32x8<S> = first_samples(bottom.y, height).to_int();
        for lane in set_lanes(wanted) {
            let mut y = first_rows[lane];
            while y < end_rows[lane] {
                let ys = lane_numbers(simd) + y as f32;
                let along = long.crossings(lane, ys + 0.5);
                let is_lower = ys.simd_ge(bends[lane]);
                let short = is_lower.select(lower.crossings(lane, ys + 0.5), upper.crossings(lane, ys + 0.5));
                let lefts = first_samples(lesser(along, short), width);
                let rights = first_samples(greater(short, along), width);
                let first_columns = lefts.to_int::<i32x8<S>>() & -(LANES as i32);
                let first_xs: f32x8<S> = first_columns.to_float();
                let end_columns: i32x8<S> = rights.to_int();
                let row_depths = (ys - origin.y[lane]) * slope.y[lane] + origin.z[lane];
                for row in 0..((end_rows[lane] - y) as usize).min(LANES) {
                    let mut column = first_columns[row];
                    let mut xs = lane_numbers(simd) + first_xs[row];
                    loop {
                        for _ in 0..2 {
                            let samples = RowSamples {
                                index: (y as usize + row) * grid.across + column as u32 as usize / LANES,
                                places: [xs, f32x8::splat(simd, ys[row])],
                                is_covered: xs.simd_ge(lefts[row]) & xs.simd_lt(rights[row]),
                                depths: (xs - origin.x[lane]) * slope.x[lane] + row_depths[row],
                            };
                            visit(lane, samples);
                            column += LANES as i32;
                            xs += LANES as f32;
                        }
                        if column >= end_columns[row] {
                            break;
                        }
                    }
                }
                y += LANES as i32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use wpd_base::with_simd;

    use super::*;

    #[test]
    fn eight_triangles_cover_the_samples_that_each_does_alone_at_the_same_depths() {
        let mut rng = fastrand::Rng::with_seed(1);
        let grid = BlockGrid::around([37, 21]);
        let mut covered = 0;
        // A coarse grain gives triangles without area, and edges through the samples.
        for (size, grain) in [(3.0, 1e-3), (4.0, 0.5), (90.0, 1e-3), (60.0, 0.5)].repeat(60) {
            let mut within =
                |size: f32| ((Vec3::new(rng.f32(), rng.f32(), rng.f32()) - 0.5) * size / grain).round() * grain;
            let triangles = [(); 7].map(|()| within(50.0) + 20.0).map(|at| [(); 3].map(|()| at + within(size)));
            let mut alone = Vec::new();
            for (lane, triangle) in triangles.map(ScreenTriangle).iter().enumerate() {
                let sample = |x, y| (lane, y * grid.extent()[0] + x, triangle.plane().at(x, y));
                if triangle.facing() != 0.0 {
                    triangle.spans(grid.extent(), |y, xs| alone.extend(xs.map(|x| sample(x, y))));
                }
            }
            let mut together = Vec::new();
            with_simd!(simd => {
                let lanes = TrianglePack::of(triangles).load(simd);
                lanes.draw(lanes.may_cover(grid.extent()) & lanes.facing().simd_ne(0.0), grid, |lane, block| {
                    assert!(block.index < grid.buffer_length());
                    together.extend(set_lanes(block.is_covered).map(|x| (lane, block.index * LANES + x, block.depths[x])));
                })
            });
            assert_eq!(together.len(), alone.len());
            assert!(together.iter().zip(&alone).all(|(a, b)| (a.0, a.1) == (b.0, b.1) && (a.2 - b.2).abs() < 0.02));
            covered += alone.len();
        }
        assert!(covered > 10_000);
    }
}
