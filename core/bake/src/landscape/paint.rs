//! Bakes a tile's blended layers, and the relief that its mesh has lost, into a patch.
//!
//! Normals are in the mesh's tangent space like any other, so a parent that bakes this artifact again reads them rightly.
//! The outermost texels lie on the tile's edge, so neighbours meet without a seam.

use glam::{UVec2, Vec2, Vec3};
use wpd_base::{parallel, vectorised};
use wpd_render::ScreenTriangle;
use wpd_scene::{Geometry, Library, Shader, Surface, SurfaceTriangle, rounded};

use super::Terrain;
use super::slopes::Slopes;
use super::terrain::OpenWindow;
use crate::context::Result;
use crate::texture::{ChartImage, Decals, Frame, Patch, Texel, reduce};

const ROWS_A_TASK: usize = 64;
/// Bare ground of so many texels is painted as soon as it could be read from a file.
const MAX_CHEAP_TEXELS: u32 = 160 * 160;

/// The texels that a tile is painted with, of which its patch may keep fewer.
#[derive(Clone, Copy, serde::Serialize)]
pub(super) struct Canvas {
    /// It includes the gutters.
    pub(super) size: UVec2,
    pub(super) gutter: u32,
    /// What a texel covers, in texels of the size that the layer asked for.
    pub(super) texel_area: f32,
    /// It is as in [`crate::TextureOptions`].
    pub(super) tolerance: f32,
}

impl Canvas {
    /// Texels from one edge of the tile to the other.
    fn span(self) -> Vec2 {
        (self.size - 2 * self.gutter - 1).as_vec2()
    }

    /// It leads from the tile's UVs to texels of its patch.
    pub(super) fn to_texels(self, uv: Vec2, patch: &Patch) -> Vec2 {
        patch.frames[0].place((uv * self.span() + 0.5) / (self.span() + 1.0))
    }
}

struct PaintLayer<'a> {
    weights: Option<OpenWindow>,
    surface: SurfaceTriangle<'a>,
    /// Its UVs at the tile's first sample, and their change for each sample.
    first: Vec2,
    step: f32,
}

pub(super) fn paint(
    terrain: &Terrain,
    mesh: &Geometry,
    metres: Vec3,
    canvas: Canvas,
    decals: Option<&Decals>,
    library: &Library,
) -> Result<Patch> {
    let _span = tracing::info_span!("paint terrain").entered();
    let heights = terrain.heights.open(library)?;
    let footprint = terrain.quads.as_vec2() / canvas.span();
    // Level ground whose corner weights are its UVs, which may run on beyond it.
    let positions = vec![Vec3::ZERO, Vec3::X, Vec3::Z];
    let uvs = [vec![Vec2::ZERO, Vec2::X, Vec2::Y], Vec::new()];
    let ground = Geometry { positions, normals: vec![Vec3::Y; 3], uvs, ..Geometry::default() };
    let shaders: Vec<Shader> =
        terrain.layers.iter().map(|layer| Ok(Shader::new(&layer.material, library)?)).collect::<Result<_>>()?;
    let layers = terrain.layers.iter().zip(&shaders).map(|(layer, shader)| {
        let step = terrain.spacing / layer.tile_size;
        Ok(PaintLayer {
            weights: layer.weights.map(|weights| weights.open(library)).transpose()?,
            surface: shader.triangle(&ground, [0, 1, 2], [Vec2::X * footprint * step, Vec2::Y * footprint * step]),
            first: (terrain.place_in_map / f64::from(layer.tile_size)).fract_gl().as_vec2(),
            step,
        })
    });
    let layers: Vec<PaintLayer> = layers.collect::<Result<_>>()?;
    let mesh_normals = draw_normals(mesh, canvas);
    let reach = (footprint * 0.5).clamp(Vec2::ONE, Vec2::splat(Terrain::APRON as f32));

    let size = canvas.span().as_uvec2() + 1;
    let width = size.x as usize;
    let slopes = Slopes::new(&heights, size.into(), footprint, reach, metres);
    let shade = |x: usize, y: usize| {
        let surface = blend(&layers, Vec2::new(x as f32, y as f32) * footprint, footprint);
        (Texel::flat(&surface), Vec3::from(surface.normal))
    };
    let is_uniform = terrain.is_untextured() && layers.iter().all(|layer| layer.weights.is_none());
    let (first, first_bump) = shade(0, 0);
    let mut texels = vec![first; width * size.y as usize];
    parallel::map(texels.chunks_mut(ROWS_A_TASK * width).enumerate(), 1, |(task, rows)| {
        let mut row_slopes = [0.0; 2].map(|slope| vec![slope; width]);
        let mut bumps = first_bump.to_array().map(|component| vec![component; width]);
        let mut normals = vec![0; width];
        for (y, row) in (task * ROWS_A_TASK..).zip(rows.chunks_mut(width)) {
            for (x, texel) in row.iter_mut().enumerate().take_while(|_| !is_uniform) {
                let bump;
                (*texel, bump) = shade(x, y);
                (0..3).for_each(|axis| bumps[axis][x] = bump[axis]);
            }
            slopes.row(y, &mut row_slopes);
            encode_normals(&row_slopes, &bumps, mesh_normals.each_ref().map(|all| &all[y * width..]), &mut normals);
            row.iter_mut().zip(&normals).for_each(|(texel, normal)| texel.normal = normal.to_le_bytes());
            if let Some(decals) = decals {
                for (number, texel) in (y * width..).zip(row) {
                    *texel = decals.over(*texel, number);
                    texel.normal[3] = u8::MAX;
                }
            }
        }
    });
    shaders.iter().try_for_each(Shader::check)?;
    let chart =
        reduce(ChartImage { size, texels }, Frame::new(size, canvas.gutter), canvas.texel_area, canvas.tolerance);
    let mut patch = Patch::of(vec![chart], false, false, decals.is_some_and(|it| it.on_gpu));
    patch.is_cheap = is_uniform && decals.is_none() && size.element_product() <= MAX_CHEAP_TEXELS;
    Ok(patch)
}

/// Lays each of the layers' `bumps` on its slope, and gives that in the tangent space of the mesh's normal, as bytes.
///
/// Each component has a slice of its own, and nothing branches, so that the loop is vectorised.
fn encode_normals(slopes: &[Vec<f32>; 2], bumps: &[Vec<f32>; 3], of_mesh: [&[f32]; 3], encoded: &mut [u32]) {
    #[inline(always)]
    fn unit(vector: Vec3) -> Vec3 {
        vector * (1.0 / (vector.length_squared() + f32::MIN_POSITIVE).sqrt())
    }
    #[inline(always)]
    fn tangent(normal: Vec3) -> Vec3 {
        unit(Vec3::X - normal * normal.x)
    }
    vectorised(
        #[inline(always)]
        || {
            let width = encoded.len();
            let [along_x, along_z] = slopes.each_ref().map(|it| &it[..width]);
            let [bump_x, bump_y, bump_z] = bumps.each_ref().map(|it| &it[..width]);
            let [mesh_x, mesh_y, mesh_z] = of_mesh.map(|it| &it[..width]);
            for x in 0..width {
                let up = unit(Vec3::new(-along_x[x], 1.0, -along_z[x]));
                let along = tangent(up);
                let seen = along * bump_x[x] + up * bump_y[x] + along.cross(up) * bump_z[x];
                let normal = unit(Vec3::new(mesh_x[x], mesh_y[x], mesh_z[x]));
                let right = tangent(normal);
                let facing = seen.dot(normal);
                let facing = if facing > 1e-12 { facing } else { 1e-12 };
                let bump = unit(Vec3::new(seen.dot(right), seen.dot(normal.cross(right)), facing)) * 0.5 + 0.501;
                encoded[x] = rounded(bump.x, 255) | rounded(bump.y, 255) << 8 | rounded(bump.z, 255) << 16 | 0xFF << 24;
            }
        },
    );
}

/// Weights are scaled to sum to 1. Where there are none at all, the first layer shows.
fn blend(layers: &[PaintLayer], at: Vec2, footprint: Vec2) -> Surface {
    const CORNERS: [(f32, f32); 4] = [(-1.0, -1.0), (1.0, -1.0), (-1.0, 1.0), (1.0, 1.0)];
    let weight_of = |weights: &OpenWindow| match footprint.max_element() {
        ..=1.0 => weights.sample(at),
        _ => CORNERS.map(|to| weights.sample(at + Vec2::from(to) * footprint * 0.25)).iter().sum::<f32>() * 0.25,
    };
    let mut sum = Surface::default();
    let mut total = 0.0;
    let mut add = |layer: &PaintLayer, weight: f32, total: &mut f32| {
        if weight > 0.0 {
            sum.add(&layer.surface.surface(layer.first + at * layer.step), weight);
            *total += weight;
        }
    };
    for (layer, weights) in layers.iter().filter_map(|layer| Some((layer, layer.weights.as_ref()?))) {
        add(layer, weight_of(weights), &mut total);
    }
    let rest = layers.iter().find(|layer| layer.weights.is_none()).or(layers.first().filter(|_| total == 0.0));
    rest.into_iter().for_each(|layer| add(layer, 1.0 - total, &mut total));
    let mut mean = Surface::default();
    mean.add(&sum, 1.0 / total);
    mean
}

/// Each component of the mesh's own normal under each texel inside the gutters. They are not of unit length.
fn draw_normals(mesh: &Geometry, canvas: Canvas) -> [Vec<f32>; 3] {
    let extent = (canvas.span().as_uvec2() + 1).to_array().map(|side| side as usize);
    let mut normals = Vec3::Y.to_array().map(|component| vec![component; extent[0] * extent[1]]);
    for triangle in mesh.triangles() {
        // Grown by a trifle, so that the texels on the tile's edge are inside.
        let corner = |index: u32| (mesh.uvs[0][index as usize] * (canvas.span() + 0.02) + 0.49).extend(0.0);
        let screen = ScreenTriangle(triangle.map(corner));
        let [a, b, c] = triangle.map(|index| mesh.normals[index as usize]);
        let weights = screen.weights();
        let step = (b - a) * weights.matrix2.x_axis.x + (c - a) * weights.matrix2.x_axis.y;
        screen.spans(extent, |y, xs| {
            let at = weights.transform_point2(Vec2::new(xs.start as f32, y as f32) + 0.5);
            let mut normal = a + (b - a) * at.x + (c - a) * at.y;
            for number in xs.map(|x| y * extent[0] + x) {
                (0..3).for_each(|axis| normals[axis][number] = normal[axis]);
                normal += step;
            }
        });
    }
    normals
}
