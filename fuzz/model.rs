//! What the targets for models share: a file is refused, or gives sound geometry.

use std::sync::Arc;

use wpd_formats::{ModelFile, read_mesh};
use wpd_scene::{Conventions, Library, Sidecars};

/// It is whatever file the model names.
struct Companion<'a>(&'a [u8]);

impl Sidecars for Companion<'_> {
    fn read(&self, _: &str) -> std::io::Result<Vec<u8>> {
        Ok(self.0.into())
    }
}

pub fn check(name: &str, bytes: &[u8], companion: &[u8]) {
    let library = Library::new(Arc::new(wpd_base::MemoryStore::default()), 1 << 20);
    let files = &Companion(companion);
    let Ok(file) = read_mesh(ModelFile { name, bytes, files, library: &library, conventions: Conventions::Heed })
    else {
        return;
    };
    for primitive in &file.primitives {
        let geometry = &primitive.geometry;
        assert!(geometry.indices.iter().all(|&index| (index as usize) < geometry.positions.len()));
        assert!(geometry.positions.iter().chain(&geometry.normals).all(|vector| vector.is_finite()));
        assert!(geometry.uvs.iter().flatten().all(|uv| uv.is_finite()));
        assert!(primitive.material.base_color.iter().chain(&primitive.material.emissive).all(|it| it.is_finite()));
    }
}
