//! A model of any format as its tree of nodes, with each mesh once and in its own space, and that tree made flat.

use std::collections::BTreeSet;

use glam::{DAffine3, DVec3};
use rustc_hash::FxHashMap;
use serde_json::Value;
use wpd_base::{Bounds, Digest};

use crate::limits::{check_instances, check_positions, check_triangles};
use crate::{Geometry, Material, Primitive, ReadError};

#[derive(Default)]
pub struct Outline {
    /// Parents come before their children.
    pub nodes: Vec<OutlineNode>,
    pub meshes: Vec<OutlineMesh>,
    pub warnings: BTreeSet<String>,
}

#[derive(Default)]
pub struct OutlineNode {
    pub name: String,
    pub extras: Value,
    pub parent: Option<usize>,
    pub local: DAffine3,
    pub world: DAffine3,
    /// An index into `meshes`, with each instance's transform. None if it draws no triangle.
    pub draws: Option<(usize, Vec<DAffine3>)>,
    /// Its mesh counts only as a collision helper or as a lower LOD, which artists often hide.
    pub is_hidden: bool,
    pub children_are: Children,
    /// The name of the object whose LODs it has. This and the rest follow from [`crate::Conventions`].
    pub label: Option<String>,
    /// Each index into `meshes` stands in from a distance on, which is in the mesh's own units.
    pub lods: Vec<(f64, usize)>,
    /// Its mesh is then not drawn.
    pub helper: Option<CollisionHelper>,
    /// Helpers collide in its mesh's place.
    pub has_helpers: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Children {
    /// Their names tell which are LODs of which.
    #[default]
    AsNamed,
    /// They are the levels of one object.
    Lods,
    /// None is an LOD of another.
    Apart,
}

#[derive(Clone, Copy)]
pub struct CollisionHelper {
    pub is_convex: bool,
    /// The node that it collides for.
    pub owner: Option<usize>,
}

#[derive(Default)]
pub struct OutlineMesh {
    pub name: String,
    pub primitives: Vec<Primitive>,
    /// The name of each primitive's material.
    pub material_names: Vec<String>,
}

/// A whole model in one space.
#[derive(Default)]
pub struct MeshFile {
    /// It is that of its mesh, if it draws only one.
    pub name: String,
    pub primitives: Vec<Primitive>,
    /// The name of each primitive's material.
    pub material_names: Vec<String>,
    pub warnings: BTreeSet<String>,
    /// Each stands in from its distance on.
    pub lods: Vec<(f64, OutlineMesh)>,
    /// There is a primitive for each helper, with positions only.
    pub convex_helpers: Vec<Primitive>,
    pub concave_helpers: Vec<Primitive>,
}

/// How much the most enlarging of the transforms enlarges.
pub fn largest_scale(transforms: impl IntoIterator<Item = DAffine3>) -> f64 {
    let axes = transforms.into_iter().flat_map(|it| [it.matrix3.x_axis, it.matrix3.y_axis, it.matrix3.z_axis]);
    axes.map(|axis| axis.length()).fold(0.0, f64::max)
}

impl OutlineNode {
    /// Where each copy of its mesh stands in the model.
    pub fn placements(&self) -> Vec<DAffine3> {
        self.draws.iter().flat_map(|(_, instances)| instances).map(|instance| self.world * *instance).collect()
    }
}

impl OutlineMesh {
    pub fn bounds(&self) -> Option<Bounds> {
        let points = self.primitives.iter().flat_map(|primitive| &primitive.geometry.positions);
        Bounds::around(points.map(|point| Bounds::point(point.as_dvec3())))
    }

    /// All its triangles as one primitive, with nothing but their positions.
    pub(crate) fn bare_shape(&self) -> Self {
        let mut shape = Geometry::default();
        for Primitive { geometry, .. } in &self.primitives {
            let first = shape.positions.len() as u32;
            shape.positions.extend(&geometry.positions);
            shape.indices.extend(geometry.indices.iter().map(|index| first + index));
        }
        let primitives = vec![Primitive { geometry: shape.optimised(), material: Material::default() }];
        Self { name: self.name.clone(), primitives, material_names: vec![String::new()] }
    }

    fn triangles(&self) -> usize {
        self.primitives.iter().map(|primitive| primitive.geometry.triangles().len()).sum()
    }
}

impl Outline {
    /// For each node, the middle of its mesh's first copy, or else that of the first node beneath it that has one.
    pub(crate) fn centres(&self) -> Vec<Option<DVec3>> {
        let of_meshes: Vec<Option<DVec3>> = self.meshes.iter().map(|mesh| Some(mesh.bounds()?.centre())).collect();
        let mut centres = vec![None; self.nodes.len()];
        for (number, node) in self.nodes.iter().enumerate().rev() {
            let own = |(mesh, instances): &(usize, Vec<DAffine3>)| {
                Some((node.world * *instances.first()?).transform_point3(of_meshes[*mesh]?))
            };
            centres[number] = node.draws.as_ref().and_then(own).or(centres[number]);
            if let Some(parent) = node.parent {
                centres[parent] = centres[number].or(centres[parent]);
            }
        }
        centres
    }

    /// Call it after [`Self::apply`].
    pub fn flatten(self) -> Result<MeshFile, ReadError> {
        let nodes = self.nodes.iter().filter_map(|node| Some((node, node.draws.as_ref()?.0)));
        let (helpers, drawn): (Vec<_>, Vec<_>) = nodes.partition(|(node, _)| node.helper.is_some());
        let all: Vec<_> = helpers.iter().chain(&drawn).map(|&(node, mesh)| (mesh, node.placements())).collect();
        self.check_size(&all)?;
        let OutlineMesh { primitives, material_names, .. } = self.join(&all[helpers.len()..])?;
        let name = if let [(_, mesh)] = drawn[..] { self.meshes[mesh].name.clone() } else { String::new() };
        let mut file = MeshFile { name, primitives, material_names, ..MeshFile::default() };

        for level in 0..drawn.iter().map(|(node, _)| node.lods.len()).max().unwrap_or(0) {
            let mesh_of = |node: &OutlineNode, own| node.lods.get(level).or(node.lods.last()).map_or(own, |lod| lod.1);
            let parts: Vec<_> = drawn.iter().map(|&(node, own)| (mesh_of(node, own), node.placements())).collect();
            // A level starts where the last of the model's objects reaches it.
            let reached =
                drawn.iter().filter_map(|(node, _)| Some(node.lods.get(level)?.0 * largest_scale(node.placements())));
            let distance = reached.chain(file.lods.last().map(|lod| lod.0)).fold(0.0, f64::max);
            file.lods.push((distance, self.join(&parts)?));
        }
        for (node, mesh) in helpers {
            let is_convex = node.helper.is_some_and(|helper| helper.is_convex);
            let list = if is_convex { &mut file.convex_helpers } else { &mut file.concave_helpers };
            let shape = &self.meshes[mesh].primitives[0];
            for placement in node.placements() {
                let mut geometry = Geometry::default();
                geometry.append(&shape.geometry, &placement);
                check_positions(&geometry.positions)?;
                list.push(Primitive { geometry, material: Material::default() });
            }
        }
        Ok(MeshFile { warnings: self.warnings, ..file })
    }

    fn check_size(&self, parts: &[(usize, Vec<DAffine3>)]) -> Result<(), ReadError> {
        check_instances(parts.iter().map(|(_, copies)| copies.len() as u64).sum())?;
        check_triangles(parts.iter().map(|(mesh, copies)| self.meshes[*mesh].triangles() * copies.len()).sum())
    }

    /// Places each mesh at its transforms, and joins the primitives that share a material.
    pub(crate) fn join(&self, parts: &[(usize, Vec<DAffine3>)]) -> Result<OutlineMesh, ReadError> {
        self.check_size(parts)?;
        let mut joined = OutlineMesh::default();
        let mut numbers = FxHashMap::default();
        for (mesh, transforms) in parts.iter().filter(|(_, transforms)| !transforms.is_empty()) {
            let OutlineMesh { primitives, material_names, .. } = &self.meshes[*mesh];
            for (Primitive { geometry, material }, name) in primitives.iter().zip(material_names) {
                let key = Digest::of(&(name, material, geometry.attributes()));
                let number = *numbers.entry(key).or_insert(joined.primitives.len());
                if number == joined.primitives.len() {
                    joined.primitives.push(Primitive { geometry: Geometry::default(), material: material.clone() });
                    joined.material_names.push(name.clone());
                }
                transforms.iter().for_each(|transform| joined.primitives[number].geometry.append(geometry, transform));
            }
        }
        joined.primitives.iter().try_for_each(|primitive| check_positions(&primitive.geometry.positions))?;
        Ok(joined)
    }
}
