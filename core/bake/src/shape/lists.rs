//! A short list for each of many numbers, without an allocation for each.

const END: u32 = u32::MAX;

pub(crate) struct Lists<T> {
    lasts: Vec<u32>,
    /// Each has the entry before it in its list.
    entries: Vec<(T, u32)>,
}

impl<T: Copy> Lists<T> {
    pub(crate) fn new(count: usize) -> Self {
        Self { lasts: vec![END; count], entries: Vec::with_capacity(count) }
    }

    pub(crate) fn push(&mut self, list: u32, value: T) {
        let before = std::mem::replace(&mut self.lasts[list as usize], self.entries.len() as u32);
        self.entries.push((value, before));
    }

    /// The latest comes first.
    pub(crate) fn of(&self, list: u32) -> impl Iterator<Item = T> {
        let entry = |number: u32| self.entries.get(number as usize);
        std::iter::successors(entry(self.lasts[list as usize]), move |(_, before)| entry(*before))
            .map(|(value, _)| *value)
    }
}
