//! `wpd farm`: submits the workloads, waits, and submits again those whose HLODs `finalize` finds missing.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::Args;
use wpd_base::locked;
use wpd_daemon::{Answer, Request};
use wpd_engine::World;
use wpd_engine::farm::MissingCause;

use super::slurm::{self, Counts, JobArray, SlurmJobs};
use super::steps::Builders;
use crate::asking::{COULD_NOT_RUN, exit_status, fetch, show};
use crate::console::counted;
use crate::global::Global;
use crate::signals;

const MANIFEST: &str = "plan.json";
/// A controller that is restarting gets this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// These jobs may be in the queue. It is held while some are submitted, so that a cancellation misses none.
static SUBMITTED: Mutex<Option<SlurmJobs>> = Mutex::new(None);

/// Each is a stage and a builder.
type Workloads = BTreeSet<(usize, usize)>;

#[derive(Args)]
pub(crate) struct FarmArgs {
    #[command(flatten)]
    builders: Builders,
    /// How often to submit again what has failed
    #[arg(long, value_name = "N", default_value = "2")]
    retries: u32,
    /// For sbatch, such as --partition=bake --cpus-per-task=8
    #[arg(last = true, value_name = "SBATCH_OPTION")]
    sbatch_options: Vec<OsString>,
}

fn cancel(submitted: &mut Option<SlurmJobs>) {
    let Some(jobs) = submitted.take() else { return };
    let cluster = jobs.cluster_option().map_or(String::new(), |option| format!(" {option}"));
    match slurm::cancel(&jobs) {
        Ok(()) => eprintln!("wpd: cancelled the jobs; what they have finished stays in the shared cache"),
        Err(error) => eprintln!("wpd: {error:#}; run `scancel --name {}{cluster}`", jobs.name),
    }
}

impl FarmArgs {
    pub(crate) fn run(self, global: &Global, world: &World) -> Result<ExitCode> {
        let name = format!("wpd-{}-{}", chrono::Local::now().format("%Y%m%d-%H%M%S"), std::process::id());
        let folder: PathBuf = wpd_engine::prepare_folder(world.cache_folder())?.join("farm").join(&name);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let outcome = self.run_in(&folder, &name, global, world);
        cancel(&mut locked(&SUBMITTED));
        let has_logs = fs::read_dir(&folder).is_ok_and(|files| files.count() > 1);
        if has_logs && !outcome.as_ref().is_ok_and(|status| *status == ExitCode::SUCCESS) {
            eprintln!("wpd: the builders' logs are in {}", folder.display());
        } else {
            let _ = fs::remove_dir_all(folder);
        }
        outcome
    }

    fn run_in(&self, folder: &Path, name: &str, global: &Global, world: &World) -> Result<ExitCode> {
        let Some(manifest) = self.builders.plan(global, world, &folder.join(MANIFEST))? else {
            return Ok(exit_status(true));
        };
        eprint!("{}", crate::text::farm::render_plan(&manifest));
        signals::on_termination(|| {
            let mut submitted = locked(&SUBMITTED);
            cancel(&mut submitted);
            std::process::exit(COULD_NOT_RUN.into())
        })?;
        let mut due: Workloads = manifest.workloads.iter().map(|it| (it.stage, it.builder)).collect();
        let request = Request::Finalize(Box::new(manifest));
        let mut round = 0;
        loop {
            if !due.is_empty() {
                let mut jobs = SlurmJobs { name: format!("{name}-{round}"), cluster: None };
                self.submit(&due, &mut jobs, &builder_command(global, world, folder)?, folder)?;
                wait(&jobs, due.len())?;
                *locked(&SUBMITTED) = None;
            }
            let (response, elapsed) = match fetch(global, world, &request) {
                Err(error) if round < self.retries => {
                    eprintln!("wpd: {error:#}; finalizing again");
                    due = BTreeSet::new();
                    round += 1;
                    sleep(Duration::from_secs(5));
                    continue;
                }
                outcome => outcome?,
            };
            let Answer::Finalized(finalized) = &response.answer else { bail!("finalize gave no account of itself") };
            let missing = &finalized.missing;
            let is_outdated =
                missing.iter().any(|it| matches!(it.cause, MissingCause::Changed | MissingCause::Unplanned));
            if finalized.complete || round == self.retries || is_outdated {
                return Ok(show(global, &request, &response, elapsed));
            }
            due = missing.iter().filter_map(|it| it.stage.zip(it.builder)).collect();
            round += 1;
            let workloads = counted(due.len(), "workload");
            eprintln!("{} missing; submitting {workloads} again", counted(missing.len(), "HLOD"));
        }
    }

    /// An array for each stage, after the one before.
    fn submit(&self, due: &Workloads, jobs: &mut SlurmJobs, builder: &[OsString], logs: &Path) -> Result<()> {
        let mut stages: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        due.iter().for_each(|&(stage, builder)| stages.entry(stage).or_default().push(builder));
        let mut submitted = locked(&SUBMITTED);
        let mut after = None;
        for (stage, indices) in stages {
            let command = [builder, &[format!("--stage={stage}").into(), "--builder-index".into()]].concat();
            let workloads = counted(indices.len(), "workload");
            let job = slurm::submit(&JobArray { indices, after, command, logs, options: &self.sbatch_options }, jobs)?;
            *submitted = Some(jobs.clone());
            eprintln!("Stage {stage} is job {job}, with {workloads}");
            after = Some(job);
        }
        Ok(())
    }
}

/// It lacks the stage and the builder's index.
fn builder_command(global: &Global, world: &World, folder: &Path) -> Result<Vec<OsString>> {
    let mut words: Vec<OsString> = vec![std::env::current_exe()?.into(), "-C".into(), world.root.clone().into()];
    words.extend(world.map.iter().flat_map(|map| ["--map".into(), map.into()]).chain(global.engine_flags()?));
    words.extend(["rebuild".into(), "--manifest".into(), folder.join(MANIFEST).into()]);
    Ok(words)
}

fn wait(jobs: &SlurmJobs, tasks: usize) -> Result<()> {
    let started = Instant::now();
    let mut last_answer = Instant::now();
    let mut shown = None;
    loop {
        // Less often as time goes on, to spare the controller.
        sleep((started.elapsed() / 20).clamp(Duration::from_millis(250), Duration::from_secs(10)));
        let counts = match slurm::count(jobs) {
            Ok(counts) => counts,
            Err(_) if last_answer.elapsed() < PATIENCE => continue,
            Err(error) => return Err(error),
        };
        last_answer = Instant::now();
        // Slurm soon forgets the tasks that have ended.
        let Counts { waiting, running, .. } = counts;
        let failed = counts.failed.max(shown.map_or(0, |(_, _, failed)| failed));
        if shown.replace((waiting, running, failed)) != Some((waiting, running, failed)) {
            let ended = tasks.saturating_sub(waiting + running);
            let seconds = started.elapsed().as_secs();
            eprintln!(
                "{seconds:>5} s  {ended} of {tasks} ended ({failed} failed), {running} running, {waiting} waiting"
            );
        }
        if waiting + running == 0 {
            return Ok(());
        }
    }
}
