//! Stacks up the variables of a host and a task in Ansible's order of precedence.

use std::path::Path;
use std::sync::Arc;

use super::learned::{FactsLayer, Learned};
use super::magic::Magic;
use super::stage::Stage;
use crate::config::{self, Config};
use crate::error::{Error, Kind, Result};
use crate::playbook::{Action, Keyword, Keywords, Role, Task, load_once};
use crate::template::value::one_or_many;
use crate::template::{Layer, Scope, Surroundings, Vars};

/// A host with its inventory variables.
#[derive(Clone)]
pub struct Standing {
    pub name: Arc<str>,
    pub layers: Arc<[Arc<Vars>]>,
}

/// All that decides which variables a task sees, apart from the task itself. Cloning is cheap.
#[derive(Clone)]
pub struct Viewpoint {
    pub stage: Arc<Stage>,
    /// None for a play's own keywords, before there is a host.
    pub host: Option<Standing>,
    pub learned: Learned,
    /// The play's `vars_files`, whose names may depend on the host.
    pub files: Arc<[Arc<Vars>]>,
    /// The loop variables of the enclosing includes.
    pub bindings: Vec<Arc<Vars>>,
    /// The roles that were included with `public`.
    pub exported: Vec<Arc<Role>>,
    /// The other hosts have got this far, so their variables may be read.
    pub in_step: bool,
    pub preview: bool,
}

fn erased<'a>(layers: impl IntoIterator<Item = &'a Arc<Vars>>) -> impl Iterator<Item = Arc<dyn Layer>> {
    layers.into_iter().filter(|vars| !vars.0.is_empty()).map(|vars| vars.clone() as Arc<dyn Layer>)
}

impl Viewpoint {
    pub fn of_play(stage: &Arc<Stage>) -> Viewpoint {
        let (learned, files, bindings, exported) = Default::default();
        Viewpoint {
            stage: stage.clone(),
            host: None,
            learned,
            files,
            bindings,
            exported,
            in_step: false,
            preview: false,
        }
    }

    /// Another host, as far as its tasks are final, in the same place of the same play.
    pub fn of_host(&self, name: &str) -> Result<Viewpoint> {
        let host = self.stage.standing(name)?;
        let learned = self.stage.fleet.member(&host.name).learned.lock().clone();
        Ok(Viewpoint { host: Some(host), learned, ..self.clone() })
    }

    pub fn name(&self) -> Arc<str> {
        self.host.as_ref().map(|host| host.name.clone()).unwrap_or_default()
    }

    pub fn scope(&self, task: &Task) -> Scope {
        let module = if let Action::Call(call) = &task.action { call.module.as_str() } else { "" };
        let folders = [("template", "templates"), ("vars", "vars")];
        self.stack(
            &task.keywords,
            folders.iter().find(|(word, _)| module.contains(word)).map_or("files", |found| found.1),
        )
    }

    pub fn play_scope(&self) -> Scope {
        self.stack(&self.stage.play.keywords, "files")
    }

    /// What the route falls back on, so that conditions, loops and includes can read it before there is a route.
    fn connection_defaults(&self, keywords: &Keywords) -> Vars {
        let (mut vars, name) = (Vars::default(), "ansible_connection");
        match (keywords.get(crate::playbook::Keyword::Connection), self.stage.fleet.options.connection.get(name)) {
            (Some(written), _) if written.is_dynamic() => {}
            (Some(written), _) => vars.set(name, written.literal()),
            (None, flag) => vars.set(name, flag.cloned().unwrap_or("ssh".into())),
        }
        self.host.iter().for_each(|host| vars.set("ansible_host", &host.name));
        vars
    }

    fn stack(&self, keywords: &Keywords, folder: &'static str) -> Scope {
        let play = &self.stage.play;
        let roles = || self.exported.iter().chain(&keywords.roles);
        let lowest = [&Arc::new(self.connection_defaults(keywords)), &self.stage.role_defaults];
        let mut layers: Vec<_> = erased(lowest.into_iter().chain(roles().flat_map(|role| &role.defaults))).collect();
        layers.extend(self.host_layers(true));
        layers.extend(erased(
            play.vars.iter().chain([&self.stage.answers]).chain(self.files.iter()).chain([&self.stage.role_vars]),
        ));
        layers.extend(erased(roles().flat_map(|role| &role.vars).chain(&keywords.vars)));
        layers.push(Arc::new(self.learned.clone()));
        layers
            .extend(erased(keywords.params.iter().chain([&self.stage.fleet.options.extra_vars]).chain(&self.bindings)));
        layers.push(Arc::new(Magic {
            view: self.clone(),
            roles: keywords.roles.clone(),
            search: keywords.search.clone(),
            in_play: true,
        }));
        Scope::new(layers, self.surroundings(keywords, folder))
    }

    /// What `hostvars` has for this host: nothing of the play or the task.
    pub fn host_scope(&self, is_own: bool) -> Scope {
        let keywords = &self.stage.play.keywords;
        let mut layers: Vec<_> = self.host_layers(is_own).collect();
        layers.push(Arc::new(self.learned.clone()));
        layers.push(self.stage.fleet.options.extra_vars.clone());
        layers.push(Arc::new(Magic {
            view: self.clone(),
            roles: Vec::new(),
            search: keywords.search.clone(),
            in_play: false,
        }));
        Scope::new(layers, self.surroundings(keywords, "files"))
    }

    fn host_layers(&self, is_own: bool) -> impl Iterator<Item = Arc<dyn Layer>> {
        let facts = self.host.as_ref().map(|host| {
            FactsLayer::new(&self.learned, self.stage.fleet.member(&host.name), is_own, self.stage.injects_facts)
        });
        erased(self.host.iter().flat_map(|host| host.layers.iter())).chain(facts.map(|facts| Arc::new(facts) as _))
    }

    fn surroundings(&self, keywords: &Keywords, folder: &'static str) -> Surroundings {
        let fleet = self.stage.fleet.clone();
        let hosts = move |pattern: &str| {
            let inventory = fleet.inventory();
            Ok(inventory.select(pattern)?.hosts.iter().map(|&host| inventory.host_name(host).into()).collect())
        };
        Surroundings { search: keywords.search.clone(), preview: self.preview, folder, hosts: Some(Arc::new(hosts)) }
    }

    /// Reads `vars_files`. A name with an undefined variable in it is passed over, as it may need facts that are yet to come.
    pub fn load_files(&mut self) -> Result<()> {
        let play = self.stage.play.clone();
        self.files = Arc::default();
        for entry in play.keywords.each(Keyword::VarsFiles) {
            let scope = self.play_scope();
            let names = match scope.render(entry) {
                Err(error) if error.kind == Kind::Undefined => continue,
                other => one_or_many(&other?),
            };
            let mut paths = names.iter().map(|name| scope.find_file("vars", Path::new(&name.to_string())));
            let missing = || paths.clone().find_map(Result::err).unwrap_or_else(|| Error::new("this names no file"));
            let missing = missing().at(entry.place());
            let vars = Vars::written(&load_once(&paths.find_map(Result::ok).ok_or(missing)?)?, "a variables file")?;
            self.files = self.files.iter().cloned().chain([Arc::new(vars)]).collect();
        }
        Ok(())
    }
}

/// A setting that would change what variables mean must not be passed over.
pub fn check_settings() -> Result<()> {
    match Config::current().text(config::HASH_BEHAVIOUR).as_deref() {
        None | Some("replace") => Ok(()),
        Some(_) => Err(Config::current()
            .complain(config::HASH_BEHAVIOUR, "can only be replace")
            .hint("merge mappings with the `combine` filter")),
    }
}
