//! The one planner behind the modules that change entries.

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;

use super::connection::{Connection, Directory};
use super::dn::{Dn, Key};
use super::facts::{Admits, Hidden, Pending, Predicted, Reach, Stored, Touch};
use super::item::{Existence, Item, Verb, Witness};
use super::password::holds_passwords;
use super::picture::Picture;
use super::record::Record;
use super::schema::Attribute;
use super::{foresight, writes};
use crate::error::{Error, Result};
use crate::host::{Diff, Host, Plan, Planned, Planner, Stop, planner};
use crate::remote::Operation;
use crate::remote::ldap::{Action, Server, Update};
use crate::secret::Secret;
use crate::template::value::Fields;
use crate::{bail, fields};

pub struct Task {
    pub connection: Connection,
    pub items: Vec<Item>,
    /// A new userPassword goes by the password-modify operation, which has the server hash it.
    pub has_password_hashed: bool,
    /// The return values, from the writes.
    pub report: fn(&[Update]) -> Fields,
}

impl Task {
    pub fn new(connection: Connection, items: Vec<Item>) -> Task {
        let report =
            |updates: &[Update]| fields! {"dns" => updates.iter().map(|update| update.dn.clone()).collect::<Vec<_>>()};
        Task { connection, items, has_password_hashed: false, report }
    }

    pub fn planner(self) -> Result<Planner> {
        self.connection.validate()?;
        Ok(Arc::new(self).step(false, Vec::new()))
    }

    /// `written` are the writes of the earlier steps.
    fn step(self: Arc<Self>, is_configured: bool, written: Vec<Update>) -> Planner {
        planner(move |host| self.plan(host, is_configured, written.clone()))
    }

    /// cn=config goes first, since it decides how the other entries are read and compared.
    fn plan(self: &Arc<Self>, host: &mut Host<'_>, is_configured: bool, mut updates: Vec<Update>) -> Planned<Plan> {
        let directory = self.connection.open(host)?;
        let keyed = self.items.iter().map(|item| (directory.schema.key(&item.dn), item));
        let (settings, entries): (Vec<_>, Vec<_>) = keyed.partition(|(key, _)| directory.is_config(key));
        if !is_configured && !settings.is_empty() {
            let picture = draw(host, &directory, settings)?;
            let mut changes = writes::in_order(&picture);
            // What follows a new module or schema may use its names, so it is planned once the server knows them.
            let known =
                changes.iter().position(|(_, frame)| writes::extends_schema(frame)).filter(|_| !host.is_check());
            let later = changes.split_off(known.map_or(changes.len(), |last| last + 1));
            updates.extend(self.carry_out(host, &picture, &changes)?);
            if !later.is_empty() || (!changes.is_empty() && !entries.is_empty() && !host.is_check()) {
                return Ok(Plan::Then(self.clone().step(later.is_empty(), updates)));
            }
        }
        if !entries.is_empty() {
            if !host.is_check() && Pending::all(host).iter().any(|pending| pending.0 != Touch::Entries) {
                return Err(Stop::Flush);
            }
            let mut picture = draw(host, &directory, entries)?;
            if host.is_check() {
                foresight::check(host, &mut picture)?;
            } else if let Some(top) = picture.cut.first() {
                prune(host, &picture, top)?;
                return Ok(Plan::Then(self.clone().step(true, updates)));
            }
            updates.extend(self.carry_out(host, &picture, &writes::in_order(&picture))?);
        }
        Plan::returning((self.report)(&updates))
    }

    fn carry_out(
        &self,
        host: &mut Host<'_>,
        picture: &Picture,
        changes: &[writes::Change<'_>],
    ) -> Planned<Vec<Update>> {
        let server = &picture.directory.server;
        let mut updates = Vec::new();
        // Siblings under cn=config get other numbers when one of them goes, so there is no name to read them back by.
        let renumbers = changes.iter().any(|(key, frame)| picture.directory.is_config(key) && frame.after.is_none());
        for (key, frame) in changes {
            let mut update = writes::update(&picture.directory, key, frame)?;
            if self.has_password_hashed
                && let Some([password]) = frame.after.as_ref().map(|record| record.values("userPassword"))
            {
                update.action = Action::SetPassword(password.to_str_lossy().into_owned());
            }
            for touch in writes::touches(&picture.directory, key, frame) {
                if touch == Touch::Structure {
                    host.reach_unknown();
                }
                let over = (!matches!(touch, Touch::Password(_))).then(|| server.clone());
                let mark = Pending(touch, over);
                if host.predicted(&mark).is_none() {
                    host.predict(mark, (), ());
                }
            }
            if !renumbers || host.is_check() {
                host.predict(Predicted(picture.stored(key, &frame.dn)), frame.before.clone(), frame.after.clone());
            }
            updates.push(update);
        }
        writes::diffs(picture, changes).for_each(|diff| host.show(diff));
        if !updates.is_empty() {
            host.queue(Operation::Update(
                server.clone(),
                Arc::new(writes::stages(&picture.directory, changes, updates.clone())),
            ));
        }
        Ok(updates)
    }
}

/// Applies the items to a picture of their entries.
fn draw(host: &mut Host<'_>, directory: &Directory, mut items: Vec<(Key, &Item)>) -> Planned<Picture> {
    let names: Vec<_> = items.iter().map(|(key, item)| (key.clone(), &item.dn)).collect();
    let mut picture = Picture::of(host, directory, &names)?;
    for (key, item) in items.iter().filter(|(key, _)| !directory.is_config(key)) {
        picture.frame(host, key, &item.dn)?;
        want_details(host, &picture, key, item);
    }
    apply_all(host, &mut picture, &mut items)?;
    // A `default` that a later directive leaves empty would otherwise be filled only by the next run.
    let has_default = items.iter().flat_map(|(_, item)| &item.edits).any(|edit| edit.verb == Verb::Default);
    if has_default && !picture.changes().is_empty() {
        apply_all(host, &mut picture, &mut items)?;
    }
    if items.iter().any(|(_, item)| item.exclusive) {
        let listed = items.iter().map(|(key, _)| key).collect();
        for (key, _) in items.iter().filter(|(_, item)| item.exclusive) {
            remove_unlisted(host, &mut picture, key, &listed)?;
        }
    }
    for (key, item) in items.iter().filter(|(_, item)| item.existence == Existence::Absent) {
        let goes = picture.frames.get(key).is_some_and(|frame| frame.before.is_some() && frame.after.is_none());
        if goes && let Some(child) = picture.below(host, key, Reach::SubtreeNames)?.0.first() {
            let error =
                format!("`{}` is a non-leaf entry, and `{}` under it is to stay", item.dn, picture.frames[child].dn);
            return Err(Error::new(error).hint("`recursive: true` deletes subordinate entries too").into());
        }
    }
    Ok(picture)
}

/// Has all that the items may need beyond their own entries come in one request.
fn want_details(host: &mut Host<'_>, picture: &Picture, key: &Key, item: &Item) {
    let reach = if item.existence == Existence::Absent {
        Some(Reach::SubtreeNames)
    } else {
        item.exclusive.then_some(Reach::ChildNames)
    };
    reach.and_then(|reach| picture.listing(key, reach)).iter().for_each(|listing| host.want(listing));
    let Some(record) = picture.frames.get(key).and_then(|frame| frame.before.as_ref()) else { return };
    if item.existence != Existence::Created
        && record.values("userPassword").is_empty()
        && item.edits.iter().any(|edit| edit.attribute.eq_ignore_ascii_case("userPassword"))
    {
        host.want(&Hidden(picture.stored(key, &record.dn), "userPassword".into()));
    }
}

fn apply_all(host: &mut Host<'_>, picture: &mut Picture, items: &mut [(Key, &Item)]) -> Planned<()> {
    for (key, item) in items {
        let resolved = picture.directory.is_config(key).then(|| picture.resolve(host, &item.dn)).transpose()?;
        if let Some(dn) = &resolved {
            *key = picture.directory.schema.key(dn);
        }
        apply(host, picture, key, resolved.as_ref().unwrap_or(&item.dn), item)?;
    }
    Ok(())
}

fn apply(host: &mut Host<'_>, picture: &mut Picture, key: &Key, dn: &Dn, item: &Item) -> Planned<()> {
    let directory = picture.directory.clone();
    let frame = picture.frame(host, key, dn)?;
    let mut record = match (item.existence, &frame.after) {
        (Existence::Absent, Some(_)) if item.recursive => return picture.remove_subtree(host, key),
        (Existence::Absent, _) => {
            frame.after = None;
            return Ok(());
        }
        (Existence::Created, Some(_)) => return Ok(()),
        (Existence::Required, None) => {
            return Err(Stop::Missing(Error::new(format!("`{dn}` does not exist (no such object)"))));
        }
        (_, Some(record)) => record.clone(),
        (_, None) => Arc::new(Record { dn: frame.dn.clone(), ..Record::default() }),
    };
    let mut witness = Interview {
        host,
        directory: &directory,
        key,
        found: frame.before.as_deref().filter(|_| frame.after.is_some()),
    };
    item.apply(&mut record, dn, frame.after.is_none(), &directory.schema, &mut witness)?;
    if let Some(before) = &frame.before {
        record.keep_spellings(before, &directory.schema);
    }
    (frame.after, frame.is_swept) = (Some(record), false);
    Ok(())
}

fn remove_unlisted(host: &mut Host<'_>, picture: &mut Picture, parent: &Key, listed: &BTreeSet<&Key>) -> Planned<()> {
    let (mut children, is_cut) = picture.below(host, parent, Reach::ChildNames)?;
    if is_cut {
        let error = format!(
            "the server's size limit hides some children of `{}`, so `exclusive` cannot tell which must go",
            picture.frames[parent].dn
        );
        return Err(Error::new(error).hint("bind as the rootdn, or raise `size.prtotal`").into());
    }
    children.retain(|child| !listed.range::<&Key, _>(child..).next().is_some_and(|key| key.is_within(child)));
    children
        .iter()
        .filter_map(|child| picture.listing(child, Reach::SubtreeNames))
        .for_each(|listing| host.want(&listing));
    children.iter().try_for_each(|child| picture.remove_subtree(host, child))
}

/// Deletes as many leaves as the server will list, of a subtree that it will not list whole.
fn prune(host: &mut Host<'_>, picture: &Picture, top: &Key) -> Planned<()> {
    let listing = picture.listing(top, Reach::LeafNames).ok_or("an entry was lost")?;
    let leaves = host.get(&listing)?;
    let doomed =
        leaves.entries.iter().filter(|(key, _)| picture.frames.get(key).is_none_or(|frame| frame.after.is_none()));
    let mut updates = Vec::new();
    for (key, record) in doomed {
        host.predict(Predicted(picture.stored(key, &record.dn)), Some(record.clone()), None);
        updates.push(Update { dn: record.dn.clone(), action: Action::Delete, version: None, is_referral: false });
    }
    if updates.is_empty() {
        bail!("the server's size limit hides what is left under `{}`", listing.0.dn);
    }
    host.show(Diff::new(format!("dn: {}", listing.0.dn)).note(format!("# {} entries under it go", updates.len())));
    host.queue(Operation::Update(picture.directory.server.clone(), Arc::new(vec![updates])));
    Ok(())
}

/// Asks the server about an entry's passwords.
struct Interview<'a, 'h> {
    host: &'a mut Host<'h>,
    directory: &'a Directory,
    key: &'a Key,
    /// The entry before the task.
    found: Option<&'a Record>,
}

impl Witness for Interview<'_, '_> {
    fn is_hidden(&mut self, attribute: &Attribute) -> Planned<bool> {
        let unseen =
            self.found.filter(|record| record.values(&attribute.name).is_empty() && attribute.is("userPassword"));
        let Some(record) = unseen else { return Ok(false) };
        let entry = Stored { directory: self.directory.clone(), key: self.key.clone(), dn: record.dn.clone() };
        let was_seen = self.host.predicted(&Pending(Touch::password_of(&record.dn), None)).is_some();
        Ok(!was_seen && self.host.get(&Hidden(entry, attribute.name.clone()))?)
    }

    fn admits(&mut self, attribute: &Attribute, password: &[u8]) -> Planned<bool> {
        let Some(account) = self
            .found
            .filter(|_| holds_passwords(attribute) && !password.is_empty())
            .and_then(|record| writes::account(record, attribute))
        else {
            return Ok(false);
        };
        if self.host.is_check() {
            return Err(Stop::Unknown(format!(
                "only a bind can test the password of `{account}`, and a failed one may lock it"
            )));
        }
        let credentials = Some((account, Secret::new(&password.to_str_lossy())));
        self.host.get(&Admits(Arc::new(Server { credentials, ..(*self.directory.server).clone() })))
    }
}
