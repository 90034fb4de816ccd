//! What HLODs are measured against.
//!
//! That is mostly the sources that they were baked from, which are in the cache already. It is the actors' own content,
//! the *originals*, where an HLOD was baked from an artist's proxy or is kept by its rebuild policy.

use std::collections::BTreeMap;

use wpd_bake::{BakeSource, MeshUse, SourceKind, Subject};
use wpd_base::Digest;
use wpd_world::{Component, LayerType, Role};

use super::hierarchy::{Hierarchy, Hlod};
use crate::placement::Member;

fn has_content(member: &Member) -> bool {
    member.components().any(|(component, _)| component.role == Role::Content)
}

fn is_replaced(component: &Component) -> bool {
    component.role == Role::CustomHlod || component.options().lods.iter().any(|(distance, _)| *distance == 0.0)
}

/// None where its own actors are what it was baked from, and where they are nothing but proxies.
fn originals(hlod: &Hlod, hierarchy: &Hierarchy) -> Option<Vec<BakeSource>> {
    let differs =
        hlod.is_kept || hlod.members.iter().flat_map(|member| member.actor.components.iter()).any(is_replaced);
    if !differs || !hlod.members.iter().any(|member| has_content(member)) {
        return None;
    }
    let is_custom_layer = hierarchy.layer(hlod).kind == LayerType::Custom;
    let mut originals = Vec::new();
    for member in hlod.members.iter() {
        // In a custom layer, an actor that is only a proxy stands for the others.
        let role = if is_custom_layer || has_content(member) { Role::Content } else { Role::CustomHlod };
        for (component, assets) in member.components().filter(|(component, _)| component.role == role) {
            let Some(record) = assets[0].content else { continue };
            let shape = match component.asset.is_landscape() {
                true => SourceKind::Landscape(record, 1.0),
                false => SourceKind::Mesh(MeshUse { tint: component.options().tint, ..MeshUse::plain(record) }),
            };
            originals.push(BakeSource::anonymous(shape, member.actor.placements(component).collect()));
        }
    }
    Some(originals)
}

/// It covers its descendants' originals too, once its children have been reviewed.
pub(super) fn digest_of_originals(hlod: &Hlod, hierarchy: &Hierarchy) -> Option<Digest> {
    let own = originals(hlod, hierarchy);
    let inherited: Vec<Digest> =
        hierarchy.children(hlod).filter_map(|child| child.appearance.as_ref()?.originals).collect();
    (own.is_some() || !inherited.is_empty()).then(|| Digest::of(&(own, inherited)))
}

/// The HLODs must be fresh. They are seen from the greatest of their distances.
pub(crate) fn subject_of(hlods: &[&Hlod], hierarchy: &Hierarchy) -> Subject {
    // They go by name, so that the order of drawing does not depend on the order in which the HLODs came to be.
    let family: BTreeMap<&str, &Hlod> =
        hlods.iter().flat_map(|hlod| hierarchy.subtree(hlod)).map(|hlod| (&*hlod.name, hlod)).collect();
    let artifacts = hlods.iter().filter_map(|hlod| Some(hlod.last_result()?.artifact)).collect();
    let distance = hlods.iter().map(|hlod| hlod.min_visible_distance).fold(0.0, f64::max);
    let mut subject = Subject { sources: Vec::new(), originals: Vec::new(), artifacts, distance };
    for hlod in family.into_values() {
        match originals(hlod, hierarchy) {
            Some(originals) => subject.originals.extend(originals),
            None => subject.sources.extend(hlod.last_result().map(|result| result.sources)),
        }
    }
    subject
}
