//! An actor file is refused, or gives an actor whose every placement is finite.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok((actor, _)) = wpd_world::read_actor(bytes) else { return };
    assert!(actor.components.iter().flat_map(|component| actor.placements(component)).all(|placed| placed.is_finite()));
});
