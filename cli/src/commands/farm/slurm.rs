//! Slurm, through its commands. Jobs are known by their name, so none is missed however a submission ends.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Tasks of job arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub(super) waiting: usize,
    pub(super) running: usize,
    pub(super) failed: usize,
}

/// All the jobs of one round.
#[derive(Clone)]
pub(super) struct SlurmJobs {
    pub(super) name: String,
    /// Slurm names it if the options chose one, and must then be told it with every command.
    pub(super) cluster: Option<String>,
}

impl SlurmJobs {
    pub(super) fn cluster_option(&self) -> Option<String> {
        self.cluster.as_ref().map(|cluster| format!("--clusters={cluster}"))
    }

    /// A user's variables for `squeue` or `scancel` would hide some of the jobs, or change how they are listed.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let prefix = format!("{}_", program.to_uppercase());
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(&prefix)) {
            command.env_remove(name);
        }
        command.args(["--me", "--name", &self.name]).args(self.cluster_option());
        command
    }
}

pub(super) struct JobArray<'a> {
    pub(super) indices: Vec<usize>,
    /// The job whose tasks must all succeed first.
    pub(super) after: Option<String>,
    /// A task's index is added as its last word.
    pub(super) command: Vec<OsString>,
    pub(super) logs: &'a Path,
    pub(super) options: &'a [OsString],
}

fn run(command: &mut Command) -> Result<String> {
    // Out of reach of Ctrl-C, which is for wpd to act on.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run Slurm's `{program}`"))?;
    ensure!(output.status.success(), "`{program}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Returns the job's id, and notes its cluster.
pub(super) fn submit(array: &JobArray, jobs: &mut SlurmJobs) -> Result<String> {
    let words =
        array.command.iter().map(|word| word.to_str().with_context(|| format!("{} is not Unicode", word.display())));
    let words = shlex::try_join(words.collect::<Result<Vec<_>>>()?)?;
    let indices: Vec<String> = array.indices.iter().map(usize::to_string).collect();
    let mut command = Command::new("sbatch");
    // It runs from the folder of the logs, whose name could otherwise be taken for a pattern.
    command.arg("--chdir").arg(array.logs).args(["--output=%A-%a.log", "--export=ALL"]).args(array.options);
    // A dependency holds only within one cluster, and the options may name several.
    command.args(jobs.cluster_option());
    command.args(["--parsable", "--job-name", &jobs.name, "--array", &indices.join(",")]);
    command.args(
        array.after.iter().flat_map(|job| [format!("--dependency=afterok:{job}"), "--kill-on-invalid-dep=yes".into()]),
    );
    let answer = run(command.arg("--wrap").arg(format!("exec {words} \"$SLURM_ARRAY_TASK_ID\"")))?;
    let mut fields = answer.trim().split(';').map(String::from);
    let job = fields.next().unwrap_or_default();
    jobs.cluster = fields.next();
    Ok(job)
}

pub(super) fn count(jobs: &SlurmJobs) -> Result<Counts> {
    Ok(tally(&run(jobs.command("squeue").args(["--noheader", "--array", "--all", "--states=all", "--format=%T"]))?))
}

pub(super) fn cancel(jobs: &SlurmJobs) -> Result<()> {
    run(&mut jobs.command("scancel")).map(drop)
}

fn tally(states: &str) -> Counts {
    let mut counts = Counts::default();
    for state in states.lines().filter(|line| !line.starts_with("CLUSTER:")).flat_map(str::split_whitespace) {
        *match state {
            "COMPLETED" => continue,
            "RUNNING" | "COMPLETING" | "STAGE_OUT" => &mut counts.running,
            "FAILED" | "CANCELLED" | "TIMEOUT" | "NODE_FAIL" | "BOOT_FAIL" | "OUT_OF_MEMORY" | "PREEMPTED"
            | "DEADLINE" | "SPECIAL_EXIT" | "REVOKED" => &mut counts.failed,
            _ => &mut counts.waiting,
        } += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_that_is_not_an_end_is_waited_for() {
        let counts = tally("CLUSTER: east\nPENDING\nREQUEUED\nCOMPLETING\nCOMPLETED\nOUT_OF_MEMORY\nCANCELLED\n");
        assert_eq!(counts, Counts { waiting: 2, running: 1, failed: 2 });
    }
}
