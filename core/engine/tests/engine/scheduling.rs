//! What is baked, in which order, and what is not.

use wpd_engine::report;
use wpd_engine::{EngineError, Selection};

use crate::world::{Outcome, SIMPLIFIED, World, actor, chain, sorted};

fn select(patterns: &[&str], layer: Option<&str>) -> Selection {
    Selection { patterns: patterns.iter().map(|&pattern| pattern.into()).collect(), layer: layer.map(String::from) }
}

#[test]
fn the_latest_save_goes_ahead_of_the_queue_with_its_ancestors() {
    let mut world = World::new(SIMPLIFIED);
    (1..=5).for_each(|number| world.save(number, &actor(number, "ball", number as f64 * 300.0, 10.0)));
    world.start(1);
    world.begin(&Selection::default(), false);
    world.save(9, &actor(9, "ball", 600.0, 600.0));
    // One bake had started already, and may end at any time.
    let baked = world.build().baked;
    assert_eq!(baked[..4].iter().filter(|label| chain(9, 9).contains(label)).cloned().collect::<Vec<_>>(), chain(9, 9));
}

#[test]
fn a_first_build_bakes_each_parent_straight_after_its_children() {
    let mut world = World::new(SIMPLIFIED);
    let cells = [(0, 0), (0, 1), (0, 9), (1, 0), (1, 9), (9, 0)];
    for (number, (x, y)) in (1..).zip(cells) {
        world.save(number, &actor(number, "ball", x as f64 * 64.0 + 10.0, y as f64 * 64.0 + 10.0));
    }
    world.start(1);
    let baked = world.build().baked;
    let level_of = |label: &String| cells.iter().find_map(|&(x, y)| chain(x, y).iter().position(|it| it == label));
    let levels = Vec::from_iter(baked.iter().filter_map(level_of));
    assert_eq!(levels, [0, 0, 0, 1, 2, 0, 0, 1, 2, 0, 1, 2], "{baked:?}");
}

#[test]
fn a_bake_that_is_overtaken_is_never_announced() {
    let mut world = World::village();
    for x in [11.0, 12.0, 13.0] {
        world.save(1, &actor(1, "crate", x, 10.0));
        world.engine();
    }
    assert_eq!(world.wait().baked, chain(0, 0));
    world.save(1, &actor(1, "crate", 14.0, 10.0));
    world.engine();
    world.save(1, &actor(1, "crate", 13.0, 10.0));
    assert_eq!(world.build(), Outcome::default());
}

#[test]
fn a_layer_is_built_with_the_children_it_needs_and_no_more() {
    let mut world = World::new(SIMPLIFIED);
    world.save(1, &actor(1, "ball", 10.0, 10.0));
    world.save(2, &actor(2, "ball", 600.0, 600.0));
    world.begin(&select(&["Actor1"], Some("Mid")), false);
    assert_eq!(world.wait().baked, chain(0, 0)[..2]);
    assert_eq!(world.status().stale, 4);
}

#[test]
fn force_really_bakes_the_selection_and_changes_nothing() {
    let mut world = World::village();
    let before = world.artifacts();
    world.begin(&select(&["Near/*_Y0"], None), true);
    let outcome = world.wait();
    assert_eq!(sorted(outcome.baked), [chain(0, 0), chain(1, 0)].map(|[near, ..]| near));
    assert_eq!((outcome.reasons[0].as_str(), world.artifacts()), ("a rebuild was forced", before));
}

#[test]
fn looking_changes_nothing() {
    let mut world = World::village();
    world.stop();
    world.save(4, &actor(4, "ball", 20.0, 20.0));
    for _ in 0..2 {
        let (plans, deletions) = report::rebuild_plan(&world.snapshot(), &Selection::default(), false).unwrap();
        assert_eq!((plans.len(), plans[0].reason.as_str(), deletions.len()), (3, "Actor4 was added", 3));
        world.stop();
    }
    assert_eq!(world.build().deleted.len(), 3);
}

#[test]
fn a_selector_that_matches_nothing_is_an_error() {
    let mut world = World::village();
    for selection in [select(&["Nobody"], None), select(&[], Some("Naer")), select(&["Near/*"], Some("Far"))] {
        assert!(matches!(wpd_engine::select(&world.snapshot(), &selection), Err(EngineError::Refused(_))));
    }
}
