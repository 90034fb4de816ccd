//! `wpd plan`, `wpd rebuild --manifest` and `wpd finalize`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::Value;
use wpd_daemon::{Answer, Rebuilt, Request, Response};
use wpd_engine::World;
use wpd_engine::farm::{BuildManifest, FORMAT, Workload};

use crate::asking::{COULD_NOT_RUN, ask, exit_status, fetch, show};
use crate::global::Global;
use crate::signals;
use crate::{console, paths};

const DEFAULT_MANIFEST: &str = "wpd-plan.json";

#[derive(Args)]
pub(super) struct Builders {
    /// How many machines or jobs share the work
    #[arg(long = "builders", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    count: u16,
}

#[derive(Args)]
pub(crate) struct PlanArgs {
    #[command(flatten)]
    builders: Builders,
    /// The manifest to write
    #[arg(short, long, visible_alias = "manifest", value_name = "FILE", default_value = DEFAULT_MANIFEST)]
    out: PathBuf,
}

#[derive(Args)]
#[command(next_help_heading = "As a builder of a farm")]
pub(crate) struct BuilderArgs {
    /// Bake a workload of this manifest into the shared cache
    #[arg(long, value_name = "FILE", requires = "builder_index", conflicts_with_all = ["patterns", "layer", "force", "report_only", "rescan"])]
    manifest: Option<PathBuf>,
    /// Whose, from 0
    #[arg(long, value_name = "K", requires = "manifest")]
    builder_index: Option<usize>,
    /// Of which stage, from 0 [default: each in turn]
    #[arg(long, value_name = "S", requires = "manifest")]
    stage: Option<usize>,
    /// Keep the builder's own cache under this folder, for its next run [default: a temporary folder]
    #[arg(long, value_name = "FOLDER", requires = "manifest")]
    scratch: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct FinalizeArgs {
    /// The manifest that was baked
    #[arg(long, value_name = "FILE", default_value = DEFAULT_MANIFEST)]
    manifest: PathBuf,
}

fn read_manifest(path: &Path) -> Result<BuildManifest> {
    let read = || -> Result<BuildManifest> {
        let json: Value = wpd_world::read_json(&fs::read(path)?).map_err(|error| anyhow::Error::msg(error.message))?;
        let format = json["format"].as_u64().context("it is not one that `wpd plan` wrote")?;
        ensure!(format == u64::from(FORMAT), "it has format {format}, and this version of wpd reads {FORMAT}");
        Ok(serde_json::from_value(json)?)
    };
    read().with_context(|| format!("cannot read the manifest {}", path.display()))
}

impl Builders {
    /// None, with the problems shown, if the world has errors.
    pub(super) fn plan(&self, global: &Global, world: &World, out: &Path) -> Result<Option<BuildManifest>> {
        paths::check_writable(out)?;
        let request = Request::Plan(self.count.into());
        let (response, elapsed) = fetch(global, world, &request)?;
        let Answer::Plan(manifest) = response.answer else {
            show(global, &request, &response, elapsed);
            eprintln!("wpd: the world has errors, so nothing was planned");
            return Ok(None);
        };
        paths::write(out, serde_json::to_string_pretty(&manifest)? + "\n")?;
        Ok(Some(manifest))
    }
}

impl PlanArgs {
    pub(crate) fn run(self, global: &Global, world: &World) -> Result<ExitCode> {
        let Some(manifest) = self.builders.plan(global, world, &self.out)? else { return Ok(exit_status(true)) };
        let hint =
            if manifest.stages > 1 { " Give the builders --stage, and run one stage after the other." } else { "" };
        let text = format!("{}Wrote {}.{hint}", crate::text::farm::render_plan(&manifest), self.out.display());
        console::print_either(global.json, &manifest, &text);
        Ok(ExitCode::SUCCESS)
    }
}

impl BuilderArgs {
    pub(crate) fn is_asked_for(&self) -> bool {
        self.manifest.is_some()
    }

    /// A builder has a cache of its own, so that several can share one checkout, even a read-only one.
    pub(crate) fn run(self, global: &Global, world: &World) -> Result<ExitCode> {
        let (Some(path), Some(index)) = (&self.manifest, self.builder_index) else {
            bail!("a builder needs a manifest")
        };
        let BuildManifest { builders, workloads, .. } = read_manifest(path)?;
        ensure!(index < builders, "{} is for {builders} builders, so there is no index {index}", path.display());
        let mut temporary = None;
        let scratch = match self.scratch {
            Some(folder) => std::path::absolute(folder)?.join(format!("builder-{index}")),
            None => temporary.insert(temporary_folder()?).path().into(),
        };
        paths::check_writable(&scratch)?;
        let mut world = world.clone();
        world.cache = scratch.to_str().context("the scratch folder's name is not Unicode")?.into();

        let started = Instant::now();
        let mut all = Rebuilt::default();
        let mut world_has_errors = false;
        let is_own = |it: &Workload| it.builder == index && self.stage.is_none_or(|stage| it.stage == stage);
        for workload in workloads.into_iter().filter(is_own) {
            let (response, _) = fetch(global, &world, &Request::Workload(Box::new(workload)))?;
            let Answer::Rebuilt(rebuilt) = response.answer else { bail!("a workload gave no account of itself") };
            world_has_errors |= response.world_has_errors;
            let built = [all.built, rebuilt.built].concat();
            let restored = [all.restored, rebuilt.restored].concat();
            // What its own cache forgets between workloads has not left the world.
            all = Rebuilt { built, restored, deleted: Vec::new(), backend: rebuilt.backend.or(all.backend), ..rebuilt };
        }
        let response = Response { answer: Answer::Rebuilt(all), world_has_errors };
        Ok(show(global, &Request::Rebuild(Default::default()), &response, started.elapsed()))
    }
}

/// It also goes when a farm cancels the job.
fn temporary_folder() -> Result<tempfile::TempDir> {
    let folder = tempfile::TempDir::with_prefix("wpd-builder-").context("cannot make a scratch folder")?;
    let path = folder.path().to_owned();
    signals::on_termination(move || {
        // A bake may add a file meanwhile.
        let _ = (0..3).any(|_| fs::remove_dir_all(&path).is_ok());
        std::process::exit(COULD_NOT_RUN.into())
    })?;
    Ok(folder)
}

impl FinalizeArgs {
    pub(crate) fn run(self, global: &Global, world: &World) -> Result<ExitCode> {
        ask(global, world, &Request::Finalize(Box::new(read_manifest(&self.manifest)?)))
    }
}
