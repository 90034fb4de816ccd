//! What can go wrong with a package.

use serde::{Deserialize, Serialize};
use wpd_base::StoreError;

/// Something in a sound file that wpd cannot read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    MissingAsset,
    Ue4Package,
    NewerPackage,
    Oodle,
    Payload,
    ShaderGraph,
    TextureFormat,
    Landscape,
    LevelInstance,
    Component,
}

impl Gap {
    pub fn noun(self) -> &'static str {
        match self {
            Self::MissingAsset => "assets that are not in the project",
            Self::Ue4Package => "packages of Unreal 4",
            Self::NewerPackage => "packages newer than Unreal 5.7",
            Self::Oodle => "packages compressed with Oodle (build wpd with `--features oodle`)",
            Self::Payload => "packages whose data is stored elsewhere or otherwise",
            Self::ShaderGraph => "shader graphs",
            Self::TextureFormat => "textures of other formats",
            Self::Landscape => "landscape actors",
            Self::LevelInstance => "level instances",
            Self::Component => "components that are no plain static mesh",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum FaultKind {
    Damage,
    Gap(Gap),
    /// Worth a warning, though nothing is left out.
    Remark,
    Store(StoreError),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    /// From the project's root, or an asset's own path if it has no file. Empty for the file that the caller gave.
    pub path: String,
    pub cause: String,
}

impl Fault {
    pub fn new(kind: FaultKind, cause: impl Into<String>) -> Self {
        Self { kind, path: String::new(), cause: cause.into() }
    }

    pub(crate) fn damage(cause: impl std::fmt::Display) -> Self {
        Self::new(FaultKind::Damage, format!("the package is damaged: {cause}"))
    }

    pub(crate) fn gap(gap: Gap, cause: impl Into<String>) -> Self {
        Self::new(FaultKind::Gap(gap), cause)
    }

    /// Unless it has a path already.
    pub fn at(self, path: &str) -> Self {
        if self.path.is_empty() { Self { path: path.into(), ..self } } else { self }
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::new(FaultKind::Store(error.clone()), error.to_string())
    }
}
