//! Finding and reading roles.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::keywords::{HANDLER, ROLE, TASK};
use super::reader::{Reader, load_once, render_name};
use super::{Action, Call, Keyword, Keywords, Task, Tasks};
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::inventory::load_vars;
use crate::source::{Place, expand_home};
use crate::template::Vars;
use crate::yaml::{Node, boolean};

const ENDINGS: [&str; 4] = [".yml", ".yaml", ".json", ""];

#[derive(Clone, Debug)]
pub struct Role {
    pub name: String,
    pub path: PathBuf,
    /// Another role, and not the play, brought it in.
    pub is_dependency: bool,
    /// Those of its dependencies, and then its own.
    pub defaults: Vec<Arc<Vars>>,
    pub vars: Vec<Arc<Vars>>,
}

/// One use of a role.
pub struct RoleRun {
    /// A host runs the uses that share this only once. None where duplicates are allowed.
    pub identity: Option<String>,
    pub dependencies: Tasks,
    pub tasks: Tasks,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct RoleChoice {
    pub name: String,
    pub tasks_from: Option<String>,
    pub vars_from: Option<String>,
    pub defaults_from: Option<String>,
    pub handlers_from: Option<String>,
    pub allow_duplicates: bool,
    pub is_public: bool,
    pub validates: bool,
}

impl Reader {
    /// An entry of `roles` or `dependencies`: a name, or a mapping of keywords and parameters.
    pub(super) fn listed_role(&mut self, entry: &Node, parent: &Keywords, is_public: bool) -> Result<Arc<Task>> {
        let (mut keywords, mut parameters) = if entry.as_str().is_some() {
            (parent.inside(), Vec::new())
        } else {
            parent.enter(entry, ROLE, "a role")?
        };
        parameters.retain(|(key, _)| key.as_str() != Some("role"));
        keywords.params.push(Arc::new(Vars::written(&Node::mapping(parameters, entry.place()), "")?));
        let named = ["role", "name", "src"].iter().find_map(|key| entry.get(key)).unwrap_or(entry);
        let name = match named.text("a role's name")? {
            _ if named.is_dynamic() => render_name(named, &keywords, &self.variables)?,
            name => name,
        };
        let mut task = self.role_task(
            &RoleChoice { name, is_public, validates: true, ..RoleChoice::default() },
            keywords,
            entry.place(),
        )?;
        if let Action::Role(RoleRun { identity: Some(identity), .. }) = &mut task.action {
            let written =
                entry.pairs("").into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), Some("role" | "name")));
            identity.extend(written.map(|(key, value)| format!(" {}={}", key.literal(), value.literal())));
        }
        Ok(Arc::new(task))
    }

    pub(super) fn role(&mut self, choice: &RoleChoice, parent: Keywords, place: &Place) -> Result<Arc<Task>> {
        self.role_task(choice, parent, place).map(Arc::new)
    }

    fn role_task(&mut self, choice: &RoleChoice, parent: Keywords, place: &Place) -> Result<Task> {
        let path = locate(&choice.name, &parent).map_err(|error| error.at(place))?;
        let meta = part(&path, "meta", &None)?.map(|file| load_once(&file)).transpose()?;
        let setting = |name: &str| meta.as_ref().and_then(|meta| meta.get(name));
        let mut parent = parent.inside();
        setting("collections").iter().for_each(|&collections| parent.set(Keyword::Collections, collections.clone()));

        let variables = |folder: &str, from: &Option<String>| {
            part(&path, folder, from)?.map(|file| load_vars(&file).map(Arc::new)).transpose()
        };
        let (defaults, vars) = (variables("defaults", &choice.defaults_from)?, variables("vars", &choice.vars_from)?);
        let own = Role {
            name: choice.name.clone(),
            path: path.clone(),
            is_dependency: !parent.roles.is_empty(),
            defaults: Vec::from_iter(defaults),
            vars: Vec::from_iter(vars),
        };
        let (own, entries) =
            (Arc::new(own), setting("dependencies").map_or(Ok(&[][..]), |list| list.items("`dependencies`"))?);
        let read_dependencies = |reader: &mut Reader| {
            entries
                .iter()
                .map(|entry| reader.listed_role(entry, &parent.in_role(&own), choice.is_public))
                .collect::<Result<Tasks>>()
        };
        let dependencies = self.within(&path.join("meta"), read_dependencies).map_err(|error| error.at(place))?;

        let below = || dependencies.iter().filter_map(|dependency| dependency.keywords.roles.last()).chain([&own]);
        let (defaults, vars) = (
            below().flat_map(|role| role.defaults.clone()).collect(),
            below().flat_map(|role| role.vars.clone()).collect(),
        );
        let role = Arc::new(Role { defaults, vars, ..Role::clone(&own) });
        let keywords = parent.in_role(&role);
        self.gathered.roles.extend(choice.is_public.then_some(role));
        if let Some(file) = part(&path, "handlers", &choice.handlers_from)? {
            let handlers = self.file(&file, &keywords.for_handlers(), TASK | HANDLER)?;
            self.gathered.handlers.extend(Task::leaves(&handlers));
        }
        let tasks = part(&path, "tasks", &choice.tasks_from)?
            .map(|file| self.file(&file, &keywords, TASK))
            .transpose()?
            .unwrap_or_default();
        let validation =
            if choice.validates { validation(&path, setting("argument_specs"), choice, &keywords)? } else { None };
        let repeats = choice.allow_duplicates
            || setting("allow_duplicates").and_then(|flag| boolean(&flag.literal())) == Some(true);
        let identity = (!repeats).then(|| format!("{} {:?}", path.display(), choice.tasks_from));
        let run =
            RoleRun { identity, dependencies, tasks: validation.into_iter().chain(tasks.iter().cloned()).collect() };
        Ok(Task { place: place.clone(), keywords, action: Action::Role(run) })
    }
}

/// The file or folder of one part of a role. It may be missing unless it was asked for by name.
fn part(role: &Path, folder: &str, name: &Option<String>) -> Result<Option<PathBuf>> {
    let stem = name.as_deref().unwrap_or("main");
    let takes_folder = matches!(folder, "vars" | "defaults");
    let found = ENDINGS
        .iter()
        .map(|ending| role.join(folder).join(format!("{stem}{ending}")))
        .find(|path| path.is_file() || (takes_folder && path.is_dir()));
    match (found, name) {
        (None, Some(name)) if name != "main" => {
            Err(Error::new(format!("the role in {} has no {folder}/{name}", role.display())))
        }
        (found, _) => Ok(found),
    }
}

/// The task that checks the role's variables against its `argument_specs`.
fn validation(
    role: &Path,
    in_meta: Option<&Node>,
    choice: &RoleChoice,
    keywords: &Keywords,
) -> Result<Option<Arc<Task>>> {
    let own_file =
        part(role, "meta", &Some("argument_specs".into())).ok().flatten().map(|file| load_once(&file)).transpose()?;
    let specs = own_file.as_ref().and_then(|file| file.get("argument_specs")).or(in_meta);
    let entry_point = choice.tasks_from.as_deref().unwrap_or("main");
    let Some(options) = specs.and_then(|specs| specs.get(entry_point)?.get("options")) else { return Ok(None) };
    let (place, mut keywords) = (options.place(), keywords.inside());
    keywords.set(Keyword::Name, Node::scalar(format!("Validating arguments against arg spec '{entry_point}'"), place));
    keywords.set(Keyword::Tags, Node::scalar("always", place));
    let call =
        Call::implied("validate_argument_spec", [("argument_spec", Node::scalar(options.literal(), place))], place);
    Ok(Some(Arc::new(Task { place: place.clone(), keywords, action: Action::Call(call) })))
}

/// Where installed collections keep the one with this name, such as `community.general`.
pub(super) fn collection_folders(collection: &str, playbook_folder: &Path) -> Vec<PathBuf> {
    let roots = configured(config::COLLECTIONS_PATH, &["~/.ansible/collections", "/usr/share/ansible/collections"]);
    let inside = |root: PathBuf| {
        if root.ends_with("ansible_collections") { root } else { root.join("ansible_collections") }
            .join(collection.replace('.', "/"))
    };
    [playbook_folder.join("collections")].into_iter().chain(roots).map(inside).collect()
}

fn configured(key: config::Key, defaults: &[&str]) -> Vec<PathBuf> {
    let paths = Config::current().paths(key, ':');
    if paths.is_empty() { defaults.iter().map(|path| expand_home(Path::new(path))).collect() } else { paths }
}

fn locate(name: &str, keywords: &Keywords) -> Result<PathBuf> {
    let playbook = keywords.search.last().cloned().unwrap_or_default();
    let qualified =
        name.rsplit_once('.').filter(|(collection, _)| collection.matches('.').count() == 1 && !name.contains('/'));
    let listed = keywords.each(Keyword::Collections).filter_map(Node::as_str).map(|collection| (collection, name));
    let in_collections = qualified.into_iter().chain(listed).flat_map(|(collection, role)| {
        collection_folders(collection, &playbook).into_iter().map(move |folder| folder.join("roles").join(role))
    });
    let installed =
        configured(config::ROLES_PATH, &["~/.ansible/roles", "/usr/share/ansible/roles", "/etc/ansible/roles"]);
    let beside = keywords.roles.last().and_then(|role| role.path.parent()).map(Path::to_owned);
    let folders: Vec<_> = [playbook.join("roles")]
        .into_iter()
        .chain(installed)
        .chain(beside)
        .chain([playbook.clone(), PathBuf::new()])
        .collect();
    let mut candidates = in_collections.chain(folders.iter().map(|folder| folder.join(expand_home(Path::new(name)))));
    let found = candidates.find(|path| path.is_dir()).and_then(|path| std::path::absolute(path).ok());
    found.ok_or_else(|| {
        let tried: Vec<_> =
            folders.iter().map(|folder| folder.display().to_string()).filter(|folder| !folder.is_empty()).collect();
        let known = std::fs::read_dir(&folders[0])
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        Error::new(format!("there is no role `{name}`"))
            .hint(format!("looked in {}", tried.join(", ")))
            .nearest(name, known)
    })
}
