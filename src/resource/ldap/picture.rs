//! The entries that a task concerns, before and after it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::connection::Directory;
use super::dn::{Dn, Key};
use super::facts::{Listed, Listing, Predicted, Reach, Stored};
use super::numbering::{self, config_key};
use super::record::Held;
use crate::bail;
use crate::host::{Host, Planned};

/// From this many siblings on, one search of their parent is cheaper than one for each.
const FEWEST_LISTED: usize = 4;
/// That search is given up where the parent has this many times more children.
const MOST_LISTED_FOR_EACH: usize = 4;

pub struct Frame {
    pub dn: String,
    pub before: Held,
    pub after: Held,
    /// Its place in the task.
    pub rank: usize,
    /// It goes only because an entry above it does.
    pub is_swept: bool,
}

pub struct Picture {
    pub directory: Directory,
    pub frames: BTreeMap<Key, Frame>,
    /// Searches that stand in for reading the children of an entry one by one.
    families: HashMap<Key, Arc<Listed>>,
    /// All of cn=config, if the task concerns it.
    config: Option<Arc<Listed>>,
    /// Entries to be removed with more under them than the server would list.
    pub cut: Vec<Key>,
}

impl Picture {
    /// Reads the entries with as few searches as may be.
    pub fn of(host: &mut Host<'_>, directory: &Directory, names: &[(Key, &Dn)]) -> Planned<Picture> {
        let mut picture = Picture {
            directory: directory.clone(),
            frames: BTreeMap::new(),
            families: HashMap::new(),
            config: None,
            cut: Vec::new(),
        };
        let mut families: HashMap<Key, Vec<&(Key, &Dn)>> = HashMap::new();
        for name in names.iter().filter(|(key, _)| !directory.is_config(key)) {
            families.entry(name.0.parent()).or_default().push(name);
        }
        let mut listings = Vec::new();
        for (parent, children) in &families {
            if children.len() < FEWEST_LISTED || !directory.contexts.iter().any(|top| parent.is_within(top)) {
                children.iter().for_each(|(key, dn)| host.want(&picture.named(key, dn)));
            } else {
                let most = u32::try_from(children.len() * MOST_LISTED_FOR_EACH).unwrap_or(0);
                listings.push(Listing(picture.named(parent, &children[0].1.parent()), Reach::Children(most)));
            }
        }
        listings.iter().for_each(|listing| host.want(listing));
        if names.iter().any(|(key, _)| directory.is_config(key)) {
            picture.config = Some(picture.read_config(host)?);
        }
        let named: HashSet<_> = names.iter().map(|(key, _)| key).collect();
        for listing in listings {
            let (listed, parent) = (host.get(&listing)?, listing.0.key);
            // A parent that cannot be searched may have children that can be read, unless the task is to make it.
            let tells = listed.has_top || named.contains(&parent);
            let unseen = families[&parent]
                .iter()
                .filter(|(key, _)| !tells || (listed.is_cut && !listed.entries.contains_key(key)));
            unseen.for_each(|(key, dn)| host.want(&picture.named(key, dn)));
            picture.families.extend(tells.then_some((parent, listed)));
        }
        Ok(picture)
    }

    fn read_config(&self, host: &mut Host<'_>) -> Planned<Arc<Listed>> {
        let listed = host.get(&Listing(self.stored(&config_key(), "cn=config"), Reach::Subtree))?;
        if listed.is_cut {
            bail!("the server's size limit hides part of cn=config");
        }
        if !listed.entries.contains_key(&config_key()) {
            bail!("cn=config cannot be read as this user (no such object); over ldapi it usually takes `become: true`");
        }
        Ok(listed)
    }

    pub fn stored(&self, key: &Key, dn: impl ToString) -> Stored {
        Stored { directory: self.directory.clone(), key: key.clone(), dn: dn.to_string() }
    }

    pub fn named(&self, key: &Key, dn: &Dn) -> Stored {
        self.stored(key, self.directory.schema.spelled(dn))
    }

    fn listed(&self, key: &Key) -> Option<Held> {
        let listed =
            if self.directory.is_config(key) { self.config.as_ref() } else { self.families.get(&key.parent()) }?;
        let found = listed.entries.get(key).cloned();
        (found.is_some() || !listed.is_cut).then_some(found)
    }

    fn insert(&mut self, key: &Key, dn: String, held: Held) {
        let frame = Frame { dn, before: held.clone(), after: held, rank: self.frames.len(), is_swept: false };
        self.frames.insert(key.clone(), frame);
    }

    /// The entry as earlier tasks and items leave it.
    pub fn frame(&mut self, host: &mut Host<'_>, key: &Key, dn: &Dn) -> Planned<&mut Frame> {
        if !self.frames.contains_key(key) {
            let held = match host.predicted(&Predicted(self.stored(key, ""))).or_else(|| self.listed(key)) {
                Some(held) => held,
                None => host.get(&self.named(key, dn))?,
            };
            self.insert(
                key,
                held.as_ref().map_or_else(|| self.directory.schema.spelled(dn), |record| record.dn.clone()),
                held,
            );
        }
        Ok(self.frames.get_mut(key).ok_or("an entry was lost")?)
    }

    /// The DN with the numbers that the server has given, or would give, to the levels under cn=config.
    pub fn resolve(&mut self, host: &mut Host<'_>, dn: &Dn) -> Planned<Dn> {
        let mut resolved = Dn(Vec::new());
        for level in dn.0.iter().rev() {
            let parent = self.directory.schema.key(&resolved);
            let children =
                if resolved.0.is_empty() { Vec::new() } else { self.below(host, &parent, Reach::ChildNames)?.0 };
            let level_of = |key: &Key| Dn::parse(&self.frames.get(key)?.dn).ok()?.0.into_iter().next();
            let siblings: Vec<_> = children.iter().filter_map(level_of).collect();
            resolved.0.insert(0, numbering::resolve(level, &resolved, &siblings)?);
        }
        Ok(resolved)
    }

    /// The search for what is under an entry, unless that is known without one.
    pub fn listing(&self, top: &Key, reach: Reach) -> Option<Listing> {
        let frame = self.frames.get(top).filter(|frame| frame.before.is_some() && !self.directory.is_config(top))?;
        Some(Listing(self.stored(top, &frame.dn), reach))
    }

    /// The entries that are under `top` now, and whether a size limit hides more.
    pub fn below(&mut self, host: &mut Host<'_>, top: &Key, reach: Reach) -> Planned<(Vec<Key>, bool)> {
        let listed = match self.listing(top, reach) {
            Some(listing) => host.get(&listing)?,
            None => self.config.clone().unwrap_or_default(),
        };
        let (first, place) = (Predicted(self.stored(top, "")), self.directory.place());
        let predicted =
            host.predicted_from(&first, |entry| entry.0.directory.place() == place && entry.0.key.is_within(top));
        let predicted = predicted.into_iter().map(|(Predicted(entry), held)| (entry.key, entry.dn, held));
        let found = listed.entries.range(top..).take_while(|(key, _)| key.is_within(top));
        for (key, dn, held) in
            predicted.chain(found.map(|(key, record)| (key.clone(), record.dn.clone(), Some(record.clone()))))
        {
            if !self.frames.contains_key(&key) {
                self.insert(&key, dn, held);
            }
        }
        let is_wanted = |key: &Key| key != top && (reach != Reach::ChildNames || key.parent() == *top);
        let living = self.within(top).filter(|(key, frame)| frame.after.is_some() && is_wanted(key));
        Ok((living.map(|(key, _)| key.clone()).collect(), listed.is_cut))
    }

    /// The frames of `top` and all under it.
    pub fn within<'a>(&'a self, top: &'a Key) -> impl Iterator<Item = (&'a Key, &'a Frame)> {
        self.frames.range(top..).take_while(move |(key, _)| key.is_within(top))
    }

    pub fn remove_subtree(&mut self, host: &mut Host<'_>, top: &Key) -> Planned<()> {
        let (below, is_cut) = self.below(host, top, Reach::SubtreeNames)?;
        for key in below.iter().chain([top]) {
            if let Some(frame) = self.frames.get_mut(key) {
                (frame.after, frame.is_swept) = (None, key != top);
            }
        }
        self.cut.extend(is_cut.then(|| top.clone()));
        Ok(())
    }

    /// The frames that differ, in the order of the task.
    pub fn changes(&self) -> Vec<(&Key, &Frame)> {
        let mut changes: Vec<_> = self.frames.iter().filter(|(_, frame)| frame.before != frame.after).collect();
        changes.sort_by_key(|(_, frame)| frame.rank);
        changes
    }
}
