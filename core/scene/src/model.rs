//! A mesh file's content, decoded and as stored.

use glam::Vec3;
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Bounds, Digest, Weigh};

use crate::{BufferLayout, Geometry, Material};

#[derive(Clone, Debug, PartialEq)]
pub struct Primitive {
    pub geometry: Geometry,
    pub material: Material,
}

/// The geometry of a [`Model`], in the order of its primitives.
#[derive(Serialize, Deserialize)]
pub struct Mesh(pub Vec<Geometry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredPrimitive {
    pub layout: BufferLayout,
    pub material: Material,
}

/// Primitives in one space, without names. An artifact can draw from `buffer` as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub buffer: Blob,
    pub buffer_length: usize,
    pub primitives: Vec<StoredPrimitive>,
    /// The lines along which it was cut from a larger mesh. The part beyond each has the very same points.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "wpd_base::appended")]
    pub seams: Vec<Vec<Vec3>>,
}

impl Model {
    pub fn bounds(&self) -> Option<Bounds> {
        Bounds::around(self.primitives.iter().map(|primitive| primitive.layout.bounds()))
    }

    pub fn triangles(&self) -> usize {
        self.primitives.iter().map(|primitive| primitive.layout.index_count / 3).sum()
    }

    /// It covers the geometry, and none of the materials.
    pub fn geometry_key(&self) -> Digest {
        Digest::of(&(self.buffer, Vec::from_iter(self.primitives.iter().map(|primitive| &primitive.layout))))
    }

    /// The buffer and the images.
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let textures = self.primitives.iter().flat_map(|primitive| primitive.material.all_textures());
        textures.map(|texture| texture.image.blob).chain([self.buffer])
    }
}

impl Mesh {
    /// Gives the number of each geometry's first triangle among all.
    pub fn first_triangles(&self) -> Vec<usize> {
        let counts = self.0.iter().map(|geometry| geometry.triangles().len());
        counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect()
    }

    pub fn triangles(&self) -> usize {
        self.0.iter().map(|geometry| geometry.triangles().len()).sum()
    }
}

impl Weigh for Model {
    fn weight(&self) -> usize {
        size_of_val(&self.primitives[..]) + self.seams.iter().map(|seam| size_of_val(&seam[..])).sum::<usize>()
    }
}

impl Weigh for Mesh {
    fn weight(&self) -> usize {
        self.0.iter().map(Geometry::byte_size).sum()
    }
}
