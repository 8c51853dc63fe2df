//! Finds what a project asks for and push lacks, before anything is changed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::playbook::{Action, Call, Include, Keyword, Keywords, Meta, Play, Role, Tags, Target, Task, load_once};
use crate::resource::parameters::Shape;
use crate::resource::{self, Definition};
use crate::source::{Place, Source};
use crate::template::needs::{faults_in, faults_in_file, lookup_exists};
use crate::template::pattern::Pattern;
use crate::template::{Scope, Surroundings, Var, Vars};
use crate::yaml::Node;

pub(super) fn module_of(call: &Call) -> Result<&'static Definition> {
    module_named(&call.module, &call.place)
}

fn module_named(name: &str, place: &Place) -> Result<&'static Definition> {
    resource::find(name).ok_or_else(|| {
        let names = resource::definitions().flat_map(|module| module.short_names().chain(module.names.iter().copied()));
        Error::new(format!("push has no module `{name}`")).at(place).nearest(name, names)
    })
}

/// The faults of tasks that are sure to be reached. One behind a condition fails only if it is.
pub fn check_play(play: &Play, tags: &Tags) -> Vec<Error> {
    let mut survey = Survey { tags: Some(tags), ..Survey::default() };
    survey.tasks(&play.tasks);
    survey.finish()
}

/// Every fault of every task, variable and template that the plays could use.
pub fn check_syntax(plays: &[Arc<Play>]) -> Vec<Error> {
    let mut survey = Survey::default();
    for play in plays {
        play.vars.iter().for_each(|vars| survey.vars(vars));
        for name in play.keywords.each(Keyword::VarsFiles).flat_map(Node::one_or_many) {
            candidates(name, &[play.folder.clone(), play.folder.join("vars")])
                .iter()
                .for_each(|path| survey.vars_file(path));
        }
        for folder in ["group_vars", "host_vars"] {
            files_under(&play.folder.join(folder)).iter().for_each(|path| survey.vars_file(path));
        }
        survey.tasks(&play.tasks);
        survey.tasks(&play.gathered.handlers);
    }
    survey.finish()
}

#[derive(Default)]
struct Survey<'a> {
    /// Given where only what is sure to be reached counts.
    tags: Option<&'a Tags>,
    /// The play may have ended before here.
    may_have_ended: bool,
    seen: HashSet<PathBuf>,
    faults: Vec<Error>,
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    matching(&format!("{}/**/*", glob::Pattern::escape(&folder.to_string_lossy())))
}

fn matching(pattern: &str) -> Vec<PathBuf> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    glob::glob_with(pattern, options).into_iter().flatten().flatten().filter(|path| path.is_file()).collect()
}

/// The files that a name could stand for, whatever the variables in it are.
fn candidates(name: &Node, folders: &[PathBuf]) -> Vec<PathBuf> {
    let text = glob::Pattern::escape(&name.literal().to_string());
    let wild = Pattern::new(r"(?s)(\{\{.*?\}\})+")
        .and_then(|tags| tags.replace(&text, "*", 0))
        .map(|(wild, _)| wild)
        .unwrap_or_default();
    folders
        .iter()
        .flat_map(|folder| {
            matching(&Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(&wild).to_string_lossy())
        })
        .collect()
}

impl Survey<'_> {
    fn finish(mut self) -> Vec<Error> {
        let mut said = HashSet::new();
        self.faults.retain(|fault| said.insert(fault.to_string()));
        self.faults
    }

    fn is_sure(&self, task: &Task, tags: &Tags) -> bool {
        let keywords = &task.keywords;
        let loops = keywords.with.as_ref().map(|(_, terms)| terms).or(keywords.get(Keyword::Loop));
        !self.may_have_ended
            && keywords.get(Keyword::When).is_none()
            && keywords.get(Keyword::IgnoreErrors).is_none()
            && loops.is_none_or(|items| {
                items.items("").is_ok_and(|items| !items.is_empty() && !items.iter().all(Node::is_dynamic))
            })
            && tags.select(&keywords.tags(|| Scope::new(Vec::new(), Surroundings::default())))
    }

    fn tasks(&mut self, tasks: &[Arc<Task>]) {
        for task in tasks {
            match &task.action {
                Action::Block(block) if self.tags.is_some() => {
                    [&block.body, &block.always].into_iter().for_each(|part| self.tasks(part))
                }
                Action::Block(_) | Action::Role(_) => task.parts().into_iter().for_each(|part| self.tasks(part)),
                Action::Meta(Meta::EndBatch | Meta::EndHost | Meta::EndPlay | Meta::EndRole) => {
                    self.may_have_ended = true
                }
                _ if self.tags.is_some_and(|tags| !self.is_sure(task, tags)) => {}
                Action::Call(call) => self.call(task, call),
                Action::Include(include) => self.include(task, include),
                Action::Broken(error) => self.faults.push(error.clone()),
                Action::Meta(_) => {}
            }
            if self.tags.is_none() {
                self.keywords(task);
            }
        }
    }

    /// A template that chooses may never use the filter that it names, so a run refuses only those that do not.
    fn templates(&mut self, node: &Node, bare: bool) {
        if self.tags.is_none()
            || (node.is_dynamic()
                && !["if ", " or ", " and "].iter().any(|word| node.literal().to_string().contains(word)))
        {
            self.faults.extend(faults_in(node, bare));
        }
    }

    fn keywords(&mut self, task: &Task) {
        let (keywords, conditions) =
            (&task.keywords, [Keyword::When, Keyword::ChangedWhen, Keyword::FailedWhen, Keyword::Until]);
        let holds_tasks = |keyword| {
            matches!(
                keyword,
                Keyword::Block | Keyword::Rescue | Keyword::Always | Keyword::Action | Keyword::LocalAction
            )
        };
        keywords
            .given()
            .filter(|(keyword, _)| !holds_tasks(*keyword))
            .for_each(|(keyword, node)| self.templates(node, conditions.contains(&keyword)));
        keywords.vars.iter().chain(&keywords.params).for_each(|vars| self.vars(vars));
        keywords.roles.iter().for_each(|role| self.role_files(role));
    }

    fn vars(&mut self, vars: &Vars) {
        for var in vars.0.values() {
            if let Var::Written(node) = var {
                self.templates(node, false);
            }
        }
    }

    fn vars_file(&mut self, path: &Path) {
        let is_vars =
            path.extension().is_none_or(|ending| ["yml", "yaml", "json"].iter().any(|known| ending == *known));
        let is_sealed = || Source::bytes_of(path).is_ok_and(|bytes| crate::vault::is_sealed(&bytes));
        if is_vars && self.seen.insert(path.into()) && !is_sealed() {
            self.faults.extend(load_once(path).map_or_else(|error| vec![error], |tree| faults_in(&tree, false)));
        }
    }

    fn role_files(&mut self, role: &Role) {
        if self.seen.insert(role.path.clone()) {
            ["defaults", "vars"]
                .iter()
                .flat_map(|folder| files_under(&role.path.join(folder)))
                .for_each(|path| self.vars_file(&path));
        }
    }

    /// Defaults for a collection's modules do no harm until one is called, but a misspelt name would lose them.
    fn module_defaults(&mut self, keywords: &Keywords) {
        for (key, _) in keywords.each(Keyword::ModuleDefaults).flat_map(|node| node.pairs("").into_iter().flatten()) {
            let is_ours = |name: &&str| name.starts_with("ansible.builtin.") || !name.contains(['.', '/']);
            self.faults.extend(key.as_str().filter(is_ours).and_then(|name| module_named(name, key.place()).err()));
        }
    }

    fn call(&mut self, task: &Task, call: &Call) {
        self.module_defaults(&task.keywords);
        if let Some((lookup, terms)) = &task.keywords.with {
            self.faults.extend(lookup_exists(lookup).err().map(|error| error.at(terms.place())));
            self.templates(terms, false);
        }
        let schema = match &call.template {
            Some(_) => None,
            None => module_of(call).map(|module| (module.schema)()).map_err(|error| self.faults.push(error)).ok(),
        };
        for (key, value) in call.arguments.iter().flat_map(|arguments| arguments.pairs("").into_iter().flatten()) {
            let name = key.literal().to_string();
            let unknown = schema.filter(|_| !key.is_dynamic()).and_then(|schema| schema.check_name(&name).err());
            self.faults.extend(unknown.map(|error| error.within(&call.module).at(key.place())));
            self.templates(
                value,
                schema
                    .and_then(|schema| schema.spec(&name))
                    .is_some_and(|spec| matches!(spec.shape, Shape::Expression)),
            );
        }
        let source = call.argument("src").filter(|_| {
            self.tags.is_none() && call.module.ends_with("template") && call.argument("variable_start_string").is_none()
        });
        let folders: Vec<_> = task.keywords.search.iter().map(|base| base.join("templates")).collect();
        for path in source
            .iter()
            .flat_map(|(_, name)| candidates(name, &folders))
            .filter(|path| self.seen.insert(path.clone()))
            .collect::<Vec<_>>()
        {
            self.faults.extend(Source::read(&path).iter().flat_map(faults_in_file));
        }
    }

    fn include(&mut self, task: &Task, include: &Include) {
        let targets = match include.named() {
            _ if include.is_fixed() => vec![include.fixed_target()],
            Ok(name)
                if self.tags.is_none() && !include.call.module.ends_with("role") && !task.keywords.roles.is_empty() =>
            {
                candidates(name, &[name.place().folder().into()])
                    .into_iter()
                    .map(|path| Ok(Target::File(path)))
                    .collect()
            }
            _ => Vec::new(),
        };
        for target in targets {
            let identity = match &target {
                Ok(Target::File(path)) => path.clone(),
                Ok(Target::Role(role)) => format!("{} {:?}", role.name, role.tasks_from).into(),
                Err(_) => include.call.place.to_string().into(),
            };
            if !self.seen.insert(identity) {
                continue;
            }
            match target.and_then(|target| include.load(&target)) {
                Ok(included) => {
                    self.tasks(&included.tasks);
                    self.tasks(if self.tags.is_none() { &included.gathered.handlers } else { &[] });
                }
                // An earlier task may fetch what is included.
                Err(_) if self.tags.is_some() => {}
                Err(error) => self.faults.push(error),
            }
        }
    }
}
