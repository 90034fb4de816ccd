//! What an HLOD is baked from, as far as that is known before its children have been.

use wpd_bake::BakeSource;
use wpd_base::Digest;

use crate::builder::{Needs, heeded_settings};
use crate::graph::{Hlod, sources_of};
use crate::snapshot::Snapshot;

pub(super) fn own_sources(snapshot: &Snapshot, hlod: &Hlod) -> Vec<BakeSource> {
    sources_of(&hlod.members, snapshot.hierarchy.layer(hlod)).into_iter().map(|(_, source)| source).collect()
}

pub(super) fn digest_of_hlod(snapshot: &Snapshot, hlod: &Hlod) -> Digest {
    let needs = Needs { distance: true, landscape_options: true, batch_size: true };
    let heeded = heeded_settings(snapshot.hierarchy.layer(hlod), needs);
    Digest::of(&(heeded, hlod.min_visible_distance, own_sources(snapshot, hlod), hlod.children.len()))
}
