//! The bulk of a mesh or a texture: found in the package's trailer, decompressed, and checked against its hash.

use wpd_base::Digest;

use super::{Cursor, Package};
use crate::{Fault, Gap, Oodle, Result};

/// An image of 16,384² pixels takes as much.
const MAX_BYTES: usize = 1 << 30;
const IN_TRAILER: u32 = 0x200;
const TRAILER_MAGIC: u64 = 0xD1C4_3B2E_80A5_F697;
const HEADER_MAGIC: usize = 0xB775_6362;

pub(crate) struct Payload {
    /// A hash of its content.
    pub(crate) id: [u8; 20],
    pub(crate) size: usize,
    /// None if the trailer knows it.
    offset: Option<usize>,
}

impl Payload {
    pub(crate) fn read(cursor: &mut Cursor) -> Result<Self> {
        let flags = cursor.u32()?;
        let _guid = cursor.guid()?;
        let id = cursor.fixed()?;
        let size = cursor.long_size()?;
        let offset = (flags & IN_TRAILER == 0 && size > 0).then(|| cursor.long_size()).transpose()?;
        Ok(Self { id, size, offset })
    }

    pub(crate) fn load(&self, package: &Package, oodle: &Oodle) -> Result<Vec<u8>> {
        let offset = self.offset.map_or_else(|| self.find_in_trailer(package), Ok)?;
        let mut cursor = Cursor::new(&package.bytes, offset);
        let magic = big_endian(&mut cursor, 4)?;
        let _checksum = cursor.u32()?;
        let [method, _compressor, _level, block_bits] = cursor.fixed()?;
        let blocks = big_endian(&mut cursor, 4)?;
        let size = big_endian(&mut cursor, 8)?;
        let _total = cursor.i64()?;
        let hash = cursor.fixed::<32>()?;
        if magic != HEADER_MAGIC || size != self.size {
            return Err(Fault::damage("its payload has another header than it should"));
        }
        if size > MAX_BYTES {
            return Err(Fault::damage(format!("its payload claims {size} bytes, and the limit is {MAX_BYTES}")));
        }
        let raw = match method {
            0 => cursor.take(size)?.to_vec(),
            _ => decompress(&mut cursor, method, blocks, 1 << block_bits.min(24), size, oodle)?,
        };
        // A fuzzer would never get past the hash.
        let is_intact = cfg!(fuzzing) || hash == [0; 32] || Digest::of_bytes(&raw).0 == hash;
        is_intact.then_some(raw).ok_or_else(|| Fault::damage("its payload does not match its hash"))
    }

    fn find_in_trailer(&self, package: &Package) -> Result<usize> {
        let elsewhere = || Fault::gap(Gap::Payload, "its data is virtualized; have Unreal put it back in the package");
        let mut cursor = Cursor::new(&package.bytes, package.summary.trailer);
        if cursor.fixed().ok().map(u64::from_le_bytes) != Some(TRAILER_MAGIC) {
            return Err(Fault::damage("it has no trailer"));
        }
        let version = cursor.i32()?;
        let header_size = cursor.size()?;
        let _data_size = cursor.i64()?;
        if version != 2 {
            return Err(Fault::gap(Gap::Payload, format!("its trailer has version {version}, and wpd reads 2")));
        }
        for _ in 0..cursor.count(49)? {
            let id = cursor.fixed()?;
            let offset = cursor.long_size()?;
            let _sizes_and_flags = cursor.take(20)?;
            match (id == self.id, cursor.u8()?) {
                (true, 0) => return Ok((package.summary.trailer + header_size).saturating_add(offset)),
                (true, _) => return Err(elsewhere()),
                (false, _) => {}
            }
        }
        Err(Fault::damage("its trailer lacks a payload"))
    }
}

fn big_endian(cursor: &mut Cursor, length: usize) -> Result<usize> {
    let number = cursor.take(length)?.iter().fold(0, |number: u64, &byte| number << 8 | u64::from(byte));
    Ok(usize::try_from(number).unwrap_or(usize::MAX))
}

/// Memory grows with what has been decoded, and never with what the header claims.
fn decompress(
    cursor: &mut Cursor,
    method: u8,
    blocks: usize,
    block_size: usize,
    size: usize,
    oodle: &Oodle,
) -> Result<Vec<u8>> {
    if blocks != size.div_ceil(block_size) {
        return Err(Fault::damage("its payload has the wrong number of blocks"));
    }
    let sizes = (0..cursor.fits(blocks, 4)?).map(|_| big_endian(cursor, 4)).collect::<Result<Vec<_>>>()?;
    let mut raw = Vec::new();
    for stored in sizes {
        let block = cursor.take(stored)?;
        let start = raw.len();
        raw.resize(size.min(start + block_size), 0);
        let output = &mut raw[start..];
        let decoded = match method {
            _ if block.len() >= output.len() => {
                output.copy_from_slice(&block[..output.len()]);
                Some(output.len())
            }
            3 => oodle.decode(block, output)?,
            4 => lz4_flex::block::decompress_into(block, output).ok(),
            _ => {
                return Err(Fault::gap(Gap::Payload, format!("its data is compressed by the unknown method {method}")));
            }
        };
        if decoded != Some(output.len()) {
            return Err(Fault::damage("its payload cannot be decompressed"));
        }
    }
    Ok(raw)
}
