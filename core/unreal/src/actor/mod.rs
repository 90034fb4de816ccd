//! An external actor's file, or an actor inside a map, as one of wpd's actors.
//!
//! An external actor's descriptor places it. The rest of its file is read only for what it draws, or for a transform that
//! the descriptor lacks.

mod built;
mod components;
mod content;
mod descriptor;
mod instances;
mod levels;
mod placing;
mod splines;
mod templates;

use std::io::{Read, Seek};
use std::sync::Arc;

use wpd_world::Streaming;

use crate::package::{Object, Package};
use crate::project::short_name;
use crate::space::Pose;
use crate::{Fault, FaultKind, Gap, Project, Result};
pub use built::{BuiltHlod, BuiltSource, read_built_hlod};
use content::{is_level_instance, read_described, read_undescribed, stand_in};
use descriptor::Descriptor;
pub use placing::MapActor;
use placing::place;

/// An HLOD that another tool made and imported, as wpd's own script does. It must never be a source of one.
const CUSTOM_HLOD: &str = "WorldPartitionCustomHLOD";

pub enum ActorPackage {
    Actor(Box<MapActor>),
    /// An HLOD that the engine built.
    Built,
    Empty,
}

/// `file` is its path from the project's root. Unless it `reads_all`, an actor has meshes only if HLODs stand for it.
pub fn read_actor(
    file: &str,
    source: &mut (impl Read + Seek),
    reads_all: bool,
    project: &Project,
) -> Result<ActorPackage> {
    let mut package = Package::head(file, source)?;
    let is_unconfirmed = package.summary.is_unconfirmed();
    let descriptor = match Descriptor::of(&package) {
        Ok(None) => return Ok(ActorPackage::Empty),
        Err(fault) if !is_unconfirmed => return Err(fault),
        read => read.ok().flatten(),
    };
    let is_in_external_layer = file.contains("/EDL/");
    match descriptor {
        Some(descriptor) if descriptor.native_class == built::CLASS => return Ok(ActorPackage::Built),
        Some(descriptor) if descriptor.native_class == CUSTOM_HLOD => return Ok(ActorPackage::Empty),
        Some(descriptor) if !(reads_all || is_unconfirmed || is_in_external_layer || needs_exports(&descriptor)) => {
            let pose = descriptor.world_pose.unwrap_or(Pose::IDENTITY);
            let components = stand_in(&descriptor, project).into_iter().collect();
            return Ok(ActorPackage::Actor(Box::new(place(descriptor, pose, components)?)));
        }
        _ => package.read_exports(source)?,
    }
    let actor = main_actor(package)?;
    match actor.class() {
        built::CLASS => return Ok(ActorPackage::Built),
        CUSTOM_HLOD => return Ok(ActorPackage::Empty),
        _ => {}
    }
    let properties = actor.properties()?;
    let descriptor = descriptor.filter(|descriptor| !is_unconfirmed || descriptor.agrees_with(&properties));
    let components = components::by_actor(&actor.package).into_values().flatten().collect();
    let mut placed = match descriptor {
        Some(descriptor) => read_described(&actor, descriptor, components, reads_all, project)?,
        None => {
            let cause = "its descriptor has a newer layout, so it is placed by its meshes, and its links are not known";
            project.note(Fault::gap(Gap::NewerPackage, cause));
            read_undescribed(&actor, components, project)?
        }
    };
    if let Some(path) = properties.path("ExternalDataLayerAsset") {
        let mut streaming = placed.actor.streaming().clone();
        streaming.data_layers.push(short_name(&path).into());
        placed.actor.set_streaming(streaming);
        placed.data_layers.push(path);
    }
    Ok(ActorPackage::Actor(Box::new(placed)))
}

/// Gives the actors inside a `.umap` that draw something. A map that is a gap has none.
pub fn read_level(file: &str, bytes: Vec<u8>, project: &Project) -> Result<Vec<MapActor>> {
    let package = match Package::whole(file, bytes) {
        // Whoever names the map says so.
        Err(Fault { kind: FaultKind::Gap(_), .. }) => return Ok(Vec::new()),
        package => Arc::new(package?),
    };
    // World Partition streams only external actors.
    let streams = package.objects().all(|object| object.class() != "WorldPartition");
    let mut placed = Vec::new();
    for (index, components) in components::by_actor(&package) {
        let actor = Object { package: package.clone(), index };
        if actor.properties()?.get("ActorGuid").is_some() && !actor.class().contains("HLOD") {
            let mut read = read_undescribed(&actor, components, project)?;
            let streaming = read.actor.streaming();
            let spatially_loaded = streaming.spatially_loaded && streams;
            read.actor.set_streaming(Streaming { spatially_loaded, ..streaming.clone() });
            placed.extend((!read.actor.components.is_empty() || !read.actor.levels.is_empty()).then_some(read));
        }
    }
    Ok(placed)
}

fn needs_exports(descriptor: &Descriptor) -> bool {
    descriptor.hlod_relevant == Some(true) || descriptor.world_pose.is_none() || is_level_instance(descriptor)
}

/// Child actors share the file.
fn main_actor(package: Package) -> Result<Object> {
    let package = Arc::new(package);
    let actors = package.objects().filter(|object| object.outer_name() == "PersistentLevel");
    actors.min_by_key(|actor| !actor.is_asset()).ok_or_else(|| Fault::damage("it describes an actor, but holds none"))
}
