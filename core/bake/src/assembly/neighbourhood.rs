//! The voxels that decide one brick of the surface.

use glam::IVec3;
use wpd_base::Digest;

use super::bits::{Bits, spread};
use super::crossings::VoxelBox;

/// Voxels along the side of a brick of the surface. Smaller ones make a save cheaper, and a whole bake dearer.
pub(super) const SURFACE_BRICK: i32 = 32;
/// A vertex on the brick's side needs the faces one voxel beyond it, and they need the air beyond that.
pub(super) const APRON: i32 = 2;
pub(super) const SIDE: i32 = SURFACE_BRICK + 2 * APRON;
/// Solids within this many voxels of a brick may decide its surface.
pub(super) const REACH: f32 = 3.5;

/// The voxels of a brick and its apron. Each row runs along x.
pub(super) struct Neighbourhood {
    pub(super) first: IVec3,
    pub(super) solid: Vec<u64>,
    pub(super) dense: Vec<u64>,
    pub(super) air: Vec<u64>,
}

impl Neighbourhood {
    pub(super) fn of(brick: IVec3, solid: &Bits, dense: &Bits, air: &Bits) -> Self {
        let first = brick * SURFACE_BRICK - APRON;
        let solid = solid.rows(first, SIDE);
        // Air far from the solids decides nothing, and must not change the key.
        let mut near: Vec<u64> = solid.iter().map(|row| row | row << 1 | row >> 1).collect();
        for stride in [1, SIDE as usize] {
            let before = near.clone();
            spread(&mut near, &before, stride);
        }
        let air = air.rows(first, SIDE).into_iter().zip(near).map(|(air, near)| air & near).collect();
        Self { first, solid, dense: dense.rows(first, SIDE), air }
    }

    /// It holds the voxels that may have faces.
    #[inline(always)]
    pub(super) fn window(&self, margin: f32) -> VoxelBox {
        VoxelBox { first: self.first + 1, last: self.first + (SIDE - 2), margin }
    }

    #[inline(always)]
    pub(super) fn is_dense(&self, voxel: IVec3) -> bool {
        self.dense[(voxel.y * SIDE + voxel.z) as usize] >> voxel.x & 1 == 1
    }

    pub(super) fn has_faces(&self) -> bool {
        self.air.iter().any(|&row| row != 0)
    }

    /// It counts the voxels of air near a solid, which the work on the surface follows.
    pub(super) fn air_count(&self) -> usize {
        self.air.iter().map(|row| row.count_ones() as usize).sum()
    }

    pub(super) fn digest(&self) -> Digest {
        let rows = [&self.solid, &self.dense, &self.air]
            .map(|rows| rows.iter().any(|&row| row != 0).then(|| Digest::quick(bytemuck::cast_slice(rows))));
        Digest::of(&(self.first, rows))
    }
}
