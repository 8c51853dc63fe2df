//! From a path as the user wrote it to the entry that it names, by the model's links and folders.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::{Entry, Inode, Kind};
use crate::bail;
use crate::error::Error;
use crate::host::{Host, Planned, Stop};
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::login::WhoAmI;

/// The kernel's limit.
const MAX_LINKS: usize = 40;

/// Whether a link in the last place is followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    No,
    Yes,
}

impl From<bool> for Follow {
    fn from(follow: bool) -> Follow {
        if follow { Follow::Yes } else { Follow::No }
    }
}

#[derive(Clone, Debug)]
pub struct Located {
    /// Absolute, with no link among its folders.
    pub path: PathBuf,
    pub inode: Option<Inode>,
}

impl Located {
    pub fn existing(&self) -> Planned<&Inode> {
        self.inode.as_ref().ok_or_else(|| Stop::Missing(Error::new(format!("{} does not exist", self.path.display()))))
    }

    pub fn entry(&self) -> Entry {
        Entry(self.path.clone())
    }

    pub fn parent(&self, host: &mut Host<'_>) -> Planned<Located> {
        locate(host, self.path.parent().unwrap_or(&self.path), Follow::Yes)
    }
}

/// Fills in `~`, `~user` and `$HOME`, and puts a relative path under the working folder.
pub fn absolute(host: &mut Host<'_>, path: &Path) -> Planned<PathBuf> {
    let mut components = path.components();
    let first = components.next().map(|first| first.as_os_str().to_string_lossy()).unwrap_or_default();
    let start = match &*first {
        "/" => return Ok(path.into()),
        "~" | "$HOME" | "${HOME}" => host.get(&WhoAmI)?.home,
        _ if let Some(user) = first.strip_prefix('~') => {
            Account(Database::Users, user.into()).row(host)?.fields.get(5).cloned().unwrap_or_default().into()
        }
        _ => return Ok(host.get(&WhoAmI)?.working_folder.join(path)),
    };
    Ok(start.components().chain(components).collect())
}

pub fn locate(host: &mut Host<'_>, path: &Path, follow: Follow) -> Planned<Located> {
    let names = |path: &Path| -> Vec<OsString> {
        let named = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
        named.rev().map(|part| part.as_os_str().into()).collect()
    };
    let mut remaining = names(&absolute(host, path)?);
    let mut here = PathBuf::from("/");
    for _ in 0..MAX_LINKS {
        // Ask for the whole way at once, as if it held no more links.
        let mut guess = here.clone();
        for name in remaining.iter().rev() {
            step(&mut guess, name);
            host.want(&Entry(guess.clone()));
        }
        match walk(host, &mut here, &mut remaining, follow)? {
            Some(Inode { kind: Kind::Link(target), .. }) if follow == Follow::Yes || !remaining.is_empty() => {
                here = if target.is_absolute() { "/".into() } else { here.parent().unwrap_or(&here).into() };
                remaining.extend(names(&target));
            }
            inode => return Ok(Located { path: here, inode }),
        }
    }
    bail!("{} leads through too many links", path.display())
}

fn step(path: &mut PathBuf, name: &OsString) {
    if name == ".." { _ = path.pop() } else { path.push(name) }
}

/// Goes down to the end of the way or to the first link, and returns what is there.
fn walk(
    host: &mut Host<'_>,
    here: &mut PathBuf,
    remaining: &mut Vec<OsString>,
    follow: Follow,
) -> Planned<Option<Inode>> {
    let mut inode = host.get(&Entry(here.clone()))?;
    while let Some(name) = remaining.pop() {
        step(here, &name);
        inode = match inode {
            _ if name == ".." => host.get(&Entry(here.clone()))?,
            Some(Inode { kind: Kind::Folder, identity: None, .. }) => host.predicted(&Entry(here.clone())).flatten(),
            Some(Inode { kind: Kind::Folder, .. }) => host.get(&Entry(here.clone()))?,
            _ => None,
        };
        if matches!(inode, Some(Inode { kind: Kind::Link(_), .. })) && (follow == Follow::Yes || !remaining.is_empty())
        {
            break;
        }
    }
    Ok(inode)
}
