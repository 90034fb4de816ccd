use std::collections::BTreeSet;

use wpd_fixtures::unreal::{NEAR, RELEASES, Value, file_of, map, plain};
use wpd_unreal::{UnrealMap, read_map};
use wpd_world::{LayerType, RuntimeHash};

use crate::shelf::Shelf;

fn read(shelf: &Shelf, data_layers: &[&str]) -> (UnrealMap, usize) {
    let data_layers = data_layers.iter().map(|path| path.to_string()).collect();
    let (map, notes) =
        shelf.read(|project| read_map("/Game/Maps/Town", &BTreeSet::new(), &data_layers, project).unwrap());
    (map, notes.len())
}

#[test]
fn each_release_has_its_own_rules_of_placement() {
    let rules = RELEASES.map(|release| {
        let (UnrealMap { settings, is_partitioned, .. }, notes) = read(&Shelf::town(release), &[]);
        let grid = &settings.grids[0];
        let layer = settings.layer("Near").unwrap();
        assert_eq!(
            [grid.cell_size, grid.loading_range, layer.grid.cell_size, layer.grid.loading_range],
            [100.0, 200.0, 200.0, 400.0]
        );
        assert_eq!((layer.kind, settings.default_hlod_layer.as_deref()), (LayerType::MeshSimplify, Some("Near")));
        assert!(is_partitioned && notes == 0);
        match settings.runtime_hash {
            RuntimeHash::SpatialHash(it) => {
                Ok([it.aligned_levels, it.small_actors_by_location, it.partition_actors_by_location])
            }
            RuntimeHash::HashSet => Err(grid.is_3d),
        }
    });
    assert_eq!(
        rules[..4],
        [Ok([true, false, false]), Ok([true, false, true]), Ok([true, false, true]), Ok([false, true, true])]
    );
    assert_eq!(rules[4..], [Err(Some(true)); 4]);
}

#[test]
fn layers_chain_through_their_parents_and_a_cycle_is_cut() {
    let release = RELEASES[3];
    let far = "/Game/Far.Far";
    let mut shelf = Shelf::town(release);
    for (path, parent) in [(NEAR, far), (far, NEAR)] {
        shelf
            .files
            .insert(file_of(path), plain(release, path, "HLODLayer", vec![("ParentLayer", Value::import(parent))]));
    }
    let settings = read(&shelf, &[]).0.settings;
    let chain: Vec<_> = settings.chain(Some("Near")).take(5).map(|layer| (&**layer.name(), layer.kind)).collect();
    assert_eq!(chain, [("Near", LayerType::Instancing), ("Far", LayerType::Instancing)]);
}

#[test]
fn what_is_not_in_the_project_gets_defaults_and_a_note() {
    let release = RELEASES[5];
    let mut shelf = Shelf::town(RELEASES[5]);
    shelf.files.insert(
        "Content/Maps/Town.umap".into(),
        map(release, 10_000, "/Engine/HLODLayer_Instanced.HLODLayer_Instanced"),
    );
    let (UnrealMap { settings, .. }, notes) = read(&shelf, &[]);
    assert_eq!((settings.layers[0].kind, settings.layers[0].grid.cell_size, notes), (LayerType::Instancing, 200.0, 1));
    shelf.files.clear();
    let (UnrealMap { settings, is_partitioned, .. }, notes) = read(&shelf, &[]);
    assert_eq!((settings.chain(settings.default_hlod_layer.as_deref()).count(), is_partitioned, notes), (1, false, 1));
}

#[test]
fn a_data_layer_is_runtime_if_its_asset_says_so_or_cannot_say() {
    let release = RELEASES[4];
    let mut shelf = Shelf::town(RELEASES[4]);
    let paths = ["/Game/A.A", "/Game/B.B", "/Game/Gone.Gone"];
    let runtime = vec![("DataLayerType", Value::Enum("EDataLayerType::Runtime"))];
    for (path, properties) in paths.into_iter().zip([runtime, vec![]]) {
        shelf.files.insert(file_of(path), plain(release, path, "DataLayerAsset", properties));
    }
    assert_eq!(
        read(&shelf, &paths).0.settings.data_layers.iter().map(|layer| layer.runtime).collect::<Vec<_>>(),
        [true, false, true]
    );
}
