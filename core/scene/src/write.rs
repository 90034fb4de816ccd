//! Writes GLB files whose images, and whose shared buffers, are other blobs.

use std::collections::{BTreeMap, BTreeSet};

use glam::{DVec3, Quat, Vec2, Vec3};
use indexmap::IndexSet;
use wpd_base::{Blob, Digest};
use wpd_streaming::{ClusterHierarchy, TileSide};

use crate::glb::{
    self, Accessor, BatchExtras, BufferView, ExtensionField, Extras, Glb, INSTANCING, Node, NodeExtras,
    PrimitiveExtras, SPECULAR, TextureInfo, VERTEX_BUFFER, index_of,
};
use crate::{AlphaMode, BufferLayout, Material, Model, Primitive, Texture, TextureSlot, UvFormat, Wrap};

/// What lets a renderer draw a primitive at other than its full detail.
pub enum Detail {
    Clusters {
        hierarchy: ClusterHierarchy,
        coarse_indices: Vec<u32>,
    },
    Landscape {
        sides: Vec<TileSide>,
        /// Each vertex has its way to the next level. It is empty where there is none.
        displacements: Vec<Vec3>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instance {
    pub translation: Vec3,
    pub rotation: Quat,
    pub scale: Vec3,
}

/// Instances that one node draws.
pub struct Batch {
    pub instances: Vec<Instance>,
    /// The node itself then negates x, since viewers take the winding from the node and never from an instance.
    pub mirrored: bool,
    /// Further attributes: each one's name, and from one to four numbers for each instance.
    pub data: Vec<(String, Vec<f32>)>,
    pub extras: BatchExtras,
}

#[derive(Clone, Copy)]
pub struct NodeId(usize);

/// Buffer 0 is the file's own; it is dropped at the end if nothing was put in it.
#[derive(Default)]
pub struct GlbWriter {
    document: glb::Document,
    binary: Vec<u8>,
    shared_buffers: IndexSet<(Blob, usize)>,
    images: IndexSet<Blob>,
    textures: IndexSet<(usize, usize)>,
    materials: IndexSet<Digest>,
    extensions: BTreeSet<String>,
}

fn floats(count: usize, width: usize) -> Accessor {
    let kind = ["SCALAR", "VEC2", "VEC3", "VEC4"][width - 1];
    Accessor { component_type: glb::FLOAT, count, r#type: kind.into(), ..Accessor::default() }
}

impl GlbWriter {
    /// A node that draws primitives held in this file.
    pub fn add_primitives(&mut self, primitives: &[Primitive]) -> Option<NodeId> {
        self.add_primitives_with(primitives, Vec::new(), UvFormat::Float)
    }

    /// `details` has one for each primitive, or is empty.
    pub fn add_primitives_with(
        &mut self,
        primitives: &[Primitive],
        details: Vec<Detail>,
        uv_format: UvFormat,
    ) -> Option<NodeId> {
        let mut mesh = glb::Mesh::default();
        let mut details = details.into_iter();
        for Primitive { geometry, material } in primitives {
            let detail = details.next();
            if geometry.indices.is_empty() {
                continue;
            }
            let layout = geometry.write_to(&mut self.binary, uv_format);
            let written = mesh.primitives.push_mut(self.primitive(0, &layout, uv_format, material));
            if let Some(detail) = detail {
                self.add_detail(written, layout.vertex_count, detail);
            }
        }
        if mesh.primitives.is_empty() {
            return None;
        }
        Some(NodeId(self.document.add_mesh_node(mesh, Node::default())))
    }

    /// A node that draws a stored model at each instance.
    pub fn add_instances(&mut self, model: &Model, batch: Batch) -> NodeId {
        let Batch { instances, mirrored, data, extras } = batch;
        let buffer = 1 + self.shared_buffers.insert_full((model.buffer, model.buffer_length)).0;
        let mut mesh = glb::Mesh::default();
        for stored in &model.primitives {
            mesh.primitives.push(self.primitive(buffer, &stored.layout, UvFormat::Float, &stored.material));
        }
        let transforms: [(String, Vec<f32>); 3] = [
            ("TRANSLATION".into(), instances.iter().flat_map(|it| it.translation.to_array()).collect()),
            ("ROTATION".into(), instances.iter().flat_map(|it| it.rotation.to_array()).collect()),
            ("SCALE".into(), instances.iter().flat_map(|it| it.scale.to_array()).collect()),
        ];
        let mut attributes = BTreeMap::new();
        for (name, values) in transforms.into_iter().chain(data.into_iter().map(|(name, it)| (format!("_{name}"), it)))
        {
            attributes.insert(name, self.add_floats(&values, instances.len(), None));
        }
        self.extensions.insert(INSTANCING.into());
        self.document.extensions_required = vec![INSTANCING.into()];
        let scale = mirrored.then_some(DVec3::new(-1.0, 1.0, 1.0));
        let extensions = glb::NodeExtensions { instancing: Some(glb::Instancing { attributes }), lods: None };
        let extras = Some(Extras { wpd: NodeExtras::Batch(extras) });
        NodeId(self.document.add_mesh_node(mesh, Node { scale, extensions, extras, ..Node::default() }))
    }

    /// It is for a file of one mesh, each of whose primitives has a name. Nothing may be added afterwards.
    pub fn name_mesh(&mut self, name: &str, material_names: &[&str]) {
        self.document.meshes.iter_mut().for_each(|mesh| mesh.name = name.into());
        self.document.name_materials(|_, primitive| material_names[primitive].into());
    }

    /// It counts vertices, indices and instances, wherever they are stored.
    pub fn mesh_bytes(&self) -> usize {
        self.binary.len() + self.shared_buffers.iter().map(|(_, length)| length).sum::<usize>()
    }

    /// The blobs that the file refers to.
    pub fn references(&self) -> Vec<Blob> {
        self.shared_buffers.iter().map(|&(blob, _)| blob).chain(self.images.iter().copied()).collect()
    }

    /// The file, with `children` under a root node at `origin`. `uri` says how it finds each other blob.
    pub fn finish(mut self, origin: DVec3, children: &[NodeId], uri: impl Fn(Blob) -> String) -> Glb {
        let children = children.iter().map(|child| child.0).collect();
        self.document.nodes.push(Node { translation: Some(origin), children, ..Node::default() });
        let own = (!self.binary.is_empty()).then_some((None, self.binary.len()));
        let buffers =
            own.into_iter().chain(self.shared_buffers.iter().map(|&(blob, length)| (Some(uri(blob)), length)));
        let document = glb::Document {
            asset: glb::Asset { version: "2.0".into(), generator: "wpd".into() },
            scenes: vec![glb::Scene { nodes: vec![self.document.nodes.len() - 1] }],
            extensions_used: self.extensions.into_iter().collect(),
            textures: self.textures.iter().map(|&(source, sampler)| glb::Texture { source, sampler }).collect(),
            images: self.images.iter().map(|&blob| glb::Image { uri: uri(blob), ..Default::default() }).collect(),
            buffers: buffers.map(|(uri, byte_length)| glb::Buffer { uri, byte_length, ..Default::default() }).collect(),
            ..self.document
        };
        Glb { document, binary: self.binary }
    }

    fn add_detail(&mut self, primitive: &mut glb::Primitive, vertex_count: usize, detail: Detail) {
        let mut extras = PrimitiveExtras::default();
        match detail {
            Detail::Clusters { hierarchy, coarse_indices } => {
                extras.clusters = Some(hierarchy);
                if !coarse_indices.is_empty() {
                    extras.coarse_indices =
                        Some(self.document.add_indices(&coarse_indices, vertex_count, &mut self.binary));
                }
            }
            Detail::Landscape { sides, displacements } => {
                extras.sides = sides;
                if !displacements.is_empty() {
                    let values = bytemuck::cast_slice(&displacements);
                    let accessor = self.add_floats(values, vertex_count, Some(VERTEX_BUFFER));
                    primitive.attributes.insert(glb::MORPH.into(), accessor);
                }
            }
        }
        primitive.extras = Some(Extras { wpd: extras });
    }

    fn add_floats(&mut self, values: &[f32], count: usize, target: Option<u32>) -> usize {
        let view = BufferView::new(0, self.binary.len(), size_of_val(values), target);
        self.binary.extend_from_slice(bytemuck::cast_slice(values));
        self.document.add_accessor(view, floats(count, values.len() / count))
    }

    fn primitive(
        &mut self,
        buffer: usize,
        layout: &BufferLayout,
        uv_format: UvFormat,
        material: &Material,
    ) -> glb::Primitive {
        let mut attributes = BTreeMap::new();
        for (name, offset, width) in [
            ("POSITION", Some(layout.positions), 3),
            ("NORMAL", layout.normals, 3),
            ("TANGENT", layout.tangents, 4),
            ("TEXCOORD_0", layout.uvs[0], 2),
            ("TEXCOORD_1", layout.uvs[1], 2),
            ("COLOR_0", layout.colors, 4),
        ] {
            let Some(offset) = offset else { continue };
            let is_short = uv_format == UvFormat::Unorm16 && name.starts_with("TEXCOORD");
            let component_type = if is_short { glb::UNSIGNED_SHORT } else { glb::FLOAT };
            let min = (name == "POSITION").then_some(layout.min);
            let max = (name == "POSITION").then_some(layout.max);
            let plain = floats(layout.vertex_count, width);
            let accessor = Accessor { component_type, normalized: is_short, min, max, ..plain };
            let length = layout.vertex_count * width * if is_short { 2 } else { 4 };
            let view = BufferView::new(buffer, offset, length, Some(VERTEX_BUFFER));
            attributes.insert(name.into(), self.document.add_accessor(view, accessor));
        }
        let indices = self.document.add_index_accessor(buffer, layout.indices, layout.index_count, layout.vertex_count);
        glb::Primitive { attributes, indices, material: self.material(material), extras: None }
    }

    fn material(&mut self, material: &Material) -> usize {
        let (index, is_new) = self.materials.insert_full(Digest::of(material));
        if is_new {
            let described = self.describe_material(material);
            self.extensions.extend(described.extensions.keys().cloned());
            self.document.materials.push(described);
        }
        index
    }

    fn describe_material(&mut self, material: &Material) -> glb::Material {
        let strength = material.emissive.into_iter().fold(1.0, f32::max);
        let (alpha_mode, alpha_cutoff) = match material.alpha {
            AlphaMode::Opaque => (None, None),
            AlphaMode::Mask { cutoff } => (Some("MASK".into()), Some(cutoff)),
            AlphaMode::Blend => (Some("BLEND".into()), None),
        };
        let mut extensions: BTreeMap<String, BTreeMap<String, ExtensionField>> = BTreeMap::new();
        for extension in &material.extensions {
            let mut fields: BTreeMap<_, _> = serde_json::from_str(&extension.factors).unwrap_or_default();
            for (key, texture) in &extension.textures {
                fields.insert(key.clone(), ExtensionField::Texture(self.texture(texture)));
            }
            extensions.insert(extension.name.clone(), fields);
        }
        let infos = material.textures.map(|texture| Some(self.texture(&texture?)));
        let info = |slot: TextureSlot| infos[slot as usize].clone();
        let mut set =
            |name: &str, key: &str, field| extensions.entry(name.into()).or_default().insert(key.into(), field);
        if strength > 1.0 {
            set("KHR_materials_emissive_strength", "emissiveStrength", ExtensionField::Factor(strength.into()));
        }
        if material.specular != 1.0 {
            set(SPECULAR, "specularFactor", ExtensionField::Factor(material.specular.into()));
        }
        if let Some(info) = info(TextureSlot::Specular) {
            set(SPECULAR, "specularTexture", ExtensionField::Texture(info));
        }
        if material.unlit {
            extensions = [("KHR_materials_unlit".into(), BTreeMap::new())].into();
        }
        glb::Material {
            pbr_metallic_roughness: glb::Pbr {
                base_color_factor: material.base_color,
                metallic_factor: material.metallic,
                roughness_factor: material.roughness,
                base_color_texture: info(TextureSlot::BaseColor),
                metallic_roughness_texture: info(TextureSlot::MetallicRoughness),
            },
            normal_texture: info(TextureSlot::Normal)
                .map(|it| TextureInfo { scale: Some(material.normal_scale), ..it }),
            occlusion_texture: info(TextureSlot::Occlusion)
                .map(|it| TextureInfo { strength: Some(material.occlusion_strength), ..it }),
            emissive_texture: info(TextureSlot::Emissive),
            emissive_factor: material.emissive.map(|channel| channel / strength),
            double_sided: material.two_sided,
            alpha_mode,
            alpha_cutoff,
            extensions,
            ..Default::default()
        }
    }

    fn texture(&mut self, texture: &Texture) -> TextureInfo {
        let [wrap_s, wrap_t] = texture.sampler.wrap.map(|wrap| match wrap {
            Wrap::Repeat => 10497,
            Wrap::Clamp => 33071,
            Wrap::Mirror => 33648,
        });
        let mag_filter = if texture.sampler.nearest { 9728 } else { 9729 };
        let sampler =
            index_of(&mut self.document.samplers, glb::Sampler { mag_filter, min_filter: 9987, wrap_s, wrap_t });
        let source = self.images.insert_full(texture.image.blob).0;
        let index = self.textures.insert_full((source, sampler)).0;
        let mut info = TextureInfo { index, tex_coord: texture.uv_set, ..Default::default() };
        let Texture { offset, rotation, scale, .. } = *texture;
        if (offset, rotation, scale) != (Vec2::ZERO, 0.0, Vec2::ONE) {
            self.extensions.insert("KHR_texture_transform".into());
            info.extensions.transform = Some(glb::TextureTransform { offset, rotation, scale });
        }
        info
    }
}
