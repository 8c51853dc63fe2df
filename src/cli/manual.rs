//! `push doc`, `schema`, `completions` and `man`.

use clap::CommandFactory;

use super::CommandLine;
use crate::error::{Error, Result};
use crate::reference;
use crate::report::print_text;
use crate::resource::{Definition, definitions, find};

#[derive(clap::Subcommand)]
pub enum ManualCommand {
    /// Show a module's parameters, or list the modules
    Doc {
        /// A module's short or full name
        module: Option<String>,
        /// Print the reference of all modules as Markdown
        #[arg(long, conflicts_with = "module")]
        markdown: bool,
    },
    /// Print a JSON Schema of playbooks, for editors
    Schema,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

fn module_named(name: &str) -> Result<&'static Definition> {
    find(name).ok_or_else(|| {
        let error = Error::new(format!("there is no module `{name}`")).hint("`push doc` lists them");
        error.nearest(name, definitions().flat_map(Definition::short_names))
    })
}

pub fn run(command: &ManualCommand) -> Result<()> {
    let mut text = Vec::new();
    match command {
        ManualCommand::Doc { markdown: true, .. } => text = reference::manual().into(),
        ManualCommand::Doc { module: None, .. } => text = reference::index().into(),
        ManualCommand::Doc { module: Some(name), .. } => text = reference::page(module_named(name)?).into(),
        ManualCommand::Schema => text = format!("{:#}\n", reference::playbook_schema()).into(),
        ManualCommand::Completions { shell } => {
            clap_complete::generate(*shell, &mut CommandLine::command(), "push", &mut text)
        }
        ManualCommand::Man => {
            clap_mangen::Man::new(CommandLine::command()).render(&mut text).map_err(|error| error.to_string())?
        }
    }
    print_text(&String::from_utf8_lossy(&text));
    Ok(())
}
