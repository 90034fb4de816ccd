mod actors;
mod bad_input;
mod maps;
mod materials;
mod meshes;
mod shelf;

impl shelf::Shelf {
    fn town(release: wpd_fixtures::unreal::Release) -> Self {
        Self::of(wpd_fixtures::unreal::town(release))
    }
}
