//! What is shown while work goes on: a progress bar with the time left, on a terminal, and a line for each event.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use wpd_daemon::{Notice, Progress};
use wpd_engine::{Event, World};

use crate::console::{self, grouped, plain};
use crate::global::Global;
use crate::text::{problems, reports};

/// A rebuild that is larger than this only counts its HLODs.
const MAX_LINES: usize = 40;

pub(crate) struct Live {
    json: bool,
    watching: bool,
    /// Dropping it clears it from the terminal.
    bar: Option<ProgressBar>,
    lines: usize,
    hint: Option<String>,
}

impl Live {
    pub(crate) fn for_command(global: &Global) -> Self {
        let reading = ProgressBar::new_spinner().with_message("Reading the world");
        reading.enable_steady_tick(Duration::from_millis(100));
        Self { json: global.json, watching: false, bar: Some(reading), lines: 0, hint: None }
    }

    pub(crate) fn for_watch(global: &Global, world: &World, hint: Option<String>) -> Self {
        if !global.json {
            console::print(&format!("{} Watching {}", now(), world.root.display()));
        }
        Self { watching: true, hint, ..Self::for_command(global) }
    }

    pub(crate) fn show(&mut self, notice: Notice) {
        match notice {
            Notice::Waiting => self.above_bar(|| eprintln!("Waiting for another wpd to finish with this world")),
            Notice::NotShared => self.above_bar(|| {
                eprintln!("warning: this world's daemon does not read that shared cache; stop it and start it again")
            }),
            Notice::Progress(progress) => self.show_progress(progress),
            Notice::Event(event) => self.show_event(&event),
        }
    }

    fn show_progress(&mut self, Progress { done, remaining, is_measuring }: Progress) {
        if remaining == 0 || self.bar.as_ref().is_some_and(|bar| bar.length().is_none()) {
            self.bar = None;
        }
        if remaining > 0 {
            let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} HLODs, {eta} left");
            let bar =
                self.bar.get_or_insert_with(|| ProgressBar::new(0).with_style(style.expect("the template is valid")));
            bar.set_prefix(if is_measuring { "Measuring" } else { "Baking" });
            bar.set_length((done + remaining) as u64);
            bar.set_position(done as u64);
        }
    }

    fn show_event(&mut self, event: &Event) {
        if *event == Event::Idle {
            self.bar = None;
        }
        let is_result =
            matches!(event, Event::Built { .. } | Event::Kept { .. } | Event::Deleted { .. } | Event::Exported(_));
        match (self.watching, self.json) {
            (true, true) => self.above_bar(|| console::print_json(event)),
            (true, false) => self.above_bar(|| console::print(&format!("{} {}", now(), line(event)))),
            (false, false) if is_result && self.lines < MAX_LINES => {
                self.lines += 1;
                self.above_bar(|| console::print(&line(event)));
            }
            (false, _) => {}
        }
        if let Some(hint) = self.hint.take_if(|_| *event == Event::Idle) {
            if self.json { eprintln!("{hint}") } else { console::print(&hint) }
        }
    }

    fn above_bar(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

fn now() -> String {
    chrono::Local::now().format("%H:%M:%S%.3f").to_string()
}

fn line(event: &Event) -> String {
    plain(&match event {
        Event::Built { label, shared: true, reason, .. } => format!("fetched  {label} from the shared cache: {reason}"),
        Event::Built { label, cached: true, reason, .. } => format!("restored {label} from the cache: {reason}"),
        Event::Built { label, triangles, seconds, reason, .. } => {
            format!("baked    {label} ({} triangles, {:.0} ms): {reason}", grouped(*triangles), seconds * 1000.0)
        }
        Event::Kept { label, reason, .. } => format!("kept     {label} by its rebuild policy, although {reason}"),
        Event::Deleted { label, .. } => format!("deleted  {label}"),
        Event::Exported(exported) => format!("exported {}", reports::exported(exported)),
        Event::Backend(backend) => format!("baking on {backend}"),
        Event::Problem(problem) => problems::line(problem),
        Event::Resolved(problem) => format!("resolved {}: {}", problems::subject(problem), problem.message),
        Event::Paused { seconds } => format!("paused   for up to {seconds} s"),
        Event::Resumed => "resumed".into(),
        Event::Idle => "idle".into(),
    })
}
