//! Compares every file with what the index says of it, on any thread. It only tells where to look.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use wpd_cache::{Index, Table};
use wpd_world::SETTINGS_FILE;

use super::load_job::{AssetId, LoadJob};
use super::reader::ReadPass;
use super::scan::scan;
use super::world_source::{ActorFile, WorldSource};
use crate::error::Result;

pub(crate) struct SourceSweep {
    pub(super) assets: LoadJob,
    /// Each has the table that remembers its actors, their source, and their folders.
    pub(super) actors: Vec<(Table, Arc<dyn WorldSource>, Vec<String>)>,
    /// These could not be read last time.
    pub(super) unreadable: BTreeSet<String>,
}

/// What may have changed.
#[derive(Default)]
pub(crate) struct Suspects {
    pub(super) paths: BTreeSet<String>,
    pub(super) assets: Vec<AssetId>,
}

impl SourceSweep {
    pub(crate) fn check_assets(&self) -> Suspects {
        Suspects { paths: BTreeSet::new(), assets: self.assets.outdated() }
    }

    pub(crate) fn check_all(&self, index: &Index) -> Result<Suspects> {
        let mut paths = self.unreadable.clone();
        paths.insert(SETTINGS_FILE.into());
        let pass = ReadPass::new(&self.assets.folder);
        for (table, source, folders) in &self.actors {
            let mut of_folders = Vec::new();
            for folder in folders {
                let listing = scan(pass.folder, folder, folder, &**source);
                // An empty folder may have just come or gone.
                paths.extend(listing.files.is_empty().then(|| folder.clone()));
                paths.extend(listing.unreadable.into_iter().map(|(path, _)| path));
                of_folders.push(listing.files.into_files().filter(|(path, _)| source.is_in_level(folder, path)));
            }
            // Listings and the index are both in the order of paths. Levels may lie within each other.
            let listed = of_folders.into_iter().kmerge_by(|a, b| a.0 < b.0).dedup_by(|a, b| a.0 == b.0);
            let mut listed = listed.peekable();
            let context = source.context();
            index.for_each(*table, |path, file: ActorFile| {
                paths.extend(listed.peeking_take_while(|(new, _)| **new < *path).map(|(new, _)| new));
                let found = listed.next_if(|(listed, _)| listed == path);
                if !found.is_some_and(|(_, stamp)| file.is_current(stamp, context, &pass)) {
                    paths.insert(path.into());
                }
            })?;
            paths.extend(listed.map(|(new, _)| new));
        }
        Ok(Suspects { paths, ..self.check_assets() })
    }
}
