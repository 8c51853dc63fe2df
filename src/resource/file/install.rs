//! Replacing a file's content in one step.

use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;

use super::attributes::{adjust, describe};
use super::contents::{HUGE_BYTES, MAX_INLINE_BYTES, Origin};
use super::edit::{announce, newborn, stage_beside};
use super::{Attributes, Body, Digest, Entry, Inode, Kind, Located, read};
use crate::error::Result;
use crate::host::{Diff, DiffLine, Host, Planned, Replacement};
use crate::remote::{Operation, STALE, Script, Transfer};
use crate::resource::system::command::split_words;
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
    let is_small = target.inode.as_ref().map_or(0, |inode| inode.details.size).max(new.size()) <= MAX_DIFFED_BYTES;
    let shown = match old.clone() {
        _ if !is_small || !(host.is_check() || host.shows_text()) => None,
        None if is_file => Some(read(host, target)?).zip(new.load(host)?),
        old => Some(old.unwrap_or_default()).zip(new.load(host)?),
    };
    let source = match (&new.origin, &new.bytes) {
        (Some(Origin::Host(path, _)), _) => sh!("cat {}", path),
        (_, Some(bytes)) if !is_streamed(new) => Script::printing(bytes),
        _ => sh!("cat"),
    };
    let diff = Diff::new(target.path.display()).starting_from(before.as_ref().map(|body| &body.checksum));
    let inode = install(host, target, before, Content { body: new.clone(), source, is_edit: old.is_some() }, options)?;
    host.show(match shown {
        Some((old, new)) => text_diff(diff, &old, &new, host.shows_text()),
        None if is_file => diff.note("the content differs"),
        None => diff,
    });
    Ok(inode)
}

fn is_streamed(body: &Body) -> bool {
    body.size() > MAX_INLINE_BYTES && !matches!(body.origin, Some(Origin::Host(..)))
}

/// Replaces a file in one step: made privately beside it, checked, given its attributes, validated and renamed.
pub fn install(
    host: &mut Host<'_>,
    target: &Located,
    before: Option<Body>,
    content: Content,
    options: &WriteOptions,
) -> Planned<Inode> {
    let path = &target.path;
    let kept = match &target.inode {
        Some(Inode { kind: Kind::Link(_), .. }) | None => None,
        Some(_) => Some(target.regular()?),
    };
    let base = kept.map_or_else(|| newborn(host, target, Kind::File), |inode| Ok(inode.clone()))?;
    let mut after = Inode { identity: None, ..options.attributes.applied_to(host, &base)? };
    (after.details.size, after.details.links) = (content.body.size(), 1);
    after.details.times = [host.now().as_second(); 3];
    let may_overwrite = options.attributes.unsafe_writes && kept.is_some();
    let opening = if may_overwrite { stage_anywhere(target) } else { stage_beside(path) };
    let mut dress = kept.map(|old| take_over_attributes(path, old, after.gid)).unwrap_or_default();
    dress.then(adjust(&sh!(r#""$_new""#), &base, &after));
    let mut script = if may_overwrite { sh!("if $_renames; then {}\nfi", dress) } else { dress };
    if let Some(Validator(command)) = &options.validate {
        let refuse = "validation failed, so the file is unchanged";
        script.then(sh!("{} </dev/null >&2 || { echo {} >&2; exit 1; }", command, refuse));
        host.reach_unknown();
    }
    if content.is_edit {
        let unmoved = match before.as_ref().and_then(|before| before.checksum.as_ref()) {
            Some(checksum) => sh!(r#"[ "$(sha1sum <{})" = {} ]"#, path, format!("{checksum}  -")),
            None => sh!("[ ! -e {} ]", path),
        };
        script.then(sh!("{} || { echo {} 'keeps changing' >&2; exit {}; }", unmoved, path, STALE));
    }
    script.then(match may_overwrite {
        true => sh!(
            r#"$_renames && mv -fT "$_new" {} || { cat "$_new" >{}; {}; }"#,
            path,
            path,
            adjust(path, &base, &after)
        ),
        false => sh!(r#"mv -fT "$_new" {}"#, path),
    });
    if kept.is_none() {
        script.then(sh!("[ ! -e /sys/fs/selinux/enforce ] || restorecon {} || :", path));
    }
    let is_amendment =
        content.is_edit && content.body.bytes.is_some() && kept == Some(&after) && options.validate.is_none();
    send(host, path, Replacement { opening, content: fill(&content), closing: script, is_amendment }, &content.body);
    host.show(kept.map_or_else(|| announce(path, &after), |before| describe(path, before, &after)));
    host.predict(Entry(path.clone()), target.inode.clone(), Some(after.clone()));
    host.predict(Digest(path.clone()), before, Some(content.body));
    options.attributes.marks.enforce(host, path, true)?;
    Ok(after)
}

/// Like [`stage_beside`], unless the user could not put a like file in this one's place. `$_renames` says which.
fn stage_anywhere(file: &Located) -> Script {
    let path = &file.path;
    sh!(
        r#"if [ -w {} ] && { [ "$(id -u)" = 0 ] || { [ -O {} ] && [ -G {} ]; }; }; then _renames=true; {}
        else _renames=false; {}
            {}
        fi"#,
        path.parent().unwrap_or(path),
        path,
        path,
        stage_beside(path),
        file.unless_swapped(),
        stage_beside(&Path::new("/tmp").join(path.file_name().unwrap_or_default()))
    )
}

fn send(host: &mut Host<'_>, path: &Path, replacement: Replacement, body: &Body) {
    if !is_streamed(body) {
        return host.replace(Digest(path.into()), replacement);
    }
    let body = body.clone();
    let produce = move |stream: &mut dyn std::io::Write| std::io::copy(&mut body.open()?, stream).map(drop);
    host.queue(Operation::Transfer(Transfer::Up(replacement.carrying(&replacement), Arc::new(produce))));
}

/// Writes `$_new`, and holds what was written against the hash.
fn fill(content: &Content) -> Script {
    let write = sh!(r#"{} >"$_new""#, content.source);
    let Some(checksum) = &content.body.checksum else { return write };
    // openssl is slow to start, but uses the processor's own SHA-1 where sha1sum may not.
    let hash = match content.body.size() > HUGE_BYTES {
        true => sh!(r#"{ openssl sha1 -r <"$_new" 2>/dev/null || sha1sum <"$_new"; }"#),
        false => sh!(r#"sha1sum <"$_new""#),
    };
    let refuse = "the new file could not be written whole, so the old one is unchanged";
    let is_whole = sh!(r#"_hash=$({ {}; } && {}) && [ "${_hash%% *}" = {} ]"#, write, hash, checksum);
    sh!("{} || { echo {} >&2; exit 1; }", is_whole, refuse)
}

/// Gives `$_new` the owner, mode, ACL, extended attributes and label of the old file. BusyBox's cp cannot.
/// GNU's says nothing of an owner or group that it may not give, so those of the result are tried first.
fn take_over_attributes(path: &Path, old: &Inode, group: u32) -> Script {
    sh!(
        r#"[ -O {} ] && [ -G {} ] || chown {}:{} "$_new"
        if cp --attributes-only --preserve=all {} "$_new" 2>/dev/null; then touch "$_new"; else
          chown {}:{} "$_new"
          if command -v setfacl >/dev/null; then setfacl -n --set {} "$_new"; fi
          chmod {} "$_new"
          if command -v getfattr >/dev/null; then
            getfattr --absolute-names -d -e hex -m '^(user|trusted)\.|^security\.selinux' {} |
              while IFS='=' read -r _name _value; do
                case $_name in '#'* | '') ;; *) setfattr -n "$_name" -v "$_value" "$_new" ;; esac
              done
          fi
        fi"#,
        path,
        path,
        old.uid,
        group,
        path,
        old.uid,
        old.gid,
        old.permissions.lines().join(","),
        old.octal_mode(),
        path
    )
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
