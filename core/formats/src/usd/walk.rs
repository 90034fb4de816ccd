//! Walks the composed prims, through instances and point instancers, and makes a node of each that renders.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use glam::{DAffine3, DQuat, DVec3};
use openusd::sdf::{Path, Specifier, Value};
use openusd::usd::{Prim, Stage};
use wpd_base::Digest;
use wpd_scene::limits::{check_instances, check_triangles};
use wpd_scene::{Children, Outline, OutlineNode, is_collision_helper};

use super::binding::Bindings;
use super::material::{self, PreviewSurface};
use super::mesh;
use super::values::{Numbers, children, damaged, extras, lacks_transform_value, numbers, text, transform, type_of};
use crate::model_file::{ModelFile, Result, invalid};
use crate::textures::Textures;

const MAX_PRIMS: usize = 1 << 20;
const MAX_DEPTH: usize = 256;
const NEVER_DRAWN: [&str; 5] = ["Material", "Shader", "NodeGraph", "GeomSubset", "Camera"];
const NOT_POLYGONS: [&str; 7] =
    ["BasisCurves", "NurbsCurves", "HermiteCurves", "NurbsPatch", "Points", "TetMesh", "Volume"];

/// What a prim takes from those above it.
#[derive(Clone, Default)]
struct Inherited {
    parent: Option<usize>,
    depth: usize,
    bindings: Bindings,
    is_guide_or_proxy: bool,
    is_invisible: bool,
    is_in_helper: bool,
    /// Within a prototype, it has where the prim above stands for each instance, relative to the outermost instancer.
    copies: Option<Rc<[DAffine3]>>,
}

struct Traversal<'a> {
    conversion: DAffine3,
    outline: Outline,
    textures: Textures<'a>,
    surfaces: BTreeMap<String, Option<PreviewSurface>>,
    /// They are by what decides a mesh: its prim in a prototype, its materials and what it inherits.
    meshes: BTreeMap<Digest, Option<usize>>,
    triangles: usize,
    instances: u64,
}

pub(super) fn outline_of(stage: &Stage, conversion: DAffine3, file: ModelFile) -> Result<Outline> {
    let mut walk = Traversal {
        conversion,
        outline: Outline::default(),
        textures: Textures::new(file),
        surfaces: BTreeMap::new(),
        meshes: BTreeMap::new(),
        triangles: 0,
        instances: 0,
    };
    walk.visit_children(&stage.prim(Path::abs_root()), &Inherited::default())?;
    Ok(Outline { warnings: walk.textures.warnings, ..walk.outline })
}

/// The path that all instances of a prim have in common.
fn shared_path(prim: &Prim) -> Result<String> {
    Ok(prim.prim_in_prototype().map_err(damaged)?.as_ref().unwrap_or(prim).path().to_string())
}

impl Traversal<'_> {
    fn visit_children(&mut self, prim: &Prim, above: &Inherited) -> Result<()> {
        for child in children(prim)? {
            // Prototypes often lie under an `over` or a class, so that only their instancer draws them.
            if child.specifier().map_err(damaged)? == Some(Specifier::Def) {
                self.visit(&child, above)?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, prim: &Prim, above: &Inherited) -> Result<()> {
        let kind = type_of(prim)?;
        if NEVER_DRAWN.contains(&kind.as_str()) || !prim.is_active().map_err(damaged)? {
            return Ok(());
        }
        if self.outline.nodes.len() == MAX_PRIMS {
            return invalid(format!("it has more than the limit of {MAX_PRIMS} prims"));
        }
        if above.depth == MAX_DEPTH {
            let cause = format!("its prims nest deeper than the limit of {MAX_DEPTH}, or an instancer draws itself");
            return invalid(cause);
        }
        let name = prim.path().as_str().trim_start_matches('/');
        let purpose = text(&prim.attribute("purpose"))?;
        let (own, is_from_stage) =
            if matches!(kind.as_str(), "" | "Scope") { (DAffine3::IDENTITY, false) } else { transform(prim)? };
        if lacks_transform_value(prim)? {
            self.textures.warn("a transform has an operation without a plain value, which is left out");
        }
        let inherited = Inherited {
            parent: Some(self.outline.nodes.len()),
            depth: above.depth + 1,
            bindings: above.bindings.with_those_of(prim)?,
            is_guide_or_proxy: match purpose.as_str() {
                "" => above.is_guide_or_proxy,
                own => own == "guide" || own == "proxy",
            },
            is_invisible: above.is_invisible || text(&prim.attribute("visibility"))? == "invisible",
            is_in_helper: above.is_in_helper || is_collision_helper(name),
            copies: above.copies.as_ref().map(|copies| copies.iter().map(|copy| *copy * own).collect()),
        };
        let is_hidden = inherited.is_guide_or_proxy || inherited.is_invisible;
        let parent_world = above.parent.map_or(DAffine3::IDENTITY, |parent| self.outline.nodes[parent].world);
        let local = match () {
            () if above.copies.is_some() => DAffine3::IDENTITY,
            () if is_from_stage || above.parent.is_none() => parent_world.inverse() * self.conversion * own,
            () => own,
        };
        let is_instancer = kind == "PointInstancer";
        let children_are = if is_instancer { Children::Apart } else { Children::AsNamed };
        let placed = OutlineNode { parent: above.parent, local, world: parent_world * local, ..OutlineNode::default() };
        let mut node = OutlineNode { name: name.into(), extras: extras(prim)?, is_hidden, children_are, ..placed };
        // Of what is hidden, only collision helpers and lower LODs are of any use.
        if !is_hidden || inherited.is_in_helper || name.to_ascii_lowercase().contains("lod") {
            let instances = || inherited.copies.as_deref().unwrap_or(&[DAffine3::IDENTITY]).to_vec();
            node.draws = self.mesh(prim, &kind, &inherited.bindings)?.map(|mesh| (mesh, instances()));
            self.instances += node.draws.as_ref().map_or(0, |(_, instances)| instances.len() as u64);
            check_instances(self.instances)?;
        }
        if !is_hidden && NOT_POLYGONS.contains(&kind.as_str()) {
            self.textures.warn(format!("its {kind} prims are left out; only meshes and the basic shapes are drawn"));
        }
        self.outline.nodes.push(node);
        if is_instancer { self.visit_prototypes(prim, &inherited) } else { self.visit_children(prim, &inherited) }
    }

    fn visit_prototypes(&mut self, instancer: &Prim, above: &Inherited) -> Result<()> {
        let prototypes = instancer.relationship("prototypes").forwarded_targets().map_err(damaged)?;
        let outer = above.copies.as_deref().unwrap_or(&[DAffine3::IDENTITY]);
        for (path, own) in prototypes.iter().zip(instances_by_prototype(instancer, prototypes.len())?) {
            check_instances(self.instances + outer.len() as u64 * own.len() as u64)?;
            let copies: Rc<[DAffine3]> = outer.iter().flat_map(|outer| own.iter().map(|own| *outer * *own)).collect();
            let prototype = instancer.stage().prim(path.clone());
            if copies.is_empty() {
                continue;
            }
            if !prototype.is_valid().map_err(damaged)? {
                self.textures.warn(format!("the prototype {path} is missing, so its instances are left out"));
                continue;
            }
            // It has the bindings of the place where it is defined.
            let ancestors: Vec<Path> = path.ancestors_below_root().skip(1).collect();
            let mut prims = ancestors.into_iter().rev().map(|path| instancer.stage().prim(path));
            let bindings = prims.try_fold(above.bindings.clone(), |known, prim| known.with_those_of(&prim))?;
            self.visit(&prototype, &Inherited { copies: Some(copies), bindings, ..above.clone() })?;
        }
        if numbers(&instancer.attribute("primvars:displayColor"))?.len() > 1 {
            self.textures.warn("the colours that a point instancer gives its instances are left out");
        }
        Ok(())
    }

    /// None unless the prim has triangles.
    fn mesh(&mut self, prim: &Prim, kind: &str, bindings: &Bindings) -> Result<Option<usize>> {
        if matches!(kind, "" | "Xform" | "Scope") {
            return Ok(None);
        }
        let (paths, subsets) = mesh::materials(prim, bindings)?;
        let materials: Vec<Option<Prim>> = paths.into_iter().map(|path| Some(prim.stage().prim(path?))).collect();
        let names = materials.iter().map(|it| it.as_ref().map(shared_path).transpose()).collect::<Result<Vec<_>>>()?;
        let key = Digest::of(&(shared_path(prim)?, &names, inherited_primvars(prim)?));
        if let Some(&known) = self.meshes.get(&key) {
            return Ok(known);
        }
        let Some(topology) = mesh::topology(prim, kind)? else { return Ok(None) };
        self.triangles += topology.sizes.iter().map(|size| size.saturating_sub(2)).sum::<usize>();
        check_triangles(self.triangles)?;
        let mut surfaces = Vec::new();
        for (material, name) in materials.into_iter().zip(names) {
            if let Some((material, name)) =
                material.zip(name.clone()).filter(|(_, name)| !self.surfaces.contains_key(name))
            {
                let surface = material::read(&material, &mut self.textures)?;
                self.surfaces.insert(name, surface);
            }
            surfaces.push(name.and_then(|name| self.surfaces[&name].clone()));
        }
        let mesh = mesh::read(prim, &topology, &surfaces, &subsets, &mut self.textures)?;
        let number = (!mesh.primitives.is_empty()).then_some(self.outline.meshes.len());
        self.outline.meshes.extend(number.map(|_| mesh));
        self.meshes.insert(key, number);
        Ok(number)
    }
}

/// Instances differ in the primvars that lie above their prototype, so those are part of what decides a mesh.
fn inherited_primvars(prim: &Prim) -> Result<Vec<String>> {
    let mut all = Vec::new();
    if prim.is_instance_proxy().map_err(damaged)? {
        for ancestor in prim.path().ancestors_below_root().skip(1).map(|path| prim.stage().prim(path)) {
            let names = ancestor.property_names().map_err(damaged)?;
            for name in names.iter().filter(|it| it.as_str().starts_with("primvars:")) {
                all.push(format!("{name} {:?}", super::values::value(&ancestor.attribute(name.as_str()))?));
            }
        }
    }
    Ok(all)
}

fn instances_by_prototype(instancer: &Prim, prototypes: usize) -> Result<Vec<Vec<DAffine3>>> {
    let read = |name: &str| numbers(&instancer.attribute(name));
    let chosen = read("protoIndices")?.indices();
    check_instances(chosen.len() as u64)?;
    let positions = read("positions")?;
    let scales = read("scales")?;
    let precise = read("orientationsf")?;
    let orientations = if precise.len() > 0 { precise } else { read("orientations")? };
    let ids = read("ids")?.indices();
    let mut left_out = BTreeSet::from_iter(read("invisibleIds")?.indices());
    let inactive = instancer.stage().attribute(instancer.path().clone()).get_metadata::<Value>("inactiveIds");
    left_out.extend(inactive.map_err(damaged)?.map(Numbers::of).unwrap_or_default().indices());
    let mut instances = vec![Vec::new(); prototypes];
    for (number, prototype) in chosen.into_iter().enumerate() {
        let turn = orientations.row(number).map(DQuat::from_array).filter(|turn| turn.length_squared() > 0.0);
        let scale = scales.row(number).map_or(DVec3::ONE, DVec3::from);
        let placed = positions.row(number).map(|position| {
            DAffine3::from_scale_rotation_translation(scale, turn.unwrap_or_default().normalize(), position.into())
        });
        let (Some(list), Some(placed)) = (instances.get_mut(prototype), placed.filter(DAffine3::is_finite)) else {
            return invalid(format!("instance {number} of {} has no prototype, or no finite place", instancer.path()));
        };
        list.extend((!left_out.contains(ids.get(number).unwrap_or(&number))).then_some(placed));
    }
    Ok(instances)
}
