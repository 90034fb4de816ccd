//! What a measurement says of a proxy, and bakes that it steers.

use glam::{DAffine3, DVec3};
use wpd_bake::*;
use wpd_fixtures::SolidBuilder;
use wpd_scene::{Material, TextureSlot};

use crate::baker::*;

fn rocks(baker: &TestBaker) -> Vec<BakeSource> {
    let strata = baker.texture(64, |x, y| [90 + (x * y % 13 * 9) as u8, 100 + (y % 8 * 12) as u8, 90, 255]);
    let rock = SolidBuilder::default().blob([0.0; 3], [2.5; 3], 0.25, 30).take();
    let places: Vec<DAffine3> = (0..6).map(|n| at(f64::from(n % 3) * 7.0, 0.0, f64::from(n / 3) * 7.0)).collect();
    vec![baker.source(&[rock.with(Material::matte([1.0; 4]).with(TextureSlot::BaseColor, strata))], &places)]
}

#[test]
fn trees_that_became_stubs_are_lost_though_ground_of_their_colour_lies_behind_them() {
    let baker = TestBaker::new();
    let green = Material::matte([0.1, 0.3, 0.05, 1.0]);
    let lawn =
        baker.source(&[cuboid([-15.0, -1.0, -15.0], [40.0, 0.0, 40.0]).with(green.clone())], &[at(0.0, 0.0, 0.0)]);
    let tree = [SolidBuilder::default().blob([0.0, 2.0, 0.0], [1.5, 2.0, 1.5], 0.0, 8).take().with(green)];
    let wood = |stubs: i32| {
        let size = |n: i32| DAffine3::from_scale(DVec3::splat(if n < stubs { 0.1 } else { 1.0 }));
        let places = (0..25).map(|n| at(f64::from(n % 5) * 6.0, 0.0, f64::from(n / 5) * 6.0) * size(n));
        [lawn.clone(), baker.source(&tree, &places.collect::<Vec<_>>())]
    };
    let [whole, thinned, felled] = [0, 10, 25].map(|stubs| baker.bake(INSTANCING, &wood(stubs)).compare_with(&wood(0)));
    assert_eq!([&whole, &thinned, &felled].map(Measurement::lost_part_count), [0, 10, 25]);
    assert_eq!([&whole, &thinned, &felled].map(Measurement::is_visibly_wrong), [false, true, true]);
    assert!(whole.error < 0.001 && thinned.error < felled.error && felled.overlap < 0.9, "{felled:?}");
}

#[test]
fn the_error_grows_as_the_cap_shrinks() {
    let baker = TestBaker::new();
    let error = |cap| baker.bake(Builder::Simplify(capped(cap), Some(TEXTURES)), &rocks(&baker)).compare().error;
    let errors = [5000, 400, 120, 30].map(error);
    assert!(errors.is_sorted() && errors[0] < 0.08 && errors[3] > VISIBLE_ERROR, "{errors:?}");
}

#[test]
fn a_target_for_error_gives_a_lighter_proxy_that_meets_it() {
    let baker = TestBaker::new();
    let recipe = baker.recipe(SIMPLIFY, &rocks(&baker));
    let plain = baker.follow(recipe.clone());
    let limit = 2.0 * plain.compare().error;
    let steered = baker.follow(Recipe { target: Some(BakeGoal { error: Some(limit), mesh_bytes: None }), ..recipe });
    assert_eq!(steered.baked.measurement, Some(steered.compare()));
    assert!(steered.compare().error <= limit && steered.triangles() < plain.triangles());
    assert!(steered.baked.report.proxy.bytes() < plain.baked.report.proxy.bytes() * 2 / 3);
}

#[test]
fn a_target_in_bytes_is_met_and_mostly_used() {
    let baker = TestBaker::new();
    let target = Some(BakeGoal { error: None, mesh_bytes: Some(40_000) });
    let cost = baker.follow(Recipe { target, ..baker.recipe(SIMPLIFY, &rocks(&baker)) }).baked.report.proxy;
    assert!((20_000..=40_000).contains(&cost.mesh_bytes), "{cost:?}");
}
