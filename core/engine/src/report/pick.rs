//! Says which actor a point of a cell or of an HLOD belongs to. A merged proxy does not know, so it goes by the sources.

use std::sync::Arc;

use glam::{DAffine3, DVec3, Vec3, Vec3Swizzles};
use serde::Serialize;
use wpd_bake::{Terrain, distance_to_triangle};
use wpd_base::{Blob, CompactSort, StoreError};
use wpd_scene::Library;
use wpd_world::Role;

use super::listings::{ActorEntry, actor_entry};
use crate::error::{Result, refused};
use crate::placement::{FindActor, Member};
use crate::snapshot::Snapshot;

#[derive(Serialize)]
pub struct Picked {
    /// It is the one whose surface is nearest. None if nothing there draws.
    pub actor: Option<ActorEntry>,
}

fn members_of<'a>(snapshot: &'a Snapshot, subject: &str) -> Result<Vec<&'a Arc<Member>>> {
    let hierarchy = &snapshot.hierarchy;
    if let Some(hlod) = snapshot.hlod_named(subject) {
        return Ok(hierarchy.subtree(hlod).flat_map(|it| it.members.iter()).collect());
    }
    let cell = hierarchy.cells().find(|cell| cell.key.name(snapshot.settings()) == subject);
    Ok(cell.ok_or_else(|| refused(format!("no HLOD or cell is named `{subject}`")))?.members.iter().collect())
}

/// `subject` is the name of an HLOD or of a cell.
pub fn pick(snapshot: &Snapshot, subject: &str, point: [f64; 3]) -> Result<Picked> {
    let point = DVec3::from(point);
    let mut copies = Vec::new();
    for member in members_of(snapshot, subject)? {
        for (component, assets) in member.components().filter(|(component, _)| component.role == Role::Content) {
            let Some((record, bounds)) = assets[0].content.zip(assets[0].bounds) else { continue };
            let measure = if component.asset.is_landscape() { height_above } else { distance_to_mesh };
            for transform in member.actor.placements(component) {
                copies.push((bounds.placed(&transform).distance_to(point), member, measure, record, transform));
            }
        }
    }
    copies.compact_sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut least = f64::INFINITY;
    let mut nearest = None;
    for (distance_to_box, member, measure, record, transform) in copies {
        if distance_to_box >= least {
            break;
        }
        let distance = measure(point, record, transform, &snapshot.workers.library).map_err(refused)?;
        if distance < least {
            least = distance;
            nearest = Some(member.actor.guid);
        }
    }
    let entry = |guid| Some(actor_entry(snapshot, snapshot.actor(guid)?, snapshot.cell_id_of(guid)));
    Ok(Picked { actor: nearest.and_then(entry) })
}

type Distance = std::result::Result<f64, StoreError>;

fn distance_to_mesh(point: DVec3, record: Blob, transform: DAffine3, library: &Library) -> Distance {
    let mesh = library.mesh(&*library.model(record)?)?;
    let from_point = (DAffine3::from_translation(-point) * transform).as_affine3a();
    let triangles = mesh.0.iter().flat_map(|geometry| {
        let corner = move |index: u32| from_point.transform_point3(geometry.positions[index as usize]);
        geometry.triangles().iter().map(move |triangle| triangle.map(corner))
    });
    Ok(triangles.map(|corners| distance_to_triangle(Vec3::ZERO, corners)).fold(f32::INFINITY, f32::min).into())
}

fn height_above(point: DVec3, record: Blob, transform: DAffine3, library: &Library) -> Distance {
    let terrain: Terrain = library.record(record)?;
    let bounds = terrain.bounds();
    let local = transform.inverse().transform_point3(point).max(bounds.min).min(bounds.max);
    let height = terrain.heights.open(library)?.sample(local.xz().as_vec2() / terrain.spacing);
    Ok(transform.transform_point3(local.with_y(height.into())).distance(point))
}
