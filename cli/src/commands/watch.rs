//! `wpd watch`: runs a daemon in the foreground.

use std::process::ExitCode;

use anyhow::Result;
use wpd_daemon::{Daemon, Notice};
use wpd_engine::{Event, World};

use super::background;
use crate::asking::COULD_NOT_RUN;
use crate::global::Global;
use crate::live::Live;
use crate::{console, signals};

/// `hint` is shown once the first build is done.
pub(crate) fn watch(global: &Global, world: &World, daemon: &Daemon, hint: Option<String>) -> Result<ExitCode> {
    let stop = daemon.stopper();
    let mut asked = false;
    // The cache survives any kill, so a second signal need not wait for a long scan to end.
    signals::on_termination(move || {
        if asked {
            std::process::exit(COULD_NOT_RUN.into());
        }
        asked = true;
        stop();
    })?;
    let mut live = Live::for_watch(global, world, hint);
    let stop = daemon.stopper();
    daemon.run(world, global.watching(), &mut |notice| {
        if matches!(notice, Notice::Event(Event::Idle | Event::Resolved(_))) {
            background::trim_log(world);
        }
        live.show(notice);
        if console::is_closed() {
            stop();
        }
    })?;
    // A log with a gap is no failure to watch.
    console::take_failure();
    Ok(ExitCode::SUCCESS)
}
