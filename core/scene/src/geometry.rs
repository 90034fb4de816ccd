//! Indexed triangles with their vertex attributes, and their layout in a glTF buffer.

use bytemuck::Pod;
use glam::{Affine3A, DAffine3, Mat3A, Vec2, Vec3, Vec3A};
use meshopt::VertexStream;
use serde::{Deserialize, Serialize};
use wpd_base::Bounds;
use wpd_base::parallel::join_passes;

/// Each attribute is either empty or has a value for every position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    pub positions: Vec<Vec3>,
    /// They are of unit length. Without them the faces are flat.
    pub normals: Vec<Vec3>,
    pub tangents: Vec<[f32; 4]>,
    pub uvs: [Vec<Vec2>; 2],
    pub colors: Vec<[f32; 4]>,
    pub indices: Vec<u32>,
}

/// It says where the arrays of one [`Geometry`] lie in a buffer, as byte offsets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferLayout {
    pub vertex_count: usize,
    pub index_count: usize,
    pub min: Vec3,
    pub max: Vec3,
    pub(crate) positions: usize,
    pub(crate) normals: Option<usize>,
    pub(crate) tangents: Option<usize>,
    pub(crate) uvs: [Option<usize>; 2],
    pub(crate) colors: Option<usize>,
    pub(crate) indices: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UvFormat {
    Float,
    /// It is for an atlas, whose UVs are from 0 to 1. It is part of core glTF.
    Unorm16,
}

/// How a transform turns directions. The results are not of unit length.
#[derive(Clone, Copy, Debug)]
pub struct Orientation {
    pub linear: Mat3A,
    pub for_normals: Mat3A,
    /// -1 where it mirrors, and otherwise 1.
    pub flip: f32,
}

impl Orientation {
    pub const IDENTITY: Self = Self { linear: Mat3A::IDENTITY, for_normals: Mat3A::IDENTITY, flip: 1.0 };

    pub fn of(transform: &Affine3A) -> Self {
        let linear = transform.matrix3;
        let axes = [linear.x_axis, linear.y_axis, linear.z_axis];
        let largest = axes.map(Vec3A::length).into_iter().fold(f32::MIN_POSITIVE, f32::max);
        // Cofactors rather than an inverse, so that a flattened copy keeps usable normals.
        let [x, y, z] = axes.map(|axis| axis / largest);
        let flip = if x.dot(y.cross(z)) < 0.0 { -1.0 } else { 1.0 };
        Self { linear, for_normals: Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y)) * flip, flip }
    }
}

impl Geometry {
    pub fn triangles(&self) -> &[[u32; 3]] {
        self.indices.as_chunks().0
    }

    /// Says which optional attributes it has. Only geometries that agree can be appended to each other.
    pub fn attributes(&self) -> [bool; 5] {
        [self.normals.len(), self.tangents.len(), self.uvs[0].len(), self.uvs[1].len(), self.colors.len()]
            .map(|n| n > 0)
    }

    /// It is empty, and has room to [append](Self::append) these.
    pub fn with_room_for(parts: &[&Self]) -> Self {
        fn room<T>(parts: &[&Geometry], values_of: impl Fn(&Geometry) -> &[T]) -> Vec<T> {
            Vec::with_capacity(parts.iter().map(|part| values_of(part).len()).sum())
        }
        Self {
            positions: room(parts, |it| &it.positions),
            normals: room(parts, |it| &it.normals),
            tangents: room(parts, |it| &it.tangents),
            uvs: [0, 1].map(|set| room(parts, |it| &it.uvs[set])),
            colors: room(parts, |it| &it.colors),
            indices: room(parts, |it| &it.indices),
        }
    }

    /// Adds a placed copy of `other`. A mirrored copy is rewound, so that it still faces outward.
    pub fn append(&mut self, other: &Self, transform: &DAffine3) {
        let place: Affine3A = transform.as_affine3a();
        let Orientation { linear, for_normals, flip } = Orientation::of(&place);
        let first = self.positions.len() as u32;

        let Self { positions, normals, tangents, uvs, colors, indices } = self;
        let add_shape = || {
            positions.extend(other.positions.iter().map(|&p| linear * p + Vec3::from(place.translation)));
            let first_index = indices.len();
            indices.extend(other.indices.iter().map(|index| index + first));
            if flip < 0.0 {
                indices[first_index..].as_chunks_mut().0.iter_mut().for_each(|[_, b, c]| std::mem::swap(b, c));
            }
        };
        let add_attributes = || {
            normals.extend(other.normals.iter().map(|&n| (for_normals * n).normalize_or(Vec3::Y)));
            tangents.extend(other.tangents.iter().map(|&[x, y, z, w]| {
                let tangent = (linear * Vec3::new(x, y, z)).normalize_or(Vec3::X);
                [tangent.x, tangent.y, tangent.z, w * flip]
            }));
            uvs.iter_mut().zip(&other.uvs).for_each(|(ours, theirs)| ours.extend(theirs));
            colors.extend(&other.colors);
        };
        join_passes(other.byte_size(), add_shape, add_attributes);
    }

    /// The triangles `indices`, with only the vertices that they use.
    pub fn subset(&self, indices: &[u32]) -> Self {
        let mut new_index = vec![u32::MAX; self.positions.len()];
        let mut used = Vec::with_capacity(self.positions.len().min(indices.len()));
        let indices = indices.iter().map(|&old| {
            let new = &mut new_index[old as usize];
            if *new == u32::MAX {
                *new = used.len() as u32;
                used.push(old);
            }
            *new
        });
        let indices = indices.collect();
        fn pick<T: Copy>(values: &[T], used: &[u32]) -> Vec<T> {
            if values.is_empty() { Vec::new() } else { used.iter().map(|&index| values[index as usize]).collect() }
        }
        let ((positions, tangents, colors), (normals, uvs)) = join_passes(
            used.len() * size_of::<[Vec3; 2]>(),
            || (pick(&self.positions, &used), pick(&self.tangents, &used), pick(&self.colors, &used)),
            || (pick(&self.normals, &used), self.uvs.each_ref().map(|uvs| pick(uvs, &used))),
        );
        Self { positions, normals, tangents, uvs, colors, indices }
    }

    /// The same triangles with equal vertices welded, in the order that suits a GPU's vertex cache and its fetches.
    pub fn optimised(&self) -> Self {
        let _span = tracing::info_span!("optimise mesh").entered();
        /// None for an absent attribute, since C++ reads `count` values.
        fn stream<T>(values: &[T], count: usize) -> Option<VertexStream<'_>> {
            (values.len() >= count).then(|| VertexStream::new(values.as_ptr()))
        }
        let count = self.positions.len();
        let vectors = [&self.positions, &self.normals].map(|values| stream(values, count));
        let quads = [&self.tangents, &self.colors].map(|values| stream(values, count));
        let uvs = self.uvs.each_ref().map(|values| stream(values, count));
        let streams: Vec<_> = [vectors, quads, uvs].into_iter().flatten().flatten().collect();
        // Vertices with the same bits in every attribute get one number.
        let (distinct, numbers) = meshopt::generate_vertex_remap_multi(count, &streams, None);
        let mut first = vec![0; distinct];
        (0..count as u32).rev().for_each(|index| first[numbers[index as usize] as usize] = index);
        let welded: Vec<u32> = self.indices.iter().map(|&index| first[numbers[index as usize] as usize]).collect();
        self.subset(&meshopt::optimize_vertex_cache(&welded, count))
    }

    pub fn byte_size(&self) -> usize {
        let floats = (self.positions.len() + self.normals.len()) * 3
            + (self.tangents.len() + self.colors.len()) * 4
            + (self.uvs[0].len() + self.uvs[1].len()) * 2;
        (floats + self.indices.len()) * 4
    }

    /// Only a layout of [`UvFormat::Float`] can be read back.
    pub(crate) fn write_to(&self, buffer: &mut Vec<u8>, uv_format: UvFormat) -> BufferLayout {
        fn push<T: Pod>(buffer: &mut Vec<u8>, values: &[T]) -> Option<usize> {
            let offset = buffer.len();
            buffer.extend_from_slice(bytemuck::cast_slice(values));
            buffer.resize(buffer.len().next_multiple_of(4), 0);
            (!values.is_empty()).then_some(offset)
        }
        buffer.reserve(self.byte_size());
        let indices = if BufferLayout::has_short_indices(self.positions.len()) {
            push(buffer, &self.indices.iter().map(|&index| index as u16).collect::<Vec<_>>())
        } else {
            push(buffer, &self.indices)
        };
        BufferLayout {
            vertex_count: self.positions.len(),
            index_count: self.indices.len(),
            min: self.positions.iter().fold(Vec3::MAX, |min, &p| min.min(p)),
            max: self.positions.iter().fold(Vec3::MIN, |max, &p| max.max(p)),
            indices: indices.unwrap_or(0),
            positions: push(buffer, &self.positions).unwrap_or(0),
            normals: push(buffer, &self.normals),
            tangents: push(buffer, &self.tangents),
            uvs: self.uvs.each_ref().map(|uvs| match uv_format {
                UvFormat::Float => push(buffer, uvs),
                UvFormat::Unorm16 => {
                    let short = |uv: &Vec2| uv.to_array().map(|value| crate::rounded(value, u16::MAX.into()) as u16);
                    push(buffer, &uvs.iter().map(short).collect::<Vec<_>>())
                }
            }),
            colors: push(buffer, &self.colors),
        }
    }
}

impl BufferLayout {
    /// glTF reserves the index 65,535.
    pub(crate) fn has_short_indices(vertex_count: usize) -> bool {
        vertex_count <= usize::from(u16::MAX)
    }

    pub fn has_colors(&self) -> bool {
        self.colors.is_some()
    }

    pub fn bounds(&self) -> Bounds {
        Bounds { min: self.min.as_dvec3(), max: self.max.as_dvec3() }
    }

    /// `buffer` must be the one that this layout was written into.
    pub(crate) fn read_from(&self, buffer: &[u8]) -> Geometry {
        fn take<T: Pod>(buffer: &[u8], offset: Option<usize>, count: usize) -> Vec<T> {
            offset.map_or_else(Vec::new, |at| bytemuck::pod_collect_to_vec(&buffer[at..at + count * size_of::<T>()]))
        }
        let count = self.vertex_count;
        let vertices = || Geometry {
            positions: take(buffer, Some(self.positions), count),
            normals: take(buffer, self.normals, count),
            tangents: take(buffer, self.tangents, count),
            uvs: self.uvs.map(|offset| take(buffer, offset, count)),
            colors: take(buffer, self.colors, count),
            indices: Vec::new(),
        };
        let indices = || match Self::has_short_indices(count) {
            true => take::<u16>(buffer, Some(self.indices), self.index_count).into_iter().map(u32::from).collect(),
            false => take(buffer, Some(self.indices), self.index_count),
        };
        let (vertices, indices) = join_passes(self.index_count * size_of::<u32>(), vertices, indices);
        Geometry { indices, ..vertices }
    }
}
