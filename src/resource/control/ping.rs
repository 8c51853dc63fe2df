use crate::error::Result;
use crate::host::{Fact, Plan, Planner, Probe, planner};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

parameters! {
    /// Checks that the host can be logged in to, and returns `ping`.
    pub struct Ping {
        /// What to return. `crash` fails.
        data: String = "pong",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Answers;

impl Fact for Answers {
    type State = ();

    fn probes(_: &[Answers]) -> Vec<Probe<Answers>> {
        vec![Probe::single(&Answers, sh!("true"), |_, output| output.success().map(drop))]
    }
}

impl Module for Ping {
    const NAMES: &[&str] = &["ansible.builtin.ping"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.data == "crash" {
            bail!("`data` asked for a crash");
        }
        Ok(planner(move |host| host.get(&Answers).and_then(|()| Plan::returning(fields! {"ping" => &self.data}))))
    }
}
