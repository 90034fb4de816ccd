//! A folder or an S3 bucket, as blocking calls that end in time. After one has failed, others fail at once for a while.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant, SystemTime};

use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use wpd_base::locked;

use crate::bucket;
use crate::shared_error::{Result, SharedError, unusable};

const OUTAGE: Duration = Duration::from_secs(30);
/// A transfer that is slower than this counts as a failure.
const SLOWEST_BYTES_A_SECOND: u64 = 256 << 10;
const MAX_OBJECT_BYTES: u64 = 1 << 32;
/// The listing of one folder gets the time of a transfer of this size.
const MAX_LISTING_BYTES: u64 = 32 << 20;

/// It is never dropped, since that would wait for a call that hangs on a dead network drive.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).max_blocking_threads(32).enable_all().build()
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
pub enum Location {
    /// The path is absolute.
    #[display("{}", _0.display())]
    Folder(PathBuf),
    /// The prefix has no slash at either end.
    #[display("s3://{name}/{prefix}")]
    Bucket { name: String, prefix: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sharing {
    pub location: Location,
    pub writable: bool,
    /// An answer must begin within it.
    pub timeout: Duration,
}

impl FromStr for Location {
    type Err = SharedError;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once("://") {
            None => Ok(Self::Folder(std::path::absolute(text).map_err(unusable)?.components().collect())),
            Some(("s3", rest)) if !rest.is_empty() && !rest.starts_with('/') && !rest.contains('@') => {
                let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                Ok(Self::Bucket { name: name.into(), prefix: prefix.trim_matches('/').into() })
            }
            _ => Err(SharedError::Location),
        }
    }
}

type Connection = Arc<dyn ObjectStore>;

pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) bytes: u64,
    pub(crate) written: SystemTime,
}

pub(crate) struct Remote {
    sharing: Sharing,
    store: Arc<Mutex<Option<Connection>>>,
    outage: Mutex<Option<(Instant, SharedError)>>,
}

fn connect(sharing: &Sharing, is_first: bool) -> Result<Connection> {
    match &sharing.location {
        Location::Folder(folder) => {
            // Neither the folders above it nor one that has vanished: that may be a drive that is not mounted.
            if sharing.writable && is_first {
                let _ = std::fs::create_dir(folder);
            }
            std::fs::read_dir(folder).map_err(unusable)?;
            Ok(Arc::new(LocalFileSystem::new_with_prefix(folder)?))
        }
        Location::Bucket { name, .. } => Ok(Arc::new(bucket::open(name, sharing.timeout)?)),
    }
}

fn unless_absent<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error @ object_store::Error::NotFound { .. }) if !error.to_string().contains("NoSuchBucket") => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

impl Remote {
    pub(crate) fn new(sharing: Sharing) -> Self {
        Self { sharing, store: Arc::default(), outage: Mutex::default() }
    }

    /// The same place, with outages of its own.
    pub(crate) fn with_timeout(&self, timeout: Duration) -> Self {
        Self { store: self.store.clone(), ..Self::new(Sharing { timeout, ..self.sharing.clone() }) }
    }

    pub(crate) fn end_outage(&self) {
        *locked(&self.outage) = None;
    }

    /// The first is where it is written. The first release escaped a prefix's special characters, so it may lie there too.
    fn paths(&self, name: &str) -> Vec<Path> {
        let Location::Bucket { prefix, .. } = &self.sharing.location else { return vec![name.into()] };
        let key = format!("{prefix}/{name}");
        let mut paths: Vec<Path> = Path::parse(&key).into_iter().chain([Path::from(&*key)]).collect();
        paths.dedup();
        paths
    }

    pub(crate) fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        for path in self.paths(name) {
            let Some(found) = self.call(0, async |store| unless_absent(store.get(&path).await))? else { continue };
            return match found.meta.size {
                size @ ..=MAX_OBJECT_BYTES => self.call(size, async |_| Ok(Some(found.bytes().await?.into()))),
                _ => Ok(Some(Vec::new())),
            };
        }
        Ok(None)
    }

    pub(crate) fn has(&self, name: &str) -> Result<bool> {
        Ok(self.call(0, async |store| unless_absent(store.head(&self.paths(name)[0]).await))?.is_some())
    }

    /// Nobody ever sees a part of it.
    pub(crate) fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let path = &self.paths(name)[0];
        self.call(bytes.len() as u64, async |store| Ok(store.put(path, bytes.into()).await?)).map(drop)
    }

    pub(crate) fn delete(&self, name: &str) -> Result<()> {
        let delete = |path: &Path| self.call(0, async |store| unless_absent(store.delete(path).await).map(drop));
        self.paths(name).iter().try_for_each(delete)
    }

    /// Lists what lies in the subfolders of `folder`.
    pub(crate) fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let list =
            |path: &Path| self.call(MAX_LISTING_BYTES, async |store| Ok(store.list_with_delimiter(Some(path)).await?));
        let mut all = Vec::new();
        for path in self.paths(folder) {
            for subfolder in list(&path)?.common_prefixes {
                let listed = |object: ObjectMeta| {
                    let name = format!("{folder}/{}/{}", subfolder.filename()?, object.location.filename()?);
                    Some(Listed { name, bytes: object.size, written: object.last_modified.into() })
                };
                all.extend(list(&subfolder)?.objects.into_iter().filter_map(listed));
            }
        }
        Ok(all)
    }

    fn call<T>(&self, bytes: u64, work: impl AsyncFnOnce(Connection) -> Result<T>) -> Result<T> {
        if let Some((_, cause)) = locked(&self.outage).as_ref().filter(|(since, _)| since.elapsed() < OUTAGE) {
            return Err(cause.clone());
        }
        let limit = self.sharing.timeout + Duration::from_secs(bytes / SLOWEST_BYTES_A_SECOND);
        let runtime = RUNTIME.as_ref().map_err(unusable)?;
        let outcome = runtime.block_on(async { timeout(limit, async { work(self.store().await?).await }).await });
        let outcome = outcome.unwrap_or(Err(SharedError::TooSlow));
        if let Err(cause) = &outcome {
            *locked(&self.outage) = Some((Instant::now(), cause.clone()));
        }
        outcome
    }

    /// A folder is opened anew each time, to see that it is still there.
    async fn store(&self) -> Result<Connection> {
        let known = locked(&self.store).clone();
        let sharing = self.sharing.clone();
        if let (Some(store), Location::Bucket { .. }) = (&known, &sharing.location) {
            return Ok(store.clone());
        }
        let connected = tokio::task::spawn_blocking(move || connect(&sharing, known.is_none())).await;
        let store = connected.map_err(unusable)??;
        Ok(locked(&self.store).insert(store).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_a_folder_or_a_bucket_and_holds_no_keys() {
        let bucket = |prefix: &str| Ok(Location::Bucket { name: "art".into(), prefix: prefix.into() });
        assert_eq!(["s3://art", "s3://art/a/b/"].map(str::parse), [bucket(""), bucket("a/b")]);
        assert_eq!("cache/".parse(), Ok(Location::Folder(std::env::current_dir().unwrap().join("cache"))));
        assert!(
            ["", "s3://", "s3://key:secret@art", "https://example.com/art"]
                .iter()
                .all(|text| text.parse::<Location>().is_err())
        );
    }
}
