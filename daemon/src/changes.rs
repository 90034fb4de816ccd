//! Gathers changed paths until the saving is over: briefly for one actor, longer where more is likely to follow.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// However busy the folder, nothing waits longer.
const CEILING: Duration = Duration::from_secs(2);
/// More paths than this are a checkout or an export, not a save.
const BURST: usize = 32;

#[derive(Clone, Copy)]
pub(crate) enum PathKind {
    /// Small enough to be written at once.
    Text,
    /// A mesh or a texture, which is written in pieces and often with companions.
    Asset,
    /// Many editors move the old file away before they move the new one in.
    Gone,
}

#[derive(Default)]
pub(crate) struct ChangedPaths {
    pub(crate) paths: BTreeSet<String>,
    pub(crate) reshaped: BTreeSet<String>,
    /// It has when the first one came, and when to look.
    times: Option<(Instant, Instant)>,
}

impl ChangedPaths {
    pub(crate) fn add(&mut self, path: String, kind: PathKind, now: Instant) {
        self.paths.insert(path);
        let quiet = Duration::from_millis(match kind {
            _ if self.paths.len() > BURST => 150,
            PathKind::Text => 4,
            PathKind::Asset => 25,
            PathKind::Gone => 100,
        });
        let (first, due) = self.times.unwrap_or((now, now));
        self.times = Some((first, due.max(now + quiet).min(first + CEILING)));
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        self.times.map(|(_, due)| due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_is_never_quiet_is_looked_at_all_the_same() {
        let mut changes = ChangedPaths::default();
        let start = Instant::now();
        changes.add("a".into(), PathKind::Gone, start);
        changes.add("b".into(), PathKind::Text, start);
        assert_eq!(changes.due(), Some(start + Duration::from_millis(100)));
        (0..5000).for_each(|tick| changes.add("a".into(), PathKind::Text, start + Duration::from_millis(tick)));
        assert_eq!(changes.due(), Some(start + CEILING));
    }
}
