//! Makes an asset from its files and stores it, so that a bake never reads the world's own files.

use std::io;

use serde::{Deserialize, Serialize};
use wpd_bake::Terrain;
use wpd_base::{Blob, Bounds, StoreError};
use wpd_formats::ModelFile;
use wpd_scene::{
    Conventions, ImageRef, Library, LibraryError, Material, MeshFile, Outline, Primitive, ReadError, Sidecars, Texture,
    TextureSlot,
};
use wpd_shaping::{Fragment, ShapingError};
use wpd_world::{Asset, Derived, MaterialSpec, did_you_mean, resolve_path};

use super::reader::{ReadPass, TrackedReader};
use super::stamp::describe;
use crate::problems::{Problem, Severity};

/// Reads one format of meshes. The formats themselves are in `formats/`.
///
/// It reads files only through its [`LoadContext`], so that the asset is loaded again when any of them changes.
pub(crate) trait MeshLoader: Send + Sync {
    fn accepts(&self, asset: &Asset) -> bool;

    /// Its assets are loaded again when this changes. It is never 0.
    fn version(&self) -> u32 {
        wpd_bake::VERSION
    }

    /// An actor's overrides of materials are applied afterwards.
    fn read_mesh(&self, asset: &Asset, context: &mut LoadContext) -> Result<MeshFile>;

    /// None if there is no ground to be had, which a warning then explains.
    fn read_terrain(&self, asset: &Asset, _: &mut LoadContext) -> Result<Option<Terrain>> {
        Err(fault(asset.path(), "this format holds no landscapes"))
    }

    /// Reads a scene that `world.toml` names.
    fn read_scene(&self, path: &str, _: &mut LoadContext) -> Result<Outline> {
        Err(fault(path, "this format holds no scenes"))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct AssetContent {
    pub(super) record: Blob,
    /// None if there is nothing to draw.
    pub(super) bounds: Option<Bounds>,
    /// What the record names.
    pub(super) parts: Vec<Blob>,
}

/// What a mesh's file holds besides what it draws. Each blob is the record of a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Companions {
    /// Each stands in from its distance on, for a copy at scale 1.
    pub(crate) lods: Vec<(f64, Blob)>,
    pub(crate) convex_helpers: Option<Blob>,
    pub(crate) concave_helpers: Option<Blob>,
    /// A derived asset is nothing but these.
    #[serde(deserialize_with = "wpd_base::appended")]
    pub(crate) fragments: Vec<Fragment>,
    /// Each primitive that it draws has one.
    #[serde(deserialize_with = "wpd_base::appended")]
    pub(crate) material_names: Vec<String>,
    /// It is empty unless the file draws one mesh, and names it.
    #[serde(deserialize_with = "wpd_base::appended")]
    pub(crate) mesh_name: String,
}

#[derive(derive_more::From)]
pub(crate) enum LoadError {
    /// A file of the world is at fault.
    Source(Problem),
    /// The cache is, so it is worth trying again although no file changes.
    Store(StoreError),
}

pub(super) type Result<T, E = LoadError> = std::result::Result<T, E>;

pub(super) fn fault(path: &str, cause: impl ToString) -> LoadError {
    LoadError::Source(Problem::new(Severity::Error, path, cause.to_string()))
}

pub(crate) struct LoadContext<'a> {
    pub(crate) reader: TrackedReader<'a>,
    pub(crate) library: &'a Library,
    conventions: Conventions,
    pub(crate) warnings: Vec<Problem>,
    pub(super) companions: Companions,
}

/// The files beside one model.
struct ModelFolder<'a> {
    reader: &'a TrackedReader<'a>,
    folder: &'a str,
}

impl Sidecars for ModelFolder<'_> {
    fn read(&self, uri: &str) -> io::Result<Vec<u8>> {
        let path =
            resolve_path(self.folder, uri).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        self.reader.read(&path)
    }
}

impl<'a> LoadContext<'a> {
    pub(crate) fn new(pass: &'a ReadPass<'a>, library: &'a Library, conventions: Conventions) -> Self {
        let reader = TrackedReader::new(pass);
        Self { reader, library, conventions, warnings: Vec::new(), companions: Companions::default() }
    }

    pub(super) fn mesh(&mut self, asset: &Asset, loader: &dyn MeshLoader) -> Result<AssetContent> {
        let path = asset.path();
        let overrides = if let Asset::Mesh { materials, .. } = asset { &materials[..] } else { &[] };
        let mut file = loader.read_mesh(asset, self)?;
        file.warnings.iter().for_each(|warning| self.warn(path, warning.clone()));

        for (name, _) in overrides.iter().filter(|(name, _)| name != "*" && !file.material_names.contains(name)) {
            let hint = did_you_mean(name, file.material_names.iter().map(String::as_str));
            self.warn(path, format!("an actor overrides the material `{name}`, which this mesh lacks{hint}"));
        }
        self.override_materials(path, overrides, &mut file.primitives, &file.material_names)?;
        let mut content = self.model(self.library.add_model(&file.primitives)?)?;
        for (distance, mut lod) in file.lods {
            self.override_materials(path, overrides, &mut lod.primitives, &lod.material_names)?;
            let record = self.add_companion(&lod.primitives, &mut content)?;
            self.companions.lods.extend(record.map(|record| (distance, record)));
        }
        self.companions.material_names = file.material_names;
        self.companions.mesh_name = file.name;
        self.companions.convex_helpers = self.add_companion(&file.convex_helpers, &mut content)?;
        self.companions.concave_helpers = self.add_companion(&file.concave_helpers, &mut content)?;
        Ok(content)
    }

    /// It reads no file, only what other assets have stored.
    pub(super) fn derived(&mut self, Derived { path, derivation }: &Derived) -> Result<AssetContent> {
        self.reader.count_work(wpd_shaping::input_bytes(derivation, self.library));
        let shaped = wpd_shaping::derive(derivation, self.library).map_err(|error| match error {
            ShapingError::Store(error) => error.into(),
            ShapingError::Refused(cause) => fault(path, cause),
        })?;
        shaped.warnings.into_iter().for_each(|warning| self.warn(path, warning));
        let record = self.library.add_record(&shaped.fragments)?;
        self.companions.fragments = shaped.fragments;
        Ok(AssetContent { record, bounds: None, parts: shaped.blobs })
    }

    /// The bounds take it in, so that an actor stays in its cell whether or not conventions are heeded.
    fn add_companion(&self, primitives: &[Primitive], owner: &mut AssetContent) -> Result<Option<Blob>> {
        if primitives.is_empty() {
            return Ok(None);
        }
        let AssetContent { record, bounds, parts } = self.model(self.library.add_model(primitives)?)?;
        owner.bounds = Bounds::around(owner.bounds.into_iter().chain(bounds));
        owner.parts.extend(parts.into_iter().chain([record]));
        Ok(Some(record))
    }

    fn override_materials(
        &mut self,
        path: &str,
        overrides: &[(String, MaterialSpec)],
        primitives: &mut [Primitive],
        names: &[String],
    ) -> Result<()> {
        let (general, named): (Vec<_>, Vec<_>) = overrides.iter().partition(|(name, _)| name == "*");
        for (name, spec) in general.into_iter().chain(named) {
            for (primitive, _) in primitives.iter_mut().zip(names).filter(|(_, its)| name == "*" || name == *its) {
                self.apply(spec, &mut primitive.material)?;
                let uvs = &primitive.geometry.uvs;
                let before = primitive.material.all_textures().count();
                primitive.material.retain_textures(|texture| !uvs[texture.uv_set].is_empty());
                if primitive.material.all_textures().count() < before {
                    self.warn(path, "an actor gives it a texture, but it has no UVs".into());
                }
            }
        }
        Ok(())
    }

    /// Gives `read` the file at `path`, and those that it names by relative URIs.
    pub(crate) fn decode<T>(&self, path: &str, read: fn(ModelFile) -> Result<T, ReadError>) -> Result<T> {
        let bytes = &self.reader.read(path).map_err(|error| fault(path, describe(&error)))?;
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let files = &ModelFolder { reader: &self.reader, folder };
        let file = ModelFile { name, bytes, files, library: self.library, conventions: self.conventions };
        read(file).map_err(|error| match error {
            ReadError::Invalid(cause) => fault(path, cause),
            ReadError::Store(error) => error.into(),
            ReadError::Referenced { uri, cause } => match resolve_path(folder, &uri) {
                Ok(referenced) => fault(&referenced, cause),
                Err(_) => fault(path, if cause.contains(&uri) { cause } else { format!("{uri}: {cause}") }),
            },
        })
    }

    pub(super) fn model(&self, record: Blob) -> Result<AssetContent> {
        let model = self.library.model(record)?;
        Ok(AssetContent { record, bounds: model.bounds(), parts: model.blobs().collect() })
    }

    pub(super) fn apply(&mut self, spec: &MaterialSpec, material: &mut Material) -> Result<()> {
        material.base_color = spec.base_color.unwrap_or(material.base_color);
        material.metallic = spec.metallic.unwrap_or(material.metallic);
        material.roughness = spec.roughness.unwrap_or(material.roughness);
        material.emissive = spec.emissive.unwrap_or(material.emissive);
        for (slot, path) in [
            (TextureSlot::BaseColor, &spec.base_color_texture),
            (TextureSlot::Normal, &spec.normal_texture),
            (TextureSlot::MetallicRoughness, &spec.metallic_roughness_texture),
        ] {
            let Some(path) = path else { continue };
            // The new image lies on the mesh as the old one did.
            let old = material.textures[slot as usize].take();
            material.textures[slot as usize] =
                self.image(path)?.map(|image| Texture { image, ..old.unwrap_or(Texture::new(image)) });
        }
        Ok(())
    }

    /// None, with a warning, if the file is missing.
    fn image(&mut self, path: &str) -> Result<Option<ImageRef>> {
        match self.reader.read(path).map(|bytes| self.library.add_image_file(&bytes)) {
            Ok(Ok(image)) => Ok(Some(image)),
            Ok(Err(LibraryError::Image(error))) => Err(fault(path, error.to_string())),
            Ok(Err(LibraryError::Store(error))) => Err(error.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.warn(path, "the texture is missing; a plain one stands in".into());
                Ok(None)
            }
            Err(error) => Err(fault(path, describe(&error))),
        }
    }

    pub(super) fn warn(&mut self, path: &str, message: String) {
        self.warnings.push(Problem::new(Severity::Warning, path, message));
    }
}
