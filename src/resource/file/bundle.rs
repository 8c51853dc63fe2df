//! Brings many files under a folder to their content: a copied folder, or an unpacked archive.
//!
//! What is new goes in one tar stream for each folder that gains it, and is renamed into place once all has arrived.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::contents::Origin;
use super::edit::{self, announce, born_in, stage_beside};
use super::{Attributes, Body, Digest, Entry, Follow, Inode, Kind, Located, WriteOptions, locate, write};
use crate::host::{Diff, Host, Planned};
use crate::remote::{Operation, STALE, Script, Transfer};
use crate::resource::system::login::WhoAmI;
use crate::{bail, sh};

#[derive(Clone)]
pub enum Item {
    File(Body),
    Folder,
    Link(PathBuf),
}

#[derive(Clone)]
pub struct Member {
    pub item: Item,
    pub mode: u32,
    /// In seconds, if it is to be kept.
    pub modified: Option<i64>,
    /// The owner and the group in an archive, each by name if it has one, and by number.
    pub owners: Option<[(String, u32); 2]>,
}

/// By relative path. The folders of each member are members too.
pub type Members = BTreeMap<PathBuf, Member>;

/// How members are put in place.
pub trait Policy {
    fn options(&self, host: &mut Host<'_>, member: &Member, exists: bool) -> Planned<WriteOptions>;

    /// Whether what is there stays as it is.
    fn spares(&self, member: &Member, found: &Inode) -> bool;

    /// Called before a file is replaced.
    fn before_replacing(&self, _host: &mut Host<'_>, _file: &Located) {}
}

/// Has all that [`unfold`] will ask for come with the next read, on the guess that no link leads to `top`.
pub fn want(host: &mut Host<'_>, top: &Path, members: &Members) {
    for (name, member) in members.iter().filter(|_| top.is_absolute()) {
        host.want(&Entry(top.join(name)));
        if matches!(member.item, Item::File(_)) {
            host.want(&Digest(top.join(name)));
        }
    }
}

pub fn unfold(host: &mut Host<'_>, top: &Located, members: &Members, policy: &dyn Policy) -> Planned<()> {
    if top.folder()?.identity.is_some() {
        want(host, &top.path, members);
    }
    // Each folder, and the folder on the host whose parcel it is in.
    let mut folders = BTreeMap::from([(Path::new(""), (top.clone(), None::<PathBuf>))]);
    let mut parcels = BTreeMap::<PathBuf, Parcel>::new();
    let can_pack = can_pack(host, members, policy)?;
    for (name, member) in members {
        let place = name.parent().and_then(|parent| folders.get(parent)).zip(name.file_name());
        let Some(((folder, parcel), last)) = place else { bail!("{} is not inside a folder", name.display()) };
        let mut target = folder.child(host, last)?;
        let mut parcel = parcel.clone();
        let options = policy.options(host, member, target.inode.is_some())?;
        if target.inode.is_none() && can_pack {
            let base = parcel.get_or_insert_with(|| folder.path.clone());
            let inode = foresee(host, folder.folder()?, &target.path, member, &options.attributes)?;
            let packed = (target.path.strip_prefix(&base).unwrap_or(name).into(), member.clone(), inode.clone());
            parcels.entry(base.clone()).or_default().0.push(packed);
            target.inode = Some(inode);
        } else {
            target = place_one(host, target, member, &options, policy)?;
        }
        if matches!(member.item, Item::Folder) {
            folders.insert(name, (target, parcel));
        }
    }
    parcels.into_iter().for_each(|(base, parcel)| parcel.send(host, &base));
    Ok(())
}

/// tar can only stand in for the usual steps if the content is here, and nothing is asked of it but owner and mode.
fn can_pack(host: &mut Host<'_>, members: &Members, policy: &dyn Policy) -> Planned<bool> {
    let is_on_host = |member: &Member| matches!(&member.item, Item::File(Body { origin: Some(Origin::Host(..)), .. }));
    let Some(member) = members.values().next().filter(|_| !members.values().any(is_on_host)) else { return Ok(false) };
    let WriteOptions { attributes, validate } = policy.options(host, member, false)?;
    let gives_away = attributes.owner.is_some() || attributes.group.is_some();
    Ok(validate.is_none() && attributes.marks.is_empty() && (!gives_away || host.get(&WhoAmI)?.uid == 0))
}

fn place_one(
    host: &mut Host<'_>,
    mut target: Located,
    member: &Member,
    options: &WriteOptions,
    policy: &dyn Policy,
) -> Planned<Located> {
    let found = target.inode.as_ref();
    match &member.item {
        Item::Folder if found.is_none() => target.inode = Some(edit::make_folders(host, &target, &options.attributes)?),
        Item::Folder => {
            target = locate(host, &target.path, Follow::Yes)?;
            target.folder()?;
            target.inode = Some(options.attributes.enforce(host, &target)?);
        }
        _ if found.is_some_and(|found| policy.spares(member, found)) => {}
        Item::Link(_) if found.is_some_and(Inode::is_folder) => {
            bail!("{} is a folder, and is not replaced by a link", target.path.display())
        }
        Item::Link(pointed_at) => {
            if found.is_none_or(|found| found.kind != Kind::Link(pointed_at.clone())) {
                target.inode = Some(edit::link(host, &target, pointed_at)?);
            }
            options.attributes.enforce(host, &target)?;
        }
        Item::File(body) => {
            let is_file = found.is_some_and(|found| found.kind == Kind::File);
            let differs = !is_file || host.get(&Digest(target.path.clone()))?.as_ref() != Some(body);
            if differs && is_file {
                policy.before_replacing(host, &target);
            }
            write(host, &target, body, None, options)?;
            if let Some(modified) = member.modified.filter(|_| differs) {
                host.write(sh!("touch -d {} {}", format!("@{modified}"), target.path));
            }
        }
    }
    Ok(target)
}

/// Predicts a member that a parcel will bring.
fn foresee(
    host: &mut Host<'_>,
    folder: &Inode,
    path: &Path,
    member: &Member,
    attributes: &Attributes,
) -> Planned<Inode> {
    let kind = match &member.item {
        Item::File(_) => Kind::File,
        Item::Folder => Kind::Folder,
        Item::Link(target) => Kind::Link(target.clone()),
    };
    let born = born_in(host, folder, kind)?;
    let mut inode = attributes.applied_to(host, &born)?;
    inode.details.times[1] = member.modified.unwrap_or(inode.details.times[1]);
    if let Item::File(body) = &member.item {
        inode.details.size = body.size();
        host.predict(Digest(path.into()), None, Some(body.clone()));
    }
    host.predict(Entry(path.into()), None, Some(inode.clone()));
    Ok(inode)
}

/// New members of one folder, each with its name from there and what it is to become.
#[derive(Default)]
struct Parcel(Vec<(PathBuf, Member, Inode)>);

impl Parcel {
    fn send(self, host: &mut Host<'_>, base: &Path) {
        let Some((first, _, inode)) = self.0.first() else { return };
        let diff: Diff = announce(&base.join(first), inode);
        let others = self.0.len() - 1;
        host.show(if others > 0 { diff.note(format!("and {others} more under {}", base.display())) } else { diff });
        let mut script = stage_beside(&base.join("tree"));
        // The list of hashes comes last, so a stream that is cut short has none.
        script.then(sh!(
            r#"mkdir "$_new"; cd "$_new"; tar -xpf -; cat >/dev/null
            [ ! -s {} ] || sha1sum -c {} >/dev/null; rm {}"#,
            CHECKLIST,
            CHECKLIST,
            CHECKLIST
        ));
        let tops = || self.0.iter().filter(|(name, ..)| name.iter().count() == 1);
        let roots: Vec<_> = tops().map(|(name, ..)| name).collect();
        // Only root can move a folder that it may not write to.
        let sealed: Vec<_> =
            tops().filter(|(.., inode)| inode.is_folder() && inode.permissions.mode() & 0o200 == 0).collect();
        script.then(sealed.iter().map(|(name, ..)| sh!("chmod u+w -- {}", name)).collect());
        for names in roots.chunks(400) {
            script.then(sh!(
                r#"set -- {}; for _name; do [ ! -e {}/"$_name" ] || exit {}; done; mv -f -- "$@" {}/"#,
                Script::words(names),
                base,
                STALE,
                base
            ));
        }
        script.then(sealed.iter().map(|(name, ..)| sh!("chmod u-w {}", base.join(name))).collect());
        script.then(sh!(
            r#"[ ! -e /sys/fs/selinux/enforce ] || { cd {}; printf './%s\0' {} | xargs -0 restorecon -R; } || :"#,
            base,
            Script::words(roots)
        ));
        host.queue(Operation::Transfer(Transfer::Up(script, Arc::new(move |stream| self.pack(stream)))));
    }

    fn pack(&self, stream: &mut dyn Write) -> io::Result<()> {
        let (mut archive, mut checklist) = (tar::Builder::new(stream), Vec::new());
        for (name, member, inode) in &self.0 {
            let mut header = header_for(inode);
            match &member.item {
                Item::File(body) => {
                    // A name that sha1sum would have to escape is left to the confirming read.
                    let bytes = name.as_os_str().as_bytes();
                    if let Some(checksum) = body.checksum.as_ref().filter(|_| bytes.find_byteset("\\\r\n").is_none()) {
                        checklist.extend([checksum.as_bytes(), b"  ./", bytes, b"\n"].concat());
                    }
                    archive.append_data(&mut header, name, body.open()?)?
                }
                Item::Folder => archive.append_data(&mut header, name, io::empty())?,
                Item::Link(target) => archive.append_link(&mut header, name, target)?,
            }
        }
        let mut inode = Inode::outline(Kind::File, 0, 0, super::permissions::Permissions::from_mode(0o600));
        (inode.details.size, inode.details.times[1]) = (checklist.len() as u64, 1);
        archive.append_data(&mut header_for(&inode), CHECKLIST, &checklist[..])?;
        archive.finish()
    }
}

const CHECKLIST: &str = ".push.sha1";

fn header_for(inode: &Inode) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(match inode.kind {
        Kind::Folder => tar::EntryType::Directory,
        Kind::Link(_) => tar::EntryType::Symlink,
        _ => tar::EntryType::Regular,
    });
    header.set_mode(inode.permissions.mode());
    header.set_uid(inode.uid.into());
    header.set_gid(inode.gid.into());
    header.set_size(inode.details.size);
    header.set_mtime(inode.details.times[1].max(0) as u64);
    header
}
