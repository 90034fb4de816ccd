//! Internal to wpd. The few types that every other crate shares; no I/O.

mod appended;
pub mod as_bytes;
mod blob;
mod bounds;
mod digest;
mod floor;
mod lanes;
mod lock;
mod memory;
pub mod parallel;
mod pattern;
mod sorting;
mod vector;

pub use appended::appended;
pub use blob::{Blob, BlobKind, MemoryStore, Store, StoreError};
pub use bounds::Bounds;
pub use digest::{Digest, decode, decode_start, encode};
pub use floor::{QUICK_FLOOR_LIMIT, quick_floor};
pub use lanes::{LANES, Vec3Lanes, bounded, greater, lane_numbers, lesser, overwrite, set_lanes, transform_points};
pub use lock::locked;
pub use memory::{Claim, Lookup, Memory, Weigh};
pub use pattern::matches;
pub use sorting::CompactSort;
pub use vector::vectorised;
#[cfg(target_arch = "x86_64")]
pub use vector::{avx2, sse2};
