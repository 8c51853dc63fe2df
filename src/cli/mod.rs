//! The command line.

mod certs;
mod confirm;
mod connection;
mod execution;
mod import;
mod inventory;
mod listing;
mod manual;
mod passwords;
mod playbook;
mod project;
mod vault;

use std::process::ExitCode;

use clap::Parser;

use crate::config::Config;
use crate::error::Result;
use crate::report::{print_error, print_timings};

const BROKEN_PROJECT: u8 = 1;

/// Reading, rendering and walking all recurse, within limits that this leaves room for.
const STACK_BYTES: usize = 64 << 20;

/// Brings hosts to the state that Ansible playbooks describe, over SSH, with no Python on either side.
#[derive(Parser)]
#[command(
    name = "push",
    version,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
#[command(disable_help_subcommand = true, disable_help_flag = true)]
struct CommandLine {
    /// Print help
    #[arg(short, long, global = true, action = clap::ArgAction::HelpShort)]
    help: (),
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    playbook: playbook::PlaybookFlags,
    /// Show where the time went, by phase, task and host
    #[arg(long)]
    timings: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a playbook for a host's firewall, ACLs, certificate or LDAP entries as they are now
    Import(import::ImportFlags),
    /// List the certificates that playbooks manage, by the days that they have left
    Certs(certs::CertsFlags),
    /// Show the inventory's hosts, groups and variables
    Inventory(inventory::InventoryFlags),
    /// Encrypt, decrypt and edit Ansible Vault files
    Vault(vault::VaultCommand),
    #[command(flatten)]
    Manual(manual::ManualCommand),
}

fn run(command_line: CommandLine) -> Result<u8> {
    Config::load()?;
    match command_line.command {
        None if command_line.timings => {
            crate::timing::switch_on();
            playbook::run(command_line.playbook).inspect(|_| print_timings())
        }
        None => playbook::run(command_line.playbook),
        Some(Command::Import(flags)) => import::run(&flags),
        Some(Command::Certs(flags)) => certs::run(&flags),
        Some(Command::Inventory(flags)) => inventory::run(&flags).map(|()| 0),
        Some(Command::Manual(command)) => manual::run(&command).map(|()| 0),
        Some(Command::Vault(command)) => vault::run(&command).map(|()| 0),
    }
}

pub fn main() -> ExitCode {
    let command_line = match CommandLine::try_parse() {
        Ok(command_line) => command_line,
        Err(error) => {
            _ = error.print();
            // clap's own status for a usage error is the one that means a failed host.
            return ExitCode::from(if error.use_stderr() { BROKEN_PROJECT } else { 0 });
        }
    };
    let thread =
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(command_line).inspect_err(print_error));
    ExitCode::from(thread.ok().and_then(|thread| thread.join().ok()?.ok()).unwrap_or(BROKEN_PROJECT))
}
