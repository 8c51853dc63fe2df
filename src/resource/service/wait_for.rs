//! `wait_for`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use bstr::ByteSlice;

use super::reconnect::seconds;
use crate::error::{Error, Result};
use crate::host::{Host, Outcome, Plan, Planned, Planner, Stop, planner};
use crate::remote::{Channel, Output, Poll, Script};
use crate::resource::file::absolute;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::pattern::Pattern;
use crate::template::value::Fields;
use crate::{bail, fields, sh};

/// The exit status of a look that cannot be taken, so that waiting is of no use.
const CANNOT_LOOK: i32 = 99;

choices! {
    pub enum State { Started = "started", Present = "present", Stopped = "stopped", Absent = "absent", Drained = "drained" }
}

choices! {
    /// In the order of the kernel's numbers, from one.
    pub enum Connection {
        Established = "ESTABLISHED", SynSent = "SYN_SENT", SynReceived = "SYN_RECV", FinWait1 = "FIN_WAIT1",
        FinWait2 = "FIN_WAIT2", TimeWait = "TIME_WAIT", Close = "CLOSE", CloseWait = "CLOSE_WAIT", LastAck = "LAST_ACK",
    }
}

parameters! {
    /// Waits for a port, a file or a time, as the host sees them. Returns `elapsed`, `match_groups` and
    /// `match_groupdict`. Check mode does not wait.
    pub struct WaitFor {
        /// A TCP port.
        port: Option<u16>,
        /// The machine that has the port.
        host: String = "127.0.0.1",
        /// A file.
        path: Option<PathBuf>,
        /// `started` or `present`, `stopped` or `absent`, or `drained`: the port has no connections.
        state: State = "started",
        /// A regular expression that the file, or what the port sends, must match.
        search_regex: Option<String>,
        /// After how many seconds to give up. With neither port nor path, how long to wait.
        timeout: u32 = 300,
        /// How many seconds to wait before the first look.
        delay: u32 = 0,
        /// How many seconds to wait between looks.
        sleep: u32 = 1,
        /// How many seconds one connection gets.
        connect_timeout: u32 = 5,
        /// The connections that count for `drained`.
        active_connection_states: Vec<Connection> = "ESTABLISHED,FIN_WAIT1,FIN_WAIT2,SYN_RECV,SYN_SENT,TIME_WAIT",
        /// Peers whose connections do not count.
        exclude_hosts: Vec<String>,
        /// The error to give in place of the usual one.
        msg: Option<String>,
    }
}

impl Module for WaitFor {
    const NAMES: &[&str] = &["ansible.builtin.wait_for"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.port.is_some() && self.path.is_some() {
            bail!("`path` cannot be given along with port");
        }
        if self.host.starts_with('-') {
            bail!("`host` is {:?}, which cannot be the name of a machine", self.host);
        }
        if self.port.is_none() && self.state == State::Drained {
            bail!("`state` can be drained only for a port");
        }
        if self.state != State::Drained && !self.exclude_hosts.is_empty() {
            bail!("`exclude_hosts` is only for the state drained");
        }
        let pattern = self.search_regex.as_ref().map(|regex| Pattern::with_flags(regex, "m")).transpose();
        let wait = Arc::new(Wait { pattern: pattern.map_err(|error| error.within("`search_regex`"))?, task: self });
        Ok(planner(move |host| wait.plan(host)))
    }
}

struct Wait {
    task: WaitFor,
    pattern: Option<Pattern>,
}

impl Wait {
    fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        if host.is_check() {
            return Err(Stop::Unknown("check mode does not wait".into()));
        }
        let (task, start) = (&self.task, Instant::now());
        let script = match (&task.path, task.port) {
            (Some(path), _) if self.pattern.is_some() => sh!("cat {}", absolute(host, path)?),
            (Some(path), _) => sh!("[ -e {} ]", absolute(host, path)?),
            (_, Some(_)) if task.state == State::Drained => self.connections(),
            (_, Some(port)) => self.connect(port),
            _ => {
                let length = seconds(task.timeout) + seconds(task.delay);
                return Ok(Plan::Wait(Box::new(move || {
                    std::thread::sleep(length);
                    Outcome { result: fields! {"elapsed" => length.as_secs()}, ..Outcome::default() }
                })));
            }
        };
        let (watcher, reporter) = (self.clone(), self.clone());
        let again = move |result: &Result<Output>, _| {
            let is_pending = result.as_ref().is_ok_and(|output| matches!(watcher.judge(output), Ok(None)));
            (is_pending && start.elapsed() < seconds(watcher.task.timeout)).then_some(seconds(watcher.task.sleep))
        };
        let poll = Poll { script, channel: Channel::Kept, delay: seconds(task.delay), again: Box::new(again) };
        Ok(Plan::Poll(poll, Box::new(move |result| reporter.outcome(result, start).into())))
    }

    fn connect(&self, port: u16) -> Script {
        let (bash, nc) = match self.pattern {
            Some(_) => (" && { dd bs=65536 count=1 2>/dev/null; timeout 0.2 cat; :; } <&3", Script::default()),
            None => ("", sh!("-z")),
        };
        sh!(
            r#"_host={} _port={} _limit={}
            if command -v bash >/dev/null; then timeout "$_limit" bash -c {} "$_host" "$_port"
            elif command -v nc >/dev/null; then nc {} -w "$_limit" "$_host" "$_port"
            else echo 'waiting for a port takes bash or nc on the host' >&2; exit {}; fi"#,
            self.task.host,
            u32::from(port),
            self.task.connect_timeout.max(1),
            format!(r#"exec 3<>"/dev/tcp/$0/$1"{bash}"#),
            nc,
            CANNOT_LOOK
        )
    }

    /// Prints the addresses of the host, those of the excluded peers, and the kernel's tables, with `--` between them.
    fn connections(&self) -> Script {
        let resolve = |name: &String| match name.parse::<IpAddr>() {
            Ok(_) => sh!("echo {}", name),
            Err(_) => sh!("getent ahosts -- {} || { echo cannot resolve {} >&2; exit {}; }", name, name, CANNOT_LOOK),
        };
        let excluded: Script = self.task.exclude_hosts.iter().map(resolve).collect();
        sh!("{}\necho --\n{}\necho --; cat /proc/net/tcp* || exit {}", resolve(&self.task.host), excluded, CANNOT_LOOK)
    }

    fn is_drained(&self, text: &str) -> bool {
        let mut parts = text.split("--\n");
        let mut addresses = || -> Vec<IpAddr> {
            parts.next().unwrap_or_default().split_whitespace().filter_map(|word| word.parse().ok()).collect()
        };
        let (own, excluded) = (addresses(), addresses());
        let counts = |line: &str| {
            let mut columns = line.split_whitespace().skip(1);
            let ((local, port), (peer, _)) = (endpoint(columns.next()?)?, endpoint(columns.next()?)?);
            let state = u8::from_str_radix(columns.next()?, 16).ok()?;
            let is_active = self.task.active_connection_states.iter().any(|active| *active as u8 + 1 == state);
            let is_ours = Some(port) == self.task.port && own.iter().any(|own| own.is_unspecified() || *own == local);
            Some(is_active && is_ours && !excluded.contains(&peer))
        };
        !parts.flat_map(str::lines).any(|line| counts(line) == Some(true))
    }

    /// The groups of the match, once the wait is over.
    fn judge(&self, output: &Output) -> Result<Option<Fields>> {
        if output.status == CANNOT_LOOK {
            return Err(output.complaint());
        }
        let text = output.stdout.to_str_lossy();
        let found = match &self.pattern {
            _ if output.status != 0 => None,
            Some(pattern) => pattern.search(&text)?.map(|captures| {
                let groups = captures.iter().skip(1).map(|group| Value::from(group.map(|group| group.as_str())));
                let named =
                    pattern.names().map(|name| (name, Value::from(captures.name(name).map(|group| group.as_str()))));
                fields! {"match_groups" => Value::from_iter(groups), "match_groupdict" => Value::from_pairs(named)}
            }),
            None => Some(Fields::new()),
        };
        Ok(match self.task.state {
            State::Started | State::Present => found,
            State::Stopped | State::Absent => found.is_none().then(Fields::new),
            State::Drained => self.is_drained(&text).then(Fields::new),
        })
    }

    fn outcome(&self, last: Result<Output>, start: Instant) -> Outcome {
        let task = &self.task;
        let path = task.path.as_ref().map(|path| path.display().to_string());
        let subject = path.clone().unwrap_or_else(|| format!("{}:{}", task.host, task.port.unwrap_or(0)));
        let late =
            task.msg.clone().unwrap_or_else(|| format!("Timeout when waiting for {subject} to be {}", task.state));
        let groups = last.and_then(|output| self.judge(&output)?.ok_or(Error::new(late)));
        let mut result = fields! {
            "elapsed" => start.elapsed().as_secs(), "state" => task.state.to_string(), "port" => task.port,
            "path" => path, "search_regex" => task.search_regex.clone(),
            "match_groups" => Vec::<Value>::new(), "match_groupdict" => Value::from_pairs(Fields::new()),
        };
        result.extend(groups.clone().unwrap_or_default());
        Outcome { result, failure: groups.err(), ..Outcome::default() }
    }
}

/// An address and a port from `/proc/net/tcp`, where each 32 bits of the address are in a little-endian host's order.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = data_encoding::HEXUPPER.decode(address.as_bytes()).ok()?;
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let four = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let address = four.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
