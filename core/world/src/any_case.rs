//! Names of choices in any spelling: `mesh_simplify`, `MeshSimplify` and `MESH-SIMPLIFY` are one.

use schemars::JsonSchema;
use serde::de::value::{Error, StrDeserializer};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, Visitor};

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

/// Only a deserializer is told the names of an enum's variants.
struct VariantName<'a>(&'a str);

impl<'de> Deserializer<'de> for VariantName<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.0)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(StrDeserializer::new(spelled(self.0, variants).unwrap_or(self.0)))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for AnyCase<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(VariantName(&String::deserialize(deserializer)?)).map(Self).map_err(de::Error::custom)
    }
}
