//! The daemon: one thread that owns the engine and takes one closed set of messages. Idle, it sleeps without a timer.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, Sender};
use wpd_engine::{
    Backend, Demand, Engine, EngineError, Event, Finished, Options, SETTINGS_FILE, Selection, Stage, World,
};

use crate::changes::{Changes, Kind};
use crate::client::{RETRY, is_index_damage};
use crate::desk::{self, Deferred, Handling, Rebuild};
use crate::http::{self, Endpoint, Hub};
use crate::locks::Locks;
use crate::protocol::Reply;
use crate::server::Server;
use crate::watcher::{Hint, TOO_MANY_FOLDERS, Watcher};
use crate::{Notice, Progress, Request};

/// If a marker's event takes longer than this, the tree is walked instead.
const MARKER_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) enum Message {
    Hint(Hint),
    Finished(Box<Finished>),
    Request(Request, Sender<Reply>),
    Stage(Sender<Box<dyn FnOnce() -> Stage + Send>>),
    Stop,
}

pub struct Daemon {
    sender: Sender<Message>,
    messages: Receiver<Message>,
    /// It outlasts a start over, so that an open page does.
    http: Arc<Hub>,
}

/// Stops a daemon from another thread.
pub struct Stopper(Sender<Message>);

impl Stopper {
    pub fn stop(&self) {
        let _ = self.0.send(Message::Stop);
    }
}

#[derive(PartialEq)]
enum End {
    Stopped,
    CacheDeleted,
}

impl Daemon {
    pub fn new() -> Result<Self> {
        let (sender, messages) = crossbeam_channel::unbounded();
        Ok(Self { http: http::serve(sender.clone())?, sender, messages })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.http.endpoint
    }

    pub fn stopper(&self) -> Stopper {
        Stopper(self.sender.clone())
    }

    /// Watches until it is stopped. If the cache is deleted meanwhile, or its index proves damaged, it starts over.
    pub fn run(&self, world: &World, options: &Options, listen: &mut dyn FnMut(Notice)) -> Result<()> {
        options.limit_readers();
        let start_over = |error| if is_index_damage(&error) { Ok(End::CacheDeleted) } else { Err(error) };
        while self.run_once(world, options, listen).or_else(start_over)? == End::CacheDeleted {
            // Lets the deletion finish. What is queued belongs to the old engine; clients ask again by themselves.
            sleep(Duration::from_millis(300));
            if self.messages.try_iter().any(|message| matches!(message, Message::Stop)) {
                break;
            }
            if !world.exists() {
                bail!("{} is gone", world.root.display());
            }
        }
        Ok(())
    }

    fn run_once(&self, world: &World, options: &Options, listen: &mut dyn FnMut(Notice)) -> Result<End> {
        let locks = Locks::of(world)?;
        let _only_daemon = become_daemon(&locks)?;
        let _server = Server::start(&locks, self.endpoint().clone(), self.sender.clone())?;
        let _only_engine = wait_for_engine(&locks, listen)?;
        // Before the first scan, so that no save falls between the two.
        let watcher = Watcher::start(world, self.sender.clone())?;
        let sender = self.sender.clone();
        let mut engine =
            Engine::open(world, options, move |done| drop(sender.send(Message::Finished(Box::new(done)))))?;
        let everything = engine.demand(&Selection::default(), false)?;
        let mut session = Session {
            world,
            http: &self.http,
            engine,
            everything,
            backend: options.backend,
            watcher,
            changes: Changes::default(),
            waiting: VecDeque::new(),
            last_marker: 0,
            rebuilds: Vec::new(),
            progress: Progress::default(),
        };
        match session.run(&self.messages, listen) {
            Err(_) if !world.cache_folder().join(".gitignore").exists() => Ok(End::CacheDeleted),
            end => end,
        }
    }
}

/// A client that looks for a daemon holds the lock for an instant, so one refusal proves nothing.
fn become_daemon(locks: &Locks) -> Result<File> {
    for _ in 0..20 {
        match locks.try_daemon()? {
            Some(lock) => return Ok(lock),
            None => sleep(RETRY),
        }
    }
    let pid = locks.address().map(|address| format!(" (process {})", address.pid)).unwrap_or_default();
    bail!("a daemon already watches this world{pid}; see `wpd daemon logs`, or run `wpd daemon stop`")
}

fn wait_for_engine(locks: &Locks, listen: &mut dyn FnMut(Notice)) -> Result<File> {
    let mut lock = locks.try_engine()?;
    if lock.is_none() {
        listen(Notice::Waiting);
    }
    loop {
        match lock {
            Some(lock) => return Ok(lock),
            None => sleep(RETRY),
        }
        lock = locks.try_engine()?;
    }
}

/// On a thread of its own, so that saves do not wait for it.
fn answer_later(answer: Result<Deferred, EngineError>, client: Sender<Reply>) {
    let reply =
        || answer.and_then(|answer| answer()).map_or_else(|error| Reply::Refused(error.to_string()), Reply::Done);
    std::thread::spawn(move || drop(client.send(reply())));
}

/// A request that waits for the events of every save made before it.
struct Waiting {
    marker: u64,
    deadline: Instant,
    request: Request,
    client: Sender<Reply>,
}

struct Session<'a> {
    world: &'a World,
    http: &'a Hub,
    engine: Engine,
    everything: Demand,
    backend: Backend,
    watcher: Watcher,
    changes: Changes,
    waiting: VecDeque<Waiting>,
    last_marker: u64,
    rebuilds: Vec<(Rebuild, Sender<Reply>)>,
    progress: Progress,
}

impl Session<'_> {
    fn run(&mut self, messages: &Receiver<Message>, listen: &mut dyn FnMut(Notice)) -> Result<End> {
        loop {
            self.publish(listen);
            if self.rebuilds.is_empty() {
                // A rebuild may have asked for another. If the daemon's own GPU has been lost since, any other will do.
                self.engine.use_backend(self.backend).or_else(|_| self.engine.use_backend(Backend::Cpu))?;
            }
            let first = match self.changes.due().into_iter().chain(self.waiting.front().map(|next| next.deadline)).min()
            {
                Some(deadline) => messages.recv_deadline(deadline).ok(),
                None => messages.recv().ok(),
            };
            for message in first.into_iter().chain(messages.try_iter().take(messages.len())) {
                match message {
                    Message::Stop => return Ok(End::Stopped),
                    Message::Hint(Hint::CacheDeleted) => return Ok(End::CacheDeleted),
                    Message::Hint(Hint::OutOfWatches) => bail!("cannot watch a new folder: {TOO_MANY_FOLDERS}"),
                    Message::Hint(Hint::Marker(number)) => self.last_marker = self.last_marker.max(number),
                    Message::Hint(Hint::Look { path, reshaped }) => self.note_change(path, reshaped),
                    Message::Finished(finished) => self.engine.finish(*finished)?,
                    Message::Stage(client) => drop(client.send(Box::new(self.engine.stage()))),
                    Message::Request(request, client) => {
                        let (marker, deadline) = (self.watcher.drop_marker(), Instant::now() + MARKER_TIMEOUT);
                        self.waiting.push_back(Waiting { marker, deadline, request, client });
                    }
                }
            }
            self.act()?;
        }
    }

    fn note_change(&mut self, path: String, reshaped: bool) {
        let is_known = self.engine.knows(&path);
        let is_text = path == SETTINGS_FILE || path.starts_with(&self.world.actors);
        let holds_actors = self.world.actors.starts_with(&path);
        if !(is_known || is_text || (reshaped && (holds_actors || !path.contains('/')))) {
            return;
        }
        if reshaped {
            self.changes.reshaped.insert(path.clone());
        }
        let kind = match is_known {
            true if reshaped && !self.world.root.join(&path).exists() => Kind::Gone,
            true if !is_text => Kind::Asset,
            _ => Kind::Text,
        };
        self.changes.add(path, kind, Instant::now());
    }

    /// Looks at the changes if it is time to, or if a request needs it, and then takes up the requests.
    fn act(&mut self) -> Result<()> {
        let now = Instant::now();
        let count =
            self.waiting.iter().take_while(|next| next.marker <= self.last_marker || next.deadline <= now).count();
        let ready: Vec<Waiting> = self.waiting.drain(..count).collect();
        let wants_rescan = |request: &Request| matches!(request, Request::Rebuild(rebuild) if rebuild.rescan);
        if ready.iter().any(|next| next.marker > self.last_marker || wants_rescan(&next.request)) {
            self.note_change(String::new(), true);
        }
        if self.changes.due().is_some_and(|due| due <= now || !ready.is_empty()) {
            let Changes { paths, reshaped, .. } = std::mem::take(&mut self.changes);
            self.watcher.follow(&reshaped.iter().map(String::as_str).collect::<Vec<_>>())?;
            self.engine.look_at(&paths)?;
        }
        for Waiting { request, client, .. } in ready {
            // A client that has left needs no answer.
            match desk::handle(&mut self.engine, &request, true) {
                Ok(Handling::Answered(response)) => drop(client.send(Reply::Done(response))),
                Ok(Handling::Deferred(answer)) => answer_later(Ok(answer), client),
                Ok(Handling::Rebuilding(rebuild)) => self.rebuilds.push((rebuild, client)),
                Err(EngineError::Refused(cause)) => drop(client.send(Reply::Refused(cause))),
                Err(fatal) => return Err(fatal.into()),
            }
        }
        Ok(())
    }

    /// Events go out before any answer that they lead to.
    fn publish(&mut self, listen: &mut dyn FnMut(Notice)) {
        let events = self.engine.take_events();
        self.http.publish(self.engine.revision(), &events);
        let remaining = self.engine.remaining(&self.everything);
        let built = events.iter().filter(|event| matches!(event, Event::Built { .. } | Event::Kept { .. })).count();
        let progress = Progress { done: if remaining == 0 { 0 } else { self.progress.done + built }, remaining };
        if std::mem::replace(&mut self.progress, progress) != progress {
            listen(Notice::Progress(progress));
        }
        for event in events {
            for (rebuild, client) in &mut self.rebuilds {
                rebuild.note(&event);
                let _ = client.send(Reply::Notice(Notice::Event(event.clone())));
            }
            listen(Notice::Event(event));
        }
        for (rebuild, client) in std::mem::take(&mut self.rebuilds) {
            let progress = rebuild.progress(&self.engine);
            if progress.remaining == 0 {
                answer_later(rebuild.conclude(&self.engine), client);
            } else if client.send(Reply::Notice(Notice::Progress(progress))).is_ok() {
                self.rebuilds.push((rebuild, client));
            }
        }
    }
}
