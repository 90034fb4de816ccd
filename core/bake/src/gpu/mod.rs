//! The wgpu back end: does a patch's per-texel work in a compute shader.
//!
//! It may decline any tile, and declines all once its device is lost; the CPU then does them, so no job is ever lost.

mod dispatch;

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use wgpu::util::{BufferInitDescriptor, DeviceExt};

use crate::texture::{PatchSource, Texel, TexelTile};
use dispatch::Dispatch;

/// A device that takes longer over one dispatch counts as lost.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    name: String,
    /// Why, once it is.
    lost: Arc<OnceLock<String>>,
}

impl Gpu {
    /// Loading the drivers takes longer than a small bake, so on Linux this looks for anything that they could drive.
    pub fn may_be_present() -> bool {
        let nodes = ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"];
        !cfg!(target_os = "linux") || nodes.iter().any(|node| std::path::Path::new(node).exists())
    }

    /// Takes the best adapter. One that only runs on the CPU is slower than our own code, so it must be `allow_software`.
    pub fn open(allow_software: bool) -> Result<Self, GpuError> {
        let _span = tracing::info_span!("open GPU").entered();
        if !allow_software && !Self::may_be_present() {
            return Err(GpuError::NoneFound);
        }
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.flags = wgpu::InstanceFlags::empty();
        let instance = wgpu::Instance::new(descriptor.with_env());
        let rank = |adapter: &wgpu::Adapter| match adapter.get_info().device_type {
            wgpu::DeviceType::DiscreteGpu => 0,
            wgpu::DeviceType::Cpu => 2,
            _ => 1,
        };
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
        let adapter = adapters.into_iter().min_by_key(rank).ok_or(GpuError::NoneFound)?;
        let name = adapter.get_info().name;
        if rank(&adapter) == 2 && !allow_software {
            return Err(GpuError::Software(name));
        }
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))
            .map_err(|error| GpuError::Driver(format!("{name}: {error}")))?;
        let lost = Arc::new(OnceLock::new());
        let on_loss = lost.clone();
        let on_error = lost.clone();
        device.set_device_lost_callback(move |reason, message| drop(on_loss.set(format!("{reason:?} {message}"))));
        device.on_uncaptured_error(Arc::new(move |error| drop(on_error.set(error.to_string()))));
        let module = device.create_shader_module(wgpu::include_wgsl!("project.wgsl"));
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        match lost.get().cloned() {
            Some(cause) => Err(GpuError::Driver(format!("{name}: {cause}"))),
            None => Ok(Self { device, queue, pipeline, name, lost }),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why the device can no longer be used.
    pub fn loss(&self) -> Option<&str> {
        self.lost.get().map(|cause| cause.trim())
    }

    /// Ends the device as a driver reset would.
    pub fn destroy(&self) {
        self.device.destroy();
    }

    /// Gives each tile's texels, or None where the CPU must do it.
    pub(crate) fn project(&self, subject: &PatchSource, tiles: &[&TexelTile]) -> Vec<Option<Vec<Texel>>> {
        let _span = tracing::info_span!("project on GPU").entered();
        let mut projected = vec![None; tiles.len()];
        let mut next = 0;
        while next < tiles.len() && self.loss().is_none() {
            let mut dispatch = Dispatch::new(subject);
            let mut taken = Vec::new();
            while next < tiles.len() && !dispatch.is_full() {
                taken.extend(dispatch.add(tiles[next]).map(|range| (next, range)));
                next += 1;
            }
            let Some((buffers, blocks, count)) = dispatch.finish() else { continue };
            let Some(texels) = self.try_run(&buffers, blocks, count) else { continue };
            taken.into_iter().for_each(|(tile, range)| projected[tile] = Some(texels[range].to_vec()));
        }
        projected
    }

    /// wgpu reports some failures of a dying device by panicking.
    fn try_run(&self, inputs: &[Vec<u32>; 3], blocks: u32, texels: usize) -> Option<Vec<Texel>> {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.run(inputs, blocks, texels)));
        let outcome = outcome.unwrap_or_else(|_| Err("the driver failed".into()));
        if let Err(cause) = &outcome {
            self.lost.get_or_init(|| cause.to_string());
        }
        outcome.ok().filter(|_| self.loss().is_none())
    }

    fn run(&self, inputs: &[Vec<u32>; 3], blocks: u32, texels: usize) -> Result<Vec<Texel>, Box<dyn Error>> {
        use wgpu::{Buffer, BufferUsages as Usage};
        let size = (texels * size_of::<Texel>()) as u64;
        let create = |usage| {
            self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
        };
        let output = create(Usage::STORAGE | Usage::COPY_SRC);
        let readback = create(Usage::MAP_READ | Usage::COPY_DST);
        if self.device.poll(wgpu::PollType::Poll).is_err() || self.loss().is_some() {
            return Err("the device was lost".into());
        }
        let inputs = inputs.each_ref().map(|words| {
            let contents = bytemuck::cast_slice(words);
            self.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage: Usage::STORAGE })
        });
        let entry = |(binding, buffer)| wgpu::BindGroupEntry { binding, resource: Buffer::as_entire_binding(buffer) };
        let entries: Vec<_> = (0..).zip(inputs.iter().chain([&output])).map(entry).collect();
        let layout = self.pipeline.get_bind_group_layout(0);
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries };
        let bindings = self.device.create_bind_group(&descriptor);

        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(blocks, 1, 1);
        drop(pass);
        encoder.copy_buffer_to_buffer(&output, 0, &readback, 0, size);
        self.queue.submit([encoder.finish()]);

        let (sender, mapped) = std::sync::mpsc::channel();
        readback.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        self.device.poll(wgpu::PollType::Wait { submission_index: None, timeout: Some(PATIENCE) })?;
        mapped.recv_timeout(PATIENCE).map_err(|_| "the device does not answer")??;
        Ok(bytemuck::pod_collect_to_vec(&readback.get_mapped_range(..)?))
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum GpuError {
    #[error("no GPU was found")]
    NoneFound,
    #[error("the only adapter, {0}, is not a real GPU")]
    Software(String),
    #[error("{0}")]
    Driver(String),
}
