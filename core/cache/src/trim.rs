//! Drops old results from a shared cache while others read and write it, and leaves none that names a missing blob.
//!
//! Results go before their blobs, so a reader meets a plain miss. A writer may meanwhile rely on a blob that is about to go.
//! It then either finds [`LAST_TRIM`] changed and uploads the blob again, or its result is in the last listing here, and goes too.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use serde::Serialize;
use wpd_base::Digest;

use crate::Sharing;
use crate::layout::{LAST_TRIM, OBJECTS, RESULTS, Record, blob_name, digest_in};
use crate::remote::{Listed, Remote};
use crate::shared_error::{Result, unusable};

/// A younger blob that no result names may belong to one that is on its way.
const UPLOAD_TIME: Duration = Duration::from_secs(3600);
const REQUESTS_AT_ONCE: usize = 16;

/// A result stays if any of these keeps it.
pub struct Retention {
    pub recipes: HashSet<Digest>,
    /// What was published within this time stays.
    pub age: Duration,
    /// The newest of the others stay too, up to this size in all.
    pub bytes: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Trimming {
    pub removed_results: usize,
    /// The results are among them.
    pub removed_files: usize,
    pub freed_bytes: u64,
    /// So many are left.
    pub bytes: u64,
}

struct Published {
    file: Listed,
    recipe: Digest,
    /// It has their names. A damaged result has none.
    blobs: Vec<String>,
}

pub fn trim(sharing: &Sharing, retention: &Retention) -> Result<Trimming> {
    // It is opened as a reader's, so that a mistyped folder is not made.
    let remote = Remote::new(Sharing { writable: false, ..sharing.clone() });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(REQUESTS_AT_ONCE).build().map_err(unusable)?;
    pool.install(|| run(&remote, retention, &|| ()))
}

/// `before_deleting_blobs` lets a test act as a writer at the worst moment.
fn run(remote: &Remote, retention: &Retention, before_deleting_blobs: &(dyn Fn() + Sync)) -> Result<Trimming> {
    let mut blobs = remote.list(OBJECTS)?;
    blobs.retain(|blob| digest_in(&blob.name).is_some());
    let (mut kept, mut dropped) = select(results_beside(&[], remote)?, &blobs, retention);
    dropped.par_iter().try_for_each(|result| remote.delete(&result.file.name))?;

    kept.extend(results_beside(&kept, remote)?);
    let needed: HashSet<&String> = kept.iter().flat_map(|result| &result.blobs).collect();
    let released: HashSet<&String> = dropped.iter().flat_map(|result| &result.blobs).collect();
    let (going, staying): (Vec<&Listed>, Vec<&Listed>) = blobs.iter().partition(|blob| {
        !needed.contains(&blob.name) && (released.contains(&blob.name) || !is_younger(blob, UPLOAD_TIME))
    });
    before_deleting_blobs();
    if !going.is_empty() {
        // The writers must hear of what has gone, even if not all could.
        let deletions = going.par_iter().try_for_each(|blob| remote.delete(&blob.name));
        remote.end_outage();
        deletions.and(remote.put(LAST_TRIM, format!("{:?} {}\n", SystemTime::now(), std::process::id()).into()))?;
        let gone: HashSet<&String> = going.iter().map(|blob| &blob.name).collect();
        for late in results_beside(&kept, remote)? {
            let restored = late.blobs.iter().filter(|blob| gone.contains(blob)).map(|blob| remote.has(blob));
            if restored.collect::<Result<Vec<bool>>>()?.contains(&false) {
                remote.delete(&late.file.name)?;
                dropped.push(late);
            }
        }
    }
    let removed_files = dropped.len() + going.len();
    let freed_bytes = going.into_iter().chain(dropped.iter().map(|it| &it.file)).map(|file| file.bytes).sum();
    let bytes = staying.into_iter().chain(kept.iter().map(|it| &it.file)).map(|file| file.bytes).sum();
    Ok(Trimming { removed_results: dropped.len(), removed_files, freed_bytes, bytes })
}

/// A time that lies ahead of this machine's clock counts as young.
fn is_younger(file: &Listed, age: Duration) -> bool {
    file.written.elapsed().map_or(true, |elapsed| elapsed < age)
}

/// Reads the results that are not among `known`, or have been written over since.
fn results_beside(known: &[Published], remote: &Remote) -> Result<Vec<Published>> {
    let known: HashSet<_> = known.iter().map(|result| (&result.file.name, result.file.written)).collect();
    let read = |file: Listed| {
        let Some(recipe) = digest_in(&file.name) else { return Ok(None) };
        let Some(bytes) = remote.get(&file.name)? else { return Ok(None) };
        let blobs = Record::read(&bytes, recipe).into_iter().flat_map(|record| record.blobs).map(blob_name).collect();
        Ok(Some(Published { file, recipe, blobs }))
    };
    let unknown = remote.list(RESULTS)?.into_par_iter().filter(|file| !known.contains(&(&file.name, file.written)));
    unknown.map(read).filter_map(Result::transpose).collect()
}

/// Gives those that stay, and those that go.
fn select(mut results: Vec<Published>, blobs: &[Listed], retention: &Retention) -> (Vec<Published>, Vec<Published>) {
    let must_stay = |it: &Published| retention.recipes.contains(&it.recipe) || is_younger(&it.file, retention.age);
    results.sort_by_cached_key(|result| Reverse((must_stay(result), result.file.written)));
    let mut uncounted: HashMap<&String, u64> = blobs.iter().map(|blob| (&blob.name, blob.bytes)).collect();
    let mut bytes = 0;
    let first_dropped = results.iter().position(|result| {
        bytes += result.file.bytes + result.blobs.iter().filter_map(|blob| uncounted.remove(blob)).sum::<u64>();
        bytes > retention.bytes && !must_stay(result)
    });
    let dropped = results.split_off(first_dropped.unwrap_or(results.len()));
    (results, dropped)
}

#[cfg(test)]
mod tests {
    use wpd_base::{BlobKind, MemoryStore, Store};

    use super::*;
    use crate::{Location, SharedCache};

    struct Team {
        _folder: tempfile::TempDir,
        sharing: Sharing,
        writer: SharedCache,
    }

    impl Team {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let location = Location::Folder(folder.path().into());
            let sharing = Sharing { location, writable: true, timeout: Duration::from_secs(60) };
            Self { _folder: folder, writer: SharedCache::new(&sharing), sharing }
        }

        fn publish(&self, recipe: &str, contents: &[&[u8]]) {
            let local = MemoryStore::default();
            let blobs = contents.iter().map(|bytes| local.write(BlobKind::Glb, bytes).unwrap()).collect();
            let record = Record { recipe: Digest::of(&recipe), blobs, value: Vec::new() };
            self.writer.publish(record, |_| true, &local).unwrap();
        }

        /// It fails on a result that names a missing blob.
        fn has(&self, recipe: &str) -> bool {
            SharedCache::new(&self.sharing).fetch(Digest::of(&recipe), &MemoryStore::default()).unwrap().is_some()
        }
    }

    fn keeping(recipes: &[&str], bytes: u64) -> Retention {
        Retention { recipes: recipes.iter().map(Digest::of).collect(), age: Duration::ZERO, bytes }
    }

    #[test]
    fn the_oldest_go_first_and_a_blob_stays_while_any_result_names_it() {
        let team = Team::new();
        let recipes = ["current", "old", "newer"];
        for (own, recipe) in (0u8..).zip(recipes) {
            team.publish(recipe, &[&[own; 10_000], b"in all of them"]);
            // The file system's clock moves in ticks.
            std::thread::sleep(Duration::from_millis(30));
        }
        let trimming = trim(&team.sharing, &keeping(&["current"], 25_000)).unwrap();
        assert_eq!([trimming.removed_results, trimming.removed_files], [1, 2]);
        assert_eq!([trimming.freed_bytes / 1000, trimming.bytes / 1000], [10, 20]);
        assert_eq!(recipes.map(|recipe| team.has(recipe)), [true, false, true]);
    }

    #[test]
    fn a_writer_that_saw_a_blob_before_the_trimming_uploads_it_again() {
        let team = Team::new();
        team.publish("old", &[b"mesh"]);
        assert_eq!(trim(&team.sharing, &keeping(&[], 0)).unwrap().removed_files, 2);
        team.publish("new", &[b"mesh"]);
        assert!(team.has("new"));
    }

    #[test]
    fn a_result_that_comes_to_rely_on_a_doomed_blob_goes_with_it() {
        let team = Team::new();
        team.publish("old", &[b"mesh"]);
        let write = || {
            team.publish("relies", &[b"mesh"]);
            team.publish("apart", &[b"another"]);
        };
        run(&Remote::new(team.sharing.clone()), &keeping(&[], 0), &write).unwrap();
        assert_eq!(["old", "relies", "apart"].map(|recipe| team.has(recipe)), [false, false, true]);
    }
}
