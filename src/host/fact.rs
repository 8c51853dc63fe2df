//! The contract between the model and each kind of state on a host.

use std::fmt::{Debug, Display};

use crate::error::{Error, Result};
use crate::remote::{Operation, Output, Reply, Script};

/// Names one piece of a host's state, such as a path, a table or an entry.
pub trait Fact: Clone + Ord + Debug + Send + Sync + 'static {
    /// The canonical form. Consecutive tasks that lead back to an equal state send nothing.
    type State: Clone + PartialEq + Send + Sync + 'static;

    /// Modelled writes cannot change it, so it is read again only after a task of unknown reach.
    const LASTING: bool = false;

    /// Reading it is cheap and has no side effects, so it may be read for a task that is still to come.
    const READ_AHEAD: bool = true;

    /// How to read these facts, merged as far as the tool allows. `facts` is sorted.
    fn probes(facts: &[Self]) -> Vec<Probe<Self>>;

    /// How a state that was read falls short of the prediction. A fact that is never predicted has no need of this.
    fn differences(&self, _predicted: &Self::State, _found: &Self::State) -> Vec<Difference> {
        Vec::new()
    }

    /// Whether a write that is predicted to give this state has checked it itself, so that it need not be read again.
    fn is_checked_by_write(_predicted: &Self::State) -> bool {
        false
    }

    /// The writes for the net result of consecutive [`super::Host::set`] calls, in the order that the facts were first set.
    fn commit(_changes: &[Change<Self>]) -> Vec<Operation> {
        Vec::new()
    }

    /// Whether this one of the changes in a commit is what made it fail. If none is, the first is blamed.
    fn is_to_blame(_change: &Change<Self>, _failure: &Error) -> bool {
        false
    }

    /// Refuses a net result that no single task could judge. Nothing of it is sent, and check mode fails too.
    fn vet(_changes: &[Change<Self>]) -> Result<()> {
        Ok(())
    }
}

pub struct Change<F: Fact> {
    pub fact: F,
    pub before: F::State,
    pub after: F::State,
}

/// One field that is not as predicted.
pub struct Difference {
    /// Names the object too, as in "the mode of /etc/motd".
    pub field: String,
    pub predicted: String,
    pub found: String,
}

impl Difference {
    pub fn between<T: PartialEq + Display>(field: impl Display, predicted: T, found: T) -> Option<Difference> {
        (predicted != found).then(|| Difference {
            field: field.to_string(),
            predicted: predicted.to_string(),
            found: found.to_string(),
        })
    }
}

/// One state for each fact of a probe, in order. The outer error fails them all.
pub type States<F> = Result<Vec<Result<<F as Fact>::State>>>;
type Parser<F> = Box<dyn FnOnce(&[F], Vec<Reply>) -> States<F> + Send>;

/// Some reads, and the parser that turns their replies into states. A read that failed must never become a state.
pub struct Probe<F: Fact> {
    pub(super) facts: Vec<F>,
    pub(super) reads: Vec<Operation>,
    pub(super) parse: Parser<F>,
}

impl<F: Fact> Probe<F> {
    pub fn new(
        facts: &[F],
        reads: Vec<Operation>,
        parse: impl FnOnce(&[F], Vec<Reply>) -> States<F> + Send + 'static,
    ) -> Probe<F> {
        Probe { facts: facts.to_vec(), reads, parse: Box::new(parse) }
    }

    /// Several facts from the output of some scripts.
    pub fn shell<const N: usize>(
        facts: &[F],
        scripts: [Script; N],
        parse: impl FnOnce(&[F], [Output; N]) -> States<F> + Send + 'static,
    ) -> Probe<F> {
        Probe::new(facts, scripts.map(Operation::Read).into(), |facts, replies| {
            let outputs = replies.into_iter().map(Reply::output).collect::<Result<Vec<_>>>()?;
            parse(facts, outputs.try_into().map_err(|_| "the host's reply is incomplete")?)
        })
    }

    /// One fact from the output of one script.
    pub fn single(
        fact: &F,
        script: Script,
        parse: impl FnOnce(&F, Output) -> Result<F::State> + Send + 'static,
    ) -> Probe<F> {
        Probe::shell(std::slice::from_ref(fact), [script], |facts, [output]| Ok(vec![parse(&facts[0], output)]))
    }
}
