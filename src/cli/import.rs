//! `push import`

use std::path::PathBuf;
use std::sync::Arc;

use super::connection::ConnectionFlags;
use super::execution::{execute, exit_code};
use super::passwords::stored;
use super::project::{Project, ProjectFlags};
use crate::engine::event::{Event, Verdict};
use crate::engine::{Ending, Options};
use crate::error::{Error, Result};
use crate::fields;
use crate::inventory::Inventory;
use crate::report::{clean, clean_line, print_error, print_text, print_warning};
use crate::resource::import::{BIND_PASSWORD, literal};
use crate::secret::Secret;
use crate::template::value::{Fields, field, one_or_many};
use crate::template::{Value, yaml_writer};

/// The arguments come in a variable, so that nothing renders them.
const READING: &str =
    "- {hosts: '{{ push_import_host }}', gather_facts: false, tasks: [push.internal.import: '{{ push_import }}']}";

#[derive(clap::Args)]
pub struct ImportFlags {
    /// A host of the inventory, or any name or address if there is no inventory
    host: String,
    #[command(subcommand)]
    subject: Subject,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// The live iptables and ip6tables rules
    Firewall,
    /// The ACLs of a path and of all under it
    Acl { path: String },
    /// A certificate
    Certificate {
        path: String,
        /// Its key on the host, if that is not in a usual place
        #[arg(long, value_name = "PATH")]
        key: Option<String>,
    },
    /// An LDAP entry and all under it
    Ldap {
        base_dn: String,
        /// The server as the host sees it
        #[arg(long, value_name = "URI", default_value = "ldapi:///")]
        server_uri: String,
        /// Use StartTLS
        #[arg(long)]
        start_tls: bool,
        /// Bind with this name in place of SASL EXTERNAL
        #[arg(long, value_name = "DN")]
        bind_dn: Option<String>,
        /// Read that name's password from a file on this machine
        #[arg(long, value_name = "FILE", requires = "bind_dn")]
        bind_password_file: Option<PathBuf>,
    },
}

impl Subject {
    fn arguments(&self) -> Result<Fields> {
        let mut arguments = match self {
            Subject::Firewall => fields! {"subject" => "firewall"},
            Subject::Acl { path } => fields! {"subject" => "acl", "target" => path},
            Subject::Certificate { path, key } => {
                fields! {"subject" => "certificate", "target" => path, "key" => key.clone()}
            }
            Subject::Ldap { base_dn, server_uri, start_tls, bind_dn, bind_password_file } => {
                let password = bind_password_file.as_ref().map(|file| stored(file, "")).transpose()?;
                fields! {
                    "subject" => "ldap",
                    "target" => base_dn,
                    "server_uri" => server_uri,
                    "start_tls" => *start_tls,
                    "bind_dn" => bind_dn.clone(),
                    "bind_pw" => password.as_ref().map(Secret::expose),
                }
            }
        };
        arguments.retain(|_, value| !value.is_none());
        Ok(arguments)
    }
}

pub fn run(flags: &ImportFlags) -> Result<u8> {
    let Project { inventory, mut extra_vars, .. } = flags.project.load()?;
    let (inventory, arguments) = (with_host(inventory, &flags.host)?, flags.subject.arguments()?);
    extra_vars.set(BIND_PASSWORD, arguments.get("bind_pw").cloned());
    extra_vars.set("push_import_host", &flags.host);
    extra_vars.set("push_import", Value::from_pairs(arguments));
    let (extra_vars, connection) = (Arc::new(extra_vars), Arc::new(flags.connection.variables()?));
    let options = Options { check: true, forks: 1, extra_vars, connection, ..Options::default() };
    let mut imported = Value::default();
    let ending = check(READING, &inventory, &options, |_, verdict, shown, cause| match cause {
        Some(cause) => print_error(&Error { place: None, ..cause.clone() }.within(&flags.host)),
        None if verdict == Verdict::Ok => imported = shown.cloned().unwrap_or_default(),
        None => {}
    })?;
    if ending != Ending::Fine {
        return Ok(exit_code(ending));
    }
    let playbook = playbook(&flags.host, &imported, &options.connection);
    print_text(&playbook);
    // What was printed is tried on the host, so that nobody takes it for a true picture unless it is one.
    let mut is_faithful = true;
    check(&playbook, &inventory, &options, |task, verdict, _, cause| {
        if verdict != Verdict::Ok {
            let outcome = cause.map_or("would change the host".into(), |cause| format!("stops: {}", cause.message));
            print_warning(&Error::new(format!("the task `{task}` {outcome}")).hint("run the playbook with --check"));
            is_faithful = false;
        }
    })?;
    Ok(if is_faithful { 0 } else { super::execution::DRIFT })
}

fn with_host(inventory: Inventory, host: &str) -> Result<Inventory> {
    match inventory.host_id(host) {
        Some(_) => Ok(inventory),
        None if inventory.select("all")?.hosts.is_empty() => Inventory::load(&[format!("{host},")]),
        None => Err(Error::new(format!("the inventory has no host `{host}`")).nearest(host, inventory.hosts.keys())),
    }
}

/// Checks a playbook, and hands over each item's task, verdict, shown value and cause.
fn check(
    playbook: &str,
    inventory: &Inventory,
    options: &Options,
    mut note: impl FnMut(&str, Verdict, Option<&Value>, Option<&Error>),
) -> Result<Ending> {
    let folder = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let path = folder.path().join("import.yaml");
    std::fs::write(&path, playbook).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    execute(
        &crate::playbook::load(&path, &options.extra_vars)?,
        inventory.clone(),
        options.clone(),
        |event, progress| {
            if let Event::Task(task) = event {
                let items = task.items.iter();
                progress
                    .aside(|| items.for_each(|it| note(&task.name, it.verdict, it.shown.as_ref(), it.cause.as_ref())));
            }
        },
    )
}

fn playbook(host: &str, imported: &Value, connection: &Fields) -> String {
    let [tasks, notes] = ["tasks", "notes"].map(|name| field(imported, name).unwrap_or_default());
    let mut play = fields! {
        "hosts" => literal(host),
        "become" => connection.get("ansible_become").cloned(),
        "become_user" => connection.get("ansible_become_user").cloned(),
        "gather_facts" => false,
        "tasks" => tasks,
    };
    play.retain(|_, value| !value.is_none());
    // YAML ends a comment at more than a line feed.
    let comment =
        |note: &Value| format!("# {}\n", clean_line(&note.to_string()).replace(['\u{2028}', '\u{2029}'], " "));
    let comments: String = one_or_many(&notes).iter().map(comment).collect();
    let plays = Value::from(vec![Value::from_pairs(play)]);
    comments + &clean(&yaml_writer::dump(&plays, &yaml_writer::Style::READABLE))
}
