//! The voxel grid over a cell, and what each of its voxels is: solid, seen air, or hidden.

use glam::{Affine3A, DAffine3, DVec3, IVec3, UVec3, Vec3, Vec3A};
use wpd_base::{Bounds, Digest};

use super::bits::{BRICK, Bits};
use super::crossings::{VoxelBox, voxel_of};
use super::exposure::OpenAir;
use super::ground::GroundLevel;
use super::neighbourhood::{REACH, SURFACE_BRICK};
use super::occupancy::{self, Occupancy, Solid};
use super::seen_air::seen_air;
use super::visibility::{ShownTriangles, Visibility, VisibilityMargin};
use super::{AssemblyInputs, JoinedCopy, Membership};
use crate::context::{BakeContext, MemoKey, Result};
use crate::distinct::distinct;
use crate::shape::{Fill, Hull, PackedTriangles, PartRef, PlacedPart, corners_of};

/// A word holds 64 voxels. A grid holds about eight sets of words at once.
const MAX_WORDS: f64 = (1 << 22) as f64;
/// The ground takes 16 bytes for each.
const MAX_COLUMNS: f64 = (1 << 22) as f64;
/// Voxels of air around the content.
const MARGIN: f64 = 3.0;
/// Where the world's origin lies in its brick. No round coordinate then falls on a voxel's centre or wall, and level
/// ground lies within one layer of bricks.
const PHASE: DVec3 = DVec3::new(5.317, 12.283, 5.371);
/// The skin follows a solid this many voxels into whatever hides it.
const OVERLAP: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct VoxelGrid {
    /// It is in metres.
    pub(crate) voxel: f32,
    /// It is in the world. It moves by whole bricks only, so most edits leave it, and every key, as they were.
    pub(crate) corner: DVec3,
    /// The same, local to the HLOD.
    pub(crate) local_corner: DVec3,
    /// It is measured as that of [`Bits`] is.
    size: UVec3,
}

impl VoxelGrid {
    /// It lies around `bounds`, which are relative to `origin`. The voxels double in size until there are few enough.
    pub(crate) fn around(bounds: &Bounds, origin: DVec3, voxel: f32) -> Self {
        let side = f64::from(voxel);
        let brick = f64::from(BRICK);
        let first = ((bounds.min + origin) / side + PHASE - MARGIN).div_euclid(DVec3::splat(brick)) * brick;
        let size = ((bounds.max + origin) / side + PHASE + MARGIN - first).ceil();
        let size = size.with_x((size.x / brick).ceil());
        if size.element_product() > MAX_WORDS || size.x * brick * size.z > MAX_COLUMNS {
            return Self::around(bounds, origin, voxel * 2.0);
        }
        let corner = (first - PHASE) * side;
        Self { voxel, corner, local_corner: corner - origin, size: size.as_uvec3().max(UVec3::ONE) }
    }

    /// Turns a transform into the HLOD into one into metres from the corner.
    pub(super) fn in_metres(&self, transform: &DAffine3) -> Affine3A {
        DAffine3 { translation: transform.translation - self.local_corner, ..*transform }.as_affine3a()
    }

    pub(super) fn in_voxels(&self, transform: &DAffine3) -> Affine3A {
        Affine3A::from_scale(Vec3::splat(1.0 / self.voxel)) * self.in_metres(transform)
    }

    /// The bricks of this side that the solids come near, each with those solids.
    fn bricks<'a>(&self, solids: &'a [Solid], side: i32) -> Vec<Brick<'a>> {
        let counts = (self.size * UVec3::new(BRICK as u32, 1, 1) - 1).as_ivec3() / side + 1;
        let mut bricks: Vec<Vec<&Solid>> = vec![Vec::new(); counts.element_product() as usize];
        for solid in solids {
            let (min, max) = solid.placed.bounds();
            let start = voxel_of(((min - REACH) / side as f32).into()).max(IVec3::ZERO);
            let end = voxel_of(((max + REACH) / side as f32).into()).min(counts - 1) + 1;
            for x in start.x..end.x {
                for y in start.y..end.y {
                    (start.z..end.z).for_each(|z| bricks[((x * counts.y + y) * counts.z + z) as usize].push(solid));
                }
            }
        }
        let place =
            |number: i32| IVec3::new(number / counts.z / counts.y, number / counts.z % counts.y, number % counts.z);
        let filled = (0..).zip(bricks).filter(|(_, solids)| !solids.is_empty());
        filled.map(|(number, solids)| Brick { place: place(number), solids }).collect()
    }
}

pub(super) struct Brick<'a> {
    pub(super) place: IVec3,
    pub(super) solids: Vec<&'a Solid>,
}

pub(super) struct Voxels {
    joined: Vec<Solid>,
    /// Only the joined solids are in it.
    pub(super) solid: Bits,
    /// The children's skins are in it too.
    skin: Bits,
    /// Those of them that only thin parts fill.
    pub(super) dense: Bits,
    /// The skin lies between this and what is solid.
    pub(super) air: Bits,
    /// None where nothing is to be culled.
    pub(super) visibility: Option<Visibility>,
    /// None there too, and where there is no skin.
    pub(super) open_air: Option<OpenAir>,
    pub(super) has_ground: bool,
}

fn solids_of(members: &[&JoinedCopy], grid: &VoxelGrid, context: &BakeContext) -> Result<Vec<Solid>> {
    let (parts, numbers) = distinct(members.iter().map(|it| (it.part.shape_key, &*it.part)));
    let hull = |part: &&PartRef| Hull::of(part, context.library);
    let hulls = context.memos_by_size(&parts, |part| part.most_triangles(), |part| Hull::key(part), hull)?;
    let solid = |(member, number): (&&JoinedCopy, usize)| Solid {
        placed: PlacedPart { part: member.part.clone(), transform: grid.in_voxels(&member.transform) },
        hull: hulls[number].clone(),
    };
    Ok(members.iter().zip(numbers).map(solid).collect())
}

/// Marks the voxels of the solids in `solid`, and those that are only dense in `dense` too.
fn voxelise(
    solids: &[Solid],
    are_joined: bool,
    (solid, mut dense): (&mut Bits, Option<&mut Bits>),
    grid: &VoxelGrid,
    context: &BakeContext,
) -> Result<()> {
    let bricks = grid.bricks(solids, BRICK);
    let key =
        |brick: &Brick| MemoKey::of_cell(Occupancy::key(brick.place, occupancy::identity(&brick.solids), are_joined));
    let occupancies = context.memos(&bricks, key, |brick| Ok(Occupancy::of(brick.place, &brick.solids, are_joined)))?;
    for (brick, occupancy) in bricks.iter().zip(occupancies) {
        solid.add_brick(brick.place, &occupancy.bulk);
        solid.add_brick(brick.place, &occupancy.dense);
        dense.iter_mut().for_each(|dense| dense.add_brick(brick.place, &occupancy.dense));
    }
    Ok(())
}

impl Voxels {
    pub(super) fn of(inputs: &AssemblyInputs, voxelises_inherited: bool, context: &BakeContext) -> Result<Self> {
        let AssemblyInputs { ref grid, members, landscape, reduction, pixel, .. } = *inputs;
        let solid_members = members.iter().filter(|member| member.part.fill == Fill::Solid);
        let with = |membership: Membership| solid_members.clone().filter(move |it| it.membership == membership);
        let mut joined_members: Vec<&JoinedCopy> = with(Membership::Joined).collect();
        let mut inherited_members: Vec<&JoinedCopy> = with(Membership::Inherited).collect();
        let piece_members: Vec<&JoinedCopy> = with(Membership::Piece).collect();
        if voxelises_inherited {
            joined_members.append(&mut inherited_members);
        }
        let inherited = solids_of(&inherited_members, grid, context)?;
        let mut joined = solids_of(&joined_members, grid, context)?;
        let mut pieces = Vec::new();
        let mut ground = GroundLevel::none(grid.size);
        if reduction.cull_hidden {
            pieces = solids_of(&piece_members, grid, context)?;
            let solids = joined.iter().chain(&pieces).chain(&inherited);
            let all = solids.zip(joined_members.iter().chain(&piece_members).chain(&inherited_members));
            let select =
                |level: bool| all.clone().filter(|(_, it)| it.is_level == level).map(|(it, _)| it).collect::<Vec<_>>();
            let [level, others] = [true, false].map(select);
            ground =
                context.on_pool(|| GroundLevel::of_solids(grid.size, [&level, &others], grid.voxel, pixel, context));
            if let Some(landscape) = landscape {
                let to_voxels = grid.in_voxels(&DAffine3::IDENTITY);
                ground.add_landscape(corners_of(landscape).map(|it| it.map(|at| to_voxels.transform_point3(at))));
            }
            joined.retain(|Solid { placed, hull }| {
                ![&hull.bulk, &hull.thin].iter().all(|mesh| ground.buries_all(&mesh.lod.positions, &placed.transform))
            });
        }
        let mut solid = Bits::empty(grid.size);
        let mut dense = Bits::empty(grid.size);
        voxelise(&joined, true, (&mut solid, Some(&mut dense)), grid, context)?;
        let mut skin = solid.clone();
        voxelise(&inherited, true, (&mut skin, None), grid, context)?;
        if !reduction.cull_hidden {
            let air = solid.clone().inverted();
            return Ok(Self { joined, solid, skin, dense, air, visibility: None, open_air: None, has_ground: false });
        }

        let has_ground = ground.exists();
        let mut blocked = ground.beneath();
        blocked.combine(&skin, |buried, solid| buried | solid);
        voxelise(&pieces, false, (&mut blocked, None), grid, context)?;
        let free = blocked.inverted();
        let has_skin = !(joined.is_empty() && inherited.is_empty());
        let (seen, open_air) =
            context.join(|| seen_air(&free, !has_ground), || has_skin.then(|| OpenAir::of(&free, grid.voxel)));
        let grown = |air: Bits, _| {
            let mut air = air.dilated();
            air.combine(&solid, |air, solid| air & !solid);
            air
        };
        let steps = if joined.is_empty() { 0 } else { OVERLAP };
        let (visibility, air) =
            context.join(|| Some(Visibility::new(&seen, ground)), || (0..steps).fold(seen.clone(), grown));
        Ok(Self { joined, solid, skin, dense, air, visibility, open_air, has_ground })
    }

    /// The bricks of the surface that joined solids reach into.
    pub(super) fn bricks(&self, grid: &VoxelGrid) -> Vec<Brick<'_>> {
        grid.bricks(&self.joined, SURFACE_BRICK)
    }

    pub(super) fn shown(
        &self,
        mesh: &PackedTriangles,
        to_voxels: &Affine3A,
        margin: VisibilityMargin,
    ) -> ShownTriangles {
        self.visibility.as_ref().map_or_else(|| ShownTriangles::all(mesh.count), |it| it.shown(mesh, to_voxels, margin))
    }

    /// It covers all that decides whether a point of the skin in this window is seen, and whether it lies in the open.
    pub(super) fn digest_of_surroundings(&self, window: VoxelBox) -> Digest {
        let of_seen = self.visibility.as_ref().map(|it| it.digest(window, VisibilityMargin::TwoVoxels));
        Digest::of(&(of_seen, self.open_air.as_ref().map(|it| it.digest(window))))
    }

    /// Whether a point in voxels may be seen, and is too far from the skin to be baked onto it.
    pub(super) fn is_in_the_open(&self, point: Vec3A) -> bool {
        let is_solid = |point: Vec3A| self.skin.get(point) == Some(true);
        let is_at_skin = Vec3A::AXES.iter().any(|&axis| is_solid(point + axis * 0.4) || is_solid(point - axis * 0.4));
        !is_at_skin && self.visibility.as_ref().is_none_or(|it| it.shows_point(point, VisibilityMargin::TwoVoxels))
    }
}
