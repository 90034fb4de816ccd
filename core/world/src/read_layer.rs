//! Reads an `[[hlod_layer]]`.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::Deserialize;

use crate::any_case::AnyCase;
use crate::fields::{Coordinate, Fraction, NotNegative, Positive, written_table};
use crate::read_grid::{Dimensions, WrittenGrid, is_for_another_map, name};
use crate::report::Diagnostics;
use crate::{Budget, Channel, Layer, LayerType, RebuildPolicy, Result, Settings, TextureSizing};

pub const MAX_TEXELS: RangeInclusive<u64> = 1 << 12..=1 << 28;

written_table! {
    pub(crate) struct WrittenLayer needs ["name"] {
        /// What actors, other layers and the HLODs' labels call it.
        name: String = r#""Streets""#,
        /// The builder: instancing, mesh_merge, mesh_simplify, mesh_approximate or custom.
        r#type: AnyCase<LayerType> = r#""mesh_simplify""#,
        /// Metres. The side of a cell of the grid in which its HLODs stream.
        cell_size: Positive = "128",
        /// Metres. Its HLODs are loaded within this range, and beyond it the parent's take over.
        loading_range: Positive = "256",
        /// Where the cells of its grid start. By default, where those of the sources' grid do.
        origin: [Coordinate; 3] = "[0, 0, 0]",
        /// With 3 its cells are stacked in height too. By default, as in the sources' grid.
        dimensions: Dimensions = "2",
        /// With false its HLODs never unload, and it has no parent. Default true.
        spatially_loaded: bool = "true",
        /// Whether a dedicated server streams its HLODs too. Default false.
        on_server: bool = "false",
        /// The layer that stands for this one's HLODs from farther away.
        parent: String = r#""Districts""#,
        /// With false the source materials are kept, a draw each, and no atlas is baked. Default true.
        merge_materials: bool = "true",
        /// A cap for each HLOD that is simplified, which wins over error_pixels. Default none.
        max_triangles: NonZeroUsize = "15000",
        /// How far a simplified surface may stray, seen from where it takes over. Default 0.35.
        error_pixels: Positive = "0.35",
        /// Metres, for mesh_approximate. By default it follows from the distance.
        voxel_size: Positive = "0.5",
        /// With false, interiors and what lies under the ground are kept, as caves need. Default true.
        cull_hidden: bool = "true",
        /// With true, each HLOD gets a hierarchy of clusters, for less detail from farther away. Default false.
        clusters: bool = "true",
        /// The finest texels, across a pixel from where the HLOD takes over. Default 2.
        texels_per_pixel: Positive = "2",
        /// The finest texels by density, in place of texels_per_pixel.
        texels_per_metre: Positive = "16",
        /// The side of a fixed square atlas, from 32 to 8192, in place of a density and a limit.
        texture_size: u32 = "1024",
        /// The most in all of an HLOD's maps together. Texels grow until they fit. Default 4194304.
        max_texels: u64 = "4194304",
        /// The error in colour that is worth saving texels for. 0 keeps them all. Default 0.027.
        texture_error: Fraction = "0.027",
        /// Texels on each side of a chart, from 1 to 32. Small and coarse charts get fewer. Default 4.
        gutter: u32 = "4",
        /// Which maps may be written. The others become their mean. Default all.
        channels: Vec<AnyCase<Channel>> = r#"["base_color", "normal", "mrs", "emissive"]"#,
        /// Metres. Instancing drops instances whose longest side is shorter. Default 0.
        min_extent: NotNegative = "0",
        /// Square metres. Instancing drops instances whose box has no face this large. Default 0.
        min_area: NotNegative = "0",
        /// Cubic metres. Instancing drops instances with a smaller box. Default 0.
        min_volume: NotNegative = "0",
        /// Larger batches of instances are split into groups of neighbours. Default 4096.
        max_batch_instances: NonZeroUsize = "4096",
        /// What decides whether changed sources are baked: hash, image_compare or command. Default hash.
        rebuild_policy: AnyCase<PolicyName> = r#""hash""#,
        /// For image_compare: the mean change in colour from which it bakes. Default 0.001.
        rebuild_threshold: Fraction = "0.001",
        /// For the policy command: a program, with its arguments, that prints keep or rebuild.
        rebuild_command: Vec<String> = r#"["python3", "Tools/should_rebuild.py"]"#,
        /// What one HLOD may cost, and how wrong it may look. `wpd check` fails where it is exceeded.
        budget: WrittenBudget,
    }
}

written_table! {
    pub(crate) struct WrittenBudget {
        /// The most triangles.
        triangles: u64 = "20000",
        /// The most draw calls.
        draw_calls: u64 = "3",
        /// The most texture memory, uncompressed and with mips.
        texture_mib: NotNegative = "8",
        /// The most memory for vertices, indices and instances.
        mesh_mib: NotNegative = "2",
        /// The most measured error, from 0 to 1. Under 0.05 is hard to see, and 0.25 is plainly wrong.
        error: Fraction = "0.1",
        /// With true, bakes stay within the sizes, and get as light as the error allows. Default false.
        steer: bool = "true",
    }
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PolicyName {
    Hash,
    ImageCompare,
    Command,
}

pub(crate) fn read(written: WrittenLayer, base: &Settings, report: &mut Diagnostics) -> Result<Option<Layer>> {
    let rebuild_policy = policy(&written, report)?;
    let budget = written.budget.as_ref().map(budget).unwrap_or_default();
    let name = name(written.name.as_deref(), "hlod_layer", report)?;
    let has_grid = written.cell_size.and(written.loading_range).is_some() || written.spatially_loaded == Some(false);
    let is_whole = has_grid && written.r#type.is_some();
    if !is_whole && is_for_another_map(&name, base.layers.iter().map(|it| &*it.grid.name).collect(), report) {
        return Ok(None);
    }
    let base = base.layer(&name);
    let is_sized = written.cell_size.is_some() || written.loading_range.is_some();
    let spatially_loaded =
        written.spatially_loaded.unwrap_or(is_sized || base.is_none_or(|base| base.spatially_loaded));
    let endless = (!spatially_loaded).then_some(Positive(f64::INFINITY));
    let WrittenLayer { origin, dimensions, .. } = written;
    let cell_size = endless.or(written.cell_size);
    let loading_range = endless.or(written.loading_range);
    let grid = WrittenGrid { name: written.name, cell_size, loading_range, origin, dimensions };
    let grid = grid.read(name, base.map(|base| &base.grid), report)?;
    let inherited = base.and_then(|base| base.parent.clone()).filter(|_| spatially_loaded);
    let parent = written.parent.map(Arc::from).or(inherited).filter(|name| !name.is_empty());
    if parent.is_some() && !spatially_loaded {
        report.warn("spatially_loaded", format!("`{}` never unloads, so its `parent` is ignored", grid.name));
    }
    let no_type = || report.at("name", format!("`{}` needs a `type`", grid.name));
    let kind = written.r#type.map(|named| named.0).or(base.map(|base| base.kind)).ok_or_else(no_type)?;
    let defaults = Layer::new(grid, kind);
    let within = |field: &'static str, value: u64, range: RangeInclusive<u64>| {
        let outside = || report.at(field, format!("`{field}` must be from {} to {}", range.start(), range.end()));
        range.contains(&value).then_some(value).ok_or_else(outside)
    };
    let texture_sizing = match (written.texels_per_pixel, written.texels_per_metre, written.texture_size) {
        (None, None, None) => defaults.texture_sizing,
        (Some(texels), None, None) => TextureSizing::PerPixel(texels.0 as f32),
        (None, Some(texels), None) => TextureSizing::PerMetre(texels.0 as f32),
        (None, None, Some(side)) => TextureSizing::Fixed(within("texture_size", side.into(), 32..=8192)? as u32),
        (_, _, side) => {
            let field = if side.is_some() { "texture_size" } else { "texels_per_metre" };
            return Err(report.at(field, "give only one of `texels_per_pixel`, `texels_per_metre` and `texture_size`"));
        }
    };
    // A budget that steers takes the place of the default, and may be larger than it.
    let default_texels =
        if budget.steers && budget.texture_bytes.is_some() { *MAX_TEXELS.end() } else { defaults.max_texels };
    let layer = Layer {
        on_server: written.on_server.unwrap_or(defaults.on_server),
        parent: parent.filter(|_| spatially_loaded),
        merge_materials: written.merge_materials.unwrap_or(defaults.merge_materials),
        max_triangles: written.max_triangles.map(|cap| cap.get()),
        error_pixels: written.error_pixels.map_or(defaults.error_pixels, |pixels| pixels.0 as f32),
        voxel_size: written.voxel_size.map(|size| size.0 as f32),
        cull_hidden: written.cull_hidden.unwrap_or(defaults.cull_hidden),
        clusters: written.clusters.unwrap_or(defaults.clusters),
        texture_sizing,
        max_texels: within("max_texels", written.max_texels.unwrap_or(default_texels), MAX_TEXELS)?,
        texture_error: written.texture_error.map_or(defaults.texture_error, |error| error.0 as f32),
        gutter: within("gutter", written.gutter.unwrap_or(defaults.gutter).into(), 1..=32)? as u32,
        channels: written.channels.map_or(defaults.channels, |all| all.iter().map(|named| named.0).collect()),
        min_extent: written.min_extent.map_or(0.0, |size| size.0),
        min_area: written.min_area.map_or(0.0, |size| size.0),
        min_volume: written.min_volume.map_or(0.0, |size| size.0),
        max_batch_instances: written.max_batch_instances.map_or(defaults.max_batch_instances, NonZeroUsize::get),
        rebuild_policy,
        budget,
        ..defaults
    };
    if kind == LayerType::MeshApproximate && !layer.merge_materials {
        let message = format!("`{}` makes new surfaces, so it cannot keep the source materials", layer.name());
        report.warn("merge_materials", message);
    }
    if layer.clusters && (kind.instances() || !(layer.merge_materials || kind == LayerType::MeshApproximate)) {
        report.warn("clusters", format!("`{}` bakes no atlas, so its HLODs get no clusters", layer.name()));
    }
    let simplifies = matches!(kind, LayerType::MeshSimplify | LayerType::MeshApproximate);
    if budget.steers && !simplifies && !(kind == LayerType::MeshMerge && budget.texture_bytes.is_some()) {
        let message = format!("`{}` does not simplify, so its budget cannot steer it", layer.name());
        report.warn_at_path(&["budget".into(), "steer".into()], message);
    }
    Ok(Some(layer))
}

fn policy(written: &WrittenLayer, report: &mut Diagnostics) -> Result<RebuildPolicy> {
    let policy = match written.rebuild_policy.map_or(PolicyName::Hash, |named| named.0) {
        PolicyName::Hash => RebuildPolicy::Hash,
        PolicyName::ImageCompare => {
            RebuildPolicy::ImageCompare(written.rebuild_threshold.map_or(0.001, |share| share.0 as f32))
        }
        PolicyName::Command => {
            let cause = "this policy needs a `rebuild_command`: a program and its arguments";
            let words = written.rebuild_command.clone().filter(|words| !words.is_empty());
            RebuildPolicy::Command(words.ok_or_else(|| report.at("rebuild_policy", cause))?)
        }
    };
    if written.rebuild_policy.is_none() && (written.rebuild_threshold.is_some() || written.rebuild_command.is_some()) {
        let field = if written.rebuild_command.is_some() { "rebuild_command" } else { "rebuild_threshold" };
        report.warn(field, format!("`{field}` does nothing without a `rebuild_policy`"));
    }
    Ok(policy)
}

fn budget(written: &WrittenBudget) -> Budget {
    let bytes = |mebibytes: NotNegative| (mebibytes.0 * f64::from(1 << 20)) as u64;
    let WrittenBudget { triangles, draw_calls, texture_mib, mesh_mib, error, steer } = *written;
    let texture_bytes = texture_mib.map(bytes);
    let mesh_bytes = mesh_mib.map(bytes);
    let error = error.map(|error| error.0 as f32);
    Budget { triangles, draw_calls, texture_bytes, mesh_bytes, error, steers: steer.unwrap_or(false) }
}
