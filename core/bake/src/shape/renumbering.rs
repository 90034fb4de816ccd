//! Leads from the vertices of a large mesh to those of a small part of it.
//!
//! A table is several times quicker than a hash map. Each thread uses its tables again, so a part costs only its own size.

use std::cell::RefCell;

const UNUSED: u32 = u32::MAX;

thread_local! {
    /// All their entries are unused.
    static SPARE_TABLES: RefCell<Vec<Vec<u32>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Renumbering {
    table: Vec<u32>,
    /// Only the first `count` mean anything.
    origins: Vec<u32>,
    count: usize,
}

impl Renumbering {
    /// The large mesh has `count` vertices.
    pub(crate) fn new(count: usize) -> Self {
        let mut table = SPARE_TABLES.with_borrow_mut(Vec::pop).unwrap_or_default();
        table.resize(count.max(table.len()), UNUSED);
        Self { table, origins: Vec::new(), count: 0 }
    }

    /// Vertices are numbered as they are first asked for. It has no branch for that, which could not be predicted.
    #[inline(always)]
    pub(crate) fn number_of(&mut self, old: u32) -> u32 {
        let number = self.table[old as usize].min(self.count as u32);
        self.set(old, number, number as usize == self.count);
        number
    }

    /// It is for a caller that chooses the numbers itself, and never asks for [`Self::number_of`].
    #[inline]
    pub(crate) fn get_or_insert_with(&mut self, old: u32, new: impl FnOnce() -> u32) -> u32 {
        if self.table[old as usize] == UNUSED {
            self.set(old, new(), true);
        }
        self.table[old as usize]
    }

    #[inline(always)]
    fn set(&mut self, old: u32, number: u32, is_new: bool) {
        if self.count == self.origins.len() {
            self.origins.resize(2 * self.count + 64, 0);
        }
        self.table[old as usize] = number;
        self.origins[self.count] = old;
        self.count += usize::from(is_new);
    }

    /// The old number of each vertex that has been asked for.
    pub(crate) fn origins(&self) -> &[u32] {
        &self.origins[..self.count]
    }
}

impl Drop for Renumbering {
    fn drop(&mut self) {
        self.origins[..self.count].iter().for_each(|&old| self.table[old as usize] = UNUSED);
        SPARE_TABLES.with_borrow_mut(|tables| tables.push(std::mem::take(&mut self.table)));
    }
}
