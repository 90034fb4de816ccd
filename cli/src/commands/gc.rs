//! `wpd gc`, of the world's own cache or of the shared one.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use wpd_daemon::{Answer, Request};
use wpd_engine::{Retention, World, trim};

use crate::asking::{ask, fetch};
use crate::console::print_either;
use crate::global::Global;
use crate::text::reports;

#[derive(Args)]
pub(crate) struct GcArgs {
    /// Keep what was used most recently, up to this size in all
    #[arg(long, value_name = "MiB", default_value = "0")]
    to: u32,
    /// Trim the shared cache instead, which others may go on using. There the newest is what was published last
    #[arg(long)]
    shared: bool,
    /// Of the shared cache, keep all that was published within so many days
    #[arg(long, value_name = "N", default_value = "30", requires = "shared")]
    days: u16,
}

impl GcArgs {
    pub(crate) fn run(self, global: &Global, world: &World) -> Result<ExitCode> {
        let bytes = u64::from(self.to) << 20;
        if !self.shared {
            return ask(global, world, &Request::Collect(bytes));
        }
        let sharing = global.required_sharing("`gc --shared`")?;
        let (response, _) = fetch(global, world, &Request::Recipes)?;
        ensure!(!response.world_has_errors, "the world has errors, so what it needs is not known; see `wpd status`");
        let Answer::Recipes(recipes) = response.answer else { bail!("the daemon gave no recipes") };
        let age = Duration::from_hours(24 * u64::from(self.days));
        let trimming = trim(&sharing, &Retention { recipes: recipes.into_iter().collect(), age, bytes })
            .with_context(|| format!("cannot trim the shared cache {}", sharing.location))?;
        print_either(global.json, &trimming, &reports::trimming(&trimming));
        Ok(ExitCode::SUCCESS)
    }
}
