//! `push PLAYBOOK...`

use std::path::{Path, PathBuf};

use super::BROKEN_PROJECT;
use crate::engine::{self, Ending, Options};
use crate::error::Result;
use crate::inventory::Inventory;
use crate::report::{Terminal, print_error};

/// Templates and blocks recurse, within limits that this leaves room for.
const STACK_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The playbooks to run, in order
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    /// An inventory file or folder, or hosts with commas between them [default: inventory/]
    #[arg(short, long, alias = "inventory-file", env = "ANSIBLE_INVENTORY", value_name = "SOURCE")]
    inventory: Vec<String>,
    /// Run only on the hosts that match this pattern
    #[arg(short, long, value_name = "PATTERN")]
    limit: Option<String>,
    /// Show what would change, and change nothing
    #[arg(short = 'C', long)]
    check: bool,
    /// Show the text of files that differ
    #[arg(short = 'D', long)]
    diff: bool,
    /// Talk to at most this many hosts at once
    #[arg(short, long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    forks: u32,
    /// Show unchanged tasks too, with their results
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
}

pub fn run(mut arguments: Arguments) -> Result<u8> {
    if arguments.inventory.is_empty() && Path::new("inventory").exists() {
        arguments.inventory.push("inventory".into());
    }
    let plays =
        arguments.playbooks.iter().map(|path| crate::playbook::load(path)).collect::<Result<Vec<_>>>()?.concat();
    let inventory = Inventory::load(&arguments.inventory)?;
    let faults = engine::check_project(&plays);
    if !faults.is_empty() {
        faults.iter().for_each(print_error);
        return Ok(BROKEN_PROJECT);
    }
    let Arguments { check, diff, limit, forks, verbose: verbosity, .. } = arguments;
    let options = Options { check, diff, limit, forks: forks as usize, verbosity, ..Options::default() };
    // Each host keeps a socket open, and the usual soft limit is 1,024.
    _ = rlimit::increase_nofile_limit(u64::MAX);
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let runtime = runtime.map_err(|error| format!("cannot start threads: {error}"))?;
    let (events, mut received) = tokio::sync::mpsc::unbounded_channel();
    let running = runtime.spawn(async move { engine::run(&plays, inventory, options, events).await });
    let mut terminal = Terminal::new(verbosity);
    while let Some(event) = received.blocking_recv() {
        let is_last = matches!(event, engine::event::Event::RunFinished { .. });
        terminal.show(event);
        if is_last {
            break;
        }
    }
    Ok(match runtime.block_on(running).map_err(|error| format!("internal error: {error}"))?? {
        Ending::Fine => 0,
        Ending::HostsFailed => 2,
        Ending::HostsUnreachable => 4,
    })
}
