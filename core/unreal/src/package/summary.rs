//! The start of a package: its versions, and where its tables lie.

use super::Cursor;
use crate::{Fault, Gap, Result};

pub(super) const MAGIC: [u8; 4] = 0x9E2A_83C1_u32.to_le_bytes();
const NEWEST: i32 = 1018;
/// Real files confirm the layouts up to this release, and up to the versions of its parts that decide a descriptor.
const CONFIRMED_RELEASE: [u16; 2] = [5, 7];
const CONFIRMED_VERSIONS: [i32; 3] = [121, 15, 225];

/// The versions of those parts of the engine whose changes matter here; -1 where a package names none.
#[derive(Clone, Copy)]
pub(crate) struct Versions {
    pub(crate) main_stream: i32,
    pub(crate) fortnite_season: i32,
    pub(crate) fortnite_main: i32,
    pub(crate) modified_properties: i32,
}

impl Versions {
    pub(crate) fn read(cursor: &mut Cursor) -> Result<Self> {
        let all = cursor.list(|cursor| Ok((cursor.guid()?, cursor.i32()?)))?;
        let of = |id: u128| all.iter().find(|(guid, _)| *guid == Some(id.into())).map_or(-1, |&(_, version)| version);
        Ok(Self {
            main_stream: of(0x697DD581_E64F41AB_AA4A51EC_BEB7B628),
            fortnite_season: of(0x5B4C06B7_24634AF8_805BBF70_CDF5D0DD),
            fortnite_main: of(0x601D1886_AC644F84_AA16D3DE_0DEAC7D6),
            modified_properties: of(0xE7086368_6B234C58_84391B70_16265E91),
        })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct TableSpan {
    pub(super) count: usize,
    pub(super) offset: usize,
}

pub(super) struct Tables {
    pub(super) names: TableSpan,
    pub(super) soft_paths: TableSpan,
    pub(super) exports: TableSpan,
    pub(super) imports: TableSpan,
}

pub(crate) struct Summary {
    pub(crate) version: i32,
    pub(crate) versions: Versions,
    /// The engine that saved it, as its major and minor number.
    release: [u16; 2],
    pub(super) header_size: usize,
    pub(super) name: String,
    pub(super) tables: Tables,
    pub(super) registry: usize,
    pub(super) trailer: usize,
}

/// Says what the file is instead, if it is no package that can be read.
pub(super) fn version(bytes: &[u8]) -> Result<i32> {
    if bytes.is_empty() {
        return Err(Fault::refusal("the file is empty"));
    }
    if bytes.starts_with(b"version ") {
        return Err(Fault::refusal("it is a Git LFS pointer, not the package; run `git lfs pull`"));
    }
    if !bytes.starts_with(&MAGIC) {
        return Err(Fault::refusal("it is not an Unreal package"));
    }
    let mut cursor = Cursor::new(bytes, MAGIC.len());
    let legacy = cursor.i32()?;
    let _ = cursor.i32()?;
    let _ = cursor.i32()?;
    let version = cursor.i32()?;
    match (legacy, version) {
        (-7..=-1, _) => Err(Fault::gap(Gap::Ue4Package, "Unreal 4 saved it; save it again with Unreal 5")),
        (-9..=-8, 1000..=NEWEST) => Ok(version),
        (-9..=-8, 0) => Err(Fault::refusal("it is cooked; wpd reads what the editor saves")),
        (-99..=-8, 1000..10_000) => Err(Fault::gap(
            Gap::NewerPackage,
            format!("it has file version {version}, and wpd reads up to {NEWEST} (Unreal 5.7 and 5.8)"),
        )),
        _ => Err(Fault::damage("its version is none that Unreal has had")),
    }
}

impl Summary {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        let version = version(bytes)?;
        let cursor = &mut Cursor::new(bytes, 24);
        let from = |first: i32, length: usize| if version >= first { length } else { 0 };
        let table = |cursor: &mut Cursor| Ok::<_, Fault>(TableSpan { count: cursor.size()?, offset: cursor.size()? });
        cursor.skip(from(1016, 20))?;
        let early_size = (version >= 1016).then(|| cursor.size()).transpose()?;
        let versions = Versions::read(cursor)?;
        let header_size = early_size.map_or_else(|| cursor.size(), Ok)?;
        let name = cursor.text()?;
        let _flags = cursor.u32()?;
        let names = table(cursor)?;
        let soft_paths = if version >= 1008 { table(cursor)? } else { TableSpan::default() };
        let _localisation = cursor.text()?;
        let _texts = table(cursor)?;
        let tables = Tables { names, soft_paths, exports: table(cursor)?, imports: table(cursor)? };
        cursor.skip(from(1015, 16) + from(1014, 4) + 20 + from(1018, 8) + (16 - from(1016, 16)) + 16)?;
        let _generations = cursor.packed(8)?;
        let release = bytemuck::cast(cursor.fixed::<4>()?);
        for rest_of_engine_version in [6, 10] {
            cursor.skip(rest_of_engine_version)?;
            cursor.text()?;
        }
        cursor.skip(12)?;
        cursor.list(Cursor::text)?;
        let registry = cursor.size()?;
        cursor.skip(12)?;
        let _chunks = cursor.packed(4)?;
        cursor.skip(12)?;
        let trailer = cursor.long_size()?;
        Ok(Self { version, versions, release, header_size, name, tables, registry, trailer })
    }

    /// Its file version is known, but what its parts store may have changed.
    pub(crate) fn is_unconfirmed(&self) -> bool {
        let Versions { main_stream, fortnite_season, fortnite_main, .. } = self.versions;
        let mut versions = [main_stream, fortnite_season, fortnite_main].into_iter().zip(CONFIRMED_VERSIONS);
        self.release > CONFIRMED_RELEASE || versions.any(|(its, confirmed)| its > confirmed)
    }
}
