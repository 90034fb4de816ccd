//! An edit makes its own pieces again, and no others.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use wpd_base::{Blob, BlobKind, Digest, MemoryStore, Store, StoreError};
use wpd_fixtures::Solid;
use wpd_scene::{Library, Material};

use crate::studio::{SIMPLIFY, Studio, at};

#[derive(Default)]
struct CountingStore {
    blobs: MemoryStore,
    memos: AtomicUsize,
}

impl Store for CountingStore {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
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
    let (store, mut studio) = (Arc::new(CountingStore::default()), Studio::new());
    studio.library = Library::new(store.clone(), 1 << 28);
    let rock = |radius: f32, red: f32, x: f64| {
        let rock = Solid::default().blob([0.0; 3], [radius; 3], 0.2, 8).take();
        studio.source(&[rock.with(Material::matte([red, 0.5, 0.5, 1.0]))], &[at(x, 0.0, 0.0)])
    };
    let mut rocks: Vec<_> = (0..12).map(|n| rock(1.0 + n as f32 / 10.0, 0.5, n as f64 * 5.0)).collect();
    let mut steps_after = |edited| {
        rocks[0] = edited;
        studio.bake(SIMPLIFY, &rocks);
        store.memos.swap(0, Ordering::Relaxed)
    };
    // A ladder, charts and a patch for each mesh, and one kit.
    assert_eq!(steps_after(rock(1.0, 0.5, 0.0)), 12 * 3 + 1);
    assert_eq!(steps_after(rock(0.9, 0.5, 0.0)), 3 + 1, "reshaped");
    assert_eq!(steps_after(rock(0.9, 0.1, 0.0)), 1 + 1, "recoloured");
    assert_eq!(steps_after(rock(0.9, 0.1, 2.0)), 0, "moved");
}
