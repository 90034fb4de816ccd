//! Keeps the cause of each thread's last failure.

use std::cell::RefCell;
use std::error::Error;
use std::ffi::{CString, c_char};

pub(crate) type Fallible<T> = Result<T, Box<dyn Error>>;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// A C string cannot hold a zero, so those are left out.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

pub(crate) fn report<T>(work: impl FnOnce() -> Fallible<T>) -> Option<T> {
    work().inspect_err(|error| LAST_ERROR.set(c_string(&error.to_string()))).ok()
}

/// Why the last call on this thread that failed did so. It lasts until the next failure there.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|error| error.as_ptr())
}
