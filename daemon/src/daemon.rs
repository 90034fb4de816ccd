//! Takes the world's locks, runs a session, and starts another when the cache has failed it.

use std::fs::File;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam_channel::Receiver;
use wpd_engine::{EngineError, Options, Problem, Severity, World};

use crate::client::{RETRY, is_index_damage};
use crate::holds::Holds;
use crate::http::{self, ServerState};
use crate::identity::Pinned;
use crate::locks::{Address, Locks};
use crate::messages::{Admission, Message};
use crate::protocol::{Endpoint, Notice, Reply, Request, VERSION};
use crate::session::{DaemonState, End, Session};
use crate::timers::{Backoff, Watching};

pub struct Daemon {
    messages: Receiver<Message>,
    /// It outlasts a start over, so that an open page does.
    server: Arc<ServerState>,
}

impl Daemon {
    pub fn new(world: &World, options: &Options) -> Result<Self> {
        let (sender, messages) = crossbeam_channel::unbounded();
        Ok(Self { server: http::serve(&world.root, sender, options.clone())?, messages })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.server.endpoint
    }

    /// Gives a function that stops it, from any thread.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let messages = self.server.messages.clone();
        move || drop(messages.send(Message::Stop))
    }

    /// Watches until it is stopped. If the cache is deleted meanwhile, or cannot be used for a while, it starts over.
    /// If the world's folder is moved or replaced, it fails.
    pub fn run(&self, world: &World, watching: Watching, listen: &mut dyn FnMut(Notice)) -> Result<()> {
        self.server.options.limit_readers();
        let root = Pinned::open(world.root.clone())?;
        root.mark_as_watched();
        let mut state = DaemonState {
            world,
            lock_file: None,
            watching,
            messages: &self.messages,
            server: &self.server,
            listen,
            holds: Holds::new(&world.root),
            builds: 0,
            has_started: false,
            fault: None,
        };
        while run_with_locks(&mut state)? == End::CacheDeleted {
            // This lets the deletion finish. Clients whose requests are dropped ask again by themselves.
            sleep(Duration::from_millis(300));
            for message in self.messages.try_iter() {
                match message {
                    Message::Stop => return Ok(()),
                    Message::BuildEnded => state.builds -= 1,
                    _ => {}
                }
            }
            let path = world.root.display();
            if !world.exists() {
                bail!("{path} is gone");
            }
            if root.is_displaced() {
                bail!("{path} is another folder than the one that was watched; start the daemon again");
            }
        }
        Ok(())
    }
}

fn run_with_locks(state: &mut DaemonState) -> Result<End> {
    let locks = Locks::of(state.world)?;
    let _only_daemon = become_daemon(&locks)?;
    state.lock_file = Some(locks.pin_daemon_lock()?);
    locks.publish(&Address {
        version: VERSION.into(),
        pid: std::process::id(),
        port: state.server.endpoint.port,
        token: state.server.local_token.clone(),
        http: Some(state.server.endpoint.clone()),
        sharing: state.server.options.sharing.clone(),
    })?;
    let _only_engine = wait_for_engine(&locks, state.listen)?;
    let mut was_damaged = false;
    let mut backoff = Backoff::default();
    loop {
        let error = match Session::start(state).and_then(Session::run) {
            Ok(end) => return Ok(end),
            Err(_) if state.is_cache_deleted() => return Ok(End::CacheDeleted),
            Err(error) => error,
        };
        if is_index_damage(&error) && !was_damaged {
            was_damaged = true;
            continue;
        }
        if !state.has_started || !matches!(error.downcast_ref(), Some(EngineError::Cache(_))) {
            return Err(error);
        }
        let deadline = Instant::now() + backoff.next();
        if let Some(end) = refuse_until(deadline, format!("{error:#}; the daemon will try again"), state) {
            return Ok(end);
        }
    }
}

/// Keeps the locks meanwhile, and tells every client why it gets no answer.
fn refuse_until(deadline: Instant, cause: String, state: &mut DaemonState) -> Option<End> {
    state.set_fault(Some(Problem::new(Severity::Error, &state.world.cache, &cause)));
    while let Ok(message) = state.messages.recv_deadline(deadline) {
        if state.is_cache_deleted() && !matches!(message, Message::Stop | Message::BuildEnded) {
            return Some(End::CacheDeleted);
        }
        match message {
            Message::Stop => return Some(End::Stopped),
            Message::BuildEnded => state.builds -= 1,
            Message::Request(Request::Pause(length), client) => state.pause(length, &client),
            Message::Request(request, client) => {
                // That may make room for the index. The client then asks again.
                if matches!(request, Request::Collect(_)) && wpd_engine::drop_memos(&state.world.cache_folder()) {
                    break;
                }
                let _ = client.send(Admission::Answered(Reply::Refused(cause.clone())));
            }
            Message::Hint(_) | Message::Link(_) => {}
        }
    }
    state.is_cache_deleted().then_some(End::CacheDeleted)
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
