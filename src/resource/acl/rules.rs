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

impl Edit {
    pub fn apply(&self, before: &Permissions, is_folder: bool, mask: MaskRule) -> Permissions {
        let mut after = before.clone();
        if self.default && (!is_folder || (self.rights.is_none() && before.default.is_empty())) {
            return after;
        }
        let acl = if self.default { &mut after.default } else { &mut after.access };
        if acl.is_empty() {
            acl.extend(
                before.access.iter().filter(|(tag, _)| matches!(tag, Tag::Owner | Tag::OwningGroup | Tag::Other)),
            );
        }
        match self.rights {
            Some(rights) => {
                let may_execute = is_folder || acl.values().any(|bits| bits & 1 == 1);
                acl.insert(self.tag, rights.bits | u8::from(rights.conditional_execute && may_execute))
            }
            None => acl.remove(&self.tag),
        };
        settle_mask(acl, mask == MaskRule::Always || (mask == MaskRule::Default && self.tag != Tag::Mask));
        after
    }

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
