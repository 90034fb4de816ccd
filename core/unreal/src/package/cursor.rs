//! Reads little-endian values from bytes, and never past their end.

use glam::DVec3;
use wpd_world::Guid;

use crate::{Fault, Result};

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    pub(crate) at: usize,
}

macro_rules! numbers {
    ($($kind:ident),*) => {$(
        pub(crate) fn $kind(&mut self) -> Result<$kind> {
            self.fixed().map($kind::from_le_bytes)
        }
    )*};
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at }
    }

    pub(crate) fn left(&self) -> usize {
        self.bytes.len().saturating_sub(self.at)
    }

    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.bytes.get(self.at..).and_then(|rest| rest.get(..length));
        let taken = taken.ok_or_else(|| Fault::damage(format!("{length} bytes at {} lie past the end", self.at)))?;
        self.at += length;
        Ok(taken)
    }

    pub(crate) fn skip(&mut self, length: usize) -> Result<()> {
        self.take(length).map(drop)
    }

    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("it took N bytes"))
    }

    numbers!(u8, i32, u32, i64, f32, f64);

    pub(crate) fn flag(&mut self) -> Result<bool> {
        match self.u32()? {
            value @ (0 | 1) => Ok(value == 1),
            other => Err(Fault::damage(format!("{other} stands at {} where 0 or 1 should", self.at - 4))),
        }
    }

    /// A size or an offset of 32 bits. A negative one comes out too large to be used.
    pub(crate) fn size(&mut self) -> Result<usize> {
        Ok(self.u32()? as usize)
    }

    pub(crate) fn long_size(&mut self) -> Result<usize> {
        Ok(usize::try_from(self.i64()?).unwrap_or(usize::MAX))
    }

    /// Refuses more items, each of at least `item_size` bytes, than there is room for.
    pub(crate) fn fits(&self, count: usize, item_size: usize) -> Result<usize> {
        let fits = count <= self.left() / item_size.max(1);
        fits.then_some(count).ok_or_else(|| Fault::damage(format!("{count} items cannot fit at {}", self.at)))
    }

    pub(crate) fn count(&mut self, item_size: usize) -> Result<usize> {
        let count = self.size()?;
        self.fits(count, item_size)
    }

    pub(crate) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count(4)?).map(|_| item(self)).collect()
    }

    /// The bytes of a list of items of one size.
    pub(crate) fn packed(&mut self, item_size: usize) -> Result<&'a [u8]> {
        let count = self.count(item_size)?;
        self.take(count * item_size)
    }

    pub(crate) fn text(&mut self) -> Result<String> {
        let length = self.i32()?;
        let count = length.unsigned_abs() as usize;
        let text: String = if length >= 0 {
            self.take(count)?.iter().copied().map(char::from).collect()
        } else {
            let units = self.take(count.saturating_mul(2))?.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair));
            char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
        };
        Ok(text.trim_end_matches('\0').into())
    }

    /// None for all zeros.
    pub(crate) fn guid(&mut self) -> Result<Option<Guid>> {
        let number = (0..4).try_fold(0, |number: u128, _| self.u32().map(|word| number << 32 | u128::from(word)))?;
        Ok((number != 0).then(|| number.into()))
    }

    pub(crate) fn vector(&mut self) -> Result<DVec3> {
        Ok(DVec3::new(self.f64()?, self.f64()?, self.f64()?))
    }
}
