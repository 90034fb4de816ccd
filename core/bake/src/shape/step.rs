//! Lengths rounded to a few steps, so that nearly equal requests share one piece of work.

use serde::Serialize;

/// A length of 2^(n / 4), in a model's own units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct SizeStep(i32);

impl SizeStep {
    pub(crate) const PER_OCTAVE: i32 = 4;
    /// Keeps squares and inverses of a length finite.
    const LIMIT: i32 = 50 * Self::PER_OCTAVE;

    pub(crate) fn below(length: f32) -> Self {
        Self(0).plus(libm::floorf(libm::log2f(length) * Self::PER_OCTAVE as f32 + 1e-3) as i32)
    }

    pub(crate) fn nearest(length: f32) -> Self {
        Self(0).plus(libm::roundf(libm::log2f(length) * Self::PER_OCTAVE as f32) as i32)
    }

    /// Rounded down to a power of two.
    pub(crate) fn octave(self) -> Self {
        Self(self.0.div_euclid(Self::PER_OCTAVE) * Self::PER_OCTAVE)
    }

    pub(crate) fn plus(self, steps: i32) -> Self {
        Self(self.0.saturating_add(steps).clamp(-Self::LIMIT, Self::LIMIT))
    }

    pub(crate) fn steps_above_one(self) -> i32 {
        self.0
    }

    pub(crate) fn length(self) -> f32 {
        libm::exp2f(self.0 as f32 / Self::PER_OCTAVE as f32)
    }
}
