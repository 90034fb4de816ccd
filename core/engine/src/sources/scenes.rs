//! The scenes that `world.toml` names. Each is an asset whose content is its actors, so it is followed like any mesh.

use std::collections::BTreeMap;
use std::sync::Arc;

use wpd_partition::Node;
use wpd_scene::Library;
use wpd_world::{Actor, ActorPath, Asset, Guid, SceneFile};

use super::asset_users::AssetUser;
use super::assets::Assets;
use super::load_job::{AssetId, LoadedAsset};

type Nodes = BTreeMap<Guid, Node>;

#[derive(Default)]
pub(super) struct Scenes {
    assets: Vec<AssetId>,
    /// They are by path.
    known: BTreeMap<String, (Arc<LoadedAsset>, Nodes)>,
}

impl Scenes {
    pub(super) fn claims(&self, guid: Guid) -> impl Iterator<Item = Node> {
        self.known.values().filter_map(move |(_, nodes)| nodes.get(&guid).cloned())
    }

    /// Returns the actors that came, went or differ. A scene that is still loading keeps those that it had.
    pub(super) fn refresh(&mut self, wanted: &[SceneFile], assets: &mut Assets, library: &Library) -> Vec<Guid> {
        let mut changed = Vec::new();
        let mut old = std::mem::take(&mut self.known);
        let before = std::mem::take(&mut self.assets);
        for scene in wanted {
            let asset = Asset::Scene(Box::new(scene.clone()));
            self.assets.push(assets.id_of(&asset));
            let mut known = old.remove(&scene.path);
            if let Some(loaded) = assets.request(&asset).filter(|it| known.as_ref().is_none_or(|(last, _)| last != it))
            {
                let earlier = known.map(|(_, nodes)| nodes).unwrap_or_default();
                let nodes = nodes_of(&loaded, &earlier, library);
                for (ours, theirs) in [(&nodes, &earlier), (&earlier, &nodes)] {
                    changed.extend(ours.iter().filter(|(guid, node)| theirs.get(guid) != Some(node)).map(|it| it.0));
                }
                known = Some((loaded, nodes));
            }
            self.known.extend(known.map(|known| (scene.path.clone(), known)));
        }
        let user = AssetUser::Other(Guid::derived(&"the world's settings"));
        assets.remove_user(user, before);
        assets.add_user(user, self.assets.iter().copied());
        changed.extend(old.values().flat_map(|(_, nodes)| nodes.keys()));
        changed
    }
}

/// Without content that can be read, the `earlier` actors stand, and block their HLODs.
fn nodes_of(scene: &LoadedAsset, earlier: &Nodes, library: &Library) -> Nodes {
    let read: Option<Vec<Arc<Actor>>> = scene.content.and_then(|content| library.record(content).ok());
    let broken_by = scene.broken_by.as_deref().map(Arc::from).or(read.is_none().then(|| (*scene.path).into()));
    let actors = read.unwrap_or_else(|| earlier.values().map(|node| node.actor.clone()).collect());
    let path = ActorPath::from(&*scene.path).or_broken_by(broken_by.as_ref());
    let node = |actor| Node { actor, path: path.clone() };
    actors.into_iter().map(|actor| (actor.guid, node(actor))).collect()
}
