//! An actor's components: where each is attached, and which draw a mesh.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DAffine3, DVec3};
use wpd_world::{Asset, Component, InstanceData, MeshOptions};

use super::templates::Layers;
use super::{instances, splines};
use crate::package::{Object, Package};
use crate::space::{self, Pose};
use crate::{Fault, Gap, Project, Result};

const MAX_MATERIALS: usize = 256;
const MAX_ATTACHMENTS: usize = 64;
const MAX_COMPONENTS: usize = 1 << 16;
const MAX_INSTANCES: usize = 1 << 22;
/// Components that draw something else than a static mesh.
const UNREAD: [&str; 3] = ["SkeletalMeshComponent", "GeometryCollectionComponent", "DynamicMeshComponent"];
const ABSOLUTE: [&str; 3] = ["bAbsoluteLocation", "bAbsoluteRotation", "bAbsoluteScale"];

pub(super) struct ComponentTree {
    /// They are by the index of their exports.
    nodes: Vec<(Object, Layers)>,
    root: Option<usize>,
}

fn pose(layers: &Layers) -> Pose {
    let vector = |name: &str| layers.get(name)?.vector();
    let rotation = space::rotation(vector("RelativeRotation").unwrap_or(DVec3::ZERO));
    let translation = vector("RelativeLocation").unwrap_or(DVec3::ZERO);
    Pose { rotation, translation, scale: vector("RelativeScale3D").unwrap_or(DVec3::ONE) }
}

fn is_drawn(layers: &Layers) -> bool {
    let hides = [("bVisible", false), ("bHiddenInGame", true), ("bIsEditorOnly", true)];
    hides.into_iter().all(|(name, value)| layers.flag(name) != Some(value))
}

fn is_in_hlods(layers: &Layers) -> bool {
    let is_movable = layers.get("Mobility").and_then(|value| value.word()).is_some_and(|word| word == "Movable");
    is_drawn(layers) && !is_movable && layers.flag("bEnableAutoLODGeneration") != Some(false)
}

/// Gives the components in a package by their actors, which are exports of it.
pub(super) fn by_actor(package: &Arc<Package>) -> BTreeMap<usize, Vec<Object>> {
    let mut components = BTreeMap::<_, Vec<_>>::new();
    for object in package.objects().filter(|it| it.class().contains("Component") || it.class().ends_with("_C")) {
        if let Some(actor) = object.outer().filter(|outer| outer.outer_name() == "PersistentLevel") {
            components.entry(actor.index).or_default().push(object);
        }
    }
    components
}

impl ComponentTree {
    /// It has the root, and those of `components`. Without a project, they lack their templates.
    pub(super) fn of(actor: &Object, mut components: Vec<Object>, project: Option<&Project>) -> Result<Self> {
        if components.len() > MAX_COMPONENTS {
            return Err(Fault::refusal(format!("it has more than {MAX_COMPONENTS} components")));
        }
        let root = actor.properties()?.object("RootComponent");
        components.extend(root.clone());
        components.sort_by_key(|object| object.index);
        components.dedup_by_key(|object| object.index);
        let node = |object: Object| {
            let layers = project.map_or_else(|| Layers::own(&object), |it| Layers::with_templates(&object, it))?;
            Ok((object, layers))
        };
        Ok(Self { nodes: components.into_iter().map(node).collect::<Result<_>>()?, root: root.map(|root| root.index) })
    }

    pub(super) fn has_hlod_meshes(&self) -> bool {
        self.nodes.iter().any(|(_, layers)| is_in_hlods(layers) && layers.get("StaticMesh").is_some())
    }

    /// Gives each instance's mesh, and where it stands. Those in an unknown layout are left out.
    pub(super) fn instance_places(&self) -> Vec<(String, DVec3)> {
        let root = self.root_pose();
        let mut places = Vec::new();
        for (object, layers) in self.nodes.iter().filter(|(object, _)| object.class().contains("Instanced")) {
            let Some(mesh) = layers.get("StaticMesh").and_then(|mesh| mesh.path()) else { continue };
            let at = root.affine() * self.local(object.index, root.scale);
            let (instances, _) = instances::read(layers).unwrap_or_default();
            places.extend(instances.iter().map(|it| (mesh.clone(), space::point(at.transform_point3(it.translation)))));
        }
        places
    }

    fn layers(&self, index: usize) -> Option<&Layers> {
        Some(&self.nodes[self.nodes.binary_search_by_key(&index, |(object, _)| object.index).ok()?].1)
    }

    pub(super) fn root_pose(&self) -> Pose {
        self.root.and_then(|root| self.layers(root)).map_or(Pose::IDENTITY, pose)
    }

    /// It follows the root's attachments to other actors, as far as they are in the same package.
    pub(super) fn world_pose(&self) -> Result<Pose> {
        let mut world = self.root_pose();
        let mut parent = self.root.and_then(|root| self.layers(root)?.0[0].object("AttachParent"));
        for _ in 0..MAX_ATTACHMENTS {
            let Some(layers) = parent.as_ref().map(Layers::own).transpose()? else { break };
            world = pose(&layers).of_child(world);
            parent = layers.0[0].object("AttachParent");
        }
        Ok(world)
    }

    /// Relative to an actor of this scale.
    fn local(&self, index: usize, scale: DVec3) -> DAffine3 {
        let parent = |&index: &usize| Some(self.layers(index)?.0[0].object("AttachParent")?.index);
        let chain = std::iter::successors(Some(index), parent).take_while(|&index| Some(index) != self.root);
        let poses: Vec<Pose> = chain.take(MAX_ATTACHMENTS).filter_map(|index| self.layers(index).map(pose)).collect();
        if poses.is_empty() || scale.cmpeq(DVec3::ZERO).any() {
            return DAffine3::IDENTITY;
        }
        let scaled = poses.into_iter().rev().fold(Pose { scale, ..Pose::IDENTITY }, Pose::of_child);
        DAffine3::from_scale(scale.recip()) * scaled.affine()
    }

    /// An actor that HLODs stand for gives only the meshes that they should have.
    pub(super) fn meshes(&self, scale: DVec3, is_for_hlods: bool, project: &Project) -> Result<Vec<Component>> {
        let mut components = Vec::new();
        let mut instance_count = 0;
        let mut has_gap = false;
        let is_wanted = if is_for_hlods { is_in_hlods } else { is_drawn };
        for (object, layers) in self.nodes.iter().filter(|(_, layers)| is_wanted(layers)) {
            let note = |cause: &str| {
                project.note(Fault::gap(Gap::Component, format!("its component {} {cause}", object.name())))
            };
            let class = object.class();
            let mesh = layers.get("StaticMesh");
            let is_unread = UNREAD.contains(&class);
            if is_unread || (is_for_hlods && mesh.is_none() && class.ends_with("StaticMeshComponent")) {
                note(&if is_unread { format!("is a {class}") } else { "has no mesh that a package records".into() });
                has_gap = true;
            }
            let Some(mesh) = mesh.and_then(|mesh| mesh.path()).filter(|_| !is_unread) else { continue };
            let is_instanced = class.contains("Instanced") || layers.get("InstancingRandomSeed").is_some();
            let is_absolute = ABSOLUTE.iter().any(|name| layers.flag(name) == Some(true));
            if Some(object.index) != self.root && (is_absolute || layers.get("AttachSocketName").is_some()) {
                note("may be misplaced: sockets and absolute transforms are not read");
            }
            let one = || (vec![DAffine3::IDENTITY], InstanceData::default());
            let found = if is_instanced { project.tolerate(instances::read(layers))? } else { Some(one()) };
            let Some((instances, instance_data)) = found.filter(|(instances, _)| !instances.is_empty()) else {
                continue;
            };
            instance_count += instances.len();
            if instance_count > MAX_INSTANCES {
                return Err(Fault::refusal(format!("it has more than {MAX_INSTANCES} instances")));
            }
            let local = self.local(object.index, scale);
            let transforms = instances.into_iter().map(|at| space::transform(local * at)).collect::<Result<_>>()?;
            let mut materials = layers.get("OverrideMaterials").map_or(Vec::new(), |list| list.paths(MAX_MATERIALS));
            materials.truncate(materials.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
            let asset = match class.contains("SplineMesh") || layers.get("SplineParams").is_some() {
                true => Asset::UnrealSpline(Box::new(splines::read(layers, mesh.into(), materials.into()))),
                false => Asset::Unreal { mesh: mesh.into(), materials: materials.into() },
            };
            let mut component = Component::new(asset, transforms);
            let cast_shadow = layers.flag("CastShadow").unwrap_or(true);
            component.set_options(MeshOptions { cast_shadow, instance_data, ..component.options().clone() });
            components.push(component);
        }
        if is_for_hlods && components.is_empty() && !has_gap {
            project.note(Fault::gap(Gap::Component, "HLODs should have it, but no static mesh was found in it"));
        }
        Ok(components)
    }
}
