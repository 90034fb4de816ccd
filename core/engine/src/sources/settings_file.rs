//! `world.toml`, over the world source's own settings if it has any. While either is broken, its last good content stands.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use wpd_cache::{Index, Table};
use wpd_world::{Diagnostic, SETTINGS_FILE, Settings, read_settings, read_settings_over};

use super::folder::WorldFolder;
use super::stamp::{describe, read_stamped};
use super::world_source::BaseSettings;
use crate::error::Result;
use crate::journal::Journal;
use crate::problems::{Owner, Problem, Severity};

const MAX_SETTINGS_MIB: u64 = 4;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct WorldSettings {
    /// The last good ones.
    pub(crate) settings: Arc<Settings>,
    pub(crate) broken_by: Option<String>,
}

fn read_file(folder: &WorldFolder, is_optional: bool) -> io::Result<Vec<u8>> {
    let read = folder.locate(SETTINGS_FILE).and_then(|real| read_stamped(&real, MAX_SETTINGS_MIB));
    folder.note_if_in_use(SETTINGS_FILE, &read);
    match read {
        Err(error) if error.kind() == ErrorKind::NotFound && is_optional => Ok(b"format = 1".into()),
        read => read.map(|(bytes, _)| bytes),
    }
}

/// The file as it is now, and then as it last could be read.
pub(super) fn versions(folder: &WorldFolder, index: &Index) -> Result<Vec<Vec<u8>>> {
    Ok(read_file(folder, true).into_iter().chain(index.get(Table::Settings, SETTINGS_FILE)?).collect())
}

pub(super) fn read(base: Option<BaseSettings>, folder: &WorldFolder, journal: &mut Journal) -> Result<WorldSettings> {
    let (base, mut problems) = base.map_or((None, Vec::new()), |base| (Some(base.settings), base.problems));
    let parse =
        |bytes: &[u8]| base.as_ref().map_or_else(|| read_settings(bytes), |base| read_settings_over(bytes, base));
    let last_good: Option<Vec<u8>> = journal.index.get(Table::Settings, SETTINGS_FILE)?;
    let bytes = read_file(folder, base.is_some()).map_err(|error| Diagnostic::new(describe(&error)));
    let settings = match bytes.and_then(|bytes| Ok((parse(&bytes)?, bytes))) {
        Ok(((settings, warnings), bytes)) => {
            if last_good.as_ref() != Some(&bytes) {
                journal.index.put(Table::Settings, SETTINGS_FILE, &bytes)?;
            }
            problems.extend(warnings.into_iter().map(|it| Problem::from_reader(Severity::Warning, SETTINGS_FILE, it)));
            settings
        }
        Err(error) => {
            problems.push(Problem::from_reader(Severity::Error, SETTINGS_FILE, error));
            let kept = last_good.and_then(|bytes| parse(&bytes).ok()).map(|(settings, _)| settings);
            kept.or(base).unwrap_or_default()
        }
    };
    let broken_by = problems.iter().find(|it| it.severity == Severity::Error).map(|error| error.path.clone());
    journal.problems.set(Owner::Path(SETTINGS_FILE.into()), problems);
    Ok(WorldSettings { settings: Arc::new(settings), broken_by })
}
