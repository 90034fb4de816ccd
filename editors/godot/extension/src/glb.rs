//! Reads the part of glTF that an export writes. Godot's own reader would load each shared file once for every model.

use std::collections::btree_map::{BTreeMap, Entry};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Document {
    pub(crate) nodes: Vec<Value>,
    pub(crate) scenes: Value,
    pub(crate) meshes: Vec<Mesh>,
    pub(crate) materials: Vec<Value>,
    pub(crate) textures: Value,
    pub(crate) samplers: Value,
    pub(crate) images: Value,
    accessors: Vec<Accessor>,
    buffer_views: Vec<BufferView>,
    buffers: Vec<Buffer>,
}

#[derive(Deserialize)]
pub(crate) struct Mesh {
    #[serde(default)]
    pub(crate) name: String,
    pub(crate) primitives: Vec<Primitive>,
}

#[derive(Deserialize)]
pub(crate) struct Primitive {
    pub(crate) attributes: BTreeMap<String, usize>,
    pub(crate) indices: usize,
    pub(crate) material: usize,
    #[serde(default)]
    pub(crate) extras: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Accessor {
    buffer_view: usize,
    component_type: u32,
    count: usize,
    r#type: String,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Span {
    #[serde(skip_serializing)]
    buffer: usize,
    byte_offset: usize,
    byte_length: usize,
    byte_stride: Option<usize>,
}

#[derive(Deserialize)]
struct BufferView {
    #[serde(flatten)]
    plain: Span,
    extensions: Option<ViewExtensions>,
}

#[derive(Deserialize)]
struct ViewExtensions {
    #[serde(rename = "EXT_meshopt_compression")]
    compressed: Span,
}

#[derive(Deserialize)]
struct Buffer {
    uri: Option<String>,
}

const BYTE: u32 = 5120;
const UNSIGNED_SHORT: u32 = 5123;
const UNSIGNED_INT: u32 = 5125;
const FLOAT: u32 = 5126;

pub(crate) fn item<'a, T>(list: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    list.get(index).with_context(|| format!("it has no {what} {index}"))
}

/// The bytes of a model's buffers. One in a file of its own is read when it is first needed.
pub(crate) struct Buffers {
    path: String,
    own: Vec<u8>,
    shared: BTreeMap<String, Vec<u8>>,
}

pub(crate) fn parse(path: &str, bytes: &[u8]) -> Result<(Document, Buffers)> {
    let chunk = |at: usize| {
        let length = u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize;
        bytes.get(at + 8..)?.get(..length)
    };
    let json = chunk(12).filter(|_| bytes.starts_with(b"glTF")).context("it is no GLB file")?;
    let own = chunk(20 + json.len()).unwrap_or_default().to_vec();
    Ok((serde_json::from_slice(json)?, Buffers { path: path.into(), own, shared: BTreeMap::new() }))
}

impl Buffers {
    fn get(&mut self, uri: Option<&str>) -> Result<&[u8]> {
        let Some(uri) = uri else { return Ok(&self.own) };
        Ok(match self.shared.entry(uri.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(files::read(&files::beside(&self.path, uri))?),
        })
    }
}

impl Document {
    /// Gives the accessor, where its bytes are stored, and whether they are compressed.
    fn locate(&self, accessor: usize) -> Result<(&Accessor, Span, bool)> {
        let accessor = item(&self.accessors, accessor, "accessor")?;
        let view = item(&self.buffer_views, accessor.buffer_view, "buffer view")?;
        let compressed = view.extensions.as_ref().map(|extensions| extensions.compressed);
        Ok((accessor, compressed.unwrap_or(view.plain), compressed.is_some()))
    }

    fn uri_of(&self, span: Span) -> Result<Option<&str>> {
        Ok(item(&self.buffers, span.buffer, "buffer")?.uri.as_deref())
    }

    fn stored<'a>(&self, span: Span, buffers: &'a mut Buffers) -> Result<&'a [u8]> {
        let uri = self.uri_of(span)?;
        let bytes = buffers.get(uri)?.get(span.byte_offset..).and_then(|rest| rest.get(..span.byte_length));
        bytes.with_context(|| format!("{} is cut short", uri.unwrap_or("it")))
    }

    /// It is equal for the same triangles in any model, since shared buffers are named by their content.
    pub(crate) fn key_of(&self, primitive: &Primitive, model_hash: &str) -> Result<String> {
        let (_, span, _) = self.locate(primitive.indices)?;
        Ok(files::key_of(&(self.uri_of(span)?.unwrap_or(model_hash), span)))
    }

    pub(crate) fn count(&self, accessor: usize) -> Result<usize> {
        Ok(self.locate(accessor)?.0.count)
    }

    pub(crate) fn indices(&self, accessor: usize, buffers: &mut Buffers) -> Result<Vec<u32>> {
        let (accessor, span, is_compressed) = self.locate(accessor)?;
        let bytes = self.stored(span, buffers)?;
        ensure!(accessor.count % 3 == 0, "its indices are no whole triangles");
        Ok(match accessor.component_type {
            _ if is_compressed => meshopt::decode_index_buffer(bytes, accessor.count).map_err(undecodable)?,
            UNSIGNED_SHORT => bytemuck::pod_collect_to_vec::<u8, u16>(bytes).into_iter().map(u32::from).collect(),
            UNSIGNED_INT => bytemuck::pod_collect_to_vec(bytes),
            other => bail!("it has indices of type {other}"),
        })
    }

    /// Gives the values, and how many belong to each element. An export's integers are all normalised.
    pub(crate) fn floats(&self, accessor: usize, buffers: &mut Buffers) -> Result<(Vec<f32>, usize)> {
        let (accessor, span, is_compressed) = self.locate(accessor)?;
        let width = ["SCALAR", "VEC2", "VEC3", "VEC4"].iter().position(|it| *it == accessor.r#type);
        let width = 1 + width.with_context(|| format!("it has an accessor of type {}", accessor.r#type))?;
        let (size, read): (usize, fn(&[u8]) -> f32) = match accessor.component_type {
            BYTE => (1, |it| (f32::from(it[0].cast_signed()) / 127.0).max(-1.0)),
            UNSIGNED_SHORT => (2, |it| f32::from(bytemuck::pod_read_unaligned::<u16>(it)) / 65535.0),
            FLOAT => (4, bytemuck::pod_read_unaligned),
            other => bail!("it has values of type {other}"),
        };
        let stride = span.byte_stride.unwrap_or(size * width);
        let stored = self.stored(span, buffers)?;
        let unpacked = is_compressed.then(|| decompress(stored, accessor.count, stride)).transpose()?;
        let bytes = unpacked.as_deref().unwrap_or(stored);
        ensure!(stride >= size * width && bytes.len() / stride == accessor.count, "an accessor does not fit its view");
        let elements = bytes.chunks_exact(stride);
        Ok((elements.flat_map(|element| element.chunks_exact(size).take(width).map(read)).collect(), width))
    }
}

fn undecodable(error: meshopt::Error) -> anyhow::Error {
    anyhow!("a compressed mesh is damaged: {error}")
}

fn decompress(bytes: &[u8], count: usize, stride: usize) -> Result<Vec<u8>> {
    fn words<const WORDS: usize>(bytes: &[u8], count: usize) -> Result<Vec<u8>>
    where
        [u32; WORDS]: Default,
    {
        let elements = meshopt::decode_vertex_buffer::<[u32; WORDS]>(bytes, count).map_err(undecodable)?;
        Ok(bytemuck::cast_slice(elements.as_flattened()).to_vec())
    }
    match stride {
        4 => words::<1>(bytes, count),
        8 => words::<2>(bytes, count),
        12 => words::<3>(bytes, count),
        16 => words::<4>(bytes, count),
        other => bail!("it has compressed elements of {other} bytes"),
    }
}
