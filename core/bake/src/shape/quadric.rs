//! The squared distance from a point to a set of planes (Garland and Heckbert 1997).

use glam::{Mat3A, Vec3A, Vec4};

/// Keeps a point where it is along the directions that its planes leave open. It is a share of their weight.
const REGULARISATION: f32 = 0.03;

/// It is a function of the offset from its own vertex, so single precision does for a mesh of any size.
#[derive(Clone, Copy, Default)]
pub(super) struct Quadric {
    /// The sum of each normal's outer product with itself, by columns.
    columns: [Vec3A; 3],
    /// Half the gradient at its vertex, and then the value there.
    at_vertex: Vec4,
}

impl Quadric {
    /// The plane passes through the vertex, and `normal` has unit length.
    #[inline]
    pub(super) fn of_plane(normal: Vec3A, weight: f32) -> Self {
        let weighted = normal * weight;
        Self { columns: [weighted * normal.x, weighted * normal.y, weighted * normal.z], at_vertex: Vec4::ZERO }
    }

    /// Both are of the same vertex.
    #[inline]
    pub(super) fn add(&mut self, other: &Self) {
        self.columns.iter_mut().zip(other.columns).for_each(|(own, other)| *own += other);
        self.at_vertex += other.at_vertex;
    }

    /// It is that of all its planes.
    #[inline]
    pub(super) fn weight(&self) -> f32 {
        self.columns[0].x + self.columns[1].y + self.columns[2].z
    }

    /// It turns a weighted sum into a mean.
    #[inline]
    pub(super) fn per_weight(&self) -> f32 {
        1.0 / self.weight().max(f32::MIN_POSITIVE)
    }

    #[inline]
    fn half_gradient(&self, offset: Vec3A) -> Vec3A {
        let [x, y, z] = self.columns;
        x * offset.x + y * offset.y + (z * offset.z + Vec3A::from_vec4(self.at_vertex))
    }

    /// The weighted sum of the squared distances. Rounding may take it a little below 0.
    #[inline]
    pub(super) fn at(&self, offset: Vec3A) -> f32 {
        (self.half_gradient(offset) + Vec3A::from_vec4(self.at_vertex)).dot(offset) + self.at_vertex.w
    }

    /// The same planes, for a vertex at this offset.
    #[inline]
    pub(super) fn moved(&self, offset: Vec3A) -> Self {
        Self { at_vertex: self.half_gradient(offset).extend(self.at(offset)), ..*self }
    }

    /// The offset of the point that lies nearest to the planes.
    #[inline]
    pub(super) fn minimum(&self) -> Vec3A {
        let scale = self.per_weight();
        let [x, y, z] = self.columns;
        let regular = Mat3A::from_cols(x, y, z) * scale + Mat3A::IDENTITY * REGULARISATION;
        regular.inverse() * (Vec3A::from_vec4(self.at_vertex) * -scale)
    }
}
