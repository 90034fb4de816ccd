//! Content hashes, and the one binary encoding in which values are hashed and stored.

use blake3::hazmat::{ChainingValue, HasherExt, Mode, left_subtree_len, merge_subtrees_non_root, merge_subtrees_root};
use derive_more::{Debug, Display};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::parallel::{is_worth_a_thread, join_passes};

/// A BLAKE3 hash, unless it is [quick](Self::quick).
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[debug("{:016x}", self.short())]
#[display("{}", blake3::Hash::from_bytes(self.0))]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        if !is_worth_a_thread(bytes.len()) {
            return Self(*blake3::hash(bytes).as_bytes());
        }
        let (left, right) = subtrees(bytes, 0, rayon::current_num_threads());
        Self(*merge_subtrees_root(&left, &right, Mode::Hash).as_bytes())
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

/// Hashes both branches of BLAKE3's tree at once. The crate's own way runs on rayon, where it could take a task that waits for it.
fn subtrees(bytes: &[u8], offset: usize, threads: usize) -> (ChainingValue, ChainingValue) {
    let subtree = |branch: &[u8], offset: usize| {
        // The branches may differ much in size, so each gets its share of the threads.
        let threads = (threads * branch.len() + bytes.len() / 4) / bytes.len();
        if threads < 2 || !is_worth_a_thread(branch.len()) {
            return blake3::Hasher::new().set_input_offset(offset as u64).update(branch).finalize_non_root();
        }
        let (left, right) = subtrees(branch, offset, threads);
        merge_subtrees_non_root(&left, &right, Mode::Hash)
    };
    let (left, right) = bytes.split_at(left_subtree_len(bytes.len() as u64) as usize);
    join_passes(bytes.len(), || subtree(left, offset), || subtree(right, offset + left.len()))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_give_a_large_file_the_hash_that_one_does() {
        let bytes = Vec::from_iter((0..13u32 << 18).flat_map(u32::to_le_bytes));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        for length in [4 << 20, (4 << 20) + 1, (8 << 20) - 1, bytes.len()] {
            assert_eq!(
                &pool.install(|| Digest::of_bytes(&bytes[..length])).0,
                blake3::hash(&bytes[..length]).as_bytes()
            );
        }
    }
}
