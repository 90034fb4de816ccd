//! What a reader has to say about a file. The caller knows the path.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub line: Option<usize>,
    pub message: String,
}

/// A value with its warnings, or the one error that stopped the reader.
pub type Reading<T> = Result<(T, Vec<Diagnostic>), Diagnostic>;

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }

    /// It gives text such as `world.toml:3: the cause`.
    pub fn in_file(&self, file: impl std::fmt::Display) -> String {
        format!("{file}{}: {}", self.line.map_or(String::new(), |line| format!(":{line}")), self.message)
    }

    pub(crate) fn at_offset(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Self { line: Some(line), message: message.into() }
    }
}

/// The end of a sentence about an unknown name: the nearest known one, or nothing if none is known.
pub fn did_you_mean(unknown: &str, known: impl IntoIterator<Item: AsRef<str>>) -> String {
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), &name.to_lowercase());
    let nearest = known.into_iter().max_by(|a, b| likeness(a.as_ref()).total_cmp(&likeness(b.as_ref())));
    match nearest.as_ref().map(AsRef::as_ref) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("; did you mean `{nearest}`?"),
        Some(nearest) => format!("; the nearest known name is `{nearest}`"),
        None => String::new(),
    }
}
