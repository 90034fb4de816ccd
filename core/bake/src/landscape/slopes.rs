//! The slopes of the ground under a canvas, a row of texels at a time. They are those of [`OpenWindow::normal`].

use glam::{Vec2, Vec3};

use super::terrain::OpenWindow;

/// A place between two samples of a row or a column.
#[derive(Clone, Copy)]
struct Tap {
    samples: [u32; 2],
    share: f32,
}

/// Where a texel reads the heights along one axis.
struct Stencil {
    middle: Tap,
    low: Tap,
    high: Tap,
    /// It leads from the difference between those two to a slope.
    gain: f32,
}

pub(super) struct Slopes<'a> {
    heights: &'a OpenWindow,
    columns: Vec<Stencil>,
    rows: Vec<Stencil>,
}

impl Tap {
    #[inline(always)]
    fn read(self, values: &[f32]) -> f32 {
        let [first, next] = self.samples;
        values[first as usize] + (values[next as usize] - values[first as usize]) * self.share
    }
}

impl<'a> Slopes<'a> {
    /// `footprint` and `reach` are in samples, and `metres` is as for [`OpenWindow::normal`].
    pub(super) fn new(heights: &'a OpenWindow, size: [u32; 2], footprint: Vec2, reach: Vec2, metres: Vec3) -> Self {
        let [columns, rows] = [0, 1].map(|axis| {
            let last = heights.field.size[axis] - 1;
            let tap = |at: f32| Tap { samples: [at as u32, (at as u32 + 1).min(last)], share: at - (at as u32) as f32 };
            let stencil = |texel: u32| {
                let middle = heights.window.first[axis] + texel as f32 * footprint[axis];
                let places = [middle, middle - reach[axis], middle + reach[axis]].map(|at| at.clamp(0.0, last as f32));
                let gain = heights.window.scale * metres.y / (metres[2 * axis] * (places[2] - places[1]));
                let [middle, low, high] = places.map(tap);
                Stencil { middle, low, high, gain }
            };
            (0..size[axis]).map(stencil).collect()
        });
        Self { heights, columns, rows }
    }

    /// Writes the slopes along x and along z.
    pub(super) fn row(&self, y: usize, [along_x, along_z]: &mut [Vec<f32>; 2]) {
        let field = &self.heights.field;
        let add = |Tap { samples: [first, next], share }: Tap, weight: f32, sums: &mut [f32]| {
            field.add_row(first, (1.0 - share) * weight, sums);
            field.add_row(next, share * weight, sums);
        };
        let row = &self.rows[y];
        let mut sums = vec![0.0; 2 * field.size.x as usize];
        let (levels, rises) = sums.split_at_mut(field.size.x as usize);
        add(row.middle, 1.0, levels);
        add(row.high, 1.0, rises);
        add(row.low, -1.0, rises);
        for ((column, along_x), along_z) in self.columns.iter().zip(along_x).zip(along_z) {
            *along_x = (column.high.read(levels) - column.low.read(levels)) * column.gain;
            *along_z = column.middle.read(rises) * row.gain;
        }
    }
}
