//! What a planner is, and what it can answer.

use std::any::Any;
use std::sync::Arc;

use super::Host;
use super::key::AnyState;
use crate::error::Error;
use crate::inventory::Joining;
use crate::remote::{Output, Poll, Script};
use crate::template::value::Fields;
use crate::template::{Value, Vars};

/// A pure function of the host model. It may be called many times, and only a call that returns a plan has effects.
pub type Planner = Arc<dyn Fn(&mut Host<'_>) -> Planned<Plan> + Send + Sync>;

pub fn planner(plan: impl Fn(&mut Host<'_>) -> Planned<Plan> + Send + Sync + 'static) -> Planner {
    Arc::new(plan)
}

pub type Planned<T> = Result<T, Stop>;

/// Why a planner has no plan.
pub enum Stop {
    /// It needs the facts that it has asked for.
    Need,
    /// It needs another host's answer.
    Ask(Site, Inquiry),
    /// It needs the queued writes to have taken place.
    Flush,
    /// Check mode cannot know, for this reason.
    Unknown(String),
    /// Something that the task relies on is not there. In check mode, a task of unknown reach might have brought it.
    Missing(Error),
    Failed(Error),
}

impl Stop {
    /// Changes the error, if there is one.
    pub fn map(self, change: impl FnOnce(Error) -> Error) -> Stop {
        match self {
            Stop::Failed(error) => Stop::Failed(change(error)),
            Stop::Missing(error) => Stop::Missing(change(error)),
            other => other,
        }
    }

    pub fn within(self, what: impl std::fmt::Display) -> Stop {
        self.map(|error| error.within(what))
    }

    /// For a failure that an earlier task of unknown reach might have prevented.
    pub fn or_missing(self) -> Stop {
        if let Stop::Failed(error) = self { Stop::Missing(error) } else { self }
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Stop {
        Stop::Failed(error.into())
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly every plan is `Done`, and none is stored")]
pub enum Plan {
    Done(Outcome),
    /// The writes so far are carried out, and then the task goes on with this planner. Not for check mode.
    Then(Planner),
    /// A script of unknown reach runs, and the task goes on with the planner made from its output. Not for check mode.
    Run(Script, Box<dyn FnOnce(Output) -> Planner + Send + Sync>),
    /// Like `Run`, for a script that is tried until it is content. The error is that of a login or a connection.
    Poll(Poll, Box<dyn FnOnce(Result<Output, Error>) -> Planner + Send + Sync>),
    /// The controller waits, in step with the other hosts, and then all reads are dropped.
    Wait(Box<dyn FnOnce() -> Outcome + Send + Sync>),
}

impl Plan {
    /// Done, with these return values.
    pub fn returning(result: Fields) -> Planned<Plan> {
        Ok(Plan::Done(Outcome { result, ..Outcome::default() }))
    }
}

/// What a task has to say, beyond its effects on the host.
#[derive(Clone, Default)]
pub struct Outcome {
    /// The return values.
    pub result: Fields,
    /// A task with writes is changed without this.
    pub changed: bool,
    /// It failed, and has return values all the same.
    pub failure: Option<Error>,
    /// Check mode cannot know the return values, for this reason.
    pub result_unknown: Option<String>,
    /// Variables to set on the host.
    pub variables: Vars,
    pub tier: Tier,
    /// A change to the inventory.
    pub joining: Option<Box<Joining>>,
    /// What to show the user even when nothing changed.
    pub shown: Option<Value>,
}

/// Where in the order of precedence a task's variables go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// Named without `ansible_`.
    Facts,
    Included,
    #[default]
    Set,
}

impl From<Outcome> for Planner {
    fn from(outcome: Outcome) -> Planner {
        planner(move |_| Ok(Plan::Done(outcome.clone())))
    }
}

/// Another machine that a planner has a question for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    Controller,
    Host(Arc<str>),
}

/// Something to work out on another machine's model. The questions of a whole fleet share that machine's reads.
pub trait Question: Clone + PartialEq + Send + Sync + 'static {
    type Answer: Clone + Send + Sync + 'static;

    /// Reads only: writes that it plans are dropped.
    fn answer(&self, host: &mut Host<'_>) -> Planned<Self::Answer>;
}

/// A [`Question`] with its type erased.
#[derive(Clone)]
pub struct Inquiry {
    pub(super) question: Arc<dyn Any + Send + Sync>,
    pub(super) answer: fn(&dyn Any, &mut Host<'_>) -> Planned<AnyState>,
}

impl Inquiry {
    pub(super) fn new<Q: Question>(question: Q) -> Inquiry {
        let answer = |question: &dyn Any, host: &mut Host<'_>| {
            let question: &Q = question.downcast_ref().ok_or("a question changed its type")?;
            Ok(Arc::new(question.answer(host)?) as AnyState)
        };
        Inquiry { question: Arc::new(question), answer }
    }

    pub fn answer(&self, host: &mut Host<'_>) -> Planned<AnyState> {
        (self.answer)(&*self.question, host)
    }

    pub fn is(&self, other: &Inquiry) -> bool {
        Arc::ptr_eq(&self.question, &other.question)
    }
}
