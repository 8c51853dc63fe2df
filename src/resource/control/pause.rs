use std::time::Duration;

use crate::error::Result;
use crate::host::{Outcome, Plan, Planner, planner};
use crate::resource::{Controller, Module};
use crate::{bail, fields, prompt};

parameters! {
    /// Waits for a time or for an answer, once for all hosts. Check mode does not wait for a time.
    pub struct Pause {
        /// How many minutes to wait.
        minutes: Option<f64>,
        /// How many seconds to wait.
        seconds: Option<f64>,
        /// What to ask. The answer is returned as `user_input`, and is empty where there is no terminal.
        prompt: String = "Press enter to continue",
        /// Show what is typed.
        echo: bool = true,
    }
}

impl Module for Pause {
    const NAMES: &[&str] = &["ansible.builtin.pause"];
    const REACHES_HOST: bool = false;
    const RUNS_ONCE: bool = true;

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.minutes.is_some() && self.seconds.is_some() {
            bail!("`seconds` cannot be given along with `minutes`");
        }
        let seconds = self.seconds.or(self.minutes.map(|minutes| minutes * 60.0));
        let length = seconds
            .map(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).map_err(|error| error.to_string()))
            .transpose()?;
        Ok(planner(move |host| {
            let (this, length) =
                (self.clone(), length.map(|length| if host.is_check() { Duration::ZERO } else { length }));
            Ok(Plan::Wait(Box::new(move || {
                let start = std::time::Instant::now();
                length.into_iter().for_each(std::thread::sleep);
                let answer =
                    length.is_none().then(|| prompt::ask(&this.prompt, !this.echo)).flatten().unwrap_or_default();
                let result = fields! {"user_input" => answer, "delta" => start.elapsed().as_secs(), "echo" => this.echo, "rc" => 0};
                Outcome { result, ..Outcome::default() }
            })))
        }))
    }
}
