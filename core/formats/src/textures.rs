//! Finds, checks and stores a model's images, each once.

use std::collections::{BTreeMap, BTreeSet};

use wpd_scene::{ImageError, ImageRef, LibraryError, ReadError};

use crate::model_file::{ModelFile, Result, extension_of};
use crate::nearby;

/// Artists often paint in one format, and ship a copy in another.
const SHIPPED_AS: [&str; 4] = ["png", "tga", "jpg", "dds"];

pub(crate) struct Textures<'a> {
    pub(crate) model: ModelFile<'a>,
    pub(crate) warnings: BTreeSet<String>,
    known: BTreeMap<Vec<String>, Option<ImageRef>>,
}

impl<'a> Textures<'a> {
    pub(crate) fn new(model: ModelFile<'a>) -> Self {
        Self { model, warnings: BTreeSet::new(), known: BTreeMap::new() }
    }

    pub(crate) fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.insert(warning.into());
    }

    /// The model names one image by all of `paths`. It is None, with a warning, if it is missing or of an unknown format.
    pub(crate) fn load(&mut self, paths: &[&str], embedded: &[u8]) -> Result<Option<ImageRef>> {
        let key: Vec<String> = paths.iter().filter(|path| !path.is_empty()).map(|path| path.to_string()).collect();
        if let Some(&known) = self.known.get(&key).filter(|known| known.is_some() || embedded.is_empty()) {
            return Ok(known);
        }
        let name = key.first().map_or("without a name", |path| nearby::file_name(path).trim_end_matches(']'));
        let mut cause = "is missing";
        let mut image = None;
        if !embedded.is_empty() {
            image =
                self.store(embedded, |error| ReadError::Invalid(format!("its embedded texture {name}: {error}")))?;
            cause = "is in a format that wpd does not read";
        }
        let renamed = key.first().and_then(|path| Some((path.rsplit_once('.')?.0, extension_of(path))));
        let copies = renamed.into_iter().flat_map(|(stem, own)| {
            SHIPPED_AS.into_iter().filter(move |other| *other != own).map(move |other| format!("{stem}.{other}"))
        });
        for path in key.iter().cloned().chain(copies) {
            if image.is_none()
                && let Some((uri, bytes)) = nearby::find(self.model, &path)?
            {
                image = self.store(&bytes, |error| ReadError::Referenced { uri, cause: error.to_string() })?;
                cause = "is in a format that wpd does not read";
            }
        }
        self.warnings.extend(image.is_none().then(|| format!("its texture {name} {cause}; a plain one stands in")));
        if !key.is_empty() {
            self.known.insert(key, image);
        }
        Ok(image)
    }

    fn store(&self, bytes: &[u8], refuse: impl FnOnce(ImageError) -> ReadError) -> Result<Option<ImageRef>> {
        match self.model.library.add_image_file(bytes) {
            Ok(image) => Ok(Some(image)),
            Err(LibraryError::Store(error)) => Err(error.into()),
            // An empty file is being written, which is no reason to bake without it.
            Err(LibraryError::Image(ImageError::UnknownFormat)) if !bytes.is_empty() => Ok(None),
            Err(LibraryError::Image(error)) => Err(refuse(error)),
        }
    }
}
