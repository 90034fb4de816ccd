//! The segment of a spline mesh component.

use glam::{DVec2, DVec3, Vec3Swizzles};
use wpd_world::{SplineEnd, SplineMesh};

use super::templates::Layers;

/// What a new component has, and so does not store: a straight metre along x.
const DEFAULT_SPAN: DVec3 = DVec3::new(100.0, 0.0, 0.0);

pub(super) fn read(layers: &Layers, mesh: Box<str>, materials: Box<[Option<String>]>) -> SplineMesh {
    let parameters = Layers(layers.0.iter().filter_map(|layer| layer.fields("SplineParams")).collect());
    let end = |end: &str, position: DVec3| {
        let field = |name: &str| parameters.get(&format!("{end}{name}"));
        let vector = |name: &str| field(name)?.vector().filter(|vector| vector.is_finite());
        let position = vector("Pos").unwrap_or(position);
        let roll = field("Roll").and_then(|roll| roll.number()).unwrap_or(0.0);
        let scale = vector("Scale").map_or(DVec2::ONE, DVec3::xy);
        let offset = vector("Offset").map_or(DVec2::ZERO, DVec3::xy);
        SplineEnd { position, tangent: vector("Tangent").unwrap_or(DEFAULT_SPAN), roll, scale, offset }
    };
    let boundaries = ["SplineBoundaryMin", "SplineBoundaryMax"]
        .map(|name| layers.get(name).and_then(|it| it.number()).unwrap_or(0.0));
    SplineMesh {
        mesh,
        materials,
        ends: [end("Start", DVec3::ZERO), end("End", DEFAULT_SPAN)],
        up: layers.get("SplineUpDir").and_then(|up| up.vector()).filter(|up| up.is_finite()).unwrap_or(DVec3::Z),
        forward_axis: match layers.get("ForwardAxis").and_then(|axis| axis.word()).as_deref() {
            Some("Y") => 1,
            Some("Z") => 2,
            _ => 0,
        },
        boundaries: (boundaries[0] != boundaries[1]).then_some(boundaries),
        eases: layers.flag("bSmoothInterpRollScale").unwrap_or(false),
    }
}
