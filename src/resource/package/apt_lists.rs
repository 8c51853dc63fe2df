//! apt's lists of available packages: how old they are, refreshing them, and what they offer.

use std::collections::BTreeMap;
use std::time::Duration;

use bstr::ByteSlice;

use super::transaction::{LOCK_PAUSE, is_locked, poll};
use crate::error::Result;
use crate::host::{Fact, Host, Plan, Planned, Probe};
use crate::remote::{Channel, Output, Poll, Script};
use crate::sh;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Freshness;

/// Both by the host's clock.
#[derive(Clone, Copy, PartialEq)]
pub struct Age {
    /// Zero if there are no lists.
    pub updated: u64,
    pub seconds: u64,
}

impl Fact for Freshness {
    type State = Age;

    fn probes(_: &[Freshness]) -> Vec<Probe<Freshness>> {
        let script = sh!(r#"date +%s && for _list in /var/lib/apt/lists/*_Packages*; do
              [ ! -e "$_list" ] || stat -c %Y /var/lib/apt/lists /var/lib/apt/periodic/update-success-stamp || :; break
            done"#);
        vec![Probe::single(&Freshness, script, |_, output| {
            let text = output.success()?.to_str_lossy();
            let mut times = text.lines().filter_map(|line| line.parse::<u64>().ok());
            let (now, updated) = (times.next().ok_or("the host does not tell its time")?, times.max().unwrap_or(0));
            Ok(Age { updated, seconds: now.saturating_sub(updated) })
        })]
    }
}

parameters! {
    /// How a failed refresh of the package lists is tried again.
    pub struct Retries {
        /// How many attempts are made to refresh the lists.
        update_cache_retries: u32 = 5,
        /// The longest pause between two of them, in seconds. The pauses double from one second.
        update_cache_retry_max_delay: u64 = 12,
    }
}

impl Retries {
    /// Refreshes the lists, and goes on with whether they now differ.
    pub fn refresh(
        &self,
        exports: &Script,
        lock_timeout: u64,
        next: impl Fn(&mut Host<'_>, Result<bool>) -> Planned<Plan> + Send + Sync + 'static,
    ) -> Planned<Plan> {
        // A list has the time of its source. A refresh that finds nothing new may leave the folder's time as it was.
        let script = sh!(
            r#"{}
            export LC_ALL=C; _lists() { stat -Lc '%n %s %Y' /var/lib/apt/lists/*_Packages* /var/lib/apt/lists/*_Sources* 2>/dev/null; }
            _before=$(_lists); apt-get -qq -o APT::Update::Error-Mode=any update >&2 || exit
            touch /var/lib/apt/lists; [ "$_before" = "$(_lists)" ] || echo changed"#,
            exports
        );
        let (retries, mut failures) = (self.clone(), 0);
        let again = move |result: &Result<Output>, waited: Duration| {
            let output = result.as_ref().ok().filter(|output| output.status != 0)?;
            if is_locked(output) {
                return (waited.as_secs() < lock_timeout).then_some(LOCK_PAUSE);
            }
            let pause = 2u64.saturating_pow(failures).min(retries.update_cache_retry_max_delay);
            failures += 1;
            let may_pass = output.stderr.contains_str("Failed to fetch");
            (may_pass && failures < retries.update_cache_retries).then_some(Duration::from_secs(pause))
        };
        let attempts = Poll { script, channel: Channel::Kept, delay: Duration::ZERO, again: Box::new(again) };
        poll(attempts, move |host, output| {
            let differs = output.success().map(|printed| !printed.is_empty());
            next(host, differs.map_err(|error| error.within("Failed to update apt cache")))
        })
    }
}

/// The version that apt would install, if there is one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    pub release: Option<String>,
    pub name: String,
}

impl Fact for Candidate {
    type State = Option<String>;

    fn probes(candidates: &[Candidate]) -> Vec<Probe<Candidate>> {
        let probe = |candidates: &[Candidate]| {
            let release = candidates[0].release.as_ref().map(|release| sh!("-t {}", release)).unwrap_or_default();
            let names = Script::words(candidates.iter().map(|candidate| &candidate.name));
            let script = sh!("apt-cache -o APT::Cmd::Pattern-Only=true {} policy -- {}", release, names);
            Probe::shell(candidates, [script], |candidates, [output]| {
                let text = output.success()?.to_str_lossy();
                let offered = parse_policy(&text);
                let version = |candidate: &Candidate| offered.get(candidate.name.as_str()).map(|its| its.to_string());
                Ok(candidates.iter().map(|candidate| Ok(version(candidate))).collect())
            })
        };
        candidates.chunk_by(|a, b| a.release == b.release).map(probe).collect()
    }
}

fn parse_policy(text: &str) -> BTreeMap<&str, &str> {
    let (mut offered, mut name) = (BTreeMap::new(), "");
    for line in text.lines() {
        match line.strip_prefix("  Candidate: ") {
            Some("(none)") => {}
            Some(version) => _ = offered.insert(name, version),
            None if !line.starts_with(' ') => name = line.trim_end_matches(':'),
            None => {}
        }
    }
    offered
}
