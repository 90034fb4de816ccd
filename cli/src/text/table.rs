//! Rows of text in columns.

use std::io::Write;

use crate::console::plain;

/// No more problems or sources are listed; `--json` has them all.
pub(crate) const MAX_SHOWN: usize = 30;

pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut writer = tabwriter::TabWriter::new(Vec::new()).padding(2);
    for row in rows {
        let _ = writeln!(writer, "{}", row.map(|cell| plain(&cell)).join("\t"));
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

pub(crate) fn titled<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>, noun: &str) -> String {
    let mut rows = rows.peekable();
    match rows.peek() {
        None => format!("There are no {noun}.\n"),
        Some(_) => table([titles.map(String::from)].into_iter().chain(rows)),
    }
}
