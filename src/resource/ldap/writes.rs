//! From the net difference of each entry to requests in a safe order, and to a diff.

use std::cmp::Reverse;
use std::collections::HashSet;

use bstr::ByteSlice;

use super::connection::Directory;
use super::dn::Key;
use super::facts::Touch;
use super::ldif;
use super::masking::masked;
use super::matching::Rule;
use super::numbering::split_number;
use super::password::holds_passwords;
use super::picture::{Frame, Picture};
use super::record::Record;
use super::schema::Attribute;
use crate::bail;
use crate::error::Result;
use crate::host::{Diff, DiffLine};
use crate::remote::ldap::{Action, Modification, Stages, Update, Values};

pub type Change<'a> = (&'a Key, &'a Frame);

static NOTHING: Record = Record { dn: String::new(), attributes: std::collections::BTreeMap::new(), version: None };

impl Frame {
    /// Before and after, where a missing entry is an empty one.
    pub fn records(&self) -> (&Record, &Record) {
        (self.before.as_deref().unwrap_or(&NOTHING), self.after.as_deref().unwrap_or(&NOTHING))
    }
}

/// The order of the task, except that a parent is made before its children and removed after them.
pub fn in_order(picture: &Picture) -> Vec<Change<'_>> {
    let (mut ordered, mut done) = (Vec::new(), HashSet::new());
    let mut changes = picture.changes();
    // Under cn=config an entry that goes renumbers those after it, so these come last, and from the back.
    let number = |frame: &Frame| frame.dn.split_once('=').and_then(|(_, value)| split_number(value.as_bytes()).0);
    changes.sort_by_key(|(key, frame)| {
        (picture.directory.is_config(key) && frame.after.is_none()).then(|| Reverse((key.depth(), number(frame))))
    });
    for (key, frame) in changes {
        if done.contains(key) {
            continue;
        }
        let mut group: Vec<Change<'_>> = match frame.after {
            None => picture.within(key).filter(|(_, frame)| frame.before.is_some()).collect(),
            Some(_) => {
                let is_new = |(_, frame): &Change<'_>| frame.before.is_none() && frame.after.is_some();
                let new_parent = |(key, _): &Change<'_>| picture.frames.get_key_value(&key.parent()).filter(is_new);
                std::iter::successors(Some((key, frame)), new_parent).collect()
            }
        };
        group.sort_by_cached_key(|(key, _)| if frame.after.is_none() { usize::MAX - key.depth() } else { key.depth() });
        ordered.extend(group.into_iter().filter(|(key, _)| done.insert(*key)));
    }
    ordered
}

fn wire_name(attribute: &Attribute) -> String {
    format!("{}{}", attribute.name, if attribute.needs_binary { ";binary" } else { "" })
}

fn without(values: &[Vec<u8>], others: &[Vec<u8>]) -> Values {
    let others: HashSet<_> = others.iter().collect();
    values.iter().filter(|value| !others.contains(value)).cloned().collect()
}

pub fn update(directory: &Directory, key: &Key, frame: &Frame) -> Result<Update> {
    let ((before, after), schema) = (frame.records(), &directory.schema);
    let action = match (&frame.before, &frame.after) {
        (_, None) => Action::Delete,
        (None, _) if after.values("objectClass").is_empty() => {
            bail!("`{}` does not exist, and cannot be made without an objectClass", frame.dn)
        }
        (None, _) => Action::Add(
            after
                .attributes
                .iter()
                .map(|(name, values)| (wire_name(&schema.attribute(name)), values.clone()))
                .collect(),
        ),
        _ => {
            let mut changes = Vec::new();
            for name in before.differing(after) {
                let attribute = schema.attribute(name);
                let steps =
                    modifications(&attribute, before.values(name), after.values(name), directory.is_config(key));
                if attribute.is("olcModuleLoad") && steps.iter().any(|(kind, _)| *kind != Modification::Add) {
                    bail!(
                        "olcModuleLoad of `{}`: a running slapd cannot unload a module; list all that are loaded, or use `add`",
                        frame.dn
                    );
                }
                changes.extend(steps.into_iter().map(|(kind, values)| (kind, wire_name(&attribute), values)));
            }
            Action::Modify(changes)
        }
    };
    let version = before.version.clone().filter(|_| !directory.is_config(key));
    let is_referral = before.values("objectClass").iter().any(|class| class.eq_ignore_ascii_case(b"referral"));
    Ok(Update { dn: frame.dn.clone(), action, version, is_referral })
}

/// Only the values that differ, where the server can tell them apart.
fn modifications(
    attribute: &Attribute,
    before: &[Vec<u8>],
    after: &[Vec<u8>],
    is_config: bool,
) -> Vec<(Modification, Values)> {
    let (gone, new) = (without(before, after), without(after, before));
    let is_whole = gone.len() == before.len() && !attribute.is("olcModuleLoad");
    let is_positional = !gone.is_empty() && (attribute.is_ordered || is_config);
    if is_whole || is_positional || attribute.rule == Rule::None || !attribute.is_known {
        return vec![(Modification::Replace, after.into())];
    }
    [(Modification::Delete, gone), (Modification::Add, new)]
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
        .collect()
}

/// The DN that binds with a password of this entry.
pub fn account(record: &Record, attribute: &Attribute) -> Option<String> {
    match attribute.is("userPassword") {
        true => Some(record.dn.clone()),
        false => ["olcRootDN", "nsslapd-rootdn"]
            .iter()
            .find_map(|name| record.values(name).first())
            .map(|dn| dn.to_str_lossy().into_owned()),
    }
}

/// Whether the server will know more attributes or classes after this change.
pub fn extends_schema(frame: &Frame) -> bool {
    let (before, after) = frame.records();
    ["olcModuleLoad", "olcAttributeTypes", "olcObjectClasses"]
        .iter()
        .any(|name| after.values(name).len() > before.values(name).len())
}

/// What a change means for later tasks, beyond the entry itself.
pub fn touches(directory: &Directory, key: &Key, frame: &Frame) -> Vec<Touch> {
    const STRUCTURAL: [&str; 5] =
        ["olcModuleLoad", "olcSuffix", "olcAttributeTypes", "olcObjectClasses", "olcDatabase"];
    let (before, after) = frame.records();
    let changed: Vec<_> = before.differing(after).map(|name| directory.schema.attribute(name)).collect();
    let is_structural =
        frame.before.is_none() || frame.after.is_none() || changed.iter().any(|it| STRUCTURAL.contains(&it.base()));
    let general = match directory.is_config(key) {
        true if is_structural => Touch::Structure,
        true => Touch::Settings,
        false => Touch::Entries,
    };
    let accounts =
        changed.iter().filter(|it| holds_passwords(it) || it.is("olcRootDN")).filter_map(|it| account(after, it));
    accounts.map(|dn| Touch::password_of(&dn)).chain([general]).collect()
}

/// A server may carry out requests that it has at hand in any order, so one that depends on another begins a new stage.
pub fn stages(directory: &Directory, changes: &[Change<'_>], updates: Vec<Update>) -> Stages {
    let (mut stages, mut owned, mut mentioned) = (Stages::new(), HashSet::new(), HashSet::new());
    let mut was_deletion = false;
    for ((key, frame), update) in changes.iter().zip(updates) {
        let (owns, mentions) = ties(directory, key, frame);
        let is_tied = owns.iter().any(|it| mentioned.contains(it)) || mentions.iter().any(|it| owned.contains(it));
        let turns = std::mem::replace(&mut was_deletion, frame.after.is_none()) != frame.after.is_none();
        if stages.is_empty() || is_tied || turns || directory.is_config(key) {
            stages.push(Vec::new());
            (owned, mentioned) = Default::default();
        }
        owned.extend(owns);
        mentioned.extend(mentions);
        stages.last_mut().into_iter().zip([update]).for_each(|(stage, update)| stage.push(update));
    }
    stages
}

/// What a change settles (its entry, and values that it gives up), and what it rests on (its parent, and values that it
/// takes). Overlays such as memberof and unique make these matter.
fn ties(directory: &Directory, key: &Key, frame: &Frame) -> (Values, Values) {
    let (mut owns, mut mentions) = (vec![key.0.clone().into_bytes()], vec![key.parent().0.into_bytes()]);
    let (before, after) = frame.records();
    for name in before.differing(after).filter(|_| frame.after.is_some()) {
        let attribute = directory.schema.attribute(name);
        let normal = |values: Values| values.into_iter().map(|value| directory.schema.normal(&attribute, &value));
        owns.extend(normal(without(before.values(name), after.values(name))));
        mentions.extend(normal(without(after.values(name), before.values(name))));
    }
    (owns, mentions)
}

pub fn diffs<'a>(picture: &'a Picture, changes: &'a [Change<'a>]) -> impl Iterator<Item = Diff> + 'a {
    changes.iter().filter(|(_, frame)| !frame.is_swept).map(|(key, frame)| {
        let (diff, (before, after)) = (Diff::new(format!("dn: {}", frame.dn)), frame.records());
        if frame.after.is_none() {
            let diff = diff.note("changetype: delete");
            let least = if picture.cut.contains(key) { "at least " } else { "" };
            return match picture.within(key).filter(|(_, frame)| frame.is_swept && frame.before.is_some()).count() {
                0 => diff,
                count => diff
                    .note(format!("# with {least}{count} {} under it", if count == 1 { "entry" } else { "entries" })),
            };
        }
        let mut diff = diff.note(if frame.before.is_none() { "changetype: add" } else { "changetype: modify" });
        for name in before.differing(after) {
            let lines = |values: Values| values.into_iter().map(|value| ldif::line(name, &masked(name, &value)));
            diff.lines.extend(lines(without(before.values(name), after.values(name))).map(DiffLine::Removed));
            diff.lines.extend(lines(without(after.values(name), before.values(name))).map(DiffLine::Added));
        }
        diff
    })
}
