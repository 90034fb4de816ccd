//! How another thread has the engine's thread do something, and waits for it.
//!
//! What takes time is written as a plain function on a thread of its own, which calls in for short steps.

use std::any::Any;

use crossbeam_channel::Sender;

use crate::engine::Engine;
use crate::error::{EngineError, Result};
use crate::jobs::Finished;
use crate::snapshot::Snapshot;

/// It returns whether it is done. If not, it is called again after the engine's next step.
pub(crate) type Call = Box<dyn FnMut(&mut Engine) -> Result<bool> + Send>;

type Step = Box<dyn FnOnce(&mut Engine) -> Result<Box<dyn Any + Send>> + Send>;

pub(crate) enum EngineInput {
    Finished(Finished),
    Call(Call),
}

#[derive(Clone)]
pub struct Link(pub(crate) Sender<EngineInput>);

impl Link {
    /// A refusal goes to the caller. Any other error ends the engine, and the caller gets [`EngineError::Stopped`].
    pub fn call<T: Send + 'static>(&self, step: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static) -> Result<T> {
        self.call_when(|_| true, step)
    }

    pub fn call_when<T: Send + 'static>(
        &self,
        is_ready: impl Fn(&Engine) -> bool + Send + 'static,
        step: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let answer = self.call_untyped(Box::new(is_ready), Box::new(|engine| Ok(Box::new(step(engine)?))))?;
        Ok(*answer.downcast().expect("it is what the step gave"))
    }

    /// A channel's code is large, and would otherwise be compiled again for each type of answer.
    fn call_untyped(&self, is_ready: Box<dyn Fn(&Engine) -> bool + Send>, step: Step) -> Result<Box<dyn Any + Send>> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        let mut step = Some(step);
        let call = move |engine: &mut Engine| {
            let Some(step) = step.take_if(|_| is_ready(engine)) else { return Ok(false) };
            match step(engine) {
                result @ (Ok(_) | Err(EngineError::Refused(_))) => drop(reply.send(result)),
                Err(fatal) => return Err(fatal),
            }
            Ok(true)
        };
        let _ = self.0.send(EngineInput::Call(Box::new(call)));
        answer.recv().unwrap_or(Err(EngineError::Stopped))
    }

    /// It waits until all that has been saved so far has been loaded.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.call_when(|engine| !engine.is_loading(), |engine| engine.snapshot())
    }

    /// Passes on to the engine a failure of the cache that this thread has met.
    pub fn escalate<T>(&self, result: Result<T>) -> Result<T> {
        match result {
            Err(fatal @ EngineError::Cache(_)) => self.call(|_| Err::<(), _>(fatal)).and(Err(EngineError::Stopped)),
            result => result,
        }
    }
}
