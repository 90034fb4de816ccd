//! Writes a model's buffers again with only the arrays that it still uses, quantized and compressed if asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use glam::Vec3;
use rustc_hash::FxHashMap;
use wpd_bake::box_around;
use wpd_base::{Digest, Weigh};
use wpd_scene::glb::{Accessor, BYTE, Buffer, BufferView, Document, MORPH, MeshoptBuffer, MeshoptView, UNSIGNED_SHORT};

use super::folder::{SharedFiles, blob_at};

#[derive(Clone, PartialEq)]
enum ArrayUse {
    Indices,
    /// Their triangles must keep their order.
    ClusterIndices,
    /// It has the attribute's name.
    Vertices(String),
    Instances,
}

impl ArrayUse {
    fn is_indices(&self) -> bool {
        matches!(self, Self::Indices | Self::ClusterIndices)
    }
}

/// Each has a view to itself, without gaps.
#[derive(Clone)]
struct Array {
    role: ArrayUse,
    accessor: Accessor,
    view: BufferView,
}

#[derive(Default)]
struct PackedBuffer {
    bytes: Vec<u8>,
    /// What the bytes unpack to, if they are compressed.
    unpacked_length: usize,
    /// Their indices of views and buffers are yet to be set.
    arrays: Vec<Array>,
}

impl Weigh for PackedBuffer {
    fn weight(&self) -> usize {
        self.bytes.len() + self.arrays.len() * 1024
    }
}

/// Gives each reference to an accessor, with its role.
fn uses(document: &mut Document) -> impl Iterator<Item = (ArrayUse, &mut usize)> {
    let of_meshes = document.meshes.iter_mut().flat_map(|mesh| &mut mesh.primitives).flat_map(|primitive| {
        let attributes = primitive.attributes.iter_mut().map(|(name, it)| (ArrayUse::Vertices(name.clone()), it));
        let extras = primitive.extras.as_mut().map(|extras| &mut extras.wpd).filter(|extras| extras.clusters.is_some());
        let role = if extras.is_some() { ArrayUse::ClusterIndices } else { ArrayUse::Indices };
        let coarse = extras.and_then(|extras| extras.coarse_indices.as_mut());
        attributes.chain([&mut primitive.indices].into_iter().chain(coarse).map(move |it| (role.clone(), it)))
    });
    let batches = document.nodes.iter_mut().filter_map(|node| node.extensions.instancing.as_mut());
    of_meshes.chain(batches.flat_map(|it| it.attributes.values_mut()).map(|it| (ArrayUse::Instances, it)))
}

/// Returns the model's own binary chunk. Meshes that models share stay shared.
pub(super) fn repack(document: &mut Document, binary: &[u8], shared: &mut SharedFiles) -> Result<Vec<u8>> {
    let library = shared.library;
    let compress = shared.options.compress;
    let accessors = std::mem::take(&mut document.accessors);
    let views = std::mem::take(&mut document.buffer_views);
    let buffers = std::mem::take(&mut document.buffers);
    let view_of = |accessor: usize| &views[accessors[accessor].buffer_view];
    let mut used: BTreeMap<usize, BTreeMap<usize, Array>> = BTreeMap::new();
    for (role, &mut index) in uses(document) {
        let view = view_of(index).clone();
        let arrays = used.entry(view.buffer).or_default();
        arrays.insert(view.byte_offset, Array { role, accessor: accessors[index].clone(), view });
    }

    let mut own = Vec::new();
    let mut new_index = FxHashMap::default();
    for (&source, arrays) in &used {
        let (packed, uri) = match buffers[source].uri.as_deref().map(blob_at).transpose()? {
            None => (Arc::new(pack(arrays, binary, compress)?), None),
            Some(blob) => {
                let key = Digest::of(&(super::VERSION, blob, compress, arrays.keys().collect::<Vec<_>>()));
                let packed = library.memory.get_or_make(key, || pack(arrays, &library.store.read(blob)?, compress))?;
                let uri = shared.add("meshes", key, "bin", || Ok(packed.bytes.clone()))?;
                (packed, Some(uri))
            }
        };
        if uri.is_none() {
            own.clone_from(&packed.bytes);
        }
        let stored = document.buffers.len();
        document.buffers.push(Buffer { byte_length: packed.bytes.len(), uri, ..Buffer::default() });
        if compress {
            let fallback =
                document.buffers.push_mut(Buffer { byte_length: packed.unpacked_length, ..Buffer::default() });
            fallback.extensions.meshopt = Some(MeshoptBuffer { fallback: true });
        }
        for (&offset, Array { accessor, mut view, .. }) in arrays.keys().zip(packed.arrays.clone()) {
            view.buffer = stored + usize::from(compress);
            view.extensions.meshopt.iter_mut().for_each(|compressed| compressed.buffer = stored);
            let index = document.add_accessor(view, accessor);
            new_index.insert((source, offset), index);
        }
    }
    for (_, index) in uses(document) {
        *index = new_index[&(view_of(*index).buffer, view_of(*index).byte_offset)];
    }
    for name in ["EXT_meshopt_compression", "KHR_mesh_quantization"] {
        document.require_extension(name, compress && !used.is_empty());
    }
    Ok(own)
}

fn pack(arrays: &BTreeMap<usize, Array>, source: &[u8], compress: bool) -> Result<PackedBuffer> {
    let mut packed = PackedBuffer::default();
    for Array { role, mut accessor, mut view } in arrays.values().cloned() {
        let mut bytes = source[view.byte_offset..][..view.byte_length].to_vec();
        view.byte_offset = packed.bytes.len();
        if compress {
            bytes = quantize(&role, &mut accessor, bytes);
            let stride = bytes.len() / accessor.count;
            view.byte_offset = packed.unpacked_length;
            view.byte_length = bytes.len();
            view.byte_stride = matches!(role, ArrayUse::Vertices(_)).then_some(stride);
            packed.unpacked_length += bytes.len().next_multiple_of(4);
            bytes = encode(&role, stride, &bytes).map_err(|error| anyhow!("cannot compress a mesh: {error}"))?;
            view.extensions.meshopt = Some(MeshoptView {
                buffer: 0,
                byte_offset: packed.bytes.len(),
                byte_length: bytes.len(),
                byte_stride: stride,
                count: accessor.count,
                mode: if role.is_indices() { "TRIANGLES" } else { "ATTRIBUTES" }.into(),
            });
        }
        packed.bytes.extend(bytes);
        packed.bytes.resize(packed.bytes.len().next_multiple_of(4), 0);
        packed.arrays.push(Array { role, accessor, view });
    }
    Ok(packed)
}

fn quantize(role: &ArrayUse, accessor: &mut Accessor, bytes: Vec<u8>) -> Vec<u8> {
    let (ArrayUse::Vertices(name), false) = (role, accessor.component_type == UNSIGNED_SHORT) else { return bytes };
    let floats: Vec<f32> = bytemuck::pod_collect_to_vec(&bytes);
    let signed = |value: &f32| meshopt::quantize_snorm(*value, 8) as u8;
    let unsigned = |value: &f32| (meshopt::quantize_unorm(*value, 16) as u16).to_le_bytes();
    let is_unit = |value: &f32| (0.0..=1.0).contains(value);
    let (kind, bytes) = match name.as_str() {
        "POSITION" => return snap(accessor, bytemuck::cast_slice(&floats)),
        MORPH => return bytes,
        "NORMAL" => (BYTE, floats.chunks(3).flat_map(|normal| normal.iter().map(signed).chain([0])).collect()),
        "TANGENT" => (BYTE, floats.iter().map(signed).collect()),
        _ if floats.iter().all(is_unit) => (UNSIGNED_SHORT, floats.iter().flat_map(unsigned).collect()),
        _ => return bytes,
    };
    accessor.component_type = kind;
    accessor.normalized = true;
    bytes
}

/// Rounds to 16 bits across the mesh, but keeps floats, whose zero bits compress away. Integers would need a transform to
/// undo them, in every node and instance.
fn snap(accessor: &mut Accessor, positions: &[Vec3]) -> Vec<u8> {
    let (min, max) = box_around(positions.iter().copied());
    let step = f32::from_bits(((max - min).max_element() / 32_768.0).max(1e-9).to_bits() & 0x7F80_0000);
    let snapped: Vec<Vec3> = positions.iter().map(|&at| (at / step).round() * step).collect();
    let (min, max) = box_around(snapped.iter().copied());
    accessor.min = Some(min);
    accessor.max = Some(max);
    bytemuck::cast_slice(&snapped).to_vec()
}

fn encode(role: &ArrayUse, stride: usize, bytes: &[u8]) -> meshopt::Result<Vec<u8>> {
    // The extension allows only the first version of the vertex codec.
    fn vertices<const STRIDE: usize>(bytes: &[u8]) -> meshopt::Result<Vec<u8>> {
        meshopt::encode_vertex_buffer_level(bytes.as_chunks::<STRIDE>().0, 2, Some(0))
    }
    if role.is_indices() {
        let index = |bytes: &[u8]| bytes.iter().rev().fold(0, |index, &byte| index << 8 | u32::from(byte));
        let mut indices: Vec<u32> = bytes.chunks(stride).map(index).collect();
        let count = indices.iter().max().map_or(0, |&last| last as usize + 1);
        if *role == ArrayUse::Indices {
            meshopt::optimize_vertex_cache_in_place(&mut indices, count);
        }
        return meshopt::encode_index_buffer(&indices, count);
    }
    match stride {
        4 => vertices::<4>(bytes),
        8 => vertices::<8>(bytes),
        12 => vertices::<12>(bytes),
        _ => vertices::<16>(bytes),
    }
}
