//! The SQLite index: a few tables of encoded values by key. Writes gather in one transaction until `commit`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, ffi};
use serde::{Serialize, de::DeserializeOwned};
use strum::IntoEnumIterator;

use crate::CacheError;
use crate::checkpoints::Checkpoints;

/// Takes an index from one format to the next, within a transaction.
type Migration = fn(&Connection) -> rusqlite::Result<()>;

/// The first leads from format 1 to 2. Any change to a table or to the encoding of a stored type adds one, and adds a
/// cache of the new format to `tests/caches`.
const MIGRATIONS: &[Migration] = &[extend_rows];
/// Left where a damaged index could not be deleted while it was open, as on Windows.
const CONDEMNED: &str = "index.damaged";
const MAX_UNSYNCED_AGE: Duration = Duration::from_secs(5);
pub const INDEX_FILE: &str = "index.sqlite";

/// A variant's name is that of its table in the file.
#[derive(Clone, Copy, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Table {
    /// The last good settings.
    Settings,
    /// It maps a path to the file's stamp and its last good descriptor.
    Actors,
    /// It maps the digest of an asset's description to the files read, and what they gave.
    Assets,
    /// It maps the digest of a recipe to what it baked into.
    Results,
    /// It maps a name to the recipe that the HLOD last took.
    Hlods,
    /// It maps a name to the fields behind that recipe, and which of them had changed.
    Reasons,
    /// It maps a GUID to where the actor was before it named an asset that cannot be read.
    KeptBounds,
    /// It is as `Actors`, for the levels that are instanced.
    LevelActors,
    /// It maps the digest of a recipe to when its result last stopped being an HLOD's.
    LastUses,
}

pub struct Index {
    /// It ends before the connection does, which is then the last and removes the log.
    checkpoints: Checkpoints,
    connection: Connection,
    path: PathBuf,
    /// None unless this value has made the file.
    created: Option<Instant>,
}

/// Closing waits for the disk three times. A power cut that tears an index this young costs only that much work.
impl Drop for Index {
    fn drop(&mut self) {
        if self.created.is_some_and(|created| created.elapsed() < MAX_UNSYNCED_AGE) {
            let _ = self.connection.execute_batch("PRAGMA synchronous = OFF");
        }
    }
}

type Result<T> = std::result::Result<T, CacheError>;

impl Index {
    /// An index that is no database at all is replaced, since everything in it can be made again.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_with(folder, MIGRATIONS)
    }

    /// It is for another thread of the process that has it open. It sees what has been committed, and delays no writer.
    pub fn open_for_reading(folder: &Path) -> Result<Self> {
        Self::read_from(folder.join(INDEX_FILE))
    }

    /// Opens the same file again, for another thread to read.
    pub fn reader(&self) -> Result<Self> {
        Self::read_from(self.path.clone())
    }

    fn read_from(path: PathBuf) -> Result<Self> {
        // One that is opened as read-only would not share the process's lock.
        let opened = open_file(&path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE);
        match opened.and_then(|connection| connection.pragma_update(None, "query_only", true).map(|()| connection)) {
            Ok(connection) => Ok(Self { connection, path, checkpoints: Checkpoints::default(), created: None }),
            Err(cause) => Err(CacheError::Index { path, cause }),
        }
    }

    fn open_with(folder: &Path, migrations: &[Migration]) -> Result<Self> {
        let path = folder.join(INDEX_FILE);
        if folder.join(CONDEMNED).exists() {
            discard(&path);
        }
        let connected = match connect(&path, migrations) {
            Err(error) if is_damage(&error) => {
                discard(&path);
                connect(&path, migrations)
            }
            other => other,
        };
        match connected {
            Ok((connection, found)) if found <= latest(migrations) => {
                let created = (found == 0).then(Instant::now);
                Ok(Self { connection, path, checkpoints: Checkpoints::default(), created })
            }
            Ok((_, found)) => Err(CacheError::TooNew { path: folder.to_owned(), found }),
            Err(cause) => Err(CacheError::Index { path, cause }),
        }
    }

    /// Reads every page and row.
    pub fn check(&self) -> Result<()> {
        self.with(|connection| {
            let verdict: String = connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
            if verdict == "ok" { Ok(()) } else { Err(corrupt()) }
        })?;
        Table::iter().try_for_each(|table| self.for_each(table, |_, ()| {}))
    }

    /// A value that does not decode counts as absent.
    pub fn get<T: DeserializeOwned>(&self, table: Table, key: &str) -> Result<Option<T>> {
        self.with(|connection| {
            let mut select = connection.prepare_cached(&format!("SELECT key, value FROM {table} WHERE key = ?1"))?;
            Ok(select.query_row([key], |row| Ok(wpd_base::decode(checked(row)?.1))).optional()?.flatten())
        })
    }

    pub fn has_rows(&self, table: Table) -> Result<bool> {
        self.with(|connection| connection.prepare(&format!("SELECT 1 FROM {table}"))?.exists([]))
    }

    /// It goes in the order of the keys.
    pub fn for_each<T: DeserializeOwned>(&self, table: Table, mut visit: impl FnMut(&str, T)) -> Result<()> {
        self.for_each_encoded(table, &mut |key, bytes| {
            if let Some(value) = wpd_base::decode(bytes) {
                visit(key, value);
            }
        })
    }

    pub fn for_each_encoded(&self, table: Table, visit: &mut dyn FnMut(&str, &[u8])) -> Result<()> {
        self.with(|connection| {
            let mut select = connection.prepare(&format!("SELECT key, value FROM {table} ORDER BY key"))?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let (key, bytes) = checked(row)?;
                visit(key, bytes);
            }
            Ok(())
        })
    }

    pub fn put(&self, table: Table, key: &str, value: &impl Serialize) -> Result<()> {
        let mut bytes = wpd_base::encode(value);
        bytes.extend(checksum(key, &bytes));
        self.checkpoints.count(key.len() + bytes.len());
        self.write(&format!("INSERT OR REPLACE INTO {table} VALUES (?1, ?2)"), (key, bytes))
    }

    pub fn remove(&self, table: Table, key: &str) -> Result<()> {
        self.write(&format!("DELETE FROM {table} WHERE key = ?1"), [key])
    }

    pub fn commit(&self) -> Result<()> {
        self.with(|connection| if connection.is_autocommit() { Ok(()) } else { connection.execute_batch("COMMIT") })?;
        self.checkpoints.start_if_due(&self.path);
        Ok(())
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

/// In format 2 a result ends in its analysis and its measurement, and an asset in its LODs and its two kinds of collision
/// helpers. A zero says that one is absent.
fn extend_rows(connection: &Connection) -> rusqlite::Result<()> {
    for (table, absent) in [(Table::Results, &[0, 0][..]), (Table::Assets, &[0, 0, 0])] {
        let mut select = connection.prepare(&format!("SELECT key, value FROM {table}"))?;
        let extended = |row: &Row| checked(row).map(|(key, value)| (key.to_owned(), [value, absent].concat()));
        for (key, mut value) in select.query_map([], extended)?.collect::<rusqlite::Result<Vec<_>>>()? {
            value.extend(checksum(&key, &value));
            connection.execute(&format!("UPDATE {table} SET value = ?2 WHERE key = ?1"), (key, value))?;
        }
    }
    Ok(())
}

/// Ends each value, since SQLite notices damage only to its own structures.
fn checksum(key: &str, value: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key.as_bytes());
    hasher.update(value);
    hasher.finalize().to_le_bytes()
}

fn checked<'a>(row: &'a Row) -> rusqlite::Result<(&'a str, &'a [u8])> {
    let parts = row.get_ref(0)?.as_str().ok().zip(row.get_ref(1)?.as_blob().ok().and_then(<[u8]>::split_last_chunk));
    let sound = parts.filter(|(key, (value, sum))| checksum(key, value) == **sum);
    sound.map(|(key, (value, _))| (key, value)).ok_or_else(corrupt)
}

fn corrupt() -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), None)
}

/// Our statements are fixed, so one that SQLite cannot make sense of has met a damaged schema.
fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt | ErrorCode::Unknown))
        || matches!(error, rusqlite::Error::SqlInputError { .. })
}

fn discard(path: &Path) {
    for end in ["-wal", "-shm", ""] {
        let _ = fs::remove_file(path.with_file_name(format!("{INDEX_FILE}{end}")));
    }
    let marker = path.with_file_name(CONDEMNED);
    let _ = if path.exists() { fs::write(marker, "") } else { fs::remove_file(marker) };
}

fn latest(migrations: &[Migration]) -> u32 {
    1 + migrations.len() as u32
}

/// The log's index is usually a mapped file, which is unsafe on a network drive. Only one process has a cache at a time, so
/// on Unix it takes the file exclusively, and its connections share that index in memory.
pub(crate) fn open_file(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    Connection::open_with_flags_and_vfs(path, flags, if cfg!(unix) { "unix-excl" } else { "win32" })
}

/// Also returns the format that the file had; 0 if it is new.
fn connect(path: &Path, migrations: &[Migration]) -> rusqlite::Result<(Connection, u32)> {
    let mut connection = open_file(path, OpenFlags::default())?;
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found == 0 {
        // A new index has nothing to lose, and one that a power cut has torn is replaced.
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")?;
    }
    if found < latest(migrations) {
        let transaction = connection.transaction()?;
        let create = |table: Table| {
            transaction.execute_batch(&format!("CREATE TABLE {table} (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID"))
        };
        match found {
            0 => Table::iter().try_for_each(create)?,
            _ => migrations[found as usize - 1..].iter().try_for_each(|migrate| migrate(&transaction))?,
        }
        transaction.pragma_update(None, "user_version", latest(migrations))?;
        transaction.commit()?;
    }
    // A power cut may lose the last commits, which are then done again, but cannot tear one.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 33554432")?;
    Ok((connection, found))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_commit_reaches_the_file_while_the_index_is_open() {
        let folder = tempfile::tempdir().unwrap();
        let mut index = Index::open(folder.path()).unwrap();
        let mut file_bytes_after = |rows: std::ops::Range<u32>| {
            rows.for_each(|row| index.put(Table::Actors, &row.to_string(), &"x".repeat(1 << 20)).unwrap());
            index.commit().unwrap();
            drop(std::mem::take(&mut index.checkpoints));
            folder.path().join(INDEX_FILE).metadata().unwrap().len()
        };
        assert!(file_bytes_after(0..1) < 1 << 20);
        assert!(file_bytes_after(1..6) > 6 << 20);
        assert_eq!([Table::Actors, Table::Hlods].map(|table| index.has_rows(table).unwrap()), [true, false]);
    }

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
    #[cfg(unix)]
    fn a_reader_follows_the_writer_without_a_mapped_file() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(folder.path()).unwrap();
        let reader = Index::open_for_reading(folder.path()).unwrap();
        index.put(Table::Hlods, "key", &1u32).unwrap();
        assert_eq!(reader.get::<u32>(Table::Hlods, "key").unwrap(), None);
        index.commit().unwrap();
        assert_eq!(reader.get::<u32>(Table::Hlods, "key").unwrap(), Some(1));
        assert!(reader.put(Table::Hlods, "key", &2u32).is_err());
        let exists = |end: &str| folder.path().join(format!("{INDEX_FILE}-{end}")).exists();
        assert_eq!([exists("wal"), exists("shm")], [true, false]);
    }

    #[test]
    fn a_migration_is_done_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open_with(folder.path(), &[]).unwrap();
        index.put(Table::Hlods, "moved", &1u32).and_then(|()| index.commit()).unwrap();
        drop(index);
        let moves: Migration = |it| it.execute_batch("INSERT INTO reasons SELECT * FROM hlods; DELETE FROM hlods");
        let fails: Migration = |_| Err(rusqlite::Error::InvalidQuery);
        let rows = |index: Index| [Table::Hlods, Table::Reasons].map(|table| index.get::<u32>(table, "moved").unwrap());
        assert!(Index::open_with(folder.path(), &[moves, fails]).is_err());
        assert_eq!(rows(Index::open_with(folder.path(), &[]).unwrap()), [Some(1), None]);
        assert_eq!(rows(Index::open_with(folder.path(), &[moves]).unwrap()), [None, Some(1)]);
        assert_eq!(rows(Index::open_with(folder.path(), &[moves, |_| Ok(())]).unwrap()), [None, Some(1)]);
    }

    #[test]
    fn a_changed_byte_in_a_row_is_damage() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(folder.path()).unwrap();
        index.put(Table::Hlods, "key", &"value").and_then(|()| index.commit()).unwrap();
        drop(index);
        let path = folder.path().join(INDEX_FILE);
        let mut bytes = fs::read(folder.path().join(INDEX_FILE)).unwrap();
        let at = bytes.windows(6).position(|window| window == b"\x05value").unwrap();
        bytes[at + 1] = b'V';
        fs::write(path, bytes).unwrap();
        assert!(matches!(Index::open(folder.path()).unwrap().check(), Err(CacheError::Discarded(_))));
        assert_eq!(Index::open(folder.path()).unwrap().get::<String>(Table::Hlods, "key").unwrap(), None);
    }

    #[test]
    fn a_newer_format_is_refused_and_garbage_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        Index::open(folder.path()).unwrap().connection.pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(Index::open(folder.path()), Err(CacheError::TooNew { found: 99, .. })));
        fs::write(folder.path().join(INDEX_FILE), [7; 9000]).unwrap();
        assert_eq!(Index::open(folder.path()).unwrap().get::<u32>(Table::Hlods, "any").unwrap(), None);
    }
}
