//! A model and the files beside it, in memory.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use glam::Vec3;
use wpd_base::MemoryStore;
use wpd_formats::{ModelFile, read_mesh, read_scene};
use wpd_scene::{
    Conventions, Image, Library, Material, MeshFile, Outline, Primitive, ReadError, Sidecars, TextureSlot,
};

pub(crate) struct Folder {
    files: BTreeMap<String, Vec<u8>>,
    library: Library,
    pub(crate) conventions: Conventions,
}

impl Sidecars for Folder {
    fn read(&self, uri: &str) -> io::Result<Vec<u8>> {
        Ok(self.files.get(uri).ok_or(io::ErrorKind::NotFound)?.clone())
    }
}

pub(crate) fn png(pixel: [u8; 4]) -> Vec<u8> {
    Image::from_fn(2, 2, |_, _| pixel).encode_png()
}

/// The least and the greatest corner, to the millimetre.
pub(crate) fn bounds(primitives: &[Primitive]) -> [[f32; 3]; 2] {
    let points = || primitives.iter().flat_map(|primitive| &primitive.geometry.positions).copied();
    [points().reduce(Vec3::min), points().reduce(Vec3::max)].map(|it| ((it.unwrap() * 1e3).round() / 1e3).into())
}

pub(crate) fn triangles(primitives: &[Primitive]) -> usize {
    primitives.iter().map(|primitive| primitive.geometry.triangles().len()).sum()
}

/// It is positive for a closed mesh that faces outward.
pub(crate) fn volume(primitives: &[Primitive]) -> f32 {
    let of = |Primitive { geometry, .. }: &Primitive| {
        let corners = geometry.triangles().iter().map(|it| it.map(|index| geometry.positions[index as usize]));
        corners.map(|[a, b, c]| a.dot(b.cross(c)) / 6.0).sum::<f32>()
    };
    primitives.iter().map(of).sum()
}

impl Folder {
    pub(crate) fn of(name: &str, content: impl Into<Vec<u8>>) -> Self {
        let library = Library::new(Arc::new(MemoryStore::default()), 1 << 20);
        Self { files: BTreeMap::new(), library, conventions: Conventions::Heed }.with(name, content)
    }

    pub(crate) fn with(mut self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(name.into(), content.into());
        self
    }

    fn model<'a>(&'a self, name: &'a str) -> ModelFile<'a> {
        ModelFile { name, bytes: &self.files[name], files: self, library: &self.library, conventions: self.conventions }
    }

    pub(crate) fn try_mesh(&self, name: &str) -> Result<MeshFile, ReadError> {
        read_mesh(self.model(name))
    }

    pub(crate) fn mesh(&self, name: &str) -> MeshFile {
        self.try_mesh(name).unwrap()
    }

    pub(crate) fn scene(&self, name: &str) -> Outline {
        read_scene(self.model(name)).unwrap()
    }

    pub(crate) fn refusal(&self, name: &str) -> String {
        self.try_mesh(name).err().expect("it should be refused").to_string()
    }

    pub(crate) fn first_texel(&self, material: &Material, slot: TextureSlot) -> [u8; 4] {
        self.library.image(material.texture(slot).unwrap().image.blob).unwrap().pixels[0]
    }
}
