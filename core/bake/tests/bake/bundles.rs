//! A whole bake stores its cell's memos as one bundle, which a later run finds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use wpd_bake::{BakeContext, BakeSource, Baked, MemoFiles, bake};
use wpd_base::{Blob, BlobKind, Digest, MemoryStore, Store, StoreError};
use wpd_scene::Library;

use crate::assemblies::hut;
use crate::baker::*;

#[derive(Default)]
struct StoreWithMemos {
    blobs: MemoryStore,
    memos: Mutex<HashMap<Digest, Vec<u8>>>,
}

impl Store for StoreWithMemos {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        self.blobs.read(blob)
    }

    fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError> {
        self.blobs.write(kind, bytes)
    }

    fn contains(&self, blob: Blob) -> bool {
        self.blobs.contains(blob)
    }

    fn read_memo(&self, key: Digest) -> Option<Vec<u8>> {
        self.memos.lock().unwrap().get(&key).cloned()
    }

    fn write_memo(&self, key: Digest, bytes: &[u8]) {
        self.memos.lock().unwrap().insert(key, bytes.to_vec());
    }
}

/// Bakes a street with one panel moved so far, with nothing in memory. It also gives the number of files that this adds.
fn run(store: &Arc<StoreWithMemos>, shift: f64, files: Option<MemoFiles>) -> (Baked, usize) {
    let before = store.memos.lock().unwrap().len();
    let mut baker = TestBaker::new();
    baker.library = Library::new(store.clone(), 1 << 28);
    let mut huts: Vec<BakeSource> = (0..10).map(|n| hut(&baker, at(f64::from(n) * 13.0, 0.0, 0.0))).collect();
    huts[4].transforms[5].translation.z += shift;
    let context = BakeContext { memo_files: files.as_ref(), ..baker.context() };
    let baked = bake(&baker.recipe(SIMPLIFY, &huts), &context).unwrap();
    if let Some(files) = files {
        files.finish(&**store);
    }
    (baked, store.memos.lock().unwrap().len() - before)
}

#[test]
fn a_bundle_spares_a_later_run_the_same_steps_as_a_file_for_each_memo_does() {
    let unbundled = Arc::default();
    let (whole, of_whole) = run(&unbundled, 0.0, None);
    let (moved, of_move) = run(&unbundled, 0.3, None);
    for defers in [false, true] {
        let store = Arc::default();
        let files = || Some(MemoFiles::new("Street", defers));
        let (baked, added) = run(&store, 0.0, files());
        assert!(baked == whole && added * 4 < of_whole, "{added} of {of_whole} files");
        assert!(run(&store, 0.3, files()) == (moved.clone(), of_move));
        assert!(run(&store, 0.3, files()) == (moved.clone(), 0));
        assert!(run(&store, 0.0, files()) == (whole.clone(), 0));
    }
}

#[test]
fn a_bundle_that_has_been_evicted_is_made_again() {
    let store: Arc<StoreWithMemos> = Arc::default();
    let files = || Some(MemoFiles::new("Street", false));
    let (whole, _) = run(&store, 0.0, files());
    let largest = *store.memos.lock().unwrap().iter().max_by_key(|(_, bytes)| bytes.len()).unwrap().0;
    store.memos.lock().unwrap().remove(&largest);
    assert!(run(&store, 0.0, files()) == (whole, 1));
}
