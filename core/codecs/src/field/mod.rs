//! A grid of single values, such as heights or weights.
//!
//! Samples stay as narrow as they came, and are never widened as a whole: a large heightmap must fit in memory.
//! This crate is built for size, so the loops over samples are `inline`, and are compiled with their callers.

mod decode;
mod voids;

use glam::{IVec2, UVec2, Vec2};
use serde::{Deserialize, Serialize};
use wpd_base::Weigh;

pub use decode::{ByteOrder, FieldError, FieldRequest};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Precision {
    U8,
    U16,
    I16,
    F32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub size: UVec2,
    encoding: Precision,
    /// Little-endian, row by row.
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Weigh for Field {
    fn weight(&self) -> usize {
        self.bytes.len()
    }
}

impl Precision {
    #[inline]
    fn width(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::F32 => 4,
        }
    }

    #[inline(always)]
    fn read(self, samples: &[u8], index: usize) -> f32 {
        match self {
            Self::U8 => f32::from(samples[index]),
            Self::U16 => f32::from(u16::from_le_bytes(samples.as_chunks().0[index])),
            Self::I16 => f32::from(i16::from_le_bytes(samples.as_chunks().0[index])),
            Self::F32 => f32::from_le_bytes(samples.as_chunks().0[index]),
        }
    }
}

impl Field {
    /// These three take the samples row by row.
    pub fn of_u8(size: UVec2, samples: Vec<u8>) -> Self {
        Self { size, encoding: Precision::U8, bytes: samples }
    }

    #[inline]
    pub fn of_u16(size: UVec2, samples: &[u16]) -> Self {
        Self { size, encoding: Precision::U16, bytes: samples.iter().flat_map(|it| it.to_le_bytes()).collect() }
    }

    #[inline]
    pub fn of_f32(size: UVec2, samples: &[f32]) -> Self {
        Self { size, encoding: Precision::F32, bytes: samples.iter().flat_map(|it| it.to_le_bytes()).collect() }
    }

    pub fn is_zero(&self) -> bool {
        self.bytes.iter().all(|&byte| byte == 0)
    }

    /// The sample that stands for 1: an unsigned integer's largest, and otherwise 1 itself.
    pub fn full_scale(&self) -> f32 {
        match self.encoding {
            Precision::U8 => 255.0,
            Precision::U16 => 65_535.0,
            Precision::I16 | Precision::F32 => 1.0,
        }
    }

    /// A copy of the samples from `first` to `last`, cut to the field. Also returns the first that it has.
    pub fn window(&self, first: IVec2, last: IVec2) -> (Self, UVec2) {
        let [first, last] = [first, last].map(|corner| corner.clamp(IVec2::ZERO, self.size.as_ivec2() - 1).as_uvec2());
        let size = last - first + 1;
        let width = self.encoding.width();
        let row = |y: u32| {
            &self.bytes[(y as usize * self.size.x as usize + first.x as usize) * width..][..size.x as usize * width]
        };
        (Self { size, encoding: self.encoding, bytes: (first.y..=last.y).map(row).collect::<Vec<_>>().concat() }, first)
    }

    #[inline]
    pub fn at(&self, x: u32, y: u32) -> f32 {
        self.encoding.read(&self.bytes, y as usize * self.size.x as usize + x as usize)
    }

    /// Adds each sample of the row, times `weight`, to its sum.
    #[inline]
    pub fn add_row(&self, y: u32, weight: f32, sums: &mut [f32]) {
        #[inline(always)]
        fn add(encoding: Precision, row: &[u8], weight: f32, sums: &mut [f32]) {
            for (sum, sample) in sums.iter_mut().zip(row.chunks_exact(encoding.width())) {
                *sum += encoding.read(sample, 0) * weight;
            }
        }
        let length = self.size.x as usize * self.encoding.width();
        let row = &self.bytes[y as usize * length..][..length];
        // With a constant encoding, each arm is a loop without a branch, and vectorises.
        match self.encoding {
            Precision::U8 => add(Precision::U8, row, weight, sums),
            Precision::U16 => add(Precision::U16, row, weight, sums),
            Precision::I16 => add(Precision::I16, row, weight, sums),
            Precision::F32 => add(Precision::F32, row, weight, sums),
        }
    }

    /// It interpolates between samples, and gives the edge's value beyond the edge.
    #[inline]
    pub fn sample(&self, at: Vec2) -> f32 {
        let at = at.clamp(Vec2::ZERO, (self.size - 1).as_vec2());
        let first = at.as_uvec2();
        let next = (first + 1).min(self.size - 1);
        let within = at - first.as_vec2();
        let row = |y: u32| self.at(first.x, y) + (self.at(next.x, y) - self.at(first.x, y)) * within.x;
        let top = row(first.y);
        top + (row(next.y) - top) * within.y
    }
}
