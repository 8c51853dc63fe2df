//! The changes that can be made to a path. Each plans its script, its prediction and its diff together.

use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;

use super::attributes::{adjust, describe};
use super::inode::Details;
use super::permissions::Permissions;
use super::{Attributes, Body, Digest, Entry, Inode, Kind, Located, read};
use crate::error::{Error, Result};
use crate::host::{Diff, DiffLine, Host, Planned, Stop};
use crate::remote::{STALE, Script};
use crate::resource::system::command::split_words;
use crate::resource::system::login::WhoAmI;
use crate::{bail, sh};

/// Larger files are compared, but their lines are not.
const MAX_DIFFED_BYTES: u64 = 1 << 20;

parameters! {
    /// How a file's content is replaced.
    pub struct WriteOptions {
        ..attributes: Attributes,
        /// A command that must accept the new file before it replaces the old one. `%s` stands for its name.
        validate: Option<Validator>,
    }
}

#[derive(Clone)]
pub struct Validator(Script);

parameter!(Validator, Text, |value| Validator::new(&value.to_string()));

impl Validator {
    fn new(command: &str) -> Result<Validator> {
        let words = split_words(command).ok_or("a quote is never closed")?;
        if !command.contains("%s") {
            bail!("must contain %s, which stands for the new file");
        }
        let word = |word: &String| match word.split_once("%s") {
            Some((before, after)) => sh!(r#"{}"$_new"{}"#, before, after),
            None => sh!("{}", word),
        };
        Ok(Validator(Script::words(words.iter().map(word))))
    }
}

/// A file's next content.
pub struct Content {
    pub body: Body,
    /// A command that prints it.
    pub source: Script,
    /// It was worked out from the old content, so it must not overwrite any other.
    pub is_edit: bool,
}

/// What the host would make at a path that is free.
fn newborn(host: &mut Host<'_>, target: &Located, kind: Kind) -> Planned<Inode> {
    let (login, parent) = (host.get(&WhoAmI)?, target.parent(host)?);
    let Some(folder) = parent.inode.filter(Inode::is_folder) else {
        return Err(Stop::Missing(Error::new(format!("the folder {} does not exist", parent.path.display()))));
    };
    let permissions = match kind {
        Kind::Link(_) => Permissions::from_mode(0o777),
        _ => folder.permissions.inherited(kind == Kind::Folder, login.umask),
    };
    let gid = if folder.permissions.special & 0o2000 == 0 { login.gid } else { folder.gid };
    let details = Details { size: 0, links: 1, times: [host.now().as_second(); 3] };
    Ok(Inode { kind, uid: login.uid, gid, permissions, identity: None, details })
}

fn announce(path: &Path, inode: &Inode) -> Diff {
    Diff::new(path.display()).note(format!(
        "new: {}, mode {}, owner {}:{}",
        inode.kind,
        inode.octal_mode(),
        inode.uid,
        inode.gid
    ))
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
    let mut script = sh!("mkdir {} || { [ ! -e {} ] || exit {}; exit 1; }", target.path, target.path, STALE);
    script.then(adjust(&target.path, &born, &after));
    host.write(script);
    host.show(announce(&target.path, &after));
    host.predict(target.entry(), None, Some(after.clone()));
    Ok(after)
}

/// Makes a link, in one step over whatever is there.
pub(super) fn link(host: &mut Host<'_>, at: &Located, target: &Path) -> Planned<Inode> {
    let born = newborn(host, at, Kind::Link(target.into()))?;
    host.write(match at.inode {
        None => sh!("ln -sT -- {} {}", target, at.path),
        Some(_) => sh!(
            r#"_new=$(mktemp -u {}); ln -sT -- {} "$_new"; mv -fT "$_new" {}"#,
            temporary_name(&at.path),
            target,
            at.path
        ),
    });
    let was = at.inode.as_ref().map_or("absent".into(), |inode| inode.kind.to_string());
    host.show(Diff::new(at.path.display()).note(format!("{was} -> {}", born.kind)));
    host.predict(at.entry(), at.inode.clone(), Some(born.clone()));
    forget_contents(host, &at.path);
    Ok(born)
}

pub fn remove(host: &mut Host<'_>, target: &Located) -> Planned<()> {
    let Some(inode) = &target.inode else { return Ok(()) };
    if target.path.parent().is_none() {
        bail!("the root folder cannot be removed");
    }
    host.write(sh!("rm -rf {}", target.path));
    host.show(Diff::new(target.path.display()).note(format!("{} -> absent", inode.kind)));
    host.predict(target.entry(), Some(inode.clone()), None);
    for (entry, before) in host.predicted_from(&target.entry(), |entry| entry.0.starts_with(&target.path)) {
        host.predict(entry, before, None);
    }
    forget_contents(host, &target.path);
    Ok(())
}

fn forget_contents(host: &mut Host<'_>, top: &Path) {
    for (digest, before) in host.predicted_from(&Digest(top.into()), |digest| digest.0.starts_with(top)) {
        host.predict(digest, before, None);
    }
}

fn temporary_name(path: &Path) -> std::path::PathBuf {
    path.with_file_name(".push.XXXXXXXX")
}

/// Brings a file to these bytes and attributes. `old` is what they were worked out from, if they are an edit.
pub fn write(
    host: &mut Host<'_>,
    target: &Located,
    new: &Body,
    old: Option<Arc<[u8]>>,
    options: &WriteOptions,
) -> Planned<Inode> {
    let is_file = target.inode.as_ref().is_some_and(|inode| inode.kind == Kind::File);
    let before = match &old {
        _ if !is_file => None,
        Some(bytes) => Some(Body::of(bytes.clone())),
        None => host.get(&Digest(target.path.clone()))?,
    };
    if before.as_ref() == Some(new) {
        return options.attributes.enforce(host, target);
    }
    let bytes = new.bytes.clone().unwrap_or_default();
    let is_small =
        target.inode.as_ref().map_or(0, |inode| inode.details.size).max(bytes.len() as u64) <= MAX_DIFFED_BYTES;
    let shown = match old.clone() {
        _ if !is_small || !(host.is_check() || host.shows_text()) => None,
        None if is_file => Some(read(host, target)?),
        old => Some(old.unwrap_or_default()),
    };
    let content = Content { body: new.clone(), source: Script::printing(&bytes), is_edit: old.is_some() };
    let inode = install(host, target, before, content, options)?;
    let diff = Diff::new(target.path.display());
    host.show(match shown {
        Some(old) => text_diff(diff, &old, &bytes, host.shows_text()),
        None if is_file => diff.note("the content differs"),
        None => diff,
    });
    Ok(inode)
}

/// Replaces a file in one step: made privately beside it, checked, given its attributes, validated and renamed.
pub fn install(
    host: &mut Host<'_>,
    target: &Located,
    before: Option<Body>,
    content: Content,
    options: &WriteOptions,
) -> Planned<Inode> {
    let (path, new) = (&target.path, sh!(r#""$_new""#));
    let kept = match &target.inode {
        Some(inode) if inode.kind == Kind::File => Some(inode),
        Some(Inode { kind: Kind::Link(_), .. }) | None => None,
        Some(inode) => bail!("{} is {}, not a file", path.display(), inode.kind),
    };
    let base = kept.map_or_else(|| newborn(host, target, Kind::File), |inode| Ok(inode.clone()))?;
    let mut after = options.attributes.applied_to(host, &base)?;
    after.details.size = content.body.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64);
    let mut script =
        sh!(r#"_new=$(mktemp {}); trap 'rm -f "$_new"' EXIT; {} >"$_new""#, temporary_name(path), content.source);
    if let Some(checksum) = &content.body.checksum {
        script.then(sh!(
            r#"[ "$(sha1sum <"$_new")" = {} ] || { echo 'the new file arrived damaged' >&2; exit 1; }"#,
            format!("{checksum}  -")
        ));
    }
    let mut staged = base.clone();
    match kept {
        // Only this keeps the ACL, the extended attributes and the label.
        Some(_) => _ = script.then(sh!(r#"cp --attributes-only --preserve=all {} "$_new"; touch "$_new""#, path)),
        None => staged.permissions.chmod(base.permissions.mode() & 0o600),
    }
    script.then(adjust(&new, &staged, &after));
    if let Some(Validator(command)) = &options.validate {
        script.then(sh!("{} >&2 || { echo 'validation failed, so the file is unchanged' >&2; exit 1; }", command));
        host.reach_unknown();
    }
    let unmoved = match before.as_ref().and_then(|before| before.checksum.as_ref()) {
        Some(checksum) => sh!(r#"[ "$(sha1sum <{})" = {} ]"#, path, format!("{checksum}  -")),
        None => sh!("[ ! -e {} ]", path),
    };
    if content.is_edit {
        script.then(sh!("{} || { echo {} 'keeps changing' >&2; exit {}; }", unmoved, path, STALE));
    }
    script.then(sh!(r#"mv -fT "$_new" {}; trap - EXIT"#, path));
    host.write(script);
    host.show(kept.map_or_else(|| announce(path, &after), |before| describe(path, before, &after)));
    host.predict(Entry(path.clone()), target.inode.clone(), Some(after.clone()));
    host.predict(Digest(path.clone()), before, Some(content.body));
    Ok(after)
}

/// A file may hold secrets that we do not know of, so its lines are counted unless the user asks to see them.
fn text_diff(diff: Diff, old: &[u8], new: &[u8], show_text: bool) -> Diff {
    if old.contains(&0) || new.contains(&0) {
        return diff.note("the binary content differs");
    }
    let lines = |text: &[u8]| -> Vec<String> {
        let line = |line: &[u8]| match line.strip_suffix(b"\n") {
            Some(line) => line.to_str_lossy().into_owned(),
            None => format!("{} (no final newline)", line.as_bstr()),
        };
        text.lines_with_terminator().map(line).collect()
    };
    let full = diff.clone().compare(&lines(old), &lines(new), 3);
    let count = |wanted: fn(&DiffLine) -> bool| full.lines.iter().filter(|line| wanted(line)).count();
    let (added, removed) =
        (count(|line| matches!(line, DiffLine::Added(_))), count(|line| matches!(line, DiffLine::Removed(_))));
    if show_text { full } else { diff.note(format!("lines: {added} added, {removed} removed")) }
}
