//! The cache's size, and what stays in it.

use std::fs;

use wpd_engine::tasks::Collection;
use wpd_engine::{report, tasks};

use crate::world::{World, actor, chain};

fn collect(world: &mut World, target: u64) -> Collection {
    world.task(move |link| tasks::collect(link, target))
}

fn move_to(world: &mut World, x: f64) -> usize {
    world.save(1, &actor(1, "crate", x, 10.0));
    world.build().baked.len()
}

#[test]
fn what_is_current_stays_and_a_later_build_equals_a_clean_one() {
    let mut world = World::village();
    world.make_crate(3.0, 10);
    world.build();
    let before = world.artifacts();
    let cells = report::collision(&world.snapshot(), &[]).unwrap().cells;
    let collection = collect(&mut world, 0);
    assert!(collection.freed_bytes > 0 && collection.bytes == collection.current_bytes, "{collection:?}");
    assert_eq!(collect(&mut world, 0).removed_files, 0);
    assert!(cells.iter().all(|cell| world.path(&cell.artifact).exists()));
    assert_eq!((world.task(tasks::verify).damaged, world.artifacts()), (vec![], before));

    world.make_crate(2.0, 200);
    assert_eq!((world.build().baked, world.messages()), (chain(0, 0).into(), vec![]));
    assert_eq!(world.artifacts(), world.clean_build().artifacts());
    collect(&mut world, 0);
    world.stop();
    assert_eq!(world.build(), Default::default());
}

#[test]
fn the_result_that_was_used_longest_ago_goes_first() {
    let mut world = World::village();
    collect(&mut world, 0);
    assert_eq!([11.0, 12.0, 10.0, 13.0].map(|x| move_to(&mut world, x)), [3, 3, 0, 3]);
    // A bake stores its memos after it has reported, and a collection waits for that.
    collect(&mut world, u64::MAX);
    // A memo is often the oldest file, and would go in place of a result.
    fs::remove_dir_all(world.path(".wpd/memos")).unwrap();
    let all = collect(&mut world, u64::MAX).bytes;
    collect(&mut world, all - 1);
    assert_eq!([10.0, 12.0].map(|x| move_to(&mut world, x)), [0, 0]);
    assert!(move_to(&mut world, 11.0) > 0);
}

#[test]
fn a_blocked_hlod_keeps_all_that_its_parent_bakes_from() {
    let mut world = World::village();
    for number in [1, 2] {
        world.save(number, &actor(number, "missing", 10.0, 10.0));
    }
    world.build();
    collect(&mut world, 0);
    world.stop();
    world.make_ball(2.0);
    let baked = world.build().baked;
    assert!(chain(1, 0).iter().all(|label| baked.contains(label)), "{baked:?}");
    assert_eq!(world.messages(), ["the file is missing"]);
}

#[test]
fn the_cache_keeps_to_its_size_across_restarts_and_says_when_it_cannot() {
    let mut world = World::village();
    let cap = 2 * collect(&mut world, 0).bytes;
    world.options.cache_size = cap;
    for step in 0..12 {
        world.stop();
        move_to(&mut world, 11.0 + f64::from(step));
        world.task(tasks::tidy);
        let folders = ["objects", "memos"].iter().flat_map(|name| fs::read_dir(world.path(".wpd").join(name)).unwrap());
        let files = folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() <= cap);
    }
    world.options.cache_size = 0;
    world.stop();
    collect(&mut world, 0);
    assert!(world.messages()[0].contains("more than the --cache-size"));
    assert_eq!(world.build(), Default::default());
}
