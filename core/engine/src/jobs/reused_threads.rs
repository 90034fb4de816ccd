//! Runs each job at once on a thread of its own, and keeps that thread for a later job.
//!
//! Linux often queues a new thread behind the one that started it, where it wakes a sleeping one on an idle core.

use std::{io, thread};

use crossbeam_channel::{Receiver, Sender, bounded};

type Job = Box<dyn FnOnce() + Send>;

/// Once it is dropped, each thread ends with its job.
pub(super) struct ReusedThreads {
    name: &'static str,
    /// The channel holds nothing, so a job passes only to a thread that is waiting.
    to_idle: Sender<Job>,
    jobs: Receiver<Job>,
}

impl ReusedThreads {
    pub(super) fn new(name: &'static str) -> Self {
        let (to_idle, jobs) = bounded(0);
        Self { name, to_idle, jobs }
    }

    pub(super) fn run(&self, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let Err(refused) = self.to_idle.try_send(Box::new(job)) else { return Ok(()) };
        let jobs = std::iter::once(refused.into_inner()).chain(self.jobs.clone());
        thread::Builder::new().name(self.name.into()).spawn(move || jobs.for_each(|job| job())).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::{Arc, Barrier};

    use super::*;

    #[test]
    fn no_job_waits_for_another_and_a_later_one_gets_an_idle_thread() {
        let threads = ReusedThreads::new("test");
        let (sender, ids) = crossbeam_channel::unbounded();
        let mut seen = HashSet::new();
        let mut has_only_new_threads = || {
            let all_running = Arc::new(Barrier::new(3));
            for (sender, all_running) in std::iter::repeat_n((sender.clone(), all_running), 3) {
                let job = move || {
                    all_running.wait();
                    sender.send(thread::current().id()).unwrap();
                };
                threads.run(job).unwrap();
            }
            ids.iter().take(3).filter(|&id| seen.insert(id)).count() == 3
        };
        assert!((0..100).any(|_| !has_only_new_threads()));
    }
}
