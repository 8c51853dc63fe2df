//! What setfacl does to one file.

use crate::error::{Error, Result};
use crate::resource::file::permissions::{Acl, Permissions, Tag};

choices! {
    pub enum MaskRule { Default = "default", Always = "mask", Never = "no_mask" }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rights {
    bits: u8,
    /// `X`: execute, for folders and for files that someone may execute already.
    conditional_execute: bool,
}

impl Rights {
    pub fn parse(text: &str) -> Result<Rights> {
        let invalid =
            || Error::new(format!("'{text}' is not a set of permissions")).hint("use the letters r, w, x and X");
        if let [digit @ b'0'..=b'7'] = text.as_bytes() {
            return Ok(Rights { bits: digit - b'0', conditional_execute: false });
        }
        let bit = |letter| "xwrX-".find(letter).map(|index| (1u8 << index) & 7);
        let bits = text.chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?)).filter(|_| !text.is_empty());
        Ok(Rights { bits: bits.ok_or_else(invalid)?, conditional_execute: text.contains('X') })
    }
}

parameter!(Rights, Text, |value| Rights::parse(&value.to_string()));

/// One `-m` entry, or without rights one `-x` entry.
#[derive(Clone, Copy, Debug)]
pub struct Edit {
    pub default: bool,
    pub tag: Tag,
    pub rights: Option<Rights>,
}

/// One call of setfacl.
#[derive(Clone)]
pub struct Command {
    pub edits: Vec<Edit>,
    pub mask: MaskRule,
}

impl Command {
    fn apply(&self, before: &Permissions, is_folder: bool) -> Permissions {
        let mut after = before.clone();
        for (default, acl) in [(false, &mut after.access), (true, &mut after.default)] {
            for edit in self.edits.iter().filter(|edit| edit.default == default && (is_folder || !default)) {
                match edit.rights {
                    Some(rights) => {
                        let may_execute = is_folder || acl.values().any(|bits| bits & 1 == 1);
                        acl.insert(edit.tag, rights.bits | u8::from(rights.conditional_execute && may_execute))
                    }
                    None => acl.remove(&edit.tag),
                };
            }
        }
        if !after.default.is_empty() {
            for (tag, bits) in after.access.iter().filter(|(tag, _)| !tag.is_named() && **tag != Tag::Mask) {
                after.default.entry(*tag).or_insert(*bits);
            }
        }
        for (default, acl) in [(false, &mut after.access), (true, &mut after.default)] {
            let tags: Vec<_> = self.edits.iter().filter(|edit| edit.default == default).map(|edit| edit.tag).collect();
            if !tags.is_empty() {
                let by_default = self.mask == MaskRule::Default && !tags.contains(&Tag::Mask);
                settle_mask(acl, self.mask == MaskRule::Always || by_default);
            }
        }
        after
    }

    /// The outcome of calling it until nothing changes, and how many calls change something. An `X` can take two:
    /// it sees the `x` that a later entry gives only the next time.
    pub fn settle(&self, before: &Permissions, is_folder: bool) -> (Permissions, usize) {
        const MAX_CALLS: usize = 4;
        let mut permissions = before.clone();
        for calls in 0..MAX_CALLS {
            let next = self.apply(&permissions, is_folder);
            if next == permissions {
                return (permissions, calls);
            }
            permissions = next;
        }
        (permissions, MAX_CALLS)
    }

    /// Drops the named entries that are not listed, and the default ACL if nothing of it is listed.
    pub fn without_strangers(&self, before: &Permissions) -> Permissions {
        let mut after = before.clone();
        for (default, acl) in [(false, &mut after.access), (true, &mut after.default)] {
            let listed: Vec<_> =
                self.edits.iter().filter(|edit| edit.default == default).map(|edit| edit.tag).collect();
            let (count, needs_mask) = (acl.len(), listed.iter().any(|tag| tag.is_named() || *tag == Tag::Mask));
            acl.retain(|tag, _| match tag {
                _ if default && listed.is_empty() => false,
                Tag::Mask => needs_mask,
                _ => !tag.is_named() || listed.contains(tag),
            });
            // A mask that a stranger's rights had widened must not make an `X` grant execute.
            if acl.len() != count {
                settle_mask(acl, self.mask != MaskRule::Never && !listed.contains(&Tag::Mask));
            }
        }
        after
    }
}

impl Edit {
    /// The entry for setfacl's command line. Ids are numbers, which setfacl cannot mistake for anything else.
    pub fn argument(&self) -> String {
        let rights = self.rights.map(|rights| {
            let letters = crate::resource::file::permissions::rwx(rights.bits);
            format!(":{letters}{}", if rights.conditional_execute { "X" } else { "" })
        });
        format!("{}{}{}", if self.default { "default:" } else { "" }, self.tag, rights.unwrap_or_default())
    }
}

fn settle_mask(acl: &mut Acl, recalculate: bool) {
    if !acl.keys().any(|tag| tag.is_named() || *tag == Tag::Mask) {
        return;
    }
    let masked = acl.iter().filter(|(tag, _)| **tag == Tag::OwningGroup || (recalculate && tag.is_named()));
    let union = masked.fold(0, |union, (_, bits)| union | bits);
    if recalculate || !acl.contains_key(&Tag::Mask) {
        acl.insert(Tag::Mask, union);
    }
}
