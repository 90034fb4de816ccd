//! Checks the cache against its hashes, and drops what is damaged so that the next build makes it again.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use wpd_base::Store;
use wpd_cache::{Files, Table};

use crate::hlods::Stored;
use crate::{Engine, Result};

#[derive(Debug, Serialize, Deserialize)]
pub struct Verification {
    /// Files hashed.
    pub checked: usize,
    /// Paths of files that were damaged, or missing although a result names them.
    pub damaged: Vec<String>,
    /// Names of HLODs that lost their artifacts just now.
    pub dropped: Vec<String>,
}

impl Engine {
    pub fn verify(&mut self) -> Result<Verification> {
        self.index.check()?;
        let scrub = self.files.scrub();
        let mut damaged = BTreeSet::from_iter(scrub.damaged);
        let (mut present, mut broken_rows) = (HashMap::new(), Vec::new());
        self.index.for_each(Table::Results, |key, stored: Stored| {
            let missing =
                stored.blobs().filter(|&blob| !*present.entry(blob).or_insert_with(|| self.files.contains(blob)));
            let missing: Vec<_> = missing.collect();
            broken_rows.extend((!missing.is_empty()).then(|| key.to_owned()));
            damaged.extend(missing);
        })?;
        broken_rows.iter().try_for_each(|key| self.index.remove(Table::Results, key))?;
        let dropped = if damaged.is_empty() { Vec::new() } else { self.recover()? };
        self.settle()?;
        Ok(Verification {
            checked: scrub.checked,
            damaged: damaged.into_iter().map(|blob| Files::path_in_world(&self.world.cache, blob)).collect(),
            dropped,
        })
    }
}
