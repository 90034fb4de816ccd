//! The scenes that `world.toml` names. Each is an asset whose content is its actors, so it is followed like any mesh.

use std::collections::BTreeMap;
use std::sync::Arc;

use wpd_base::Blob;
use wpd_partition::Node;
use wpd_scene::read_outline;
use wpd_world::{Actor, Asset, Guid, Scene};

use super::load_asset::{Content, LoadError, Loader, fault};
use crate::db::{AssetInput, settings};
use crate::{Engine, Result};

/// A scene's content, and the file that keeps it from loading.
type Version = (Option<Blob>, Option<String>);

#[derive(Default)]
pub(crate) struct Scenes {
    inputs: Vec<AssetInput>,
    /// By path.
    known: BTreeMap<String, (Version, BTreeMap<Guid, Node>)>,
}

impl Scenes {
    pub(crate) fn claims(&self, guid: Guid) -> impl Iterator<Item = Node> {
        self.known.values().filter_map(move |(_, nodes)| nodes.get(&guid).cloned())
    }
}

impl Loader<'_> {
    pub(super) fn scene(&mut self, scene: &Scene) -> std::result::Result<Content, LoadError> {
        let path = &scene.path;
        let split =
            wpd_exchange::split_scene(self.gltf(path, read_outline)?, scene).map_err(|cause| fault(path, cause))?;
        split.warnings.into_iter().for_each(|warning| self.warn(path, warning));
        let (mut models, mut parts) = (BTreeMap::new(), Vec::new());
        for (name, mesh) in &split.meshes {
            let content = self.model(self.library.add_model(&mesh.primitives)?)?;
            models.insert(name.as_str(), content.record);
            parts.extend(content.parts.into_iter().chain([content.record]));
        }
        let mut actors: Vec<Actor> = split.actors.into_iter().map(|split| split.actor).collect();
        for component in actors.iter_mut().flat_map(|actor| &mut actor.components) {
            component.asset =
                Asset::SceneMesh { path: path.as_str().into(), model: Box::new(models[component.asset.path()]) };
        }
        parts.sort();
        parts.dedup();
        Ok(Content { record: self.library.add_record(&actors)?, bounds: None, parts })
    }
}

impl Engine {
    /// Adds the scenes' actors that came, went or differ to `changed`. Returns the users of other assets that changed.
    pub(crate) fn refresh_scenes(&mut self, changed: &mut Vec<Guid>) -> Result<Vec<Guid>> {
        let wanted = settings(&self.db).scenes.clone();
        if wanted.is_empty() && self.scenes.inputs.is_empty() {
            return Ok(Vec::new());
        }
        let inputs: Vec<_> = wanted
            .iter()
            .map(|scene| self.assets.input_for(&Asset::Scene(Box::new(scene.clone())), &self.db))
            .collect();
        let before = std::mem::replace(&mut self.scenes.inputs, inputs.clone());
        self.assets.change_user(Guid::derived(&"the world's settings"), &before, &inputs);
        self.assets.release(before, &mut self.problems);
        let users = self.assets.refresh(&self.tree, &self.library, &self.index, &mut self.db, &mut self.problems)?;

        let mut old = std::mem::take(&mut self.scenes.known);
        for (Scene { path, .. }, input) in wanted.into_iter().zip(inputs) {
            let (version, (known, nodes)) =
                ((input.content(&self.db), input.broken_by(&self.db).clone()), old.remove(&path).unwrap_or_default());
            let new = if version == known { None } else { Some(self.nodes_of(&path, &version, &nodes)) };
            for (ours, theirs) in new.iter().flat_map(|new| [(new, &nodes), (&nodes, new)]) {
                changed.extend(ours.iter().filter(|(guid, node)| theirs.get(guid) != Some(node)).map(|(guid, _)| guid));
            }
            self.scenes.known.insert(path, (version, new.unwrap_or(nodes)));
        }
        changed.extend(old.values().flat_map(|(_, nodes)| nodes.keys()));
        Ok(users)
    }

    /// Without content that can be read, the `earlier` actors stand, and block their HLODs.
    fn nodes_of(
        &self,
        path: &str,
        (content, broken_by): &Version,
        earlier: &BTreeMap<Guid, Node>,
    ) -> BTreeMap<Guid, Node> {
        let (path, broken_by): (Arc<str>, _) = (path.into(), broken_by.as_deref().map(Arc::from));
        let (actors, broken_by): (Vec<Arc<Actor>>, _) =
            match content.and_then(|content| self.library.record(content).ok()) {
                Some(actors) => (actors, broken_by),
                None => (earlier.values().map(|node| node.actor.clone()).collect(), broken_by.or(Some(path.clone()))),
            };
        actors
            .into_iter()
            .map(|actor| (actor.guid, Node { actor, path: path.clone(), broken_by: broken_by.clone() }))
            .collect()
    }
}
