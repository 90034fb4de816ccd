//! Pieces of the readers' schemas. Values check themselves while they are parsed, so errors come with a line.

use serde::de::{Deserialize, Deserializer, Error, Visitor};

/// A table as written: every field is optional. Its schema says what it `needs`, and is titled `as` given.
///
/// A field's doc comment, and the example after its `=`, are for users: the schema and the help are made from them.
macro_rules! written_table {
    ($visibility:vis struct $name:ident $(as $title:literal)? $(needs [$($required:literal),*])? { $($(#[doc = $doc:literal])* $field:ident: $kind:ty $(= $example:literal)?),* $(,)? }) => {
        #[derive(serde::Deserialize)]
        #[serde(remote = "Self", expecting = "an object")]
        $visibility struct $name {
            $(pub(crate) $field: Option<$kind>,)*
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize($crate::fields::ObjectsOnly(deserializer))
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                [$($title,)? stringify!($name).trim_start_matches("Written")][0].into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let schemas = [$(generator.subschema_for::<Option<$kind>>()),*];
                $crate::schema::table(Self::FIELDS.iter().zip(schemas), &[$($($required),*)?])
            }
        }

        impl $name {
            pub(crate) const FIELDS: &[$crate::schema::FieldDoc] = &[$($crate::schema::FieldDoc {
                identifier: stringify!($field),
                description: concat!($($doc),*),
                example: concat!($($example)?),
            }),*];
        }
    };
}
pub(crate) use written_table;

/// Without it, serde would take a list as a struct's fields in their order.
pub(crate) struct ObjectsOnly<D>(pub(crate) D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for ObjectsOnly<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

macro_rules! inline_schema {
    ($name:ident, $schema:tt) => {
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use inline_schema;

/// Whatever is written, for someone else.
#[derive(Clone, Copy, serde::Deserialize)]
pub(crate) struct Anything(serde::de::IgnoredAny);

inline_schema!(Anything, {});
inline_schema!(WorldPath, { "type": "string", "minLength": 1 });
inline_schema!(WrittenGuid, { "type": "string", "pattern": "^[{]?(-*[0-9A-Fa-f]){32}[}]?$" });

macro_rules! checked_number {
    ($name:ident, $holds:expr, $expected:literal) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name(pub(crate) f64);

        inline_schema!($name, { "type": "number", "minimum": $holds.start(), "maximum": $holds.end() });

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let value = f64::deserialize(deserializer)?;
                let refusal = || D::Error::custom(format!("{value} is not {}", $expected));
                // Adding zero turns -0 into 0, which would otherwise hash differently.
                $holds.contains(&value).then_some(Self(value + 0.0)).ok_or_else(refusal)
            }
        }
    };
}

checked_number!(Positive, (1e-6..=1e9), "a positive number up to 1e9");
checked_number!(NotNegative, (0.0..=1e9), "a number from 0 to 1e9");
checked_number!(Fraction, (0.0..=1.0), "a number from 0 to 1");
checked_number!(Coordinate, (-1e12..=1e12), "a finite number within ±1e12");

/// A path from the world's root.
pub(crate) struct WorldPath(pub(crate) String);

impl<'de> Deserialize<'de> for WorldPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::resolve_path("", &String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

pub(crate) struct WrittenGuid(pub(crate) crate::Guid);

impl<'de> Deserialize<'de> for WrittenGuid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}
