//! The mode and both ACLs of a file as one value, since the kernel keeps them as one.

use std::collections::BTreeMap;
use std::fmt;

/// Whom an ACL entry is for, in the order that getfacl lists them. The owner is not the same as a named user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tag {
    Owner,
    User(u32),
    OwningGroup,
    Group(u32),
    Mask,
    Other,
}

/// The `rwx` bits of each entry.
pub type Acl = BTreeMap<Tag, u8>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Permissions {
    /// The setuid, setgid and sticky bits, where a mode has them.
    pub special: u32,
    pub access: Acl,
    pub default: Acl,
}

impl Tag {
    pub fn is_named(self) -> bool {
        matches!(self, Tag::User(_) | Tag::Group(_))
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Tag::Owner => f.write_str("user:"),
            Tag::User(id) => write!(f, "user:{id}"),
            Tag::OwningGroup => f.write_str("group:"),
            Tag::Group(id) => write!(f, "group:{id}"),
            Tag::Mask => f.write_str("mask:"),
            Tag::Other => f.write_str("other:"),
        }
    }
}

pub fn rwx(bits: u8) -> String {
    "rwx".chars().zip([4, 2, 1]).map(|(letter, bit)| if bits & bit == 0 { '-' } else { letter }).collect()
}

/// The entries that the three digits of a mode stand for. Once there is a mask, the group's digit is the mask.
fn mode_tags(acl: &Acl) -> [(Tag, u32); 3] {
    [(Tag::Owner, 6), (if acl.contains_key(&Tag::Mask) { Tag::Mask } else { Tag::OwningGroup }, 3), (Tag::Other, 0)]
}

fn mode_of(acl: &Acl) -> u32 {
    mode_tags(acl).iter().map(|(tag, shift)| u32::from(acl.get(tag).copied().unwrap_or(0)) << shift).sum()
}

impl Permissions {
    pub fn from_mode(mode: u32) -> Permissions {
        let mut permissions = Permissions::default();
        permissions.chmod(mode);
        permissions
    }

    /// What a new file gets in a folder with these permissions. A default ACL takes the place of the umask.
    pub fn inherited(&self, is_folder: bool, umask: u32) -> Permissions {
        let requested = if is_folder { 0o777 } else { 0o666 };
        let mut child = Permissions { access: self.default.clone(), ..Permissions::default() };
        child.chmod(requested & if self.default.is_empty() { !umask } else { mode_of(&self.default) });
        if is_folder {
            child.special = self.special & 0o2000;
            child.default = self.default.clone();
        }
        child
    }

    pub fn mode(&self) -> u32 {
        self.special | mode_of(&self.access)
    }

    pub fn chmod(&mut self, mode: u32) {
        self.special = mode & 0o7000;
        for (tag, shift) in mode_tags(&self.access) {
            self.access.insert(tag, (mode >> shift & 7) as u8);
        }
    }

    /// Each entry with whether it is a default one.
    pub fn entries(&self) -> impl Iterator<Item = (bool, Tag, u8)> + '_ {
        [(false, &self.access), (true, &self.default)]
            .into_iter()
            .flat_map(|(is_default, acl)| acl.iter().map(move |(tag, bits)| (is_default, *tag, *bits)))
    }

    /// The entries as `getfacl -n` prints them.
    pub fn lines(&self) -> Vec<String> {
        self.entries()
            .map(|(is_default, tag, bits)| format!("{}{tag}:{}", if is_default { "default:" } else { "" }, rwx(bits)))
            .collect()
    }
}
