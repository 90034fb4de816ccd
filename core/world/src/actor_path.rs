//! The path of an actor's file. Most files are named after their actors, so those of one folder can share one path.

use std::borrow::Cow;
use std::sync::Arc;

use crate::{Actor, Guid};

const MAX_NAME_CHARACTERS: usize = 48;
const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];

/// One that is abbreviated holds only for actors with the GUID and the label that it was made for.
#[derive(Clone, Debug, PartialEq)]
pub struct ActorPath(Arc<Pattern>);

#[derive(Clone, Debug, PartialEq)]
struct Pattern {
    /// It is the whole path, unless there is a naming.
    start: Box<str>,
    naming: Option<Naming>,
    /// It is kept here since few actors have one, and a field of their own would make each of them larger.
    broken_by: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Naming {
    Guid,
    Label,
    Imported,
}

/// Letters and digits of any script, `-` and `_`, which every system takes. Never empty.
pub fn file_name(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = name.chars().take(MAX_NAME_CHARACTERS).map(safe).collect();
    let is_device = DEVICES.contains(&name.to_lowercase().trim_end_matches(|c: char| c.is_ascii_digit()));
    if name.is_empty() || is_device { name + "_" } else { name }
}

/// What an imported actor's file is called, without its extension.
pub fn imported_stem(label: &str, guid: &str) -> String {
    format!("{}_{guid:.8}", file_name(&label.to_lowercase()))
}

/// None unless [`Guid::file_in`] gives this very name.
pub fn guid_in_name(name: &str) -> Option<Guid> {
    let digits = name.strip_suffix(".json").filter(|digits| digits.len() == 32)?;
    // It has no branch for a digit, which the processor could not guess. What is no digit fails the comparison.
    let number =
        digits.bytes().fold(0, |number: u128, digit| number << 4 | u128::from((digit % 16 + digit / 64 * 9) % 16));
    Some(Guid::from(number)).filter(|guid| guid.digits() == digits.as_bytes())
}

impl Guid {
    /// `folder` ends in a slash.
    pub fn file_in(self, folder: &str) -> String {
        let mut path = String::with_capacity(folder.len() + 37);
        path.push_str(folder);
        path.push_str(str::from_utf8(&self.digits()).expect("they are ASCII"));
        path + ".json"
    }
}

impl Naming {
    fn path(self, folder: &str, actor: &Actor) -> String {
        let label = actor.label.as_deref().unwrap_or_default();
        match self {
            Self::Guid => actor.guid.file_in(folder),
            Self::Label => [folder, label, ".json"].concat(),
            Self::Imported => [folder, &imported_stem(label, &actor.guid.to_string()), ".json"].concat(),
        }
    }
}

impl ActorPath {
    /// `neighbour` is the path of a file that is likely to be named in the same way.
    pub fn abbreviated(path: &str, actor: &Actor, neighbour: Option<&Self>) -> Self {
        if let Some(shared) = neighbour.filter(|neighbour| neighbour.of(actor) == path) {
            return shared.clone();
        }
        let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        let naming =
            [Naming::Guid, Naming::Label, Naming::Imported].into_iter().find(|it| it.path(folder, actor) == path);
        Self(Arc::new(Pattern { start: if naming.is_some() { folder } else { path }.into(), naming, broken_by: None }))
    }

    /// The whole path, unless it is abbreviated.
    pub fn start(&self) -> &str {
        &self.0.start
    }

    /// A file that the actor is made from and that cannot be read, so that the actor is as it last was.
    pub fn broken_by(&self) -> Option<&Arc<str>> {
        self.0.broken_by.as_ref()
    }

    /// The same path, which is broken by this file unless it already is by another.
    pub fn or_broken_by(&self, file: Option<&Arc<str>>) -> Self {
        match (self.broken_by(), file) {
            (None, Some(file)) => Self(Arc::new(Pattern { broken_by: Some(file.clone()), ..(*self.0).clone() })),
            _ => self.clone(),
        }
    }

    pub fn of(&self, actor: &Actor) -> Cow<'_, str> {
        let Pattern { start, naming, .. } = &*self.0;
        naming.map_or(Cow::Borrowed(start), |naming| naming.path(start, actor).into())
    }
}

/// It holds for any actor.
impl<T: Into<Box<str>>> From<T> for ActorPath {
    fn from(path: T) -> Self {
        Self(Arc::new(Pattern { start: path.into(), naming: None, broken_by: None }))
    }
}

#[cfg(test)]
mod tests {
    use glam::DAffine3;

    use super::*;

    #[test]
    fn no_name_becomes_a_path_or_a_device() {
        for (name, expected) in
            [("../../x", "______x"), (r"C:\a.b", "C__a_b"), ("", "_"), ("COM1", "COM1_"), ("塔 1", "塔_1")]
        {
            assert_eq!(file_name(name), expected);
        }
        assert!(file_name(&"𠮷".repeat(999)).len() < 200);
    }

    #[test]
    fn files_that_are_named_alike_share_a_path_and_every_path_reads_as_it_was_written() {
        let first = Actor::new(0xAB.into(), "Oak.001", DAffine3::IDENTITY, Vec::new());
        let second = Actor::new(u128::MAX.into(), "Elm", DAffine3::IDENTITY, Vec::new());
        for (paths, is_shared) in [
            (["A/000000000000000000000000000000AB.json", "A/FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF.json"], true),
            (["A/Oak.001.json", "A/Elm.json"], true),
            (["A/oak_001_00000000.json", "A/elm_FFFFFFFF.json"], true),
            (["A/Oak.001.json", "B/Elm.json"], false),
            (["A/Oak.001.json", "A/Elm.JSON"], false),
            (["A/000000000000000000000000000000ab.json", "A/ffffffffffffffffffffffffffffffff.json"], false),
        ] {
            let of_first = ActorPath::abbreviated(paths[0], &first, None);
            let of_second = ActorPath::abbreviated(paths[1], &second, Some(&of_first));
            assert_eq!([of_first.of(&first), of_second.of(&second)], paths);
            assert_eq!(Arc::ptr_eq(&of_first.0, &of_second.0), is_shared, "{paths:?}");
        }
    }
}
