//! A mesh's triangles in packs of eight, for steps that go over them many times.

use glam::Vec3;
use wpd_base::LANES;
use wpd_render::TrianglePack;

use super::Lod;

pub(crate) struct PackedTriangles {
    /// Each has a bit for each of its triangles that is two-sided.
    pub(crate) packs: Vec<(TrianglePack, u64)>,
    pub(crate) count: usize,
}

impl PackedTriangles {
    pub(crate) fn new(
        count: usize,
        corners: impl Fn(usize) -> [Vec3; 3],
        is_two_sided: impl Fn(usize) -> bool,
    ) -> Self {
        let pack = |first: usize| {
            let own = first..count.min(first + LANES);
            let two_sided = own.clone().map(|it| u64::from(is_two_sided(it)) << (it - first)).sum();
            (TrianglePack::of(own.map(&corners)), two_sided)
        };
        Self { packs: (0..count).step_by(LANES).map(pack).collect(), count }
    }

    pub(crate) fn of(lod: &Lod) -> Self {
        Self::new(lod.triangles.len(), |it| lod.corners(it), |it| lod.is_two_sided(it))
    }
}
