//! Says which of a layer's settings to change, and to what, so that an HLOD meets a limit.
//!
//! Values for a size are sure to meet it or nearly so. Values for an error are estimates, since only a bake can tell.

use serde::{Deserialize, Serialize};
use wpd_bake::{Analysis, Builder, Cost, TextureSize};
use wpd_world::{Layer, MAX_TEXELS};

use crate::builder::{builder_of, max_texels_of, max_triangles_of, steering_budget, texture_options_of};

const MEBIBYTE: f64 = 1_048_576.0;
/// The error falls about as this root of the triangles.
const TRIANGLE_EXPONENT: i32 = 3;
/// A merged mesh seldom takes more.
const MOST_BYTES_A_TRIANGLE: f64 = 140.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    Triangles,
    DrawCalls,
    TextureBytes,
    MeshBytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// It is a setting of the HLOD's layer.
    pub setting: String,
    /// It is as `world.toml` would have it.
    pub value: String,
}

impl Advice {
    fn new(setting: &str, value: impl ToString) -> Self {
        Self { setting: setting.into(), value: value.to_string() }
    }

    fn when(is_due: bool, setting: &str, value: impl ToString) -> Option<Self> {
        is_due.then(|| Self::new(setting, value))
    }

    /// It gives text such as ``in the layer `Near`, set max_triangles = 9000 and gutter = 2``.
    pub fn sentence(all: &[Self], layer: &str) -> String {
        let lines: Vec<String> = all.iter().map(|it| format!("{} = {}", it.setting, it.value)).collect();
        format!("in the layer `{layer}`, set {}", lines.join(" and "))
    }
}

/// It keeps two digits.
fn rounded(value: f64, round: fn(f64) -> f64) -> u64 {
    let unit = 10f64.powi((value.max(10.0) as u64).ilog10() as i32 - 1);
    (round(value / unit) * unit).max(1.0) as u64
}

fn mebibytes_above(bytes: u64) -> f64 {
    (bytes as f64 / MEBIBYTE * 100.0).ceil() / 100.0
}

/// It is for the mesh once that is cut down to `limit` bytes. A coarser mesh has smaller charts, and so shares fewer vertices.
fn bytes_a_triangle(cost: Cost, limit: u64) -> f64 {
    let now = 1.08 * cost.mesh_bytes as f64 / cost.triangles.max(1) as f64;
    let growth = (cost.mesh_bytes as f64 / limit.max(1) as f64).powf(1.0 / 6.0);
    (now * growth).min(MOST_BYTES_A_TRIANGLE).max(now)
}

/// It is for a result of this cost. Where no setting can meet the limit, it is the budget that must give.
pub(crate) fn for_size(measure: Measure, cost: Cost, limit: u64, layer: &Layer, has_landscape: bool) -> Vec<Advice> {
    let builder = builder_of(layer);
    let is_instancing = matches!(builder, Builder::Instancing(_));
    let to_simplify = Advice::when(!builder.simplifies(), "type", "\"mesh_simplify\"");
    let mut to_atlas = Vec::new();
    if !builder.bakes_materials() {
        to_atlas.extend(Advice::when(is_instancing, "type", "\"mesh_simplify\""));
        to_atlas.extend(Advice::when(!layer.merge_materials, "merge_materials", true));
    }
    let capped = |cap: u64, otherwise: Advice| match max_triangles_of(layer).filter(|_| builder.simplifies()) {
        Some(known) if known as u64 <= cap => vec![otherwise],
        _ => to_simplify.iter().cloned().chain([Advice::new("max_triangles", cap.max(1))]).collect(),
    };
    match measure {
        Measure::Triangles => capped(limit.max(1), Advice::new("budget.triangles", cost.triangles)),
        Measure::MeshBytes => {
            // Instances share their vertices, so their bytes say nothing of a merged mesh's.
            let each = if is_instancing { MOST_BYTES_A_TRIANGLE } else { bytes_a_triangle(cost, limit) };
            let triangles = rounded(limit as f64 / each, f64::floor);
            capped(triangles, Advice::new("budget.mesh_mib", mebibytes_above(cost.mesh_bytes)))
        }
        Measure::DrawCalls if to_atlas.is_empty() => vec![Advice::new("budget.draw_calls", cost.draw_calls)],
        Measure::DrawCalls => to_atlas,
        Measure::TextureBytes => {
            let texels = Cost::texels_in(limit);
            let is_fixed = matches!(texture_options_of(layer).size, TextureSize::Fixed(_));
            let side = ((texels * 2 / 5).isqrt() / 32 * 32).min(8192);
            let is_limit_missed = !is_fixed && to_atlas.is_empty() && max_texels_of(layer) <= texels;
            if texels < *MAX_TEXELS.start() || is_limit_missed {
                return vec![Advice::new("budget.texture_mib", mebibytes_above(cost.texture_bytes()))];
            }
            let max_texels = texels.min(*MAX_TEXELS.end());
            let size = if is_fixed { Advice::new("texture_size", side) } else { Advice::new("max_texels", max_texels) };
            // Landscape has an atlas under every builder.
            let is_from_atlas = has_landscape && cost.texels <= max_texels_of(layer) && cost.draw_calls == 1;
            to_atlas.into_iter().filter(|_| !is_from_atlas).chain([size]).collect()
        }
    }
}

/// Those that should bring `error` down to `limit`: first the limits that held the bake back, and otherwise its tolerances.
pub(crate) fn for_error(error: f32, limit: f32, cost: Cost, analysis: &Analysis, layer: &Layer) -> Vec<Advice> {
    let builder = builder_of(layer);
    let budget = steering_budget(layer);
    let size = texture_options_of(layer).size;
    let is_below = |cap: Option<u64>, wanted: u64| cap.is_some_and(|cap| cap < wanted);
    let mut advice = Vec::new();
    if let Some(wanted) = analysis.wanted_triangles {
        let growth = f64::from(error / limit.max(1e-3)).powi(TRIANGLE_EXPONENT).max(2.0);
        let known = max_triangles_of(layer).map_or(cost.triangles, |cap| cap as u64);
        let triangles = rounded((cost.triangles.max(known) as f64 * growth).min(wanted as f64), f64::ceil);
        let bytes = cost.mesh_bytes * triangles / cost.triangles.max(1);
        let own_cap = layer.max_triangles.map(|cap| cap as u64);
        advice.extend(Advice::when(is_below(own_cap, triangles), "max_triangles", triangles));
        advice.extend(Advice::when(is_below(budget.triangles, triangles), "budget.triangles", triangles));
        advice.extend(Advice::when(is_below(budget.mesh_bytes, bytes), "budget.mesh_mib", mebibytes_above(bytes)));
    }
    if let Some(wanted) = analysis.wanted_texels.filter(|_| !matches!(size, TextureSize::Fixed(_))) {
        let texels = rounded(wanted as f64, f64::ceil).min(*MAX_TEXELS.end());
        let bytes = Cost { texels, ..cost }.texture_bytes();
        let mebibytes = mebibytes_above(bytes);
        advice.extend(Advice::when(layer.max_texels < texels, "max_texels", texels));
        advice.extend(Advice::when(is_below(budget.texture_bytes, bytes), "budget.texture_mib", mebibytes));
    }
    let usual = Layer::new(layer.grid.clone(), layer.kind);
    if let Builder::Instancing(minimum) = builder {
        let sizes = [("min_extent", minimum.extent), ("min_area", minimum.area), ("min_volume", minimum.volume)];
        advice.extend(sizes.into_iter().filter(|(_, size)| *size > 0.0).map(|(setting, _)| Advice::new(setting, 0)));
    }
    if builder.simplifies() && layer.error_pixels > usual.error_pixels {
        advice.push(Advice::new("error_pixels", usual.error_pixels));
    }
    if builder.bakes_materials() {
        let lacks_channel = usual.channels.iter().any(|it| !layer.channels.contains(it));
        advice.extend(Advice::when(layer.texture_error > usual.texture_error, "texture_error", usual.texture_error));
        advice.extend(Advice::when(lacks_channel, "channels", r#"["base_color", "normal", "mrs", "emissive"]"#));
        advice.extend(match size {
            TextureSize::PerPixel(texels) => Advice::when(texels < 2.0, "texels_per_pixel", 2),
            TextureSize::PerMetre(texels) => Some(Advice::new("texels_per_metre", 2.0 * texels)),
            TextureSize::Fixed(side) => (side <= 4096).then(|| Advice::new("texture_size", 2 * side)),
        });
    }
    if advice.is_empty() {
        advice.extend(Advice::when(builder.simplifies() && layer.error_pixels > 0.1, "error_pixels", 0.1));
        advice.extend(Advice::when(builder.bakes_materials() && layer.texture_error > 0.0, "texture_error", 0));
    }
    if advice.is_empty() && (builder.simplifies() || builder.bakes_materials()) {
        advice.push(Advice::new("type", "\"instancing\""));
    }
    advice
}

/// It is for an error from the layer's children, from LODs or from custom proxies, which none of its own settings can lower.
pub(crate) fn accepting(error: f32) -> Advice {
    Advice::new("budget.error", (error * 100.0).ceil() / 100.0)
}
