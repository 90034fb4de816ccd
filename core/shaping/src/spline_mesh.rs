//! Lays a mesh along one segment of a spline: bent into one surface, or repeated as instances.
//!
//! A segment takes a whole number of copies, so that a change to another moves none of them.

use std::cell::Cell;
use std::collections::BTreeSet;

use glam::{DAffine3, DMat3, DVec3, Vec3};
use rustc_hash::FxHashSet;
use wpd_bake::point_key;
use wpd_base::Bounds;
use wpd_scene::{Geometry, Library, Orientation};
use wpd_world::{CellGrid, CurveSegment, Fitting, Ground, PlacedRecord};

use crate::cells::{PlacedMesh, level_for};
use crate::clip::{PointKey, clip};
use crate::curve::Path;
use crate::ground::GroundHeights;
use crate::{MAX_SEGMENT_COPIES, Result, Shaped, ShapingError};

const MAX_SEGMENT_TRIANGLES: f64 = 4_000_000.0;
/// A bent mesh is sliced so finely that it turns by no more radians from one slice to the next.
const MAX_TURN: f64 = 0.06;
/// Metres between the vertices of what lies on the ground.
const DRAPE_STEP: f64 = 1.0;
/// A mesh that is lower than this share of its width is a road. It lies some metres above the ground, so as not to flicker.
const MAX_FLAT_SHARE: f64 = 0.1;
const FLAT_LIFT: f64 = 0.05;

struct Repetition<'a> {
    path: Path<'a>,
    fitting: &'a Fitting,
    /// It turns the mesh so that its length runs along z.
    turn: DAffine3,
    /// They are those of the turned mesh.
    bounds: Bounds,
    copies: usize,
    to_world: DAffine3,
    from_world: DAffine3,
    ground: Option<GroundHeights>,
    lacks_ground: Cell<bool>,
}

fn refused(segment: &CurveSegment, cause: &str) -> ShapingError {
    ShapingError::Refused(format!("{} {cause}", name_of(segment)))
}

fn name_of(segment: &CurveSegment) -> String {
    let [start, end] = segment.ends.map(|end| end.position.to_array());
    format!("its spline from {start:?} to {end:?}")
}

pub(crate) fn along_segment(
    mesh: &PlacedRecord,
    segment: &CurveSegment,
    fitting: &Fitting,
    ground: &Ground,
    grid: Option<&CellGrid>,
    library: &Library,
) -> Result<Shaped> {
    let Some(own) = library.model(mesh.record)?.bounds() else { return Ok(Shaped::default()) };
    let turn =
        DAffine3::from_mat3(DMat3::from_cols(DVec3::Y.cross(fitting.forward), DVec3::Y, fitting.forward).transpose());
    let bounds = own.placed(&turn);
    if bounds.size().z < 1e-6 && (fitting.is_bent || fitting.spacing.is_none()) {
        return Err(refused(segment, "has a mesh that is flat in its `forward` direction"));
    }
    if !mesh.transform.inverse().is_finite() {
        return Err(refused(segment, "has a scale of zero"));
    }
    let path = Path::new(segment);
    let copies = (path.length() / fitting.spacing.unwrap_or(bounds.size().z)).round().max(1.0);
    if copies >= MAX_SEGMENT_COPIES as f64 {
        let cause = format!("takes {copies} copies of a mesh, and must take fewer than {MAX_SEGMENT_COPIES}");
        return Err(refused(segment, &format!("{cause}; add points, or raise its `spacing`")));
    }
    let area = segment.bounds(fitting.reach(own)).placed(&mesh.transform);
    let layout = Repetition {
        path,
        fitting,
        turn,
        bounds,
        copies: copies as usize,
        to_world: mesh.transform,
        from_world: mesh.transform.inverse(),
        ground: segment.is_on_ground.then(|| GroundHeights::of(ground, &area, library)).transpose()?,
        lacks_ground: Cell::new(false),
    };
    let mut shaped = Shaped::default();
    if fitting.is_bent {
        shaped = layout.bent(mesh, grid.map(|grid| (grid, level_for(&area, usize::MAX, grid))), library)?;
    } else {
        shaped.add_model(mesh.record, layout.instances(), None, Vec::new(), library)?;
    }
    if layout.lacks_ground.get() {
        shaped.warnings.push(format!("{} leaves the ground, and keeps its own height there", name_of(segment)));
    }
    Ok(shaped)
}

impl Repetition<'_> {
    /// Moves a point of the curve's space up or down onto the ground, or to `fallback` in the world where there is none.
    fn on_ground(&self, point: DVec3, fallback: Option<f64>) -> DVec3 {
        let Some(ground) = &self.ground else { return point };
        let in_world = self.to_world.transform_point3(point);
        let height = ground.under(in_world).or(fallback);
        self.lacks_ground.set(self.lacks_ground.get() || height.is_none());
        point + self.from_world.transform_vector3(DVec3::Y * (height.unwrap_or(in_world.y) - in_world.y))
    }

    /// The first copy stands at the segment's start. With a `spacing`, an open curve has one at its end too.
    fn instances(&self) -> Vec<DAffine3> {
        let Fitting { spacing, offset, is_upright, .. } = *self.fitting;
        let has_last = spacing.is_some() && !self.path.segment.ends[1].is_joint;
        // Copies that follow each other without a gap stand in the middle of their stretches, and so follow a bend.
        let (within, centring) = if spacing.is_some() { (0.0, 0.0) } else { (0.5, self.bounds.centre().z) };
        let instance = |number: usize| {
            let station = self.path.station((number as f64 + within) / self.copies as f64);
            let axes = station.axes(is_upright);
            let foot = self.on_ground(station.position - axes.x_axis * offset.x, None);
            DAffine3::from_mat3_translation(axes, foot + axes.y_axis * offset.y - axes.z_axis * centring) * self.turn
        };
        (0..self.copies + usize::from(has_last)).map(instance).collect()
    }

    fn bent(&self, mesh: &PlacedRecord, grid: Option<(&CellGrid, u32)>, library: &Library) -> Result<Shaped> {
        let model = library.model(mesh.record)?;
        let to_slices = self.to_slices();
        let slices = to_slices.transform_vector3(self.bounds.size()).max(DVec3::ONE).element_product();
        let triangles = (model.triangles() as f64 + 4.0 * slices) * self.copies as f64;
        if triangles > MAX_SEGMENT_TRIANGLES {
            let cause = format!("takes about {triangles:.0} triangles, over the limit of {MAX_SEGMENT_TRIANGLES}");
            return Err(refused(self.path.segment, &format!("{cause}; add points, or take a lighter mesh")));
        }
        let sources = library.mesh(&model)?;
        let sliced: Vec<Geometry> = sources.0.iter().map(|source| self.sliced(source, &to_slices)).collect();
        let ends_match = self.profile(&sliced, 0.0) == self.profile(&sliced, 1.0);
        let mut joints = FxHashSet::default();
        let bend = |sliced: &Geometry| {
            let mut whole = Geometry::default();
            for number in 0..self.copies {
                whole.append(&self.copy(sliced, number, ends_match, &mut joints), &DAffine3::IDENTITY);
            }
            whole
        };
        let bent: Vec<Geometry> = sliced.iter().map(bend).collect();
        for geometry in &bent {
            let check = wpd_scene::limits::check_positions(&geometry.positions);
            check.map_err(|_| refused(self.path.segment, "reaches beyond a million kilometres"))?;
        }
        let primitives = bent.iter().zip(model.primitives.iter().map(|primitive| &primitive.material)).collect();
        PlacedMesh { primitives, transform: self.to_world, joints }.share(grid, library)
    }

    /// It leads from the turned mesh to a space in which the slices lie between whole numbers.
    fn to_slices(&self) -> DAffine3 {
        let size = self.bounds.size();
        let [start, end] = self.path.segment.ends;
        let metres = self.to_world.matrix3.x_axis.length().max(self.to_world.matrix3.z_axis.length());
        let steps = if self.ground.is_some() { metres / DRAPE_STEP } else { 0.0 };
        let along = (self.path.turning() / MAX_TURN).max(self.path.length() * steps) / self.copies as f64;
        // The width alone decides, so that both sides of a joint have the same vertices.
        let across = (size.x * steps).round();
        let along = along.max(if start.scale == end.scale { 1.0 } else { 4.0 }).ceil();
        DAffine3::from_scale(DVec3::new(across / size.x.max(1e-6), 0.0, along / size.z))
            * DAffine3::from_translation(-self.bounds.min)
    }

    fn sliced(&self, source: &Geometry, to_slices: &DAffine3) -> Geometry {
        let mut turned = Geometry::default();
        turned.append(source, &self.turn);
        let mut sliced = Geometry::default();
        clip(&turned, turned.triangles(), to_slices).values().for_each(|it| sliced.append(it, &DAffine3::IDENTITY));
        sliced.optimised()
    }

    /// It goes from exactly 0 at the mesh's start to exactly 1 at its end.
    fn share_of(&self, position: Vec3) -> f64 {
        let share = (f64::from(position.z) - self.bounds.min.z) / self.bounds.size().z;
        if (share - share.round()).abs() < 1e-4 { share.round() } else { share }
    }

    /// The vertices of one end, to the nearest millimetre.
    fn profile(&self, sliced: &[Geometry], end: f64) -> BTreeSet<[i32; 2]> {
        let at_end = sliced.iter().flat_map(|geometry| &geometry.positions).filter(|&&it| self.share_of(it) == end);
        at_end.map(|position| (position.truncate() * 1000.0).round().as_ivec2().to_array()).collect()
    }

    /// Where the mesh's two ends match, the caps between copies cannot be seen, and are left out.
    fn copy(&self, sliced: &Geometry, number: usize, ends_match: bool, joints: &mut FxHashSet<PointKey>) -> Geometry {
        let ends = self.path.segment.ends;
        let is_joint = [number == 0 && ends[0].is_joint, number + 1 == self.copies && ends[1].is_joint];
        let is_covered = [number > 0 || is_joint[0], number + 1 < self.copies || is_joint[1]];
        let lies_at = |index: u32, end: usize| self.share_of(sliced.positions[index as usize]) == end as f64;
        let is_cap = |triangle: &[u32; 3], end: usize| is_covered[end] && triangle.iter().all(|&it| lies_at(it, end));
        let shown = sliced.triangles().iter().filter(|it| !(ends_match && (is_cap(it, 0) || is_cap(it, 1))));
        let mut copy = sliced.subset(&shown.flatten().copied().collect::<Vec<u32>>());
        for index in 0..copy.positions.len() {
            let own = copy.positions[index];
            let within = self.share_of(own);
            let (position, orientation) = self.place(own, (number as f64 + within) / self.copies as f64);
            copy.positions[index] = position;
            joints.extend([0, 1].iter().any(|&end| is_joint[end] && within == end as f64).then(|| point_key(position)));
            if let Some(normal) = copy.normals.get_mut(index) {
                *normal = (orientation.for_normals * *normal).normalize_or(Vec3::Y);
            }
            if let Some([x, y, z, _]) = copy.tangents.get_mut(index) {
                [*x, *y, *z] = (orientation.linear * Vec3::new(*x, *y, *z)).normalize_or(Vec3::X).into();
            }
        }
        copy
    }

    /// Gives where a vertex goes that lies at `share` of the segment, and how the mesh is turned and stretched there.
    fn place(&self, own: Vec3, share: f64) -> (Vec3, Orientation) {
        const STEP: f64 = 0.25;
        let size = self.bounds.size();
        let lift = if self.ground.is_some() && size.y < MAX_FLAT_SHARE * size.x { FLAT_LIFT } else { 0.0 };
        let left = f64::from(own.x) - self.fitting.offset.x;
        let up = f64::from(own.y) + self.fitting.offset.y + lift;
        let foot = |left: f64, share: f64, fallback: Option<f64>| {
            let station = self.path.station(share);
            let axes = station.mitred_axes(self.fitting.is_upright);
            (self.on_ground(station.position + axes.x_axis * left, fallback), axes.y_axis)
        };
        let (own_foot, upward) = foot(left, share, None);
        let height = Some(self.to_world.transform_point3(own_foot).y);
        let near = |left: f64, share: f64| {
            let (foot, upward) = foot(left, share, height);
            foot + upward * up
        };
        let step = (STEP / self.path.length()).min(0.01);
        let across = (near(left + STEP, share) - near(left - STEP, share)) / (2.0 * STEP);
        let along = (near(left, share + step) - near(left, share - step)) / (2.0 * step * size.z * self.copies as f64);
        let stretch = DAffine3::from_mat3(DMat3::from_cols(across, upward, along));
        ((own_foot + upward * up).as_vec3(), Orientation::of(&stretch.as_affine3a()))
    }
}
