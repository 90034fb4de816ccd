//! Walks along one segment of a spline at an even pace.

use glam::{DMat3, DVec3, FloatExt};
use wpd_world::{CurveSegment, SegmentEnd};

const SAMPLES: usize = 256;

pub(crate) struct Path<'a> {
    pub(crate) segment: &'a CurveSegment,
    /// The length of the curve up to each of evenly spread values of its parameter.
    lengths: Vec<f64>,
}

/// A place on a curve.
pub(crate) struct Station {
    pub(crate) position: DVec3,
    /// It is of unit length.
    pub(crate) direction: DVec3,
    pub(crate) roll: f64,
    pub(crate) scale: f64,
    mitre: Option<DVec3>,
}

/// Gives the position and the velocity.
fn hermite([start, end]: &[SegmentEnd; 2], parameter: f64) -> (DVec3, DVec3) {
    wpd_world::hermite([start.position, end.position], [start.tangent, end.tangent], parameter)
}

impl<'a> Path<'a> {
    pub(crate) fn new(segment: &'a CurveSegment) -> Self {
        let point = |sample: usize| hermite(&segment.ends, sample as f64 / SAMPLES as f64).0;
        let mut lengths = vec![0.0];
        for sample in 0..SAMPLES {
            lengths.push(lengths[sample] + point(sample).distance(point(sample + 1)));
        }
        Self { segment, lengths }
    }

    pub(crate) fn length(&self) -> f64 {
        self.lengths[SAMPLES]
    }

    /// The angle through which it turns and rolls in all, in radians.
    pub(crate) fn turning(&self) -> f64 {
        let velocity =
            |sample: usize| hermite(&self.segment.ends, sample as f64 / SAMPLES as f64).1.normalize_or_zero();
        let [start, end] = self.segment.ends;
        (0..SAMPLES).map(|it| velocity(it).distance(velocity(it + 1))).sum::<f64>() + (end.roll - start.roll).abs()
    }

    /// `share` is of its length. At 0 and 1 the result is exactly that of the neighbouring segment.
    pub(crate) fn station(&self, share: f64) -> Station {
        let [start, end] = self.segment.ends;
        if share == 0.0 || share == 1.0 {
            let SegmentEnd { position, direction, roll, scale, mitre, .. } = if share == 0.0 { start } else { end };
            return Station { position, direction, roll, scale, mitre };
        }
        let length = share * self.length();
        let sample = self.lengths.partition_point(|&so_far| so_far <= length).clamp(1, SAMPLES) - 1;
        let within = (length - self.lengths[sample]) / (self.lengths[sample + 1] - self.lengths[sample]).max(1e-12);
        let (position, velocity) = hermite(&self.segment.ends, (sample as f64 + within) / SAMPLES as f64);
        let direction = velocity.normalize_or(start.direction);
        let roll = start.roll.lerp(end.roll, share);
        let mitre = start.mitre.zip(end.mitre).map(|(start, end)| start.lerp(end, share));
        Station { position, direction, roll, scale: start.scale.lerp(end.scale, share), mitre }
    }
}

impl Station {
    /// Its columns lead to the left, up and forward. They are square to each other.
    pub(crate) fn axes(&self, is_upright: bool) -> DMat3 {
        let left = DVec3::Y.cross(self.direction).try_normalize();
        self.rolled(left.unwrap_or(DVec3::X), is_upright && left.is_some())
    }

    /// The same, but sheared towards a corner so that the two sides of that meet.
    pub(crate) fn mitred_axes(&self, is_upright: bool) -> DMat3 {
        self.mitre.map_or_else(|| self.axes(is_upright), |left| self.rolled(left, is_upright))
    }

    fn rolled(&self, left: DVec3, is_upright: bool) -> DMat3 {
        let up = if is_upright { DVec3::Y } else { self.direction.cross(left).normalize_or(DVec3::Y) };
        let forward = left.cross(up).normalize_or(self.direction);
        let (sine, cosine) = libm::sincos(self.roll);
        DMat3::from_cols(left * cosine + up * sine, up * cosine - left * sine, forward) * self.scale
    }
}
