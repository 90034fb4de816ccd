//! Mends what no file event tells of: files of the cache that were lost, and writes to it that failed.

use crate::db::HlodId;
use crate::problems::Owner;
use crate::{Engine, Result};

impl Engine {
    /// Checks the cache's own files and the exports, and stores the assets that could not be stored.
    pub fn recheck(&mut self) -> Result<()> {
        self.recover()?;
        self.exports.is_due = true;
        self.settle()
    }

    /// Looks at every file of the world and at the current ones of the cache. If all is well, nothing is said.
    pub fn sweep(&mut self) -> Result<()> {
        self.exports.is_due |= !self.problems.of(&Owner::Exports).is_empty();
        self.look_at(&[String::new()].into())?;
        self.drop_lost_results()?;
        self.settle()
    }

    /// Whether anything failed that may work later although no source changes, as when the disk was full.
    pub fn needs_retry(&self) -> bool {
        self.could_not_store || self.assets.could_not_store
    }

    pub fn retry(&mut self) -> Result<()> {
        (self.could_not_store, self.assets.could_not_store) = (false, false);
        let unstored = self.hlods.live().filter(|(_, hlod, _)| hlod.could_not_store).map(|(id, ..)| id);
        unstored.collect::<Vec<HlodId>>().into_iter().for_each(|id| self.reopen(id, None));
        self.publish_again();
        self.recover()?;
        self.settle()
    }

    /// After files of the cache were lost: stores the sources again, and returns the HLODs that lost their results.
    pub(crate) fn recover(&mut self) -> Result<Vec<String>> {
        self.tree.forget_listings();
        self.assets.look_at("");
        self.place(Vec::new())?;
        self.drop_lost_results()
    }
}
