//! Rounds down in a form that vectorises. `floor` is a library call on baseline x86-64, and a cast is slow.

/// [`quick_floor`] is right for what is no larger than this, either way from 0.
pub const QUICK_FLOOR_LIMIT: f32 = (1 << 22) as f32;

#[inline(always)]
pub fn quick_floor(value: f32) -> i32 {
    // Around here floats are whole numbers, and their bits count them.
    const WHOLE: f32 = 3.0 * QUICK_FLOOR_LIMIT;
    let nearest = value + WHOLE;
    nearest.to_bits().wrapping_sub(WHOLE.to_bits() + u32::from(nearest - WHOLE > value)) as i32
}
