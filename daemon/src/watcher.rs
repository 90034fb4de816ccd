//! Turns the operating system's file events into paths to look at.
//!
//! An event is only a hint of where to look, never of what happened. The cache and version control are not watched,
//! apart from one folder of markers: once a marker's event arrives, so has that of every earlier save.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::{fs, io};

use crossbeam_channel::Sender;
use notify::event::{ModifyKind, RenameMode};
use notify::{Config, ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use wpd_engine::{Options, World};

use crate::messages::{Hint, Message, PathChange};

/// Where one watch covers a tree, only one is used: the events of two come in no fixed order, which markers rely on.
const WATCHES_TREES: bool = cfg!(any(windows, target_os = "macos"));
const TOO_MANY_FOLDERS: &str = "there are too many folders to watch; raise fs.inotify.max_user_watches";

pub(crate) struct Watcher {
    world: World,
    /// Real paths outside the world, to which its links may lead.
    allowed: Vec<PathBuf>,
    /// None if the files are polled.
    inner: Option<RecommendedWatcher>,
    /// Why it has turned to polling, until someone has been told.
    failure: Option<String>,
    /// Some folder could not be watched.
    has_gaps: Arc<AtomicBool>,
}

impl Watcher {
    pub(crate) fn start(world: &World, options: &Options, poll: bool, messages: Sender<Message>) -> Self {
        let allowed = options.allowed_folders.iter().filter_map(|folder| dunce::canonicalize(folder).ok()).collect();
        let mut watcher = Self { world: world.clone(), allowed, inner: None, failure: None, has_gaps: Arc::default() };
        if poll {
            return watcher;
        }
        let its_world = world.clone();
        let its_markers = markers(world);
        let has_gaps = watcher.has_gaps.clone();
        let forward = move |event: notify::Result<Event>| {
            has_gaps.fetch_or(event.is_err(), Ordering::Relaxed);
            let matters = |hint: &Hint| match hint {
                Hint::Look(path, _) => its_world.is_watched(path.split('/').next().unwrap_or(path)),
                _ => true,
            };
            let hints = hints(&its_world.root, &its_markers, event).into_iter().filter(matters);
            hints.for_each(|hint| drop(messages.send(Message::Hint(hint))))
        };
        // The default mask also reports reads, ours among them.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        match RecommendedWatcher::new(forward, config.with_follow_symlinks(!watcher.allowed.is_empty())) {
            Ok(inner) => watcher.inner = Some(inner),
            Err(cause) => watcher.give_up(format!("the system has no watcher to spare: {cause}")),
        }
        let _ = fs::create_dir_all(world.root.join(markers(world)));
        watcher.watch("", if WATCHES_TREES { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive });
        watcher.follow(&[""]);
        watcher
    }

    pub(crate) fn is_polling(&self) -> bool {
        self.inner.is_none()
    }

    pub(crate) fn take_failure(&mut self) -> Option<String> {
        self.failure.take()
    }

    pub(crate) fn run_out_of_watches(&mut self) {
        if !self.is_polling() {
            self.give_up(TOO_MANY_FOLDERS.into());
        }
    }

    pub(crate) fn has_gaps(&self) -> bool {
        self.has_gaps.load(Ordering::Relaxed)
    }

    /// Call it with what was reshaped, before looking at it: a file made after the look then has its own event.
    pub(crate) fn follow(&mut self, reshaped: &[&str]) {
        let Some(inner) = &mut self.inner else { return };
        let mut top_level: Vec<String> =
            reshaped.iter().filter(|path| !path.contains('/')).map(|&path| path.into()).collect();
        if reshaped.contains(&"") {
            self.has_gaps.store(false, Ordering::Relaxed);
            let entries = fs::read_dir(&self.world.root).into_iter().flatten().flatten();
            top_level = entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
        }
        top_level.retain(|name| self.world.is_watched(name));
        // All first, since a renamed folder's old and new name share their watches.
        let paths = top_level.iter().map(|name| self.world.root.join(name));
        paths.filter(|path| !WATCHES_TREES || path.is_symlink()).for_each(|path| drop(inner.unwatch(&path)));
        top_level.retain(|name| self.needs_own_watch(&self.world.root.join(name)));
        top_level.iter().for_each(|name| self.watch(name, RecursiveMode::Recursive));
        if !WATCHES_TREES {
            // notify watches deeper new folders itself, but after it has reported them. Any call waits for that.
            self.watch(&markers(&self.world), RecursiveMode::NonRecursive);
        }
    }

    /// What a link within the world leads to is watched under its own name.
    fn needs_own_watch(&self, folder: &Path) -> bool {
        let is_allowed =
            |real: PathBuf| !real.starts_with(&self.world.root) && self.allowed.iter().any(|it| real.starts_with(it));
        folder.is_dir()
            && if folder.is_symlink() { dunce::canonicalize(folder).is_ok_and(is_allowed) } else { !WATCHES_TREES }
    }

    /// The number that its [`Hint::Marker`] will have. None if that will never come.
    pub(crate) fn drop_marker(&self) -> Option<u64> {
        // It counts for the whole process, since an earlier watcher's hints may still be queued.
        static MARKERS: AtomicU64 = AtomicU64::new(1);
        let number = self.inner.as_ref().map(|_| MARKERS.fetch_add(1, Ordering::Relaxed))?;
        let path = self.world.root.join(markers(&self.world)).join(number.to_string());
        fs::write(&path, "").and_then(|()| fs::remove_file(&path)).ok().map(|()| number)
    }

    /// It also gives the watches back to other programs.
    fn give_up(&mut self, cause: String) {
        self.inner = None;
        self.failure = Some(cause);
    }

    fn watch(&mut self, path: &str, mode: RecursiveMode) {
        let Some(inner) = &mut self.inner else { return };
        let path = if path.is_empty() { self.world.root.clone() } else { self.world.root.join(path) };
        let is_unreadable = |kind| matches!(kind, io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied);
        match inner.watch(&path, mode).map_err(|error| error.kind) {
            // Its removal has an event of its own.
            Ok(()) | Err(ErrorKind::PathNotFound) => {}
            // What cannot be watched cannot be read either, which is a problem of whatever needs it.
            Err(ErrorKind::Io(error)) if is_unreadable(error.kind()) => self.has_gaps.store(true, Ordering::Relaxed),
            Err(ErrorKind::MaxFilesWatch) => self.run_out_of_watches(),
            Err(cause) => self.give_up(format!("cannot watch {}: {}", path.display(), notify::Error::new(cause))),
        }
    }
}

fn markers(world: &World) -> String {
    format!("{}/markers", world.cache)
}

fn hints(root: &Path, markers: &str, event: notify::Result<Event>) -> Vec<Hint> {
    let is_rename =
        |event: &&Event| matches!(event.kind, EventKind::Modify(ModifyKind::Name(RenameMode::To | RenameMode::Both)));
    let moved_in = event.as_ref().ok().filter(is_rename).and_then(|event| event.paths.last().cloned());
    let (paths, change) = match event {
        Ok(mut event) if !event.need_rescan() => {
            // Windows says this of a folder for each change inside it, which has an event of its own.
            if event.kind == EventKind::Modify(ModifyKind::Any) {
                event.paths.retain(|path| !path.is_dir());
            }
            let in_place = matches!(
                event.kind,
                EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_) | ModifyKind::Any)
            );
            (event.paths, if in_place { PathChange::InPlace } else { PathChange::Reshaped })
        }
        Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => return vec![Hint::OutOfWatches],
        // Not as reshaped: to watch it again would raise the same error, for ever.
        Err(error) if !error.paths.is_empty() => (error.paths, PathChange::InPlace),
        _ => return vec![Hint::Look(String::new(), PathChange::Reshaped)],
    };
    let hint = |path: &PathBuf| {
        let change = if moved_in.as_ref() == Some(path) { PathChange::MovedIn } else { change };
        let parts: Vec<_> = path.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
        let path = parts.join("/");
        match path.strip_prefix(markers).and_then(|rest| rest.strip_prefix('/')) {
            Some(number) => number.parse().ok().map(Hint::Marker),
            None if !path.is_empty() && Path::new(markers).starts_with(&path) => {
                (!root.join(markers).exists()).then_some(Hint::CacheDeleted)
            }
            None => (change != PathChange::InPlace || !path.is_empty()).then_some(Hint::Look(path, change)),
        }
    };
    paths.iter().filter_map(hint).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overflow_means_looking_at_everything_and_the_limit_on_watches_means_polling() {
        let hint = |event| hints(Path::new("/world"), ".wpd/markers", event).remove(0);
        let overflow = Event::new(EventKind::Other).set_flag(notify::event::Flag::Rescan);
        assert!(matches!(hint(Ok(overflow)), Hint::Look(path, PathChange::Reshaped) if path.is_empty()));
        assert!(matches!(hint(Err(notify::Error::new(ErrorKind::MaxFilesWatch))), Hint::OutOfWatches));

        let folder = tempfile::tempdir().unwrap();
        let (sender, _messages) = crossbeam_channel::unbounded();
        let mut watcher = Watcher::start(&World::at(folder.path().into()), &Options::default(), false, sender);
        assert!(watcher.drop_marker().is_some());
        watcher.run_out_of_watches();
        assert!(watcher.is_polling() && watcher.drop_marker().is_none());
        assert!(watcher.take_failure().is_some_and(|cause| cause.contains("max_user_watches")));
    }

    #[test]
    fn a_folder_that_is_only_said_to_be_modified_is_not_looked_at() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("Actors")).unwrap();
        let count = |kind, path| {
            hints(root.path(), ".wpd/markers", Ok(Event::new(EventKind::Modify(kind)).add_path(root.path().join(path))))
                .len()
        };
        let chmod = ModifyKind::Metadata(notify::event::MetadataKind::Any);
        assert_eq!(
            [count(ModifyKind::Any, "Actors"), count(ModifyKind::Any, "Actors/a.json"), count(chmod, "Actors")],
            [0, 1, 1]
        );
    }

    #[test]
    fn a_folder_that_cannot_be_watched_is_looked_at_but_not_watched_again() {
        let error = notify::Error::io(io::ErrorKind::PermissionDenied.into()).add_path("/world/Meshes/private".into());
        let hints = hints(Path::new("/world"), ".wpd/markers", Err(error));
        assert!(matches!(&hints[..], [Hint::Look(path, PathChange::InPlace)] if path == "Meshes/private"));
    }
}
