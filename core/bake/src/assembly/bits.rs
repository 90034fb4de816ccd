//! One bit for each voxel of a grid, in words that run along x.

use fearless_simd::prelude::*;
use fearless_simd::{i32x8, mask32x8};
use glam::{IVec3, UVec3, Vec3A};
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, LANES, Weigh, vectorised};

use super::crossings::{VoxelBox, VoxelLanes, voxel_of};

/// Voxels along a brick's side, and in a word.
pub(super) const BRICK: i32 = 64;

#[derive(Clone)]
pub(super) struct Bits {
    /// It is in words along x, and in voxels along y and z.
    pub(super) size: UVec3,
    /// Layer by layer from the bottom, and row by row along z.
    pub(super) words: Vec<u64>,
}

/// Those of a brick's words that have a bit set, which most have not.
#[derive(Serialize, Deserialize)]
pub(super) struct SparseBrick {
    #[serde(with = "wpd_base::as_bytes")]
    numbers: Vec<u16>,
    #[serde(with = "wpd_base::as_bytes")]
    words: Vec<u64>,
}

impl SparseBrick {
    /// The words are in the same order as a grid's.
    pub(super) fn of(words: &[u64]) -> Self {
        let numbers: Vec<u16> = (0..words.len() as u16).filter(|&number| words[usize::from(number)] != 0).collect();
        Self { words: numbers.iter().map(|&number| words[usize::from(number)]).collect(), numbers }
    }
}

impl Weigh for SparseBrick {
    fn weight(&self) -> usize {
        size_of_val(&*self.numbers) + size_of_val(&*self.words)
    }
}

impl Bits {
    pub(super) fn empty(size: UVec3) -> Self {
        Self { size, words: vec![0; size.element_product() as usize] }
    }

    #[inline]
    pub(super) fn index(&self, word: u32, y: u32, z: u32) -> usize {
        (y as usize * self.size.z as usize + z as usize) * self.size.x as usize + word as usize
    }

    /// The point is in voxels. Outside the grid it gives None.
    #[inline(always)]
    pub(super) fn get(&self, point: Vec3A) -> Option<bool> {
        let voxel = voxel_of(point);
        let at = IVec3::new(voxel.x >> 6, voxel.y, voxel.z).as_uvec3();
        at.cmplt(self.size).all().then(|| self.words[self.index(at.x, at.y, at.z)] >> (voxel.x & 63) & 1 == 1)
    }

    /// Whether each voxel lies in the grid and is not set.
    #[inline(always)]
    pub(super) fn are_unset<S: Simd>(&self, voxels: VoxelLanes<S>) -> mask32x8<S> {
        let VoxelLanes { x, y, z } = voxels;
        let is_within = voxels.are_in_columns(self.size) & y.simd_ge(0) & y.simd_lt(self.size.y as i32);
        let indices = ((y * self.size.z as i32 + z) * self.size.x as i32 + (x >> 6)) & is_within.to_vector();
        let mut bits = [0; LANES];
        for (bit, (index, x)) in bits.iter_mut().zip(indices.to_array().into_iter().zip(x.to_array())) {
            *bit = (self.words[index as u32 as usize] >> (x & 63)) as i32;
        }
        is_within & (i32x8::load_array(x.simd, bits) & 1).simd_eq(0)
    }

    pub(super) fn add_brick(&mut self, brick: IVec3, SparseBrick { numbers, words }: &SparseBrick) {
        for (number, &word) in numbers.iter().map(|&number| i32::from(number)).zip(words) {
            let at = (brick * IVec3::new(1, BRICK, BRICK) + IVec3::new(0, number / BRICK, number % BRICK)).as_uvec3();
            if at.cmplt(self.size).all() {
                let index = self.index(at.x, at.y, at.z);
                self.words[index] |= word;
            }
        }
    }

    /// The cube of this side from `first` on, with a word for each row. The side is under 64.
    pub(super) fn rows(&self, first: IVec3, side: i32) -> Vec<u64> {
        let mut rows = vec![0; (side * side) as usize];
        let within = |first: i32, size: u32| first.max(0)..(first + side).min(size as i32);
        for y in within(first.y, self.size.y) {
            for z in within(first.z, self.size.z) {
                let row = &self.words[self.index(0, y as u32, z as u32)..][..self.size.x as usize];
                let word = |x: i32| u128::from(row.get(x as usize).copied().unwrap_or(0));
                let pair = word(first.x >> 6) | word((first.x >> 6) + 1) << 64;
                rows[((y - first.y) * side + z - first.z) as usize] =
                    (pair >> (first.x & 63)) as u64 & ((1 << side) - 1);
            }
        }
        rows
    }

    /// It says which of the window's voxels lie in the grid and are not set, however high the grid is above them.
    pub(super) fn digest_of_unset(&self, window: VoxelBox) -> Digest {
        let first = window.first.max(IVec3::ZERO);
        let end = (window.last + 1).min(self.size.as_ivec3() * IVec3::new(BRICK, 1, 1));
        let width = self.size.x as usize;
        let mut words: Vec<u64> = Vec::new();
        for y in (first.y..end.y).filter(|_| first.z < end.z) {
            let start = words.len();
            let rows = &self.words[self.index(0, y as u32, first.z as u32)..self.index(0, y as u32, end.z as u32)];
            for x in (first.x..end.x).step_by(BRICK as usize) {
                let word = (x / BRICK) as usize;
                let mask = u64::MAX >> (BRICK - (end.x - x).min(BRICK));
                let pair = |row: &[u64]| u128::from(row[word]) | u128::from(row[(word + 1).min(width - 1)]) << 64;
                words.extend(rows.chunks_exact(width).map(|row| !(pair(row) >> (x % BRICK)) as u64 & mask));
            }
            match words[start..].iter().any(|&word| word != 0) {
                true => words.push(y as u64),
                false => words.truncate(start),
            }
        }
        Digest::of(&(first, end.x, end.z, Digest::quick(bytemuck::cast_slice(&words))))
    }

    pub(super) fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        self.words.iter_mut().zip(&other.words).for_each(|(ours, &theirs)| *ours = operation(*ours, theirs));
    }

    pub(super) fn inverted(mut self) -> Self {
        self.words.iter_mut().for_each(|word| *word = !*word);
        self
    }

    /// Adds every voxel that shares a face with one of these.
    pub(super) fn dilated(&self) -> Self {
        let row = self.size.x as usize;
        let layer = row * self.size.z as usize;
        let mut grown = Vec::with_capacity(self.words.len());
        for (start, words) in (0..).step_by(layer).zip(self.words.chunks(layer)) {
            let other = |start: usize| self.words.get(start..start.wrapping_add(layer)).unwrap_or(words);
            let around = other(usize::wrapping_sub(start, layer)).iter().zip(other(start + layer));
            vectorised(
                #[inline(always)]
                || {
                    let with_neighbours =
                        |(word, (below, above)): (&u64, (&u64, &u64))| word | word << 1 | word >> 1 | below | above;
                    grown.extend(words.iter().zip(around).map(with_neighbours));
                    let grown = &mut grown[start..];
                    spread(grown, words, row);
                    // The end of a row reaches the start of the next, which is harmless since both lie in the margin.
                    grown[1..].iter_mut().zip(words).for_each(|(grown, before)| *grown |= before >> 63);
                    grown.iter_mut().zip(&words[1..]).for_each(|(grown, after)| *grown |= after << 63);
                },
            );
        }
        Self { size: self.size, words: grown }
    }

    /// The same voxels with x running the other way.
    pub(super) fn mirrored(mut self) -> Self {
        self.words.chunks_mut(self.size.x as usize).for_each(<[u64]>::reverse);
        self.words.iter_mut().for_each(|word| *word = word.reverse_bits());
        self
    }
}

/// Adds to each word those that lie `stride` before and after it.
#[inline(always)]
pub(super) fn spread(grown: &mut [u64], words: &[u64], stride: usize) {
    grown[stride..].iter_mut().zip(words).for_each(|(grown, word)| *grown |= word);
    grown.iter_mut().zip(&words[stride..]).for_each(|(grown, word)| *grown |= word);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_digest_changes_with_each_voxel_in_it_and_with_no_other() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut bits = Bits::empty(UVec3::new(3, 5, 4)).inverted();
            let mut place = || IVec3::new(rng.i32(-9..200), rng.i32(-1..7), rng.i32(-1..6));
            let [one, other] = [place(), place()];
            let window = VoxelBox { first: one.min(other), last: one.max(other), margin: 0.0 };
            let before = bits.digest_of_unset(window);
            assert_eq!(Bits::empty(UVec3::new(3, 9, 4)).inverted().digest_of_unset(window), before);
            let voxel = UVec3::new(rng.u32(..192), rng.u32(..5), rng.u32(..4));
            let index = bits.index(voxel.x / 64, voxel.y, voxel.z);
            bits.words[index] ^= 1 << (voxel.x % 64);
            let is_within = voxel.as_ivec3().clamp(window.first, window.last) == voxel.as_ivec3();
            assert_eq!(bits.digest_of_unset(window) != before, is_within, "{voxel} and {one} to {other}");
        }
    }
}
