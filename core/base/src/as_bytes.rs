//! Stores a list of plain values as its bytes, for `#[serde(with)]`. That is one copy, where serde would visit each number.

use bytemuck::Pod;
use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<T: Pod, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytemuck::cast_slice(values))
}

pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    <&[u8]>::deserialize(deserializer).map(bytemuck::pod_collect_to_vec)
}
