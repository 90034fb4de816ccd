//! Arranges patches as an atlas.

use std::sync::Arc;

use glam::UVec2;

use super::{Patch, skyline};
use crate::distinct::distinct;

pub(crate) const MAX_ATLAS_SIDE: u32 = 8192;
/// Sides are multiples of this, so that the first mips halve them exactly.
const ATLAS_GRID: u32 = 32;

pub(crate) struct AtlasLayout {
    pub(crate) size: UVec2,
    pub(crate) corners: Vec<UVec2>,
}

/// The smallest of a few nearly square arrangements, or one of the `fixed` side.
pub(crate) fn arrange(sizes: &[UVec2], fixed: Option<u32>) -> AtlasLayout {
    let widest = sizes.iter().map(|size| size.x).max().unwrap_or(1);
    let side = sizes.iter().map(|size| u64::from(size.x) * u64::from(size.y)).sum::<u64>().isqrt() as u32;
    let widths: Vec<u32> = match fixed {
        Some(side) => vec![side.max(widest)],
        None => (13..=20).map(|sixteenths| (side * sixteenths / 16).max(widest).next_multiple_of(ATLAS_GRID)).collect(),
    };
    let attempts = widths.into_iter().flat_map(|width| {
        [skyline::tallest_first, skyline::widest_first].map(|order| {
            let (corners, height) = skyline::pack(sizes, width, order);
            let height = fixed.map_or(height.next_multiple_of(ATLAS_GRID), |side| side.max(height));
            AtlasLayout { size: UVec2::new(width, height), corners }
        })
    });
    attempts.min_by_key(AtlasLayout::area).expect("there is a width to try")
}

impl AtlasLayout {
    /// Equal patches get one corner.
    pub(crate) fn of(patches: &[Arc<Patch>], fixed: Option<u32>) -> Self {
        let (sizes, numbers) = distinct(patches.iter().map(|patch| (patch.digest, patch.size)));
        let Self { size, corners } = arrange(&sizes, fixed);
        Self { size, corners: numbers.into_iter().map(|number| corners[number]).collect() }
    }

    pub(crate) fn area(&self) -> u64 {
        u64::from(self.size.x) * u64::from(self.size.y)
    }
}
