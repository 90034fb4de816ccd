//! Finds whether this machine's GPU makes a bake faster, by baking one of the world's own HLODs on both back ends.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wpd_bake::{BakeContext, BakeError, Gpu, Recipe};
use wpd_base::MemoryStore;
use wpd_scene::Library;

use super::workers::Workers;
use crate::graph::Hlod;

/// A shorter bake says more of the scheduler than of the back end, and a longer one keeps the machine busy for too long.
const SUITABLE_SECONDS: std::ops::Range<f32> = 0.1..10.0;
/// Less of a gain may be noise.
const MAX_TIME_SHARE: f32 = 0.95;
const MEMORY: u64 = 256 << 20;

/// It does nothing unless there is a GPU without a verdict, and the HLOD suits. One that is cancelled leaves no verdict.
pub(super) fn run_if_due(hlod: &Hlod, workers: &Workers, context: &BakeContext) {
    let is_suitable = hlod.last_result().is_some_and(|result| SUITABLE_SECONDS.contains(&result.seconds));
    if let Some(ready) = hlod.ready_recipe().filter(|ready| is_suitable && ready.builder().bakes_materials())
        && let Some(gpu) = workers.adapters.unmeasured()
        && let Ok(Some([on_cpu, on_gpu])) = times(&ready.recipe(), gpu, context)
    {
        workers.adapters.record(gpu, on_gpu < on_cpu.mul_f32(MAX_TIME_SHARE), &*workers.files);
    }
}

/// The times on the CPU and on the GPU. None if the bake has no work for a GPU. Nothing is written to the cache.
fn times(recipe: &Recipe, gpu: &Gpu, context: &BakeContext) -> Result<Option<[Duration; 2]>, BakeError> {
    let library = &Library::new(Arc::new(MemoryStore::over(context.library.store.clone())), MEMORY);
    let time = |gpu: Option<&Gpu>| {
        let started = Instant::now();
        let baked = wpd_bake::bake(recipe, &BakeContext { library, gpu, redone: Some(&Mutex::default()), ..*context });
        baked.map(|baked| (started.elapsed(), baked.report.on_gpu))
    };
    // The first run decodes the sources for both, and wakes the GPU.
    let (_, uses_gpu) = time(Some(gpu))?;
    Ok(if uses_gpu { Some([time(None)?.0, time(Some(gpu))?.0]) } else { None })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use glam::DAffine3;
    use wpd_bake::{BakeSource, BakeSources, Builder, MeshUse, MinimumSize, SourceKind};
    use wpd_fixtures::SolidBuilder;
    use wpd_scene::Material;
    use wpd_world::{Layer, LayerType, Settings};

    use super::*;

    #[test]
    fn a_trial_times_both_back_ends_unless_it_is_cancelled_or_has_no_texels_to_bake() {
        let Some(gpu) = Gpu::for_test() else { return };
        let library = &Library::new(Arc::new(MemoryStore::default()), MEMORY);
        let rock = SolidBuilder::default().blob([0.0; 3], [4.0; 3], 0.1, 12).take().with(Material::matte([0.5; 4]));
        let mesh = SourceKind::Mesh(MeshUse::plain(library.add_model(&[rock]).unwrap()));
        let layer = Layer::new(Settings::default().grids[0].clone(), LayerType::MeshSimplify);
        let recipe = Recipe {
            builder: crate::builder::builder_of(&layer),
            distance: 128.0,
            landscape: None,
            max_batch_instances: 16,
            target: None,
            clusters: false,
            sources: BakeSources {
                own: vec![BakeSource::anonymous(mesh, vec![DAffine3::IDENTITY])],
                inherited: Vec::new(),
            },
        };
        let pool = &rayon::ThreadPoolBuilder::new().build().unwrap();
        let trial = |recipe: &Recipe, is_cancelled: bool| {
            let cancelled = &AtomicBool::new(is_cancelled);
            times(
                recipe,
                &gpu,
                &BakeContext { library, pool, gpu: None, cancelled, redone: None, memo_files: None, scratch: None },
            )
        };
        assert!(matches!(trial(&recipe, false), Ok(Some(_))));
        assert_eq!(trial(&recipe, true), Err(BakeError::Cancelled));
        assert_eq!(trial(&Recipe { builder: Builder::Instancing(MinimumSize::default()), ..recipe }, false), Ok(None));
    }
}
