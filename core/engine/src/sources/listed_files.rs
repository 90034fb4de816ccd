//! Paths with their stamps. A folder's name is held once, since a listing may have the whole world.

use wpd_world::{Guid, guid_in_name};

use super::stamp::StampHash;

#[derive(Default)]
pub(super) struct ListedFiles(Vec<FolderRun>);

/// Files of one folder that follow each other.
#[derive(Default)]
struct FolderRun {
    /// It ends in a slash, unless it is the world's root.
    folder: Box<str>,
    /// Each ends in a slash. An empty one stands for the file of the next of `guids`.
    names: String,
    guids: Vec<Guid>,
    stamps: Vec<StampHash>,
}

impl ListedFiles {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn push(&mut self, path: &str, stamp: StampHash) {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let run = match self.0.last_mut() {
            Some(last) if *last.folder == *folder => last,
            _ => self.0.push_mut(FolderRun { folder: folder.into(), ..FolderRun::default() }),
        };
        match guid_in_name(name) {
            Some(guid) => run.guids.push(guid),
            None => run.names.push_str(name),
        }
        run.names.push('/');
        run.stamps.push(stamp);
    }

    pub(super) fn append(&mut self, other: Self) {
        for mut run in other.0 {
            run.names.shrink_to_fit();
            run.guids.shrink_to_fit();
            run.stamps.shrink_to_fit();
            self.0.push(run);
        }
    }

    /// It frees each folder's as it goes.
    pub(super) fn into_files(self) -> impl Iterator<Item = (String, StampHash)> {
        self.0.into_iter().flat_map(|FolderRun { folder, names, guids, stamps }| {
            let mut guids = guids.into_iter();
            let mut path = |name: &str| match name.is_empty().then(|| guids.next()).flatten() {
                Some(guid) => guid.file_in(&folder),
                None => [&folder, name].concat(),
            };
            Vec::from_iter(names.split('/').zip(stamps).map(|(name, stamp)| (path(name), stamp)))
        })
    }
}

impl FromIterator<(String, StampHash)> for ListedFiles {
    fn from_iter<I: IntoIterator<Item = (String, StampHash)>>(files: I) -> Self {
        let mut listed = Self::default();
        files.into_iter().for_each(|(path, stamp)| listed.push(&path, stamp));
        listed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::stamp::Stamp;

    #[test]
    fn names_come_back_as_they_were_however_like_a_guid_they_are() {
        let stamp = Stamp::of(&std::env::temp_dir().metadata().unwrap()).hashed();
        let digits = "0123456789ABCDEF0123456789ABCDE";
        let ends = ["F.json", "f.json", "G.json", "0.json", "F.JSON", ".json", "é.json", "FF.json"];
        let paths =
            Vec::from_iter(["", "a/"].iter().flat_map(|folder| ends.map(|end| format!("{folder}{digits}{end}"))));
        let listed: ListedFiles = paths.iter().map(|path| (path.clone(), stamp)).collect();
        assert_eq!(Vec::from_iter(listed.0.iter().map(|run| run.guids.len())), [2, 2]);
        assert_eq!(Vec::from_iter(listed.into_files().map(|(path, _)| path)), paths);
    }
}
