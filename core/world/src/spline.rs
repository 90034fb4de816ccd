//! A curve through an artist's points, and what is done along it.

use std::sync::Arc;

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};
use wpd_base::Bounds;

use crate::Asset;

/// A corner that is sharper than about 30° is not mitred any farther.
const MAX_MITRE: f64 = 4.0;

/// One use of a curve. A `spline` in a file is one of these for each of its meshes, and one for its landscape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spline {
    pub curve: Arc<Curve>,
    pub along: SplineUse,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SplineUse {
    Mesh(Asset, Fitting),
    Landscape(LandscapeEdit),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// There are at least two, and no two that follow each other are equal.
    pub points: Vec<CurvePoint>,
    pub is_closed: bool,
    pub is_smooth: bool,
    /// Metres that the middle of each segment hangs down.
    pub sag: f64,
    pub is_on_ground: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    pub position: DVec3,
    pub tangent: Option<DVec3>,
    /// It is in radians, and raises the left side.
    pub roll: f64,
    pub scale: f64,
}

/// How a mesh follows a curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fitting {
    pub is_bent: bool,
    /// The length that one copy takes. By default it is the mesh's own.
    pub spacing: Option<f64>,
    /// The mesh's direction that follows the curve.
    pub forward: DVec3,
    /// It goes to the right and up.
    pub offset: DVec2,
    /// If not, it tilts with the slope.
    pub is_upright: bool,
}

/// What a curve does to the landscape beneath it. Lengths are metres.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LandscapeEdit {
    pub width: f64,
    pub falloff: f64,
    /// The ground comes to lie so far below the curve.
    pub depth: f64,
    pub raises: bool,
    pub lowers: bool,
    /// The name of a layer.
    pub paint: Option<String>,
}

/// The cubic between two points. It holds all that decides its shape, so a point that is farther away cannot change it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurveSegment {
    pub ends: [SegmentEnd; 2],
    pub is_on_ground: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentEnd {
    pub position: DVec3,
    pub tangent: DVec3,
    pub roll: f64,
    pub scale: f64,
    /// The next segment has the same. It is of unit length.
    pub direction: DVec3,
    /// A curve with corners has the way to the left here, which is longer in a corner so that the width stays.
    pub mitre: Option<DVec3>,
    /// Whether another segment follows here.
    pub is_joint: bool,
}

impl Curve {
    pub fn segments(&self) -> impl Iterator<Item = CurveSegment> {
        (0..self.points.len() - usize::from(!self.is_closed)).map(|number| self.segment(number))
    }

    /// It starts at the point of that number.
    pub fn segment(&self, number: usize) -> CurveSegment {
        let next = (number + 1) % self.points.len();
        let chord = self.points[next].position - self.points[number].position;
        let droop = DVec3::Y * 4.0 * self.sag;
        let ends = [self.end(number, chord, -droop), self.end(next, chord, droop)];
        CurveSegment { ends, is_on_ground: self.is_on_ground }
    }

    fn end(&self, index: usize, chord: DVec3, droop: DVec3) -> SegmentEnd {
        let count = self.points.len();
        let CurvePoint { position, tangent, roll, scale } = self.points[index];
        let previous = (self.is_closed || index > 0).then(|| self.points[(index + count - 1) % count].position);
        let next = (self.is_closed || index + 1 < count).then(|| self.points[(index + 1) % count].position);
        let legs = [previous.map(|it| position - it), next.map(|it| it - position)];
        let mean = legs.into_iter().flatten().map(DVec3::normalize_or_zero).sum::<DVec3>();
        let direction = tangent.unwrap_or(mean).normalize_or(chord.normalize_or(DVec3::X));
        let own = if self.is_smooth { direction * chord.length() } else { chord };
        let lefts = legs.into_iter().flatten().filter_map(|leg| DVec3::Y.cross(leg).try_normalize());
        let mitre = || {
            let left = lefts.clone().sum::<DVec3>().try_normalize()?;
            Some(left / lefts.clone().next()?.dot(left).max(1.0 / MAX_MITRE))
        };
        let mitre = if self.is_smooth { None } else { mitre() };
        let is_joint = previous.is_some() && next.is_some();
        SegmentEnd { position, tangent: tangent.unwrap_or(own) + droop, roll, scale, direction, mitre, is_joint }
    }
}

/// Gives the position and the velocity on the cubic between two points, which has these tangents there.
#[inline]
pub fn hermite([start, end]: [DVec3; 2], [leaving, arriving]: [DVec3; 2], parameter: f64) -> (DVec3, DVec3) {
    let span = end - start;
    let cubic = leaving + arriving - 2.0 * span;
    let square = span - leaving - cubic;
    let position = ((cubic * parameter + square) * parameter + leaving) * parameter + start;
    (position, (3.0 * cubic * parameter + 2.0 * square) * parameter + leaving)
}

impl CurveSegment {
    /// They hold all that lies within `reach` of the curve, at scale 1.
    pub fn bounds(&self, reach: f64) -> Bounds {
        let [start, end] = self.ends;
        let controls = [start.position + start.tangent / 3.0, end.position - end.tangent / 3.0, end.position];
        let widening = |end: SegmentEnd| end.scale * end.mitre.map_or(1.0, DVec3::length);
        let reach = reach * widening(start).max(widening(end));
        let min = controls.into_iter().fold(start.position, DVec3::min);
        let max = controls.into_iter().fold(start.position, DVec3::max);
        Bounds { min: min - reach, max: max + reach }
    }
}

impl Spline {
    /// How far from the curve it draws or changes anything. `mesh` are the bounds of its mesh.
    pub fn reach(&self, mesh: Option<Bounds>) -> f64 {
        match &self.along {
            SplineUse::Landscape(edit) => edit.reach(),
            SplineUse::Mesh(_, fitting) => mesh.map_or(0.0, |mesh| fitting.reach(mesh)),
        }
    }

    /// They are rough, and ignore the ground. None if it draws nothing.
    pub fn bounds(&self, mesh: Option<Bounds>) -> Option<Bounds> {
        let reach = self.reach(Some(mesh?));
        Bounds::around(self.curve.segments().map(|segment| segment.bounds(reach)))
    }
}

impl Fitting {
    /// How far from the curve a mesh with these bounds reaches.
    pub fn reach(&self, mesh: Bounds) -> f64 {
        let far = mesh.min.abs().max(mesh.max.abs());
        let across = if self.is_bent { far.reject_from_normalized(self.forward) } else { far };
        across.length() + self.offset.length()
    }
}

impl LandscapeEdit {
    /// It also covers the ground whose heights are averaged for a curve that lies on it.
    pub fn reach(&self) -> f64 {
        self.width + self.falloff
    }
}
