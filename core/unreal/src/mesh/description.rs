//! A mesh description: kinds of element, each with named arrays of attributes.

use std::collections::BTreeMap;

use bytemuck::Pod;
use glam::{Vec2, Vec3};
use rustc_hash::FxHashMap;
use wpd_scene::Geometry;

use crate::package::Cursor;
use crate::{Fault, Result};

/// The bytes of one value of each type of attribute but the last, which is text.
const SIZES: [usize; 6] = [16, 12, 8, 4, 4, 4];

#[derive(Default)]
struct Elements<'a> {
    /// A bit for each slot that is in use.
    in_use: &'a [u8],
    /// Each has its channels.
    numbers: BTreeMap<String, Vec<&'a [u8]>>,
    texts: BTreeMap<String, Vec<String>>,
}

impl<'a> Elements<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        let bits = cursor.size()?;
        let mut elements = Self { in_use: cursor.take(bits.div_ceil(32) * 4)?, ..Self::default() };
        let _free = cursor.i32()?;
        let _count = cursor.i32()?;
        for _ in 0..cursor.count(24)? {
            let name = cursor.text()?.trim().to_owned();
            let kind = cursor.size()?;
            let _extent_and_count = cursor.take(8)?;
            if let Some(&size) = SIZES.get(kind) {
                let channels = cursor
                    .list(|cursor| cursor.skip(4).and_then(|()| cursor.size()).and_then(|size| cursor.packed(size)))?;
                elements.numbers.insert(name, channels);
                cursor.skip(size)?;
            } else if kind == SIZES.len() {
                let channels = cursor.list(|cursor| cursor.skip(4).and_then(|()| cursor.list(Cursor::text)))?;
                elements.texts.extend(channels.into_iter().next().map(|texts| (name, texts)));
                cursor.text()?;
            } else {
                return Err(Fault::damage(format!("its mesh has an attribute of the unknown type {kind}")));
            }
            let _flags = cursor.i32()?;
        }
        Ok(elements)
    }

    fn values<T: Pod>(&self, name: &str, channel: usize) -> Vec<T> {
        let Some(bytes) = self.numbers.get(name).and_then(|channels| channels.get(channel)) else { return Vec::new() };
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    fn has(&self, slot: usize) -> bool {
        self.in_use.get(slot / 8).is_some_and(|byte| byte >> (slot % 8) & 1 == 1)
    }
}

/// The triangles that share a material.
pub(super) struct Section {
    pub(super) slot_name: Option<String>,
    corners: Vec<u32>,
}

/// It is in Unreal's space. Every index in it is in range, and every position in use is finite.
pub(super) struct Description {
    pub(super) sections: Vec<Section>,
    /// These are all by corner.
    positions: Vec<Vec3>,
    normals: Vec<Vec3>,
    colors: Vec<[f32; 4]>,
    uvs: Vec<Vec<Vec2>>,
}

impl Description {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        let kinds = Cursor::new(bytes, 0).list(|cursor| Ok((cursor.text()?, cursor.list(Elements::read)?)))?;
        let none = Elements::default();
        let [vertices, corners, triangles, groups] = ["Vertices", "VertexInstances", "Triangles", "PolygonGroups"]
            .map(|kind| kinds.iter().find(|(name, _)| name == kind).and_then(|(_, all)| all.first()).unwrap_or(&none));
        let points: Vec<Vec3> = vertices.values("Position", 0);
        let point = |vertex: u32| points.get(vertex as usize).copied().unwrap_or(Vec3::NAN);
        let positions: Vec<Vec3> = corners.values("VertexIndex", 0).into_iter().map(point).collect();

        let indices = triangles.values::<[u32; 3]>("VertexInstanceIndex", 0);
        let group_of = triangles.values::<u32>("PolygonGroupIndex", 0);
        let mut by_group: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for (slot, triangle) in indices.into_iter().enumerate().filter(|&(slot, _)| triangles.has(slot)) {
            if !triangle.iter().all(|&corner| positions.get(corner as usize).is_some_and(|point| point.is_finite())) {
                return Err(Fault::damage(format!("triangle {slot} of its mesh has a corner with no position")));
            }
            by_group.entry(group_of.get(slot).copied().unwrap_or(0)).or_default().extend(triangle);
        }
        let slot_name = |group: u32| groups.texts.get("ImportedMaterialSlotName")?.get(group as usize).cloned();
        let sections = by_group.into_iter().map(|(group, corners)| Section { slot_name: slot_name(group), corners });
        let normals = corners.values("Normal", 0);
        let uvs = (0..8).map(|set| corners.values("TextureCoordinate", set)).collect();
        Ok(Self { sections: sections.collect(), positions, normals, colors: corners.values("Color", 0), uvs })
    }

    /// Wound counter-clockwise, with like corners joined. `uv_sets` become the sets 0 and 1.
    pub(super) fn geometry(&self, section: &Section, uv_sets: &[usize], has_colors: bool) -> Geometry {
        let normal = |corner: usize| self.normals.get(corner)?.try_normalize();
        let is_smooth = section.corners.iter().all(|&corner| normal(corner as usize).is_some());
        let mut geometry = Geometry::default();
        let mut known = FxHashMap::default();
        for corner in section.corners.as_chunks().0.iter().flat_map(|&[a, b, c]| [a, c, b]) {
            let corner = corner as usize;
            let uv =
                |set: &usize| self.uvs.get(*set).and_then(|uvs| uvs.get(corner)).copied().filter(|uv| uv.is_finite());
            let uvs = [0, 1].map(|set| uv_sets.get(set).and_then(uv).unwrap_or(Vec2::ZERO));
            let color =
                self.colors.get(corner).filter(|_| has_colors).map_or(Vec3::ONE, |color| Vec3::from_slice(color));
            let color = if color.is_finite() { color.clamp(Vec3::ZERO, Vec3::ONE) } else { Vec3::ONE };
            let position = self.positions[corner];
            let normal = normal(corner).filter(|_| is_smooth);
            let key: ([u32; 9], [u32; 4]) =
                (bytemuck::cast([position, normal.unwrap_or(Vec3::ZERO), color]), bytemuck::cast(uvs));
            let index = *known.entry(key).or_insert_with(|| {
                geometry.positions.push(position);
                geometry.normals.extend(normal);
                geometry.colors.extend(has_colors.then(|| color.extend(1.0).to_array()));
                geometry.uvs.iter_mut().zip(uvs).take(uv_sets.len()).for_each(|(set, uv)| set.push(uv));
                geometry.positions.len() as u32 - 1
            });
            geometry.indices.push(index);
        }
        geometry
    }
}
