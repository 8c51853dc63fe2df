//! `push PLAYBOOK...`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::connection::ConnectionFlags;
use super::execution::{DRIFT, execute, exit_code, forks};
use super::listing::ListingFlags;
use super::project::{Project, ProjectFlags, load_plays};
use super::{BROKEN_PROJECT, confirm};
use crate::config::{self, Config};
use crate::engine::{self, Ending, Options};
use crate::error::{Error, Result};
use crate::inventory::Inventory;
use crate::playbook::{Play, Tags};
use crate::remote::Claim;
use crate::report::{Destination, Format, Report, ReportFile, Settings, Standing, print_error, print_text};

#[derive(clap::Args)]
pub struct PlaybookFlags {
    /// The playbooks to run, in order
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    /// Show what would change, and change nothing
    #[arg(short = 'C', long)]
    check: bool,
    /// Show the text of files that differ
    #[arg(short = 'D', long)]
    diff: bool,
    /// With --check, exit with 3 if any host differs
    #[arg(long, requires = "check")]
    fail_on_drift: bool,
    /// Show the plan, ask, and apply it where it still holds
    #[arg(long, conflicts_with = "check")]
    confirm: bool,
    /// Print text or json
    #[arg(long, value_name = "FORMAT", default_value = "text", hide_possible_values = true)]
    output: Format,
    /// Write a report: .xml (JUnit), .md, .prom (Prometheus) or .html
    #[arg(long, value_name = "FILE")]
    report: Vec<ReportFile>,
    /// Write the hosts that need another run, for --limit @FILE
    #[arg(long, value_name = "FILE")]
    save_limit: Option<Destination>,
    /// Run only the tasks with these tags
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Leave out the tasks with these tags
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    skip_tags: Vec<String>,
    /// Leave out the tasks before the one with this name
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,
    /// Run notified handlers even on a host that has failed
    #[arg(long)]
    force_handlers: bool,
    /// Talk to at most this many hosts at once [default: 64]
    #[arg(short, long, value_parser = clap::value_parser!(u32).range(1..))]
    forks: Option<u32>,
    /// How long to wait for a host that another run holds
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    lock_timeout: u32,
    /// List all that the project uses and push lacks, and run nothing
    #[arg(long)]
    syntax_check: bool,
    /// Changes nothing, since push keeps no facts between runs
    #[arg(long, hide_short_help = true)]
    flush_cache: bool,
    /// Show unchanged tasks too, with their results
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    #[command(flatten)]
    listing: ListingFlags,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl PlaybookFlags {
    /// What another run is told while this one holds a host.
    fn who(&self) -> String {
        let user = std::env::var("USER").unwrap_or("someone".into());
        let machine = nix::unistd::gethostname().map(|name| format!("@{}", name.display())).unwrap_or_default();
        let started = jiff::Timestamp::now().strftime("%F %T UTC");
        format!(
            "{user}{machine}, process {}, running {} since {started}",
            std::process::id(),
            self.playbooks[0].display()
        )
    }

    fn options(&self, limit: Option<String>, extra_vars: crate::template::Vars) -> Result<Options> {
        let config = Config::current();
        let tags = |flags: &[String], key| {
            if flags.is_empty() { config.list(key, ',') } else { flags.iter().map(|tag| tag.trim().into()).collect() }
        };
        Ok(Options {
            check: self.check,
            diff: self.diff || config.flag(config::DIFF_ALWAYS)? == Some(true),
            limit,
            forks: forks(self.forks)?,
            verbosity: self.verbose,
            extra_vars: Arc::new(extra_vars),
            tags: Tags { only: tags(&self.tags, config::TAGS_RUN), skip: tags(&self.skip_tags, config::TAGS_SKIP) },
            start_at: self.start_at_task.clone(),
            force_handlers: self.force_handlers || config.flag(config::FORCE_HANDLERS)? == Some(true),
            claim: (!self.check).then(|| Claim::new(&self.who(), Duration::from_secs(self.lock_timeout.into()))),
            shows_output: self.verbose > 0 || std::io::stderr().is_terminal(),
            connection: Arc::default(),
            answers: None,
        })
    }
}

pub fn run(flags: PlaybookFlags) -> Result<u8> {
    let Project { inventory, limit, extra_vars } = flags.project.load()?;
    let mut options = flags.options(limit, extra_vars)?;
    let plays = load_plays(&flags.playbooks, &options.extra_vars)?;
    if flags.listing.is_asked_for() {
        return flags.listing.print(&plays, &inventory, &options).map(|()| 0);
    }
    let faults =
        if flags.syntax_check { engine::check_syntax(&plays) } else { sure_faults(&plays, &inventory, &options) };
    faults.iter().for_each(print_error);
    if !faults.is_empty() {
        return Ok(BROKEN_PROJECT);
    }
    if flags.syntax_check {
        print_text("push has all that these playbooks use.\n");
        return Ok(0);
    }
    options.connection = Arc::new(flags.connection.variables()?);
    let report = Settings {
        format: flags.output,
        is_verbose: flags.verbose > 0,
        files: flags.report,
        limit_file: flags.save_limit,
    };
    let run = Run { plays, inventory, options, report };
    if flags.confirm { confirm::run(run) } else { run.once(flags.fail_on_drift) }
}

/// All that it takes to run the playbooks and report on them.
pub struct Run {
    pub plays: Vec<Arc<Play>>,
    pub inventory: Inventory,
    pub options: Options,
    pub report: Settings,
}

impl Run {
    fn once(self, fails_on_drift: bool) -> Result<u8> {
        let mut report = Report::new(&self.report, self.options.check);
        let ending =
            execute(&self.plays, self.inventory, self.options, |event, progress| report.note(event, progress))?;
        let is_drift = fails_on_drift && ending == Ending::Fine && report.recap.total(Standing::Changed) > 0;
        Ok(Run::conclude(&report, if is_drift { DRIFT } else { exit_code(ending) }))
    }

    /// Writes the report's files. One that cannot be written fails a run that was otherwise fine.
    pub fn conclude(report: &Report, code: u8) -> u8 {
        if !report.write_files() && code == 0 { BROKEN_PROJECT } else { code }
    }
}

/// A play without hosts reaches none of its tasks.
fn sure_faults(plays: &[Arc<Play>], inventory: &Inventory, options: &Options) -> Vec<Error> {
    let has_hosts = |play| engine::list_hosts(play, inventory, options).is_ok_and(|(_, hosts)| !hosts.is_empty());
    let faults =
        plays.iter().filter(|_| options.start_at.is_none()).map(|play| (play, engine::check_play(play, &options.tags)));
    faults.filter(|(play, faults)| !faults.is_empty() && has_hosts(play)).flat_map(|(_, faults)| faults).collect()
}
