//! Finds the copies whose boxes touch a box.

use glam::Vec3A;
use wpd_base::Bounds;

use super::cell::PlacedCopy;
use crate::shape::BoxTree;

/// It leaves out foliage, which neither joins nor carries anything.
pub(super) struct Neighbours {
    /// Each of the tree's boxes has the number of its placement.
    numbers: Vec<usize>,
    tree: BoxTree,
}

pub(super) fn overlap(first: &Bounds, second: &Bounds, gap: f32) -> bool {
    (first.min - f64::from(gap)).cmple(second.max).all() && (first.max + f64::from(gap)).cmpge(second.min).all()
}

pub(super) fn grown(bounds: &Bounds, gap: f32) -> [Vec3A; 2] {
    [bounds.min.as_vec3a() - gap, bounds.max.as_vec3a() + gap]
}

impl Neighbours {
    pub(super) fn among(placements: &[PlacedCopy]) -> Self {
        let numbers = Vec::from_iter((0..placements.len()).filter(|&number| !placements[number].is_foliage()));
        let boxes = Vec::from_iter(numbers.iter().map(|&number| grown(&placements[number].bounds, 0.0)));
        Self { numbers, tree: BoxTree::new(&boxes) }
    }

    /// Gives the numbers of the placements, in order.
    pub(super) fn near(&self, bounds: &Bounds, gap: f32) -> impl Iterator<Item = usize> {
        self.tree.near(grown(bounds, gap)).into_iter().map(|index| self.numbers[index])
    }

    /// It is for a caller that needs no order.
    pub(super) fn visit_near(&self, bounds: &Bounds, gap: f32, mut visit: impl FnMut(usize)) {
        self.tree.visit_near(grown(bounds, gap), &mut |index| visit(self.numbers[index]));
    }
}
