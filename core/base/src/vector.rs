//! Runs a hot loop with the widest vector instructions that this processor has.
//!
//! Every variant is the same source, and Rust neither fuses nor reorders float operations, so all give the same bytes.

use std::sync::LazyLock;

static BASELINE_ONLY: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("WPD_SIMD").is_some_and(|value| value == "off"));

/// Only code that is inlined into `work` gains, so mark the closure and its hot callees `#[inline(always)]`.
#[inline]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    if *BASELINE_ONLY { work() } else { widest(work) }
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn widest<R>(work: impl FnOnce() -> R) -> R {
    work()
}
