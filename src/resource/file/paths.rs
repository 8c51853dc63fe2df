//! From a path as the user wrote it to the entry that it names, by the model's links and folders.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::{Entry, Inode, Kind, sweep};
use crate::error::Error;
use crate::host::{Host, Planned, Stop};
use crate::remote::{STALE, Script};
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::login::WhoAmI;
use crate::{bail, sh};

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

    pub fn regular(&self) -> Planned<&Inode> {
        match self.existing()? {
            inode if inode.kind == Kind::File => Ok(inode),
            inode => bail!("{} is {}, not a file", self.path.display(), inode.kind),
        }
    }

    pub fn folder(&self) -> Planned<&Inode> {
        match self.existing()? {
            inode if inode.is_folder() => Ok(inode),
            inode => bail!("{} is {}, not a folder", self.path.display(), inode.kind),
        }
    }

    /// Has the task planned again if a link has taken the place of this path or of one of its folders.
    pub fn unless_swapped(&self) -> Script {
        sh!(
            r#"_at={}; while [ -n "$_at" ]; do [ ! -L "$_at" ] || { echo "$_at became a link" >&2; exit {}; }; _at=${_at%/*}; done"#,
            self.path,
            STALE
        )
    }

    /// What is at a name in this folder. A link is not followed.
    pub(super) fn child(&self, host: &mut Host<'_>, name: &std::ffi::OsStr) -> Planned<Located> {
        let path = self.path.join(name);
        Ok(Located { inode: look_inside(host, self.inode.as_ref(), &path)?, path })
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

/// Finds what a path names. It fails at a link by which one user could have root work on another's files.
pub fn locate(host: &mut Host<'_>, path: &Path, follow: Follow) -> Planned<Located> {
    let mut links = Vec::new();
    let located = trace(host, path, follow, &mut links)?;
    links.iter().try_for_each(|link| refuse_if_planted(host, link))?;
    Ok(located)
}

/// Finds what a path names through any link, for a task that only describes it.
pub(super) fn observe(host: &mut Host<'_>, path: &Path, follow: Follow) -> Planned<Located> {
    trace(host, path, follow, &mut Vec::new())
}

fn refuse_if_planted(host: &mut Host<'_>, link: &Located) -> Planned<()> {
    let owner = link.existing()?;
    if owner.uid == 0 || host.get(&WhoAmI)?.uid != 0 {
        return Ok(());
    }
    let folder = link.parent(host)?;
    if folder.existing()?.uid == 0 && folder.existing()?.permissions.mode() & 0o022 == 0 {
        return Ok(());
    }
    let mut reached = observe(host, &link.path, Follow::Yes)?;
    while reached.inode.is_none() && reached.path.pop() {
        reached = observe(host, &reached.path, Follow::Yes)?;
    }
    if reached.existing()?.uid == owner.uid {
        return Ok(());
    }
    let ([user, _], link, target) = (owner.names(), link.path.display(), reached.path.display());
    let error = Error::new(format!("the link {link} belongs to {user} but leads to {target}, which does not"));
    Err(error.hint("root does not follow such a link; name the real path, or give the link to root").into())
}

/// Adds the links that it follows to `links`.
fn trace(host: &mut Host<'_>, path: &Path, follow: Follow, links: &mut Vec<Located>) -> Planned<Located> {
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
            Some(ref link @ Inode { kind: Kind::Link(ref target), .. })
                if follow == Follow::Yes || !remaining.is_empty() =>
            {
                links.push(Located { path: here.clone(), inode: Some(link.clone()) });
                here = if target.is_absolute() { "/".into() } else { here.parent().unwrap_or(&here).into() };
                remaining.extend(names(target));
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
    let mut inode = look(host, here)?;
    while let Some(name) = remaining.pop() {
        step(here, &name);
        inode = if name == ".." { look(host, here)? } else { look_inside(host, inode.as_ref(), here)? };
        if matches!(inode, Some(Inode { kind: Kind::Link(_), .. })) && (follow == Follow::Yes || !remaining.is_empty())
        {
            break;
        }
    }
    Ok(inode)
}

fn look_inside(host: &mut Host<'_>, folder: Option<&Inode>, path: &Path) -> Planned<Option<Inode>> {
    match folder.filter(|folder| folder.is_folder()) {
        Some(Inode { identity: None, .. }) => Ok(host.predicted(&Entry(path.into())).flatten()),
        Some(_) => look(host, path),
        None => Ok(None),
    }
}

fn look(host: &mut Host<'_>, path: &Path) -> Planned<Option<Inode>> {
    let entry = Entry(path.into());
    match host.predicted(&entry) {
        Some(Some(inode)) if inode.is_outline() => Ok(Some(inode.filled_in(host.found(&entry)?.as_ref()))),
        Some(predicted) => Ok(predicted),
        None => Ok(host.found(&entry)?.map(|found| sweep::current(host, path, found))),
    }
}
