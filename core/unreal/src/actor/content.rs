//! Reads what an actor draws: its meshes, its landscape or its level, or what stands in for them.

use glam::{DAffine3, DVec3};
use wpd_world::{Asset, Component};

use super::components::ComponentTree;
use super::descriptor::Descriptor;
use super::levels;
use super::placing::{MapActor, place};
use super::templates::Layers;
use crate::landscape::ComponentGrid;
use crate::package::Object;
use crate::space::{self, Pose};
use crate::{Project, Result};

const LANDSCAPES: [&str; 2] = ["Landscape", "LandscapeStreamingProxy"];

pub(super) fn is_level_instance(descriptor: &Descriptor) -> bool {
    descriptor.native_class.ends_with("LevelInstance")
}

pub(super) fn stand_in(descriptor: &Descriptor, project: &Project) -> Option<Component> {
    let names = [Some(descriptor.guid.to_string()), Some(descriptor.label.clone()), descriptor.blueprint.clone()];
    let path = names.iter().flatten().find_map(|name| project.stand_in(name))?;
    Some(Component::new(Asset::Mesh { path: path.into(), materials: [].into() }, [DAffine3::IDENTITY].into()))
}

pub(super) fn read_described(
    actor: &Object,
    descriptor: Descriptor,
    components: Vec<Object>,
    reads_all: bool,
    project: &Project,
) -> Result<MapActor> {
    let is_wanted = reads_all || descriptor.hlod_relevant == Some(true) || is_level_instance(&descriptor);
    let reads_content = is_wanted && stand_in(&descriptor, project).is_none();
    let bare_tree = || ComponentTree::of(actor, Vec::new(), None);
    let tree = if reads_content { ComponentTree::of(actor, components, Some(project)) } else { bare_tree() }?;
    // The templates must not move an actor that was placed without them.
    let own_root = descriptor.hlod_relevant != Some(true) && descriptor.world_pose.is_none();
    let root = if own_root && reads_content { bare_tree()?.root_pose() } else { tree.root_pose() };
    let pose = descriptor.world_pose.unwrap_or(root);
    if reads_content {
        return read_content(actor, descriptor, pose, &tree, project);
    }
    let components = stand_in(&descriptor, project).into_iter().collect();
    place(descriptor, pose, components)
}

/// Its meshes are always read, since nothing else gives its bounds.
pub(super) fn read_undescribed(actor: &Object, components: Vec<Object>, project: &Project) -> Result<MapActor> {
    let properties = Layers::of_actor(actor, project)?;
    let tree = ComponentTree::of(actor, components, Some(project))?;
    let mut descriptor = Descriptor::of_properties(actor, &properties)?;
    // A packed level names its level too, but draws meshes of its own.
    if properties.get("WorldAsset").is_some() && !tree.has_hlod_meshes() {
        descriptor.native_class = "LevelInstance".into();
    }
    let draws = tree.has_hlod_meshes() || LANDSCAPES.contains(&descriptor.native_class.as_str());
    descriptor.hlod_relevant = Some(draws && properties.flag("bEnableAutoLODGeneration") != Some(false));
    let pose = tree.world_pose()?;
    match stand_in(&descriptor, project) {
        Some(component) => place(descriptor, pose, vec![component]),
        None => read_content(actor, descriptor, pose, &tree, project),
    }
}

fn read_content(
    actor: &Object,
    mut descriptor: Descriptor,
    pose: Pose,
    tree: &ComponentTree,
    project: &Project,
) -> Result<MapActor> {
    if is_level_instance(&descriptor) {
        let properties = Layers::of_actor(actor, project)?;
        // Its actors say for themselves whether HLODs stand for them.
        descriptor.hlod_relevant = Some(properties.flag("bEnableAutoLODGeneration") != Some(false));
        let mut placed = place(descriptor, pose, Vec::new())?;
        placed.actor.levels = levels::instances_of(&properties, project)?.into();
        return Ok(placed);
    }
    let is_landscape = LANDSCAPES.contains(&descriptor.native_class.as_str());
    let is_for_hlods = descriptor.hlod_relevant == Some(true);
    // A landscape may also hold the meshes of its splines.
    let has_meshes = !is_landscape || tree.has_hlod_meshes();
    let mut components = if has_meshes { tree.meshes(pose.scale, is_for_hlods, project)? } else { Vec::new() };
    if let Some(layout) = is_landscape.then(|| ComponentGrid::of(&actor.properties()?)).transpose()?.flatten() {
        let asset = Asset::UnrealLandscape { file: actor.package.file.as_str().into(), actor: actor.name().into() };
        // Its heights and quads count in the actor's units, which are centimetres until the actor is scaled.
        let to_metres = DAffine3::from_scale(DVec3::splat(space::metres(1.0)));
        let at = space::transform(DAffine3::from_translation(layout.origin))? * to_metres;
        components.push(Component::new(asset, [at].into()));
    }
    place(descriptor, pose, components)
}
