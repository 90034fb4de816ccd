//! Accessors of any component type, interleaved or sparse, read with every bound checked.

use gltf::json::Accessor;
use gltf::json::accessor::{ComponentType, GenericComponentType, IndexComponentType};
use gltf::json::validation::Checked::Valid;

use super::source::GltfReader;
use super::{Result, invalid, item};

pub(super) const MAX_ELEMENTS: usize = 150_000_000;
/// An accessor without a buffer view is all zeros, so a few bytes of text could otherwise ask for gigabytes.
const MAX_UNSTORED_ELEMENTS: usize = 1 << 24;

/// A run of elements in a buffer view.
struct ElementRun {
    view: usize,
    offset: u64,
    count: usize,
    width: usize,
    component: ComponentType,
}

impl GltfReader<'_> {
    pub(super) fn accessor(&self, index: usize) -> Result<&Accessor> {
        item(&self.document.root.accessors, index, "accessor")
    }

    /// The number of components in an element.
    pub(super) fn width(&self, index: usize) -> Result<usize> {
        match self.accessor(index)?.type_ {
            Valid(kind) => Ok(kind.multiplicity()),
            _ => invalid(format!("accessor {index} has an unknown type")),
        }
    }

    pub(super) fn floats(&self, index: usize) -> Result<Vec<f32>> {
        let normalized = self.accessor(index)?.normalized;
        let scaled = |value: f32, full: f32| if normalized { (value / full).max(-1.0) } else { value };
        self.read(index, |component, bytes| match component {
            ComponentType::F32 => f32::from_bits(unsigned(component, bytes)),
            ComponentType::I8 => scaled(f32::from(bytes[0] as i8), 127.0),
            ComponentType::U8 => scaled(f32::from(bytes[0]), 255.0),
            ComponentType::I16 => scaled(f32::from(unsigned(component, bytes) as i16), 32_767.0),
            ComponentType::U16 => scaled(unsigned(component, bytes) as f32, 65_535.0),
            ComponentType::U32 => unsigned(component, bytes) as f32,
        })
    }

    pub(super) fn vectors<const N: usize>(&self, index: usize) -> Result<Vec<[f32; N]>> {
        if self.width(index)? != N {
            return invalid(format!("accessor {index} should have {N} components an element"));
        }
        Ok(self.floats(index)?.as_chunks().0.to_vec())
    }

    pub(super) fn indices(&self, index: usize) -> Result<Vec<u32>> {
        self.read(index, unsigned)
    }

    fn read<T: Copy + Default>(&self, index: usize, convert: impl Fn(ComponentType, &[u8]) -> T) -> Result<Vec<T>> {
        let accessor = self.accessor(index)?;
        let width = self.width(index)?;
        let Valid(GenericComponentType(component)) = accessor.component_type else {
            return invalid(format!("accessor {index} has an unknown component type"));
        };
        let count = accessor.count.0 as usize;
        let limit =
            if accessor.buffer_view.is_some() { MAX_ELEMENTS } else { MAX_UNSTORED_ELEMENTS } / width.div_ceil(4);
        if count > limit {
            return invalid(format!("accessor {index} has {count} elements, over the limit of {limit}"));
        }
        let mut values = match accessor.buffer_view {
            Some(view) => {
                let offset = accessor.byte_offset.map_or(0, |offset| offset.0);
                self.run(&ElementRun { view: view.value(), offset, count, width, component }, &convert)?
            }
            None => vec![T::default(); count * width],
        };
        let Some(sparse) = &accessor.sparse else { return Ok(values) };
        let Valid(IndexComponentType(index_type)) = sparse.indices.component_type else {
            return invalid(format!("accessor {index} has sparse indices of an unknown type"));
        };
        let count = sparse.count.0 as usize;
        let view = sparse.indices.buffer_view;
        let offset = sparse.indices.byte_offset.0;
        let places =
            self.run(&ElementRun { view: view.value(), offset, count, width: 1, component: index_type }, unsigned)?;
        let view = sparse.values.buffer_view.value();
        let offset = sparse.values.byte_offset.0;
        let replacements = self.run(&ElementRun { view, offset, count, width, component }, &convert)?;
        for (&place, replacement) in places.iter().zip(replacements.chunks(width)) {
            match values.chunks_mut(width).nth(place as usize) {
                Some(element) => element.copy_from_slice(replacement),
                None => return invalid(format!("accessor {index} has a sparse index out of range")),
            }
        }
        Ok(values)
    }

    fn run<T>(&self, run: &ElementRun, convert: impl Fn(ComponentType, &[u8]) -> T) -> Result<Vec<T>> {
        let bytes = self.view(run.view)?;
        let size = run.component.size();
        let element = run.component.size() * run.width;
        let stride = self.document.root.buffer_views[run.view].byte_stride.map_or(0, |stride| stride.0).max(element);
        let needed = run.count.checked_sub(1).map_or(0, |last| last.saturating_mul(stride).saturating_add(element));
        let Some(bytes) = bytes.get(run.offset as usize..).and_then(|bytes| bytes.get(..needed)) else {
            return invalid(format!("an accessor runs past the end of buffer view {}", run.view));
        };
        if stride == element && matches!(run.component, ComponentType::F32 | ComponentType::U32) {
            // With each type and size a constant, the conversion is a plain copy.
            let words = bytes.as_chunks::<4>().0.iter();
            return Ok(match run.component {
                ComponentType::F32 => words.map(|word| convert(ComponentType::F32, word)).collect(),
                _ => words.map(|word| convert(ComponentType::U32, word)).collect(),
            });
        }
        let mut values = Vec::with_capacity(run.count * run.width);
        for bytes in bytes.chunks(stride) {
            values.extend(bytes[..element].chunks_exact(size).map(|bytes| convert(run.component, bytes)));
        }
        Ok(values)
    }
}

#[inline]
fn unsigned(_: ComponentType, bytes: &[u8]) -> u32 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]),
        [a, b] => u32::from(u16::from_le_bytes([a, b])),
        _ => u32::from(bytes[0]),
    }
}
