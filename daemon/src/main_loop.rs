//! The daemon's life: it takes the world's locks, runs a session, and starts another when the cache has failed it.

use std::fs::File;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, Sender};
use wpd_engine::{EngineError, Event, Finished, Options, Problem, Severity, Stage, World};

use crate::client::{RETRY, is_index_damage};
use crate::holds::Holds;
use crate::http::{self, Endpoint, Hub};
use crate::locks::Locks;
use crate::protocol::Reply;
use crate::server::Server;
use crate::session::{End, Session};
use crate::timers::Backoff;
use crate::watcher::Hint;
use crate::{Notice, Request, Watching};

pub(crate) enum Message {
    Hint(Hint),
    /// With the number of the engine that asked for it.
    Finished(u64, Box<Finished>),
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

/// What outlasts a session.
pub(crate) struct Life<'a> {
    pub(crate) world: &'a World,
    pub(crate) options: &'a Options,
    pub(crate) watching: Watching,
    pub(crate) sender: &'a Sender<Message>,
    pub(crate) messages: &'a Receiver<Message>,
    pub(crate) http: &'a Hub,
    pub(crate) listen: &'a mut dyn FnMut(Notice),
    pub(crate) holds: Holds,
    /// How many have been opened.
    pub(crate) engines: u64,
    /// A cache that fails before any session has started ends the daemon.
    pub(crate) has_started: bool,
    /// Why the last session ended, until another has started.
    fault: Option<Problem>,
    backoff: Backoff,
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

    /// Watches until it is stopped. If the cache is deleted meanwhile, or cannot be used for a while, it starts over.
    pub fn run(
        &self,
        world: &World,
        options: &Options,
        watching: Watching,
        listen: &mut dyn FnMut(Notice),
    ) -> Result<()> {
        options.limit_readers();
        let mut life = Life {
            world,
            options,
            watching,
            sender: &self.sender,
            messages: &self.messages,
            http: &self.http,
            listen,
            holds: Holds::new(&world.root),
            engines: 0,
            has_started: false,
            fault: None,
            backoff: Backoff::default(),
        };
        while life.run_with_locks()? == End::CacheDeleted {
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
}

impl Life<'_> {
    fn run_with_locks(&mut self) -> Result<End> {
        let locks = Locks::of(self.world)?;
        let _only_daemon = become_daemon(&locks)?;
        let _server =
            Server::start(&locks, self.http.endpoint.clone(), self.options.sharing.clone(), self.sender.clone())?;
        let _only_engine = wait_for_engine(&locks, self.listen)?;
        let mut was_damaged = false;
        loop {
            let error = match Session::start(self).and_then(Session::run) {
                Ok(end) => return Ok(end),
                Err(_) if !self.world.cache_folder().join(".gitignore").exists() => return Ok(End::CacheDeleted),
                Err(error) => error,
            };
            if is_index_damage(&error) && !std::mem::replace(&mut was_damaged, true) {
                continue;
            }
            if !self.has_started || !matches!(error.downcast_ref(), Some(EngineError::Cache(_))) {
                return Err(error);
            }
            if let Some(end) = self.wait_out(format!("{error:#}; the daemon will try again")) {
                return Ok(end);
            }
        }
    }

    /// Keeps the locks meanwhile, and tells every client why it gets no answer.
    fn wait_out(&mut self, cause: String) -> Option<End> {
        self.set_fault(Some(Problem::new(Severity::Error, &self.world.cache, &cause)));
        let deadline = Instant::now() + self.backoff.next();
        while let Ok(message) = self.messages.recv_deadline(deadline) {
            match message {
                Message::Stop => return Some(End::Stopped),
                Message::Request(Request::Pause(length), client) => self.pause(length, &client),
                // Its client then asks again.
                Message::Request(Request::Collect(_), _) if wpd_engine::drop_memos(&self.world.cache_folder()) => break,
                Message::Request(_, client) => drop(client.send(Reply::Refused(cause.clone()))),
                _ => {}
            }
        }
        None
    }

    /// For so long, or with `None` no longer.
    pub(crate) fn pause(&mut self, length: Option<Duration>, client: &Sender<Reply>) {
        let until = length.and_then(|length| Instant::now().checked_add(length));
        let was_paused = std::mem::replace(&mut self.holds.paused_until, until).is_some();
        let event = length.map(|length| Event::Paused { seconds: length.as_secs() });
        event.or(was_paused.then_some(Event::Resumed)).into_iter().for_each(|event| self.announce(event));
        let _ = client.send(Reply::Noted);
    }

    pub(crate) fn set_fault(&mut self, fault: Option<Problem>) {
        if fault != self.fault {
            let earlier = std::mem::replace(&mut self.fault, fault.clone());
            earlier
                .map(Event::Resolved)
                .into_iter()
                .chain(fault.map(Event::Problem))
                .for_each(|event| self.announce(event));
        }
    }

    pub(crate) fn announce(&mut self, event: Event) {
        self.http.forward(std::slice::from_ref(&event));
        (self.listen)(Notice::Event(event));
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
