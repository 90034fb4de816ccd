//! Turns an artifact of the cache into a GLB of an export.

use anyhow::Result;
use glam::DVec3;
use wpd_base::Digest;
use wpd_scene::glb::{BatchExtras, Extras, Glb, Node, NodeExtras};
use wpd_streaming::{Batch, Bounds};

use super::folder::SharedFiles;
use super::names::{self, NamesByGuid};
use super::{buffers, instances, lods, textures};

pub(super) fn convert(
    Glb { mut document, mut binary }: Glb,
    file_name: &str,
    names: &NamesByGuid,
    landscape: Option<Digest>,
    shared: &mut SharedFiles,
) -> Result<(Vec<u8>, Vec<Batch>)> {
    let origin = document.origin();
    let batches = document.nodes.iter().enumerate().filter_map(|(index, node)| batch(index, node, origin)).collect();
    if let Some(digest) = landscape {
        document.nodes[0].extras = Some(Extras { wpd: NodeExtras::Landscape { landscape: digest.to_string() } });
    }
    names::apply(&mut document, file_name, names);
    if !shared.options.instancing {
        instances::expand(&mut document, &binary, names);
    }
    if shared.options.lods {
        lods::replace_clusters(&mut document, &mut binary);
    }
    let binary = buffers::repack(&mut document, &binary, shared)?;
    textures::export(&mut document, shared)?;
    Ok((Glb { document, binary }.to_bytes(), batches))
}

fn batch(index: usize, node: &Node, origin: DVec3) -> Option<Batch> {
    let Some(Extras { wpd: NodeExtras::Batch(extras) }) = node.extras.clone() else { return None };
    let BatchExtras { batch: fingerprint, cast_shadow, bounds, actors } = extras;
    let bounds = Bounds { min: (bounds.min + origin).into(), max: (bounds.max + origin).into() };
    Some(Batch { node: index, fingerprint, cast_shadow, bounds, actors })
}
