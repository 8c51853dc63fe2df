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
mod slips;
mod vault;

use std::process::ExitCode;

use clap::Parser;

use crate::config::Config;
use crate::error::Result;
use crate::report::{check_output, print_error, print_timings, print_warning};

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
    /// Show where the time went, by phase, task and host
    #[arg(long, display_order = 100)]
    timings: bool,
    #[command(flatten)]
    playbook: playbook::PlaybookFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a playbook for a host's present firewall, ACLs, certificate or LDAP entries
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
            match (error.kind() == clap::error::ErrorKind::UnknownArgument).then(slips::misplaced_command).flatten() {
                Some(slip) => print_error(&slip),
                None => _ = error.print(),
            }
            // clap's own status for a usage error is the one that means a failed host.
            return ExitCode::from(if error.use_stderr() { BROKEN_PROJECT } else { 0 });
        }
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| conclude(run(command_line)));
    ExitCode::from(thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(BROKEN_PROJECT))
}

/// Output that was lost fails a run that was otherwise fine.
fn conclude(outcome: Result<u8>) -> u8 {
    crate::warning::take().iter().for_each(print_warning);
    let code = outcome.inspect_err(print_error).unwrap_or(BROKEN_PROJECT);
    if check_output().inspect_err(print_error).is_err() && code == 0 { BROKEN_PROJECT } else { code }
}
