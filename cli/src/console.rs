//! Standard output. Every write is flushed, and a reader that has left is no error.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use wpd_daemon::Answer;

static CLOSED: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_closed() -> bool {
    CLOSED.load(Ordering::Relaxed)
}

pub(crate) fn print(text: &str) {
    let mut out = std::io::stdout().lock();
    if writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()).is_err() {
        CLOSED.store(true, Ordering::Relaxed);
    }
}

/// On one line.
pub(crate) fn print_json(value: &impl Serialize) {
    print(&serde_json::to_string(value).expect("answers have string keys"));
}

pub(crate) fn print_answer_json(answer: &Answer) {
    match answer {
        Answer::Status(status) => print_json(status),
        Answer::List(list) => print_json(list),
        Answer::Actors(actors) => print_json(actors),
        Answer::Cells(cells) => print_json(cells),
        Answer::Explanation(explanation) => print_json(explanation),
        Answer::Verification(verification) => print_json(verification),
        Answer::Setup(plan) => print_json(plan),
        Answer::Check(check) => print_json(check),
        Answer::Audit(check) => print_json(check),
        Answer::Stats(stats) => print_json(stats),
        Answer::Removal(removal) => print_json(removal),
        Answer::Collision(cells) => print_json(cells),
        Answer::Preview(preview) => print_json(preview),
        Answer::Exported(exported) => print_json(exported),
        Answer::Rebuilt(rebuilt) => print_json(rebuilt),
    }
}

/// The JSON or the sentence, whichever was asked for.
pub(crate) fn print_either(json: bool, value: &impl Serialize, text: &str) {
    if json { print_json(value) } else { print(text) }
}

/// Labels come from files, and must not be able to steer a terminal or break a table.
pub(crate) fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Such as `12,345`.
pub(crate) fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// Such as `1 actor` or `2 actors`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}
