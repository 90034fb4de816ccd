//! Writes a bake's memos to the store, and reads them back.
//!
//! A cell has hundreds of memos that no other cell asks for, and a file costs more than most of them, above all on Windows.
//! So a bake that makes nearly all of its cell's stores them as one *bundle*. The few that a save makes get a file each.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;
use wpd_base::{Digest, Store, locked};

use super::{MemoKey, key};

/// A save makes less. A whole bake compresses the rest as it goes, on all threads.
const MAX_DEFERRED_BYTES: usize = 8 << 20;
/// A bundle is read whole, so the memos beyond this get files of their own.
const MAX_BUNDLE_BYTES: usize = 32 << 20;
/// A bundle takes two files.
const MIN_BUNDLED_MEMOS: usize = 4;
/// A new bundle takes the place of the last, and lacks what its bake found. So that bake must make this many for each one found.
const MIN_MADE_FOR_EACH_FOUND: usize = 4;

/// It serves one bake of one HLOD. Call [`Self::finish`] once that has ended.
pub struct MemoFiles {
    /// It is that of the list of what the HLOD's bundle holds.
    contents_key: Digest,
    stored: OnceLock<Bundle>,
    /// They are only encoded. None where no memo waits.
    deferred: Option<Mutex<Batch>>,
    /// They are compressed, and are all of the cell.
    for_bundle: Mutex<Batch>,
    found: AtomicUsize,
}

/// The key and the length of each memo of a bundle, in order.
type Contents = Vec<(Digest, usize)>;

struct Bundle {
    key: Digest,
    ranges: FxHashMap<Digest, Range<usize>>,
    /// They are read once one of the memos is asked for.
    bytes: OnceLock<Option<Vec<u8>>>,
}

#[derive(Default)]
struct Batch {
    memos: Vec<(MemoKey, Vec<u8>)>,
    bytes: usize,
}

impl Batch {
    /// Gives the memo back if there is no room for it.
    fn add(&mut self, key: MemoKey, memo: Vec<u8>, max_bytes: usize) -> Option<Vec<u8>> {
        if self.bytes + memo.len() > max_bytes {
            return Some(memo);
        }
        self.bytes += memo.len();
        self.memos.push((key, memo));
        None
    }
}

impl Bundle {
    fn of(contents: &Contents) -> Self {
        let mut end = 0;
        let range_of = |&(key, length): &(Digest, usize)| {
            end += length;
            (key, end - length..end)
        };
        Self { key: key("bundle", contents), ranges: contents.iter().map(range_of).collect(), bytes: OnceLock::new() }
    }
}

fn compressed(encoded: &[u8]) -> Vec<u8> {
    lz4_flex::compress_prepend_size(encoded)
}

fn decompressed(stored: &[u8]) -> Option<Vec<u8>> {
    lz4_flex::decompress_size_prepended(stored).ok()
}

pub(super) fn write_alone(key: Digest, encoded: &[u8], store: &dyn Store) {
    store.write_memo(key, &compressed(encoded));
}

pub(super) fn read_alone(key: Digest, store: &dyn Store) -> Option<Vec<u8>> {
    decompressed(&store.read_memo(key)?)
}

impl MemoFiles {
    /// `hlod` is a name that its later bakes have too. If it `defers`, a save's memos wait for [`Self::finish`].
    pub fn new(hlod: &str, defers: bool) -> Self {
        Self {
            contents_key: key("bundle contents", &hlod),
            stored: OnceLock::new(),
            deferred: defers.then(Mutex::default),
            for_bundle: Mutex::default(),
            found: AtomicUsize::new(0),
        }
    }

    pub(super) fn read_bundled(&self, key: Digest, store: &dyn Store) -> Option<Vec<u8>> {
        let contents = || store.read_memo(self.contents_key).and_then(|bytes| wpd_base::decode(&bytes));
        let bundle = self.stored.get_or_init(|| Bundle::of(&contents().unwrap_or_default()));
        let range = bundle.ranges.get(&key)?.clone();
        decompressed(bundle.bytes.get_or_init(|| store.read_memo(bundle.key)).as_ref()?.get(range)?)
    }

    /// The bake has found one of its cell's memos, which it would otherwise have stored.
    pub(super) fn note_found(&self) {
        self.found.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn write(&self, key: MemoKey, encoded: Vec<u8>, store: &dyn Store) {
        let at_once = match &self.deferred {
            Some(deferred) => locked(deferred).add(key, encoded, MAX_DEFERRED_BYTES),
            None => Some(encoded),
        };
        if let Some(encoded) = at_once {
            self.write_now(key, &encoded, store);
        }
    }

    fn write_now(&self, key: MemoKey, encoded: &[u8], store: &dyn Store) {
        if !key.is_of_cell {
            return write_alone(key.digest, encoded, store);
        }
        let mut memo = compressed(encoded);
        memo.shrink_to_fit();
        let refused = locked(&self.for_bundle).add(key, memo, MAX_BUNDLE_BYTES);
        if let Some(memo) = refused {
            store.write_memo(key.digest, &memo);
        }
    }

    /// Stores all that still waits.
    pub fn finish(mut self, store: &dyn Store) {
        let _span = tracing::info_span!("store memos").entered();
        let deferred = self.deferred.take().map_or_else(Batch::default, |it| std::mem::take(&mut *locked(&it)));
        deferred.memos.into_iter().for_each(|(key, encoded)| self.write_now(key, &encoded, store));
        let Batch { memos, bytes } = std::mem::take(&mut *locked(&self.for_bundle));
        if memos.len() < MIN_BUNDLED_MEMOS.max(MIN_MADE_FOR_EACH_FOUND * self.found.into_inner()) {
            return memos.iter().for_each(|(key, memo)| store.write_memo(key.digest, memo));
        }
        let contents: Contents = memos.iter().map(|(key, memo)| (key.digest, memo.len())).collect();
        let mut bundle = Vec::with_capacity(bytes);
        memos.into_iter().for_each(|(_, memo)| bundle.extend(memo));
        store.write_memo(Bundle::of(&contents).key, &bundle);
        store.write_memo(self.contents_key, &wpd_base::encode(&contents));
    }
}
