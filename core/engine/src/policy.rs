//! Asks a layer's rebuild policy whether an HLOD's last artifact may stand, although its sources have changed.
//!
//! Whenever a policy cannot give a verdict, the HLOD is baked.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;
use wpd_bake::{Recipe, Workshop};
use wpd_base::Blob;
use wpd_world::RebuildPolicy;

use crate::db::HlodId;
use crate::queries::{Order, Setup};
use crate::{Engine, Result};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) enum Gate {
    /// Against the sources that were last baked, never against the last edit, so that small edits cannot add up.
    Pictures {
        baked: Blob,
        distance: f64,
        threshold: f32,
    },
    Program {
        words: Vec<String>,
        folder: PathBuf,
        question: String,
    },
}

impl Engine {
    /// None if the HLOD is to be baked whatever it looks like: a policy has no say over new settings.
    pub(crate) fn gate(&self, id: HlodId, setup: &Setup, order: &Order) -> Result<Option<Gate>> {
        let last = self.hlods.get(id).input.slot(&self.db).result.as_ref().map(|(_, product)| product);
        let Some(last) = last.filter(|last| last.settings == order.settings()) else { return Ok(None) };
        Ok(match &order.policy {
            RebuildPolicy::ImageCompare(threshold) => Some(Gate::Pictures {
                baked: last.sources,
                distance: setup.min_visible_distance,
                threshold: *threshold,
            }),
            RebuildPolicy::Command(words) if self.allow_commands => {
                let changes = self.reasons(id, setup)?.changes;
                let question = json!({ "name": setup.name, "label": setup.label, "layer": setup.layer, "level": setup.level, "changes": changes });
                Some(Gate::Program {
                    words: words.clone(),
                    folder: self.world.root.clone(),
                    question: format!("{question}\n"),
                })
            }
            RebuildPolicy::Hash | RebuildPolicy::Command(_) => None,
        })
    }
}

impl Gate {
    /// The error says why there is no verdict.
    pub(crate) fn keeps(&self, recipe: &Recipe, workshop: &Workshop) -> std::result::Result<bool, String> {
        match self {
            Self::Pictures { baked, distance, threshold } => {
                let old = recipe.with_sources(workshop.library.record(*baked).map_err(|error| error.to_string())?);
                let difference = wpd_bake::difference(&old, recipe, *distance, workshop);
                Ok(difference.map_err(|error| error.to_string())? < *threshold)
            }
            Self::Program { words, folder, question } => {
                ask(words, folder, question, workshop.cancelled).map_err(|cause| format!("`{}` {cause}", words[0]))
            }
        }
    }
}

fn ask(words: &[String], folder: &Path, question: &str, cancelled: &AtomicBool) -> std::result::Result<bool, String> {
    let program = if words[0].contains(['/', '\\']) { folder.join(&words[0]) } else { PathBuf::from(&words[0]) };
    let mut command = Command::new(program);
    command.args(&words[1..]).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("cannot run: {error}"))?;
    let answer = converse(&mut child, question.to_owned(), cancelled);
    let _ = child.kill().and_then(|()| child.wait());
    match answer?.lines().map(str::trim).rfind(|line| !line.is_empty()) {
        Some("keep") => Ok(true),
        Some("rebuild") => Ok(false),
        _ => Err("printed neither `keep` nor `rebuild`".into()),
    }
}

/// Its pipes have threads of their own, so that a program which neither reads nor ends cannot hold a bake for ever.
fn converse(child: &mut Child, question: String, cancelled: &AtomicBool) -> std::result::Result<String, String> {
    let (input, output, (sender, printed)) = (child.stdin.take(), child.stdout.take(), mpsc::channel());
    thread::spawn(move || input.map(|mut input| input.write_all(question.as_bytes())));
    thread::spawn(move || {
        let mut bytes = Vec::new();
        output.map(|output| output.take(1 << 20).read_to_end(&mut bytes));
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    let started = Instant::now();
    while started.elapsed() < COMMAND_TIMEOUT && !cancelled.load(Ordering::Relaxed) {
        match child.try_wait().map_err(|error| error.to_string())? {
            Some(status) if !status.success() => return Err(format!("failed ({status})")),
            Some(_) if let Ok(answer) = printed.try_recv() => return Ok(answer),
            _ => thread::sleep(Duration::from_millis(2)),
        }
    }
    Err(format!("gave no answer within {} s", COMMAND_TIMEOUT.as_secs()))
}
