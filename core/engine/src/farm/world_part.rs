//! The part of the world that one workload needs, so that its builder need not read the rest.
//!
//! The lists go through the shared cache, since in the manifest every builder would have to read all of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wpd_base::{Digest, MemoryStore};
use wpd_cache::{Record, SharedCache};

use super::inputs::digest_of_hlod;
use super::manifest::{BuildManifest, Workload};
use crate::error::{Result, refused};
use crate::graph::{Hlod, HlodSet};
use crate::options::Options;
use crate::placement::Dependencies;
use crate::runner::Runner;
use crate::snapshot::Snapshot;
use crate::world::World;

#[derive(Serialize, Deserialize)]
struct WorldPart {
    files: Vec<String>,
    /// It covers what the workload's HLODs and all their descendants are baked from.
    digest: Digest,
}

/// The workload's HLODs and their descendants, by level and label.
fn family<'a>(snapshot: &'a Snapshot, workload: &Workload) -> Vec<&'a Hlod> {
    let own = workload.hlods.iter().filter_map(|planned| Some(snapshot.hlod_named(&planned.name)?.id));
    let all = snapshot.hierarchy.with_descendants(&HlodSet::of(own));
    snapshot.hierarchy.sorted_hlods(|hlod| all.contains(hlod.id))
}

fn digest_of(snapshot: &Snapshot, family: &[&Hlod]) -> Digest {
    Digest::of(&family.iter().map(|hlod| (&hlod.name, digest_of_hlod(snapshot, hlod))).collect::<Vec<_>>())
}

/// Gives each workload the key of its part.
pub(super) fn publish_parts(snapshot: &Snapshot, manifest: &mut BuildManifest) -> Result<()> {
    let Some(sharing) = &snapshot.workers.options.sharing else { return Ok(()) };
    let cache = SharedCache::new(sharing);
    let hierarchy = &snapshot.hierarchy;
    let dependencies = Dependencies::new(snapshot, hierarchy.members().map(|(member, _)| member), &snapshot.instances);
    for workload in &mut manifest.workloads {
        let family = family(snapshot, workload);
        let members = family.iter().flat_map(|hlod| hierarchy.cell(hlod.source).members.iter());
        let files = dependencies.files_of(&members.map(|member| member.actor.guid).collect::<BTreeSet<_>>());
        let part = WorldPart { files: files.into_iter().collect(), digest: digest_of(snapshot, &family) };
        let bytes = wpd_base::encode(&part);
        let key = Digest::of(&("part of a world", Digest::of_bytes(&bytes)));
        let record = Record { recipe: key, blobs: Vec::new(), value: bytes };
        let published = cache.publish(record, |_| true, &MemoryStore::default());
        published.map_err(|cause| refused(format!("the shared cache {}: {cause}", sharing.location)))?;
        workload.part = Some(key.to_string());
    }
    Ok(())
}

fn fetch_part(workload: &Workload, options: &Options) -> Option<WorldPart> {
    let key = Digest::from_hex(workload.part.as_ref()?)?;
    wpd_base::decode(&SharedCache::new(options.sharing.as_ref()?).fetch(key, &MemoryStore::default()).ok()??)
}

/// Opens the workload's part of the world. If its list is gone, or does not give what was planned, it opens the whole.
pub fn open_part(world: &World, options: &Options, workload: &Workload) -> Result<Runner> {
    if let Some(WorldPart { files, digest }) = fetch_part(workload, options) {
        let mut runner = Runner::open(&World { only_files: Some(files.into()), ..world.clone() }, options)?;
        let snapshot = runner.engine().snapshot()?;
        if digest_of(&snapshot, &family(&snapshot, workload)) == digest {
            return Ok(runner);
        }
    }
    Runner::open(world, options)
}
