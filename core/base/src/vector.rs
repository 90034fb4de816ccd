//! Runs a hot loop with the widest vector instructions that this processor has.
//!
//! Every variant is the same source, and Rust neither fuses nor reorders float operations, so all give the same bytes.
//! Only code that is inlined into the loop gains, so mark its closures and its callees `#[inline(always)]`.

use fearless_simd::{Level, Simd};

/// None where the processor has nothing wider than [`baseline_simd`].
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn wide_simd() -> Option<impl Simd> {
    static AVX2: std::sync::LazyLock<Option<fearless_simd::Avx2>> = std::sync::LazyLock::new(|| {
        Level::new().as_avx2().filter(|_| std::env::var_os("WPD_SIMD").is_none_or(|value| value != "off"))
    });
    *AVX2
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub fn baseline_simd() -> impl Simd {
    Level::baseline().as_sse2().expect("every x86-64 has SSE2")
}

#[cfg(target_arch = "aarch64")]
#[inline]
pub fn wide_simd() -> Option<impl Simd> {
    None::<fearless_simd::Neon>
}

#[cfg(target_arch = "aarch64")]
#[inline]
pub fn baseline_simd() -> impl Simd {
    Level::baseline().as_neon().expect("every 64-bit Arm has Neon")
}

/// It is for a loop that the compiler vectorises by itself.
#[inline]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    match wide_simd() {
        Some(simd) => simd.vectorize(work),
        None => work(),
    }
}

/// It is for a loop that is written in lanes, and gives it the token that their types take.
///
/// The crate's own `dispatch!` would compile each loop four times, which a first build has no time for.
#[macro_export]
macro_rules! with_simd {
    ($simd:ident => $work:expr) => {
        match $crate::wide_simd() {
            Some($simd) => fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $work,
            ),
            None => {
                let $simd = $crate::baseline_simd();
                fearless_simd::Simd::vectorize(
                    $simd,
                    #[inline(always)]
                    || $work,
                )
            }
        }
    };
}
