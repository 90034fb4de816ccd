//! Something for each actor of a world, found by the GUID that it holds.
//!
//! A map would hold each GUID a second time, and up to half of its slots are empty. So only numbers are in the slots.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use wpd_world::Guid;

pub(crate) trait HasGuid {
    fn guid(&self) -> Guid;
}

#[derive(smart_default::SmartDefault)]
pub(crate) struct GuidTable<T> {
    #[default(Vec::new())]
    values: Vec<T>,
    numbers: HashTable<u32>,
}

fn hash_of(guid: Guid) -> u64 {
    FxBuildHasher.hash_one(guid)
}

impl<T: HasGuid> GuidTable<T> {
    /// They are in no order.
    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }

    pub(crate) fn make_room_for(&mut self, total: usize) {
        let more = total.saturating_sub(self.values.len());
        self.values.reserve(more);
        self.numbers.reserve(more, |&number| hash_of(self.values[number as usize].guid()));
    }

    /// Looks these up in one tight loop, whose misses of the processor's cache overlap. Later lookups then hit it.
    pub(crate) fn prefetch(&self, guids: &[Guid]) {
        std::hint::black_box(guids.iter().filter_map(|&guid| self.number_of(guid)).count());
    }

    /// It is its index among the values.
    pub(crate) fn number_of(&self, guid: Guid) -> Option<usize> {
        Some(*self.numbers.find(hash_of(guid), |&number| self.values[number as usize].guid() == guid)? as usize)
    }

    pub(crate) fn get(&self, guid: Guid) -> Option<&T> {
        self.number_of(guid).map(|number| &self.values[number])
    }

    /// The value must keep its GUID.
    pub(crate) fn get_mut(&mut self, guid: Guid) -> Option<&mut T> {
        self.number_of(guid).map(|number| &mut self.values[number])
    }

    /// None may have its GUID yet.
    pub(crate) fn insert(&mut self, value: T) {
        let rehash = |&number: &u32| hash_of(self.values[number as usize].guid());
        self.numbers.insert_unique(hash_of(value.guid()), self.values.len() as u32, rehash);
        self.values.push(value);
    }

    /// The last value takes its number.
    pub(crate) fn remove(&mut self, guid: Guid) -> Option<T> {
        let entry = self.numbers.find_entry(hash_of(guid), |&number| self.values[number as usize].guid() == guid);
        let (freed, _) = entry.ok()?.remove();
        let removed = self.values.swap_remove(freed as usize);
        if let Some(moved) = self.values.get(freed as usize) {
            let slot = self.numbers.find_mut(hash_of(moved.guid()), |&number| number as usize == self.values.len());
            *slot.expect("each value has a slot") = freed;
        }
        Some(removed)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    impl HasGuid for (Guid, u32) {
        fn guid(&self) -> Guid {
            self.0
        }
    }

    #[test]
    fn it_holds_what_a_map_would_however_values_come_and_go() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut table = GuidTable::default();
        let mut expected = BTreeMap::new();
        for step in 0..5000 {
            let guid = Guid::from(rng.u128(..200));
            assert_eq!(table.remove(guid), expected.remove(&guid));
            if rng.bool() {
                table.insert((guid, step));
                expected.insert(guid, (guid, step));
            }
            table.make_room_for(rng.usize(..300));
        }
        assert_eq!(table.values().len(), expected.len());
        assert!((0..200).map(Guid::from).all(|guid| table.get(guid) == expected.get(&guid)));
    }
}
