//! Guesses how long bakes take, in seconds of one core, from what goes into them. `cargo bench` checks the guesses.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wpd_bake::{BakeSource, Builder, SourceKind, Terrain};
use wpd_base::Blob;
use wpd_scene::Library;

/// What an HLOD draws, with all its descendants.
#[derive(Clone, Default)]
pub(super) struct DrawLoad {
    copies: u64,
    triangles: u64,
    landscape_quads: u64,
    /// Each has the triangles of one copy.
    models: BTreeMap<Blob, u64>,
}

/// Seconds for each of these.
struct Rates {
    bake: f64,
    copy: f64,
    /// Copies beyond this many add nothing, since an assembly costs what its size on screen does.
    max_copies: u64,
    placed_triangle: f64,
    /// It is for a model's place in an atlas.
    model: f64,
    /// These are spent once on each builder: for a model's pieces, and for each of their triangles.
    piece: f64,
    piece_triangle: f64,
}

const LANDSCAPE_QUAD: f64 = 2e-6;

fn rates(builder: &Builder) -> Rates {
    let [bake, copy, placed_triangle, model, piece, piece_triangle] = match builder {
        Builder::Instancing(_) => [2e-3, 4e-6, 0.0, 5e-5, 3e-4, 0.0],
        Builder::Merge(None) => [2e-3, 4e-6, 3.5e-7, 5e-5, 3e-4, 0.0],
        Builder::Simplify(_, None) => [2e-3, 4e-6, 5e-8, 5e-5, 3e-4, 7e-6],
        Builder::Merge(Some(_)) => [1e-2, 4e-6, 2.5e-7, 6e-3, 5e-3, 1.5e-6],
        Builder::Simplify(..) => [1e-2, 5e-4, 0.0, 6e-3, 8e-3, 4e-6],
        Builder::Approximate(..) => [1e-2, 5e-4, 0.0, 8e-3, 3e-2, 4e-6],
    };
    let max_copies = if builder.simplifies() && builder.bakes_materials() { 2500 } else { u64::MAX };
    Rates { bake, copy, max_copies, placed_triangle, model, piece, piece_triangle }
}

impl DrawLoad {
    /// What cannot be read counts as nothing.
    pub(super) fn add_source(&mut self, source: &BakeSource, library: &Library) {
        let copies = source.transforms.len() as u64;
        match &source.shape {
            SourceKind::Mesh(mesh) => {
                let count = || library.model(mesh.model).map_or(0, |model| model.triangles() as u64);
                self.triangles += copies * *self.models.entry(mesh.model).or_insert_with(count);
                self.copies += copies;
            }
            SourceKind::Landscape(record, _) => {
                let quads = library.record::<Terrain>(*record).map_or(0, |it| it.quads.element_product().into());
                self.landscape_quads += copies * quads;
            }
            SourceKind::Artifact(_) | SourceKind::StandIn(_) => {}
        }
    }

    pub(super) fn add(&mut self, child: &Self) {
        self.copies += child.copies;
        self.triangles += child.triangles;
        self.landscape_quads += child.landscape_quads;
        self.models.extend(&child.models);
    }

    /// It counts as if its pieces had been made before.
    fn seconds(&self, rates: &Rates) -> f64 {
        let of_meshes =
            rates.copy * self.copies.min(rates.max_copies) as f64 + rates.placed_triangle * self.triangles as f64;
        rates.bake + of_meshes + rates.model * self.models.len() as f64 + LANDSCAPE_QUAD * self.landscape_quads as f64
    }
}

pub(super) struct Bake<'a> {
    pub(super) layer: &'a str,
    pub(super) builder: Builder,
    pub(super) load: DrawLoad,
}

/// A layer's HLODs share a model's pieces, which each builder makes once; their cost is spread over those HLODs.
pub(super) fn estimate(bakes: &[Bake], builders: usize) -> Vec<f64> {
    let mut users: FxHashMap<(&str, Blob), usize> = FxHashMap::default();
    for Bake { layer, load, .. } in bakes {
        load.models.keys().for_each(|&model| *users.entry((layer, model)).or_default() += 1);
    }
    let seconds = |Bake { layer, builder, load }: &Bake| {
        let rates = rates(builder);
        let pieces = load.models.iter().map(|(&model, &triangles)| {
            let users = users[&(*layer, model)];
            (rates.piece + rates.piece_triangle * triangles as f64) * users.min(builders) as f64 / users as f64
        });
        load.seconds(&rates) + pieces.sum::<f64>()
    };
    bakes.iter().map(seconds).collect()
}
