//! The SQLite index: a few tables of encoded values by key. Writes gather in one transaction until `commit`.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OptionalExtension};
use serde::{Serialize, de::DeserializeOwned};

use crate::CacheError;

/// Raise it, and migrate in `connect`, with any change to a table or to the encoding of a stored type.
const FORMAT: u32 = 1;
pub const INDEX_FILE: &str = "index.sqlite";

#[derive(Clone, Copy)]
pub enum Table {
    /// The last good settings.
    Settings,
    /// By path: the file's stamp and its last good descriptor.
    Actors,
    /// By the digest of an asset's description: the files read, and what they gave.
    Assets,
    /// By the digest of a recipe: what it baked into.
    Results,
    /// By name: the recipe that the HLOD last took.
    Hlods,
    /// By name: the fields behind that recipe, and which of them had changed.
    Reasons,
    /// By GUID: where an actor was before it named an asset that cannot be read.
    KeptBounds,
    /// As `Actors`, for the levels that are instanced.
    LevelActors,
}

impl Table {
    const ALL: [Self; 8] = [
        Self::Settings,
        Self::Actors,
        Self::Assets,
        Self::Results,
        Self::Hlods,
        Self::Reasons,
        Self::KeptBounds,
        Self::LevelActors,
    ];

    fn name(self) -> &'static str {
        ["settings", "actors", "assets", "results", "hlods", "reasons", "kept_bounds", "level_actors"][self as usize]
    }
}

pub struct Index {
    connection: Connection,
    path: PathBuf,
}

type Result<T> = std::result::Result<T, CacheError>;

impl Index {
    /// An index that is no database at all is replaced, since everything in it can be made again.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(INDEX_FILE);
        let connected = match connect(&path) {
            Err(error) if is_damage(&error) => {
                discard(&path);
                connect(&path)
            }
            other => other,
        };
        match connected {
            Ok((connection, ..=FORMAT)) => Ok(Self { connection, path }),
            Ok((_, found)) => Err(CacheError::TooNew { path: folder.to_owned(), found }),
            Err(cause) => Err(CacheError::Index { path, cause }),
        }
    }

    /// A value that does not decode counts as absent.
    pub fn get<T: DeserializeOwned>(&self, table: Table, key: &str) -> Result<Option<T>> {
        self.with(|connection| {
            let mut select =
                connection.prepare_cached(&format!("SELECT value FROM {} WHERE key = ?1", table.name()))?;
            Ok(select.query_row([key], |row| Ok(wpd_base::decode(row.get_ref(0)?.as_blob()?))).optional()?.flatten())
        })
    }

    /// In the order of the keys.
    pub fn for_each<T: DeserializeOwned>(&self, table: Table, mut visit: impl FnMut(&str, T)) -> Result<()> {
        self.with(|connection| {
            let mut select = connection.prepare(&format!("SELECT key, value FROM {} ORDER BY key", table.name()))?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                if let Some(value) = wpd_base::decode(row.get_ref(1)?.as_blob()?) {
                    visit(row.get_ref(0)?.as_str()?, value);
                }
            }
            Ok(())
        })
    }

    pub fn put(&self, table: Table, key: &str, value: &impl Serialize) -> Result<()> {
        self.write(&format!("INSERT OR REPLACE INTO {} VALUES (?1, ?2)", table.name()), (key, wpd_base::encode(value)))
    }

    pub fn remove(&self, table: Table, key: &str) -> Result<()> {
        self.write(&format!("DELETE FROM {} WHERE key = ?1", table.name()), [key])
    }

    pub fn commit(&self) -> Result<()> {
        self.with(|connection| if connection.is_autocommit() { Ok(()) } else { connection.execute_batch("COMMIT") })
    }

    fn write(&self, statement: &str, values: impl rusqlite::Params) -> Result<()> {
        self.with(|connection| {
            if connection.is_autocommit() {
                connection.execute_batch("BEGIN")?;
            }
            connection.prepare_cached(statement)?.execute(values).map(drop)
        })
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|cause| {
            if !is_damage(&cause) {
                return CacheError::Index { path: self.path.clone(), cause };
            }
            discard(&self.path);
            CacheError::Discarded(self.path.clone())
        })
    }
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt))
}

fn discard(path: &Path) {
    ["", "-wal", "-shm"]
        .iter()
        .for_each(|end| drop(fs::remove_file(path.with_file_name(format!("{INDEX_FILE}{end}")))));
}

/// Also returns the format that the file had; 0 if it is new.
fn connect(path: &Path) -> rusqlite::Result<(Connection, u32)> {
    let connection = Connection::open(path)?;
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format == 0 {
        let create =
            |table: Table| format!("CREATE TABLE {} (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;", table.name());
        let tables: String = Table::ALL.into_iter().map(create).collect();
        connection.execute_batch(&format!(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN; {tables} PRAGMA user_version = {FORMAT}; COMMIT;"
        ))?;
    }
    // A power cut may lose the last commits, which are then done again, but cannot tear one.
    connection.execute_batch("PRAGMA synchronous = NORMAL")?;
    Ok((connection, format))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_committed_survives() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(folder.path()).unwrap();
        index.put(Table::Hlods, "kept", &1u32).unwrap();
        index.commit().unwrap();
        index.put(Table::Hlods, "lost", &2u32).unwrap();
        drop(index);
        let index = Index::open(folder.path()).unwrap();
        let mode: String = index.connection.pragma_query_value(None, "journal_mode", |row| row.get(0)).unwrap();
        let values = ["kept", "lost"].map(|key| index.get::<u32>(Table::Hlods, key).unwrap());
        assert_eq!((values, mode.as_str()), ([Some(1), None], "wal"));
    }

    #[test]
    fn a_newer_format_is_refused_and_garbage_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        Index::open(folder.path()).unwrap().connection.pragma_update(None, "user_version", FORMAT + 1).unwrap();
        assert!(matches!(Index::open(folder.path()), Err(CacheError::TooNew { found: 2, .. })));
        fs::write(folder.path().join(INDEX_FILE), [7; 9000]).unwrap();
        assert_eq!(Index::open(folder.path()).unwrap().get::<u32>(Table::Hlods, "any").unwrap(), None);
    }
}
