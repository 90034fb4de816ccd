//! Placed meshes, and their picture: first which triangle each sample sees, then its colour.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use glam::{Affine2, Affine3A, DAffine3, Vec2, Vec3, Vec3A, Vec4};
use wpd_base::{Bounds, StoreError, parallel};
use wpd_scene::{Barycentric, Library, Material, Mesh, Orientation, Shader, SurfaceTriangle};

use crate::ScreenTriangle;
use crate::camera::Camera;
use crate::light::shine;

/// Samples along each side of a pixel.
pub(crate) const SAMPLES: usize = 2;
/// A translucent surface that hides this much is drawn as opaque, since it must hide those behind it.
const NEARLY_OPAQUE: f32 = 0.97;

#[derive(Debug)]
pub struct Cancelled;

#[derive(Default)]
pub struct Scene {
    models: Vec<(Arc<Mesh>, Vec<Shader>)>,
    pub(crate) copies: Vec<Placed>,
    pub(crate) bounds: Option<Bounds>,
}

pub(crate) struct Placed {
    pub(crate) model: usize,
    transform: Affine3A,
    pub(crate) bounds: Bounds,
}

/// It is stored row by row.
pub(crate) struct Picture {
    /// Linear light times coverage, and the coverage.
    pub(crate) pixels: Vec<Vec4>,
    pub(crate) samples: Vec<Sample>,
}

/// The opaque surface that a sample sees.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sample {
    /// One over the depth; 0 where there is nothing.
    pub(crate) nearness: f32,
    pub(crate) copy: u32,
    /// The cosine between its triangle's normal and the line of sight.
    pub(crate) facing: f32,
    /// It is that of the translucent surfaces in front of it.
    pub(crate) transmittance: f32,
    pub(crate) has_holes: bool,
}

impl Sample {
    pub(crate) fn is_empty(&self) -> bool {
        self.nearness == 0.0
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct TriangleId {
    copy: u32,
    primitive: u32,
    triangle: u32,
}

#[derive(Clone, Copy, Default)]
struct VisibleSurface {
    /// It is as in [`Sample`].
    nearness: f32,
    id: TriangleId,
}

/// A triangle that is ready to be shaded at any of its samples.
struct ShadedTriangle<'a> {
    id: TriangleId,
    screen: Projected,
    surface: SurfaceTriangle<'a>,
    /// It leads from the model's normals to those of the side that is seen.
    for_normals: glam::Mat3A,
    /// It is that side's, in the world.
    flat_normal: Vec3A,
    has_holes: bool,
}

/// A triangle on the screen, with the way from a sample to its corner weights.
struct Projected {
    triangle: ScreenTriangle,
    weights: Affine2,
}

/// The translucent surfaces in front of what a sample sees. They are mixed by coverage, in no order.
#[derive(Clone, Copy)]
struct Translucency {
    /// The sum of their light, and of their coverages.
    light: Vec4,
    transmittance: f32,
}

impl Translucency {
    fn over(&self, behind: Vec4) -> Vec4 {
        behind * self.transmittance + self.light * ((1.0 - self.transmittance) / self.light.w.max(1e-6))
    }
}

impl Scene {
    pub fn add<'a>(
        &mut self,
        mesh: Arc<Mesh>,
        materials: impl Iterator<Item = &'a Material>,
        transforms: Vec<DAffine3>,
        library: &Library,
    ) -> Result<(), StoreError> {
        let points = mesh.0.iter().flat_map(|geometry| &geometry.positions);
        if let Some(own) = Bounds::around(points.map(|at| Bounds::point(at.as_dvec3()))) {
            let model = self.models.len();
            let first = self.copies.len();
            let place = |it: &DAffine3| Placed { model, transform: it.as_affine3a(), bounds: own.placed(it) };
            self.copies.extend(transforms.iter().map(place));
            self.bounds = Bounds::around(self.copies[first..].iter().map(|copy| copy.bounds).chain(self.bounds));
        }
        self.models.push((mesh, materials.map(|material| Shader::new(material, library)).collect::<Result<_, _>>()?));
        Ok(())
    }

    /// It fails if a picture of it has needed a texture whose file could not be read.
    pub fn check(&self) -> Result<(), StoreError> {
        self.models.iter().flat_map(|(_, shaders)| shaders).try_for_each(Shader::check)
    }

    pub(crate) fn render(&self, camera: &Camera, cancelled: &AtomicBool) -> Result<Picture, Cancelled> {
        const ROWS_A_TASK: usize = 8;
        let seen = self.draw(camera, cancelled)?;
        let translucencies = self.draw_translucent(camera, &seen, cancelled)?;
        let width = camera.size[0];
        let mut pixels = vec![Vec4::ZERO; width * camera.size[1]];
        let mut samples = vec![Sample::default(); seen.len()];
        let rows = pixels.chunks_mut(width).zip(samples.chunks_mut(width * SAMPLES * SAMPLES)).enumerate();
        parallel::map(rows, ROWS_A_TASK, |(row, (pixels, samples))| {
            if check(cancelled).is_err() {
                return;
            }
            let first = row * samples.len();
            let mut last: Option<ShadedTriangle> = None;
            // It goes down each column of the pixels' samples, since neighbours mostly see the same triangle.
            for (x, y) in (0..width * SAMPLES).flat_map(|x| (0..SAMPLES).map(move |y| (x, y))) {
                let index = y * width * SAMPLES + x;
                let VisibleSurface { nearness, id } = seen[first + index];
                let mut light = Vec4::ZERO;
                if nearness > 0.0 {
                    last.take_if(|shading| shading.id != id);
                    let shading = last.get_or_insert_with(|| self.prepare(camera, id));
                    let facing;
                    (light, facing) = shading.shade(camera, x, row * SAMPLES + y);
                    samples[index] =
                        Sample { nearness, copy: id.copy, facing, has_holes: shading.has_holes, transmittance: 1.0 };
                }
                let translucency = translucencies.get(first + index);
                samples[index].transmittance = translucency.map_or(1.0, |translucency| translucency.transmittance);
                pixels[x / SAMPLES] +=
                    translucency.map_or(light, |translucency| translucency.over(light)) / (SAMPLES * SAMPLES) as f32;
            }
        });
        check(cancelled)?;
        Ok(Picture { pixels, samples })
    }

    fn draw(&self, camera: &Camera, cancelled: &AtomicBool) -> Result<Vec<VisibleSurface>, Cancelled> {
        let extent = camera.size.map(|side| side * SAMPLES);
        let mut seen = vec![VisibleSurface::default(); extent[0] * extent[1]];
        self.triangles(camera, false, cancelled, |id, screen, holes| {
            let plane = screen.plane();
            screen.spans(extent, |y, xs| {
                for x in xs {
                    let nearness = plane.at(x, y);
                    let known = &mut seen[y * extent[0] + x];
                    let is_opaque =
                        |(surface, screen): &MaskedTriangle| surface.coverage_at(screen.corner(x, y)) >= NEARLY_OPAQUE;
                    if nearness >= known.nearness && holes.is_none_or(is_opaque) {
                        *known = VisibleSurface { nearness, id };
                    }
                }
            });
        })?;
        Ok(seen)
    }

    /// Empty if nothing is translucent.
    fn draw_translucent(
        &self,
        camera: &Camera,
        seen: &[VisibleSurface],
        cancelled: &AtomicBool,
    ) -> Result<Vec<Translucency>, Cancelled> {
        let extent = camera.size.map(|side| side * SAMPLES);
        let mut translucencies = Vec::new();
        self.triangles(camera, true, cancelled, |id, screen, holes| {
            translucencies.resize(seen.len(), Translucency { light: Vec4::ZERO, transmittance: 1.0 });
            let plane = screen.plane();
            let mut shading = None;
            screen.spans(extent, |y, xs| {
                for x in xs.filter(|&x| plane.at(x, y) >= seen[y * extent[0] + x].nearness) {
                    let coverage = holes.map_or(1.0, |(surface, screen)| surface.coverage_at(screen.corner(x, y)));
                    if coverage > 0.0 && coverage < NEARLY_OPAQUE {
                        let translucency = &mut translucencies[y * extent[0] + x];
                        let shading = shading.get_or_insert_with(|| self.prepare(camera, id));
                        translucency.light += shading.shade(camera, x, y).0 * coverage;
                        translucency.transmittance *= 1.0 - coverage;
                    }
                }
            });
        })?;
        Ok(translucencies)
    }

    /// Visits each triangle that may show, with its surface where that may have holes.
    fn triangles(
        &self,
        camera: &Camera,
        only_translucent: bool,
        cancelled: &AtomicBool,
        mut visit: impl FnMut(TriangleId, &ScreenTriangle, Option<&MaskedTriangle>),
    ) -> Result<(), Cancelled> {
        let extent = camera.size.map(|side| side * SAMPLES);
        let mut projected: Vec<Vec3> = Vec::new();
        for (copy, placed) in (0..).zip(&self.copies) {
            check(cancelled)?;
            let (mesh, shaders) = &self.models[placed.model];
            let to_view = camera.view * placed.transform;
            let outward = to_view.matrix3.determinant().signum();
            let is_wanted = |shader: &Shader| !only_translucent || shader.is_translucent();
            let primitives = (0..).zip(mesh.0.iter().zip(shaders));
            for (primitive, (geometry, shader)) in primitives.filter(|(_, (_, shader))| is_wanted(shader)) {
                projected.clear();
                projected.extend(geometry.positions.iter().map(|&at| project(camera, &to_view, at)));
                for (triangle, &indices) in (0..).zip(geometry.triangles()) {
                    let screen = ScreenTriangle(indices.map(|index| projected[index as usize]));
                    let facing = screen.facing();
                    let is_shown = (facing * outward > 0.0) | (shader.material.two_sided & (facing != 0.0));
                    if is_shown & screen.may_cover(extent) && screen.0.iter().all(|corner| corner.z > 0.0) {
                        let holes = has_holes(shader).then(|| {
                            let screen = Projected::of(screen);
                            // A mip would thin a cut-out, and the source must keep its true coverage.
                            let steps = if shader.is_translucent() { screen.steps() } else { [Vec2::ZERO; 2] };
                            (shader.triangle(geometry, indices, steps), screen)
                        });
                        visit(TriangleId { copy, primitive, triangle }, &screen, holes.as_ref());
                    }
                }
            }
        }
        Ok(())
    }

    fn prepare(&self, camera: &Camera, id: TriangleId) -> ShadedTriangle<'_> {
        let Placed { model, transform, .. } = &self.copies[id.copy as usize];
        let (mesh, shaders) = &self.models[*model];
        let geometry = &mesh.0[id.primitive as usize];
        let shader = &shaders[id.primitive as usize];
        let indices = geometry.triangles()[id.triangle as usize];
        let [a, b, c] = indices.map(|index| geometry.positions[index as usize]);
        let to_view = camera.view * *transform;
        let screen = Projected::of(ScreenTriangle([a, b, c].map(|corner| project(camera, &to_view, corner))));
        let orientation = Orientation::of(transform);
        let for_normals = orientation.for_normals * (screen.triangle.facing().signum() * orientation.flip);
        let surface = shader.triangle(geometry, indices, screen.steps());
        let flat_normal = (for_normals * Vec3A::from((b - a).cross(c - a))).normalize_or(Vec3A::Y);
        ShadedTriangle { id, screen, surface, for_normals, flat_normal, has_holes: has_holes(shader) }
    }
}

type MaskedTriangle<'a> = (SurfaceTriangle<'a>, Projected);

fn check(cancelled: &AtomicBool) -> Result<(), Cancelled> {
    if cancelled.load(Ordering::Relaxed) { Err(Cancelled) } else { Ok(()) }
}

fn has_holes(shader: &Shader) -> bool {
    shader.material.cutoff() > 0.0 || shader.is_translucent()
}

impl ShadedTriangle<'_> {
    /// The light at a sample with a coverage of 1, and how squarely the triangle is seen there.
    fn shade(&self, camera: &Camera, x: usize, y: usize) -> (Vec4, f32) {
        let surface = self.surface.surface(self.screen.corner(x, y));
        let normal = (self.for_normals * surface.normal).normalize_or(Vec3A::Y);
        let ray = camera.ray((Vec2::new(x as f32, y as f32) + 0.5) / SAMPLES as f32);
        let to_eye = -(camera.view.matrix3.transpose() * Vec3A::from(ray)).normalize();
        (shine(&surface, normal, to_eye).min(Vec3A::ONE).extend(1.0), self.flat_normal.dot(to_eye).abs())
    }
}

/// The result is in samples, with one over the depth as z.
#[inline]
fn project(camera: &Camera, to_view: &Affine3A, position: Vec3) -> Vec3 {
    let seen = to_view.transform_point3(position);
    ((Camera::to_pixels(seen) - camera.corner) * SAMPLES as f32).extend(-1.0 / seen.z)
}

impl Projected {
    fn of(triangle: ScreenTriangle) -> Self {
        Self { triangle, weights: triangle.weights() }
    }

    /// Corrected for perspective.
    fn corner(&self, x: usize, y: usize) -> Barycentric {
        let flat = self.weights.transform_point2(Vec2::new(x as f32, y as f32) + 0.5);
        let [a, b, c] = self.triangle.0;
        flat * Vec2::new(b.z, c.z) / (a.z + (b.z - a.z) * flat.x + (c.z - a.z) * flat.y)
    }

    fn steps(&self) -> [Barycentric; 2] {
        [self.weights.matrix2.x_axis, self.weights.matrix2.y_axis]
    }
}
