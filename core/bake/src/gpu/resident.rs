//! Keeps the sources' vertices and mip levels on the GPU, since many patches read the same ones.

use std::any::Any;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use wgpu::{Buffer, BufferUsages};

use super::buffers::create_buffer;
use crate::distinct::distinct;

/// It is the least that WebGPU promises for a binding.
pub(super) const BYTES: usize = 128 << 20;
/// Offset 0 stands for no array.
const FIRST_BYTE: usize = 4;

/// The addresses of an owner and of an array that it holds. No other owner can get that address while it is weakly held.
type Key = (usize, usize);

/// An array of whole words that never changes.
pub(super) struct SourceArray<'a> {
    owner: Weak<dyn Any + Send + Sync>,
    bytes: &'a [u8],
}

impl<'a> SourceArray<'a> {
    pub(super) fn of<T: Any + Send + Sync>(owner: &Arc<T>, values: &'a [impl bytemuck::Pod]) -> Self {
        Self { owner: Arc::<T>::downgrade(owner), bytes: bytemuck::cast_slice(values) }
    }

    fn key(&self) -> Key {
        (self.owner.as_ptr().addr(), self.bytes.as_ptr().addr())
    }
}

/// It only grows. A new one takes the place of a full one, which running dispatches keep alive.
pub(super) struct Resident {
    pub(super) buffer: Buffer,
    used: usize,
    /// Each has its offset in words.
    arrays: FxHashMap<Key, (u32, Weak<dyn Any + Send + Sync>)>,
}

impl Resident {
    pub(super) fn new(device: &wgpu::Device) -> Self {
        let buffer = create_buffer(device, BYTES, BufferUsages::STORAGE | BufferUsages::COPY_DST);
        Self { buffer, used: FIRST_BYTE, arrays: FxHashMap::default() }
    }

    /// Uploads what is new, and writes each array's offset into its word of the records. False if they are too large.
    pub(super) fn place(
        &mut self,
        arrays: &[(usize, SourceArray)],
        records: &mut [u32],
        device: &wgpu::Device,
        queue: &wgpu::Queue,
    ) -> Result<bool, &'static str> {
        let (distinct, _) = distinct(arrays.iter().map(|(_, array)| (array.key(), array)));
        let size = |arrays: &[&SourceArray]| arrays.iter().map(|array| array.bytes.len()).sum::<usize>();
        if FIRST_BYTE + size(&distinct) > BYTES {
            return Ok(false);
        }
        let mut missing = distinct.clone();
        missing.retain(|array| !self.arrays.contains_key(&array.key()));
        if self.used + size(&missing) > BYTES {
            *self = Self::new(device);
            missing = distinct;
        }
        if let Some(size) = wgpu::BufferSize::new(size(&missing) as u64) {
            let start = self.used;
            let mut upload = queue.write_buffer_with(&self.buffer, start as u64, size).ok_or("an upload failed")?;
            for array in missing {
                let at = self.used - start;
                upload.slice(at..at + array.bytes.len()).copy_from_slice(array.bytes);
                self.arrays.insert(array.key(), (self.used as u32 / 4, array.owner.clone()));
                self.used += array.bytes.len();
            }
        }
        for (word, array) in arrays {
            records[*word] = self.arrays[&array.key()].0;
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Gpu;

    #[test]
    fn an_array_is_uploaded_once_until_the_buffer_is_full_and_one_too_large_is_declined() {
        let Some(Gpu { device, queue, .. }) = Gpu::for_test() else { return };
        let mut resident = Resident::new(&device);
        let mut offsets = |owners: [&Arc<Vec<u32>>; 2]| {
            let mut records = [0; 2];
            let arrays = [0, 1].map(|word| (word, SourceArray::of(owners[word], owners[word])));
            resident.place(&arrays, &mut records, &device, &queue).unwrap().then_some(records)
        };
        let half = BYTES / 8;
        let [small, first, second] = [5, half, half].map(|words| Arc::new(vec![0; words]));
        assert_eq!(offsets([&small, &small]), Some([1, 1]));
        assert_eq!(offsets([&first, &small]), Some([6, 1]));
        assert_eq!(offsets([&first, &second]), None);
        assert_eq!(offsets([&second, &small]), Some([1, 1 + half as u32]));
    }
}
