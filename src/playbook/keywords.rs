//! The keywords of plays, blocks and tasks: where each may stand, and how it is inherited.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Role;
use crate::error::Result;
use crate::template::Vars;
use crate::template::literals::is_variable_name;
use crate::yaml::{Node, boolean};

/// Where a keyword stands, as bits.
pub type Level = u8;
pub const PLAY: Level = 1;
pub const BLOCK: Level = 2;
pub const TASK: Level = 4;
pub const HANDLER: Level = 8;
pub const ROLE: Level = 16;
pub const IMPORT: Level = 32;
const INNER: Level = ROLE | BLOCK | TASK;
const ANY: Level = PLAY | INNER;

macro_rules! keywords {
    ($($variant:ident $name:literal $levels:expr, $inherited:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Keyword { $($variant),* }

        /// Each keyword, its name, its levels, and whether what is inside inherits it.
        const TABLE: &[(Keyword, &str, Level, bool)] = &[$((Keyword::$variant, $name, $levels, $inherited)),*];
    };
}

keywords! {
    Action "action" TASK, false;
    Always "always" BLOCK, false;
    AnyErrorsFatal "any_errors_fatal" ANY, true;
    Args "args" TASK, false;
    Async "async" TASK, false;
    Become "become" ANY, true;
    BecomeExe "become_exe" ANY, true;
    BecomeFlags "become_flags" ANY, true;
    BecomeMethod "become_method" ANY, true;
    BecomeUser "become_user" ANY, true;
    Block "block" BLOCK, false;
    ChangedWhen "changed_when" TASK, false;
    CheckMode "check_mode" ANY, true;
    Collections "collections" ANY, true;
    Connection "connection" ANY, true;
    Delay "delay" TASK, false;
    DelegateFacts "delegate_facts" INNER, true;
    DelegateTo "delegate_to" INNER, true;
    Diff "diff" ANY, true;
    Environment "environment" ANY, true;
    FactPath "fact_path" PLAY, false;
    FailedWhen "failed_when" TASK, false;
    ForceHandlers "force_handlers" PLAY, false;
    GatherFacts "gather_facts" PLAY, false;
    GatherSubset "gather_subset" PLAY, false;
    GatherTimeout "gather_timeout" PLAY, false;
    Handlers "handlers" PLAY, false;
    Hosts "hosts" PLAY, false;
    IgnoreErrors "ignore_errors" ANY, true;
    IgnoreUnreachable "ignore_unreachable" ANY, true;
    Listen "listen" HANDLER, false;
    LocalAction "local_action" TASK, false;
    Loop "loop" TASK, false;
    LoopControl "loop_control" TASK, false;
    MaxFailPercentage "max_fail_percentage" PLAY, false;
    ModuleDefaults "module_defaults" ANY, true;
    Name "name" ANY | IMPORT, false;
    NoLog "no_log" ANY, true;
    Notify "notify" BLOCK | TASK, true;
    Order "order" PLAY, false;
    Poll "poll" TASK, false;
    Port "port" ANY, true;
    PostTasks "post_tasks" PLAY, false;
    PreTasks "pre_tasks" PLAY, false;
    Register "register" TASK, false;
    RemoteUser "remote_user" ANY, true;
    Rescue "rescue" BLOCK, false;
    Retries "retries" TASK, false;
    Roles "roles" PLAY, false;
    RunOnce "run_once" ANY, true;
    Serial "serial" PLAY, false;
    Strategy "strategy" PLAY, false;
    Tags "tags" ANY | IMPORT, true;
    Tasks "tasks" PLAY, false;
    Throttle "throttle" ANY, true;
    Timeout "timeout" ANY, true;
    Until "until" TASK, false;
    User "user" PLAY, true;
    Vars "vars" ANY | IMPORT, false;
    VarsFiles "vars_files" PLAY, false;
    VarsPrompt "vars_prompt" PLAY, false;
    When "when" INNER | IMPORT, true;
}

impl Keyword {
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub fn names_at(level: Level) -> impl Iterator<Item = &'static str> {
        TABLE.iter().filter(move |row| row.2 & level != 0).map(|row| row.1)
    }
}

/// The keywords in force for one play, block or task.
#[derive(Clone, Debug, Default)]
pub struct Keywords {
    /// Every value that a keyword was given, outermost first.
    values: BTreeMap<Keyword, Vec<Node>>,
    /// The `vars` of the enclosing blocks and of the task, outermost first.
    pub vars: Vec<Arc<Vars>>,
    /// The parameters of the enclosing roles and includes, outermost first.
    pub params: Vec<Arc<Vars>>,
    /// The enclosing roles, outermost first.
    pub roles: Vec<Arc<Role>>,
    /// The lookup and the terms of a `with_*` loop.
    pub with: Option<(String, Node)>,
    /// Where relative file names are looked for. The last is the playbook's folder.
    pub search: Arc<[PathBuf]>,
}

impl Keywords {
    /// What is handed on to the tasks inside.
    pub(super) fn inside(&self) -> Keywords {
        let inherited = self.values.iter().filter(|(keyword, _)| TABLE[**keyword as usize].3);
        Keywords {
            values: inherited.map(|(keyword, values)| (*keyword, values.clone())).collect(),
            vars: self.vars.clone(),
            params: self.params.clone(),
            roles: self.roles.clone(),
            with: None,
            search: self.search.clone(),
        }
    }

    pub(super) fn in_role(&self, role: &Arc<Role>) -> Keywords {
        let mut inner = self.inside();
        inner.roles.push(role.clone());
        inner.search = [role.path.clone()].into_iter().chain(self.search.iter().cloned()).collect();
        inner
    }

    /// A handler runs when it is notified, whatever chose the tasks of its role.
    pub(super) fn for_handlers(&self) -> Keywords {
        let mut inner = self.inside();
        inner.values.retain(|keyword, _| !matches!(keyword, Keyword::When | Keyword::Tags | Keyword::Notify));
        inner
    }

    /// Adds the folder of a file of tasks to the search path, after the roles.
    pub(super) fn search_beside(&mut self, file: &Path) {
        let (mut search, folder) =
            (self.search.to_vec(), file.parent().and_then(|folder| std::path::absolute(folder).ok()));
        if let Some(folder) = folder.filter(|folder| !search.contains(folder)) {
            search.insert(self.roles.len().min(search.len().saturating_sub(1)), folder);
            self.search = search.into();
        }
    }

    pub(super) fn set(&mut self, keyword: Keyword, value: Node) {
        self.values.entry(keyword).or_default().push(value);
    }

    pub(super) fn adopt(&mut self, other: &Keywords, keywords: &[Keyword]) {
        self.values.extend(keywords.iter().map(|&keyword| (keyword, other.all(keyword).to_vec())));
    }

    pub fn has_loop(&self) -> bool {
        self.with.is_some() || self.get(Keyword::Loop).is_some()
    }

    /// Every value that was given, with its keyword.
    pub fn given(&self) -> impl Iterator<Item = (Keyword, &Node)> {
        self.values.iter().flat_map(|(keyword, values)| values.iter().map(|value| (*keyword, value)))
    }

    /// What is in force inside this, with the keywords of `node` added. Also returns the entries that are no keywords.
    pub(super) fn enter(&self, node: &Node, level: Level, what: &str) -> Result<(Keywords, Vec<(Node, Node)>)> {
        let mut inner = self.inside();
        let mut others = Vec::new();
        for (key, value) in node.pairs(what)? {
            match TABLE.iter().find(|row| key.as_str() == Some(row.1) && row.2 & level != 0) {
                Some(_) if value.is_null() => {}
                Some((Keyword::Vars, ..)) => {
                    for mapping in value.one_or_many() {
                        inner.vars.push(Arc::new(Vars::written(mapping, "`vars`")?));
                    }
                }
                Some((Keyword::ModuleDefaults, ..)) => {
                    value.one_or_many().iter().try_for_each(|node| node.pairs("`module_defaults`").map(drop))?;
                    inner.set(Keyword::ModuleDefaults, value.clone());
                }
                Some((Keyword::Register, ..)) if !value.as_str().is_some_and(is_variable_name) => {
                    return Err(value.error("`register` needs a plain name of letters, digits and `_`"));
                }
                Some((Keyword::ForceHandlers | Keyword::GatherFacts, name, ..))
                    if !value.is_dynamic() && boolean(&value.literal()).is_none() =>
                {
                    return Err(value.error(format!("`{name}` must be true or false")));
                }
                Some((Keyword::User, ..)) => inner.set(Keyword::RemoteUser, value.clone()),
                Some((keyword, ..)) => inner.set(*keyword, value.clone()),
                None => others.push((key.clone(), value.clone())),
            }
        }
        Ok((inner, others))
    }

    /// Like [`Keywords::enter`], for what consists of keywords alone.
    pub(super) fn enter_strictly(&self, node: &Node, level: Level, what: &str) -> Result<Keywords> {
        let (inner, others) = self.enter(node, level, what)?;
        let Some((key, _)) = others.first() else { return Ok(inner) };
        let name = key.literal().to_string();
        Err(key.error(format!("`{name}` is not a keyword of {what}")).nearest(&name, Keyword::names_at(level)))
    }

    /// The innermost value.
    pub fn get(&self, keyword: Keyword) -> Option<&Node> {
        self.all(keyword).last()
    }

    /// The values of all levels, outermost first.
    pub fn all(&self, keyword: Keyword) -> &[Node] {
        self.values.get(&keyword).map_or(&[], Vec::as_slice)
    }

    /// The items of all levels, for keywords such as `when` that add up.
    pub fn each(&self, keyword: Keyword) -> impl Iterator<Item = &Node> {
        self.all(keyword).iter().flat_map(Node::one_or_many)
    }
}
