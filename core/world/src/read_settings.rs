//! Reads `world.toml`.

use std::sync::Arc;

use crate::fields::{NotNegative, Positive, Report, written_table};
use crate::{
    Channel, DataLayer, Diagnostic, Grid, Layer, LayerType, Reading, Settings, TextureSizing, did_you_mean, text,
};

const FORMAT: u32 = 1;

written_table! {
    struct WrittenSettings {
        format: u32,
        name: String,
        runtime_hash: String,
        default_hlod_layer: String,
        grid: Vec<WrittenGrid>,
        hlod_layer: Vec<WrittenLayer>,
        data_layer: Vec<WrittenDataLayer>,
    }
}

written_table! {
    struct WrittenGrid { name: String, cell_size: Positive, loading_range: Positive }
}

written_table! {
    struct WrittenDataLayer { name: String, runtime: bool }
}

written_table! {
    struct WrittenLayer {
        name: String,
        r#type: LayerType,
        cell_size: Positive,
        loading_range: Positive,
        parent: String,
        merge_materials: bool,
        max_triangles: std::num::NonZeroUsize,
        error_pixels: Positive,
        voxel_size: Positive,
        texels_per_pixel: Positive,
        texels_per_metre: Positive,
        texture_size: u32,
        max_texels: u64,
        gutter: u32,
        channels: Vec<Channel>,
        min_extent: NotNegative,
        min_area: NotNegative,
        min_volume: NotNegative,
    }
}

pub fn read_settings(bytes: &[u8]) -> Reading<Settings> {
    let text = text::decode(bytes)?;
    let written: WrittenSettings = toml::from_str(&text)
        .map_err(|error| Diagnostic::at_offset(&text, error.span().map_or(0, |span| span.start), error.message()))?;
    let mut report = Report { text: &text, warnings: Vec::new() };
    if let Some(format) = written.format.filter(|&format| format != FORMAT) {
        return Err(report.at("format", format!("it has format {format}, and this version of wpd reads {FORMAT}")));
    }
    if let Some(hash) = written.runtime_hash.as_ref().filter(|hash| *hash != "hash_set") {
        return Err(report.at("runtime_hash", format!("this version of wpd places by `hash_set` only, not `{hash}`")));
    }
    written.warn_of_unknown(&mut report);

    let defaults = Settings::default();
    let grids = written.grid.into_iter().flatten().map(|written| grid(written, &mut report));
    let grids: Vec<Grid> = grids.collect::<Result<_, _>>()?;
    let layers = written.hlod_layer.into_iter().flatten().map(|written| layer(written, &mut report));
    let layers: Vec<Layer> = layers.collect::<Result<_, _>>()?;
    let data_layers = written.data_layer.into_iter().flatten().map(|written| {
        written.warn_of_unknown(&mut report);
        Ok(DataLayer { name: name(written.name, "data_layer", &report)?, runtime: written.runtime.unwrap_or(true) })
    });
    let settings = Settings {
        name: written.name.unwrap_or(defaults.name),
        default_hlod_layer: written.default_hlod_layer.filter(|name| !name.is_empty()).map(Arc::from),
        grids: if grids.is_empty() { defaults.grids } else { grids },
        layers,
        data_layers: data_layers.collect::<Result<_, _>>()?,
    };
    check_names(&settings, &report)?;
    if settings.default_hlod_layer.is_none() && !settings.layers.is_empty() {
        report.warn("hlod_layer", "there is no `default_hlod_layer`, so only actors that name a layer get HLODs");
    }
    Ok((settings, report.warnings))
}

fn name(written: Option<String>, table: &str, report: &Report) -> Result<Arc<str>, Diagnostic> {
    match written.filter(|name| !name.is_empty()) {
        None => Err(report.at(table, format!("each `[[{table}]]` needs a `name`"))),
        Some(name) if name.contains(['/', '\\', ':']) => {
            Err(report.at(&name, format!("the name `{name}` has a slash or colon")))
        }
        Some(name) => Ok(name.into()),
    }
}

fn sized(
    name: Arc<str>,
    cell_size: Option<Positive>,
    range: Option<Positive>,
    report: &Report,
) -> Result<Grid, Diagnostic> {
    let required = |value: Option<Positive>, field: &str| {
        value
            .map(|value| value.0)
            .ok_or_else(|| report.at(&format!("name = \"{name}\""), format!("`{name}` needs a `{field}`")))
    };
    Ok(Grid { cell_size: required(cell_size, "cell_size")?, loading_range: required(range, "loading_range")?, name })
}

fn grid(written: WrittenGrid, report: &mut Report) -> Result<Grid, Diagnostic> {
    written.warn_of_unknown(report);
    sized(name(written.name, "grid", report)?, written.cell_size, written.loading_range, report)
}

fn layer(written: WrittenLayer, report: &mut Report) -> Result<Layer, Diagnostic> {
    written.warn_of_unknown(report);
    let grid = sized(name(written.name, "hlod_layer", report)?, written.cell_size, written.loading_range, report)?;
    let no_type = || report.at(&format!("name = \"{}\"", grid.name), format!("`{}` needs a `type`", grid.name));
    let kind = written.r#type.ok_or_else(no_type)?;
    let within = |field: &str, value: u64, range: std::ops::RangeInclusive<u64>| {
        let outside = || report.at(field, format!("`{field}` must be from {} to {}", range.start(), range.end()));
        range.contains(&value).then_some(value).ok_or_else(outside)
    };
    let texture_sizing = match (written.texels_per_pixel, written.texels_per_metre, written.texture_size) {
        (per_pixel, None, None) => TextureSizing::PerPixel(per_pixel.map_or(2.0, |texels| texels.0 as f32)),
        (None, Some(texels), None) => TextureSizing::PerMetre(texels.0 as f32),
        (None, None, Some(side)) => TextureSizing::Fixed(within("texture_size", side.into(), 32..=8192)? as u32),
        (_, _, side) => {
            let field = if side.is_some() { "texture_size" } else { "texels_per_metre" };
            return Err(report.at(field, "give only one of `texels_per_pixel`, `texels_per_metre` and `texture_size`"));
        }
    };
    let layer = Layer {
        kind,
        parent: written.parent.filter(|name| !name.is_empty()).map(Arc::from),
        merge_materials: written.merge_materials.unwrap_or(true),
        max_triangles: written.max_triangles.map(|cap| cap.get()),
        error_pixels: written.error_pixels.map_or(0.35, |pixels| pixels.0 as f32),
        voxel_size: written.voxel_size.map(|size| size.0 as f32),
        texture_sizing,
        max_texels: within("max_texels", written.max_texels.unwrap_or(4 << 20), 1 << 12..=1 << 28)?,
        gutter: within("gutter", written.gutter.unwrap_or(4).into(), 1..=32)? as u32,
        channels: written.channels.unwrap_or(vec![
            Channel::BaseColor,
            Channel::Normal,
            Channel::Mrs,
            Channel::Emissive,
        ]),
        min_extent: written.min_extent.map_or(0.0, |size| size.0),
        min_area: written.min_area.map_or(0.0, |size| size.0),
        min_volume: written.min_volume.map_or(0.0, |size| size.0),
        grid,
    };
    if kind == LayerType::MeshApproximate && !layer.merge_materials {
        report.warn(
            "merge_materials",
            format!("`{}` makes new surfaces, so it cannot keep the source materials", layer.name()),
        );
    }
    Ok(layer)
}

fn check_names(settings: &Settings, report: &Report) -> Result<(), Diagnostic> {
    let layers: Vec<&str> = settings.layers.iter().map(|layer| &**layer.name()).collect();
    let grids = settings.grids.iter().map(|grid| &*grid.name).collect();
    let data_layers = settings.data_layers.iter().map(|layer| &*layer.name).collect();
    for (table, names) in [("hlod_layer", &layers), ("grid", &grids), ("data_layer", &data_layers)] {
        if let Some((_, name)) = names.iter().enumerate().find(|&(index, name)| names[..index].contains(name)) {
            return Err(report.at(&format!("name = \"{name}\""), format!("two of `[[{table}]]` are called `{name}`")));
        }
    }
    let mut named = settings
        .layers
        .iter()
        .filter_map(|layer| layer.parent.as_deref())
        .chain(settings.default_hlod_layer.as_deref());
    if let Some(unknown) = named.find(|name| !layers.contains(name)) {
        return Err(report.at(unknown, format!("no HLOD layer is called `{unknown}`{}", did_you_mean(unknown, layers))));
    }
    for &first in &layers {
        let chain: Vec<&str> =
            settings.chain(Some(first)).take(layers.len() + 1).map(|layer| &**layer.name()).collect();
        if let Some(back) = chain[1..].iter().position(|&name| name == first) {
            let cycle = chain[..back + 2].join(" → ");
            return Err(
                report.at(&format!("parent = \"{first}\""), format!("the layers' parents form a cycle: {cycle}"))
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORLD: &str = r#"format = 1
default_hlod_layer = "Near"
[[hlod_layer]]
name = "Near"
type = "mesh_simplify"
cell_size = 128
loading_range = 256
parent = "Far"
[[hlod_layer]]
name = "Far"
type = "instancing"
cell_size = 256
loading_range = 512.5
"#;

    #[test]
    fn layers_chain_through_their_parents() {
        let (settings, warnings) = read_settings(WORLD.as_bytes()).unwrap();
        let ranges: Vec<f64> = settings.chain(Some("Near")).map(|layer| layer.grid.loading_range).collect();
        assert_eq!((ranges, warnings), (vec![256.0, 512.5], vec![]));
    }

    #[test]
    fn an_error_gives_its_line_and_cause() {
        for (text, line, cause) in [
            (WORLD.replace("= 128", "= -128"), 6, "not a positive number"),
            (WORLD.replace("= 128", "= nan"), 6, "not a positive number"),
            (WORLD.replace("mesh_simplify", "simplify"), 5, "`mesh_simplify`"),
            (WORLD.replace("parent = \"Far\"", "parent = \"Fra\""), 8, "`Far`"),
            (WORLD.replace("format = 1", "format = 2"), 1, "format 2"),
            (WORLD.replace("cell_size = 256\n", ""), 10, "needs a `cell_size`"),
            (format!("{WORLD}parent = \"Near\""), 14, "Near → Far → Near"),
            (format!("{WORLD}texture_size = 512\ntexels_per_metre = 4"), 14, "only one of"),
        ] {
            let error = read_settings(text.as_bytes()).unwrap_err();
            assert!(error.line == Some(line) && error.message.contains(cause), "{error:?} should say {cause}");
        }
    }

    #[test]
    fn an_unknown_field_is_a_warning_with_the_nearest_name() {
        let warnings = read_settings(format!("{WORLD}max_triangle = 5").as_bytes()).unwrap().1;
        let message = "unknown field `max_triangle`; did you mean `max_triangles`?".into();
        assert_eq!(warnings, [Diagnostic { line: Some(14), message }]);
    }
}
