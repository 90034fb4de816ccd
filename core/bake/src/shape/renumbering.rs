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
    used: Vec<u32>,
}

impl Renumbering {
    /// The large mesh has `count` vertices.
    pub(crate) fn new(count: usize) -> Self {
        let mut table = SPARE_TABLES.with_borrow_mut(Vec::pop).unwrap_or_default();
        table.resize(count.max(table.len()), UNUSED);
        Self { table, used: Vec::new() }
    }

    #[inline]
    pub(crate) fn get_or_insert_with(&mut self, old: u32, new: impl FnOnce() -> u32) -> u32 {
        let entry = &mut self.table[old as usize];
        if *entry == UNUSED {
            self.used.push(old);
            *entry = new();
        }
        *entry
    }
}

impl Drop for Renumbering {
    fn drop(&mut self) {
        self.used.iter().for_each(|&old| self.table[old as usize] = UNUSED);
        SPARE_TABLES.with_borrow_mut(|tables| tables.push(std::mem::take(&mut self.table)));
    }
}
