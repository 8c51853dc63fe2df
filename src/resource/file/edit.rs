//! The changes that can be made to a path. Each plans its script, its prediction and its diff together.

use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;

use super::attributes::adjust;
use super::inode::Details;
use super::permissions::Permissions;
use super::removal::forget_contents;
use super::{Attributes, Digest, Inode, Kind, Located};
use crate::error::Error;
use crate::host::{Diff, Fact, Host, Planned, Probe, Stop};
use crate::remote::{STALE, Script};
use crate::resource::system::login::WhoAmI;
use crate::{bail, sh};

/// The names of the user whom a task runs as, and of that user's group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct OwnNames;

impl Fact for OwnNames {
    type State = [Option<Arc<str>>; 2];
    const LASTING: bool = true;

    fn probes(_: &[OwnNames]) -> Vec<Probe<OwnNames>> {
        vec![Probe::shell(&[OwnNames], [sh!("id -un"), sh!("id -gn")], |_, outputs| {
            Ok(vec![Ok(outputs.map(|output| Some(output.success().ok()?.trim().to_str_lossy().into())))])
        })]
    }
}

/// What the host would make at a path that is free.
pub(super) fn newborn(host: &mut Host<'_>, target: &Located, kind: Kind) -> Planned<Inode> {
    let parent = target.parent(host);
    want_login(host);
    let parent = parent?;
    let Some(folder) = parent.inode.filter(Inode::is_folder) else {
        return Err(Stop::Missing(Error::new(format!("the folder {} does not exist", parent.path.display()))));
    };
    born_in(host, &folder, kind)
}

/// Has what [`newborn`] needs come with the next read.
pub(super) fn want_login(host: &mut Host<'_>) {
    host.want(&WhoAmI);
    host.want(&OwnNames);
}

pub(super) fn born_in(host: &mut Host<'_>, folder: &Inode, kind: Kind) -> Planned<Inode> {
    let (login, mut names) = (host.get(&WhoAmI)?, host.get(&OwnNames)?);
    let permissions = match kind {
        Kind::Link(_) => Permissions::from_mode(0o777),
        _ => folder.permissions.inherited(kind == Kind::Folder, login.umask),
    };
    let mut gid = login.gid;
    if folder.permissions.special & 0o2000 != 0 {
        (gid, names[1]) = (folder.gid, folder.details.names[1].clone());
    }
    let details = Details { size: 0, links: 1, times: [host.now().as_second(); 3], names };
    Ok(Inode { kind, uid: login.uid, gid, permissions, identity: None, details })
}

pub(super) fn announce(path: &Path, inode: &Inode) -> Diff {
    let owner = inode.names().join(":");
    Diff::new(path.display()).note(format!("new: {}, mode {}, owner {owner}", inode.kind, inode.octal_mode()))
}

/// Makes a folder and its missing parents, each with the attributes. One that exists is left alone.
pub fn make_folders(host: &mut Host<'_>, target: &Located, attributes: &Attributes) -> Planned<Inode> {
    match &target.inode {
        Some(inode) if inode.is_folder() => return Ok(inode.clone()),
        Some(inode) => bail!("{} is {}, not a folder", target.path.display(), inode.kind),
        None => {}
    }
    let parent = target.parent(host)?;
    make_folders(host, &parent, attributes)?;
    let born = newborn(host, target, Kind::Folder)?;
    let after = attributes.applied_to(host, &born)?;
    let mut script = parent.unless_swapped();
    script.then(sh!("mkdir {} || { [ ! -e {} ] || exit {}; exit 1; }", target.path, target.path, STALE));
    script.then(adjust(&target.path, &born, &after));
    host.write(script);
    host.show(announce(&target.path, &after));
    host.predict(target.entry(), None, Some(after.clone()));
    attributes.marks.enforce(host, &target.path, true)?;
    Ok(after)
}

/// Makes a link, in one step over whatever is there.
pub fn link(host: &mut Host<'_>, at: &Located, target: &Path) -> Planned<Inode> {
    let born = newborn(host, at, Kind::Link(target.into()))?;
    let mut script = stage_beside(&at.path);
    script.then(sh!(r#"ln -s -- {} "$_new"; mv -fT "$_new" {}"#, target, at.path));
    host.write(script);
    let was = at.inode.as_ref().map_or("absent".into(), |inode| inode.kind.to_string());
    host.show(Diff::new(at.path.display()).note(format!("{was} -> {}", born.kind)));
    host.predict(at.entry(), at.inode.clone(), Some(born.clone()));
    forget_contents(host, &at.path);
    Ok(born)
}

/// Gives a file another name, in one step over whatever is there.
pub(super) fn hard_link(host: &mut Host<'_>, at: &Located, source: &Located) -> Planned<Inode> {
    newborn(host, at, Kind::File)?;
    let mut inode = source.regular()?.clone();
    inode.details.links += 1;
    let mut script = stage_beside(&at.path);
    script.then(sh!(r#"ln -- {} "$_new"; mv -fT "$_new" {}"#, source.path, at.path));
    host.write(script);
    // The source's count of names changes too, and a file that a plan makes has no identity to share yet.
    host.reach_unknown();
    host.show(Diff::new(at.path.display()).note(format!("another name for {}", source.path.display())));
    host.predict(at.entry(), at.inode.clone(), Some(inode.clone()));
    if host.is_check() {
        let body = super::Body::on_host(host, source)?;
        host.predict(Digest(at.path.clone()), None, Some(body));
    }
    Ok(inode)
}

/// Makes `$_stage`, a private folder beside `path` that goes when the script ends, and names `$_new` in it.
/// What is made there inherits the group and the default ACL just as it would at `path`.
pub(super) fn stage_beside(path: &Path) -> Script {
    let folder = Located { path: path.parent().unwrap_or(path).into(), inode: None };
    sh!(
        r#"{}
        _stage=$(mktemp -d {}); trap 'rm -rf "$_stage"' EXIT; trap 'exit 1' HUP INT TERM PIPE; _new="$_stage"/{}"#,
        folder.unless_swapped(),
        path.with_file_name(".push.XXXXXXXX"),
        Path::new(path.file_name().unwrap_or_default())
    )
}
