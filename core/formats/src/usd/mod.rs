//! A USD stage, composed by the `openusd` crate, as it renders at its first frame.

mod binding;
mod material;
mod mesh;
mod packages;
mod paths;
pub(crate) mod probe;
mod resolver;
mod shapes;
mod values;
mod walk;

use std::sync::mpsc;
use std::thread;

use glam::{DAffine3, DMat3, DVec3};
use openusd::pcp::Error;
use openusd::usd::Stage;
use wpd_scene::{Outline, ReadError};

use crate::model_file::{ModelFile, Result, extension_of, invalid};
use packages::UsdzArchives;
use resolver::{LayerRequest, LayerResolver, anchored};
use values::damaged;

/// Composition recurses through references and the tree of prims. Only the pages that it touches take memory.
const STACK_BYTES: usize = 256 << 20;

pub(crate) fn read(file: ModelFile) -> Result<Outline> {
    let packages = UsdzArchives::new(file);
    let file = ModelFile { files: &packages, ..file };
    // A stage owns its resolver, which therefore cannot borrow the files. It asks this thread for them.
    let (requests, asked) = mpsc::channel::<LayerRequest>();
    thread::scope(|scope| {
        let compose = move || read_stage(file, LayerResolver::new(requests));
        let composer = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compose).map_err(damaged)?;
        asked.into_iter().for_each(|request| request.answer(file));
        composer.join().unwrap_or_else(|_| invalid("it is damaged: the USD reader gave up"))
    })
}

fn read_stage(file: ModelFile, resolver: LayerResolver) -> Result<Outline> {
    let refusal = resolver.refusal.clone();
    let stage = Stage::builder().resolver(resolver).open(file.name);
    refusal.take().map_or(Ok(()), Err)?;
    let stage = stage.map_err(|error| damaged(format!("{error:#}{}", place_of_error(file, file.name))))?;
    let outline = walk::outline_of(&stage, to_metres_with_y_up(&stage)?, file);
    // Prims are composed only as they are visited.
    refusal.take().map_or(Ok(()), Err)?;
    let draws_nothing = !outline.as_ref().is_ok_and(|outline| !outline.meshes.is_empty());
    let errors = stage.composition_errors().into_iter();
    let warnings = errors.map(|error| as_warning(error, draws_nothing, file)).collect::<Result<Vec<_>>>()?;
    let mut outline = outline?;
    outline.warnings.extend(warnings);
    Ok(outline)
}

fn to_metres_with_y_up(stage: &Stage) -> Result<DAffine3> {
    let metadata = |name: &str| stage.stage_metadata(name).map_err(damaged);
    let metres: f64 = metadata("metersPerUnit")?.map_or(Ok(0.01), |value| value.cast()).map_err(damaged)?;
    if !(1e-12..=1e12).contains(&metres) {
        return invalid(format!("its metersPerUnit is {metres}, which is no length"));
    }
    let is_z_up = metadata("upAxis")?.and_then(|value| value.cast::<String>().ok()).is_some_and(|axis| axis == "Z");
    let axes = if is_z_up { DMat3::from_cols(DVec3::X, DVec3::NEG_Z, DVec3::Y) } else { DMat3::IDENTITY };
    Ok(DAffine3::from_mat3(axes * metres))
}

/// Stages often name layers that were not delivered with them, and USD's own tools then draw the rest. A broken layer
/// may be half saved, so that is an error.
fn as_warning(error: Error, draws_nothing: bool, file: ModelFile) -> Result<String> {
    let (uri, damage) = match &error {
        // These two have been anchored already.
        Error::UnresolvedLayer { asset_path, .. } => (anchored(asset_path, ""), None),
        Error::MalformedLayer { asset_path, reason, .. } => (anchored(asset_path, ""), Some(reason)),
        Error::UnresolvedSublayer { asset_path, introduced_by } => (anchored(asset_path, introduced_by), None),
        Error::MalformedSublayer { asset_path, introduced_by, reason } => {
            (anchored(asset_path, introduced_by), Some(reason))
        }
        Error::ArcCycle(_) | Error::SublayerCycle { .. } => return invalid(format!("it contains itself: {error}")),
        _ if draws_nothing => return invalid(error.to_string()),
        _ => return Ok(error.to_string()),
    };
    let cause = match damage {
        _ if extension_of(&uri) == "mtlx" => return Ok(format!("its MaterialX file {uri} is left out")),
        None if !draws_nothing => return Ok(format!("its layer {uri} is missing, and is left out")),
        None => "the layer is missing".into(),
        Some(reason) => format!("the layer cannot be read: {reason}{}", place_of_error(file, &uri)),
    };
    Err(ReadError::Referenced { uri, cause })
}

/// The stage keeps no line with an error, so a layer of text is parsed again for it.
fn place_of_error(file: ModelFile, uri: &str) -> String {
    let bytes = file.files.read(uri).unwrap_or_default();
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let mut parser = openusd::usda::parser::Parser::new(&text);
    let place = (text.starts_with("#usda") && parser.parse().is_err()).then(|| parser.last_error_highlight());
    place.flatten().map_or(String::new(), |place| format!(", at line {}", place.line))
}
