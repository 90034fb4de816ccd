//! Runs an engine on the calling thread, and starts the tasks that nobody has to ask for.

use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Select};

use crate::engine::Engine;
use crate::error::{EngineError, Result};
use crate::jobs::lower_priority;
use crate::link::{Call, EngineInput, Link};
use crate::options::Options;
use crate::tasks;
use crate::world::World;

/// It is empty while a task runs, and then has how long that took.
pub type TaskEnd = Receiver<Duration>;

/// Dropping it waits for all work that uses the cache, so the cache's lock must outlive it.
pub struct Runner {
    /// These two come before the engine, whose end waits for threads that may be waiting in a call.
    mailbox: Receiver<EngineInput>,
    calls: Vec<Call>,
    engine: Engine,
    link: Link,
    /// These two are None until their tasks first start.
    tidying: Option<TaskEnd>,
    recovery: Option<TaskEnd>,
}

impl Runner {
    /// The caller holds the cache's lock.
    pub fn open(world: &World, options: &Options) -> Result<Self> {
        let (sender, mailbox) = crossbeam_channel::unbounded();
        let link = Link(sender.clone());
        let report = Box::new(move |finished| drop(sender.send(EngineInput::Finished(finished))));
        let engine = Engine::open(world, options, report)?;
        Ok(Self { mailbox, calls: Vec::new(), engine, link, tidying: None, recovery: None })
    }

    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    pub fn link(&self) -> Link {
        self.link.clone()
    }

    /// Ends it as dropping it does, but leaves freeing the memory to the process's exit.
    pub fn abandon(self) {
        drop((self.mailbox, self.calls));
        self.engine.abandon();
    }

    /// Waits until a job has finished, a call has come, `other` has a message or has closed, or it is the deadline.
    pub fn take_next<T>(&mut self, other: &Receiver<T>, deadline: Option<Instant>) -> Result<()> {
        let mut select = Select::new();
        select.recv(&self.mailbox);
        select.recv(other);
        match deadline {
            Some(deadline) => drop(select.ready_deadline(deadline)),
            None => drop(select.ready()),
        }
        match self.mailbox.try_recv() {
            Ok(EngineInput::Finished(finished)) => self.engine.finish(finished)?,
            Ok(EngineInput::Call(call)) => self.calls.push(call),
            Err(_) => {}
        }
        Ok(())
    }

    /// Runs the calls that can run now. Call it again for as long as it returns true, since one may let another run.
    pub fn answer_calls(&mut self) -> Result<bool> {
        self.start_tasks()?;
        let count = self.calls.len();
        for mut call in std::mem::take(&mut self.calls) {
            if !call(&mut self.engine)? {
                self.calls.push(call);
            }
        }
        Ok(self.calls.len() < count)
    }

    /// Runs the engine until `task` has ended on a thread of its own. `listen` gets what the task sends meanwhile.
    pub fn run<T: Send + 'static, M: Send + 'static>(
        &mut self,
        task: impl FnOnce(&Link, &dyn Fn(M)) -> Result<T> + Send + 'static,
        listen: &mut dyn FnMut(M),
    ) -> Result<T> {
        let (sender, messages) = crossbeam_channel::unbounded();
        let link = self.link();
        let run = move || task(&link, &|message| drop(sender.send(message)));
        let thread = thread::Builder::new().spawn(run).map_err(EngineError::Threads)?;
        loop {
            while self.answer_calls()? {}
            self.take_next(&messages, None)?;
            messages.try_iter().for_each(&mut *listen);
            match messages.try_recv() {
                Ok(message) => listen(message),
                Err(error) if error.is_disconnected() => break,
                Err(_) => {}
            }
        }
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn start_tasks(&mut self) -> Result<()> {
        let is_running = |task: &Option<TaskEnd>| task.as_ref().is_some_and(Receiver::is_empty);
        if let Some(snapshot) = self.engine.start_exports()? {
            self.spawn("export", |link| tasks::write_named_exports(link, snapshot))?;
        }
        let missed = self.engine.graph.awaiting_sweep();
        if !missed.is_empty() && !is_running(&self.recovery) {
            self.recovery = Some(self.spawn("recovery", |link| tasks::recover(link, missed))?);
        }
        // A command that runs alone tidies once, when it has its answer.
        let may_tidy = self.engine.jobs.workers().options.background && !is_running(&self.tidying);
        if may_tidy && (self.engine.budget.is_unknown() || self.engine.budget.is_exceeded()) {
            self.tidying = Some(self.spawn("eviction", tasks::tidy)?);
        }
        Ok(())
    }

    /// Starts a task that no save waits for.
    pub fn spawn(&self, name: &str, task: impl FnOnce(&Link) -> Result<()> + Send + 'static) -> Result<TaskEnd> {
        let (sender, ended) = crossbeam_channel::bounded(1);
        let link = self.link();
        let options = self.engine.jobs.workers().options.clone();
        let run = move || {
            lower_priority(&options);
            let started = Instant::now();
            let _ = link.escalate(task(&link));
            // As a call, it also wakes the runner, which may have the same task to start again.
            link.call(move |_| Ok(sender.send(started.elapsed())))
        };
        thread::Builder::new().name(name.into()).spawn(run).map_err(EngineError::Threads)?;
        Ok(ended)
    }
}
