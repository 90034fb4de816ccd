//! An edit makes its own pieces and bricks again, and a parent starts from its children.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use glam::{DAffine3, DVec3, Vec3};
use wpd_bake::{BakeSource, BakeSources, Builder, Recipe, SourceKind, TextureOptions, TextureSize};
use wpd_base::{Blob, BlobKind, Digest, Lookup, MemoryStore, Store, StoreError};
use wpd_fixtures::SolidBuilder;
use wpd_scene::{Image, Library, Material, TextureSlot};

use crate::assemblies::hut;
use crate::baker::*;
use crate::foliage::crown;

#[derive(Default)]
struct CountingStore {
    blobs: MemoryStore,
    memos: AtomicUsize,
    /// Blobs that are watched, and those of them that may be read now.
    sources: Mutex<Vec<Blob>>,
    readable_sources: Mutex<Vec<Blob>>,
}

impl Store for CountingStore {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        let is_in = |list: &Mutex<Vec<Blob>>| list.lock().unwrap().contains(&blob);
        assert!(!is_in(&self.sources) || is_in(&self.readable_sources), "a parent read what it has no need of");
        self.blobs.read(blob)
    }

    fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError> {
        self.blobs.write(kind, bytes)
    }

    fn contains(&self, blob: Blob) -> bool {
        self.blobs.contains(blob)
    }

    fn read_memo(&self, _: Digest) -> Option<Vec<u8>> {
        None
    }

    fn write_memo(&self, _: Digest, _: &[u8]) {
        self.memos.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn in_a_cell_of_unique_meshes_an_edit_costs_one_meshs_steps() {
    let store = Arc::new(CountingStore::default());
    let mut baker = TestBaker::new();
    baker.library = Library::new(store.clone(), 1 << 28);
    let rock = |radius: f32, red: f32, x: f64| {
        let rock = SolidBuilder::default().blob([0.0; 3], [radius; 3], 0.2, 8).take();
        baker.source(&[rock.with(Material::matte([red, 0.5, 0.5, 1.0]))], &[at(x, 0.0, 0.0)])
    };
    let mut rocks: Vec<_> = (0..12).map(|n| rock(1.0 + n as f32 / 10.0, 0.5, n as f64 * 5.0)).collect();
    let mut steps_after = |edited| {
        rocks[0] = edited;
        baker.bake(SIMPLIFY, &rocks);
        store.memos.swap(0, Ordering::Relaxed)
    };
    // Each mesh stores a profile, a hull, an LOD chain and a patch, and is too small to store its charts. The others are bricks of voxels.
    let bricks = steps_after(rock(1.0, 0.5, 0.0)) - 12 * 4;
    let moved = steps_after(rock(1.0, 0.5, 0.1));
    assert!(0 < moved && moved < bricks, "{moved} of {bricks}");
    assert_eq!(steps_after(rock(0.9, 0.5, 0.1)), 4 + moved, "reshaped");
    assert_eq!(steps_after(rock(0.9, 0.1, 0.1)), 1, "recoloured");
}

#[test]
fn an_atlas_that_shrinks_by_a_step_keeps_about_half_of_its_patches() {
    const ROCKS: usize = 32;
    let store = Arc::new(CountingStore::default());
    let mut baker = TestBaker::new();
    baker.library = Library::new(store.clone(), 1 << 28);
    let rock = |n: usize| {
        let rock = SolidBuilder::default().blob([0.0; 3], [1.0 + n as f32 / 100.0; 3], 0.2, 4).take();
        baker.source(&[rock.with(grey())], &[at(n as f64 * 5.0, 0.0, 0.0)])
    };
    let rocks = Vec::from_iter((0..ROCKS).map(rock));
    let patches_made = |max_texels: u64| {
        baker.bake(Builder::Simplify(UNCAPPED, Some(TextureOptions { max_texels, ..EVERY_TEXEL })), &rocks);
        store.memos.swap(0, Ordering::Relaxed)
    };
    let limits = std::iter::successors(Some(600_000), |limit| Some(limit * 9 / 10));
    let made = Vec::from_iter(limits.take(14).map(patches_made));
    assert!(made[1..].iter().sum::<usize>() >= ROCKS, "{made:?}");
    assert!(made[1..].iter().all(|&patches| patches <= ROCKS * 3 / 4), "{made:?}");
}

#[test]
fn a_moved_panel_redoes_only_the_bricks_around_it_and_equals_a_clean_bake() {
    let street = |baker: &TestBaker, lift: f64| {
        let mut huts: Vec<BakeSource> = (0..10).map(|n| hut(baker, at(f64::from(n) * 13.0, 0.0, 0.0))).collect();
        huts[4].transforms[5].translation.z += lift;
        huts
    };
    let store = Arc::new(CountingStore::default());
    let mut baker = TestBaker::new();
    baker.library = Library::new(store.clone(), 1 << 28);
    baker.bake(SIMPLIFY, &street(&baker, 0.0));
    let cold = store.memos.swap(0, Ordering::Relaxed);
    let moved = baker.bake(SIMPLIFY, &street(&baker, 0.3)).baked;
    let again = store.memos.load(Ordering::Relaxed);
    assert!(again > 0 && again * 4 < cold, "{again} of {cold} steps");
    let clean = TestBaker::new();
    assert_eq!(moved, clean.bake(SIMPLIFY, &street(&clean, 0.3)).baked);
}

#[test]
fn a_skin_that_a_piece_comes_to_hide_or_to_shelter_equals_a_clean_bake() {
    // Each is too large to be joined, so the skin's own triangles stay as they are.
    let ground = ([-120.0, -1.0, -120.0], [120.0, 0.0, 120.0]);
    let aside = ([50.0, 13.0, 50.0], [120.0, 14.0, 120.0]);
    let roof = ([-120.0, 13.0, -120.0], [120.0, 14.0, 120.0]);
    let mound = ([-60.0, 0.0, -60.0], [60.0, 9.0, 3.0]);
    let bake = |baker: &TestBaker, covering: ([f32; 3], [f32; 3])| {
        let builder = Builder::Simplify(UNCAPPED, Some(TextureOptions { tolerance: 0.0, ..TEXTURES }));
        let sign = baker.source(&[card(1.2).with(Material::matte([1.0, 0.0, 0.0, 1.0]))], &[at(4.5, 4.5, 6.02)]);
        let child = baker.bake(builder, &[hut(baker, DAffine3::IDENTITY), sign]).baked;
        let own =
            [ground, covering].map(|(min, max)| baker.source(&[cuboid(min, max).with(grey())], &[DAffine3::IDENTITY]));
        let sources = BakeSources { own: own.into(), inherited: vec![child.sources] };
        baker.follow(Recipe { distance: 2.0 * DISTANCE, sources, ..baker.recipe(builder, &[]) }).baked
    };
    let baker = TestBaker::new();
    for covering in [aside, roof, aside, mound] {
        assert!(bake(&baker, covering) == bake(&TestBaker::new(), covering), "{covering:?}");
    }
}

#[test]
fn a_one_shot_build_gives_the_same_and_keeps_far_less_in_memory() {
    let build = |is_one_shot: bool| {
        let mut baker = TestBaker::new();
        baker.is_one_shot = is_one_shot;
        let child = |number: u32| {
            let place = at(f64::from(number) * 20.0, 0.0, 0.0) * DAffine3::from_rotation_y(f64::from(number));
            baker.bake(SIMPLIFY, &[hut(&baker, place)]).baked.sources
        };
        let sources = BakeSources { own: Vec::new(), inherited: (0..8).map(child).collect() };
        let parent = baker.follow(Recipe { distance: 2.0 * DISTANCE, sources, ..baker.recipe(SIMPLIFY, &[]) }).baked;
        (parent, baker.library.memory.weight())
    };
    let [(of_daemon, kept), (of_command, left)] = [false, true].map(build);
    assert!(of_command == of_daemon && 3 * left < kept, "{left} bytes, and {kept} in a daemon");
}

#[test]
fn a_parent_leaves_no_decoded_atlas_of_its_child_in_memory() {
    let baker = TestBaker::new();
    let sources = [hut(&baker, at(0.0, 0.0, 0.0)), baker.source(&[crown(&baker)], &[at(12.0, 3.0, 0.0)])];
    let child = baker.bake(SIMPLIFY, &sources).baked;
    let mut maps = baker.library.artifact(child.artifact).unwrap().document.references();
    maps.retain(|blob| baker.library.image(*blob).is_ok());
    let is_decoded = |map: &Blob| matches!(baker.library.memory.lookup::<Image>(map.digest, false), Lookup::Found(_));
    assert!(!maps.is_empty() && maps.iter().all(is_decoded));

    let sources = BakeSources { own: Vec::new(), inherited: vec![child.sources] };
    baker.follow(Recipe { distance: 2.0 * DISTANCE, sources, ..baker.recipe(SIMPLIFY, &[]) });
    assert!(!maps.iter().any(is_decoded));
}

#[test]
fn after_a_restart_only_the_first_save_decodes_an_unchanged_childs_atlas() {
    let mut baker = TestBaker::new();
    let stripes = baker.texture(16, |x, _| [(x / 4 * 60) as u8, 0, 200, 255]);
    let panel = cuboid([-0.73, -0.73, -0.4], [0.73, 0.73, 0.0]).with(grey().with(TextureSlot::BaseColor, stripes));
    let child = baker.bake(SIMPLIFY, &[baker.source(&[panel], &hut(&baker, DAffine3::IDENTITY).transforms)]).baked;
    let store = baker.library.store.clone();
    let parent = |baker: &TestBaker, texels: f32| {
        let builder =
            Builder::Simplify(UNCAPPED, Some(TextureOptions { size: TextureSize::PerPixel(texels), ..TEXTURES }));
        let sources = BakeSources { own: Vec::new(), inherited: vec![child.sources] };
        baker.follow(Recipe { distance: 2.0 * DISTANCE, sources, ..baker.recipe(builder, &[]) }).baked
    };
    let expected = parent(&baker, 1.0);

    baker.library = Library::new(store.clone(), 1 << 28);
    parent(&baker, 2.0);
    assert!(!child.references.is_empty());
    let unreadable = Mutex::new(child.references.clone());
    baker.library.store =
        Arc::new(CountingStore { blobs: MemoryStore::over(store), sources: unreadable, ..Default::default() });
    assert_eq!(parent(&baker, 1.0), expected);
}

#[test]
fn a_parent_is_the_same_from_its_childs_patches_in_memory_as_from_the_files() {
    [false, true].into_iter().for_each(compare_parent_from_memory_and_from_files);
}

fn compare_parent_from_memory_and_from_files(is_one_shot: bool) {
    let mut baker = TestBaker::new();
    baker.is_one_shot = is_one_shot;
    let stripes = baker.texture(16, |x, y| [(x / 4 * 60) as u8, (y / 4 * 60) as u8, 200, 255]);
    let hut_with = |(emissive, x): ([f32; 3], f64)| {
        let material = Material { emissive, ..grey() }.with(TextureSlot::BaseColor, stripes);
        let mut panel = cuboid([-0.73, -0.73, -0.4], [0.73, 0.73, 0.0]).with(material);
        panel.material.roughness = x as f32 / 60.0;
        baker.source(&[panel], &hut(&baker, at(x, 0.0, 0.0)).transforms)
    };
    let lights = [[0.06, 0.03, 0.01], [0.01; 3], [3000.0, 2400.0, 1500.0]];
    let child = baker.bake(SIMPLIFY, &Vec::from_iter(lights.into_iter().zip([0.0, 25.0, 50.0]).map(hut_with))).baked;
    let sources = BakeSources { own: Vec::new(), inherited: vec![child.sources] };
    let parent = Recipe { distance: 2.0 * DISTANCE, sources, ..baker.recipe(SIMPLIFY, &[]) };

    let store = baker.library.store.clone();
    let unreadable = Mutex::new(child.references.clone());
    assert!(child.references.len() >= 2, "{:?}", child.references);
    baker.library.store =
        Arc::new(CountingStore { blobs: MemoryStore::over(store.clone()), sources: unreadable, ..Default::default() });
    let from_memory = baker.follow(parent.clone()).baked;
    baker.library = Library::new(store, 1 << 28);
    assert_eq!(baker.follow(parent).baked, from_memory);
}

#[test]
fn a_child_that_drops_small_assemblies_still_hands_on_its_skin() {
    let baker = TestBaker::new();
    let kerb = |kerb: u32| (0..6).map(move |n| at(16.0 + 8.0 * f64::from(kerb) + 0.42 * f64::from(n), 0.0, 0.0));
    let kerbs = baker.source(&[cuboid([0.0; 3], [0.42; 3]).with(grey())], &Vec::from_iter((0..40).flat_map(kerb)));
    let child = baker.bake(Builder::Simplify(capped(200), Some(TEXTURES)), &[hut(&baker, DAffine3::IDENTITY), kerbs]);
    let drawn = (0..40).filter(|&kerb| child.front(17.0 + 8.0 * f64::from(kerb), 0.2).is_some()).count();
    assert!((1..30).contains(&drawn) && child.front(3.0, 3.0).is_some(), "{drawn} kerbs");
    let handed_on = baker.library.record::<BakeSources>(child.baked.sources).unwrap();
    assert!(matches!(handed_on.own.last().unwrap().shape, SourceKind::StandIn(_)));
}

#[test]
fn five_levels_over_four_kilometres_never_go_back_to_the_actors() {
    let store = Arc::new(CountingStore::default());
    let mut baker = TestBaker::new();
    baker.library = Library::new(store.clone(), 1 << 28);
    let builder = Builder::Simplify(capped(2000), Some(TEXTURES));
    let big = DAffine3::from_scale(DVec3::splat(12.0));
    let trees: Vec<DAffine3> =
        probes(90.0).take(40).map(|(x, z)| at(x + 140.0, 8.0, z) * DAffine3::from_scale(DVec3::splat(4.0))).collect();
    let block = [hut(&baker, big), baker.source(&[crown(&baker)], &trees)];
    let own_triangles = 96 * 12 + 40 * 400;

    // Each level has two children, so the blocks lie in a row from 0 to 4,096 m.
    let recipe = |level: u32, sources: BakeSources| Recipe {
        distance: f64::from(1024 << level),
        sources,
        ..baker.recipe(builder, &[])
    };
    let leaf = |number: u32| {
        let shift = |source: &BakeSource| {
            let transforms = source.transforms.iter().map(|it| at(f64::from(number) * 256.0, 0.0, 0.0) * *it).collect();
            BakeSource { transforms, ..source.clone() }
        };
        baker.follow(recipe(0, BakeSources { own: block.iter().map(shift).collect(), inherited: Vec::new() }))
    };
    let mut row: Vec<Proxy> = (0..16).map(leaf).collect();
    for level in 1..5 {
        let parent = |children: &[Proxy]| {
            let inherited: Vec<Blob> = children.iter().map(|child| child.baked.sources).collect();
            *store.readable_sources.lock().unwrap() = inherited.clone();
            baker.follow(recipe(level, BakeSources { own: Vec::new(), inherited }))
        };
        store.sources.lock().unwrap().extend(row.iter().map(|child| child.baked.sources));
        row = row.chunks(2).map(parent).collect();
    }
    let top = &row[0];
    assert_eq!(top.baked.report.source.triangles, 16 * own_triangles);
    assert!(top.triangles() <= 2000);
    for x in (0..16).map(|number| f64::from(number) * 256.0) {
        let roof = top.look([x + 36.0, 200.0, 36.0], Vec3::NEG_Y).unwrap();
        assert!((roof.distance - 128.0).abs() < 17.0, "{}", roof.distance);
        assert!(probes(90.0).take(40).any(|(dx, z)| top.look([x + 140.0 + dx, 200.0, z], Vec3::NEG_Y).is_some()));
    }
}

#[test]
fn a_bake_hands_on_the_very_document_that_its_file_holds() {
    /// Its artifacts' JSON cannot be parsed.
    struct WithoutJson(Arc<dyn Store>);
    impl Store for WithoutJson {
        fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
            let mut file = self.0.read(blob)?;
            file[20] = b'?';
            Ok(file)
        }

        fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError> {
            self.0.write(kind, bytes)
        }

        fn contains(&self, blob: Blob) -> bool {
            self.0.contains(blob)
        }

        fn read_memo(&self, _: Digest) -> Option<Vec<u8>> {
            None
        }

        fn write_memo(&self, _: Digest, _: &[u8]) {}
    }
    for builder in EVERY_BUILDER {
        let mut baker = TestBaker::new();
        let sources =
            [hut(&baker, at(0.1, 0.0, 1e6 / 3.0)), baker.source(&[crown(&baker)], &[at(9.0, 3.0, 1e6 / 3.0)])];
        let artifact = baker.follow(Recipe { clusters: true, ..baker.recipe(builder, &sources) }).baked.artifact;
        let from_file = Library::new(baker.library.store.clone(), 0).artifact(artifact).unwrap();
        baker.library.store = Arc::new(WithoutJson(baker.library.store.clone()));
        let handed_on = baker.library.artifact(artifact).unwrap();
        assert!(handed_on.document == from_file.document && handed_on.binary == from_file.binary, "{builder:?}");
        assert!(Library::new(baker.library.store.clone(), 0).artifact(artifact).is_err());
    }
}

#[test]
fn a_dense_mesh_is_held_once_for_all_distances_and_bakes_alike_whichever_came_first() {
    let rock = SolidBuilder::default().blob([0.0; 3], [4.0; 3], 0.1, 190).take().with(grey());
    let pole = cuboid([8.0, -4.0, 0.0], [8.2, 4.0, 0.2]).with(grey());
    assert!(rock.geometry.triangles().len() > 1 << 17);
    // With a fixed size it is not decimated, so every distance has the same triangles.
    let builder = Builder::Simplify(UNCAPPED, Some(TextureOptions { size: TextureSize::Fixed(128), ..TEXTURES }));
    let recipe = |baker: &TestBaker, distance: f64| {
        let sources = [baker.source(&[rock.clone(), pole.clone()], &[at(0.0, 0.0, 0.0)])];
        Recipe { distance, ..baker.recipe(builder, &sources) }
    };
    let baker = TestBaker::new();
    baker.follow(recipe(&baker, 8.0 * DISTANCE));
    let of_one = baker.library.memory.weight();
    baker.follow(recipe(&baker, 4.0 * DISTANCE));
    assert!(baker.library.memory.weight() < of_one * 5 / 4);

    let proxy = baker.follow(recipe(&baker, 2.0 * DISTANCE));
    let clean = TestBaker::new();
    assert_eq!(proxy.baked.artifact, clean.follow(recipe(&clean, 2.0 * DISTANCE)).baked.artifact);
    assert!(proxy.triangles() < 2000, "{}", proxy.triangles());
    assert!(proxy.look([8.1, 0.0, 5.0], Vec3::NEG_Z).is_some(), "the pole is thin, and is not reduced");
}

#[test]
fn a_dense_mesh_in_a_new_colour_is_painted_from_its_decimation_alone() {
    let store = Arc::new(CountingStore::default());
    let mut baker = TestBaker::new();
    baker.library = Library::new(store.clone(), 1 << 28);
    let rock = |color: [f32; 4]| {
        SolidBuilder::default().blob([0.0; 3], [0.8; 3], 0.05, 128).take().with(Material::matte(color))
    };
    baker.bake_one(SIMPLIFY, &[rock([0.1, 0.8, 0.1, 1.0])]);

    let red = baker.mesh(&[rock([0.8, 0.1, 0.1, 1.0])]);
    let model = baker.library.model(red.model).unwrap();
    baker.library.memory.forget::<wpd_scene::Mesh>(model.geometry_key());
    store.sources.lock().unwrap().push(model.buffer);
    let proxy = baker.bake(SIMPLIFY, &[BakeSource::anonymous(SourceKind::Mesh(red), vec![DAffine3::IDENTITY])]);
    assert_near(proxy.front(0.0, 0.0).unwrap().base_color, [0.8, 0.1, 0.1], 0.02);
    assert_eq!(proxy.baked.report.source.triangles, model.triangles() as u64);
}
