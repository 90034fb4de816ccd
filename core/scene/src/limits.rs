//! The limits on a model, which are the same in every format.

use glam::Vec3;
pub use wpd_codecs::MAX_DECOMPRESSED_BYTES;

use crate::ReadError;

const MAX_TRIANGLES: usize = 50_000_000;
const MAX_INSTANCES: u64 = 1 << 22;
/// It is in metres, far below where squares of `f32` overflow, and far beyond where they are of any use.
const MAX_COORDINATE: f32 = 1e9;

fn require(holds: bool, cause: impl FnOnce() -> String) -> Result<(), ReadError> {
    if holds { Ok(()) } else { Err(ReadError::Invalid(cause())) }
}

pub fn check_triangles(count: usize) -> Result<(), ReadError> {
    require(count <= MAX_TRIANGLES, || format!("it draws {count} triangles, over the limit of {MAX_TRIANGLES}"))
}

pub fn check_instances(count: u64) -> Result<(), ReadError> {
    require(count <= MAX_INSTANCES, || format!("it draws {count} instances, over the limit of {MAX_INSTANCES}"))
}

pub fn check_positions(positions: &[Vec3]) -> Result<(), ReadError> {
    let are_near = positions.iter().all(|position| position.abs().cmple(Vec3::splat(MAX_COORDINATE)).all());
    require(are_near, || "a vertex position is not finite, or lies beyond a million kilometres".into())
}
