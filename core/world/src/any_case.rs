//! Names of choices in any spelling: `mesh_simplify`, `MeshSimplify` and `MESH-SIMPLIFY` are one.

use schemars::JsonSchema;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, IntoDeserializer};
use serde_aux::serde_introspection::serde_introspect;

// It holds an enum without data. A doc comment here would become that enum's description in the schemas.
#[derive(Clone, Copy, JsonSchema)]
#[schemars(transparent)]
pub(crate) struct AnyCase<T>(pub(crate) T);

/// Finds which of `known` is meant.
pub(crate) fn spelled<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    known.iter().copied().find(|known| letters(known).eq(letters(written)))
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for AnyCase<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = String::deserialize(deserializer)?;
        let name = spelled(&written, serde_introspect::<T>()).unwrap_or(&written);
        T::deserialize(name.into_deserializer()).map(Self)
    }
}
