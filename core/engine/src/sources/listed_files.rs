//! Paths with their stamps. A folder's name is held once, since a listing may have the whole world.

use super::stamp::Stamp;

#[derive(Default)]
pub(super) struct ListedFiles(Vec<FolderRun>);

/// Files of one folder that follow each other.
struct FolderRun {
    /// It ends in a slash, unless it is the world's root.
    folder: Box<str>,
    /// Each ends in a slash.
    names: String,
    stamps: Vec<Stamp>,
}

impl ListedFiles {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn push(&mut self, path: &str, stamp: Stamp) {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let run = match self.0.last_mut() {
            Some(last) if *last.folder == *folder => last,
            _ => self.0.push_mut(FolderRun { folder: folder.into(), names: String::new(), stamps: Vec::new() }),
        };
        run.names.extend([name, "/"]);
        run.stamps.push(stamp);
    }

    pub(super) fn append(&mut self, other: Self) {
        for mut run in other.0 {
            run.names.shrink_to_fit();
            run.stamps.shrink_to_fit();
            self.0.push(run);
        }
    }

    /// It frees each folder's as it goes.
    pub(super) fn into_files(self) -> impl Iterator<Item = (String, Stamp)> {
        self.0.into_iter().flat_map(|FolderRun { folder, names, stamps }| {
            Vec::from_iter(names.split('/').map(|name| [&folder, name].concat()).zip(stamps))
        })
    }
}

impl FromIterator<(String, Stamp)> for ListedFiles {
    fn from_iter<I: IntoIterator<Item = (String, Stamp)>>(files: I) -> Self {
        let mut listed = Self::default();
        files.into_iter().for_each(|(path, stamp)| listed.push(&path, stamp));
        listed
    }
}
