//! Streaming sources, such as players and cameras, and which boxes they reach.

use serde::{Deserialize, Serialize};

use crate::Bounds;

/// What a source wants of the cells that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The cell is in memory but hidden, as at the far end of a teleport.
    Loaded,
    /// The cell is in memory and shown.
    Activated,
}

/// A sphere about a source, or the sector of one that the source faces.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// Its radius, as a multiple of each grid's loading range.
    pub range_scale: f64,
    /// Its width along the ground. From 360 on it is a sphere.
    pub degrees: f64,
}

impl Shape {
    /// It is as large as the loading range.
    pub const SPHERE: Self = Self { range_scale: 1.0, degrees: 360.0 };
}

/// Something that the world streams in around.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Source {
    /// It is in metres.
    pub position: [f64; 3],
    /// It may have any length. Only sectors heed it, and only its x and z.
    pub direction: [f64; 3],
    /// It reaches a cell whose bounds touch any of them. One sphere by default.
    pub shapes: Vec<Shape>,
    /// The cells of a lower number load first. 128 by default.
    pub priority: u8,
    /// Activated by default.
    pub target: Target,
    /// Whether the game should wait when streaming is critical for this source. On by default.
    pub blocks: bool,
}

impl Default for Source {
    fn default() -> Self {
        Self::at([0.0; 3])
    }
}

impl Source {
    /// Its other fields have their defaults.
    pub fn at(position: [f64; 3]) -> Self {
        let shapes = vec![Shape::SPHERE];
        Self { position, direction: [1.0, 0.0, 0.0], shapes, priority: 128, target: Target::Activated, blocks: true }
    }

    /// `slack` widens each shape by that share.
    pub(crate) fn reaches(&self, bounds: &Bounds, range: f64, slack: f64) -> bool {
        let distance = bounds.distance_to(self.position);
        self.shapes.iter().any(|shape| {
            let radius = range * shape.range_scale * (1.0 + slack);
            let degrees = shape.degrees * (1.0 + slack);
            distance < radius && (degrees >= 360.0 || self.faces(bounds, degrees.to_radians() / 2.0))
        })
    }

    /// Whether any of the box lies within `half_angle` of its direction, seen from above.
    fn faces(&self, bounds: &Bounds, half_angle: f64) -> bool {
        let [x, _, z] = self.position;
        let [ahead_x, _, ahead_z] = self.direction;
        if bounds.distance_to([x, bounds.min[1], z]) == 0.0 {
            return true;
        }
        // Seen from outside, a box spans less than half a turn, and its centre lies within that.
        let turn = |(ax, az): (f64, f64), (bx, bz): (f64, f64)| (ax * bz - az * bx).atan2(ax * bx + az * bz);
        let [x0, _, z0] = bounds.min;
        let [x1, _, z1] = bounds.max;
        let centre = ((x0 + x1) / 2.0 - x, (z0 + z1) / 2.0 - z);
        let corners = [(x0, z0), (x0, z1), (x1, z0), (x1, z1)].map(|(cx, cz)| turn(centre, (cx - x, cz - z)));
        let (least, most) = corners.iter().fold((0.0f64, 0.0f64), |(least, most), &it| (least.min(it), most.max(it)));
        let off = (turn(centre, (ahead_x, ahead_z)) - (least + most) / 2.0).abs();
        off.min(std::f64::consts::TAU - off) <= half_angle + (most - least) / 2.0
    }
}

impl Bounds {
    /// 0 for a point inside.
    pub fn distance_to(&self, point: [f64; 3]) -> f64 {
        self.nearest_to(point).into_iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
    }

    pub(crate) fn nearest_to(&self, point: [f64; 3]) -> [f64; 3] {
        std::array::from_fn(|axis| point[axis].max(self.min[axis]).min(self.max[axis]))
    }
}
