//! JSON as people write it: with comments and trailing commas. An error says where and what.

use serde::de::{DeserializeOwned, DeserializeSeed};

use crate::Diagnostic;
use crate::locate::{FailAt, PathStep};
use crate::report::deserialize_noting_unknown;
use crate::text::{LONE_BACKSLASH, lookalike_in};

/// Checked before parsing, since a value takes far more memory than its text. An instance is one object.
const LIMITS: [(u8, usize, &str); 2] = [(b'{', 1 << 20, "instances and other objects"), (b',', 1 << 24, "values")];

/// It may be in any encoding that an actor's file may have.
pub fn read_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Diagnostic> {
    parse(&crate::text::decode(bytes)?).map(|(value, _)| value)
}

/// Also returns the paths of the unknown fields.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<(T, Vec<Vec<PathStep>>), Diagnostic> {
    for (mark, limit, what) in LIMITS {
        let count = if text.len() > limit { text.bytes().filter(|&byte| byte == mark).count() } else { 0 };
        if count > limit {
            let cause = format!("it has {count} {what}, over the limit of {limit}; split it");
            return Err(Diagnostic::at_offset("", 0, cause));
        }
    }
    let read = |text: &str| {
        let mut parser = serde_json::Deserializer::from_str(text);
        let read = deserialize_noting_unknown(&mut parser)?;
        parser.end().map(|()| read)
    };
    read(text).or_else(|error| match error.is_syntax().then(|| strict(text)).flatten() {
        Some(strict) => read(&strict).map_err(|error| describe(&error, text)),
        None => Err(describe(&error, text)),
    })
}

pub(crate) fn line_of(text: &str, path: &[PathStep]) -> Option<usize> {
    let failure = |text: &str| FailAt(path).deserialize(&mut serde_json::Deserializer::from_str(text)).err();
    let error = failure(text)?;
    Some(if error.is_syntax() { failure(&strict(text)?)? } else { error }.line())
}

/// Every byte stays in its old line and column.
fn strict(text: &str) -> Option<String> {
    let mut stripped = format!("{text}\n");
    json_strip_comments::strip(&mut stripped).ok()?;
    let bytes = stripped.bytes().zip(text.bytes()).map(|(new, old)| if old == b'\n' { old } else { new });
    String::from_utf8(bytes.collect()).ok()
}

fn describe(error: &serde_json::Error, text: &str) -> Diagnostic {
    let line = error.line().max(1);
    let said = error.to_string();
    let cause =
        said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause).replace("expected f64", "expected a number");
    let rest = text.lines().nth(line - 1).and_then(|line| line.get(error.column().saturating_sub(1)..));
    let lookalike = text.lines().nth(line - 1).filter(|_| error.is_syntax()).and_then(lookalike_in);
    let message = match rest.map(|rest| rest.chars().take(24).collect::<String>()) {
        _ if error.is_eof() => "the file ends in the middle of its JSON".into(),
        _ if cause == "invalid escape" => LONE_BACKSLASH.into(),
        Some(rest) if error.is_syntax() && ["NaN", "Inf", "inf"].iter().any(|word| rest.starts_with(word)) => {
            format!("a number must be finite, at `{rest}`")
        }
        Some(rest) if error.is_syntax() => format!("{cause}, at `{rest}`"),
        _ => cause,
    };
    Diagnostic { line: Some(line), message: lookalike.unwrap_or(message) }
}
