//! Runs a hot loop with the widest vector instructions that this processor has.
//!
//! Every variant is the same source, and Rust neither fuses nor reorders float operations, so all give the same bytes.
//! Only code that is inlined into the loop gains, so mark its closures and its callees `#[inline(always)]`.

#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Level, Simd, Sse2};

/// None where the processor lacks it, or the user has turned it off.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn avx2() -> Option<Avx2> {
    static AVX2: std::sync::LazyLock<Option<Avx2>> = std::sync::LazyLock::new(|| {
        Level::new().as_avx2().filter(|_| std::env::var_os("WPD_SIMD").is_none_or(|value| value != "off"))
    });
    *AVX2
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub fn sse2() -> Sse2 {
    Level::baseline().as_sse2().expect("every x86-64 has SSE2")
}

/// It is for a loop that the compiler vectorises by itself.
#[inline]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = avx2() {
        return simd.vectorize(work);
    }
    work()
}

/// It is for a loop that is written in lanes, and gives it the token that their types take.
///
/// The crate's own `dispatch!` would compile each loop four times, which a first build has no time for.
#[cfg(target_arch = "x86_64")]
#[macro_export]
macro_rules! with_simd {
    ($simd:ident => $work:expr) => {
        match $crate::avx2() {
            Some($simd) => fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $work,
            ),
            None => {
                let $simd = $crate::sse2();
                fearless_simd::Simd::vectorize(
                    $simd,
                    #[inline(always)]
                    || $work,
                )
            }
        }
    };
}

#[cfg(not(target_arch = "x86_64"))]
#[macro_export]
macro_rules! with_simd {
    ($simd:ident => $work:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::baseline(), $simd => $work)
    };
}
