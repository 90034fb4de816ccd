//! Has ufbx parse a file. It opens no other itself.

use std::collections::BTreeSet;

use ufbx::{ErrorType, FileFormat, LoadOpts, SceneRoot};
use wpd_scene::limits::MAX_DECOMPRESSED_BYTES;
use wpd_scene::{ReadError, is_conventional_name, is_lfs_pointer};

use crate::model_file::{ModelFile, Result, invalid};
use crate::nearby;

/// It holds for what ufbx needs while it parses, and again for its result.
const MAX_MEMORY: u64 = 4 * MAX_DECOMPRESSED_BYTES;
const MAX_DEPTH: u32 = 1024;

fn options<'a>(file_format: FileFormat) -> LoadOpts<'a> {
    let limited = || ufbx::AllocatorOpts { memory_limit: MAX_MEMORY as usize, ..Default::default() };
    LoadOpts {
        file_format,
        temp_allocator: limited(),
        result_allocator: limited(),
        node_depth_limit: MAX_DEPTH,
        index_error_handling: ufbx::IndexErrorHandling::NoIndex,
        ignore_animation: true,
        evaluate_skinning: true,
        use_blender_pbr_material: true,
        ..LoadOpts::default()
    }
}

fn refusal(error: ufbx::Error, format: &str) -> ReadError {
    ReadError::Invalid(match error.type_ {
        ErrorType::TruncatedFile => "the file is cut short".into(),
        ErrorType::MemoryLimit => format!("reading it takes more than the limit of {} GiB", MAX_MEMORY >> 30),
        ErrorType::NodeDepthLimit => format!("its nodes nest deeper than the limit of {MAX_DEPTH}"),
        ErrorType::Unknown => format!("it is damaged, or is not an {format} file"),
        _ => format!("it cannot be read as {format}: {}", format!("{} {}", error.description, error.info()).trim()),
    })
}

pub(super) fn fbx(file: ModelFile) -> Result<SceneRoot> {
    let is_text = !file.bytes.starts_with(b"Kaydara FBX Binary");
    let text = is_text.then(|| encoding_rs::UTF_8.decode(file.bytes).0);
    let options = LoadOpts {
        target_axes: ufbx::CoordinateAxes::right_handed_y_up(),
        target_unit_meters: 1.0,
        space_conversion: ufbx::SpaceConversion::AdjustTransforms,
        ..options(FileFormat::Fbx)
    };
    let bytes = text.as_ref().map_or(file.bytes, |text| text.as_bytes());
    let scene = ufbx::load_memory(bytes, options).map_err(|error| refusal(error, "FBX"))?;
    // ufbx takes the end of a text for the end of every block, and without its connections no mesh has a place.
    let is_whole = |text: &str| text.rsplit_once("Connections:").is_some_and(|(_, rest)| rest.contains('}'));
    if text.is_some_and(|text| !is_whole(&text)) {
        return invalid("it has no connections: it is cut short, or is not an FBX file");
    }
    Ok(scene)
}

pub(super) fn obj(file: ModelFile, warnings: &mut BTreeSet<String>) -> Result<SceneRoot> {
    let text = encoding_rs::UTF_8.decode(file.bytes).0;
    let statements = |keyword: &'static str| text.lines().filter_map(move |line| line.trim().strip_prefix(keyword));
    if statements("usemtl ").any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
        warnings.insert("its materials' names are not UTF-8, and may be taken for each other; save it as UTF-8".into());
    }
    let materials = material_libraries(file, statements("mtllib ").collect())?;
    let options = LoadOpts {
        obj_mtl_data: materials.as_bytes().into(),
        // The groups within an object are otherwise one mesh.
        obj_split_groups: statements("o ").next().is_some() && statements("g ").any(is_conventional_name),
        ..options(FileFormat::Obj)
    };
    let scene = ufbx::load_memory(text.as_bytes(), options).map_err(|error| refusal(error, "OBJ"))?;
    if scene.meshes.iter().all(|mesh| mesh.num_faces == 0) {
        return invalid("it has no faces: it is cut short, or is not an OBJ file");
    }
    let undefined = scene.materials.iter().filter(|it| it.element.props.props.is_empty() && it.textures.is_empty());
    let names: Vec<String> = undefined.take(3).map(|material| format!("`{}`", material.element.name)).collect();
    if !names.is_empty() {
        let names = names.join(", ");
        warnings.insert(format!("its MTL file is missing, or does not describe {names}; plain grey stands in"));
    }
    Ok(scene)
}

/// Their texts in one. A statement names one file with spaces in its name, or else several.
fn material_libraries(file: ModelFile, statements: BTreeSet<&str>) -> Result<String> {
    let mut found = Vec::new();
    for statement in statements {
        let whole = nearby::find(file, statement)?;
        for word in statement.split_whitespace().filter(|_| whole.is_none()) {
            found.extend(nearby::find(file, word)?);
        }
        found.extend(whole);
    }
    if found.is_empty() {
        found.extend(nearby::find(file, &format!("{}.mtl", file.stem()))?);
    }
    let text = |(uri, bytes): (String, Vec<u8>)| match is_lfs_pointer(&bytes) {
        true => Err(ReadError::Referenced { uri, cause: "it is a Git LFS pointer; run `git lfs pull`".into() }),
        false => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned() + "\n"),
    };
    found.into_iter().map(text).collect()
}
