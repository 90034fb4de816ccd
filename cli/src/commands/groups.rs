//! `wpd combine` and `wpd split`: the commands that freeze actors into one, and restore them.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use wpd_exchange::{ActorName, Combining, Regrouped, Separating};

use crate::console::{counted, plain, print_either, warning_lines};
use crate::global::Global;
use crate::paths::check_not_unreal;

#[derive(Args)]
pub(crate) struct CombineArgs {
    /// Actors by GUID, label or path, or a folder of them; `*` matches any text
    #[arg(value_name = "ACTOR", required = true)]
    selectors: Vec<String>,
    /// Of the combined actor
    #[arg(long)]
    label: Option<String>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub(crate) struct SplitArgs {
    /// The combined actor's GUID, label or path
    #[arg(value_name = "ACTOR")]
    selector: String,
    /// Restore the parts even if that loses an edit to the combined actor's components
    #[arg(long)]
    overwrite: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl CombineArgs {
    pub(crate) fn run(self, global: &Global, world: &Path) -> Result<ExitCode> {
        check_not_unreal(world)?;
        let Self { selectors, label, dry_run } = self;
        let combined = wpd_exchange::combine(world, &Combining { selectors, label, dry_run })?;
        let verb = if dry_run { "Would combine" } else { "Combined" };
        let parts = counted(combined.parts.len(), "actor");
        Ok(show(global, &combined, format!("{verb} {parts} into {}:", name(&combined.actor))))
    }
}

impl SplitArgs {
    pub(crate) fn run(self, global: &Global, world: &Path) -> Result<ExitCode> {
        check_not_unreal(world)?;
        let Self { selector, overwrite, dry_run } = self;
        let split = wpd_exchange::split(world, &Separating { selector, overwrite, dry_run })?;
        let verb = if dry_run { "Would split" } else { "Split" };
        Ok(show(global, &split, format!("{verb} {} into {}:", name(&split.actor), counted(split.parts.len(), "actor"))))
    }
}

fn name(actor: &ActorName) -> String {
    format!("{} ({})", plain(&actor.label), plain(&actor.path))
}

fn show(global: &Global, regrouped: &Regrouped, heading: String) -> ExitCode {
    let parts = regrouped.parts.iter().map(|part| format!("  {}", name(part)));
    let verb = if regrouped.dry_run { "would follow" } else { "followed" };
    let referrers = regrouped.referrers.iter().map(|path| format!("The references of {} {verb}.", plain(path)));
    let lines: Vec<String> = [heading].into_iter().chain(parts).chain(referrers).collect();
    print_either(global.json, &json!(regrouped), &(warning_lines(&regrouped.warnings) + &lines.join("\n")));
    ExitCode::SUCCESS
}
