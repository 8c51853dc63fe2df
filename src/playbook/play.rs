//! Reads a playbook into plays.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::keywords::{HANDLER, IMPORT, PLAY, TASK};
use super::reader::{Reader, render_name};
use super::role::collection_folders;
use super::{Action, Call, Gathered, Keyword, Keywords, Meta, Task, Tasks};
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::source::Place;
use crate::template::Vars;
use crate::timing::Stopwatch;
use crate::yaml::{self, Node};

pub struct Play {
    pub place: Place,
    /// The playbook's folder, in full.
    pub folder: PathBuf,
    pub hosts: Node,
    pub keywords: Keywords,
    pub vars: Vec<Arc<Vars>>,
    /// All sections in order, from the gathering of facts to the last flush of handlers.
    pub tasks: Tasks,
    pub gathered: Gathered,
}

impl Play {
    /// Whether a task is one that the user did not write, such as the gathering of facts.
    pub fn implies(&self, task: &Task) -> bool {
        task.place.bytes == self.place.bytes && Arc::ptr_eq(&task.place.source, &self.place.source)
    }
}

/// `extra_vars` may be used in the names of imported playbooks and of roles.
pub fn load(path: &Path, extra_vars: &Arc<Vars>) -> Result<Vec<Arc<Play>>> {
    let _stopwatch = Stopwatch::phase("reading playbooks");
    read_playbook(&mut Reader::default(), &locate(path, Path::new(".")), &Keywords::default(), extra_vars)
}

/// A playbook may also be named like `namespace.collection.site`.
fn locate(name: &Path, folder: &Path) -> PathBuf {
    let in_collection = name.to_str().and_then(|name| name.rsplit_once('.')).and_then(|(collection, name)| {
        let files = |folder: PathBuf| ["yml", "yaml"].map(|ending| folder.join(format!("playbooks/{name}.{ending}")));
        collection_folders(collection, folder).into_iter().flat_map(files).find(|path| path.is_file())
    });
    in_collection.unwrap_or_else(|| if folder == Path::new(".") { name.into() } else { folder.join(name) })
}

fn read_playbook(
    imports: &mut Reader,
    path: &Path,
    outer: &Keywords,
    extra_vars: &Arc<Vars>,
) -> Result<Vec<Arc<Play>>> {
    let tree = yaml::load(path)?;
    let full = path
        .parent()
        .map(|folder| folder.join(".").canonicalize())
        .transpose()
        .map_err(|error| Error::unreadable(path, error))?;
    let mut outer = outer.clone();
    outer.search = [full.unwrap_or_default()].into();
    let entries = tree.items("a playbook").map_err(|error| error.hint("start each play with `- hosts:`"))?;
    if entries.is_empty() {
        return Err(tree.error("this playbook has no plays"));
    }
    let mut plays = Vec::new();
    for entry in entries {
        let Some((key, name)) =
            ["import_playbook", "ansible.builtin.import_playbook", "include"].iter().find_map(|key| entry.entry(key))
        else {
            plays.push(Arc::new(read_play(entry, &outer, extra_vars)?));
            continue;
        };
        let rest = Node::mapping(
            entry.pairs("")?.filter(|(other, _)| other.literal() != key.literal()).cloned(),
            entry.place(),
        );
        let keywords = outer.enter_strictly(&rest, IMPORT, "`import_playbook`")?;
        let name_text = render_name(name, &keywords, keywords.vars.iter().chain([extra_vars]))?;
        let imported = locate(Path::new(name_text.trim()), name.place().folder());
        plays.extend(
            imports
                .within(path, |imports| read_playbook(imports, &imported, &keywords, extra_vars))
                .map_err(|error| error.at(name.place()))?,
        );
    }
    Ok(plays)
}

fn read_play(node: &Node, outer: &Keywords, extra_vars: &Arc<Vars>) -> Result<Play> {
    let mut keywords = outer.enter_strictly(node, PLAY, "a play").map_err(|error| match node.get("hosts") {
        None if error.hint.is_none() => error.hint("start each play with `- hosts:`, and put its tasks under `tasks:`"),
        _ => error,
    })?;
    let hosts = keywords.get(Keyword::Hosts).ok_or_else(|| node.error("this play has no `hosts`"))?.clone();
    // The variables given to an import win over the play's own.
    let mut vars = std::mem::take(&mut keywords.vars);
    vars.rotate_left(outer.vars.len());
    let place = node.place();
    let end = || {
        Arc::new(Task {
            place: place.clone(),
            keywords: keywords.for_handlers(),
            action: Action::Meta(Meta::EndOfSection),
        })
    };
    let is_public = Config::current().flag(config::PRIVATE_ROLE_VARS)? != Some(true);

    let mut reader = Reader::default();
    reader.variables = vars.iter().chain([extra_vars]).cloned().collect();
    let mut tasks = Vec::from_iter(gathering(&keywords, place));
    tasks.extend(reader.section(&keywords, Keyword::PreTasks, TASK)?.iter().cloned().chain([end()]));
    for entry in keywords.get(Keyword::Roles).map_or(Ok(&[][..]), |roles| roles.items("`roles`"))? {
        tasks.push(reader.listed_role(entry, &keywords, is_public)?);
    }
    for section in [Keyword::Tasks, Keyword::PostTasks] {
        tasks.extend(reader.section(&keywords, section, TASK)?.iter().cloned().chain([end()]));
    }
    let mut of_handlers = keywords.for_handlers();
    of_handlers.adopt(&keywords, &[Keyword::Handlers]);
    let handlers = reader.section(&of_handlers, Keyword::Handlers, TASK | HANDLER)?;
    reader.gathered.handlers.extend(Task::leaves(&handlers));
    Ok(Play {
        place: place.clone(),
        folder: outer.search[0].clone(),
        hosts,
        keywords,
        vars,
        tasks: tasks.into(),
        gathered: reader.gathered,
    })
}

fn gathering(play: &Keywords, place: &Place) -> Option<Arc<Task>> {
    let policy = Config::current().text(config::GATHERING).unwrap_or_default();
    let mut keywords = play.inside();
    match play.get(Keyword::GatherFacts) {
        Some(wanted) if wanted.is_dynamic() => keywords.set(Keyword::When, wanted.clone()),
        Some(wanted) if yaml::boolean(&wanted.literal()) == Some(false) => return None,
        None if policy == "explicit" => return None,
        _ if policy == "smart" => {
            keywords.set(Keyword::When, Node::scalar("ansible_facts.module_setup is not defined", place))
        }
        _ => {}
    }
    keywords.set(Keyword::Name, Node::scalar("Gathering Facts", place));
    if play.get(Keyword::Tags).is_none() {
        keywords.set(Keyword::Tags, Node::scalar("always", place));
    }
    let passed_on = [Keyword::GatherSubset, Keyword::GatherTimeout, Keyword::FactPath];
    let arguments = passed_on.iter().filter_map(|&keyword| Some((keyword.name(), play.get(keyword)?.clone())));
    Some(Arc::new(Task {
        place: place.clone(),
        keywords,
        action: Action::Call(Call::implied("setup", arguments, place)),
    }))
}
