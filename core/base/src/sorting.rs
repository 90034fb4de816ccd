//! Sorts with one copy of the algorithm. Each call of the standard library's adds about 7 KB of code to a first build.

use std::cmp::Ordering;

/// It is for a sort that no bake or save spends its time in. Equal items keep their order.
pub trait CompactSort<T> {
    fn compact_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn compact_sort_by_key<K: Ord>(&mut self, key_of: impl Fn(&T) -> K);

    fn compact_sort(&mut self)
    where
        T: Ord,
    {
        self.compact_sort_by(T::cmp);
    }
}

impl<T> CompactSort<T> for [T] {
    fn compact_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        for (one, other) in sorting_swaps(self.len(), &|one, other| compare(&self[one], &self[other])) {
            self.swap(one, other);
        }
    }

    fn compact_sort_by_key<K: Ord>(&mut self, key_of: impl Fn(&T) -> K) {
        let keys = Vec::from_iter(self.iter().map(key_of));
        for (one, other) in sorting_swaps(keys.len(), &|one, other| keys[one].cmp(&keys[other])) {
            self.swap(one, other);
        }
    }
}

/// `compare` takes the places of two items before any swap.
fn sorting_swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut origins = Vec::from_iter(0..count);
    origins.sort_by(|&one, &other| compare(one, other));
    let mut swaps = Vec::new();
    // Each cycle is followed once, and its places then lead to themselves.
    for first in 0..count {
        let mut place = first;
        loop {
            let origin = std::mem::replace(&mut origins[place], place);
            if origin == first {
                break;
            }
            swaps.push((place, origin));
            place = origin;
        }
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_order_of_the_standard_stable_sort() {
        for count in 0..70 {
            let items = Vec::from_iter((0..count).map(|number| (number * number * 7 % 11, number)));
            let sorted = |sort: fn(&mut [(i32, i32)])| {
                let mut items = items.clone();
                sort(&mut items);
                items
            };
            let expected = sorted(|items| items.sort_by_key(|item| item.0));
            assert_eq!(sorted(|items| items.compact_sort_by_key(|item| item.0)), expected);
            assert_eq!(sorted(|items| items.compact_sort_by(|one, other| one.0.cmp(&other.0))), expected);
        }
    }
}
