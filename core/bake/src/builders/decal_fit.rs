//! Probes whether a sheet lies on the surfaces near it.

use glam::{Affine3A, Vec3};
use wpd_base::Weigh;
use wpd_scene::Library;

use super::cell::PlacedCopy;
use super::clearance::clearance;
use crate::context::{BakeContext, Result, key};
use crate::landscape::{OVERLAY_REACH_PIXELS, Relief};
use crate::shape::{Part, PlacedPart};

/// Within this many pixels above a host, a surface needs no geometry.
const FLUSH_PIXELS: f32 = 1.0;
/// This share of a copy's probes must lie on hosts and face as they do.
const MIN_LYING_SHARE: f32 = 0.2;

/// A surface that a sheet may lie on.
pub(super) enum Host<'a> {
    LandscapeTile(usize, &'a Relief),
    /// It has its number unless it is a child's.
    Mesh(Option<usize>, PlacedPart),
}

/// How a sheet lies on its hosts.
#[derive(Clone, Default)]
pub(super) struct DecalFit {
    /// They are indices of those that it lies on. There are none unless enough of it does.
    pub(super) hosts: Vec<usize>,
    pub(super) is_flush: bool,
}

impl Weigh for DecalFit {
    fn weight(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.hosts[..])
    }
}

enum LoadedHost<'a> {
    LandscapeTile(&'a Relief),
    /// It has its box in the HLOD.
    Mesh(Part, &'a Affine3A, (Vec3, Vec3)),
}

impl Host<'_> {
    fn mesh(&self) -> Option<&PlacedPart> {
        if let Self::Mesh(_, placed) = self { Some(placed) } else { None }
    }

    fn load(&self, library: &Library) -> Result<LoadedHost<'_>> {
        Ok(match self {
            Self::LandscapeTile(_, relief) => LoadedHost::LandscapeTile(relief),
            Self::Mesh(_, placed) => LoadedHost::Mesh(placed.part.load(library)?, &placed.transform, placed.bounds()),
        })
    }
}

impl LoadedHost<'_> {
    /// How far the point lies in front of the host, and the host's normal there. None beyond `reach`.
    fn clearance(&self, point: Vec3, reach: f32) -> Option<(f32, Vec3)> {
        match self {
            Self::LandscapeTile(relief) => relief.clearance(point, reach).filter(|(height, _)| *height <= reach),
            Self::Mesh(.., (min, max)) if point.cmplt(min - reach).any() || point.cmpgt(max + reach).any() => None,
            Self::Mesh(part, transform, _) => clearance(part.tree(), transform, point, reach),
        }
    }
}

impl DecalFit {
    /// Where a save may follow, it remembers a fit on meshes, so that the save probes only around itself.
    pub(super) fn of(guest: &PlacedCopy, hosts: &[Host], pixel: f32, context: &BakeContext) -> Result<Self> {
        if context.scratch.is_some() || hosts.iter().any(|host| host.mesh().is_none()) {
            return Self::probed(guest, hosts, pixel, context.library);
        }
        let own = PlacedPart { part: guest.variant.parts[0].clone(), transform: guest.transform.as_affine3a() };
        let shapes = PlacedPart::digest_of_shapes([&own].into_iter().chain(hosts.iter().filter_map(Host::mesh)));
        let key = key("decal fit", &(shapes, pixel));
        let probe = || Self::probed(guest, hosts, pixel, context.library).map(|it| context.remember(key, it));
        Ok(Self::clone(&*context.recall(key).map_or_else(probe, Ok)?))
    }

    fn probed(guest: &PlacedCopy, hosts: &[Host], pixel: f32, library: &Library) -> Result<Self> {
        let hosts = hosts.iter().map(|host| host.load(library)).collect::<Result<Vec<_>>>()?;
        let profile = &guest.variant.profile;
        let transform = guest.transform.as_affine3a();
        let for_normals = guest.for_normals();
        let reach = OVERLAY_REACH_PIXELS * pixel;
        let mut lying = Vec::new();
        // Every fourth probe comes first, and settles it for the many copies that only stand on a host.
        let first = profile.probes.iter().step_by(4);
        let others = profile.probes.iter().enumerate().filter(|(number, _)| number % 4 != 0).map(|(_, probe)| probe);
        for (tried, (point, normal)) in first.chain(others).enumerate() {
            if tried == profile.probes.len() / 4 && lying.is_empty() {
                break;
            }
            let normal = (for_normals * *normal).normalize_or_zero();
            let lies_on = |host: &LoadedHost| {
                // A road may dip into a landscape, but what lies inside a mesh is not meant to be seen.
                let depth = if matches!(host, LoadedHost::LandscapeTile(_)) { reach } else { 0.02 * reach };
                let clearance = host.clearance(transform.transform_point3(*point), reach);
                clearance.is_some_and(|(height, facing)| height >= -depth && facing.dot(normal) > 0.7)
            };
            lying.extend(hosts.iter().position(lies_on));
        }
        if (lying.len() as f32) < MIN_LYING_SHARE * profile.probes.len() as f32 {
            return Ok(Self::default());
        }
        let is_flush = |point: &Vec3| {
            let point = transform.transform_point3(*point);
            hosts.iter().any(|host| host.clearance(point, reach).is_some_and(|it| it.0 <= FLUSH_PIXELS * pixel))
        };
        lying.sort_unstable();
        Ok(Self {
            hosts: lying.chunk_by(usize::eq).map(|same| same[0]).collect(),
            is_flush: profile.extremes.iter().chain(profile.probes.iter().map(|(point, _)| point)).all(is_flush),
        })
    }
}
