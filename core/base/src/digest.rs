//! Content hashes, and the one binary encoding in which values are hashed and stored.

use derive_more::{Debug, Display};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A BLAKE3 hash, unless it is [quick](Self::quick).
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[debug("{:016x}", self.short())]
#[display("{}", blake3::Hash::from_bytes(self.0))]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes())
    }

    /// XXH3's 128 bits, which take a fraction of the time. They resist no attacker, so they are for what a bake has derived.
    pub fn quick(bytes: &[u8]) -> Self {
        Self(bytemuck::cast([twox_hash::XxHash3_128::oneshot(bytes).to_le_bytes(), [0; 16]]))
    }

    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&encode(value))
    }

    pub fn from_hex(hex: &str) -> Option<Self> {
        blake3::Hash::from_hex(hex).ok().map(|hash| Self(*hash.as_bytes()))
    }

    /// The first 64 bits, for names and for telling versions of one field apart.
    pub fn short(&self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|i| self.0[i]))
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("stored types have sequences of known length")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

/// Also gives the bytes that follow.
pub fn decode_start<T: DeserializeOwned>(bytes: &[u8]) -> Option<(T, &[u8])> {
    postcard::take_from_bytes(bytes).ok()
}
