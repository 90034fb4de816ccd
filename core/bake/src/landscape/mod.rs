//! The landscape builder, which terrain goes through whatever its layer's type: one draw for all of an HLOD's tiles.

mod holes;
mod meshing;
mod paint;
mod refine;
mod relief;
mod slopes;
mod surface;
mod terrain;

use std::sync::Arc;

use glam::{DAffine3, DVec3, UVec2, Vec2, Vec3};
use wpd_base::Blob;
use wpd_scene::{Detail, Geometry, Primitive, TextureSlot};
use wpd_streaming::TileSide;

use crate::context::{BakeContext, BakeError, Result, key};
use crate::copies::scales_of;
use crate::shape::{PartRef, PlacedPart, SizeStep};
use crate::texture::{self, AtlasLayout, Decals, MAX_ATLAS_SIDE, Maps, PATCH_GRID};
use crate::{LandscapeOptions, MeshShare, TextureOptions, TextureSize};
pub use meshing::next_heights;
use meshing::{MAX_TILE_TRIANGLES, Rises, TileMesh, TileMeshes, mesh_tiles};
use paint::Canvas;
pub(crate) use relief::Relief;
pub use terrain::{OpenWindow, Terrain, TerrainDetail, TerrainLayer, Window};

/// A host that is simplified may rise through whatever lies within this many pixels of it.
pub(crate) const OVERLAY_REACH_PIXELS: f32 = 2.5;
const TEXTURE_SIDES: (u32, u32) = (8, 4096);

/// One placed tile.
pub(crate) struct LandscapeTile {
    pub(crate) record: Blob,
    pub(crate) terrain: Terrain,
    pub(crate) detail: f32,
    pub(crate) transform: DAffine3,
    /// The roads and decals that lie on it, in the space of its mesh.
    pub(crate) overlays: Vec<PlacedPart>,
}

pub(crate) struct LandscapeProxy {
    pub(crate) primitive: Primitive,
    pub(crate) detail: Detail,
    /// Metres: in height, or the size of a texel.
    pub(crate) error: f32,
    pub(crate) on_gpu: bool,
    /// Each tile has one, with its patch's area for texels.
    pub(crate) shares: Vec<MeshShare>,
    /// What the error asks for, where the cap allowed fewer.
    pub(crate) wanted_triangles: Option<u64>,
}

impl LandscapeTile {
    /// It is meshed and painted at its final scale, so that the normals are those of the slopes as they are seen.
    /// Rounded, so that turning a tile does not change it.
    fn scale(&self) -> Vec3 {
        let rounded = |length: f64| f32::from_bits(((length as f32).max(1e-6).to_bits() + 0x80) & !0xFF);
        Vec3::from(scales_of(&self.transform).to_array().map(rounded))
    }

    /// It leads from the space of its mesh.
    fn placement(&self) -> DAffine3 {
        self.transform * DAffine3::from_scale(DVec3::ONE / self.scale().as_dvec3())
    }

    /// `transform` places the part in the HLOD.
    pub(crate) fn add_overlay(&mut self, part: &Arc<PartRef>, transform: &DAffine3) {
        let transform = (self.placement().inverse() * *transform).as_affine3a();
        self.overlays.extend(transform.is_finite().then(|| PlacedPart { part: part.clone(), transform }));
    }

    fn patch(&self, mesh: &TileMesh, canvas: Canvas, pixel: f32, context: &BakeContext) -> Result<texture::Patch> {
        let surface = mesh.geometry.subset(&mesh.geometry.indices[..mesh.surface_indices]);
        let reach = mesh.error + OVERLAY_REACH_PIXELS * pixel;
        let size = canvas.size - 2 * canvas.gutter;
        let draw = || Decals::draw(&surface, self.extent(), size, &self.overlays, reach, context);
        let decals = (!self.overlays.is_empty()).then(draw).transpose()?;
        paint::paint(&self.terrain, &surface, self.metres(), canvas, decals.as_ref(), context.library)
    }

    fn metres(&self) -> Vec3 {
        self.scale() * Vec3::new(self.terrain.spacing, 1.0, self.terrain.spacing)
    }

    /// Metres in x and z.
    fn extent(&self) -> Vec2 {
        self.terrain.quads.as_vec2() * Vec2::new(self.metres().x, self.metres().z)
    }
}

pub(crate) fn build(
    tiles: &[LandscapeTile],
    options: &LandscapeOptions,
    pixel: f32,
    context: &BakeContext,
    warnings: &mut Vec<String>,
) -> Result<LandscapeProxy> {
    let TileMeshes { keys, meshes, rises, wanted_triangles } = mesh_tiles(tiles, options, pixel, context)?;
    if meshes.iter().any(|mesh| mesh.is_clamped) {
        warnings
            .push(format!("landscape detail is clamped at {MAX_TILE_TRIANGLES} triangles a tile; use smaller tiles"));
    }
    let TextureOptions { channels, tolerance, size, .. } = options.textures;
    let maps = Maps { channels, sharp_emissive: false, separates_lamps: false, tolerance };
    let (canvases, atlas) = fit_canvases(tiles, options, pixel, maps, warnings)?;
    let numbers: Vec<usize> = (0..tiles.len()).collect();
    let patch_key = |&n: &usize| {
        let overlays = PlacedPart::digest_of_looks(tiles[n].overlays.iter());
        let decals = (!tiles[n].overlays.is_empty()).then_some((overlays, pixel));
        key("terrain patch", &(tiles[n].record, keys[n], canvases[n], decals))
    };
    let patches = context.memos(&numbers, patch_key, |&n| tiles[n].patch(&meshes[n], canvases[n], pixel, context))?;
    // No patch is larger than its canvas, so the canvases' places serve if the patches happen to pack worse.
    let compact = (!matches!(size, TextureSize::Fixed(_))).then(|| AtlasLayout::of(&patches, None));
    let atlas =
        compact.filter(|it| it.area() < atlas.area() && it.size.max_element() <= MAX_ATLAS_SIDE).unwrap_or(atlas);
    let material = texture::material(&patches, &atlas, maps, context)?.material;

    let has_maps = material.all_textures().next().is_some();
    let mut geometry = Geometry::default();
    let mut error = 0f32;
    let mut shares = Vec::new();
    for (number, (tile, mesh)) in tiles.iter().zip(&meshes).enumerate() {
        let canvas = canvases[number];
        let patch = &patches[number];
        let texel = tile.extent() / canvas.size.as_vec2();
        error = error.max(mesh.error).max(if has_maps { texel.max_element() } else { 0.0 });
        let first = geometry.positions.len();
        geometry.append(&mesh.geometry, &tile.placement());
        for uv in &mut geometry.uvs[0][first..] {
            *uv = (atlas.corners[number].as_vec2() + canvas.to_texels(*uv, patch)) / atlas.size.as_vec2();
        }
        let triangles = mesh.geometry.triangles().len() as f64;
        shares.push(MeshShare { source: tile.record, triangles, texels: patch.size.element_product().into() });
    }
    if material.texture(TextureSlot::Normal).is_none() {
        geometry.tangents = Vec::new();
    }
    let detail = detail(tiles, &meshes, &rises);
    let on_gpu = patches.iter().any(|patch| patch.on_gpu);
    Ok(LandscapeProxy { primitive: Primitive { geometry, material }, detail, error, on_gpu, shares, wanted_triangles })
}

/// The vertices are numbered through all the tiles.
fn detail(tiles: &[LandscapeTile], meshes: &[Arc<TileMesh>], rises: &[Arc<Rises>]) -> Detail {
    let mut sides = Vec::new();
    let mut displacements = Vec::new();
    let mut first = 0;
    for (number, (tile, mesh)) in tiles.iter().zip(meshes).enumerate() {
        let shifted = |vertices: &[u32]| vertices.iter().map(|vertex| first + vertex).collect();
        let renumbered = |it: &TileSide| TileSide::new(it.samples.clone(), shifted(&it.vertices), shifted(&it.skirt));
        sides.extend(mesh.sides.iter().map(renumbered));
        first += mesh.geometry.positions.len() as u32;
        if let Some(rises) = rises.get(number) {
            let up = tile.placement().matrix3.y_axis.as_vec3();
            displacements.extend(rises.0.iter().map(|&rise| up * rise));
            // The skirts stay where they are.
            displacements.resize(first as usize, Vec3::ZERO);
        }
    }
    Detail::Landscape { sides, displacements }
}

/// The largest canvases, up to those asked for, whose atlas stays within the layer's texels.
fn fit_canvases(
    tiles: &[LandscapeTile],
    options: &LandscapeOptions,
    pixel: f32,
    maps: Maps,
    warnings: &mut Vec<String>,
) -> Result<(Vec<Canvas>, AtlasLayout)> {
    let textures = options.textures;
    let (least, most) = TEXTURE_SIDES;
    let of_layers = tiles.iter().flat_map(|tile| &tile.terrain.layers).map(|layer| layer.material.clone());
    let of_overlays = tiles.iter().flat_map(|tile| &tile.overlays).flat_map(|overlay| overlay.part.materials());
    let emits = of_layers.chain(of_overlays).any(|material| texture::emits(&material));
    let (texel, fixed, room) = match textures.size {
        TextureSize::PerPixel(texels) => (pixel / texels, None, textures.max_texels as f64 / maps.weight(emits)),
        TextureSize::PerMetre(texels) => (1.0 / texels, None, textures.max_texels as f64 / maps.weight(emits)),
        TextureSize::Fixed(side) => (1e-4, Some(side), f64::from(side * side)),
    };
    let wish = |tile: &LandscapeTile, coarser: i32| {
        let texels = tile.extent() * tile.detail / SizeStep::nearest(texel).plus(coarser).length();
        // Without textures, there is nothing finer than the samples to show.
        let is_plain = tile.overlays.is_empty() && tile.terrain.is_untextured();
        let steps = tile.terrain.layers.iter().filter_map(|layer| layer.weights).map(|weights| weights.step);
        let finest = steps.fold(Vec2::ONE, Vec2::max);
        if is_plain { texels.min(tile.terrain.quads.as_vec2() * finest * 2.0) } else { texels }.as_uvec2()
    };
    for coarser in 0..40 * SizeStep::PER_OCTAVE {
        let padded = |side: u32| (side.clamp(least, most) + 2 * textures.gutter).next_multiple_of(PATCH_GRID);
        let sizes: Vec<UVec2> = tiles.iter().map(|tile| wish(tile, coarser).map(padded)).collect();
        let is_smallest = tiles.iter().all(|tile| wish(tile, coarser).max_element() <= least);
        if sizes.iter().map(|size| f64::from(size.element_product())).sum::<f64>() > room && !is_smallest {
            continue;
        }
        let atlas = texture::arrange(&sizes, fixed);
        if (atlas.area() as f64 <= room || is_smallest) && atlas.size.max_element() <= MAX_ATLAS_SIDE {
            if tiles.iter().any(|tile| wish(tile, coarser).max_element() > most) {
                warnings.push(format!("a landscape texture is clamped at {most} texels a side; use smaller tiles"));
            }
            let canvas = |(tile, size): (&LandscapeTile, UVec2)| {
                let extent = tile.extent() * tile.detail;
                let texel_area = (extent / (texel * (size - 2 * textures.gutter).as_vec2())).element_product();
                Canvas { size, gutter: textures.gutter, texel_area, tolerance: textures.tolerance }
            };
            return Ok((tiles.iter().zip(sizes).map(canvas).collect(), atlas));
        }
    }
    Err(BakeError::Impossible(format!("{} landscape tiles do not fit in one atlas; use larger tiles", tiles.len())))
}
