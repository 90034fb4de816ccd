//! The triangles of one fill, of a model or of a child's proxy, and their placed copies.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use glam::{Affine3A, Vec2, Vec3};
use serde::{Deserialize, Serialize};
use wpd_base::{Bounds, Digest, Weigh};
use wpd_scene::{Library, Material, Mesh, Model, Shader};

use super::classification::{Class, TriangleClasses, classification_key};
use super::dense::ReducedBulk;
use super::segments::{self, Segment};
use super::threads::{map_chunks, map_ranges, tabulate};
use super::tree::Bvh;
use super::welding::Welding;
use super::{BakedMesh, Lod, SizeStep, area_of};
use crate::context::{Result, key};

/// How a surface is drawn. Each simplifies in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Fill {
    Solid,
    /// It has an alpha test, as foliage does.
    CutOut,
    /// Glass, soft decals, and anything finer than a pixel, whose coverage is its alpha.
    Blended,
}

impl Fill {
    pub(crate) const ALL: [Self; 3] = [Self::Solid, Self::CutOut, Self::Blended];
}

pub(crate) struct PartTriangle {
    pub(crate) corners: [Vec3; 3],
    pub(crate) primitive: u32,
    pub(crate) indices: [u32; 3],
    pub(crate) two_sided: bool,
    pub(super) thin_width: Option<f32>,
    pub(super) opacity: f32,
    pub(super) component: u32,
}

/// A part at one size on screen.
#[derive(derive_more::Deref)]
pub(crate) struct Part {
    #[deref(forward)]
    geometry: Arc<PartGeometry>,
    /// It is in the part's own units.
    pub(super) pixel: f32,
    sized: Arc<SizedPart>,
}

/// What memory holds of a part at one size. It only names the geometry, so that the budget counts that once.
struct SizedPart {
    geometry_key: Digest,
    segments: OnceLock<Vec<Segment>>,
    triangles: usize,
}

/// Segments list their triangles.
impl Weigh for SizedPart {
    fn weight(&self) -> usize {
        self.triangles * size_of::<u32>()
    }
}

/// The sizes on screen at which a model's triangles have the same classes share it.
pub(crate) struct PartGeometry {
    pub(crate) mesh: Arc<Mesh>,
    pub(crate) fill: Fill,
    pub(crate) triangles: Vec<PartTriangle>,
    /// A child's mesh has none.
    welding: Option<Arc<Welding>>,
    size: f32,
    tree: OnceLock<Bvh>,
    reduced_bulk: OnceLock<Option<ReducedBulk>>,
}

impl Weigh for PartGeometry {
    fn weight(&self) -> usize {
        self.mesh.weight() + self.triangles.len() * (size_of::<PartTriangle>() + Bvh::TRIANGLE_BYTES)
    }
}

#[derive(Clone)]
enum PartMesh {
    Model(Arc<Model>),
    Baked(Arc<BakedMesh>),
}

/// Names a part, which is decoded only when some step has to be made afresh.
#[derive(Clone)]
pub(crate) struct PartRef {
    content: PartMesh,
    pub(crate) fill: Fill,
    /// The size of a pixel in the part's own units.
    pub(crate) pixel: SizeStep,
    pub(crate) bounds: Bounds,
    /// Colours play no part in it, so that a painted texture leaves the geometry as it was.
    pub(crate) shape_key: Digest,
    pub(crate) look_key: Digest,
}

#[derive(Clone)]
pub(crate) struct PlacedPart {
    pub(crate) part: Arc<PartRef>,
    pub(crate) transform: Affine3A,
}

impl PlacedPart {
    pub(crate) fn bounds(&self) -> (Vec3, Vec3) {
        self.place_box((self.part.bounds.min.as_vec3(), self.part.bounds.max.as_vec3()))
    }

    /// The box around one of the part's own, once that has been placed.
    #[inline]
    pub(crate) fn place_box(&self, (min, max): (Vec3, Vec3)) -> (Vec3, Vec3) {
        let centre = self.transform.transform_point3(min.midpoint(max));
        let half = self.transform.matrix3.abs() * ((max - min) * 0.5);
        (centre - half, centre + half)
    }

    /// It covers the shapes of the copies, where they are, and their order.
    pub(crate) fn digest_of_shapes<'a>(copies: impl Iterator<Item = &'a Self>) -> Digest {
        Self::digest(copies, |part| &part.shape_key)
    }

    /// It covers their materials too.
    pub(crate) fn digest_of_looks<'a>(copies: impl Iterator<Item = &'a Self>) -> Digest {
        Self::digest(copies, |part| &part.look_key)
    }

    fn digest<'a>(copies: impl Iterator<Item = &'a Self>, key_of: fn(&PartRef) -> &Digest) -> Digest {
        let mut bytes = Vec::with_capacity(64 * copies.size_hint().0);
        for Self { part, transform } in copies {
            bytes.extend_from_slice(&key_of(part).0[..16]);
            bytes.extend_from_slice(bytemuck::cast_slice(&transform.to_cols_array()));
        }
        Digest::quick(&bytes)
    }
}

impl PartRef {
    pub(crate) fn of_model(model: &Arc<Model>, fill: Fill, pixel: SizeStep) -> Self {
        let shape_key = key("part", &(classification_key(model, pixel), fill));
        let look_key = Digest::of(&(shape_key, &**model));
        let bounds = model.bounds().unwrap_or(Bounds::point(glam::DVec3::ZERO));
        Self { content: PartMesh::Model(model.clone()), fill, pixel, bounds, shape_key, look_key }
    }

    pub(crate) fn of_baked(baked: &Arc<BakedMesh>, pixel: SizeStep) -> Self {
        let shape_key = key("baked part", &(baked.shape_digest, baked.fill, pixel));
        let look_key = Digest::of(&(shape_key, baked.look_digest));
        let content = PartMesh::Baked(baked.clone());
        Self { content, fill: baked.fill, pixel, bounds: baked.bounds(), shape_key, look_key }
    }

    pub(crate) fn is_baked(&self) -> bool {
        matches!(self.content, PartMesh::Baked(_))
    }

    /// It counts those of its model's other fills too.
    pub(crate) fn most_triangles(&self) -> usize {
        match &self.content {
            PartMesh::Model(model) => model.triangles(),
            PartMesh::Baked(baked) => baked.triangles(),
        }
    }

    /// There is one for each primitive.
    pub(crate) fn materials(&self) -> Vec<Material> {
        match &self.content {
            PartMesh::Model(model) => model.primitives.iter().map(|primitive| primitive.material.clone()).collect(),
            PartMesh::Baked(baked) => baked.materials().into(),
        }
    }

    pub(crate) fn shaders(&self, library: &Library) -> Result<Vec<Shader>> {
        let shader = |material: &Material| match &self.content {
            PartMesh::Model(_) => Ok(Shader::new(material, library)?),
            PartMesh::Baked(baked) => Ok(baked.shader(material, library)?),
        };
        self.materials().iter().map(shader).collect()
    }

    pub(crate) fn load(&self, library: &Library) -> Result<Part> {
        let memory = &library.memory;
        let pixel = self.pixel.length();
        // A baked mesh has other UVs whenever it has another patch.
        let key = if self.is_baked() { self.look_key } else { self.shape_key };
        if let Some(sized) = memory.get::<SizedPart>(key)
            && let Some(geometry) = memory.get(sized.geometry_key)
        {
            return Ok(Part { geometry, pixel, sized });
        }
        let (geometry_key, geometry) = self.select(library)?;
        let make = || SizedPart { geometry_key, segments: OnceLock::new(), triangles: geometry.triangles.len() };
        let sized = memory.get_or_make(key, || Result::Ok(make()))?;
        Ok(Part { geometry, pixel, sized })
    }

    /// Frees what [`Self::load`] has made of a child's mesh.
    pub(crate) fn unload_baked(&self, library: &Library) {
        library.memory.forget::<SizedPart>(self.look_key);
        library.memory.forget::<PartGeometry>(self.look_key);
    }

    /// It gives the geometry with its key.
    fn select(&self, library: &Library) -> Result<(Digest, Arc<PartGeometry>)> {
        match &self.content {
            PartMesh::Model(model) => {
                let mesh = library.mesh(model)?;
                let classes_key = TriangleClasses::shared_key(model, &mesh, self.pixel, library)?;
                let key = Digest::of(&(classes_key, self.fill));
                let make = || {
                    let classify = || TriangleClasses::of(model, &mesh, self.pixel.length(), library);
                    let classes = library.memory.get_or_make(classes_key, classify)?;
                    let welding = Welding::of(model, &mesh, library)?;
                    Result::Ok(self.geometry(mesh, &classes.0, Some(welding)))
                };
                Ok((key, library.memory.get_or_make(key, make)?))
            }
            PartMesh::Baked(baked) => {
                let make = || Result::Ok(self.geometry(Arc::new(Mesh(baked.sides.to_vec())), &baked.classes(), None));
                Ok((self.look_key, library.memory.get_or_make(self.look_key, make)?))
            }
        }
    }

    fn geometry(&self, mesh: Arc<Mesh>, classes: &[Class], welding: Option<Arc<Welding>>) -> PartGeometry {
        let is_own = |&number: &u32| classes[number as usize].fill == Some(self.fill);
        let own_in = |range: Range<usize>| Vec::from_iter((range.start as u32..range.end as u32).filter(is_own));
        let numbers = map_ranges(classes.len(), own_in).concat();
        let firsts = mesh.first_triangles();
        let materials = self.materials();
        let triangles = tabulate(numbers.len(), |own| {
            let number = numbers[own] as usize;
            let primitive = firsts.partition_point(|&first| first <= number) - 1;
            let geometry = &mesh.0[primitive];
            let indices = geometry.triangles()[number - firsts[primitive]];
            let corners = indices.map(|index| geometry.positions[index as usize]);
            let Class { thin_width, opacity, component, .. } = classes[number];
            let two_sided = materials[primitive].two_sided;
            PartTriangle { corners, primitive: primitive as u32, indices, two_sided, thin_width, opacity, component }
        });
        let size = self.bounds.size().length() as f32;
        // Most models have one fill, and the others must not each be charged for the mesh.
        let (mesh, welding) = if numbers.is_empty() { (Arc::new(Mesh(Vec::new())), None) } else { (mesh, welding) };
        let reduced_bulk = OnceLock::new();
        PartGeometry { mesh, fill: self.fill, triangles, welding, size, tree: OnceLock::new(), reduced_bulk }
    }
}

impl Part {
    /// The diagonal of the model's box.
    pub(crate) fn size(&self) -> f32 {
        self.size
    }

    /// Those of its triangles that are wanted, in order.
    pub(super) fn welded(&self, is_wanted: impl Fn(&PartTriangle) -> bool) -> Lod {
        let triangles = self.triangles.iter().filter(|triangle| is_wanted(triangle));
        match &self.welding {
            Some(welding) => welding.lod(&self.mesh, triangles.map(|it| (it.primitive, it.indices, it.two_sided))),
            // A child's vertices are equal or meant to be apart, and must keep their bits to meet those of the next block.
            None => Lod::welded(triangles.map(|it| (it.corners, it.two_sided)), 1e-9),
        }
    }

    /// Those of its triangles that are not thin.
    pub(super) fn bulk(&self) -> Lod {
        self.welded(|triangle| triangle.thin_width.is_none()).compacted()
    }

    pub(super) fn thin(&self) -> Lod {
        let has_thin = |chunk: &[PartTriangle]| chunk.iter().any(|triangle| triangle.thin_width.is_some());
        if !map_chunks(&self.triangles, has_thin).contains(&true) {
            return Lod::default();
        }
        self.welded(|triangle| triangle.thin_width.is_some()).compacted()
    }

    /// A step with this tolerance starts from it in place of the bulk, if there is one.
    pub(super) fn reduced_bulk(&self, tolerance: f32) -> Option<&ReducedBulk> {
        let error = ReducedBulk::error_for(&self.triangles, tolerance).filter(|_| self.fill == Fill::Solid)?;
        self.reduced_bulk.get_or_init(|| ReducedBulk::of(&self.bulk(), error)).as_ref()
    }

    /// The share of its area that is not cut away.
    pub(super) fn opacity(&self) -> f32 {
        let areas_of = |triangle: &PartTriangle| area_of(triangle.corners) * Vec2::new(1.0, triangle.opacity);
        let sums = map_chunks(&self.triangles, |chunk| chunk.iter().map(areas_of).sum::<Vec2>());
        let [area, covered] = sums.iter().sum::<Vec2>().to_array();
        if area > 0.0 { covered / area } else { 1.0 }
    }

    pub(crate) fn tree(&self) -> &Bvh {
        self.tree.get_or_init(|| Bvh::new(self.triangles.len(), &|number| self.triangles[number].corners))
    }

    /// All of it that a voxel grid cannot hold, in the units that go onto a card together.
    pub(crate) fn segments(&self) -> &[Segment] {
        self.sized.segments.get_or_init(|| segments::of(self))
    }
}
