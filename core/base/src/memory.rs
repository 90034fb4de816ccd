//! Decoded values of any type, kept within a budget of bytes. Each is made once however many threads ask.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::{Cache, DefaultLifecycle, GuardResult, PlaceholderGuard};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use crate::Digest;

pub trait Weigh: Any + Send + Sync {
    /// Roughly how many bytes the value holds.
    fn weight(&self) -> usize;
}

type Key = (TypeId, Digest);
type Held = Arc<dyn Weigh>;

#[derive(Clone)]
struct ByteWeighter;

impl Weighter<Key, Held> for ByteWeighter {
    fn weight(&self, _: &Key, entry: &Held) -> u64 {
        entry.weight() as u64 + 128
    }
}

/// Its clones hold the same values.
#[derive(Clone)]
pub struct Memory(Arc<Cache<Key, Held, ByteWeighter>>);

/// The duty to make one value. Dropping it passes the duty to whoever waits.
pub struct Claim<'a>(PlaceholderGuard<'a, Key, Held, ByteWeighter, DefaultHashBuilder, DefaultLifecycle<Key, Held>>);

pub enum Lookup<'a, T> {
    Found(Arc<T>),
    Claimed(Claim<'a>),
    /// Another thread is making it.
    Busy,
}

impl Claim<'_> {
    pub fn fulfil<T: Weigh>(self, value: T) -> Arc<T> {
        let value = Arc::new(value);
        // A refusal only means that the value is not kept.
        let _ = self.0.insert(value.clone());
        value
    }
}

fn of_its_type<T: Weigh>(entry: Held) -> Arc<T> {
    let entry: Arc<dyn Any + Send + Sync> = entry;
    entry.downcast().expect("the type is part of the key")
}

impl Memory {
    pub fn new(budget: u64) -> Self {
        // One shard, or a value above a shard's share of the budget would never be kept.
        let options = OptionsBuilder::new().shards(1).estimated_items_capacity(4096).weight_capacity(budget).build();
        let options = options.expect("both capacities are given");
        let cache =
            Cache::with_options(options, ByteWeighter, DefaultHashBuilder::default(), DefaultLifecycle::default());
        Self(Arc::new(cache))
    }

    /// Waits for a value that another thread is making only if `wait`.
    pub fn lookup<T: Weigh>(&self, key: Digest, wait: bool) -> Lookup<'_, T> {
        match self.0.get_value_or_guard(&(TypeId::of::<T>(), key), (!wait).then_some(Duration::ZERO)) {
            GuardResult::Value(entry) => Lookup::Found(of_its_type(entry)),
            GuardResult::Guard(guard) => Lookup::Claimed(Claim(guard)),
            GuardResult::Timeout => Lookup::Busy,
        }
    }

    /// On a rayon thread, `make` must not use that thread's pool: it could steal a task that waits for this very value.
    pub fn get_or_make<T: Weigh, E>(&self, key: Digest, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        match self.lookup(key, true) {
            Lookup::Found(value) => Ok(value),
            Lookup::Claimed(claim) => Ok(claim.fulfil(make()?)),
            Lookup::Busy => make().map(Arc::new),
        }
    }

    pub fn get<T: Weigh>(&self, key: Digest) -> Option<Arc<T>> {
        self.0.get(&(TypeId::of::<T>(), key)).map(of_its_type)
    }

    /// It takes the place of any value of this type and key.
    pub fn insert<T: Weigh>(&self, key: Digest, value: T) -> Arc<T> {
        let value = Arc::new(value);
        self.0.insert((TypeId::of::<T>(), key), value.clone());
        value
    }

    /// It is in bytes.
    pub fn weight(&self) -> u64 {
        self.0.weight()
    }

    pub fn forget<T: Weigh>(&self, key: Digest) {
        self.0.remove(&(TypeId::of::<T>(), key));
    }
}
