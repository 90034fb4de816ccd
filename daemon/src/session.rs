//! One engine's time in the daemon. Its thread tells the engine where to look, and admits requests. It answers none.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};
use wpd_engine::tasks::{SweepScope, sweep};
use wpd_engine::{Backend, Event, HlodSet, Problem, Runner, SETTINGS_FILE, TaskEnd, World};

use crate::changes::{ChangedPaths, PathKind};
use crate::holds::Holds;
use crate::http::ServerState;
use crate::identity::Pinned;
use crate::messages::{Admission, Hint, Message, PathChange, Permit};
use crate::protocol::{Notice, Progress, Reply, Request};
use crate::timers::{Backoff, Watching};
use crate::watcher::Watcher;

/// If a marker's event takes longer than this, the tree is walked instead.
const MARKER_TIMEOUT: Duration = Duration::from_secs(3);
/// For so long nothing has been baked before HLODs are measured unasked, since saves often come in runs.
const QUIET: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
pub(crate) enum End {
    Stopped,
    CacheDeleted,
}

/// What outlasts a session.
pub(crate) struct DaemonState<'a> {
    pub(crate) world: &'a World,
    pub(crate) lock_file: Option<Pinned>,
    pub(crate) watching: Watching,
    pub(crate) messages: &'a Receiver<Message>,
    pub(crate) server: &'a ServerState,
    pub(crate) listen: &'a mut dyn FnMut(Notice),
    pub(crate) holds: Holds,
    /// So many requests that bake have been admitted, and have not ended.
    pub(crate) builds: usize,
    /// A cache that fails before any session has started ends the daemon.
    pub(crate) has_started: bool,
    /// It says why the last session ended, until another has started.
    pub(crate) fault: Option<Problem>,
}

impl DaemonState<'_> {
    /// It lasts so long or, with `None`, no longer.
    pub(crate) fn pause(&mut self, length: Option<Duration>, client: &Sender<Admission>) {
        match length {
            Some(length) => self.announce(Event::Paused { seconds: length.as_secs() }),
            None if self.holds.paused_until.is_some() => self.announce(Event::Resumed),
            None => {}
        }
        self.holds.paused_until = length.and_then(|length| Instant::now().checked_add(length));
        let _ = client.send(Admission::Answered(Reply::Noted));
    }

    pub(crate) fn set_fault(&mut self, fault: Option<Problem>) {
        if fault != self.fault {
            let earlier = std::mem::replace(&mut self.fault, fault.clone());
            for event in earlier.map(Event::Resolved).into_iter().chain(fault.map(Event::Problem)) {
                self.announce(event);
            }
        }
    }

    /// It is also true once the world has been moved, whatever has taken its place.
    pub(crate) fn is_cache_deleted(&self) -> bool {
        self.lock_file.as_ref().is_some_and(Pinned::is_displaced)
    }

    fn announce(&mut self, event: Event) {
        self.server.forward(&event);
        (self.listen)(Notice::Event(event));
    }
}

/// A request that waits for the events of every save made before it.
struct Waiting {
    /// None if no events can be relied on.
    marker: Option<u64>,
    deadline: Instant,
    request: Request,
    client: Sender<Admission>,
}

pub(crate) struct Session<'a, 'daemon> {
    daemon: &'a mut DaemonState<'daemon>,
    runner: Runner,
    watcher: Watcher,
    changes: ChangedPaths,
    is_held: bool,
    waiting: VecDeque<Waiting>,
    last_marker: u64,
    progress: Progress,
    next_sweep: Option<Instant>,
    sweep_ended: TaskEnd,
    next_retry: Option<Instant>,
    quiet_from: Option<Instant>,
    backoff: Backoff,
}

impl<'a, 'daemon> Session<'a, 'daemon> {
    pub(crate) fn start(daemon: &'a mut DaemonState<'daemon>) -> Result<Self> {
        let ServerState { options, messages, .. } = daemon.server;
        // It starts before the first scan, so that no save falls between the two.
        let watcher = Watcher::start(daemon.world, options, daemon.watching.poll, messages.clone());
        let mut runner = Runner::open(daemon.world, options)?;
        let is_held = daemon.holds.apply();
        runner.engine().hold(is_held)?;
        runner.engine().demand(&HlodSet::default(), false)?;
        daemon.has_started = true;
        daemon.set_fault(None);
        let mut session = Self {
            daemon,
            runner,
            watcher,
            changes: ChangedPaths::default(),
            is_held,
            waiting: VecDeque::new(),
            last_marker: 0,
            progress: Progress::default(),
            next_sweep: None,
            sweep_ended: crossbeam_channel::never(),
            next_retry: None,
            quiet_from: None,
            backoff: Backoff::default(),
        };
        session.plan_sweep(Duration::ZERO);
        Ok(session)
    }

    pub(crate) fn run(mut self) -> Result<End> {
        let messages = self.daemon.messages;
        loop {
            if let Some(cause) = self.watcher.take_failure() {
                self.runner.engine().warn_of_watcher(&format!("the files are polled, which is slower: {cause}"))?;
                self.plan_sweep(Duration::ZERO);
            }
            // Events go out before any answer that they lead to.
            self.publish();
            while self.runner.answer_calls()? {
                self.publish();
            }
            self.set_timers();
            self.runner.take_next(messages, self.deadline())?;
            for message in messages.try_iter().take(messages.len()) {
                if let Some(end) = self.take(message)? {
                    return Ok(end);
                }
            }
            // No event tells of a folder above the world that is renamed.
            if self.daemon.is_cache_deleted() {
                return Ok(End::CacheDeleted);
            }
            self.act()?;
        }
    }

    fn set_timers(&mut self) {
        if let Ok(took) = self.sweep_ended.try_recv() {
            self.plan_sweep(took);
        }
        let engine = self.runner.engine();
        if engine.needs_retry() && self.next_retry.is_none() {
            self.next_retry = Some(Instant::now() + self.backoff.next());
        }
        self.quiet_from = engine.awaits_quiet().then(|| self.quiet_from.unwrap_or(Instant::now() + QUIET));
    }

    fn deadline(&self) -> Option<Instant> {
        let unless_held = [self.changes.due(), self.next_sweep, self.next_retry, self.quiet_from]
            .map(|at| at.filter(|_| !self.is_held));
        let always = [self.waiting.front().map(|next| next.deadline), self.daemon.holds.due()];
        unless_held.into_iter().chain(always).flatten().min()
    }

    fn take(&mut self, message: Message) -> Result<Option<End>> {
        match message {
            Message::Stop => return Ok(Some(End::Stopped)),
            Message::Hint(Hint::CacheDeleted) => return Ok(Some(End::CacheDeleted)),
            Message::Hint(Hint::OutOfWatches) => self.watcher.run_out_of_watches(),
            Message::Hint(Hint::Marker(number)) => self.last_marker = self.last_marker.max(number),
            Message::Hint(Hint::Look(path, change)) => self.note_change(path, change),
            Message::Link(client) => drop(client.send(self.runner.link())),
            Message::BuildEnded => self.end_build()?,
            Message::Request(request, client) => {
                let marker = self.watcher.drop_marker();
                let deadline = Instant::now() + marker.map_or(Duration::ZERO, |_| MARKER_TIMEOUT);
                self.waiting.push_back(Waiting { marker, deadline, request, client });
            }
        }
        Ok(None)
    }

    /// A rebuild may have asked for another back end. If the daemon's own GPU has been lost since, the CPU will do.
    fn end_build(&mut self) -> Result<()> {
        self.daemon.builds -= 1;
        let engine = self.runner.engine();
        if self.daemon.builds == 0 && engine.use_backend(self.daemon.server.options.backend).is_err() {
            engine.use_backend(Backend::Cpu)?;
        }
        Ok(())
    }

    fn note_change(&mut self, path: String, change: PathChange) {
        let reshaped = change != PathChange::InPlace;
        let world = self.daemon.world;
        let is_known = self.runner.engine().knows(&path);
        let is_text = path == SETTINGS_FILE || path.starts_with(&world.actors);
        let holds_actors = world.actors.starts_with(&path);
        // A load that is under way may turn out to have read any file.
        let may_be_known = is_known || self.runner.engine().is_loading();
        if !(may_be_known || is_text || (reshaped && (holds_actors || !path.contains('/')))) {
            return;
        }
        if reshaped {
            self.changes.reshaped.insert(path.clone());
        }
        let is_gone = || !world.root.join(&path).exists();
        let kind = match is_known {
            true if reshaped && is_gone() => PathKind::Gone,
            true if !is_text => PathKind::Asset,
            false if is_gone() => PathKind::Temporary,
            _ if is_text && change == PathChange::MovedIn => PathKind::Replaced,
            _ => PathKind::Text,
        };
        self.changes.add(path, kind, Instant::now());
    }

    fn plan_sweep(&mut self, last_took: Duration) {
        self.next_sweep = Watching { poll: self.watcher.is_polling(), ..self.daemon.watching }.next_sweep(last_took);
    }

    fn apply_holds(&mut self) -> Result<()> {
        if self.daemon.holds.paused_until.is_some_and(|until| until <= Instant::now()) {
            self.daemon.holds.paused_until = None;
            self.daemon.announce(Event::Resumed);
        }
        let was_held = self.is_held;
        self.is_held = self.daemon.holds.apply() && self.daemon.builds == 0;
        if was_held && !self.is_held {
            // This comes first, so that nothing is baked from what was seen halfway.
            self.look()?;
        }
        Ok(self.runner.engine().hold(self.is_held)?)
    }

    fn look(&mut self) -> Result<()> {
        let ChangedPaths { paths, reshaped, .. } = self.changes.take(Instant::now());
        if !paths.is_empty() {
            self.watcher.follow(&reshaped.iter().map(String::as_str).collect::<Vec<_>>());
            self.runner.engine().look_at(&paths)?;
        }
        Ok(())
    }

    /// Looks at the changes if it is time to, or if a request needs it, and then admits the requests.
    fn act(&mut self) -> Result<()> {
        self.apply_holds()?;
        let now = Instant::now();
        let last_marker = self.last_marker;
        let is_covered = |next: &Waiting| next.marker.is_some_and(|marker| marker <= last_marker);
        let ready = self.waiting.iter().take_while(|next| is_covered(next) || next.deadline <= now).count();
        let is_held = self.is_held;
        let is_due = |at: Option<Instant>| !is_held && at.is_some_and(|at| at <= now);
        if is_due(self.changes.due()) || ready > 0 {
            self.look()?;
        }
        if is_due(self.next_sweep) {
            // It does not start in the middle of a save.
            self.next_sweep = self.changes.due();
            if self.next_sweep.is_none() {
                self.sweep_ended = self.runner.spawn("sweep", |link| sweep(link, SweepScope::Everything).map(drop))?;
            }
        }
        if is_due(self.next_retry) {
            self.next_retry = None;
            self.runner.engine().retry()?;
        }
        if is_due(self.quiet_from) {
            self.runner.engine().measure_while_quiet()?;
        }
        for next in self.waiting.drain(..ready).collect::<Vec<_>>() {
            let needs_sweep =
                !is_covered(&next) || matches!(&next.request, Request::Rebuild(rebuild) if rebuild.rescan);
            // To watch everything again holds saves up for a walk of the tree, so it takes a sign that events are lost.
            if !is_covered(&next) || (needs_sweep && self.watcher.has_gaps()) {
                self.watcher.follow(&[""]);
            }
            self.admit(next, needs_sweep);
        }
        self.apply_holds()
    }

    fn admit(&mut self, Waiting { request, client, .. }: Waiting, needs_sweep: bool) {
        if let Request::Pause(length) = request {
            return self.daemon.pause(length, &client);
        }
        self.daemon.builds += usize::from(request.bakes());
        let is_paused = self.daemon.holds.paused_until.is_some();
        let build = request.bakes().then(|| self.daemon.server.messages.clone());
        let _ = client.send(Admission::Granted(Permit { link: self.runner.link(), needs_sweep, is_paused, build }));
    }

    fn publish(&mut self) {
        let engine = self.runner.engine();
        let events = engine.take_events();
        self.daemon.server.note_revision(engine.revision(), !events.is_empty());
        let remaining = engine.remaining(&HlodSet::default());
        let built = events.iter().filter(|event| matches!(event, Event::Built { .. } | Event::Kept { .. })).count();
        let done = if remaining == 0 { 0 } else { self.progress.done + built };
        let progress = Progress { done, remaining, is_measuring: false };
        if progress != self.progress {
            self.progress = progress;
            (self.daemon.listen)(Notice::Progress(progress));
        }
        events.into_iter().for_each(|event| self.daemon.announce(event));
    }
}
