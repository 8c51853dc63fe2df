//! `reboot` and `wait_for_connection`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::host::{Diff, Outcome, Plan, Planner, Stop, planner};
use crate::remote::{Channel, Output, Poll, Script};
use crate::resource::system::command::{exports, split_words};
use crate::resource::{Controller, Module};
use crate::{fields, sh};

/// A login also has to authenticate and become, which `connect_timeout` is not meant to cover.
const LOGIN_ALLOWANCE: u32 = 10;

/// How long the command that restarts a host gets to answer.
const FAREWELL_LIMIT: Duration = Duration::from_secs(60);

pub fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

parameters! {
    /// Waits until a new login works. Returns `elapsed`. Check mode does not wait.
    pub struct WaitForConnection {
        /// How many seconds to wait before the first attempt.
        delay: u32 = 0,
        /// How many seconds to wait between attempts.
        sleep: u32 = 1,
        /// How many seconds one attempt gets to connect.
        connect_timeout: u32 = 5,
        /// After how many seconds to give up.
        timeout: u32 = 600,
    }
}

impl WaitForConnection {
    /// Runs a script over new logins until its output is good. `next` is told why it never was.
    fn until(
        &self,
        script: Script,
        judge: impl Fn(&Output) -> Result<()> + Send + Sync + 'static,
        next: impl FnOnce(Result<()>) -> Planner + Send + Sync + 'static,
    ) -> Plan {
        let judge = Arc::new(move |result: &Result<Output>| judge(result.as_ref().map_err(Error::clone)?));
        let (is_good, pause, timeout) = (judge.clone(), seconds(self.sleep), self.timeout);
        let again = move |result: &Result<Output>, waited| {
            (is_good(result).is_err() && waited < seconds(timeout)).then_some(pause)
        };
        let channel = Channel::NewLogin(seconds(self.connect_timeout.saturating_add(LOGIN_ALLOWANCE)));
        let poll = Poll { script, channel, delay: seconds(self.delay), again: Box::new(again) };
        let late = move |error: Error| error.within(format_args!("timed out after {timeout} seconds"));
        Plan::Poll(poll, Box::new(move |result| next(judge(&result).map_err(late))))
    }
}

impl Module for WaitForConnection {
    const NAMES: &[&str] = &["ansible.builtin.wait_for_connection"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(planner(move |host| {
            if host.is_check() {
                return Err(Stop::Unknown("check mode does not wait".into()));
            }
            let start = Instant::now();
            Ok(self.until(
                sh!(":"),
                |_| Ok(()),
                move |waited| {
                    let result = fields! {"elapsed" => start.elapsed().as_secs()};
                    Outcome { result, failure: waited.err(), ..Outcome::default() }.into()
                },
            ))
        }))
    }
}

parameters! {
    /// Restarts the host and waits until it is back. Returns `rebooted` and `elapsed`.
    pub struct Reboot {
        /// What to tell those who are logged in.
        msg: String = "Reboot initiated by push",
        /// How many seconds of warning they get, rounded down to whole minutes.
        pre_reboot_delay: u32 = 0,
        /// How many seconds to wait before the first attempt to log in again.
        post_reboot_delay: u32 = 0,
        /// After how many seconds to give up, first on the restart and then on `test_command`.
        reboot_timeout: u32 = 600,
        /// How many seconds one attempt gets to connect.
        connect_timeout: u32 = 5,
        /// A command in place of `shutdown -r`.
        reboot_command: Option<String>,
        /// The folders to look for that program in.
        search_paths: Vec<String> = "/sbin,/bin,/usr/sbin,/usr/bin,/usr/local/sbin",
        /// A shell command that prints something else after each boot.
        boot_time_command: String = "cat /proc/sys/kernel/random/boot_id",
        /// A shell command that succeeds once the host is ready.
        test_command: String = "whoami",
    }
}

impl Module for Reboot {
    const NAMES: &[&str] = &["ansible.builtin.reboot"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let exports = exports(controller.environment)?;
        let in_shell = |command: &str| sh!("{}\nsh -c {}", exports, command);
        let command = match &self.reboot_command {
            Some(command) => {
                split_words(command).filter(|words| !words.is_empty()).ok_or("`reboot_command` is not a command")?;
                sh!("/bin/sh -c {}", command)
            }
            None => sh!("shutdown -r {} {}", format!("+{}", self.pre_reboot_delay / 60), self.msg),
        };
        let timeout = self.reboot_timeout.saturating_add(self.pre_reboot_delay);
        let restart = Arc::new(Restart {
            boot: in_shell(&self.boot_time_command),
            command: sh!("{}\nPATH={}:$PATH\n{}", exports, self.search_paths.join(":"), command),
            test: in_shell(&self.test_command),
            wait: WaitForConnection {
                delay: self.post_reboot_delay,
                sleep: 1,
                connect_timeout: self.connect_timeout,
                timeout,
            },
        });
        Ok(planner(move |host| {
            host.show(Diff::new("host").note("restart"));
            if host.is_check() {
                host.reach_unknown();
                return Ok(Plan::Done(ended(Instant::now(), Ok(()))));
            }
            let restart = restart.clone();
            Ok(Plan::Run(
                restart.boot.clone(),
                Box::new(move |output| planner(move |_| Ok(restart.go_down(output.success()?)))),
            ))
        }))
    }
}

struct Restart {
    boot: Script,
    command: Script,
    test: Script,
    wait: WaitForConnection,
}

impl Restart {
    fn go_down(self: &Arc<Self>, boot: &[u8]) -> Plan {
        let (restart, boot, start) = (self.clone(), Arc::<[u8]>::from(boot), Instant::now());
        let channel = Channel::Farewell(FAREWELL_LIMIT);
        let poll = Poll { script: self.command.clone(), channel, delay: Duration::ZERO, again: Box::new(|_, _| None) };
        let next = move |result: Result<Output>| {
            planner(move |_| match &result {
                // Losing the connection, or being killed, is what success looks like.
                Ok(output) if (1..128).contains(&output.status) => {
                    Err(output.complaint().within("cannot restart").into())
                }
                _ => Ok(restart.come_back(boot.clone(), start)),
            })
        };
        Plan::Poll(poll, Box::new(next))
    }

    fn come_back(self: &Arc<Self>, boot: Arc<[u8]>, start: Instant) -> Plan {
        let is_new = move |output: &Output| match output.success()? {
            now if now.is_empty() || *now == *boot => Err("the host has not restarted".into()),
            _ => Ok(()),
        };
        let (test, wait) = (self.test.clone(), WaitForConnection { delay: 0, ..self.wait.clone() });
        self.wait.until(self.boot.clone(), is_new, move |restarted| match restarted {
            Err(error) => ended(start, Err(error)).into(),
            Ok(()) => planner(move |_| {
                Ok(wait.until(
                    test.clone(),
                    |output| output.success().map(drop),
                    move |ready| ended(start, ready).into(),
                ))
            }),
        })
    }
}

fn ended(start: Instant, result: Result<()>) -> Outcome {
    let values = fields! {"rebooted" => result.is_ok(), "elapsed" => start.elapsed().as_secs()};
    Outcome { result: values, changed: true, failure: result.err(), ..Outcome::default() }
}
