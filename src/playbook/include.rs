//! Imports and includes of tasks and roles.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::keywords::{BLOCK, HANDLER, TASK};
use super::reader::Reader;
use super::role::RoleChoice;
use super::{Action, Block, Call, Gathered, Keyword, Keywords, Tasks};
use crate::error::Result;
use crate::template::{Scope, Surroundings};
use crate::yaml::Node;

const FOR_TASKS: &[&str] = &["file", "apply"];
const FOR_ROLES: &[&str] = &[
    "name",
    "role",
    "apply",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "allow_duplicates",
    "public",
    "rolespec_validate",
];

pub struct Include {
    pub call: Call,
    /// An import hands its keywords, `when` among them, to each task. An include is itself the one task that has them.
    pub is_import: bool,
    is_role: bool,
    is_handler: bool,
    /// What the included tasks inherit.
    inherited: Keywords,
    loaded: Mutex<HashMap<Target, Arc<Included>>>,
}

/// What an include names, once it is rendered.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    File(PathBuf),
    Role(RoleChoice),
}

pub struct Included {
    pub tasks: Tasks,
    pub gathered: Gathered,
}

impl Include {
    pub(super) fn recognize(
        call: &Call,
        parent: &Keywords,
        own: &Keywords,
        is_handler: bool,
    ) -> Result<Option<Include>> {
        let (is_role, is_import) =
            match call.module.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.") {
                "import_tasks" => (false, true),
                "include_tasks" => (false, false),
                // It used to be either, and handed on its keywords both ways.
                "include" => (false, !own.has_loop()),
                "import_role" => (true, true),
                "include_role" => (true, false),
                _ => return Ok(None),
            };
        if is_import && own.has_loop() {
            return Err(
                crate::error::Error::new("an import cannot have a loop").hint("use include_tasks or include_role")
            );
        }
        let is_bare = call.module.ends_with("include");
        let mut inherited = own.inside();
        if !is_import {
            inherited.params.extend(own.vars[parent.vars.len()..].iter().cloned());
        }
        if !is_import && !is_bare {
            inherited.adopt(parent, &[Keyword::When, Keyword::Tags, Keyword::IgnoreErrors, Keyword::Timeout]);
        }
        let known = if is_role { FOR_ROLES } else { FOR_TASKS };
        for arguments in &call.arguments {
            for (key, value) in arguments.pairs("the arguments of an include")? {
                match key.text("a name")?.as_str() {
                    "apply" => inherited = inherited.enter_strictly(value, BLOCK, "`apply`")?,
                    name if known.contains(&name) => {}
                    _ if is_bare => inherited.params.push(Arc::new(crate::template::Vars::written(
                        &Node::mapping([(key.clone(), value.clone())], key.place()),
                        "",
                    )?)),
                    name => {
                        return Err(key
                            .error(format!("`{name}` is not a parameter of `{}`", call.module))
                            .nearest(name, known));
                    }
                }
            }
        }
        Ok(Some(Include { call: call.clone(), is_import, is_role, is_handler, inherited, loaded: Mutex::default() }))
    }

    /// The node that names the file or the role.
    pub fn named(&self) -> Result<&Node> {
        let found = ["file", "name", "role"].iter().find_map(|name| self.call.argument(name));
        found
            .map(|(_, value)| value)
            .ok_or_else(|| crate::error::Error::new("this names nothing to include").at(&self.call.place))
    }

    pub fn is_fixed(&self) -> bool {
        !self
            .call
            .arguments
            .iter()
            .flat_map(|arguments| arguments.pairs("").into_iter().flatten())
            .any(|(key, value)| value.is_dynamic() && key.as_str() != Some("apply"))
    }

    /// For an include that [`Include::is_fixed`].
    pub fn fixed_target(&self) -> Result<Target> {
        self.target(&Scope::new(
            Vec::new(),
            Surroundings { search: self.inherited.search.clone(), ..Surroundings::default() },
        ))
    }

    pub fn target(&self, scope: &Scope) -> Result<Target> {
        let named = self.named()?;
        let name = scope.render(named)?.to_string();
        if !self.is_role {
            let beside = named.place().folder().join(name.trim());
            let folder = if self.is_handler { "handlers" } else { "tasks" };
            let path = if beside.is_file() { Ok(beside) } else { scope.find_file(folder, Path::new(name.trim())) };
            return path.map(Target::File).map_err(|error| error.at(named.place()));
        }
        let argument = |name: &str| self.call.argument(name).map(|(_, value)| value);
        let text = |name: &str| {
            Ok::<_, crate::error::Error>(
                argument(name).map(|node| scope.setting(node)).transpose()?.flatten().map(|value| value.to_string()),
            )
        };
        let flag = |name: &str| argument(name).map_or(Ok(None), |node| scope.flag(node));
        Ok(Target::Role(RoleChoice {
            name,
            tasks_from: text("tasks_from")?,
            vars_from: text("vars_from")?,
            defaults_from: text("defaults_from")?,
            handlers_from: text("handlers_from")?,
            allow_duplicates: flag("allow_duplicates")?.unwrap_or(true),
            is_public: flag("public")?.unwrap_or(self.is_import),
            validates: flag("rolespec_validate")?.unwrap_or(true),
        }))
    }

    /// Reads the target once for all hosts.
    pub fn load(&self, target: &Target) -> Result<Arc<Included>> {
        let mut loaded = self.loaded.lock();
        if let Some(known) = loaded.get(target) {
            return Ok(known.clone());
        }
        let mut reader = Reader::default();
        let tasks = self.read(&mut reader, target)?;
        Ok(loaded.entry(target.clone()).or_insert(Arc::new(Included { tasks, gathered: reader.gathered })).clone())
    }

    fn read(&self, reader: &mut Reader, target: &Target) -> Result<Tasks> {
        let tasks = match target {
            Target::File(path) => {
                reader.file(path, &self.inherited, if self.is_handler { TASK | HANDLER } else { TASK })
            }
            Target::Role(choice) => {
                reader.role(choice, self.inherited.clone(), &self.call.place).map(|role| [role].into())
            }
        };
        tasks.map_err(|error| error.at(&self.call.place))
    }
}

impl Reader {
    /// An import whose name has variables in it is read when it is reached, like an include.
    pub(super) fn import_if_fixed(&mut self, include: Include) -> Result<Action> {
        if !include.is_import || !include.is_fixed() {
            return Ok(Action::Include(include));
        }
        Ok(Action::Block(Block { body: include.read(self, &include.fixed_target()?)?, ..Block::default() }))
    }
}
