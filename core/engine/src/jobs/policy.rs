//! Asks a layer's rebuild policy whether an HLOD's last artifact may stand, although its sources have changed.
//!
//! Whenever a policy cannot give a verdict, the HLOD is baked.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use wpd_bake::{BakeContext, BakeError, Recipe};

use crate::graph::PolicyCheck;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum ProgramError {
    #[error("cannot run: {0}")]
    Start(#[from] io::Error),
    #[error("failed ({0})")]
    Failed(ExitStatus),
    #[error("gave no answer within {} s", COMMAND_TIMEOUT.as_secs())]
    Silent,
    #[error("printed neither `keep` nor `rebuild`")]
    Unclear,
}

/// It is true if the last artifact may stand. An error says why there is no verdict.
type Verdict = Result<bool, Box<dyn std::error::Error>>;

pub(super) fn keeps(check: &PolicyCheck, recipe: &Recipe, root: &Path, context: &BakeContext) -> Verdict {
    match check {
        PolicyCheck::Pictures { baked, distance, threshold } => {
            let old = recipe.with_sources(context.library.record(*baked).map_err(BakeError::from)?);
            Ok(wpd_bake::difference(&old, recipe, *distance, context)? < *threshold)
        }
        PolicyCheck::Program { words, question } => {
            ask(words, root, question, context.cancelled).map_err(|error| format!("`{}` {error}", words[0]).into())
        }
    }
}

fn ask(words: &[String], folder: &Path, question: &str, cancelled: &AtomicBool) -> Result<bool, ProgramError> {
    let program = if words[0].contains(['/', '\\']) { folder.join(&words[0]) } else { PathBuf::from(&words[0]) };
    let mut command = Command::new(program);
    let mut child =
        command.args(&words[1..]).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let answer = converse(&mut child, question.to_owned(), cancelled);
    let _ = child.kill().and_then(|()| child.wait());
    match answer?.lines().map(str::trim).rfind(|line| !line.is_empty()) {
        Some("keep") => Ok(true),
        Some("rebuild") => Ok(false),
        _ => Err(ProgramError::Unclear),
    }
}

/// Its pipes have threads of their own, so that a program which neither reads nor ends cannot hold a bake for ever.
fn converse(child: &mut Child, question: String, cancelled: &AtomicBool) -> Result<String, ProgramError> {
    let mut input = child.stdin.take().expect("its input is a pipe");
    let output = child.stdout.take().expect("its output is a pipe");
    let (sender, printed) = mpsc::channel();
    thread::spawn(move || input.write_all(question.as_bytes()));
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = output.take(1 << 20).read_to_end(&mut bytes);
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    let started = Instant::now();
    while started.elapsed() < COMMAND_TIMEOUT && !cancelled.load(Ordering::Relaxed) {
        match child.try_wait()? {
            Some(status) if !status.success() => return Err(ProgramError::Failed(status)),
            Some(_) if let Ok(answer) = printed.try_recv() => return Ok(answer),
            _ => thread::sleep(Duration::from_millis(2)),
        }
    }
    Err(ProgramError::Silent)
}
