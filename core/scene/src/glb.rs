//! The part of glTF that wpd writes, as types. The baker fills them, and an export changes them.
//!
//! They are not the `gltf` crate's, which has no room for a translation in double precision.

use std::collections::{BTreeMap, BTreeSet};

use glam::{DQuat, DVec3, Vec2, Vec3};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Bounds};
use wpd_streaming::{ClusterHierarchy, TileSide};

use crate::BufferLayout;

pub const INSTANCING: &str = "EXT_mesh_gpu_instancing";
pub const SPECULAR: &str = "KHR_materials_specular";
/// This attribute leads from a landscape's vertex to its place on the next level.
pub const MORPH: &str = "_MORPH";
pub const BYTE: u32 = 5120;
pub const UNSIGNED_SHORT: u32 = 5123;
const UNSIGNED_INT: u32 = 5125;
pub(crate) const FLOAT: u32 = 5126;
pub(crate) const VERTEX_BUFFER: u32 = 34962;
const INDEX_BUFFER: u32 = 34963;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The fields after a `;` are left out where they are empty.
macro_rules! objects {
    ($($name:ident { $($field:ident: $kind:ty),* $(; $($optional:ident $(as $key:literal)?: $optional_kind:ty),*)? })*) => {$(
        #[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $(pub $field: $kind,)*
            $($(#[serde(default, skip_serializing_if = "is_default" $(, rename = $key)?)] pub $optional: $optional_kind,)*)?
        }
    )*};
}

objects! {
    Document {
        asset: Asset, scene: usize, scenes: Vec<Scene>;
        extensions_used: Vec<String>, extensions_required: Vec<String>, nodes: Vec<Node>, meshes: Vec<Mesh>,
        materials: Vec<Material>, textures: Vec<Texture>, samplers: Vec<Sampler>, images: Vec<Image>,
        accessors: Vec<Accessor>, buffer_views: Vec<BufferView>, buffers: Vec<Buffer>
    }
    Asset { version: String, generator: String }
    Scene { nodes: Vec<usize> }
    Node {
        ; name: String, mesh: Option<usize>, children: Vec<usize>, translation: Option<DVec3>, rotation: Option<DQuat>,
        scale: Option<DVec3>, extensions: NodeExtensions, extras: Option<Extras<NodeExtras>>
    }
    NodeExtensions { ; instancing as "EXT_mesh_gpu_instancing": Option<Instancing>, lods as "MSFT_lod": Option<NodeLods> }
    NodeLods { ids: Vec<usize> }
    Instancing { attributes: BTreeMap<String, usize> }
    Mesh { primitives: Vec<Primitive>; name: String }
    Primitive { attributes: BTreeMap<String, usize>, indices: usize, material: usize; extras: Option<Extras<PrimitiveExtras>> }
    PrimitiveExtras { ; clusters: Option<ClusterHierarchy>, coarse_indices as "coarse_indices": Option<usize>, sides: Vec<TileSide> }
    Accessor {
        buffer_view: usize, component_type: u32, count: usize, r#type: String;
        normalized: bool, min: Option<Vec3>, max: Option<Vec3>
    }
    BufferView {
        buffer: usize, byte_offset: usize, byte_length: usize;
        byte_stride: Option<usize>, target: Option<u32>, extensions: ViewExtensions
    }
    ViewExtensions { ; meshopt as "EXT_meshopt_compression": Option<MeshoptView> }
    MeshoptView { buffer: usize, byte_offset: usize, byte_length: usize, byte_stride: usize, count: usize, mode: String }
    Buffer { byte_length: usize; uri: Option<String>, extensions: BufferExtensions }
    BufferExtensions { ; meshopt as "EXT_meshopt_compression": Option<MeshoptBuffer> }
    MeshoptBuffer { fallback: bool }
    Material {
        pbr_metallic_roughness: Pbr, emissive_factor: [f32; 3], double_sided: bool;
        name: String, alpha_mode: Option<String>, alpha_cutoff: Option<f32>, normal_texture: Option<TextureInfo>,
        occlusion_texture: Option<TextureInfo>, emissive_texture: Option<TextureInfo>,
        extensions: BTreeMap<String, BTreeMap<String, ExtensionField>>, extras: Option<Extras<MaterialExtras>>
    }
    Pbr {
        base_color_factor: [f32; 4], metallic_factor: f32, roughness_factor: f32;
        base_color_texture: Option<TextureInfo>, metallic_roughness_texture: Option<TextureInfo>
    }
    TextureInfo { index: usize, tex_coord: usize; scale: Option<f32>, strength: Option<f32>, extensions: TextureExtensions }
    TextureExtensions { ; transform as "KHR_texture_transform": Option<TextureTransform> }
    TextureTransform { offset: Vec2, rotation: f32, scale: Vec2 }
    Texture { source: usize, sampler: usize }
    Sampler { mag_filter: u32, min_filter: u32, wrap_s: u32, wrap_t: u32 }
    Image { uri: String; mime_type: String, extras: Option<Extras<ImageExtras>> }
    ImageExtras { ktx2: String }
}

/// A whole file.
pub struct Glb {
    pub document: Document,
    /// It is the file's own buffer.
    pub binary: Vec<u8>,
}

/// A material's extensions are passed on whether or not wpd knows them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ExtensionField {
    Texture(TextureInfo),
    Factor(serde_json::Value),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Extras<T> {
    pub wpd: T,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MaterialExtras {
    pub unreal_mrs_texture: TextureInfo,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum NodeExtras {
    Batch(BatchExtras),
    /// A baked landscape has a digest of its tiles, so that the file changes with any detail that they have.
    Landscape {
        landscape: String,
    },
    /// A lower LOD strays by at most so many metres from the full detail.
    Lod {
        error: f32,
    },
    Instance {
        actor: Option<String>,
        #[serde(flatten)]
        data: BTreeMap<String, Vec<f32>>,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BatchExtras {
    /// The batch's fingerprint.
    pub batch: String,
    pub cast_shadow: bool,
    pub bounds: Bounds,
    /// Each run has an actor's GUID, a count, and the number of the first among all that actor's instances.
    pub actors: Vec<(Option<String>, usize, usize)>,
}

/// Adds the value to the list unless it is there.
pub fn index_of<T: PartialEq>(list: &mut Vec<T>, value: T) -> usize {
    let index = list.iter().position(|known| *known == value).unwrap_or(list.len());
    if index == list.len() {
        list.push(value);
    }
    index
}

impl BufferView {
    pub(crate) fn new(buffer: usize, byte_offset: usize, byte_length: usize, target: Option<u32>) -> Self {
        Self { buffer, byte_offset, byte_length, target, ..Self::default() }
    }
}

impl Material {
    /// Each comes with the name of its field.
    pub fn textures(&self) -> impl Iterator<Item = (&str, &TextureInfo)> {
        let of_extensions = self.extensions.values().flatten().filter_map(|(name, field)| match field {
            ExtensionField::Texture(info) => Some((name.as_str(), info)),
            ExtensionField::Factor(_) => None,
        });
        let own = [
            ("emissiveTexture", &self.emissive_texture),
            ("normalTexture", &self.normal_texture),
            ("occlusionTexture", &self.occlusion_texture),
            ("baseColorTexture", &self.pbr_metallic_roughness.base_color_texture),
            ("metallicRoughnessTexture", &self.pbr_metallic_roughness.metallic_roughness_texture),
        ];
        own.into_iter().filter_map(|(name, info)| Some((name, info.as_ref()?))).chain(of_extensions)
    }
}

impl Document {
    /// The accessor must be in the file's own buffer.
    pub fn bytes_of<'a>(&self, accessor: usize, binary: &'a [u8]) -> &'a [u8] {
        let view = &self.buffer_views[self.accessors[accessor].buffer_view];
        &binary[view.byte_offset..][..view.byte_length]
    }

    /// The translation of the root node.
    pub fn origin(&self) -> DVec3 {
        self.nodes[self.scenes[0].nodes[0]].translation.unwrap_or_default()
    }

    /// Returns the number of the node, which draws the mesh.
    pub fn add_mesh_node(&mut self, mesh: Mesh, node: Node) -> usize {
        self.nodes.push(Node { mesh: Some(self.meshes.len()), ..node });
        self.meshes.push(mesh);
        self.nodes.len() - 1
    }

    /// Returns the number of the accessor, which has the view to itself.
    pub fn add_accessor(&mut self, view: BufferView, accessor: Accessor) -> usize {
        self.accessors.push(Accessor { buffer_view: self.buffer_views.len(), ..accessor });
        self.buffer_views.push(view);
        self.accessors.len() - 1
    }

    /// It is for `count` indices that lie in a buffer already.
    pub(crate) fn add_index_accessor(&mut self, buffer: usize, offset: usize, count: usize, vertices: usize) -> usize {
        let is_short = BufferLayout::has_short_indices(vertices);
        let length = count * if is_short { 2 } else { 4 };
        let component_type = if is_short { UNSIGNED_SHORT } else { UNSIGNED_INT };
        let accessor = Accessor { component_type, count, r#type: "SCALAR".into(), ..Accessor::default() };
        self.add_accessor(BufferView::new(buffer, offset, length, Some(INDEX_BUFFER)), accessor)
    }

    /// Appends them to the file's own buffer, and returns their accessor.
    pub fn add_indices(&mut self, indices: &[u32], vertex_count: usize, binary: &mut Vec<u8>) -> usize {
        let offset = binary.len();
        let size = if BufferLayout::has_short_indices(vertex_count) { 2 } else { 4 };
        indices.iter().for_each(|index| binary.extend(&index.to_le_bytes()[..size]));
        binary.resize(binary.len().next_multiple_of(4), 0);
        self.add_index_accessor(0, offset, indices.len(), vertex_count)
    }

    /// The accessor must be in the file's own buffer.
    pub fn indices(&self, accessor: usize, binary: &[u8]) -> Vec<u32> {
        let bytes = self.bytes_of(accessor, binary);
        match self.accessors[accessor].component_type {
            UNSIGNED_SHORT => bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair).into()).collect(),
            _ => bytemuck::pod_collect_to_vec(bytes),
        }
    }

    /// Lists the extension both as used and as required, or as neither.
    pub fn require_extension(&mut self, name: &str, is_required: bool) {
        for list in [&mut self.extensions_used, &mut self.extensions_required] {
            list.retain(|known| known != name);
            list.extend(is_required.then(|| name.to_owned()));
        }
    }

    /// `name_of` takes the numbers of a mesh and of its primitive. Equal materials that get different names become several.
    pub fn name_materials(&mut self, name_of: impl Fn(usize, usize) -> String) {
        let mut named = IndexSet::new();
        for (mesh_number, mesh) in self.meshes.iter_mut().enumerate() {
            for (number, primitive) in mesh.primitives.iter_mut().enumerate() {
                primitive.material = named.insert_full((name_of(mesh_number, number), primitive.material)).0;
            }
        }
        self.materials =
            named.into_iter().map(|(name, old)| Material { name, ..self.materials[old].clone() }).collect();
    }

    /// The other blobs that an artifact refers to.
    pub fn references(&self) -> BTreeSet<Blob> {
        let buffers = self.buffers.iter().filter_map(|buffer| buffer.uri.as_ref());
        buffers.chain(self.images.iter().map(|image| &image.uri)).filter_map(|uri| Blob::from_name(uri)).collect()
    }
}

impl Glb {
    pub fn to_bytes(&self) -> Vec<u8> {
        // As a value, its keys are sorted and its floats are exact in double precision too.
        let json = serde_json::to_value(&self.document).expect("its keys are strings");
        container(json.to_string().into_bytes(), &self.binary)
    }
}

/// A GLB file of these two chunks.
pub fn container(mut json: Vec<u8>, binary: &[u8]) -> Vec<u8> {
    json.resize(json.len().next_multiple_of(4), b' ');
    let mut file = Vec::with_capacity(28 + json.len() + binary.len());
    file.extend_from_slice(b"glTF\x02\0\0\0\0\0\0\0");
    for (tag, chunk) in [(b"JSON", &json[..]), (b"BIN\0", binary)].into_iter().filter(|(_, chunk)| !chunk.is_empty()) {
        file.extend_from_slice(&(chunk.len() as u32).to_le_bytes());
        file.extend_from_slice(tag);
        file.extend_from_slice(chunk);
    }
    let length = file.len() as u32;
    file[8..12].copy_from_slice(&length.to_le_bytes());
    file
}
