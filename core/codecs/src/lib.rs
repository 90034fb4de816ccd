//! Internal to wpd. Decodes image and heightmap files.
//!
//! The decoders are generic, so they are compiled with their caller. Here that is for size, where `wpd-scene` is built for speed.

mod field;
mod images;

pub use field::{ByteOrder, Field, FieldError, FieldRequest};
pub use images::{ImageError, check_size, decode_image};

/// It holds for one map, or for all the compressed data in one mesh file.
pub const MAX_DECOMPRESSED_BYTES: u64 = 1 << 31;

pub fn is_lfs_pointer(bytes: &[u8]) -> bool {
    bytes.starts_with(b"version https://git-lfs")
}
