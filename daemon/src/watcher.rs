//! Turns the operating system's file events into paths to look at.
//!
//! An event is only a hint of where to look, never of what happened. The cache and version control are not watched,
//! apart from one folder of markers: once a marker's event arrives, so has that of every earlier save.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, anyhow};
use crossbeam_channel::Sender;
use notify::event::ModifyKind;
use notify::{Config, ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use wpd_engine::World;

use crate::main_loop::Message;

pub(crate) const TOO_MANY_FOLDERS: &str = "too many folders; raise fs.inotify.max_user_watches";

pub(crate) enum Hint {
    /// From the world's root; empty for everything. With `reshaped`, it may have come, gone or moved.
    Look {
        path: String,
        reshaped: bool,
    },
    Marker(u64),
    CacheDeleted,
    /// A new folder went unwatched.
    OutOfWatches,
}

pub(crate) struct Watcher {
    world: World,
    inner: RecommendedWatcher,
    markers: u64,
}

impl Watcher {
    pub(crate) fn start(world: &World, messages: Sender<Message>) -> Result<Self> {
        let (root, its_markers) = (world.root.clone(), markers(world));
        let forward = move |event| {
            hints(&root, &its_markers, event).into_iter().for_each(|hint| drop(messages.send(Message::Hint(hint))))
        };
        // The default mask also reports reads, ours among them.
        let inner = RecommendedWatcher::new(forward, Config::default().with_event_kinds(EventKindMask::CORE))?;
        let mut watcher = Self { world: world.clone(), inner, markers: 0 };
        fs::create_dir_all(world.root.join(markers(world)))?;
        watcher.watch("", RecursiveMode::NonRecursive)?;
        watcher.follow(&[""])?;
        Ok(watcher)
    }

    /// Call it with what was reshaped, before looking at it: a file made after the look then has its own event.
    pub(crate) fn follow(&mut self, reshaped: &[&str]) -> Result<()> {
        let mut top_level: Vec<String> =
            reshaped.iter().filter(|path| !path.contains('/')).map(|&path| path.into()).collect();
        if reshaped.contains(&"") {
            top_level = fs::read_dir(&self.world.root)?
                .flatten()
                .map(|entry| entry.file_name().to_string_lossy().into())
                .collect();
        }
        top_level.retain(|name| self.world.is_watched(name));
        // All first, since a renamed folder's old and new name share their watches.
        top_level.iter().for_each(|name| drop(self.inner.unwatch(&self.world.root.join(name))));
        top_level.retain(|name| self.world.root.join(name).is_dir());
        top_level.iter().try_for_each(|name| self.watch(name, RecursiveMode::Recursive))?;
        // notify watches deeper new folders itself, but after it has reported them. Any call waits for that.
        self.watch(&markers(&self.world), RecursiveMode::NonRecursive)
    }

    /// The number that its [`Hint::Marker`] will have. If it cannot be written, that hint never comes.
    pub(crate) fn drop_marker(&mut self) -> u64 {
        self.markers += 1;
        let path = self.world.root.join(markers(&self.world)).join(self.markers.to_string());
        let _ = fs::write(&path, "").and_then(|()| fs::remove_file(&path));
        self.markers
    }

    fn watch(&mut self, path: &str, mode: RecursiveMode) -> Result<()> {
        let path = if path.is_empty() { self.world.root.clone() } else { self.world.root.join(path) };
        match self.inner.watch(&path, mode).map_err(|error| error.kind) {
            // Its removal has an event of its own.
            Ok(()) | Err(ErrorKind::PathNotFound) => Ok(()),
            // What cannot be watched cannot be read either, which is a problem of whatever needs it.
            Err(ErrorKind::Io(error))
                if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) =>
            {
                Ok(())
            }
            Err(ErrorKind::MaxFilesWatch) => Err(anyhow!("cannot watch {}: {TOO_MANY_FOLDERS}", path.display())),
            Err(cause) => Err(anyhow!("cannot watch {}: {}", path.display(), notify::Error::new(cause))),
        }
    }
}

fn markers(world: &World) -> String {
    format!("{}/markers", world.cache)
}

fn hints(root: &Path, markers: &str, event: notify::Result<Event>) -> Vec<Hint> {
    let (paths, reshaped) = match event {
        Ok(event) if !event.need_rescan() => {
            let in_place = matches!(
                event.kind,
                EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_) | ModifyKind::Any)
            );
            (event.paths, !in_place)
        }
        Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => return vec![Hint::OutOfWatches],
        // Not as reshaped: to watch it again would raise the same error, for ever.
        Err(error) if !error.paths.is_empty() => (error.paths, false),
        _ => return vec![Hint::Look { path: String::new(), reshaped: true }],
    };
    let hint = |path: &PathBuf| {
        let parts: Vec<_> = path.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
        let path = parts.join("/");
        match path.strip_prefix(markers).and_then(|rest| rest.strip_prefix('/')) {
            Some(number) => number.parse().ok().map(Hint::Marker),
            None if !path.is_empty() && Path::new(markers).starts_with(&path) => {
                (!root.join(markers).exists()).then_some(Hint::CacheDeleted)
            }
            None => (reshaped || !path.is_empty()).then_some(Hint::Look { path, reshaped }),
        }
    };
    paths.iter().filter_map(hint).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_cannot_be_watched_is_looked_at_but_not_watched_again() {
        let error = notify::Error::io(io::ErrorKind::PermissionDenied.into()).add_path("/world/Meshes/private".into());
        let hints = hints(Path::new("/world"), ".wpd/markers", Err(error));
        assert!(matches!(&hints[..], [Hint::Look { path, reshaped: false }] if path == "Meshes/private"));
    }
}
