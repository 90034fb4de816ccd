//! Puts a request, shows its progress and its answer, and says with which status to exit.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use wpd_daemon::{Answer, Request, Response};
use wpd_engine::World;

use crate::console;
use crate::global::Global;
use crate::live::Live;
use crate::text::answers;

/// The world has errors, or a check failed.
const FAULTY: u8 = 1;
pub(crate) const COULD_NOT_RUN: u8 = 2;

/// The answer, and how long it took.
pub(crate) fn fetch(global: &Global, world: &World, request: &Request) -> Result<(Response, Duration)> {
    let started = Instant::now();
    let mut live = Live::for_command(global);
    let response = wpd_daemon::ask(world, &global.options(false)?, request, &mut |notice| live.show(notice))?;
    Ok((response, started.elapsed()))
}

pub(crate) fn ask(global: &Global, world: &World, request: &Request) -> Result<ExitCode> {
    let (response, elapsed) = fetch(global, world, request)?;
    Ok(show(global, request, &response, elapsed))
}

pub(crate) fn show(global: &Global, request: &Request, response: &Response, elapsed: Duration) -> ExitCode {
    if global.json {
        console::print(&response.answer.json());
    } else {
        console::print(&answers::render(request, response, elapsed));
    }
    let check_failed = match &response.answer {
        Answer::Verification(result) => !result.damaged.is_empty(),
        Answer::Check(check) => !check.passed,
        Answer::Finalized(finalized) => !finalized.complete,
        Answer::Audit(audit) => !audit.passed,
        _ => false,
    };
    exit_status(response.world_has_errors || check_failed)
}

pub(crate) fn exit_status(is_faulty: bool) -> ExitCode {
    if is_faulty { ExitCode::from(FAULTY) } else { ExitCode::SUCCESS }
}
