//! An HLOD actor that the engine built: the cell that it stands for, and the actors that it was built from.

use std::io::{Read, Seek};

use glam::DVec3;
use wpd_base::Bounds;
use wpd_world::Guid;

use super::components::{self, ComponentTree};
use super::descriptor::Descriptor;
use super::templates::Layers;
use crate::package::{Package, Properties};
use crate::project::short_name;
use crate::{Fault, Result, space};

pub(super) const CLASS: &str = "WorldPartitionHLOD";

pub struct BuiltHlod {
    pub guid: Guid,
    pub label: String,
    /// Level, x and y, from its label.
    pub square: Option<[i64; 3]>,
    /// Labels before 5.4 have none.
    pub z: Option<i64>,
    pub sources: Vec<BuiltSource>,
    /// Under a hash set they are those of its sources, when it was built.
    pub bounds: Option<Bounds>,
    /// An instancing HLOD has the path of each copy's mesh, and its place.
    pub instances: Vec<(String, DVec3)>,
}

pub struct BuiltSource {
    pub guid: Guid,
    /// It is its object's.
    pub name: Option<String>,
    pub is_in_level_instance: bool,
}

pub fn read_built_hlod(file: &str, source: &mut (impl Read + Seek)) -> Result<BuiltHlod> {
    let mut package = Package::head(file, source)?;
    let stored = (!package.summary.is_unconfirmed()).then(|| Descriptor::of(&package)).transpose()?.flatten();
    package.read_exports(source)?;
    let object = super::main_actor(package)?;
    let actor = object.properties()?;
    let descriptor = stored.map_or_else(|| Descriptor::of_properties(&object, &Layers::own(&object)?), Ok)?;
    let tree =
        ComponentTree::of(&object, components::by_actor(&object.package).into_values().flatten().collect(), None)?;
    let corners = actor.get("HLODBounds").and_then(|bounds| bounds.corners());
    let listed = match actor.of_object("SourceActors")? {
        Some(sources) => sources.structs("Actors")?,
        None => actor.structs("HLODSubActors")?,
    };
    let sources = listed.iter().map(|source| source_of(source).ok_or_else(|| Fault::damage("a source has no GUID")));
    let (square, z) = cell_of(&descriptor.label).unzip();
    let sources = sources.collect::<Result<_>>()?;
    let bounds = corners.map(|[min, max]| space::bounds((min + max) / 2.0, (max - min) / 2.0)).transpose()?;
    let Descriptor { guid, label, .. } = descriptor;
    Ok(BuiltHlod { guid, label, square, z: z.flatten(), sources, bounds, instances: tree.instance_places() })
}

fn source_of(source: &Properties) -> Option<BuiltSource> {
    let has_container =
        |id: Properties| id.all().any(|part| part.guid().is_some() || part.number().is_some_and(|id| id != 0.0));
    let guid = source.get("ActorInstanceGuid").or_else(|| source.get("ActorGuid"))?.guid()?;
    let name = source.word("Path").or_else(|| source.word("ActorPath")).map(|path| short_name(&path).into());
    Some(BuiltSource { guid, name, is_in_level_instance: source.fields("ContainerID").is_some_and(has_container) })
}

/// Labels end in `_L0_X1_Y2`, perhaps with more after it, or in 5.4 in x, y, z and the level.
fn cell_of(label: &str) -> Option<([i64; 3], Option<i64>)> {
    let parts: Vec<&str> = label.split('_').collect();
    let number = |at: usize, prefix: &str| parts.get(at)?.strip_prefix(prefix)?.parse::<i64>().ok();
    let lettered = |at| Some(([number(at, "L")?, number(at + 1, "X")?, number(at + 2, "Y")?], number(at + 3, "Z")));
    let bare = |at| Some(([number(at + 3, "")?, number(at, "")?, number(at + 1, "")?], Some(number(at + 2, "")?)));
    (0..parts.len()).rev().find_map(lettered).or_else(|| (0..parts.len()).rev().find_map(bare))
}
