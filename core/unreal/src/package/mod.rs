//! A `.uasset` or `.umap` file: its tables of names, imports and exports, and the objects that they describe.

mod cursor;
mod payload;
mod properties;
mod summary;

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use wpd_base::Weigh;

use crate::{Fault, Result};
pub(crate) use cursor::Cursor;
pub(crate) use payload::Payload;
pub(crate) use properties::{Properties, Value};
pub(crate) use summary::Versions;
use summary::{MAGIC, Summary, TableSpan};

/// Holds any summary, and most actors whole.
const FIRST_READ: usize = 16 << 10;
/// Unreal's own limit.
const MAX_NAME: usize = 1024;
const MAX_OUTERS: usize = 16;

pub struct Package {
    /// It is from the project's root.
    pub(crate) file: String,
    pub(crate) summary: Summary,
    /// The start of the file, or all of it.
    bytes: Vec<u8>,
    names: Vec<String>,
    soft_paths: Vec<(NameIndex, NameIndex)>,
    imports: Vec<ObjectImport>,
    exports: Vec<ObjectExport>,
}

/// An index that is known to be in the table, and a number to append.
#[derive(Clone, Copy)]
struct NameIndex(u32, u32);

struct ObjectImport {
    outer: i32,
    name: NameIndex,
}

struct ObjectExport {
    class: i32,
    parent: i32,
    outer: i32,
    name: NameIndex,
    data: Range<usize>,
    is_asset: bool,
}

/// An export of a package.
#[derive(Clone)]
pub(crate) struct Object {
    pub(crate) package: Arc<Package>,
    pub(crate) index: usize,
}

fn unreadable(error: io::Error) -> Fault {
    Fault::refusal(format!("it cannot be read: {error}"))
}

fn check_end(end: &[u8]) -> Result<()> {
    let cut = || Fault::refusal("the package is cut short, or still being saved");
    end.ends_with(&MAGIC).then_some(()).ok_or_else(cut)
}

fn read_up_to(length: usize, bytes: &mut Vec<u8>, source: &mut (impl Read + Seek)) -> Result<()> {
    if let Some(more @ 1..) = length.checked_sub(bytes.len()) {
        source.seek(SeekFrom::Start(bytes.len() as u64)).map_err(unreadable)?;
        bytes.reserve_exact(more.min(FIRST_READ));
        source.take(more as u64).read_to_end(bytes).map_err(unreadable)?;
    }
    Ok(())
}

impl Package {
    /// `file` is its path from the project's root.
    pub fn whole(file: &str, bytes: Vec<u8>) -> Result<Self> {
        let summary = summary::version(&bytes).and_then(|_| check_end(&bytes)).and_then(|()| Summary::read(&bytes));
        summary.and_then(|summary| Self::parse(file, summary, bytes.len(), bytes)).map_err(|fault| fault.at(file))
    }

    /// Reads its tables, and its last bytes to know that it is whole.
    pub(crate) fn head(file: &str, source: &mut (impl Read + Seek)) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut end = [0; MAGIC.len()];
        read_up_to(FIRST_READ, &mut bytes, source)?;
        summary::version(&bytes)?;
        let length = if bytes.len() < FIRST_READ {
            check_end(&bytes).map(|()| bytes.len())?
        } else {
            let last = source.seek(SeekFrom::End(-4)).and_then(|last| source.read_exact(&mut end).map(|()| last));
            let last = last.map_err(unreadable)?;
            check_end(&end).map(|()| last as usize + end.len())?
        };
        let summary = Summary::read(&bytes)?;
        if summary.header_size > length {
            return Err(Fault::damage("its header is longer than the file"));
        }
        read_up_to(summary.header_size, &mut bytes, source)?;
        Self::parse(file, summary, length, bytes)
    }

    /// Adds the exports to a head, but not the payloads after them, which may be far larger.
    pub(crate) fn read_exports(&mut self, source: &mut (impl Read + Seek)) -> Result<()> {
        read_up_to(self.exports.iter().map(|export| export.data.end).max().unwrap_or(0), &mut self.bytes, source)
    }

    fn parse(file: &str, summary: Summary, length: usize, bytes: Vec<u8>) -> Result<Self> {
        fn rows<T>(bytes: &[u8], table: TableSpan, mut row: impl FnMut(&mut Cursor) -> Result<T>) -> Result<Vec<T>> {
            let mut cursor = Cursor::new(bytes, table.offset);
            (0..cursor.fits(table.count, 8)?).map(|_| row(&mut cursor)).collect()
        }
        let version = summary.version;
        let names = rows(&bytes, summary.tables.names, |cursor| {
            let name = cursor.text()?;
            let _hashes = cursor.u32()?;
            (name.len() <= 4 * MAX_NAME).then_some(name).ok_or_else(|| Fault::damage("a name is too long"))
        })?;
        let name = |cursor: &mut Cursor| NameIndex::read(cursor, &names);
        let soft_paths = rows(&bytes, summary.tables.soft_paths, |cursor| {
            let package = name(cursor)?;
            let asset = name(cursor)?;
            let _sub_path = cursor.text()?;
            Ok((package, asset))
        })?;
        let imports = rows(&bytes, summary.tables.imports, |cursor| {
            cursor.skip(16)?;
            let import = ObjectImport { outer: cursor.i32()?, name: name(cursor)? };
            cursor.skip(12).map(|()| import)
        })?;
        let exports = rows(&bytes, summary.tables.exports, |cursor| {
            let class = cursor.i32()?;
            let parent = cursor.i32()?;
            let _template = cursor.i32()?;
            let outer = cursor.i32()?;
            let name = name(cursor)?;
            let _flags = cursor.u32()?;
            let size = cursor.long_size()?;
            let offset = cursor.long_size()?;
            cursor.skip(20 + if version < 1005 { 16 } else { 0 } + if version >= 1006 { 4 } else { 0 })?;
            let is_asset = cursor.flag()?;
            cursor.skip(24 + if version >= 1010 { 16 } else { 0 })?;
            Ok(ObjectExport { class, parent, outer, name, data: offset..offset.saturating_add(size), is_asset })
        })?;
        // Exports that overlapped could make a small file cost as much as a huge one.
        let total = exports.iter().map(|export| export.data.len()).fold(0, usize::saturating_add);
        if total > length || exports.iter().any(|export| export.data.end > length) {
            return Err(Fault::damage("its exports do not fit in the file"));
        }
        Ok(Self { file: file.into(), summary, bytes, names, soft_paths, imports, exports })
    }

    /// The path of the first asset that has this tag in the registry, and the tag's value.
    pub(crate) fn registry_tag(&self, key: &str) -> Result<Option<(String, String)>> {
        let assets = Cursor::new(&self.bytes, self.summary.registry.saturating_add(8)).list(|cursor| {
            let path = cursor.text()?;
            let _class = cursor.text()?;
            let tags = cursor.list(|cursor| Ok((cursor.text()?, cursor.text()?)))?;
            Ok(tags.into_iter().find(|(its, _)| its == key).map(|(_, value)| (path, value)))
        })?;
        Ok(assets.into_iter().flatten().next())
    }

    pub(crate) fn objects(self: &Arc<Self>) -> impl Iterator<Item = Object> {
        (0..self.exports.len()).map(|index| Object { package: self.clone(), index })
    }

    /// None unless `reference` is to an export.
    pub(crate) fn object(self: &Arc<Self>, reference: i32) -> Option<Object> {
        let index = usize::try_from(reference).ok()?.checked_sub(1).filter(|&index| index < self.exports.len())?;
        Some(Object { package: self.clone(), index })
    }

    /// It is like `/Game/Meshes/Wall.Wall`, and None for no object.
    pub(crate) fn path(&self, mut reference: i32) -> Option<String> {
        let mut parts = Vec::new();
        let mut is_own = false;
        while reference != 0 && parts.len() < MAX_OUTERS {
            let name;
            is_own = reference > 0;
            (name, reference) = self.entry(reference)?;
            parts.push(self.spell(name));
        }
        parts.extend(is_own.then(|| self.summary.name.clone()));
        parts.into_iter().rev().reduce(|path, part| format!("{path}.{part}"))
    }

    /// Its name and its outer.
    fn entry(&self, reference: i32) -> Option<(NameIndex, i32)> {
        let index = (reference.unsigned_abs() as usize).checked_sub(1)?;
        match reference {
            ..0 => self.imports.get(index).map(|import| (import.name, import.outer)),
            _ => self.exports.get(index).map(|export| (export.name, export.outer)),
        }
    }

    /// It is the name without its number, and empty for no object.
    fn stem(&self, reference: i32) -> &str {
        self.entry(reference).map_or("", |(name, _)| self.text(name))
    }

    fn text(&self, name: NameIndex) -> &str {
        &self.names[name.0 as usize]
    }

    fn spell(&self, name: NameIndex) -> String {
        name.1.checked_sub(1).map_or_else(|| self.text(name).into(), |number| format!("{}_{number}", self.text(name)))
    }
}

impl NameIndex {
    fn read(cursor: &mut Cursor, names: &[String]) -> Result<Self> {
        let name = Self(cursor.u32()?, cursor.u32()?);
        let unknown = || Fault::damage(format!("it uses name {}, but has {}", name.0, names.len()));
        ((name.0 as usize) < names.len()).then_some(name).ok_or_else(unknown)
    }
}

impl Weigh for Package {
    fn weight(&self) -> usize {
        self.bytes.len() + self.summary.header_size.min(self.bytes.len())
    }
}

impl Object {
    fn export(&self) -> &ObjectExport {
        &self.package.exports[self.index]
    }

    pub(crate) fn name(&self) -> String {
        self.package.spell(self.export().name)
    }

    /// It is a name such as `StaticMesh`.
    pub(crate) fn class(&self) -> &str {
        self.package.stem(self.export().class)
    }

    pub(crate) fn class_path(&self) -> Option<String> {
        self.package.path(self.export().class)
    }

    /// Gives the path of the class that this class derives from.
    pub(crate) fn parent_class(&self) -> Option<String> {
        self.package.path(self.export().parent)
    }

    pub(crate) fn outer(&self) -> Option<Self> {
        self.package.object(self.export().outer)
    }

    pub(crate) fn outer_name(&self) -> &str {
        self.package.stem(self.export().outer)
    }

    pub(crate) fn is_asset(&self) -> bool {
        self.export().is_asset
    }

    pub(crate) fn properties(&self) -> Result<Properties> {
        Properties::of_export(&self.package, self.export().data.clone()).map_err(|fault| fault.at(&self.package.file))
    }
}
