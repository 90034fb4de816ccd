//! Attached actors follow their parents.

use serde_json::{Value, json};
use wpd_engine::{Reason, Severity};

use crate::world::{SIMPLIFIED, World, actor, actor_path, chain, guid, with};

fn child(number: u128, parent: u128, x: f64) -> Value {
    with(actor(number, "crate", x, 0.0), json!({ "parent": guid(parent) }))
}

fn corner(world: &mut World, label: &str) -> [f64; 3] {
    world.actor(label).bounds.unwrap().min.round().to_array()
}

#[test]
fn children_move_turn_and_stream_with_their_parent_at_any_depth() {
    let mut world = World::new(SIMPLIFIED);
    world.save(1, &actor(1, "crate", 50.0, 10.0));
    world.save(2, &child(2, 1, 10.0));
    world.save(3, &child(3, 2, 10.0));
    assert_eq!((corner(&mut world, "Actor3"), world.build().baked), ([70.0, 0.0, 10.0], chain(0, 0).to_vec()));

    let turned =
        json!({ "transform": { "translation": [300, 0, 10], "rotation": [0, 1, 0, 0] }, "content_bundle": "Winter" });
    world.save(1, &with(actor(1, "crate", 0.0, 0.0), turned));
    assert_eq!(corner(&mut world, "Actor3"), [278.0, 0.0, 8.0]);
    assert_eq!(world.cells([1, 2, 3]), ["L0_X4_Y0_CB-Winter"; 3]);

    world.save(1, &with(actor(1, "crate", 0.0, 0.0), json!({ "movable": true })));
    assert_eq!((world.actor("Actor3").reason, world.labels(), world.problems()), (Reason::Movable, vec![], vec![]));
}

#[test]
fn a_missing_parent_and_a_field_that_the_parent_overrules_are_warnings() {
    let mut world = World::new(SIMPLIFIED);
    world.save(2, &with(child(2, 1, 10.0), json!({ "content_bundle": "Winter" })));
    assert_eq!(world.messages(), [format!("its parent {} is missing, so it stands on its own", guid(1))]);
    world.save(1, &actor(1, "crate", 100.0, 0.0));
    assert_eq!(world.messages(), ["its `content_bundle` is ignored, since it follows its parent Actor1"]);
    assert_eq!(corner(&mut world, "Actor2"), [110.0, 0.0, 0.0]);
    world.remove(&actor_path(1));
    assert_eq!(corner(&mut world, "Actor2"), [10.0, 0.0, 0.0]);
}

#[test]
fn a_cycle_is_an_error_that_names_it_and_heals() {
    let mut world = World::new(SIMPLIFIED);
    [(1, 2), (2, 1), (3, 2)].into_iter().for_each(|(number, parent)| world.save(number, &child(number, parent, 10.0)));
    assert_eq!(world.messages(), ["the attachments form a cycle: Actor1 → Actor2 → Actor1"; 2]);
    assert_eq!(world.problems()[0].severity, Severity::Error);
    world.save(1, &actor(1, "crate", 10.0, 0.0));
    assert_eq!((corner(&mut world, "Actor3"), world.problems()), ([30.0, 0.0, 0.0], vec![]));
}

#[test]
fn a_long_chain_resolves_and_scales_that_overflow_are_an_error() {
    let mut world = World::new(["instancing"; 3]);
    world.save(1, &actor(1, "crate", 0.0, 0.0));
    (2..=3000).for_each(|number| world.save(number, &child(number, number - 1, 0.01)));
    assert_eq!(corner(&mut world, "Actor3000"), [30.0, 0.0, 0.0]);
    for number in [2999, 3000] {
        world.save(number, &with(child(number, number - 1, 0.0), json!({ "transform": { "scale": [1e6, 1, 1] } })));
    }
    assert_eq!(world.messages()[0], "the scales multiply to more than 1e9");
}

#[test]
fn an_empty_group_does_not_drag_its_children_to_a_higher_level() {
    let mut world = World::new(SIMPLIFIED);
    world.save(1, &with(actor(1, "", 0.0, 0.0), json!({ "components": [] })));
    world.save(2, &child(2, 1, 900.0));
    assert_eq!(world.cells([1, 2]), ["L0_X14_Y0"; 2]);
}
