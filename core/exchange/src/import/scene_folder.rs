//! The files beside a scene that is being imported.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use wpd_scene::Sidecars;

pub(super) struct SceneFolder<'a>(pub(super) &'a Path);

impl Sidecars for SceneFolder<'_> {
    fn read(&self, uri: &str) -> io::Result<Vec<u8>> {
        let path = Path::new(&uri.replace('\\', "/")).components().fold(self.0.to_owned(), in_any_case);
        if fs::metadata(&path)?.is_file() { fs::read(path) } else { Err(io::Error::other("it is not a regular file")) }
    }
}

/// The scene may come from a system that heeds no letter case.
fn in_any_case(folder: PathBuf, part: Component) -> PathBuf {
    let exact = folder.join(part);
    if exact.exists() {
        return exact;
    }
    let wanted = part.as_os_str().to_string_lossy().to_lowercase();
    let entries = fs::read_dir(folder.join(".")).into_iter().flatten().flatten();
    let alike = entries.filter(|entry| entry.file_name().to_string_lossy().to_lowercase() == wanted);
    alike.map(|entry| entry.path()).min().unwrap_or(exact)
}
