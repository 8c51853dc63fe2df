//! The command line.

mod playbook;

use std::process::ExitCode;

use clap::Parser;

use crate::report::print_error;

const BROKEN_PROJECT: u8 = 1;

/// Brings hosts to the state that Ansible playbooks describe, over SSH, with no Python on either side.
#[derive(Parser)]
#[command(name = "push", version, arg_required_else_help = true)]
struct CommandLine {
    #[command(flatten)]
    playbook: playbook::Arguments,
}

pub fn main() -> ExitCode {
    let arguments = match CommandLine::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            // clap's own status for a usage error is the one that means a failed host.
            return ExitCode::from(if error.use_stderr() { BROKEN_PROJECT } else { 0 });
        }
    };
    ExitCode::from(playbook::run(arguments.playbook).unwrap_or_else(|error| {
        print_error(&error);
        BROKEN_PROJECT
    }))
}
