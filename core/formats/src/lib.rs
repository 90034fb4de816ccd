//! Internal to wpd. Reads a model of any format: glTF through `wpd-scene`, and FBX, OBJ and USD here.
//!
//! Each reader gives an [`Outline`], in metres with Y up. As in `wpd-scene`, its indices are in range and its numbers finite.

mod fbx;
mod model_file;
mod nearby;
mod polygons;
mod surface;
mod textures;
mod usd;

pub use model_file::ModelFile;
use model_file::{Result, extension_of, invalid};
pub use usd::probe::{probe_usd_layer, probe_usd_layers_with};
use wpd_scene::{MeshFile, Outline, is_lfs_pointer, read_gltf, read_outline};

type Reader = fn(ModelFile) -> Result<Outline>;

/// None for glTF, which may have any name.
fn reader_of(file: ModelFile) -> Result<Option<Reader>> {
    let reader: Reader = match extension_of(file.name).as_str() {
        "fbx" => fbx::read_fbx,
        "obj" => fbx::read_obj,
        "usd" | "usda" | "usdc" | "usdz" => usd::read,
        other @ ("3ds" | "abc" | "blend" | "c4d" | "dae" | "ma" | "max" | "mb" | "ply" | "skp" | "stl") => {
            return invalid(format!("wpd does not read .{other} files; export it as glTF, FBX, OBJ or USD"));
        }
        _ => return Ok(None),
    };
    match file.bytes {
        [] => invalid("the file is empty"),
        bytes if is_lfs_pointer(bytes) => invalid("it is a Git LFS pointer, not the mesh; run `git lfs pull`"),
        _ => Ok(Some(reader)),
    }
}

/// The model as its tree of nodes.
pub fn read_scene(file: ModelFile) -> Result<Outline> {
    let _span = tracing::info_span!("read scene").entered();
    let mut outline = match reader_of(file)? {
        Some(read) => read(file)?,
        None => read_outline(file.bytes, file.files, file.library)?,
    };
    outline.apply(file.conventions)?;
    Ok(outline)
}

/// The whole model in one space.
pub fn read_mesh(file: ModelFile) -> Result<MeshFile> {
    match reader_of(file)? {
        Some(_) => read_scene(file)?.flatten(),
        None => read_gltf(file.bytes, file.files, file.library, file.conventions),
    }
}
