//! Finds the line of a value by its path. The file is parsed again and made to fail there, and the parser says where.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

#[derive(Clone, PartialEq, derive_more::From)]
pub(crate) enum PathStep {
    #[from(&'static str)]
    Field(Cow<'static, str>),
    #[from]
    Index(usize),
}

/// Deserializing with it fails at the end of the path, and succeeds if there is no such value.
pub(crate) struct FailAt<'a>(pub(crate) &'a [PathStep]);

/// It says whether a key is the path's next step, and fails if it is the last.
struct KeySeed<'a>(&'a [PathStep]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the rest of the path")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let [_, rest @ ..] = self.0 else { return Err(de::Error::custom("here")) };
        while let Some(is_next) = map.next_key_seed(KeySeed(self.0))? {
            if is_next {
                map.next_value_seed(FailAt(rest))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let [PathStep::Index(index), rest @ ..] = self.0 else { return Err(de::Error::custom("here")) };
        for _ in 0..*index {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(FailAt(rest))?;
        IgnoredAny.visit_seq(items).map(drop)
    }
}

impl<'de> DeserializeSeed<'de> for KeySeed<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        let key: String = de::Deserialize::deserialize(deserializer)?;
        let is_next = self.0[0] == PathStep::Field(key.into());
        if is_next && self.0.len() == 1 { Err(de::Error::custom("here")) } else { Ok(is_next) }
    }
}
