//! An actor's identity.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// It is stored as bytes, and held as numbers, which compare without a call to the C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "[u8; 16]", into = "[u8; 16]")]
pub struct Guid {
    high: u64,
    low: u64,
}

impl fmt::Display for Guid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(str::from_utf8(&self.digits()).expect("they are ASCII"))
    }
}

impl Guid {
    /// A start spells out millions, for which the formatter's own are too slow.
    pub(crate) fn digits(self) -> [u8; 32] {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        let mut digits = [0; 32];
        for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(self.bytes()) {
            *pair = [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]];
        }
        digits
    }

    /// The identity of an actor of a level, in the `copy`-th level instance of the actor `self`.
    pub fn of_inner(self, copy: usize, inner: Self) -> Self {
        Self::derived(&("level instance", self, copy as u64, inner))
    }

    /// The identity of the actor that these are combined into, in whichever order they are given.
    pub fn of_group(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::derived(&("combined", BTreeSet::from_iter(parts)))
    }

    /// The same for the same `seed`.
    pub fn derived(seed: &impl Serialize) -> Self {
        let digest = wpd_base::Digest::of(seed);
        Self::from(std::array::from_fn::<u8, 16, _>(|index| digest.0[index]))
    }

    pub fn bytes(self) -> [u8; 16] {
        (u128::from(self.high) << 64 | u128::from(self.low)).to_be_bytes()
    }
}

impl From<u128> for Guid {
    fn from(number: u128) -> Self {
        Self { high: (number >> 64) as u64, low: number as u64 }
    }
}

impl From<[u8; 16]> for Guid {
    fn from(bytes: [u8; 16]) -> Self {
        u128::from_be_bytes(bytes).into()
    }
}

impl From<Guid> for [u8; 16] {
    fn from(guid: Guid) -> Self {
        guid.bytes()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the GUID {0:?} is not 32 hex digits")]
pub struct GuidError(String);

impl FromStr for Guid {
    type Err = GuidError;

    /// It may be in either case, with or without dashes and braces.
    fn from_str(text: &str) -> Result<Self, GuidError> {
        let digits = text.trim().trim_start_matches('{').trim_end_matches('}').replace('-', "");
        let is_hex = digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        let number = u128::from_str_radix(&digits, 16).ok().filter(|_| is_hex);
        number.map(Self::from).ok_or_else(|| GuidError(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_stored_and_ordered_as_its_bytes_are() {
        let guid: Guid = "000102030405060708090A0B0C0D0E0F".parse().unwrap();
        assert_eq!(wpd_base::encode(&guid), Vec::from_iter(0..16));
        assert_eq!(wpd_base::decode(&Vec::from_iter(0..16)), Some(guid));
        assert!(Guid::from(u128::from(u64::MAX)) < Guid::from(1 << 64));
    }
}
