//! Writes to standard output. Every write is flushed, and a reader that has left is no error.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use wpd_base::locked;

static CLOSED: AtomicBool = AtomicBool::new(false);
static FAILURE: Mutex<Option<std::io::Error>> = Mutex::new(None);

/// Why some output was lost, if any was.
pub(crate) fn take_failure() -> Option<std::io::Error> {
    locked(&FAILURE).take()
}

pub(crate) fn is_closed() -> bool {
    CLOSED.load(Ordering::Relaxed)
}

pub(crate) fn print(text: &str) {
    let mut out = std::io::stdout().lock();
    // Any other failure, such as a full disk under the log, may pass.
    match writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => CLOSED.store(true, Ordering::Relaxed),
        Err(error) => *locked(&FAILURE) = Some(error),
        Ok(()) => {}
    }
}

pub(crate) fn print_json(value: &impl Serialize) {
    print(&serde_json::to_string(value).expect("answers have string keys"));
}

/// The JSON or the sentence, whichever was asked for.
pub(crate) fn print_either(json: bool, value: &impl Serialize, text: &str) {
    if json { print_json(value) } else { print(text) }
}

/// Labels come from files, and must not be able to steer a terminal or break a table.
pub(crate) fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Gives a line for each.
pub(crate) fn warning_lines(warnings: &[String]) -> String {
    warnings.iter().map(|warning| format!("warning  {}\n", plain(warning))).collect()
}

/// It gives text such as `12,345`.
pub(crate) fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// It gives text such as `1 actor` or `2 actors`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}
