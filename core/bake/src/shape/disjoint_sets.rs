//! Disjoint sets of numbers, which many threads may join at once.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::threads::tabulate;

/// The lowest number of a set stands for it, so the result does not depend on the order of the joins.
pub struct DisjointSets(Vec<AtomicU32>);

/// Sets that are numbered in the order of their lowest members.
pub(super) struct Partition {
    /// Each member has that of its set.
    pub(super) numbers: Vec<u32>,
    /// Each set has its lowest member.
    pub(super) firsts: Vec<u32>,
}

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).map(AtomicU32::new).collect())
    }

    /// The corners of each triangle are joined.
    pub fn of_triangles(count: usize, triangles: impl Iterator<Item = [u32; 3]>) -> Self {
        let sets = Self::new(count);
        for [a, b, c] in triangles {
            sets.join(a, b);
            sets.join(a, c);
        }
        sets
    }

    #[inline]
    pub fn root(&self, mut member: u32) -> u32 {
        loop {
            let parent = self.0[member as usize].load(Relaxed);
            let grandparent = self.0[parent as usize].load(Relaxed);
            if parent == grandparent {
                return parent;
            }
            // Another thread may store another ancestor meanwhile, and either will do.
            self.0[member as usize].store(grandparent, Relaxed);
            member = grandparent;
        }
    }

    #[inline]
    pub fn join(&self, mut first: u32, mut second: u32) {
        loop {
            first = self.root(first);
            second = self.root(second);
            let higher = first.max(second);
            // It fails if another thread has given that root a parent.
            let link = || self.0[higher as usize].compare_exchange(higher, first.min(second), Relaxed, Relaxed);
            if first == second || link().is_ok() {
                return;
            }
        }
    }

    pub(super) fn partition(&self) -> Partition {
        Partition::of_firsts(tabulate(self.0.len(), |member| self.root(member as u32)))
    }
}

impl Partition {
    /// Each member comes with the lowest of its set.
    pub(super) fn of_firsts(mut numbers: Vec<u32>) -> Self {
        let mut firsts = Vec::new();
        for member in 0..numbers.len() {
            let first = numbers[member] as usize;
            numbers[member] = if first == member { firsts.len() as u32 } else { numbers[first] };
            firsts.extend((first == member).then_some(member as u32));
        }
        Self { numbers, firsts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_join_at_once_find_the_sets_that_one_does() {
        const COUNT: u32 = 100_000;
        let mut rng = fastrand::Rng::with_seed(1);
        let pairs = Vec::from_iter((0..COUNT * 6 / 10).map(|_| [rng.u32(..COUNT), rng.u32(..COUNT)]));
        let [alone, together] = [1, 8].map(|threads| {
            let sets = DisjointSets::new(COUNT as usize);
            std::thread::scope(|scope| {
                for own in pairs.chunks(pairs.len() / threads) {
                    scope.spawn(|| own.iter().for_each(|&[first, second]| sets.join(first, second)));
                }
            });
            sets.partition()
        });
        assert!(alone.numbers == together.numbers && alone.firsts == together.firsts);
        assert!(pairs.iter().all(|&[first, second]| alone.numbers[first as usize] == alone.numbers[second as usize]));
        // Each pair joins two sets, but for the few that close a cycle.
        assert!((0..500).contains(&(alone.firsts.len() + pairs.len() - COUNT as usize)), "{}", alone.firsts.len());
    }
}
