//! The buffers of one dispatch. They are used again, since to make them takes longer than most dispatches do.

use wgpu::{BindGroup, Buffer, BufferUsages as Usage, Device};

use super::dispatch::{MAX_TEXELS, MAX_WORDS};
use crate::texture::Texel;

pub(super) struct DispatchBuffers {
    pub(super) records: Buffer,
    pub(super) texels: Buffer,
    pub(super) readback: Buffer,
    /// It comes with the resident buffer that it binds.
    bindings: Option<(Buffer, BindGroup)>,
}

pub(super) fn create_buffer(device: &Device, bytes: usize, usage: Usage) -> Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size: bytes as u64, usage, mapped_at_creation: false })
}

impl DispatchBuffers {
    pub(super) fn new(device: &Device) -> Self {
        let texel_bytes = MAX_TEXELS * size_of::<Texel>();
        Self {
            records: create_buffer(device, MAX_WORDS * size_of::<u32>(), Usage::STORAGE | Usage::COPY_DST),
            texels: create_buffer(device, texel_bytes, Usage::STORAGE | Usage::COPY_SRC),
            readback: create_buffer(device, texel_bytes, Usage::MAP_READ | Usage::COPY_DST),
            bindings: None,
        }
    }

    pub(super) fn bindings(
        &mut self,
        resident: &Buffer,
        pipeline: &wgpu::ComputePipeline,
        device: &Device,
    ) -> &BindGroup {
        self.bindings.take_if(|(bound, _)| bound != resident);
        let bind = || {
            let entry =
                |(binding, buffer)| wgpu::BindGroupEntry { binding, resource: Buffer::as_entire_binding(buffer) };
            let entries = &[(0, &self.records), (1, resident), (2, &self.texels)].map(entry);
            let layout = &pipeline.get_bind_group_layout(0);
            (resident.clone(), device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }))
        };
        &self.bindings.get_or_insert_with(bind).1
    }
}
