//! What can go wrong with a package.

use wpd_base::StoreError;
use wpd_world::Gap;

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
    /// It is from the project's root, or is an asset's own path if that has no file. It is empty for the caller's own file.
    pub path: String,
    pub cause: String,
}

impl Fault {
    pub fn new(kind: FaultKind, cause: impl Into<String>) -> Self {
        Self { kind, path: String::new(), cause: cause.into() }
    }

    /// It counts as damage, but its message is only the cause.
    pub(crate) fn refusal(cause: impl Into<String>) -> Self {
        Self::new(FaultKind::Damage, cause)
    }

    pub(crate) fn damage(cause: impl std::fmt::Display) -> Self {
        Self::refusal(format!("the package is damaged: {cause}"))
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
