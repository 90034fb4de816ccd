//! The wgpu back end: does a patch's per-texel work in a compute shader.
//!
//! It may decline any tile, and declines all once its device is lost; the CPU then does them, so no job is ever lost.

mod buffers;
mod dispatch;
mod resident;

use std::error::Error;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use wpd_base::locked;

use crate::texture::{PatchSource, Texel, TexelTile};
use buffers::DispatchBuffers;
use dispatch::Dispatch;
use resident::Resident;

/// A device that takes longer over one dispatch counts as lost.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
/// The CPU paints less in the time of one round trip. It counts texels, times the samples along their side.
const MIN_WORK: usize = 30_000;

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    name: String,
    min_work: usize,
    resident: Mutex<Resident>,
    idle_buffers: Mutex<Vec<DispatchBuffers>>,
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
        let resident = Mutex::new(Resident::new(&device));
        if let Some(cause) = lost.get() {
            return Err(GpuError::Driver(format!("{name}: {cause}")));
        }
        Ok(Self { device, queue, pipeline, name, min_work: MIN_WORK, resident, idle_buffers: Mutex::default(), lost })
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

    /// Takes any adapter. Without one it says that the calling test is skipped, or panics if `WPD_REQUIRE_GPU` is set.
    pub fn for_test() -> Option<Self> {
        let skip = |cause: &GpuError| {
            assert!(std::env::var_os("WPD_REQUIRE_GPU").is_none(), "{cause}");
            // The test runner would hide an `eprintln!`.
            let _ = writeln!(std::io::stderr(), "skipped {}: {cause}", std::thread::current().name().unwrap_or(""));
        };
        Self::open(true).inspect_err(skip).ok()
    }

    /// Makes it take even the patches that the CPU does sooner.
    pub fn for_every_patch(self) -> Self {
        Self { min_work: 0, ..self }
    }

    /// Gives each tile's texels, or None where the CPU must do it.
    pub(crate) fn project(&self, tiles: &[(&PatchSource, &TexelTile)]) -> Vec<Option<Vec<Texel>>> {
        let mut projected = vec![None; tiles.len()];
        let suitable = tiles.iter().copied().enumerate().filter(|(_, (_, tile))| Dispatch::can_take(tile));
        let work = |(_, (subject, tile)): (_, (&PatchSource, &TexelTile))| {
            tile.size.element_product() as usize * subject.samples()
        };
        if suitable.clone().map(work).sum::<usize>() < self.min_work {
            return projected;
        }
        let _span = tracing::info_span!("project on GPU").entered();
        let mut suitable = suitable.peekable();
        while suitable.peek().is_some() && self.loss().is_none() {
            let mut dispatch = Dispatch::default();
            let mut taken = Vec::new();
            while let Some((number, (subject, tile))) = suitable.next_if(|_| !dispatch.is_full()) {
                taken.push((number, dispatch.add(subject, tile)));
            }
            let Some(dispatch) = dispatch.finish() else { continue };
            let read = |texels: &[Texel]| {
                taken.into_iter().for_each(|(number, range)| projected[number] = Some(texels[range].to_vec()));
            };
            // wgpu reports some failures of a dying device by panicking.
            let outcome = catch_unwind(AssertUnwindSafe(|| self.run(dispatch, read)));
            if let Err(cause) = outcome.unwrap_or_else(|_| Err("the driver failed".into())) {
                self.lost.get_or_init(|| cause.to_string());
            }
        }
        projected
    }

    /// It does not call `read` if the sources are too large for the GPU.
    fn run(&self, mut dispatch: Dispatch, read: impl FnOnce(&[Texel])) -> Result<(), Box<dyn Error>> {
        let Self { device, queue, pipeline, .. } = self;
        let upload = tracing::info_span!("upload").entered();
        // It is held until the dispatch is submitted. wgpu clears what is unwritten in the buffer as it is first used,
        // and would clear another thread's upload that came in between.
        let mut resident = locked(&self.resident);
        if !resident.place(&dispatch.arrays, &mut dispatch.records, device, queue)? {
            return Ok(());
        }
        let idle = locked(&self.idle_buffers).pop();
        let mut buffers = idle.unwrap_or_else(|| DispatchBuffers::new(device));
        queue.write_buffer(&buffers.records, 0, bytemuck::cast_slice(&dispatch.records));
        drop(upload);

        let submit = tracing::info_span!("submit").entered();
        let size = (dispatch.texels * size_of::<Texel>()) as u64;
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, buffers.bindings(&resident.buffer, pipeline, device), &[]);
        pass.dispatch_workgroups(dispatch.blocks.len() as u32, 1, 1);
        drop(pass);
        encoder.copy_buffer_to_buffer(&buffers.texels, 0, &buffers.readback, 0, size);
        let (sender, mapped) = std::sync::mpsc::channel();
        let on_mapped = move |result| drop(sender.send(result));
        encoder.map_buffer_on_submit(&buffers.readback, wgpu::MapMode::Read, ..size, on_mapped);
        let submission_index = queue.submit([encoder.finish()]);
        drop((submit, resident));

        let wait = tracing::info_span!("wait for GPU").entered();
        device.poll(wgpu::PollType::Wait { submission_index, timeout: Some(PATIENCE) })?;
        if let Some(cause) = self.loss() {
            return Err(cause.into());
        }
        mapped.recv_timeout(PATIENCE).map_err(|_| "the device does not answer")??;
        drop(wait);
        let _span = tracing::info_span!("read back").entered();
        read(bytemuck::cast_slice(&buffers.readback.get_mapped_range(..size)?));
        buffers.readback.unmap();
        locked(&self.idle_buffers).push(buffers);
        Ok(())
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
