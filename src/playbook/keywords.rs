//! The keywords of plays, blocks and tasks: where each may stand, and how it is inherited.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::Result;
use crate::template::Vars;
use crate::yaml::Node;

/// Where a keyword stands, as bits.
pub type Level = u8;
pub const PLAY: Level = 1;
pub const BLOCK: Level = 2;
pub const TASK: Level = 4;
pub const HANDLER: Level = 8;
const ANY: Level = PLAY | BLOCK | TASK;

macro_rules! keywords {
    ($($variant:ident $name:literal $levels:expr, $inherited:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Keyword { $($variant),* }

        /// Each keyword, its name, its levels, and whether what is inside inherits it.
        const TABLE: &[(Keyword, &str, Level, bool)] = &[$((Keyword::$variant, $name, $levels, $inherited)),*];
    };
}

keywords! {
    Always "always" BLOCK, false;
    Args "args" TASK, false;
    Async "async" TASK, false;
    Become "become" ANY, true;
    BecomeMethod "become_method" ANY, true;
    BecomeUser "become_user" ANY, true;
    Block "block" BLOCK, false;
    ChangedWhen "changed_when" TASK, false;
    CheckMode "check_mode" ANY, true;
    Connection "connection" ANY, true;
    Diff "diff" ANY, true;
    Environment "environment" ANY, true;
    FailedWhen "failed_when" TASK, false;
    GatherFacts "gather_facts" PLAY, false;
    Handlers "handlers" PLAY, false;
    Hosts "hosts" PLAY, false;
    IgnoreErrors "ignore_errors" ANY, true;
    Listen "listen" HANDLER, false;
    Loop "loop" TASK, false;
    Name "name" ANY, false;
    NoLog "no_log" ANY, true;
    Notify "notify" BLOCK | TASK, true;
    Poll "poll" TASK, false;
    Port "port" ANY, true;
    Register "register" TASK, false;
    RemoteUser "remote_user" ANY, true;
    Rescue "rescue" BLOCK, false;
    Tasks "tasks" PLAY, false;
    Vars "vars" ANY, false;
    When "when" BLOCK | TASK, true;
}

impl Keyword {
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub(super) fn names_at(level: Level) -> impl Iterator<Item = &'static str> {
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
    /// Where relative file names are looked for.
    pub search: Arc<[PathBuf]>,
}

impl Keywords {
    /// What is in force inside this, with the keywords of `node` added. Also returns the entries that are no keywords.
    pub(super) fn enter(&self, node: &Node, level: Level, what: &str) -> Result<(Keywords, Vec<(Node, Node)>)> {
        let mut inner = self.clone();
        inner.values.retain(|&keyword, _| TABLE[keyword as usize].3);
        let mut others = Vec::new();
        for (key, value) in node.pairs(what)? {
            match TABLE.iter().find(|row| key.as_str() == Some(row.1) && row.2 & level != 0) {
                Some(_) if value.is_null() => {}
                Some((Keyword::Vars, ..)) => inner.vars.push(Arc::new(Vars::written(value, "`vars`")?)),
                Some((keyword, ..)) => inner.values.entry(*keyword).or_default().push(value.clone()),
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
