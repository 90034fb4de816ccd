//! A model of an export as batches of instances, and its surfaces as the arrays of an `ArrayMesh`.

use anyhow::{Context, Result, ensure};
use glam::{Affine3A, DAffine3, DVec3, Quat, Vec3};
use godot::classes::mesh::ArrayType;
use godot::obj::IndexEnum;
use godot::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use wpd_streaming::Terrain;

use crate::files;
use crate::glb::{self, Buffers, Document, item};
use crate::terrain::WpdTerrain;
use crate::variants::{or_cause, record, transform, variant, vectors};

const MORPH: &str = "_MORPH";

/// One thread at a time may use it.
#[derive(GodotClass)]
#[class(no_init, tool)]
pub(crate) struct WpdModel {
    path: String,
    hash: String,
    document: Document,
    buffers: Buffers,
}

struct Instance {
    transform: Affine3A,
    /// The values of its own attributes, in the order of their names.
    data: Vec<f32>,
}

/// The arrays that `ArrayMesh.add_surface_from_arrays` takes.
pub(crate) struct SurfaceArrays(VarArray);

impl SurfaceArrays {
    pub(crate) fn new(positions: impl IntoIterator<Item = Vec3>, indices: &[u32]) -> Self {
        let mut arrays = Self((0..ArrayType::ENUMERATOR_COUNT).map(|_| Variant::nil()).collect());
        arrays.set(ArrayType::VERTEX, vectors(positions));
        arrays.set(ArrayType::INDEX, rewound(indices));
        arrays
    }

    pub(crate) fn set(&mut self, kind: ArrayType, values: Variant) {
        self.0.set(kind.to_index(), &values);
    }

    pub(crate) fn finish(self) -> Variant {
        self.0.to_variant()
    }
}

/// The triangles wind as in glTF, which is against Godot's way.
fn rewound(indices: &[u32]) -> Variant {
    let flipped = indices.as_chunks::<3>().0.iter().flat_map(|&[a, b, c]| [a, c, b].map(u32::cast_signed));
    PackedInt32Array::from(flipped.collect::<Vec<_>>()).to_variant()
}

fn index_at(value: &Value) -> Option<usize> {
    usize::deserialize(value).ok()
}

fn children(node: &Value) -> impl Iterator<Item = usize> {
    node["children"].as_array().into_iter().flatten().filter_map(index_at)
}

fn points(values: &[f32]) -> impl Iterator<Item = Vec3> {
    values.as_chunks().0.iter().copied().map(Vec3::from_array)
}

/// Gives the floats of a `MultiMesh`'s buffer, and whether they hold a colour and custom data for each instance.
fn multimesh_buffer(instances: &[Instance]) -> (Vec<f32>, bool) {
    let has_data = instances.iter().any(|instance| !instance.data.is_empty());
    let mut buffer = Vec::new();
    for instance in instances {
        buffer.extend(&glam::Mat4::from(instance.transform).transpose().to_cols_array()[..12]);
        if has_data {
            // The compatibility renderer has no custom data without a colour.
            buffer.extend([1.0; 4]);
            buffer.extend(instance.data.iter().copied().chain([0.0; 4]).take(4));
        }
    }
    (buffer, has_data)
}

impl WpdModel {
    /// Gives a node's mesh and its instances, whichever way the export holds them.
    fn instances(&mut self, node: &Value) -> Result<(usize, Vec<Instance>)> {
        let Self { document, buffers, .. } = self;
        let Some(mesh) = index_at(&node["mesh"]) else {
            let nodes = children(node).map(|child| item(&document.nodes, child, "node")).collect::<Result<Vec<_>>>()?;
            let mesh = nodes.first().and_then(|first| index_at(&first["mesh"])).context("a batch has no mesh")?;
            return Ok((mesh, nodes.into_iter().map(instance_of_node).collect::<Result<_>>()?));
        };
        let Some(attributes) = node["extensions"]["EXT_mesh_gpu_instancing"]["attributes"].as_object() else {
            return Ok((mesh, vec![Instance { transform: Affine3A::IDENTITY, data: Vec::new() }]));
        };
        let mut column = |name: &str| {
            let accessor = attributes.get(name).and_then(index_at).with_context(|| format!("a batch lacks {name}"))?;
            document.floats(accessor, buffers)
        };
        let (translations, _) = column("TRANSLATION")?;
        let (rotations, _) = column("ROTATION")?;
        let (scales, _) = column("SCALE")?;
        let parts = points(&scales).zip(rotations.as_chunks().0).zip(points(&translations));
        let transforms = parts.map(|((scale, &rotation), translation)| {
            Affine3A::from_scale_rotation_translation(scale, Quat::from_array(rotation), translation)
        });
        let mut instances: Vec<_> = transforms.map(|transform| Instance { transform, data: Vec::new() }).collect();
        for name in attributes.keys().filter(|name| name.starts_with('_')) {
            let (values, width) = column(name)?;
            instances.iter_mut().zip(values.chunks(width)).for_each(|(instance, row)| instance.data.extend(row));
        }
        Ok((mesh, instances))
    }

    fn batch(&mut self, index: usize, origin: DVec3) -> Result<Variant> {
        let node = item(&self.document.nodes, index, "node")?.clone();
        let (mesh_index, instances) = self.instances(&node)?;
        let mesh = item(&self.document.meshes, mesh_index, "mesh")?;
        let surfaces = mesh.primitives.iter().enumerate().map(|(number, primitive)| {
            Ok(json!({
                "mesh": mesh_index,
                "primitive": number,
                "key": self.document.key_of(primitive, &self.hash)?,
                "is_landscape": primitive.attributes.contains_key(MORPH) || primitive.extras["wpd"]["sides"].is_array(),
                "triangles": self.document.count(primitive.indices)? / 3,
                "material": self.material(primitive.material, primitive.attributes.contains_key("COLOR_0"))?,
            }))
        });
        let scale = DVec3::deserialize(&node["scale"]).unwrap_or(DVec3::ONE);
        let (buffer, has_data) = multimesh_buffer(&instances);
        Ok(record([
            ("node", variant(&index)),
            ("name", variant(&node["name"].as_str().unwrap_or_default())),
            ("mesh_name", variant(&mesh.name)),
            ("transform", transform(DAffine3::from_translation(origin) * DAffine3::from_scale(scale))),
            ("casts_shadow", variant(&(node["extras"]["wpd"]["cast_shadow"] != false))),
            ("count", variant(&instances.len())),
            ("buffer", PackedFloat32Array::from(buffer).to_variant()),
            ("has_data", variant(&has_data)),
            ("surfaces", variant(&surfaces.collect::<Result<Vec<_>>>()?)),
        ]))
    }

    /// It is as in glTF, but its `textures` are in one place, by their fields, each with its file and its sampler.
    fn material(&self, index: usize, has_vertex_colors: bool) -> Result<Value> {
        let mut material = item(&self.document.materials, index, "material")?.clone();
        let mut textures = serde_json::Map::new();
        for (parent, field) in [
            ("/pbrMetallicRoughness", "baseColorTexture"),
            ("/pbrMetallicRoughness", "metallicRoughnessTexture"),
            ("", "normalTexture"),
            ("", "occlusionTexture"),
            ("", "emissiveTexture"),
        ] {
            let fields = material.pointer_mut(parent).and_then(Value::as_object_mut);
            let Some(Value::Object(mut info)) = fields.and_then(|fields| fields.remove(field)) else { continue };
            let entry = |list: &Value, index: &Value| list[index_at(index).unwrap_or(usize::MAX)].clone();
            let texture = entry(&self.document.textures, &info.remove("index").unwrap_or_default());
            let image = entry(&self.document.images, &texture["source"]);
            let uri = image["extras"]["wpd"]["ktx2"].as_str().or(image["uri"].as_str()).context("it lacks an image")?;
            info.insert("path".into(), files::beside(&self.path, uri).into());
            info.insert("sampler".into(), entry(&self.document.samplers, &texture["sampler"]));
            textures.insert(field.into(), info.into());
        }
        material["textures"] = textures.into();
        material["hasVertexColors"] = has_vertex_colors.into();
        material["key"] = files::key_of(&material).into();
        Ok(material)
    }

    fn arrays(&mut self, mesh: usize, primitive: usize) -> Result<Variant> {
        let Self { document, buffers, .. } = self;
        let primitive = item(&item(&document.meshes, mesh, "mesh")?.primitives, primitive, "primitive")?;
        let indices = document.indices(primitive.indices, buffers)?;
        let position_accessor = *primitive.attributes.get("POSITION").context("a mesh has no positions")?;
        let count = document.count(position_accessor)?;
        ensure!(indices.iter().all(|&index| (index as usize) < count), "an index is out of range");
        // Without normals glTF shades flat, for which each triangle needs vertices of its own.
        let is_flat = !primitive.attributes.contains_key("NORMAL");
        let mut attribute = |name: &str| -> Result<Option<Vec<f32>>> {
            let Some(&accessor) = primitive.attributes.get(name) else { return Ok(None) };
            let (values, width) = document.floats(accessor, buffers)?;
            ensure!(values.len() == count * width, "a mesh's attributes differ in their counts");
            let of_corners =
                || indices.iter().flat_map(|&at| &values[at as usize * width..][..width]).copied().collect();
            Ok(Some(if is_flat { of_corners() } else { values }))
        };
        let positions: Vec<Vec3> = points(&attribute("POSITION")?.unwrap_or_default()).collect();
        let normals: Vec<Vec3> = match attribute("NORMAL")? {
            Some(normals) => points(&normals).collect(),
            None => positions.as_chunks().0.iter().flat_map(|&[a, b, c]| [(b - a).cross(c - a); 3]).collect(),
        };
        let in_order: Option<Vec<u32>> = is_flat.then(|| (0..).take(indices.len()).collect());
        let mut arrays = SurfaceArrays::new(positions, in_order.as_ref().unwrap_or(&indices));
        arrays.set(ArrayType::NORMAL, vectors(normals.into_iter().map(|normal| normal.normalize_or(Vec3::Y))));
        if let Some(tangents) = attribute("TANGENT")? {
            arrays.set(ArrayType::TANGENT, PackedFloat32Array::from(tangents).to_variant());
        }
        for (name, kind) in [("TEXCOORD_0", ArrayType::TEX_UV), ("TEXCOORD_1", ArrayType::TEX_UV2)] {
            let Some(uvs) = attribute(name)? else { continue };
            let uvs: Vec<_> = uvs.as_chunks().0.iter().map(|&[u, v]| Vector2::new(u, v)).collect();
            arrays.set(kind, PackedVector2Array::from(uvs).to_variant());
        }
        if let Some(colors) = attribute("COLOR_0")? {
            let colors: Vec<_> = colors.as_chunks().0.iter().map(|&[r, g, b, a]| Color { r, g, b, a }).collect();
            arrays.set(ArrayType::COLOR, PackedColorArray::from(colors).to_variant());
        }
        Ok(arrays.finish())
    }

    fn root(&self) -> Value {
        let root = index_at(&self.document.scenes[0]["nodes"][0]).and_then(|root| self.document.nodes.get(root));
        root.cloned().unwrap_or_default()
    }

    fn origin(&self) -> DVec3 {
        DVec3::deserialize(&self.root()["translation"]).unwrap_or_default()
    }

    /// An LOD's primitive is the one that has the same vertices.
    fn lods(&mut self, node: usize, primitive: usize) -> Result<Variant> {
        let Self { document, buffers, .. } = self;
        let node = item(&document.nodes, node, "node")?;
        let mesh_of = |node: &Value| item(&document.meshes, index_at(&node["mesh"]).unwrap_or(usize::MAX), "mesh");
        let mut lods = VarDictionary::new();
        for id in node["extensions"]["MSFT_lod"]["ids"].as_array().into_iter().flatten().filter_map(index_at) {
            let full = item(&mesh_of(node)?.primitives, primitive, "primitive")?;
            let attributes = &full.attributes;
            let lod = item(&document.nodes, id, "node")?;
            let Some(own) = mesh_of(lod)?.primitives.iter().find(|it| it.attributes == *attributes) else { continue };
            let indices = document.indices(own.indices, buffers)?;
            // An LOD may have saved its triangles in other primitives, and Godot refuses one that saves none.
            if indices.len() >= document.count(full.indices)? {
                continue;
            }
            let count = document.count(*attributes.get("POSITION").context("a mesh has no positions")?)?;
            ensure!(indices.iter().all(|&index| (index as usize) < count), "an index is out of range");
            lods.set(&f64::deserialize(&lod["extras"]["wpd"]["error"])?.to_variant(), &rewound(&indices));
        }
        Ok(lods.to_variant())
    }

    fn read_terrain(&mut self, mesh: usize, primitive: usize) -> Result<Variant> {
        let origin = self.origin();
        let Self { document, buffers, .. } = self;
        let primitive = item(&item(&document.meshes, mesh, "mesh")?.primitives, primitive, "primitive")?;
        let mut vectors = |name: &str| -> Result<Vec<[f32; 3]>> {
            let Some(&accessor) = primitive.attributes.get(name) else { return Ok(Vec::new()) };
            Ok(document.floats(accessor, buffers)?.0.as_chunks().0.to_vec())
        };
        let sides = Option::deserialize(&primitive.extras["wpd"]["sides"])?.unwrap_or_default();
        Ok(WpdTerrain::of_baked(Terrain::new(origin.into(), vectors("POSITION")?, vectors(MORPH)?, sides)?))
    }
}

fn instance_of_node(node: &Value) -> Result<Instance> {
    let scale = Vec3::deserialize(&node["scale"])?;
    let rotation = Quat::deserialize(&node["rotation"])?;
    let translation = Vec3::deserialize(&node["translation"])?;
    let transform = Affine3A::from_scale_rotation_translation(scale, rotation, translation);
    let fields = node["extras"]["wpd"].as_object().into_iter().flatten();
    let rows =
        fields.filter(|(name, _)| name.starts_with('_')).filter_map(|(_, row)| Vec::<f32>::deserialize(row).ok());
    Ok(Instance { transform, data: rows.flatten().collect() })
}

#[godot_api]
impl WpdModel {
    /// Gives one of these, or the cause of its failure, as the other functions do too.
    #[func]
    fn open(path: GString, hash: GString) -> Variant {
        let path = path.to_string();
        let hash = hash.to_string();
        let parsed = files::read_with_hash(&path, &hash).and_then(|bytes| glb::parse(&path, &bytes));
        or_cause(parsed.map(|(document, buffers)| Gd::from_object(Self { path, hash, document, buffers }).to_variant()))
    }

    /// A mesh that is not instanced is a batch of one.
    #[func]
    fn batches(&mut self) -> Variant {
        let origin = self.origin();
        let batches: Result<VarArray> = children(&self.root()).map(|node| self.batch(node, origin)).collect();
        or_cause(batches.map(|batches| batches.to_variant()))
    }

    #[func]
    fn surface_arrays(&mut self, mesh: u32, primitive: u32) -> Variant {
        or_cause(self.arrays(mesh as usize, primitive as usize))
    }

    /// It has each LOD's indices by its error, as `ArrayMesh.add_surface_from_arrays` takes them.
    #[func]
    fn surface_lods(&mut self, node: u32, primitive: u32) -> Variant {
        or_cause(self.lods(node as usize, primitive as usize))
    }

    #[func]
    fn terrain(&mut self, mesh: u32, primitive: u32) -> Variant {
        or_cause(self.read_terrain(mesh as usize, primitive as usize))
    }
}
