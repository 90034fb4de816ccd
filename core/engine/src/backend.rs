//! Chooses where the per-texel work runs. No adapter is looked for until a bake would use one.

use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use wpd_bake::{Gpu, GpuError};
use wpd_base::{Digest, Store, locked};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Backend {
    /// The CPU, until a real GPU has been measured to be faster.
    Auto,
    #[default]
    Cpu,
    /// Any adapter, even a software one.
    Gpu,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[display("the {} ({detail})", if *backend == Backend::Gpu { "GPU" } else { "CPU" })]
pub struct BackendInUse {
    pub backend: Backend,
    /// The adapter's name, or why there is none.
    pub detail: String,
}

/// How one bake went on an adapter, beside the CPU.
#[derive(Clone, Serialize, Deserialize)]
struct GpuTiming {
    adapter: String,
    is_faster: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoGpu {
    #[error(transparent)]
    Unusable(#[from] GpuError),
    #[error("no GPU has been measured to be faster yet")]
    Unmeasured,
    #[error("{0} was measured to be no faster")]
    Slower(String),
    #[error("{0} is faster, but takes longer to open than it would save here")]
    Unopened(String),
}

/// A device is never closed. NVIDIA's driver can hang if that happens while other threads, or the process, end.
type Opened = Result<&'static Gpu, GpuError>;

pub(crate) struct Adapters {
    real: OnceLock<Opened>,
    any: OnceLock<Opened>,
    verdict: Mutex<Option<GpuTiming>>,
}

/// The verdict is kept as a memo, which never leaves this machine and can be made again. Each release finds its own.
fn verdict_key() -> Digest {
    Digest::of(&("GPU trial", env!("CARGO_PKG_VERSION"), wpd_bake::VERSION))
}

impl Adapters {
    pub(crate) fn new(store: &dyn Store) -> Self {
        let verdict = store.read_memo(verdict_key()).and_then(|bytes| wpd_base::decode(&bytes));
        Self { real: OnceLock::new(), any: OnceLock::new(), verdict: Mutex::new(verdict) }
    }

    /// None if the CPU was asked for.
    pub(crate) fn gpu(&self, choice: Backend) -> Result<Option<&Gpu>, NoGpu> {
        let gpu = match choice {
            Backend::Cpu => return Ok(None),
            Backend::Auto => self.faster_gpu()?,
            Backend::Gpu => self.any.get_or_init(|| open(true)).clone()?,
        };
        let lost = |cause| GpuError::Driver(format!("{} was lost: {cause}", gpu.name())).into();
        gpu.loss().map_or(Ok(Some(gpu)), |cause| Err(lost(cause)))
    }

    fn real_gpu(&self) -> Result<&Gpu, GpuError> {
        self.real.get_or_init(|| open(false)).clone()
    }

    /// It takes a fifth of a second or more, so only an idle daemon or a long run of bakes does it.
    pub(crate) fn open_if_faster(&self) {
        if locked(&self.verdict).as_ref().is_some_and(|verdict| verdict.is_faster) {
            let _ = self.real_gpu();
        }
    }

    fn faster_gpu(&self) -> Result<&Gpu, NoGpu> {
        let verdict = locked(&self.verdict).clone();
        match verdict {
            Some(GpuTiming { adapter, is_faster: true }) => {
                let Some(opened) = self.real.get() else { return Err(NoGpu::Unopened(adapter)) };
                Some(opened.clone()?).filter(|gpu| gpu.name() == adapter).ok_or(NoGpu::Unmeasured)
            }
            Some(GpuTiming { adapter, is_faster: false }) => Err(NoGpu::Slower(adapter)),
            None if Gpu::may_be_present() => Err(NoGpu::Unmeasured),
            None => Err(GpuError::NoneFound.into()),
        }
    }

    /// The machine's real GPU, unless it has a verdict.
    pub(crate) fn unmeasured(&self) -> Option<&Gpu> {
        let gpu = self.real_gpu().ok().filter(|gpu| gpu.loss().is_none())?;
        locked(&self.verdict).as_ref().is_none_or(|verdict| verdict.adapter != gpu.name()).then_some(gpu)
    }

    pub(crate) fn record(&self, gpu: &Gpu, is_faster: bool, store: &dyn Store) {
        let verdict = GpuTiming { adapter: gpu.name().into(), is_faster };
        store.write_memo(verdict_key(), &wpd_base::encode(&verdict));
        *locked(&self.verdict) = Some(verdict);
    }

    pub(crate) fn in_use(&self, choice: Backend) -> BackendInUse {
        match self.gpu(choice) {
            Ok(Some(gpu)) => BackendInUse { backend: Backend::Gpu, detail: gpu.name().into() },
            Ok(None) => BackendInUse { backend: Backend::Cpu, detail: "as asked".into() },
            Err(error) => BackendInUse { backend: Backend::Cpu, detail: error.to_string() },
        }
    }
}

fn open(allow_software: bool) -> Opened {
    let opened = std::panic::catch_unwind(|| Gpu::open(allow_software));
    let gpu = opened.unwrap_or_else(|_| Err(GpuError::Driver("the GPU's driver failed".into())))?;
    Ok(Box::leak(Box::new(gpu)))
}

#[cfg(test)]
mod tests {
    use wpd_cache::FileStore;

    use super::*;

    #[test]
    fn auto_takes_a_gpu_only_once_it_has_been_measured_to_be_faster() {
        let Some(_) = Gpu::for_test() else { return };
        let folder = tempfile::tempdir().unwrap();
        let store = FileStore::open(folder.path()).unwrap();
        // Any adapter stands in for a real one.
        let restart = || Adapters { real: open(true).into(), ..Adapters::new(&store) };
        let first = restart();
        assert_eq!(first.in_use(Backend::Auto).backend, Backend::Cpu);
        let gpu = first.unmeasured().unwrap();
        first.record(gpu, false, &store);
        let second = restart();
        assert!(second.unmeasured().is_none());
        assert!(matches!(second.gpu(Backend::Auto), Err(NoGpu::Slower(_))));
        first.record(gpu, true, &store);
        assert_eq!([first.in_use(Backend::Auto).backend, restart().in_use(Backend::Auto).backend], [Backend::Gpu; 2]);
        let unopened = Adapters::new(&store);
        assert!(matches!(unopened.gpu(Backend::Auto), Err(NoGpu::Unopened(_))) && unopened.real.get().is_none());
        unopened.open_if_faster();
        assert!(unopened.real.get().is_some());

        *locked(&first.verdict) = Some(GpuTiming { adapter: "the card before this one".into(), is_faster: true });
        assert!(matches!(first.gpu(Backend::Auto), Err(NoGpu::Unmeasured)) && first.unmeasured().is_some());
    }
}
