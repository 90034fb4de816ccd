//! Patterns in which `*` matches any text.

pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_matches_any_text() {
        for (pattern, expected) in
            [("Near/*", true), ("*X-2*Y1", true), ("*", true), ("Near", false), ("*Y1*X-2", false)]
        {
            assert_eq!(matches(pattern, "Near/MainGrid_L0_X-2_Y1"), expected, "{pattern}");
        }
        assert!(!matches("ab*ba", "aba"));
    }
}
