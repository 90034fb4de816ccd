//! Bakes small scenes in memory, and probes the results with rays.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{DAffine3, DVec3, Vec2, Vec3};
use rayon::{ThreadPool, ThreadPoolBuilder};
use wpd_bake::*;
use wpd_base::{BlobKind, MemoryStore};
use wpd_fixtures::SolidBuilder;
use wpd_scene::{ArtifactDetail, Image, Library, Material, Primitive, Shader, Surface, Texture, read_artifact};

/// A pixel is 0.1 m from here.
pub(crate) const DISTANCE: f64 = 96.0;
pub(crate) const TEXTURES: TextureOptions = TextureOptions {
    size: TextureSize::PerPixel(2.0),
    max_texels: 1 << 20,
    gutter: 4,
    tolerance: 0.03,
    channels: Channels { base_color: true, normal: true, packed: true, emissive: true },
};
pub(crate) const EVERY_TEXEL: TextureOptions = TextureOptions { tolerance: 0.0, ..TEXTURES };
pub(crate) const UNCAPPED: Reduction =
    Reduction { error_pixels: 0.35, max_triangles: None, voxel_size: None, cull_hidden: true };
pub(crate) const INSTANCING: Builder = Builder::Instancing(MinimumSize { extent: 0.0, area: 0.0, volume: 0.0 });
pub(crate) const SIMPLIFY: Builder = Builder::Simplify(UNCAPPED, Some(TEXTURES));
pub(crate) const APPROXIMATE: Builder = Builder::Approximate(UNCAPPED, TEXTURES);
pub(crate) const WITH_ATLAS: [Builder; 3] = [Builder::Merge(Some(TEXTURES)), SIMPLIFY, APPROXIMATE];
pub(crate) const EVERY_BUILDER: [Builder; 6] =
    [INSTANCING, Builder::Merge(None), Builder::Simplify(UNCAPPED, None), WITH_ATLAS[0], SIMPLIFY, APPROXIMATE];

pub(crate) fn capped(triangles: usize) -> Reduction {
    Reduction { max_triangles: Some(triangles), ..UNCAPPED }
}

pub(crate) fn at(x: f64, y: f64, z: f64) -> DAffine3 {
    DAffine3::from_translation(DVec3::new(x, y, z))
}

pub(crate) fn grey() -> Material {
    Material::matte([0.5, 0.5, 0.5, 1.0])
}

pub(crate) fn cuboid(min: [f32; 3], max: [f32; 3]) -> SolidBuilder {
    SolidBuilder::default().cuboid(min, max).take()
}

/// It lies in the plane z = 0, facing +z, from the origin to (side, side); it shows its texture once.
pub(crate) fn card(side: f32) -> SolidBuilder {
    SolidBuilder::default()
        .card([Vec2::ZERO, Vec2::X, Vec2::ONE, Vec2::Y].map(|corner| (corner * side).extend(0.0)))
        .take()
}

/// They lie over a square of this side, off any regular grid.
pub(crate) fn probes(side: f64) -> impl Iterator<Item = (f64, f64)> {
    (1..=600).map(move |n| ((f64::from(n) * 0.754_877_7).fract() * side, (f64::from(n) * 0.569_840_3).fract() * side))
}

pub(crate) struct TestBaker {
    pub(crate) library: Library,
    pub(crate) gpu: Option<Gpu>,
    pub(crate) cancelled: AtomicBool,
    pub(crate) is_one_shot: bool,
    pool: ThreadPool,
}

pub(crate) struct Proxy<'a> {
    baker: &'a TestBaker,
    recipe: Recipe,
    pub(crate) baked: Baked,
    pub(crate) primitives: Vec<Primitive>,
    origin: DVec3,
}

pub(crate) struct Hit {
    pub(crate) distance: f32,
    pub(crate) surface: Surface,
    /// It is below 1 where it is blended.
    pub(crate) coverage: f32,
}

impl TestBaker {
    pub(crate) fn new() -> Self {
        let library = Library::new(Arc::new(MemoryStore::default()), 1 << 28);
        Self {
            library,
            gpu: None,
            cancelled: AtomicBool::new(false),
            is_one_shot: false,
            pool: ThreadPoolBuilder::new().build().unwrap(),
        }
    }

    pub(crate) fn texture(&self, side: u32, pixel: impl FnMut(u32, u32) -> [u8; 4]) -> Texture {
        Texture::new(self.library.add_image(&Image::from_fn(side, side, pixel)).unwrap())
    }

    pub(crate) fn mesh(&self, primitives: &[Primitive]) -> MeshUse {
        MeshUse::plain(self.library.add_model(primitives).unwrap())
    }

    pub(crate) fn source(&self, primitives: &[Primitive], transforms: &[DAffine3]) -> BakeSource {
        BakeSource::anonymous(SourceKind::Mesh(self.mesh(primitives)), transforms.to_vec())
    }

    pub(crate) fn recipe(&self, builder: Builder, own: &[BakeSource]) -> Recipe {
        let landscape =
            Some(LandscapeOptions { error_pixels: 0.35, max_triangles: None, next_error: None, textures: TEXTURES });
        Recipe {
            builder,
            distance: DISTANCE,
            landscape,
            max_batch_instances: 4096,
            target: None,
            clusters: false,
            sources: BakeSources { own: own.to_vec(), inherited: Vec::new() },
        }
    }

    pub(crate) fn context(&self) -> BakeContext<'_> {
        BakeContext {
            library: &self.library,
            pool: &self.pool,
            gpu: self.gpu.as_ref(),
            cancelled: &self.cancelled,
            redone: None,
            memo_files: None,
            scratch: None,
        }
    }

    pub(crate) fn follow(&self, recipe: Recipe) -> Proxy<'_> {
        let scratch = self.is_one_shot.then(|| wpd_base::Memory::new(1 << 28));
        let baked = bake(&recipe, &BakeContext { scratch: scratch.as_ref(), ..self.context() }).unwrap();
        let (primitives, origin) = read_artifact(baked.artifact, &self.library).unwrap();
        assert_eq!(
            primitives.iter().map(|drawn| drawn.geometry.triangles().len() as u64).sum::<u64>(),
            baked.report.proxy.triangles
        );
        Proxy { baker: self, recipe, baked, primitives, origin }
    }

    pub(crate) fn bake(&self, builder: Builder, sources: &[BakeSource]) -> Proxy<'_> {
        self.follow(self.recipe(builder, sources))
    }

    /// One copy, where it is.
    pub(crate) fn bake_one(&self, builder: Builder, primitives: &[Primitive]) -> Proxy<'_> {
        self.bake(builder, &[self.source(primitives, &[DAffine3::IDENTITY])])
    }
}

impl Proxy<'_> {
    pub(crate) fn triangles(&self) -> u64 {
        self.baked.report.proxy.triangles
    }

    pub(crate) fn file(&self) -> Vec<u8> {
        self.baker.library.store.read(self.baked.artifact).unwrap()
    }

    pub(crate) fn detail(&self) -> ArtifactDetail {
        ArtifactDetail::of(&self.baker.library.artifact(self.baked.artifact).unwrap()).unwrap()
    }

    /// It is the same proxy with another file, seen from another distance.
    pub(crate) fn redrawn(&self, file: &[u8], distance: f64) -> Self {
        let artifact = self.baker.library.store.write(BlobKind::Glb, file).unwrap();
        let (primitives, origin) = read_artifact(artifact, &self.baker.library).unwrap();
        let recipe = Recipe { distance, ..self.recipe.clone() };
        Self { baker: self.baker, recipe, baked: Baked { artifact, ..self.baked.clone() }, primitives, origin }
    }

    /// They are in the world.
    pub(crate) fn corners(&self) -> Vec<[Vec3; 3]> {
        let placed = self.primitives.iter().flat_map(|Primitive { geometry, .. }| {
            geometry.triangles().iter().map(|it| it.map(|at| geometry.positions[at as usize] + self.origin.as_vec3()))
        });
        placed.collect()
    }

    pub(crate) fn compare(&self) -> Measurement {
        self.compare_with(&self.recipe.sources.own)
    }

    /// Measures it as if it stood for these.
    pub(crate) fn compare_with(&self, own: &[BakeSource]) -> Measurement {
        let subject = Subject {
            sources: Vec::new(),
            originals: own.to_vec(),
            artifacts: vec![self.baked.artifact],
            distance: self.recipe.distance,
        };
        measure(&subject, &self.baker.context()).unwrap().0
    }

    /// How much of the screen it covers, for each pixel that its source does.
    pub(crate) fn weight(&self) -> f32 {
        self.compare().weight
    }

    /// What a viewer at `from` sees in `direction`, with backs culled and cut-outs cut.
    pub(crate) fn look(&self, from: impl Into<DVec3>, direction: Vec3) -> Option<Hit> {
        self.look_at_footprint(from, direction, 0.0)
    }

    /// Gives it as a pixel that covers `footprint` metres sees it, through the mips.
    pub(crate) fn look_at_footprint(&self, from: impl Into<DVec3>, direction: Vec3, footprint: f32) -> Option<Hit> {
        let from = (from.into() - self.origin).as_vec3();
        let mut nearest = None::<Hit>;
        for Primitive { geometry, material } in &self.primitives {
            let shader = Shader::new(material, &self.baker.library).unwrap();
            for &indices in geometry.triangles() {
                let [a, b, c] = indices.map(|index| geometry.positions[index as usize]);
                let across = direction.cross(c - a);
                let turned = (from - a).cross(b - a);
                let facing = (b - a).dot(across);
                let at = Vec2::new((from - a).dot(across), direction.dot(turned)) / facing;
                let distance = (c - a).dot(turned) / facing;
                let is_inside = at.min_element() >= -1e-5 && at.x + at.y <= 1.0 + 1e-5 && distance > 0.0;
                if is_inside
                    && (facing > 0.0 || material.two_sided)
                    && nearest.as_ref().is_none_or(|hit| distance < hit.distance)
                {
                    let step = footprint / (b - a).cross(c - a).length().sqrt();
                    let triangle = shader.triangle(geometry, indices, [Vec2::X * step, Vec2::Y * step]);
                    let coverage = triangle.coverage_at(at);
                    nearest =
                        (coverage > 0.0).then(|| Hit { distance, surface: triangle.surface(at), coverage }).or(nearest);
                }
            }
        }
        nearest
    }

    /// What is seen of a [`card`] at (x, y).
    pub(crate) fn front(&self, x: f64, y: f64) -> Option<Surface> {
        self.look([x, y, 50.0], Vec3::NEG_Z).map(|hit| hit.surface)
    }
}

#[track_caller]
pub(crate) fn assert_near(actual: impl Into<Vec3>, expected: impl Into<Vec3>, tolerance: f32) {
    let actual = actual.into();
    let expected = expected.into();
    assert!(actual.abs_diff_eq(expected, tolerance), "{actual} is not {expected}");
}
