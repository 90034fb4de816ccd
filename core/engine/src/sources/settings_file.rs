//! `world.toml`, or its last good content while it is broken.

use std::path::Path;

use wpd_cache::{Index, Table};
use wpd_world::{Diagnostic, SETTINGS_FILE, Settings, read_settings};

use super::stamp::{describe, read_stamped};
use crate::problems::{Owner, Problems};
use crate::{Problem, Result, Severity};

/// The settings to use, and whether the file is broken.
pub(crate) fn read_settings_file(root: &Path, index: &Index, problems: &mut Problems) -> Result<(Settings, bool)> {
    let last_good: Option<Vec<u8>> = index.get(Table::Settings, SETTINGS_FILE)?;
    let bytes = read_stamped(&root.join(SETTINGS_FILE)).map_err(|error| Diagnostic::new(describe(&error)));
    let owner = Owner::Path(SETTINGS_FILE.into());
    match bytes.and_then(|(bytes, _)| Ok((read_settings(&bytes)?, bytes))) {
        Ok(((settings, warnings), bytes)) => {
            if last_good.as_ref() != Some(&bytes) {
                index.put(Table::Settings, SETTINGS_FILE, &bytes)?;
            }
            let warning = |diagnostic| Problem::from_reader(Severity::Warning, SETTINGS_FILE, diagnostic);
            problems.set(owner, warnings.into_iter().map(warning).collect());
            Ok((settings, false))
        }
        Err(error) => {
            problems.set(owner, vec![Problem::from_reader(Severity::Error, SETTINGS_FILE, error)]);
            let kept = last_good.and_then(|bytes| read_settings(&bytes).ok());
            Ok((kept.map(|(settings, _)| settings).unwrap_or_default(), true))
        }
    }
}
