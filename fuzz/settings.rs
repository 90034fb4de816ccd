//! A `world.toml` is refused, or gives settings in which every chain of layers ends.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok((settings, _)) = wpd_world::read_settings(bytes) else { return };
    for layer in &settings.layers {
        assert!(settings.chain(Some(layer.name())).nth(settings.layers.len()).is_none());
    }
});
