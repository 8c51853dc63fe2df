//! Runs plays, and passes their events on.

use std::sync::Arc;

use super::STACK_BYTES;
use crate::config::{self, Config};
use crate::engine::event::Event;
use crate::engine::{self, Ending, Options};
use crate::error::Result;
use crate::inventory::Inventory;
use crate::playbook::Play;
use crate::report::Progress;
use crate::warning;

const DEFAULT_FORKS: u32 = 64;

/// Hosts differ from the playbook.
pub const DRIFT: u8 = 3;

pub fn forks(flag: Option<u32>) -> Result<usize> {
    Ok(flag.or(Config::current().number(config::FORKS)?).unwrap_or(DEFAULT_FORKS) as usize)
}

pub fn exit_code(ending: Ending) -> u8 {
    match ending {
        Ending::Fine => 0,
        Ending::HostsFailed => 2,
        Ending::HostsUnreachable => 4,
        Ending::Interrupted => 130,
    }
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    Ok(runtime.map_err(|error| format!("cannot start threads: {error}"))?)
}

/// Shows progress and warnings, and hands each event to `note` on this thread.
pub fn execute(
    plays: &[Arc<Play>],
    inventory: Inventory,
    options: Options,
    mut note: impl FnMut(&Event, &Progress),
) -> Result<Ending> {
    // Each host keeps a socket open, and the usual soft limit is 1,024.
    _ = rlimit::increase_nofile_limit(u64::MAX);
    let (runtime, plays, mut progress) = (runtime()?, plays.to_vec(), Progress::default());
    let (events, mut received) = tokio::sync::mpsc::unbounded_channel();
    let running = runtime.spawn(async move { engine::run(&plays, inventory, options, events).await });
    let ending = runtime.block_on(async {
        loop {
            match tokio::time::timeout(Progress::PERIOD, received.recv()).await {
                Ok(Some(event)) => {
                    let is_last = matches!(event, Event::RunFinished { .. });
                    for event in warning::take().into_iter().map(Event::Warning).chain([event]) {
                        progress.note(&event);
                        note(&event, &progress);
                    }
                    if is_last {
                        break;
                    }
                }
                Ok(None) => break,
                Err(_) => progress.tick(),
            }
        }
        running.await
    });
    // After Ctrl-C, a pause or a question may still be waiting.
    runtime.shutdown_background();
    ending.map_err(|error| format!("internal error: {error}"))?
}
