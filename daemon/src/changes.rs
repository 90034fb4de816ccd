//! Gathers changed paths until the saving is over: briefly for one actor, longer where more is likely to follow.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// However busy the folder, nothing waits longer.
const CEILING: Duration = Duration::from_secs(2);
/// More paths than this are a checkout or an export, not a save.
const BURST: usize = 32;
/// A change that comes sooner after the last look is one of a series, and more may follow.
const SERIES_GAP: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub(crate) enum PathKind {
    /// It was never read, and has gone already.
    Temporary,
    /// A text was renamed into its place, so it is whole.
    Replaced,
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
    last_taken: Option<Instant>,
}

impl ChangedPaths {
    pub(crate) fn add(&mut self, path: String, kind: PathKind, now: Instant) {
        self.paths.insert(path);
        if matches!(kind, PathKind::Temporary) && self.paths.len() == 1 {
            self.times = self.times.map(|(first, _)| (first, now));
        }
        let (first, due) = self.times.unwrap_or((now, now));
        let is_one_save = self.paths.len() <= 2 && self.last_taken.is_none_or(|taken| first >= taken + SERIES_GAP);
        let quiet = Duration::from_millis(match kind {
            _ if self.paths.len() > BURST => 150,
            PathKind::Temporary | PathKind::Replaced if is_one_save => 1,
            PathKind::Temporary | PathKind::Replaced | PathKind::Text => 4,
            PathKind::Asset => 25,
            PathKind::Gone => 100,
        });
        self.times = Some((first, due.max(now + quiet).min(first + CEILING)));
    }

    /// Gives all that it has gathered, and starts afresh.
    pub(crate) fn take(&mut self, now: Instant) -> Self {
        let last_taken = self.times.map_or(self.last_taken, |_| Some(now));
        std::mem::replace(self, Self { last_taken, ..Self::default() })
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        self.times.map(|(_, due)| due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_save_through_a_temporary_is_looked_at_sooner_than_several_or_a_series() {
        let start = Instant::now();
        let at = |milliseconds: u64| start + Duration::from_millis(milliseconds);
        let save = |changes: &mut ChangedPaths, name: &str, now: Instant| {
            changes.add(format!("{name}.tmp"), PathKind::Text, now);
            changes.add(format!("{name}.tmp"), PathKind::Temporary, now);
            changes.add(name.into(), PathKind::Replaced, now);
            changes.due()
        };
        let mut changes = ChangedPaths::default();
        assert_eq!([save(&mut changes, "a", at(0)), save(&mut changes, "b", at(0))], [Some(at(1)), Some(at(4))]);
        changes.take(at(4));
        assert_eq!(save(&mut changes, "c", at(6)), Some(at(10)));
        changes.take(at(10));
        assert_eq!(save(&mut changes, "d", at(50)), Some(at(51)));
        changes.take(at(51));
        changes.add("mesh.glb".into(), PathKind::Asset, at(100));
        assert_eq!(save(&mut changes, "e", at(100)), Some(at(125)));
    }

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
