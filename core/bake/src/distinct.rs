//! Finds the distinct ones among many items, so that work on them is done once for each.

use std::hash::Hash;

/// Gives the first item with each key, and for every item the number of its key among those.
pub(crate) fn distinct<K: Eq + Hash, T>(keyed: impl Iterator<Item = (K, T)>) -> (Vec<T>, Vec<usize>) {
    let mut known = rustc_hash::FxHashMap::default();
    let mut firsts = Vec::new();
    let mut numbers = Vec::new();
    for (key, item) in keyed {
        let number = *known.entry(key).or_insert(firsts.len());
        if number == firsts.len() {
            firsts.push(item);
        }
        numbers.push(number);
    }
    (firsts, numbers)
}
