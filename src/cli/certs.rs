//! `push certs`

use std::path::PathBuf;
use std::sync::Arc;

use super::connection::ConnectionFlags;
use super::execution::{DRIFT, execute, exit_code, forks};
use super::project::{Project, ProjectFlags, load_plays};
use crate::engine::{Ending, Options};
use crate::error::Result;
use crate::report::{Certificates, Format};

#[derive(clap::Args)]
pub struct CertsFlags {
    /// The playbooks whose certificates to list
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    /// Exit with 3 if a certificate is missing, or has fewer days left than this
    #[arg(long, visible_alias = "threshold", value_name = "DAYS", default_value_t = 0)]
    min_days: u32,
    /// What to print on standard output
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Talk to at most this many hosts at once [default: 64]
    #[arg(short, long, value_parser = clap::value_parser!(u32).range(1..))]
    forks: Option<u32>,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

/// The playbooks are checked, since only that tells which paths their loops, roles and conditions come to.
pub fn run(flags: &CertsFlags) -> Result<u8> {
    let Project { inventory, limit, extra_vars } = flags.project.load()?;
    let extra_vars = Arc::new(extra_vars);
    let plays = load_plays(&flags.playbooks, &extra_vars)?;
    let connection = Arc::new(flags.connection.variables()?);
    let options =
        Options { check: true, limit, forks: forks(flags.forks)?, extra_vars, connection, ..Options::default() };
    let mut certificates = Certificates::new(flags.min_days);
    let ending = execute(&plays, inventory, options, |event, _| certificates.note(event))?;
    let is_due = certificates.print(flags.output);
    Ok(if is_due && ending == Ending::Fine { DRIFT } else { exit_code(ending) })
}
