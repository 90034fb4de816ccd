//! Reads each drawn primitive at rest, places it, and joins those that share a material.

use std::collections::BTreeSet;

use glam::{DAffine3, DMat4, Vec2, Vec3};
use rustc_hash::FxHashMap;
use serde_json::Value;
use wpd_base::parallel::join_passes;

use super::compression::DracoMesh;
use super::materials::{Materials, NamedMaterial};
use super::nodes::Draw;
use super::source::GltfReader;
use super::{Result, invalid};
use crate::grouping::grouped;
use crate::limits::{check_positions, check_triangles};
use crate::{Geometry, Material, OutlineMesh, Primitive};

/// The result has its mesh's name, if there is only one draw.
pub(super) fn flatten(source: &GltfReader, draws: &[Draw], materials: &Materials) -> Result<OutlineMesh> {
    let document = source.document;
    check_triangles(draws.iter().map(|draw| declared_triangles(source, draw)).fold(0, usize::saturating_add))?;
    let mut primitives = Vec::<Primitive>::new();
    let mut names = Vec::new();
    let mut triangles = 0usize;
    let mut joined = FxHashMap::default();
    for draw in draws {
        for (number, primitive) in document.root.meshes[draw.mesh].primitives.iter().enumerate() {
            let json = &document.json["meshes"][draw.mesh]["primitives"][number];
            let material_index = primitive.material.map(|index| index.value());
            let NamedMaterial { name, material } = &materials[&material_index];
            let Some(read) = read_primitive(&Attributes::of(source, json)?, draw, material)? else { continue };
            triangles += read.geometry.triangles().len() * draw.transforms.len();
            check_triangles(triangles)?;
            let key = (material_index, read.geometry.attributes(), read.material.all_textures().count());
            let target = *joined.entry(key).or_insert_with(|| {
                names.push(name.clone());
                primitives.push(Primitive { geometry: Geometry::default(), material: read.material });
                primitives.len() - 1
            });
            draw.transforms.iter().for_each(|transform| primitives[target].geometry.append(&read.geometry, transform));
        }
    }
    primitives.iter().try_for_each(|primitive| check_positions(&primitive.geometry.positions))?;
    let name = if let [only] = draws { document.root.meshes[only.mesh].name.clone() } else { None };
    Ok(OutlineMesh { name: name.unwrap_or_default(), primitives, material_names: names })
}

/// It has at least so many if the file tells the truth. They are not read.
fn declared_triangles(source: &GltfReader, draw: &Draw) -> usize {
    let primitives = source.document.json["meshes"][draw.mesh]["primitives"].as_array().into_iter().flatten();
    let counts = primitives.filter(|json| json["mode"].as_u64().is_none_or(|mode| mode >= 4)).filter_map(|json| {
        let corners = as_index(&json["indices"]).or(as_index(&json["attributes"]["POSITION"]))?;
        Some(source.accessor(corners).ok()?.count.0 as usize / 3)
    });
    counts.fold(0, usize::saturating_add).saturating_mul(draw.transforms.len())
}

/// A primitive's attributes, from its accessors or its Draco data.
struct Attributes<'a> {
    source: &'a GltfReader<'a>,
    json: &'a Value,
    draco: Option<DracoMesh>,
}

const DRACO: &str = "KHR_draco_mesh_compression";

fn as_index(value: &Value) -> Option<usize> {
    value.as_u64().map(|index| index as usize)
}

impl<'a> Attributes<'a> {
    fn of(source: &'a GltfReader<'a>, json: &'a Value) -> Result<Self> {
        let view = as_index(&json["extensions"][DRACO]["bufferView"]);
        let draco = view.map(|view| DracoMesh::decode(source.view(view)?)).transpose()?;
        Ok(Self { source, json, draco })
    }

    fn has(&self, name: &str) -> bool {
        self.json["attributes"].get(name).is_some()
    }

    /// Empty if absent. Components that the file lacks are 1, as a colour's alpha is.
    fn read<const N: usize>(&self, name: &str, count: Option<usize>) -> Result<Vec<[f32; N]>> {
        let Some(index) = as_index(&self.json["attributes"][name]) else { return Ok(Vec::new()) };
        let width = self.source.width(index)?;
        let mut values = match (&self.draco, self.json["extensions"][DRACO]["attributes"][name].as_u64()) {
            (Some(draco), Some(id)) => draco.attribute(id as u32, width, self.source.accessor(index)?.normalized)?,
            _ => self.source.floats(index)?,
        };
        if width != N && (name, width) != ("COLOR_0", 3) {
            return invalid(format!("its {name} attribute has {width} components instead of {N}"));
        }
        if count.is_some_and(|count| values.len() < count * width) {
            return invalid(format!("its {name} attribute has fewer elements than POSITION"));
        }
        // Exporters do write NaN normals and UVs; only a position cannot be mended.
        if let Some(count) = count {
            values.truncate(count * width);
            values.iter_mut().for_each(|value| *value = if value.is_finite() { *value } else { 0.0 });
        }
        let padded = |element: &[f32]| std::array::from_fn(|i| element.get(i).copied().unwrap_or(1.0));
        Ok(if width == N { grouped(values) } else { values.chunks_exact(width).map(padded).collect() })
    }

    fn mode(&self) -> u64 {
        self.json["mode"].as_u64().unwrap_or(4)
    }

    /// The lower modes are points and lines.
    fn has_triangles(&self) -> bool {
        self.mode() >= 4
    }

    fn triangle_list(&self, vertex_count: usize) -> Result<Vec<u32>> {
        let mode = self.mode();
        let list = match (&self.draco, as_index(&self.json["indices"])) {
            (Some(draco), _) => draco.indices(),
            (None, Some(index)) => self.source.indices(index)?,
            (None, None) => (0..vertex_count as u32).collect(),
        };
        if let Some(index) = list.iter().find(|&&index| index as usize >= vertex_count) {
            return invalid(format!("a triangle uses vertex {index}, but there are {vertex_count}"));
        }
        let strip = |(i, w): (usize, &[u32])| if i % 2 == 0 { [w[0], w[1], w[2]] } else { [w[0], w[2], w[1]] };
        let mut triangles: Vec<[u32; 3]> = match if self.draco.is_some() { 4 } else { mode } {
            4 => grouped(list),
            5 => list.windows(3).enumerate().map(strip).collect(),
            6 => list.windows(2).skip(1).map(|pair| [pair[0], pair[1], list[0]]).collect(),
            _ => return invalid(format!("a primitive has the unknown mode {mode}")),
        };
        triangles.retain(|[a, b, c]| a != b && b != c && c != a);
        Ok(triangles.into_flattened())
    }
}

fn read_primitive(attributes: &Attributes, draw: &Draw, material: &Material) -> Result<Option<Primitive>> {
    let positions: Vec<Vec3> = bytemuck::cast_vec(attributes.read::<3>("POSITION", None)?);
    if positions.is_empty() {
        return Ok(None);
    }
    if !attributes.has_triangles() {
        attributes.source.warn("its points and lines are left out; only triangles are drawn");
        return Ok(None);
    }
    let count = positions.len();
    let (indices, vertices) = join_passes(
        size_of_val(&positions[..]),
        || attributes.triangle_list(count),
        || read_vertices(positions, attributes, draw, material),
    );
    let indices = indices?;
    let Primitive { geometry, material } = vertices?;
    Ok((!indices.is_empty()).then(|| Primitive { geometry: geometry.subset(&indices), material }))
}

/// The result has no triangles yet.
fn read_vertices(positions: Vec<Vec3>, attributes: &Attributes, draw: &Draw, material: &Material) -> Result<Primitive> {
    let count = Some(positions.len());
    let normals: Vec<Vec3> = bytemuck::cast_vec(attributes.read::<3>("NORMAL", count)?);
    let tangents = if normals.is_empty() { Vec::new() } else { attributes.read::<4>("TANGENT", count)? };
    let tangents = tangents.into_iter().map(|[x, y, z, w]| [x, y, z, if w < 0.0 { -1.0 } else { 1.0 }]).collect();
    let colors = attributes.read::<4>("COLOR_0", count)?.into_iter().map(|c| c.map(|c| c.clamp(0.0, 1.0))).collect();
    let (material, uv_sets) = bind_uv_sets(material, attributes);
    let mut uvs: [Vec<Vec2>; 2] = Default::default();
    for (uvs, set) in uvs.iter_mut().zip(uv_sets) {
        *uvs = bytemuck::cast_vec(attributes.read::<2>(&format!("TEXCOORD_{set}"), count)?);
    }
    let mut geometry = Geometry { positions, normals, tangents, uvs, colors, indices: Vec::new() };
    morph(&mut geometry, attributes, &draw.morph_weights)?;
    skin(&mut geometry, attributes, &draw.joints)?;
    Ok(Primitive { geometry, material })
}

/// Renumbers the UV sets that the material uses to 0 and 1, and returns their numbers in the file.
fn bind_uv_sets(material: &Material, attributes: &Attributes) -> (Material, Vec<usize>) {
    let mut sets: BTreeSet<usize> = material.all_textures().map(|texture| texture.uv_set).collect();
    if sets.is_empty() {
        // An actor may yet override the material with a textured one.
        sets.insert(0);
    }
    let sets: Vec<usize> = sets.into_iter().filter(|set| attributes.has(&format!("TEXCOORD_{set}"))).take(2).collect();
    for set in material.all_textures().map(|texture| texture.uv_set).filter(|set| !sets.contains(set)) {
        attributes.source.warn(format!("a texture is left out: UV set {set} is missing, or is a third one"));
    }
    let mut material = material.clone();
    material.renumber_uv_sets(&sets);
    (material, sets)
}

fn morph(geometry: &mut Geometry, attributes: &Attributes, weights: &[f32]) -> Result<()> {
    let targets = attributes.json["targets"].as_array().into_iter().flatten();
    for (target, &weight) in targets.zip(weights).filter(|(_, weight)| **weight != 0.0) {
        for (name, values) in [("POSITION", &mut geometry.positions), ("NORMAL", &mut geometry.normals)] {
            let Some(index) = as_index(&target[name]) else { continue };
            let offsets = attributes.source.vectors::<3>(index)?;
            values.iter_mut().zip(offsets).for_each(|(value, offset)| *value += Vec3::from(offset) * weight);
        }
    }
    Ok(())
}

fn skin(geometry: &mut Geometry, attributes: &Attributes, joints: &[DAffine3]) -> Result<()> {
    if joints.is_empty() {
        return Ok(());
    }
    let count = geometry.positions.len();
    let mut blends = vec![DMat4::ZERO; count];
    for set in (0..).take_while(|set| attributes.has(&format!("JOINTS_{set}"))) {
        let numbers = attributes.read::<4>(&format!("JOINTS_{set}"), Some(count))?;
        let weights = attributes.read::<4>(&format!("WEIGHTS_{set}"), Some(count))?;
        for (blend, (numbers, weights)) in blends.iter_mut().zip(numbers.into_iter().zip(weights)) {
            for (number, weight) in numbers.into_iter().zip(weights).filter(|&(_, weight)| weight > 0.0) {
                *blend += DMat4::from(*super::item(joints, number as usize, "joint")?) * f64::from(weight);
            }
        }
    }
    for (index, blend) in blends.into_iter().enumerate().filter(|(_, blend)| blend.w_axis.w > 0.0) {
        let blend = DAffine3::from_mat4(blend / blend.w_axis.w).as_affine3a();
        geometry.positions[index] = blend.transform_point3(geometry.positions[index]);
        if let Some(normal) = geometry.normals.get_mut(index) {
            *normal = blend.transform_vector3(*normal);
        }
        if let Some([x, y, z, _]) = geometry.tangents.get_mut(index) {
            [*x, *y, *z] = blend.transform_vector3(Vec3::new(*x, *y, *z)).to_array();
        }
    }
    Ok(())
}
