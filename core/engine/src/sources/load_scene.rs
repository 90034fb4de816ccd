//! Splits a scene into actors, and stores them with their meshes.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_base::CompactSort;
use wpd_world::{Actor, Asset, MeshOptions, NamedSceneMesh, SceneFile};

use super::loading::{AssetContent, LoadContext, MeshLoader, Result, fault};

pub(super) fn load(scene: &SceneFile, loader: &dyn MeshLoader, context: &mut LoadContext) -> Result<AssetContent> {
    let path = &scene.path;
    let split =
        wpd_exchange::split_scene(loader.read_scene(path, context)?, scene).map_err(|cause| fault(path, cause))?;
    split.warnings.into_iter().for_each(|warning| context.warn(path, warning));
    let mut models = FxHashMap::default();
    let mut parts = Vec::new();
    for (name, mesh) in &split.meshes {
        let content = context.model(context.library.add_model(&mesh.primitives)?)?;
        models.insert(name.as_str(), (content.record, mesh));
        parts.extend(content.parts.into_iter().chain([content.record]));
    }
    let mut actors: Vec<Actor> = split.actors.into_iter().map(|split| split.actor).collect();
    let stored = |asset: &Asset| {
        let (model, mesh) = models[asset.path()];
        let name = mesh.name.clone();
        let material_names = mesh.material_names.clone();
        Asset::NamedSceneMesh(Box::new(NamedSceneMesh { path: path.as_str().into(), model, name, material_names }))
    };
    for component in actors.iter_mut().flat_map(|actor| Arc::make_mut(&mut actor.components)) {
        component.asset = stored(&component.asset);
        let lods = component.options().lods.iter().map(|(distance, lod)| (*distance, stored(lod))).collect();
        component.set_options(MeshOptions { lods, ..component.options().clone() });
    }
    parts.compact_sort();
    parts.dedup();
    Ok(AssetContent { record: context.library.add_record(&actors)?, bounds: None, parts })
}
