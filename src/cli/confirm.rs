//! `--confirm`: plan, show, ask, plan again, and apply where the plan is still the one that was shown.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use super::execution::{DRIFT, execute, exit_code, runtime};
use super::playbook::Run;
use crate::bail;
use crate::engine::event::{Event, ItemReport, TaskReport, Verdict};
use crate::engine::{Ending, Options};
use crate::error::{Error, Result};
use crate::report::{Progress, Report, Standing, fold, print_question};
use crate::source::Place;

/// Leaving a host out can alter the plans of others, as under `run_once`, so they are checked again.
const MOST_ROUNDS: usize = 3;

/// A digest of each host's plan, and of the state that it starts from.
#[derive(Default)]
struct Plans(BTreeMap<Arc<str>, DefaultHasher>);

/// The hosts that are left alone, and why.
type Refusals = BTreeMap<Arc<str>, (Verdict, &'static str)>;

impl Plans {
    fn note(&mut self, event: &Event) {
        match event {
            Event::Task(task) => {
                let digest = self.0.entry(task.host.clone()).or_default();
                for item in task.items.iter().filter(|item| !matches!(item.verdict, Verdict::Ok | Verdict::Skipped)) {
                    (task.place.to_string(), item.verdict, item.fingerprint).hash(digest);
                }
            }
            Event::Owed { host, handler } => handler.hash(self.0.entry(host.clone()).or_default()),
            _ => {}
        }
    }

    fn of(&self, host: &str) -> Option<u64> {
        self.0.get(host).map(Hasher::finish)
    }

    fn hosts_but<'a>(&'a self, refusals: &'a Refusals) -> impl Iterator<Item = &'a Arc<str>> {
        self.0.keys().filter(|host| !refusals.contains_key(*host))
    }

    fn limit(&self, refusals: &Refusals) -> Option<String> {
        Some(self.hosts_but(refusals).map(|host| format!("{host},")).collect())
    }
}

pub fn run(mut run: Run) -> Result<u8> {
    run.options.answers = Some(Arc::default());
    let check = Options { check: true, claim: None, ..run.options.clone() };
    let (mut report, mut shown) = (Report::new(&run.report, true), Plans::default());
    let ending = execute(&run.plays, run.inventory.clone(), check.clone(), |event, progress| {
        shown.note(event);
        report.note(event, progress);
    })?;
    let (mut refusals, mut due) = (Refusals::new(), Vec::new());
    for (host, counts) in report.recap.hosts() {
        match counts.standing() {
            Standing::Failed => _ = refusals.insert(host.clone(), (Verdict::Failed, "its plan failed")),
            Standing::Unreachable => {
                _ = refusals.insert(host.clone(), (Verdict::Unreachable, "it could not be planned"))
            }
            Standing::Clean if counts.unknown == 0 => {}
            Standing::Clean | Standing::Changed => due.push(&**host),
        }
    }
    if ending == Ending::Interrupted || due.is_empty() {
        return Ok(Run::conclude(&report, exit_code(ending)));
    }
    if !is_agreed(&format!("\nApply this to {}? [yes/no] ", fold(due).join(",")))? {
        print_question("Nothing was applied.\n");
        return Ok(Run::conclude(&report, DRIFT));
    }
    if !leave_out_moved(&run, &check, &shown, &mut refusals)? {
        return Ok(exit_code(Ending::Interrupted));
    }
    apply(run, &shown, &refusals)
}

/// Anything but yes is no, and so are Ctrl-C and the end of the input.
fn is_agreed(question: &str) -> Result<bool> {
    let runtime = runtime()?;
    let answer = runtime.block_on(async {
        let mut interrupts = signal(SignalKind::interrupt()).ok()?;
        print_question(question);
        tokio::select! {
            line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok()) => line.ok().flatten(),
            _ = interrupts.recv() => None,
        }
    });
    runtime.shutdown_background();
    Ok(answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}

/// Returns false after Ctrl-C.
fn leave_out_moved(run: &Run, check: &Options, shown: &Plans, refusals: &mut Refusals) -> Result<bool> {
    for _ in 0..MOST_ROUNDS {
        if shown.hosts_but(refusals).next().is_none() {
            return Ok(true);
        }
        let (options, mut now) = (Options { limit: shown.limit(refusals), ..check.clone() }, Plans::default());
        if execute(&run.plays, run.inventory.clone(), options, |event, _| now.note(event))? == Ending::Interrupted {
            return Ok(false);
        }
        let moved: Vec<_> = shown.hosts_but(refusals).filter(|host| now.of(host) != shown.of(host)).cloned().collect();
        if moved.is_empty() {
            return Ok(true);
        }
        let why = (Verdict::Failed, "its state has moved since the plan was shown");
        refusals.extend(moved.into_iter().map(|host| (host, why)));
    }
    let moved = fold(refusals.keys().map(|host| &**host)).join(",");
    bail!("nothing was applied: plans keep differing from those that were shown, so far on {moved}")
}

fn apply(run: Run, shown: &Plans, refusals: &Refusals) -> Result<u8> {
    let (mut report, quiet) = (Report::new(&run.report, false), Progress::default());
    if !refusals.is_empty() {
        let start =
            Event::PlayStarted { name: "--confirm".into(), hosts: refusals.keys().cloned().collect(), batch: 0 };
        let tasks = refusals.iter().flat_map(|(host, (verdict, why))| {
            [refusal(host, *verdict, why, run.plays[0].hosts.place()), Event::HostFinished(host.clone())]
        });
        std::iter::once(start).chain(tasks).for_each(|event| report.note(&event, &quiet));
    }
    let ending = if shown.hosts_but(refusals).next().is_some() {
        let options = Options { limit: shown.limit(refusals), ..run.options };
        execute(&run.plays, run.inventory, options, |event, progress| report.note(event, progress))
    } else {
        report.note(&Event::RunFinished { requests: Default::default() }, &quiet);
        Ok(Ending::Fine)
    };
    let code = Run::conclude(&report, 0);
    Ok(match ending? {
        Ending::Interrupted => exit_code(Ending::Interrupted),
        _ if report.recap.total(Standing::Failed) > 0 => exit_code(Ending::HostsFailed),
        _ if report.recap.total(Standing::Unreachable) > 0 => exit_code(Ending::HostsUnreachable),
        _ => code,
    })
}

fn refusal(host: &Arc<str>, verdict: Verdict, why: &str, place: &Place) -> Event {
    let cause = Some(Error::new(why));
    let item = ItemReport { label: None, verdict, diffs: Vec::new(), cause, shown: None, result: None, fingerprint: 0 };
    Event::Task(Box::new(TaskReport {
        host: host.clone(),
        name: "left alone".into(),
        place: place.clone(),
        position: Vec::new(),
        verdict,
        changed: false,
        items: vec![item],
    }))
}
