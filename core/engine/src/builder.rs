//! Leads from a layer's settings to the builder that they ask for.

use wpd_bake::{
    BakeGoal, Builder, Channels, Cost, FOCAL_PIXELS, LandscapeOptions, MinimumSize, Reduction, TextureOptions,
    TextureSize,
};
use wpd_world::{Budget, Channel, Layer, LayerType, MAX_TEXELS, Settings, TextureSizing};

/// What the sources, at any depth, make a recipe depend on whatever its builder.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Needs {
    pub(crate) distance: bool,
    pub(crate) landscape_options: bool,
    pub(crate) batch_size: bool,
}

/// What bakes aim for: nothing, unless the layer's budget steers.
pub(crate) fn steering_budget(layer: &Layer) -> Budget {
    if layer.budget.steers { layer.budget } else { Budget::default() }
}

pub(crate) fn max_triangles_of(layer: &Layer) -> Option<usize> {
    let budget = steering_budget(layer).triangles.map(|triangles| (triangles as usize).max(1));
    layer.max_triangles.into_iter().chain(budget).min()
}

pub(crate) fn max_texels_of(layer: &Layer) -> u64 {
    let budget = steering_budget(layer).texture_bytes.map_or(u64::MAX, Cost::texels_in);
    layer.max_texels.min(budget.max(*MAX_TEXELS.start()))
}

pub(crate) fn target_of(layer: &Layer) -> Option<BakeGoal> {
    let Budget { error, mesh_bytes, .. } = steering_budget(layer);
    (builder_of(layer).simplifies() && (error.is_some() || mesh_bytes.is_some()))
        .then_some(BakeGoal { error, mesh_bytes })
}

pub(crate) fn texture_options_of(layer: &Layer) -> TextureOptions {
    let has = |channel| layer.channels.contains(&channel);
    let size = match layer.texture_sizing {
        TextureSizing::PerPixel(texels) => TextureSize::PerPixel(texels),
        TextureSizing::PerMetre(texels) => TextureSize::PerMetre(texels),
        TextureSizing::Fixed(side) => TextureSize::Fixed(side),
    };
    TextureOptions {
        size,
        max_texels: if matches!(size, TextureSize::Fixed(_)) { 0 } else { max_texels_of(layer) },
        gutter: layer.gutter,
        tolerance: if matches!(size, TextureSize::Fixed(_)) { 0.0 } else { layer.texture_error },
        channels: Channels {
            base_color: has(Channel::BaseColor),
            normal: has(Channel::Normal),
            packed: has(Channel::Mrs),
            emissive: has(Channel::Emissive),
        },
    }
}

pub(crate) fn landscape_options_of(layer: &Layer, next_error: Option<f32>) -> LandscapeOptions {
    let max_triangles = max_triangles_of(layer).filter(|_| builder_of(layer).simplifies());
    let textures = texture_options_of(layer);
    LandscapeOptions { error_pixels: layer.error_pixels, max_triangles, next_error, textures }
}

/// Metres that a layer's landscape may stray, if it takes over at `distance`.
pub(crate) fn landscape_error(layer: &Layer, distance: f64) -> f32 {
    layer.error_pixels * (distance as f32 / FOCAL_PIXELS)
}

/// It is that of the layer's parent. None if that takes this layer's proxies as they are.
pub(crate) fn next_landscape_error(layer: &Layer, settings: &Settings) -> Option<f32> {
    let parent = settings.layer(layer.parent.as_ref()?)?;
    let meshes_again = builder_of(parent).simplifies() || !builder_of(layer).simplifies();
    meshes_again.then(|| landscape_error(parent, layer.grid.loading_range))
}

pub(crate) fn has_clusters(layer: &Layer) -> bool {
    layer.clusters && builder_of(layer).bakes_materials()
}

pub(crate) fn builder_of(layer: &Layer) -> Builder {
    let textures = texture_options_of(layer);
    let atlas = layer.merge_materials.then_some(textures);
    let Layer { error_pixels, voxel_size, cull_hidden, .. } = *layer;
    let reduction = Reduction { error_pixels, max_triangles: max_triangles_of(layer), voxel_size: None, cull_hidden };
    let simplification = Reduction { cull_hidden: cull_hidden || atlas.is_none(), ..reduction };
    let minimum = MinimumSize { extent: layer.min_extent, area: layer.min_area, volume: layer.min_volume };
    match layer.kind {
        LayerType::Instancing => Builder::Instancing(minimum),
        LayerType::Custom => Builder::Instancing(MinimumSize::default()),
        LayerType::MeshMerge => Builder::Merge(atlas),
        LayerType::MeshSimplify => Builder::Simplify(simplification, atlas),
        LayerType::MeshApproximate => Builder::Approximate(Reduction { voxel_size, ..reduction }, textures),
    }
}

/// It is as `world.toml` spells it.
pub(crate) fn type_name(kind: LayerType) -> String {
    serde_json::json!(kind).as_str().expect("a type is written as its name").into()
}

/// The settings that the layer's builder heeds, by their names in `world.toml`.
pub(crate) fn heeded_settings(layer: &Layer, needs: Needs) -> Vec<(&'static str, String)> {
    let mut heeded = vec![("type", type_name(layer.kind))];
    let has_landscape = needs.landscape_options;
    let has_batches = needs.batch_size || matches!(builder_of(layer), Builder::Instancing(_));
    heeded.extend(has_batches.then(|| ("max_batch_instances", layer.max_batch_instances.to_string())));
    let (reduction, textures) = match builder_of(layer) {
        Builder::Instancing(MinimumSize { extent, area, volume }) => {
            let sizes = [("min_extent", extent), ("min_area", area), ("min_volume", volume)];
            heeded.extend(sizes.map(|(name, size)| (name, size.to_string())));
            (None, None)
        }
        Builder::Merge(textures) => (None, textures),
        Builder::Simplify(reduction, textures) => (Some(reduction), textures),
        Builder::Approximate(reduction, textures) => (Some(reduction), Some(textures)),
    };
    heeded.push(("merge_materials", textures.is_some().to_string()));
    heeded.extend(textures.is_some().then(|| ("clusters", layer.clusters.to_string())));
    heeded.extend((has_landscape || reduction.is_some()).then(|| ("error_pixels", layer.error_pixels.to_string())));
    let textures = textures.or(has_landscape.then(|| texture_options_of(layer)));
    if let Some(Reduction { max_triangles, voxel_size, .. }) = reduction {
        heeded.push(("max_triangles", max_triangles.map_or("none".into(), |cap| cap.to_string())));
        heeded.extend(textures.is_some().then(|| ("cull_hidden", layer.cull_hidden.to_string())));
        let BakeGoal { error, mesh_bytes } = target_of(layer).unwrap_or(BakeGoal { error: None, mesh_bytes: None });
        heeded.push(("budget.error", error.map_or("none".into(), |error| error.to_string())));
        let mebibytes = mesh_bytes.map(|bytes| bytes as f32 / 1_048_576.0);
        heeded.push(("budget.mesh_mib", mebibytes.map_or("none".into(), |size| size.to_string())));
        heeded.push(("voxel_size", voxel_size.map_or("automatic".into(), |size| size.to_string())));
    }
    if let Some(TextureOptions { size, max_texels, gutter, .. }) = textures {
        let size = match size {
            TextureSize::PerPixel(texels) => format!("{texels} texels a pixel"),
            TextureSize::PerMetre(texels) => format!("{texels} texels a metre"),
            TextureSize::Fixed(side) => side.to_string(),
        };
        heeded.extend([("texture_size", size), ("max_texels", max_texels.to_string()), ("gutter", gutter.to_string())]);
        heeded.push(("texture_error", layer.texture_error.to_string()));
        heeded.push(("channels", format!("{:?}", layer.channels)));
    }
    heeded
}
