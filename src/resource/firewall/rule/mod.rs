//! One rule, in a form in which rules that iptables saves alike are equal, and no others that match different packets.

mod extensions;
mod names;
mod parse;
pub mod values;
pub mod words;

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::Family;
use crate::bail;
use crate::error::Result;

/// iptables-restore has fixed buffers, and would read the rest of a longer line as another command.
const MAX_BYTES: usize = 8000;
const MAX_WORDS: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The text is iptables-save's.
    Saved,
    /// It will be saved as an equal rule.
    Typed,
    /// Nothing could say how it will be saved.
    Unspelled,
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// What follows `-A CHAIN` for iptables-restore.
    pub(super) text: String,
    pub(super) origin: Origin,
    family: Family,
    /// Most saved rules are other people's, and are never looked into.
    meaning: OnceLock<Box<(Parts, Arc<str>)>>,
}

#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// Addresses, interfaces, protocol and fragments.
    pub base: Vec<Clause>,
    pub matches: Vec<Extension>,
    pub target: Option<Extension>,
    pub goes_to: bool,
    pub counters: Option<(u64, u64)>,
    /// We know how iptables will save all of it.
    pub understood: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extension {
    pub name: String,
    pub clauses: Vec<Clause>,
}

/// One option with its values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clause {
    pub name: String,
    pub negated: bool,
    pub values: Vec<String>,
}

impl Clause {
    pub fn value(&self) -> &str {
        self.values.first().map_or("", String::as_str)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.negated.then_some("!").into_iter().chain([&*self.name]).chain(self.values.iter().map(String::as_str))
    }
}

impl Extension {
    fn named(name: &str) -> Extension {
        Extension { name: name.into(), clauses: Vec::new() }
    }

    pub fn is_stateless(&self) -> bool {
        names::STATELESS.contains(&self.name.as_str())
    }
}

impl Parts {
    pub fn find(&self, name: &str) -> Option<&Extension> {
        self.matches.iter().find(|extension| extension.name == name)
    }

    pub fn target_name(&self) -> &str {
        self.target.as_ref().map_or("", |target| &target.name)
    }

    /// The target, if it can only be a chain or an extension that we have never heard of.
    pub fn chain_jumped_to(&self) -> Option<&str> {
        let name = self.target.as_ref().filter(|target| target.clauses.is_empty())?.name.as_str();
        let is_extension = names::BARE_TARGETS.contains(&name) || extensions::options_of(name).is_some();
        (!is_extension || name.starts_with(char::is_lowercase)).then_some(name)
    }

    /// No packet gets past it.
    pub fn catches_all(&self) -> bool {
        let ends = self.goes_to || ["ACCEPT", "DROP", "REJECT", "RETURN"].contains(&self.target_name());
        ends && self.base.is_empty() && self.matches.iter().all(|extension| extension.name == "comment")
    }

    fn text(&self, matches: &[Extension]) -> String {
        let mut words: Vec<_> = self.base.iter().flat_map(Clause::words).collect();
        let target = self.target.iter().map(|target| (if self.goes_to { "-g" } else { "-j" }, target));
        for (option, extension) in matches.iter().map(|extension| ("-m", extension)).chain(target) {
            words.extend([option, &extension.name]);
            words.extend(extension.clauses.iter().flat_map(Clause::words));
        }
        words::join(&words)
    }

    /// Matches commute, but not across one that keeps state. A comment may be anywhere.
    fn key(&self) -> Arc<str> {
        let mut matches = self.matches.clone();
        let lists = matches.iter_mut().filter(|extension| extension.name == "multiport");
        for list in lists.flat_map(|extension| &mut extension.clauses).flat_map(|clause| &mut clause.values) {
            *list = Vec::from_iter(list.split(',').collect::<std::collections::BTreeSet<_>>()).join(",");
        }
        matches.sort_by_key(|extension| extension.name != "comment");
        matches.split_mut(|extension| !extension.is_stateless()).for_each(<[Extension]>::sort);
        self.text(&matches).into()
    }

    /// The key without regard to where `limit` stands, or to whether user and group share one `owner` match.
    pub fn key_in_any_order(&self) -> Arc<str> {
        let apart = |extension: &Extension| match extension.name.as_str() {
            "owner" => {
                let alone = |clause: &Clause| Extension { clauses: vec![clause.clone()], ..Extension::named("owner") };
                extension.clauses.iter().map(alone).collect()
            }
            _ => vec![extension.clone()],
        };
        let mut matches: Vec<_> = self.matches.iter().flat_map(apart).collect();
        matches.sort_by_key(|extension| extension.name == "limit");
        Parts { matches, ..self.clone() }.key()
    }
}

impl Rule {
    /// From a user's words. The addresses must be single ones.
    pub fn typed(words: &[String], family: Family) -> Result<Rule> {
        if words.len() > MAX_WORDS || words.iter().map(|word| word.len() * 2 + 3).sum::<usize>() > MAX_BYTES {
            bail!("it is too long for iptables");
        }
        let (parts, respelled) = parse::parse(words, family)?;
        let (text, origin) = match parts.understood {
            true => (parts.text(&parts.matches), Origin::Typed),
            false => (words::join(&respelled), Origin::Unspelled),
        };
        let key = parts.key();
        Ok(Rule { text, origin, family, meaning: Box::new((parts, key)).into() })
    }

    /// From what iptables-save prints after `-A CHAIN`.
    pub fn saved(text: &str, family: Family) -> Rule {
        Rule { text: text.into(), origin: Origin::Saved, family, meaning: OnceLock::new() }
    }

    /// The host's spelling of this rule, as a rule to write.
    pub(super) fn respelled(&self, saved: &str) -> Rule {
        let rule = Rule::saved(saved, self.family);
        let (mut parts, key) = rule.meaning().clone();
        parts.counters = self.parts().counters;
        Rule { origin: Origin::Typed, meaning: Box::new((parts, key)).into(), ..rule }
    }

    fn meaning(&self) -> &(Parts, Arc<str>) {
        self.meaning.get_or_init(|| match parse::parse(&words::split(&self.text), self.family) {
            Ok((parts, _)) => {
                let key = parts.key();
                Box::new((parts, key))
            }
            Err(_) => {
                let clauses = vec![Clause { name: self.text.clone(), negated: false, values: Vec::new() }];
                let words = words::split(&self.text);
                let jump = words.windows(2).rfind(|pair| pair[0] == "-j" || pair[0] == "-g");
                let target = jump.map(|pair| Extension { name: pair[1].clone(), clauses: clauses.clone() });
                let parts =
                    Parts { matches: vec![Extension { name: String::new(), clauses }], target, ..Parts::default() };
                Box::new((parts, format!("? {}", self.text).into()))
            }
        })
    }

    pub(super) fn parts(&self) -> &Parts {
        &self.meaning().0
    }

    /// The same for equal rules, and for no others.
    pub(super) fn key(&self) -> &Arc<str> {
        &self.meaning().1
    }

    /// Whether its saved form is known without asking a host.
    pub fn is_understood(&self) -> bool {
        self.parts().understood
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Rule) -> bool {
        self.text == other.text || self.key() == other.key()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
