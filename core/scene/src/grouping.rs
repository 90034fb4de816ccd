//! Turns a flat list of numbers into one of vectors or pixels.

use bytemuck::Pod;

/// Any rest is left out. The values are copied only if their room is no whole number of groups.
pub(crate) fn grouped<T: Pod, const N: usize>(values: Vec<T>) -> Vec<[T; N]> {
    bytemuck::try_cast_vec(values).unwrap_or_else(|(_, values)| values.as_chunks().0.to_vec())
}
