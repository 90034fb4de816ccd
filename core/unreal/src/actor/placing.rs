//! Gives an actor the place and the streaming rules of its descriptor.

use glam::DVec3;
use wpd_world::{Actor, Component, Declared, StatedBounds, Streaming};

use super::descriptor::{Descriptor, Extent};
use crate::project::short_name;
use crate::space::{self, Pose};
use crate::{Fault, Result};

/// Classes whose actors never unload unless they say so.
const ALWAYS_LOADED: [&str; 9] = [
    "DirectionalLight",
    "ExponentialHeightFog",
    "Landscape",
    "PlayerStart",
    "SkyAtmosphere",
    "SkyLight",
    "VolumetricCloud",
    "WorldDataLayers",
    "WorldPartitionMiniMap",
];
const EDITOR_ONLY: [&str; 2] = ["GroupActor", "WorldPartitionMiniMap"];
const PARTITION_ACTORS: [&str; 2] = ["InstancedFoliageActor", "LandscapeStreamingProxy"];

pub struct MapActor {
    pub actor: Actor,
    /// These are the paths of the layers that it names.
    pub hlod_layer: Option<String>,
    pub data_layers: Vec<String>,
}

pub(super) fn place(descriptor: Descriptor, pose: Pose, components: Vec<Component>) -> Result<MapActor> {
    let mut actor = Actor::new(descriptor.guid, &descriptor.label, space::transform(pose.affine())?, components);
    actor.set_streaming(streaming(&descriptor, pose)?);
    actor.check_scale().map_err(|cause| Fault::refusal(cause.to_string()))?;
    Ok(MapActor { actor, hlod_layer: descriptor.hlod_layer, data_layers: descriptor.data_layers })
}

fn streaming(descriptor: &Descriptor, pose: Pose) -> Result<Streaming> {
    let class = descriptor.native_class.as_str();
    // An actor whose place in the world is known follows its parent only into that one's cell.
    let parent = descriptor.parent.filter(|_| descriptor.world_pose.is_none());
    let joined = descriptor.references.iter().copied().chain(descriptor.parent).filter(|&guid| Some(guid) != parent);
    let around = |cube: Pose| space::bounds(cube.translation, cube.affine().matrix3.abs() * DVec3::ONE);
    let bounds = match descriptor.extent {
        Some(Extent::World { centre, half }) => Some(StatedBounds::World(space::bounds(centre, half)?)),
        Some(Extent::Relative(cube)) if parent.is_none() => Some(StatedBounds::World(around(pose.of_child(cube))?)),
        Some(Extent::Relative(cube)) => Some(StatedBounds::Local(around(cube)?)),
        None => None,
    };
    let editor_only = descriptor.editor_only.unwrap_or(EDITOR_ONLY.contains(&class));
    Ok(Streaming {
        grid: descriptor.grid.clone(),
        hlod_layer: descriptor.hlod_layer.as_deref().map(|path| short_name(path).into()),
        hlod_relevant: descriptor.hlod_relevant.unwrap_or(false),
        spatially_loaded: descriptor.spatially_loaded.unwrap_or(!ALWAYS_LOADED.contains(&class)),
        data_layers: descriptor.data_layers.iter().map(|path| short_name(path).into()).collect(),
        content_bundle: descriptor.content_bundle.map(|guid| guid.to_string()),
        // A group is for selecting in the editor, and joins nothing.
        references: joined.filter(|_| class != "GroupActor").collect(),
        parent,
        partition_actor: PARTITION_ACTORS.contains(&class),
        declared: Declared { editor_only, ..Declared::default() },
        bounds,
    })
}
