//! Fills the samples of a heightmap that have no data.

use glam::{IVec2, UVec2};

/// Each void takes the mean of its known neighbours, ring by ring from its rim, so it is never lower than they are.
///
/// `heights` are row by row, with NaN for a void. Nothing changes if all are voids.
pub(super) fn fill(heights: &mut [f32], size: UVec2) {
    let size = size.as_ivec2();
    let neighbours = |index: usize| {
        let at = IVec2::new(index as i32 % size.x, index as i32 / size.x);
        let around = (0..9).map(move |step| at + IVec2::new(step % 3 - 1, step / 3 - 1));
        around.filter(|it| it.min_element() >= 0 && it.cmplt(size).all()).map(|it| (it.y * size.x + it.x) as usize)
    };
    let is_on_rim = |&index: &usize| heights[index].is_nan() && neighbours(index).any(|it| !heights[it].is_nan());
    let mut ring: Vec<usize> = (0..heights.len()).filter(is_on_rim).collect();
    while !ring.is_empty() {
        let mean = |&index: &usize| {
            let known = neighbours(index).map(|it| heights[it]).filter(|height| !height.is_nan());
            let (sum, count) = known.fold((0.0, 0.0), |(sum, count), height| (sum + height, count + 1.0));
            sum / count
        };
        let means: Vec<f32> = ring.iter().map(mean).collect();
        ring.iter().zip(means).for_each(|(&index, mean)| heights[index] = mean);
        ring = ring.into_iter().flat_map(neighbours).filter(|&index| heights[index].is_nan()).collect();
        ring.sort_unstable();
        ring.dedup();
    }
}
