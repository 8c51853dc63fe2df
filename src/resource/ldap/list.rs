//! The directives, on the values of one attribute.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::item::{Verb, Witness};
use super::numbering::{numbered, split_number};
use super::password::{holds_passwords, split_scheme, verify};
use super::record::Record;
use super::schema::{Attribute, Schema};
use crate::bail;
use crate::host::Planned;
use crate::remote::ldap::Values;

/// The values of one attribute, without the numbers of an ordered one.
pub struct List<'a> {
    attribute: &'a Attribute,
    schema: &'a Schema,
    values: Values,
}

impl<'a> List<'a> {
    pub fn of(record: &Record, attribute: &'a Attribute, schema: &'a Schema) -> List<'a> {
        let mut list = List { attribute, schema, values: Vec::new() };
        list.values =
            list.in_order(record.values(&attribute.name).to_vec()).into_iter().map(|(_, value)| value).collect();
        list
    }

    pub fn stored(self) -> Values {
        match self.attribute.is_ordered {
            true => self.values.iter().enumerate().map(|(index, value)| numbered(index, value)).collect(),
            false => self.values,
        }
    }

    /// Takes the numbers off, and sorts by them if all have one.
    fn in_order(&self, values: Values) -> Vec<(Option<i64>, Vec<u8>)> {
        let split = |value: Vec<u8>| match split_number(&value) {
            (Some(number), bare) if self.attribute.is_ordered => (Some(number), bare.into()),
            _ => (None, value),
        };
        let mut values: Vec<_> = values.into_iter().map(split).collect();
        if values.iter().all(|(number, _)| number.is_some()) {
            values.sort_by_key(|(number, _)| *number);
        }
        values
    }

    fn normal(&self, value: &[u8]) -> Vec<u8> {
        self.schema.normal(self.attribute, value)
    }

    pub fn edit(&mut self, verb: Verb, values: Values, witness: &mut dyn Witness) -> Planned<()> {
        let mut wanted = self.in_order(values);
        if wanted.iter().any(|(number, bare)| number.is_some() && bare.is_empty()) {
            bail!(
                "{}: a number alone would mean another value on each run; give the value's text",
                self.attribute.name
            );
        }
        if holds_passwords(self.attribute) && !self.match_passwords(verb, &mut wanted, witness)? {
            return Ok(());
        }
        let mut seen = HashSet::new();
        wanted.retain(|(_, value)| seen.insert(self.normal(value)));
        match verb {
            Verb::Default if !self.values.is_empty() => {}
            Verb::Default | Verb::Add => self.add(wanted),
            Verb::Delete if wanted.is_empty() => self.values.clear(),
            Verb::Delete => {
                self.values = self.values.iter().filter(|value| !seen.contains(&self.normal(value))).cloned().collect()
            }
            // Modules stay in the order that they were loaded.
            Verb::Replace if self.attribute.is("olcModuleLoad") => {
                self.values = self.values.iter().filter(|value| seen.contains(&self.normal(value))).cloned().collect();
                self.add(wanted.into_iter().map(|(_, value)| (None, value)).collect());
            }
            Verb::Password if wanted.iter().all(|(_, password)| self.values.contains(password)) => {}
            Verb::Replace | Verb::Password => self.replace(wanted.into_iter().map(|(_, value)| value).collect()),
        }
        Ok(())
    }

    fn add(&mut self, wanted: Vec<(Option<i64>, Vec<u8>)>) {
        let present: HashSet<_> = self.values.iter().map(|value| self.normal(value)).collect();
        for (number, value) in wanted {
            if !present.contains(&self.normal(&value)) {
                let place = number
                    .and_then(|number| usize::try_from(number).ok())
                    .filter(|_| !self.attribute.is("olcModuleLoad"));
                self.values.insert(place.unwrap_or(usize::MAX).min(self.values.len()), value);
            }
        }
    }

    /// A value that is there already keeps its stored spelling.
    fn replace(&mut self, wanted: Values) {
        let (schema, attribute) = (self.schema, self.attribute);
        // Other servers add the classes that a class derives from.
        if attribute.is("objectClass") && !schema.is_openldap {
            let implied: BTreeSet<_> =
                schema.lineage(&wanted).iter().map(|class| self.normal(class.name.as_bytes())).collect();
            self.values = self.values.iter().filter(|value| implied.contains(&self.normal(value))).cloned().collect();
            return self.add(wanted.into_iter().map(|value| (None, value)).collect());
        }
        let mut stored: HashMap<_, _> =
            self.values.drain(..).map(|value| (schema.exact(attribute, &value), value)).collect();
        self.values =
            wanted.into_iter().map(|value| stored.remove(&schema.exact(attribute, &value)).unwrap_or(value)).collect();
    }

    /// Puts each password's stored hash in its place. Returns false if there is nothing to do.
    fn match_passwords(
        &self,
        verb: Verb,
        wanted: &mut [(Option<i64>, Vec<u8>)],
        witness: &mut dyn Witness,
    ) -> Planned<bool> {
        if self.values.is_empty() && witness.is_hidden(self.attribute)? {
            return match (verb, &*wanted) {
                (Verb::Default, _) | (Verb::Add, []) => Ok(false),
                (Verb::Replace | Verb::Password, [(_, password)]) if split_scheme(password).is_none() => {
                    Ok(!witness.admits(self.attribute, password)?)
                }
                _ => bail!(
                    "{} may not be read, so only `default`, or `replace` with one clear password, can manage it",
                    self.attribute.name
                ),
            };
        }
        for (_, password) in wanted.iter_mut().filter(|_| verb != Verb::Default) {
            let with_verdict = |verdict| self.values.iter().find(|stored| verify(stored, password) == verdict);
            match with_verdict(Some(true)) {
                Some(stored) => *password = stored.clone(),
                None if let Some(stored) = with_verdict(None)
                    && witness.admits(self.attribute, password)? =>
                {
                    *password = stored.clone()
                }
                None => {}
            }
        }
        Ok(true)
    }
}
