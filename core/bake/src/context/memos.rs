//! Work that bakes share: each memo is found in memory or in the store, or else is made once.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use wpd_base::{Claim, Digest, Lookup, Memory, Store, Weigh, locked};

use super::memo_files::{MemoFiles, read_alone, write_alone};
use super::{BakeContext, Result, Task};

/// Work that is worth keeping between bakes and between runs.
pub(crate) trait Memo: Weigh + Serialize + DeserializeOwned {
    /// Whether the blobs that it names are still there.
    fn is_whole(&self, _: &dyn Store) -> bool {
        true
    }

    /// A GPU's results differ in their last bits, and must never turn up in what the CPU bakes. A GPU takes the CPU's.
    fn is_from_gpu(&self) -> bool {
        false
    }

    /// It is for a step that knows only once it is made whether that took longer than to store it.
    fn is_worth_storing(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
pub(crate) struct MemoKey {
    pub(crate) digest: Digest,
    /// Whether only another bake of the same cell is likely to ask for the memo.
    pub(super) is_of_cell: bool,
    /// Otherwise it is neither written to the store nor looked for there.
    is_stored: bool,
}

impl MemoKey {
    pub(crate) fn new(digest: Digest, is_of_cell: bool) -> Self {
        Self { digest, is_of_cell, is_stored: true }
    }

    pub(crate) fn of_cell(digest: Digest) -> Self {
        Self::new(digest, true)
    }

    /// It is for a step that is quicker to make again than to store.
    pub(crate) fn in_memory_only(self) -> Self {
        Self { is_stored: false, ..self }
    }
}

impl From<Digest> for MemoKey {
    fn from(digest: Digest) -> Self {
        Self::new(digest, false)
    }
}

/// The key of a memo. `domain` is only hashed, so that two steps with equal inputs get different keys.
pub(crate) fn key(domain: &str, inputs: &impl Serialize) -> Digest {
    Digest::of(&(crate::VERSION, domain, inputs))
}

pub(crate) fn load<T: Memo>(key: Digest, store: &dyn Store) -> Option<T> {
    decoded(&read_alone(key, store)?, store)
}

fn decoded<T: Memo>(encoded: &[u8], store: &dyn Store) -> Option<T> {
    wpd_base::decode::<T>(encoded).filter(|stored| stored.is_whole(store))
}

/// A memo that this bake must load or make.
struct ClaimedMemo<'a, T> {
    number: usize,
    key: MemoKey,
    trusted: bool,
    claim: Claim<'a>,
    found: &'a mut Option<Arc<T>>,
}

impl BakeContext<'_> {
    pub(crate) fn memory_for(&self, key: MemoKey) -> &Memory {
        self.scratch.filter(|_| key.is_of_cell).unwrap_or(&self.library.memory)
    }

    /// Gives a value of a cell only if it is in memory. A forced bake gets nothing.
    pub(crate) fn recall<T: Weigh>(&self, key: Digest) -> Option<Arc<T>> {
        self.memory_for(MemoKey::of_cell(key)).get(key).filter(|_| self.redone.is_none())
    }

    /// Keeps a value of a cell in memory alone, in place of any that has this key.
    pub(crate) fn remember<T: Weigh>(&self, key: Digest, value: T) -> Arc<T> {
        self.memory_for(MemoKey::of_cell(key)).insert(key, value)
    }

    /// One memo, made on this thread.
    pub(crate) fn memo<T: Memo>(&self, key: impl Into<MemoKey>, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        self.check()?;
        let key = key.into();
        let memory = self.memory_for(key);
        let trusted = self.trust::<T>(key);
        let mut make = Some(make);
        loop {
            let own = || -> Result<T> {
                let make = make.take().expect("the loop ends once it is taken");
                if let Some(stored) = self.stored(key, trusted) {
                    return Ok(stored);
                }
                let made = make()?;
                self.store(key, &made);
                Ok(made)
            };
            let memo = memory.get_or_make(key.digest, own)?;
            if make.is_none() || self.can_use(&*memo) {
                return Ok(memo);
            }
            memory.forget::<T>(key.digest);
        }
    }

    fn can_use(&self, memo: &impl Memo) -> bool {
        self.suits_backend(memo) && memo.is_whole(&*self.library.store)
    }

    fn suits_backend(&self, memo: &impl Memo) -> bool {
        self.gpu.is_some() || !memo.is_from_gpu()
    }

    /// A memo for each item. Those that nobody has or is making are made in parallel.
    pub(crate) fn memos<I: Sync, K: Into<MemoKey>, T: Memo>(
        &self,
        items: &[I],
        key: impl Fn(&I) -> K,
        make: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<Arc<T>>> {
        self.memos_by_size(items, |_| 0, key, make)
    }

    /// `size` says how long one takes to make, in any unit.
    pub(crate) fn memos_by_size<I: Sync, K: Into<MemoKey>, T: Memo>(
        &self,
        items: &[I],
        size: impl Fn(&I) -> usize,
        key: impl Fn(&I) -> K,
        make: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<Arc<T>>> {
        let size = |number: usize| size(&items[number]);
        let keys: Vec<MemoKey> = items.iter().map(|item| key(item).into()).collect();
        self.memos_in_batches(&keys, &size, 0, &|numbers| numbers.iter().map(|&number| make(&items[number])).collect())
    }

    /// `make` gives the memos of some numbers, whose sizes come to about `batch_size`.
    pub(crate) fn memos_in_batches<T: Memo>(
        &self,
        keys: &[MemoKey],
        size_of: &dyn Fn(usize) -> usize,
        batch_size: usize,
        make: &(dyn Fn(&[usize]) -> Result<Vec<T>> + Sync),
    ) -> Result<Vec<Arc<T>>> {
        let mut found: Vec<Option<Arc<T>>> = vec![None; keys.len()];
        let mut batches: Vec<(usize, Vec<ClaimedMemo<T>>)> = Vec::new();
        for (number, (&key, found)) in keys.iter().zip(&mut found).enumerate() {
            let trusted = self.trust::<T>(key);
            let memory = self.memory_for(key);
            let mut lookup = memory.lookup::<T>(key.digest, false);
            if matches!(&lookup, Lookup::Found(value) if !self.can_use(&**value)) {
                memory.forget::<T>(key.digest);
                lookup = memory.lookup(key.digest, false);
            }
            match lookup {
                // Another bake may have put a GPU's memo there since the last look.
                Lookup::Found(value) if self.suits_backend(&*value) => {
                    self.note_found(key, &*value);
                    *found = Some(value);
                }
                Lookup::Found(_) | Lookup::Busy => {}
                Lookup::Claimed(claim) => {
                    let (size, batch) = match batches.last_mut() {
                        Some(last) if last.0 < batch_size => last,
                        _ => batches.push_mut((0, Vec::new())),
                    };
                    *size += size_of(number);
                    batch.push(ClaimedMemo { number, key, trusted, claim, found });
                }
            }
        }
        self.run(batches.into_iter().map(|(size, batch)| Task::new(size, move || self.fulfil(batch, make))).collect())?;
        let make_one = |number: usize| Ok(self.on_pool(|| make(&[number]))?.remove(0));
        let await_other = |number: usize| self.memo(keys[number], || make_one(number));
        found.into_iter().enumerate().map(|(number, value)| value.map_or_else(|| await_other(number), Ok)).collect()
    }

    fn fulfil<T: Memo>(&self, batch: Vec<ClaimedMemo<T>>, make: &dyn Fn(&[usize]) -> Result<Vec<T>>) -> Result<()> {
        let mut missing = Vec::new();
        for memo in batch {
            match self.stored(memo.key, memo.trusted) {
                Some(stored) => *memo.found = Some(memo.claim.fulfil::<T>(stored)),
                None => missing.push(memo),
            }
        }
        let numbers: Vec<usize> = missing.iter().map(|memo| memo.number).collect();
        for (memo, made) in missing.into_iter().zip(make(&numbers)?) {
            self.store(memo.key, &made);
            *memo.found = Some(memo.claim.fulfil(made));
        }
        Ok(())
    }

    fn trust<T: Memo>(&self, key: MemoKey) -> bool {
        let Some(redone) = self.redone else { return true };
        // No other bake can wait for what is in a scratch, so the store may still have the old memo.
        if key.is_of_cell && self.scratch.is_some() {
            return false;
        }
        let is_first = locked(redone).insert(key.digest);
        if is_first {
            self.memory_for(key).forget::<T>(key.digest);
        }
        !is_first
    }

    fn files_for(&self, key: MemoKey) -> Option<&MemoFiles> {
        self.memo_files.filter(|_| key.is_of_cell)
    }

    fn note_found(&self, key: MemoKey, memo: &impl Memo) {
        if let Some(files) = self.files_for(key).filter(|_| key.is_stored && memo.is_worth_storing()) {
            files.note_found();
        }
    }

    fn stored<T: Memo>(&self, key: MemoKey, trusted: bool) -> Option<T> {
        let store = (trusted && key.is_stored).then_some(&*self.library.store)?;
        let suits = |stored: &T| self.suits_backend(stored);
        let bundled = self.files_for(key).and_then(|files| decoded(&files.read_bundled(key.digest, store)?, store));
        let stored = bundled.filter(suits).or_else(|| load(key.digest, store).filter(suits))?;
        self.note_found(key, &stored);
        Some(stored)
    }

    fn store(&self, key: MemoKey, memo: &impl Memo) {
        if key.is_stored && memo.is_worth_storing() {
            let _span = tracing::info_span!("store memo").entered();
            let encoded = wpd_base::encode(memo);
            match self.memo_files {
                Some(files) => files.write(key, encoded, &*self.library.store),
                None => write_alone(key.digest, &encoded, &*self.library.store),
            }
        }
    }
}
