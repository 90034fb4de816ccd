//! A folder or an S3 bucket, as blocking calls that end in time. After one has failed, others fail at once for a while.

use std::fmt;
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

use crate::{SharedError, bucket};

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Location {
    /// The path is absolute.
    Folder(PathBuf),
    /// The prefix has no slash at either end.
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
    type Err = String;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once("://") {
            None => std::path::absolute(text).map(|folder| Self::Folder(folder.components().collect())).map_err(|error| error.to_string()),
            Some(("s3", rest)) if !rest.is_empty() && !rest.starts_with('/') && !rest.contains('@') => {
                let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                Ok(Self::Bucket { name: name.into(), prefix: prefix.trim_matches('/').into() })
            }
            _ => Err("give a folder or s3://BUCKET/PREFIX; a server and its keys go in AWS_ENDPOINT, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Bucket { name, prefix } => write!(f, "s3://{name}/{prefix}"),
        }
    }
}

type Result<T, E = String> = std::result::Result<T, E>;
type Store = Arc<dyn ObjectStore>;

pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) bytes: u64,
    pub(crate) written: SystemTime,
}

pub(crate) struct Remote {
    sharing: Sharing,
    store: Arc<Mutex<Option<Store>>>,
    outage: Mutex<Option<(Instant, String)>>,
}

fn connect(sharing: &Sharing, is_first: bool) -> Result<Store> {
    match &sharing.location {
        Location::Folder(folder) => {
            // Neither the folders above it nor one that has vanished: that may be a drive that is not mounted.
            let _ = (sharing.writable && is_first).then(|| std::fs::create_dir(folder));
            std::fs::read_dir(folder).map_err(|error| error.to_string())?;
            Ok(Arc::new(LocalFileSystem::new_with_prefix(folder).map_err(explain)?))
        }
        Location::Bucket { name, .. } => Ok(Arc::new(bucket::open(name, sharing.timeout)?.map_err(explain)?)),
    }
}

/// The cause alone, without the object and the times that would make each failure another problem.
fn explain(error: object_store::Error) -> String {
    let whole = error.to_string();
    let code = whole.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    let deepest = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    code.map(|(code, _)| format!("the server says {code}")).or(deepest.map(ToString::to_string)).unwrap_or_default()
}

fn unless_absent<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error @ object_store::Error::NotFound { .. }) if !error.to_string().contains("NoSuchBucket") => Ok(None),
        outcome => outcome.map(Some).map_err(explain),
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

    pub(crate) fn get(&self, name: &str) -> Result<Option<Vec<u8>>, SharedError> {
        for path in self.paths(name) {
            let Some(found) = self.call(0, async |store| unless_absent(store.get(&path).await))? else { continue };
            return match found.meta.size {
                size @ ..=MAX_OBJECT_BYTES => {
                    self.call(size, async |_| Ok(Some(found.bytes().await.map_err(explain)?.into())))
                }
                _ => Ok(Some(Vec::new())),
            };
        }
        Ok(None)
    }

    pub(crate) fn has(&self, name: &str) -> Result<bool, SharedError> {
        Ok(self.call(0, async |store| unless_absent(store.head(&self.paths(name)[0]).await))?.is_some())
    }

    /// Nobody ever sees a part of it.
    pub(crate) fn put(&self, name: &str, bytes: Vec<u8>) -> Result<(), SharedError> {
        let path = &self.paths(name)[0];
        self.call(bytes.len() as u64, async |store| store.put(path, bytes.into()).await.map(drop).map_err(explain))
    }

    pub(crate) fn delete(&self, name: &str) -> Result<(), SharedError> {
        let delete = |path: &Path| self.call(0, async |store| unless_absent(store.delete(path).await).map(drop));
        self.paths(name).iter().try_for_each(delete)
    }

    /// Lists what lies in the subfolders of `folder`.
    pub(crate) fn list(&self, folder: &str) -> Result<Vec<Listed>, SharedError> {
        let list = |path: &Path| {
            self.call(MAX_LISTING_BYTES, async |store| store.list_with_delimiter(Some(path)).await.map_err(explain))
        };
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

    fn call<T>(&self, bytes: u64, work: impl AsyncFnOnce(Store) -> Result<T>) -> Result<T, SharedError> {
        if let Some((_, cause)) = locked(&self.outage).as_ref().filter(|(since, _)| since.elapsed() < OUTAGE) {
            return Err(SharedError::Unusable(cause.clone()));
        }
        let limit = self.sharing.timeout + Duration::from_secs(bytes / SLOWEST_BYTES_A_SECOND);
        let runtime = RUNTIME.as_ref().map_err(|error| SharedError::Unusable(error.to_string()))?;
        let outcome = runtime.block_on(async { timeout(limit, async { work(self.store().await?).await }).await });
        outcome.unwrap_or_else(|_| Err("it is too slow to answer; see --shared-timeout".into())).map_err(|cause| {
            *locked(&self.outage) = Some((Instant::now(), cause.clone()));
            SharedError::Unusable(cause)
        })
    }

    /// A folder is opened anew each time, to see that it is still there.
    async fn store(&self) -> Result<Store> {
        let known = locked(&self.store).clone();
        let sharing = self.sharing.clone();
        if let (Some(store), Location::Bucket { .. }) = (&known, &sharing.location) {
            return Ok(store.clone());
        }
        let connected = tokio::task::spawn_blocking(move || connect(&sharing, known.is_none())).await;
        let store = connected.map_err(|error| error.to_string())??;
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
