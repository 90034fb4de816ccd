//! A picture of an HLOD beside its sources, from the distance at which it takes over.

use std::sync::Arc;

use glam::DAffine3;
use wpd_base::Blob;
use wpd_render::{Comparison, Scene};
use wpd_scene::{Mesh, Primitive};

use crate::workshop::{Result, Workshop};
use crate::{LandscapeOptions, Recipe, TextureOptions, TextureSize, copies, landscape};

/// `distance` is in metres. The sources are drawn in full, without their LODs.
pub fn preview(recipe: &Recipe, artifact: Blob, distance: f64, workshop: &Workshop) -> Result<Comparison> {
    let library = workshop.library;
    let content = copies::gather(&recipe.sources, 0.0, library)?;
    let mut source = Scene::default();
    for copies in content.meshes {
        let materials = copies.model.primitives.iter().map(|primitive| &primitive.material);
        source.add(library.mesh(&copies.model)?, materials, copies.transforms, library)?;
    }
    let add_primitives = |scene: &mut Scene, primitives: Vec<Primitive>, transform: DAffine3| {
        let (geometries, materials): (Vec<_>, Vec<_>) =
            primitives.into_iter().map(|drawn| (drawn.geometry, drawn.material)).unzip();
        scene.add(Arc::new(Mesh(geometries)), materials.iter(), vec![transform], library)
    };
    if let Some(options) = recipe.landscape.filter(|_| !content.tiles.is_empty()) {
        // Terrain has no mesh of its own, so the reference is a far finer bake.
        let textures = TextureOptions { size: TextureSize::PerPixel(3.0), max_texels: 1 << 25, ..options.textures };
        let fine = LandscapeOptions { error_pixels: 0.1, max_triangles: Some(2_000_000), textures };
        let mut tiles = content.tiles;
        tiles.iter_mut().for_each(|tile| tile.terrain.detail = landscape::TerrainDetail::Automatic);
        let ground = landscape::build(&tiles, &fine, recipe.pixel(), workshop, &mut Vec::new())?;
        add_primitives(&mut source, vec![ground], DAffine3::IDENTITY)?;
    }
    let (primitives, origin) = copies::read_artifact(artifact, library)?;
    let mut proxy = Scene::default();
    add_primitives(&mut proxy, primitives, DAffine3::from_translation(origin - content.origin))?;
    Ok(workshop.pool.install(|| wpd_render::compare(&source, &proxy, distance as f32)))
}
