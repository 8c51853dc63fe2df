//! Reads lists of tasks, following imports.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::keywords::{BLOCK, HANDLER, Level};
use super::{Action, Block, Call, Include, Keyword, Keywords, Meta, Role, Task, Tasks};
use crate::bail;
use crate::error::Result;
use crate::template::{Scope, Surroundings, Vars};
use crate::yaml::{self, Node};

/// Imports that each import the next one twice would otherwise never end.
const MAX_TASKS: usize = 200_000;

/// A file of the project, parsed once however many hosts and includes use it. A file that has changed is read again.
pub fn load_once(path: &Path) -> Result<Node> {
    type Files = HashMap<(PathBuf, Option<std::time::SystemTime>), Node>;
    static FILES: LazyLock<Mutex<Files>> = LazyLock::new(Mutex::default);
    let key = (path.to_owned(), path.metadata().and_then(|metadata| metadata.modified()).ok());
    let mut files = FILES.lock();
    match files.get(&key) {
        Some(known) => Ok(known.clone()),
        None => Ok(files.entry(key).or_insert(yaml::load(path)?).clone()),
    }
}

/// What roles add to the play that they are in.
#[derive(Default)]
pub struct Gathered {
    pub handlers: Vec<Arc<Task>>,
    /// Those whose variables the whole play sees.
    pub roles: Vec<Arc<Role>>,
}

#[derive(Default)]
pub(super) struct Reader {
    pub gathered: Gathered,
    /// The files and roles that are being read, outermost first.
    pub open: Vec<PathBuf>,
    /// Those that the name of a listed role may use, lowest first.
    pub variables: Vec<Arc<Vars>>,
    count: usize,
}

/// Renders the name of a playbook or a role, before there is a host.
pub(super) fn render_name<'a>(
    name: &Node,
    keywords: &Keywords,
    variables: impl IntoIterator<Item = &'a Arc<Vars>>,
) -> Result<String> {
    let mut known = Vars::default();
    keywords.search.last().iter().for_each(|folder| known.set("playbook_dir", folder.to_string_lossy()));
    let layers = variables.into_iter().cloned().chain([Arc::new(known)]).map(|vars| vars as _);
    Ok(Scope::new(layers.collect(), Surroundings::default()).render(name)?.to_string())
}

impl Reader {
    /// The tasks under one of the parent's keywords.
    pub fn section(&mut self, parent: &Keywords, section: Keyword, level: Level) -> Result<Tasks> {
        parent
            .get(section)
            .map_or(Ok(Tasks::default()), |list| self.list(list, &format!("`{}`", section.name()), parent, level))
    }

    pub fn file(&mut self, path: &Path, parent: &Keywords, level: Level) -> Result<Tasks> {
        let tree = load_once(path)?;
        let mut parent = parent.clone();
        parent.search_beside(path);
        self.within(path, |reader| reader.list(&tree, "a file of tasks", &parent, level))
    }

    pub fn within<T>(&mut self, path: &Path, read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        if self.open.contains(&path) {
            bail!("{} imports itself, directly or through others", path.display());
        }
        self.open.push(path);
        let result = read(self);
        self.open.pop();
        result
    }

    fn list(&mut self, list: &Node, what: &str, parent: &Keywords, level: Level) -> Result<Tasks> {
        let mut tasks = Vec::new();
        for node in list.items(what)?.iter().filter(|node| !node.is_null()) {
            let task = self.task(node, parent, level);
            self.count += 1;
            if self.count > MAX_TASKS {
                return Err(node.error(format!("this play has more than {MAX_TASKS} tasks")));
            }
            let (keywords, action) = task.unwrap_or_else(|error| {
                let keywords = parent.enter(node, level, "").map_or_else(|_| parent.clone(), |(keywords, _)| keywords);
                (keywords, Action::Broken(error.at(node.place())))
            });
            tasks.push(Arc::new(Task { place: node.place().clone(), keywords, action }));
        }
        Ok(tasks.into())
    }

    fn task(&mut self, node: &Node, parent: &Keywords, level: Level) -> Result<(Keywords, Action)> {
        if node.get("block").is_some() {
            let keywords = parent.enter_strictly(node, BLOCK, "a block")?;
            let [body, rescue, always] =
                [Keyword::Block, Keyword::Rescue, Keyword::Always].map(|part| self.section(&keywords, part, level));
            return Ok((keywords, Action::Block(Block { body: body?, rescue: rescue?, always: always? })));
        }
        let (mut keywords, mut others) = parent.enter(node, level, "a task")?;
        for (key, terms) in others.extract_if(.., |(key, _)| key.as_str().is_some_and(|key| key.starts_with("with_"))) {
            if keywords.has_loop() {
                return Err(key.error("a task can have only one loop"));
            }
            if terms.is_null() {
                return Err(key.error("this loop has no items"));
            }
            keywords.with = Some((key.text("")?["with_".len()..].into(), terms));
        }
        if let Some(local) = keywords.get(Keyword::LocalAction) {
            keywords.set(Keyword::DelegateTo, Node::scalar("localhost", local.place()));
        }
        let named =
            keywords.get(Keyword::Action).or(keywords.get(Keyword::LocalAction)).map(Call::split_action).transpose()?;
        let (module, written) = only_module(node, named.into_iter().chain(others).collect(), level)?;
        if module.as_str().is_some_and(|name| matches!(name, "meta" | "ansible.builtin.meta" | "ansible.legacy.meta")) {
            return Ok((keywords, Action::Meta(Meta::read(&written)?)));
        }
        let call = Call::read(&module, &written, keywords.get(Keyword::Args))?;
        let action = match Include::recognize(&call, parent, &keywords, level & HANDLER != 0)? {
            Some(include) => self.import_if_fixed(include)?,
            None => Action::Call(call),
        };
        Ok((keywords, action))
    }
}

fn only_module(task: &Node, mut candidates: Vec<(Node, Node)>, level: Level) -> Result<(Node, Node)> {
    let complain = |(key, _): &(Node, Node)| {
        let name = key.literal().to_string();
        key.error(format!("`{name}` is not a keyword of a task, and a task has only one module"))
            .nearest(&name, Keyword::names_at(level))
    };
    match &candidates[..] {
        [] => Err(task.error("this task names no module")),
        [_] => Ok(candidates.remove(0)),
        [first, second, ..] => {
            Err(Some(complain(first)).filter(|error| error.hint.is_some()).unwrap_or_else(|| complain(second)))
        }
    }
}
