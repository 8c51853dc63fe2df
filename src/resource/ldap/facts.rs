//! What is read from a directory, and what is predicted of it.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::connection::Directory;
use super::dn::{Dn, Key};
use super::masking::masked;
use super::password::{holds_passwords, verify};
use super::record::{Held, Record};
use super::schema::Schema;
use crate::error::Result;
use crate::host::{Difference, Fact, Host, Probe};
use crate::remote::Operation;
use crate::remote::ldap::{self, Answer, Extent, Read, Scope, Search, Server};

pub fn probe<F: Fact>(
    fact: &F,
    server: &Arc<Server>,
    read: Read,
    parse: impl Fn(&F, Answer) -> Result<F::State> + Send + 'static,
) -> Probe<F> {
    Probe::new(std::slice::from_ref(fact), vec![Operation::Search(server.clone(), read)], move |facts, replies| {
        Ok(facts.iter().zip(replies).map(|(fact, reply)| parse(fact, reply.answer()?)).collect())
    })
}

/// An entry as one identity finds it.
#[derive(Clone)]
pub struct Stored {
    pub directory: Directory,
    pub key: Key,
    pub dn: String,
}

/// An entry as plans will leave it, whoever looks.
#[derive(Clone, Debug)]
pub struct Predicted(pub Stored);

macro_rules! ordered_by {
    ($type:ty, $this:ident => $key:expr) => {
        impl Ord for $type {
            fn cmp(&self, other: &Self) -> Ordering {
                let [ours, theirs] = [self, other].map(|$this| $key);
                ours.cmp(&theirs)
            }
        }

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl Eq for $type {}
    };
}

ordered_by!(Stored, it => (&it.key, &it.directory.server));
ordered_by!(Predicted, it => (it.0.directory.place(), &it.0.key));

impl fmt::Debug for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dn)
    }
}

impl Stored {
    fn search(&self) -> Search {
        Search::of_entry(&self.dn, self.directory.schema.selection.clone())
    }

    fn parse(&self, mut answer: Answer) -> Result<Held> {
        if answer.code != ldap::NO_SUCH_OBJECT {
            answer.success()?;
        }
        Ok(answer.entries.pop().map(|entry| Arc::new(Record::read(entry, &self.directory.schema))))
    }
}

impl Fact for Stored {
    type State = Held;

    fn probes(entries: &[Stored]) -> Vec<Probe<Stored>> {
        entries.iter().map(|it| probe(it, &it.directory.server, Read::Search(it.search()), Stored::parse)).collect()
    }
}

impl Fact for Predicted {
    type State = Held;

    fn probes(entries: &[Predicted]) -> Vec<Probe<Predicted>> {
        let parse = |entry: &Predicted, answer| entry.0.parse(answer);
        entries.iter().map(|it| probe(it, &it.0.directory.server, Read::Search(it.0.search()), parse)).collect()
    }

    /// What a server adds of its own accord is no difference, and nor is what cannot be told.
    fn differences(&self, predicted: &Held, found: &Held) -> Vec<Difference> {
        let Stored { dn, directory: Directory { schema, .. }, .. } = &self.0;
        let existence = |held: &Held| if held.is_some() { "present" } else { "absent" };
        let (Some(predicted), Some(found)) = (predicted, found) else {
            return Difference::between(format_args!("`{dn}`"), existence(predicted), existence(found))
                .into_iter()
                .collect();
        };
        let difference = |(name, sent): (&Arc<str>, &ldap::Values)| {
            let (attribute, found) = (schema.attribute(name), found.values(name));
            let is_kept = match sent {
                _ if !attribute.is_known || attribute.is_operational => true,
                _ if holds_passwords(&attribute) => {
                    found.is_empty()
                        || sent.iter().all(|sent| found.iter().any(|found| verify(found, sent) != Some(false)))
                }
                _ if attribute.is("objectClass") => sent.iter().all(|sent| {
                    found.iter().any(|found| schema.normal(&attribute, found) == schema.normal(&attribute, sent))
                }),
                _ => attribute.is("memberOf") || schema.stores_alike(&attribute, sent, found),
            };
            (!is_kept).then(|| Difference {
                field: format!("{name} of `{dn}`"),
                predicted: summary(name, sent),
                found: summary(name, found),
            })
        };
        predicted.attributes.iter().filter_map(difference).collect()
    }
}

fn summary(name: &str, values: &[Vec<u8>]) -> String {
    match values {
        [] => "absent".into(),
        [only] => format!("`{}`", super::ldif::line(name, &masked(name, only))),
        several => format!("{} values, from {}", several.len(), summary(name, &several[..1])),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Whole entries, up to this many.
    Children(u32),
    /// Whole entries.
    Subtree,
    ChildNames,
    SubtreeNames,
    LeafNames,
}

/// Entries under one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listing(pub Stored, pub Reach);

#[derive(Default, PartialEq)]
pub struct Listed {
    pub entries: BTreeMap<Key, Arc<Record>>,
    /// A size limit kept some back.
    pub is_cut: bool,
    pub has_top: bool,
}

impl Listed {
    fn read(Listing(top, reach): &Listing, answer: Answer) -> Result<Listed> {
        // A server may refuse to go through many siblings, and still give each by its name.
        let is_too_costly = answer.code == ldap::ADMIN_LIMIT_EXCEEDED && matches!(reach, Reach::Children(_));
        let is_cut = answer.code == ldap::SIZE_LIMIT_EXCEEDED || is_too_costly;
        let (has_top, schema) = (answer.code != ldap::NO_SUCH_OBJECT, &top.directory.schema);
        if !is_cut && has_top {
            answer.success()?;
        }
        let keyed =
            |entry: ldap::Entry| Ok((schema.key(&Dn::parse(&entry.dn)?), Arc::new(Record::read(entry, schema))));
        Ok(Listed { entries: answer.entries.into_iter().map(keyed).collect::<Result<_>>()?, is_cut, has_top })
    }
}

impl Fact for Listing {
    type State = Arc<Listed>;

    fn probes(listings: &[Listing]) -> Vec<Probe<Listing>> {
        let search = |Listing(top, reach): &Listing| {
            let names = Search { attributes: vec!["1.1".into()], scope: Scope::Subtree, ..top.search() };
            Read::Search(match reach {
                Reach::Children(most) => {
                    Search { scope: Scope::OneLevel, extent: Extent::AtMost(*most), ..top.search() }
                }
                Reach::Subtree => Search { scope: Scope::Subtree, ..top.search() },
                Reach::ChildNames => Search { scope: Scope::OneLevel, ..names },
                Reach::SubtreeNames => names,
                Reach::LeafNames => {
                    Search { filter: "(!(hasSubordinates=TRUE))".into(), extent: Extent::AtMost(0), ..names }
                }
            })
        };
        let parse = |listing: &Listing, answer| Listed::read(listing, answer).map(Arc::new);
        listings.iter().map(|it| probe(it, &it.0.directory.server, search(it), parse)).collect()
    }
}

/// Whether an attribute that a search left out may be there all the same. Without the right to compare, it may.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hidden(pub Stored, pub Arc<str>);

impl Fact for Hidden {
    type State = bool;

    fn probes(all: &[Hidden]) -> Vec<Probe<Hidden>> {
        let parse =
            |_: &Hidden, answer: Answer| Ok(![ldap::NO_SUCH_ATTRIBUTE, ldap::NO_SUCH_OBJECT].contains(&answer.code));
        all.iter()
            .map(|it| probe(it, &it.0.directory.server, Read::Compare(it.0.dn.clone(), it.1.to_string()), parse))
            .collect()
    }
}

/// Whether the server lets these credentials in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Admits(pub Arc<Server>);

impl Fact for Admits {
    type State = bool;
    const READ_AHEAD: bool = false;

    fn probes(all: &[Admits]) -> Vec<Probe<Admits>> {
        let parse = |_: &Admits, answer: Answer| match answer.code {
            ldap::INVALID_CREDENTIALS => Ok(false),
            _ => answer.success().map(|_| true),
        };
        all.iter().map(|it| probe(it, &it.0, Read::Bind, parse)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    Entries,
    Settings,
    /// The schema, the modules, the databases or their suffixes.
    Structure,
    /// The password of the account with this DN.
    Password(Key),
}

impl Touch {
    /// This is needed before the bind, so it does without the schema.
    pub fn password_of(dn: &str) -> Touch {
        Touch::Password(Dn::parse(dn).map(|dn| Schema::default().key(&dn)).unwrap_or_default())
    }
}

/// Marks that writes of some kind are planned over a connection, so that no task need go through all predictions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pending(pub Touch, pub Option<Arc<Server>>);

impl Pending {
    pub fn all(host: &mut Host<'_>) -> Vec<Pending> {
        let is_general = |pending: &Pending| !matches!(pending.0, Touch::Password(_));
        host.predicted_from(&Pending(Touch::Entries, None), is_general)
            .into_iter()
            .map(|(pending, ())| pending)
            .collect()
    }
}

impl Fact for Pending {
    type State = ();

    fn probes(marks: &[Pending]) -> Vec<Probe<Pending>> {
        vec![Probe::new(marks, Vec::new(), |marks, _| Ok(vec![Ok(()); marks.len()]))]
    }
}
