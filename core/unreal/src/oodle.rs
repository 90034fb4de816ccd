//! Decodes Oodle, with which Unreal compresses meshes and textures: by the user's own library, or else by `oozextract`.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Arc;

use libloading::Library;
use serde::Serialize;

use crate::{Fault, Result};

/// `OodleLZ_Decompress`, as Oodle's manual declares it.
type Decompress = unsafe extern "C" fn(
    compressed: *const u8,
    compressed_size: isize,
    raw: *mut u8,
    raw_size: isize,
    is_fuzz_safe: i32,
    checks_crc: i32,
    verbosity: i32,
    dictionary: *mut c_void,
    dictionary_size: isize,
    callback: *mut c_void,
    callback_data: *mut c_void,
    scratch: *mut c_void,
    scratch_size: isize,
    thread_phase: i32,
) -> isize;

const UNTHREADED: i32 = 3;
/// Older libraries may write a little past the end of what they decode.
const OUTPUT_PADDING: usize = 64;

/// By default it has no library.
#[derive(Clone, Default)]
pub struct Oodle(Option<Arc<(Library, Decompress)>>);

impl Oodle {
    /// This runs the library's code, so `path` must come from the user, and never from a world's files.
    #[allow(unsafe_code)]
    pub fn load(path: &Path) -> Result<Self> {
        let refusal = |error: libloading::Error| Fault::refusal(error.to_string());
        // SAFETY: The user vouches for the library. The function is kept beside it, and so never outlives it.
        let library = unsafe { Library::new(path) }.map_err(refusal)?;
        let decompress = *unsafe { library.get::<Decompress>(b"OodleLZ_Decompress") }.map_err(refusal)?;
        Ok(Self(Some(Arc::new((library, decompress)))))
    }

    /// Gives how many bytes it wrote, or None for a damaged block.
    #[allow(unsafe_code)]
    pub(crate) fn decode(&self, block: &[u8], output: &mut [u8]) -> Result<Option<usize>> {
        let Some((_, decompress)) = self.0.as_deref() else { return decode_without_library(block, output) };
        let mut padded = vec![0; output.len() + OUTPUT_PADDING];
        let none = null_mut();
        // SAFETY: Both buffers are as long as is said, and in its fuzz-safe mode the library stays within them.
        let written = unsafe {
            let [from, to] = [block.len(), output.len()].map(|length| length as isize);
            decompress(block.as_ptr(), from, padded.as_mut_ptr(), to, 1, 0, 0, none, 0, none, none, none, 0, UNTHREADED)
        };
        output.copy_from_slice(&padded[..output.len()]);
        Ok(usize::try_from(written).ok())
    }
}

/// Any two decoders give the same bytes, so only whether there is one tells results apart.
impl Serialize for Oodle {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_bool(self.0.is_some() || cfg!(feature = "oodle"))
    }
}

#[cfg(feature = "oodle")]
fn decode_without_library(block: &[u8], output: &mut [u8]) -> Result<Option<usize>> {
    // The decoder panics on some damaged blocks.
    let decode = std::panic::AssertUnwindSafe(|| oozextract::Extractor::new().read_from_slice(block, output).ok());
    Ok(std::panic::catch_unwind(decode).ok().flatten())
}

#[cfg(not(feature = "oodle"))]
fn decode_without_library(_: &[u8], _: &mut [u8]) -> Result<Option<usize>> {
    let cause = "it is compressed with Oodle, whose library comes with Unreal: give --oodle or WPD_OODLE the folder of \
                 your Unreal installation, or the oo2core library in it";
    Err(Fault::gap(crate::Gap::Oodle, cause))
}
