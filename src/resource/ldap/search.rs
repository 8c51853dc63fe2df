use std::sync::Arc;

use bstr::ByteSlice;

use super::community::Common;
use super::connection::Directory;
use super::dn::Dn;
use super::facts::{Pending, Predicted, Stored, probe};
use crate::error::Result;
use crate::host::{Fact, Host, Plan, Planned, Planner, Probe, Stop, planner};
use crate::remote::ldap::{self, Answer, Entry, Extent, Read, Search, Server};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields};

choices! {
    pub enum Scope { Base = "base", OneLevel = "onelevel", Subordinate = "subordinate", Children = "children" }
}

parameters! {
    /// Searches, and returns the entries as `results`. One value is text, and several are a list.
    pub struct LdapSearch {
        ..common: Common,
        /// Where the search begins.
        dn: String,
        /// `children` is the whole subtree, and `subordinate` the same without its top.
        scope: Scope = "base",
        /// Which entries are wanted.
        filter: String = "(objectClass=*)",
        /// Which attributes are wanted. The default is all but the operational ones.
        attrs: Vec<String>,
        /// Return only the names of each entry's attributes, as `attrs`.
        schema: bool = false,
        /// Ask for this many entries at a time. With 0, pages are used only if a size limit calls for them.
        page_size: u32 = 0,
        /// The attributes to return in base64, or `*` for all.
        base64_attributes: Vec<String>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    server: Arc<Server>,
    base: String,
    scope: Scope,
    filter: String,
    attributes: Vec<String>,
    extent: Extent,
}

impl Fact for Found {
    /// The entries and the referrals. None if there is no such base.
    type State = Option<(Arc<[Entry]>, Vec<String>)>;
    /// It may be large, and its task may be skipped.
    const READ_AHEAD: bool = false;

    fn probes(searches: &[Found]) -> Vec<Probe<Found>> {
        let search = |it: &Found| Search {
            base: it.base.clone(),
            scope: match it.scope {
                Scope::Base => ldap::Scope::Base,
                Scope::OneLevel => ldap::Scope::OneLevel,
                Scope::Subordinate | Scope::Children => ldap::Scope::Subtree,
            },
            filter: it.filter.clone(),
            attributes: it.attributes.clone(),
            extent: it.extent,
            sees_referrals: false,
        };
        let parse = |_: &Found, answer: Answer| match answer.code {
            ldap::NO_SUCH_OBJECT => Ok(None),
            _ => Ok(Some((answer.success()?.into(), answer.referrals))),
        };
        searches.iter().map(|it| probe(it, &it.server, Read::Search(search(it)), parse)).collect()
    }
}

impl Module for LdapSearch {
    const NAMES: &[&str] = &["community.general.ldap_search"];

    fn prepare(mut self, _: &Controller<'_>) -> Result<Planner> {
        let (base, connection) =
            (Dn::parse(&self.dn).map_err(|error| error.within("`dn`"))?, self.common.clone().connection());
        connection.validate()?;
        self.filter = self.filter.trim().into();
        if ldap::parse_filter(&self.filter).is_err() {
            bail!("`filter`: '{}' is not an LDAP filter", self.filter);
        }
        Ok(planner(move |host| {
            let directory = connection.open(host)?;
            self.plan(host, &directory, &base)
        }))
    }
}

impl LdapSearch {
    fn plan(&self, host: &mut Host<'_>, directory: &Directory, base: &Dn) -> Planned<Plan> {
        let top = directory.schema.key(base);
        if !host.is_check() && !Pending::all(host).is_empty() {
            return Err(Stop::Flush);
        }
        let is_searched = |Predicted(entry): &Predicted| {
            entry.directory.place() == directory.place()
                && if self.scope == Scope::Base { entry.key == top } else { entry.key.is_within(&top) }
        };
        let first = Predicted(Stored { directory: directory.clone(), key: top.clone(), dn: String::new() });
        if !host.predicted_from(&first, is_searched).is_empty() {
            return Err(Stop::Unknown("it searches entries that check mode has not changed".into()));
        }
        let found = host.get(&Found {
            server: directory.server.clone(),
            base: self.dn.clone(),
            scope: self.scope,
            filter: self.filter.clone(),
            attributes: self.attrs.clone(),
            extent: if self.page_size == 0 { Extent::Whole } else { Extent::Paged(self.page_size) },
        })?;
        let (entries, referrals) =
            found.ok_or_else(|| Stop::Missing(format!("base not found: `{}` (no such object)", self.dn).into()))?;
        for referral in referrals {
            host.warn(format!("the search of `{}` leaves out what is referred to {referral}", self.dn));
        }
        let is_top = |entry: &Entry| Dn::parse(&entry.dn).is_ok_and(|dn| dn.0.len() == base.0.len());
        let wanted = entries.iter().filter(|entry| self.scope != Scope::Subordinate || !is_top(entry));
        Plan::returning(fields! {"results" => wanted.map(|entry| self.describe(directory, entry)).collect::<Value>()})
    }

    fn describe(&self, directory: &Directory, entry: &Entry) -> Value {
        let mut result = fields! {"dn" => entry.dn.as_str()};
        if self.schema {
            result.insert("attrs".into(), entry.attributes.iter().map(|(name, _)| name.as_str()).collect());
            return Value::from_pairs(result);
        }
        for (name, values) in &entry.attributes {
            let is_it = |listed: &String| {
                listed == "*" || directory.schema.attribute(listed).name == directory.schema.attribute(name).name
            };
            let is_binary = self.base64_attributes.iter().any(is_it);
            let text = |value: &Vec<u8>| {
                Value::from(if is_binary {
                    data_encoding::BASE64.encode(value)
                } else {
                    value.to_str_lossy().into_owned()
                })
            };
            result.insert(
                name.as_str().into(),
                if let [only] = &values[..] { text(only) } else { values.iter().map(text).collect() },
            );
        }
        Value::from_pairs(result)
    }
}
