//! Finds a file that a model names by a path from its artist's own machine.

use std::io::ErrorKind;

use wpd_scene::ReadError;

use crate::model_file::{ModelFile, Result};

/// So many of the path's last folders are tried, as in `Textures/Wood/oak.png`.
const KEPT_FOLDERS: usize = 3;
const USUAL_FOLDERS: [&str; 8] =
    ["textures", "texture", "tex", "maps", "images", "materials", "../textures", "../materials"];

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The path as it is written comes first, then its ends from the model's folder and the one above, then its name alone.
fn candidates(model: ModelFile, written: &str) -> Vec<String> {
    let written = written.trim().trim_matches('"').replace('\\', "/");
    let parts: Vec<&str> = written.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
    let ends = (parts.len().saturating_sub(KEPT_FOLDERS + 1)..parts.len()).map(|first| parts[first..].join("/"));
    let name = file_name(&written);
    // A path on the network is never tried, since that may hang.
    let mut paths = Vec::from_iter((!written.starts_with("//")).then(|| written.clone()));
    paths.extend(ends.clone());
    paths.push(format!("{}.fbm/{name}", model.stem()));
    paths.extend(USUAL_FOLDERS.map(|folder| format!("{folder}/{name}")));
    paths.extend(ends.map(|end| format!("../{end}")));
    paths.dedup();
    paths
}

/// Returns where it was found, and its bytes.
pub(crate) fn find(model: ModelFile, written: &str) -> Result<Option<(String, Vec<u8>)>> {
    if file_name(written).trim().is_empty() {
        return Ok(None);
    }
    for path in candidates(model, written) {
        match model.files.read(&path) {
            Ok(bytes) => return Ok(Some((path, bytes))),
            Err(error) if is_absent(error.kind()) => {}
            Err(error) => return Err(ReadError::Referenced { uri: path, cause: error.to_string() }),
        }
    }
    Ok(None)
}

pub(crate) fn is_absent(kind: ErrorKind) -> bool {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    matches!(kind, NotFound | NotADirectory | InvalidInput | InvalidFilename)
}
