//! Keeps count of the work that uses the cache, so that eviction and the engine's end can wait for it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};

use wpd_base::locked;

use crate::error::{EngineError, Result};

#[derive(Default)]
pub(super) struct Leases {
    numbers: Mutex<OpenLeases>,
    has_ended: Condvar,
    /// Long work stops once this is set.
    pub(super) is_closed: AtomicBool,
}

#[derive(Default)]
struct OpenLeases {
    next: u64,
    open: BTreeSet<u64>,
}

/// While it lasts, the cache's lock is held, and nothing that was current when it began is evicted.
pub(crate) struct Lease(Arc<Leases>, u64);

impl Leases {
    pub(super) fn take(self: &Arc<Self>) -> Result<Lease> {
        let mut numbers = locked(&self.numbers);
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(EngineError::Stopped);
        }
        let number = numbers.next;
        numbers.next += 1;
        numbers.open.insert(number);
        Ok(Lease(self.clone(), number))
    }

    /// It does not wait for those that are taken meanwhile, so it ends however busy the engine is.
    pub(super) fn await_earlier(&self) {
        let numbers = locked(&self.numbers);
        let first_later = numbers.next;
        drop(self.has_ended.wait_while(numbers, |it| it.open.first().is_some_and(|&first| first < first_later)));
    }

    pub(super) fn is_only_one_open(&self) -> bool {
        locked(&self.numbers).open.len() == 1
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.await_earlier();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        locked(&self.0.numbers).open.remove(&self.1);
        self.0.has_ended.notify_all();
    }
}
