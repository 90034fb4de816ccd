//! Reads tagged properties. A list is only indexed, and a value is read when it is asked for, so that unknown types cost nothing.
//!
//! A property that equals its class's default is not stored. One of another type than is asked for counts as absent.

use std::ops::Range;
use std::sync::Arc;

use glam::{DVec3, DVec4, Vec4};
use wpd_world::Guid;

use super::{Cursor, NameIndex, Object, Package};
use crate::Result;

/// From this version on, a tag has a tree of types and a byte of flags.
const TYPE_TREES: i32 = 1012;
const EXTENSIONS: i32 = 1011;

#[derive(Clone)]
pub(crate) struct Properties {
    pub(crate) package: Arc<Package>,
    tags: Vec<Tag>,
    /// What follows the list.
    rest: Range<usize>,
}

#[derive(Clone)]
struct Tag {
    name: NameIndex,
    kind: NameIndex,
    /// A struct's name, or the type of a container's items.
    inner: Option<NameIndex>,
    truth: bool,
    data: Range<usize>,
}

pub(crate) struct Value<'a> {
    package: &'a Arc<Package>,
    tag: &'a Tag,
}

fn cursor<'a>(package: &'a Package, data: &Range<usize>) -> Cursor<'a> {
    Cursor::new(&package.bytes[..data.end.min(package.bytes.len())], data.start)
}

impl Properties {
    pub(super) fn of_export(package: &Arc<Package>, data: Range<usize>) -> Result<Self> {
        let mut cursor = cursor(package, &data);
        if package.summary.version >= EXTENSIONS && cursor.u8()? & 2 != 0 {
            cursor.skip(1)?;
        }
        Self::read(package, &mut cursor)
    }

    fn read(package: &Arc<Package>, cursor: &mut Cursor) -> Result<Self> {
        let mut tags = Vec::new();
        while let Some(tag) = Tag::read(package, cursor)? {
            cursor.skip(tag.data.len())?;
            tags.push(tag);
        }
        Ok(Self { package: package.clone(), tags, rest: cursor.at..cursor.at + cursor.left() })
    }

    pub(crate) fn get(&self, name: &str) -> Option<Value<'_>> {
        self.all().find(|value| self.package.text(value.tag.name) == name)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Value<'_>> {
        self.tags.iter().map(|tag| Value { package: &self.package, tag })
    }

    /// The bytes that only its class understands.
    pub(crate) fn rest(&self) -> Cursor<'_> {
        cursor(&self.package, &self.rest)
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.get(name)?.flag()
    }

    pub(crate) fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.number()
    }

    pub(crate) fn word(&self, name: &str) -> Option<String> {
        self.get(name)?.word()
    }

    pub(crate) fn path(&self, name: &str) -> Option<String> {
        self.get(name)?.path()
    }

    pub(crate) fn object(&self, name: &str) -> Option<Object> {
        let value = self.get(name).filter(|value| value.kind() == "ObjectProperty")?;
        self.package.object(value.bytes().i32().ok()?)
    }

    /// Gives those of an export of this package that the property refers to.
    pub(crate) fn of_object(&self, name: &str) -> Result<Option<Self>> {
        self.object(name).map(|object| object.properties()).transpose()
    }

    pub(crate) fn fields(&self, name: &str) -> Option<Self> {
        let value = self.get(name).filter(|value| value.kind() == "StructProperty")?;
        Self::read(&self.package, &mut value.bytes()).ok()
    }

    /// The items of an array of structs.
    pub(crate) fn structs(&self, name: &str) -> Result<Vec<Self>> {
        let Some(value) = self.get(name).filter(|value| value.inner() == "StructProperty") else {
            return Ok(Vec::new());
        };
        let mut cursor = value.bytes();
        let mut read = || {
            let count = cursor.count(8)?;
            if self.package.summary.version < TYPE_TREES && count > 0 {
                Tag::read(&self.package, &mut cursor)?;
            }
            (0..count).map(|_| Self::read(&self.package, &mut cursor)).collect::<Result<_>>()
        };
        read().map_err(|fault| fault.at(&self.package.file))
    }

    /// The entries of a map from numbers to structs.
    pub(crate) fn numbered(&self, name: &str) -> Option<Vec<(u32, Self)>> {
        let value = self.get(name).filter(|value| value.kind() == "MapProperty")?;
        let mut cursor = value.bytes();
        cursor.packed(4).and_then(|_| cursor.list(|at| Ok((at.u32()?, Self::read(&self.package, at)?)))).ok()
    }
}

impl Tag {
    /// None at the end of a list. Leaves the cursor at the value.
    fn read(package: &Package, cursor: &mut Cursor) -> Result<Option<Self>> {
        let read_name = |cursor: &mut Cursor| NameIndex::read(cursor, &package.names);
        let name = read_name(cursor)?;
        let version = package.summary.version;
        if package.text(name) == "None" {
            return Ok(None);
        }
        let kind = read_name(cursor)?;
        let mut inner = None;
        let (size, truth, has_extension);
        if version >= TYPE_TREES {
            let mut pending = cursor.count(12)?;
            while pending > 0 {
                inner = inner.or(Some(read_name(cursor)?));
                pending += cursor.count(12)?;
                pending -= 1;
            }
            size = cursor.size()?;
            let flags = cursor.u8()?;
            cursor.skip(usize::from(flags & 1) * 4 + usize::from(flags & 2) * 8)?;
            truth = flags & 0x10 != 0;
            has_extension = flags & 4 != 0;
        } else {
            size = cursor.size()?;
            _ = cursor.i32()?;
            let kind = package.text(kind).trim_end_matches("Property");
            if matches!(kind, "Struct" | "Byte" | "Enum" | "Array" | "Set" | "Map" | "Optional") {
                inner = Some(read_name(cursor)?);
            }
            cursor.skip(usize::from(kind == "Struct") * 16 + usize::from(kind == "Map") * 8)?;
            truth = kind == "Bool" && cursor.u8()? != 0;
            let has_guid = cursor.u8()? != 0;
            cursor.skip(usize::from(has_guid) * 16)?;
            has_extension = version == EXTENSIONS;
        }
        if has_extension && cursor.u8()? & 2 != 0 {
            cursor.skip(5)?;
        }
        Ok(Some(Self { name, kind, inner, truth, data: cursor.at..cursor.at + cursor.fits(size, 1)? }))
    }
}

impl<'a> Value<'a> {
    fn kind(&self) -> &str {
        self.package.text(self.tag.kind)
    }

    pub(crate) fn inner(&self) -> &str {
        self.tag.inner.map_or("", |inner| self.package.text(inner))
    }

    pub(crate) fn bytes(&self) -> Cursor<'a> {
        cursor(self.package, &self.tag.data)
    }

    pub(crate) fn flag(&self) -> Option<bool> {
        (self.kind() == "BoolProperty").then_some(self.tag.truth)
    }

    /// It is finite.
    pub(crate) fn number(&self) -> Option<f64> {
        let number = match self.kind() {
            "FloatProperty" => self.bytes().f32().map(f64::from),
            "DoubleProperty" => self.bytes().f64(),
            "IntProperty" => self.bytes().i32().map(f64::from),
            "ByteProperty" if self.tag.data.len() == 1 => self.bytes().u8().map(f64::from),
            "UInt32Property" => self.bytes().u32().map(f64::from),
            "Int64Property" | "UInt64Property" => self.bytes().i64().map(|number| number as f64),
            _ => return None,
        };
        number.ok().filter(|number| number.is_finite())
    }

    /// A name, a string, or an enum's value without its type.
    pub(crate) fn word(&self) -> Option<String> {
        let name = || Some(self.package.spell(NameIndex::read(&mut self.bytes(), &self.package.names).ok()?));
        match self.kind() {
            "StrProperty" => self.bytes().text().ok(),
            "NameProperty" => name(),
            "EnumProperty" | "ByteProperty" => name()?.rsplit("::").next().map(String::from),
            _ => None,
        }
    }

    /// It is that of the object that it refers to, by a hard reference or a soft one.
    pub(crate) fn path(&self) -> Option<String> {
        self.read_path(self.kind(), &mut self.bytes())
    }

    /// The first `limit` of an array of such references.
    pub(crate) fn paths(&self, limit: usize) -> Vec<Option<String>> {
        let mut cursor = self.bytes();
        (0..cursor.count(4).unwrap_or(0).min(limit)).map(|_| self.read_path(self.inner(), &mut cursor)).collect()
    }

    fn read_path(&self, kind: &str, cursor: &mut Cursor) -> Option<String> {
        let package = &**self.package;
        let is_soft = kind == "SoftObjectProperty";
        let path = match kind {
            "ObjectProperty" => package.path(cursor.i32().ok()?)?,
            _ if is_soft && !package.soft_paths.is_empty() => {
                let &(file, asset) = package.soft_paths.get(cursor.size().ok()?)?;
                format!("{}.{}", package.spell(file), package.spell(asset))
            }
            _ if is_soft => {
                let names = (0..1 + usize::from(package.summary.version >= 1007))
                    .map(|_| Some(package.spell(NameIndex::read(cursor, &package.names).ok()?)));
                let path = names.collect::<Option<Vec<_>>>()?.join(".");
                cursor.text().ok().map(|_sub_path| path)?
            }
            _ => return None,
        };
        path.starts_with('/').then_some(path)
    }

    /// It also reads a rotator, or a vector in the plane.
    pub(crate) fn vector(&self) -> Option<DVec3> {
        let mut cursor = self.bytes();
        match self.inner() {
            "Vector" | "Rotator" => cursor.vector().ok(),
            "Vector2D" => Some(DVec3::new(cursor.f64().ok()?, cursor.f64().ok()?, 0.0)),
            _ => None,
        }
    }

    pub(crate) fn vector4(&self) -> Option<DVec4> {
        let vector = DVec4::from_array(bytemuck::cast(self.bytes().fixed::<32>().ok()?));
        (self.inner() == "Vector4").then_some(vector)
    }

    /// Gives the least and the greatest corner of a valid box.
    pub(crate) fn corners(&self) -> Option<[DVec3; 2]> {
        let mut cursor = self.bytes();
        let corners = [cursor.vector().ok()?, cursor.vector().ok()?];
        (self.inner() == "Box" && cursor.u8().ok()? != 0).then_some(corners)
    }

    /// Gives the exports that an array refers to, each in its place.
    pub(crate) fn objects(&self) -> Vec<Option<Object>> {
        let references = self.bytes().list(Cursor::i32).ok().filter(|_| self.inner() == "ObjectProperty");
        references.into_iter().flatten().map(|reference| self.package.object(reference)).collect()
    }

    pub(crate) fn color(&self) -> Option<Vec4> {
        let color = Vec4::from_array(bytemuck::cast(self.bytes().fixed::<16>().ok()?));
        (self.inner() == "LinearColor" && color.is_finite()).then_some(color)
    }

    pub(crate) fn guid(&self) -> Option<Guid> {
        self.bytes().guid().ok().filter(|_| self.inner() == "Guid")?
    }
}
