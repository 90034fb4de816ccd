//! Finds the copies whose boxes touch a box.

use glam::{Affine3A, Vec3};
use wpd_base::Bounds;

use crate::shape::Bvh;

pub(super) struct Neighbours {
    /// Each has the number that the caller knows it by.
    boxes: Vec<(usize, Bounds)>,
    tree: Bvh,
}

pub(super) fn overlap(first: &Bounds, second: &Bounds, gap: f32) -> bool {
    (first.min - f64::from(gap)).cmple(second.max).all() && (first.max + f64::from(gap)).cmpge(second.min).all()
}

impl Neighbours {
    pub(super) fn new(boxes: Vec<(usize, Bounds)>) -> Self {
        // A triangle along a box's diagonal has that box.
        let diagonal = |(_, bounds): &(usize, Bounds)| [bounds.min, bounds.max, bounds.max].map(|it| it.as_vec3());
        Self { tree: Bvh::new(boxes.len(), &|index| diagonal(&boxes[index])), boxes }
    }

    /// They come in the order in which they were given.
    pub(super) fn near(&self, bounds: &Bounds, gap: f32) -> impl Iterator<Item = usize> {
        let margin = Vec3::splat(2.0 * gap);
        let found = self.tree.near(&Affine3A::IDENTITY, bounds.min.as_vec3() - margin, bounds.max.as_vec3() + margin);
        let found = found.into_iter().map(|index| &self.boxes[index as usize]);
        found.filter(move |(_, other)| overlap(bounds, other, gap)).map(|(number, _)| *number)
    }
}
