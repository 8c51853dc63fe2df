//! What a file has beside its owner and mode: the flags of chattr, and an SELinux label.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::bail;
use crate::host::{Diff, Difference, Fact, Host, Planned, Probe};
use crate::remote::Script;
use crate::sh;

/// The flags that chattr can set and clear. The file system keeps the others.
const SETTABLE_FLAGS: &str = "aAcCdDFijmPsStTux";

parameters! {
    /// What is not given stays as it is.
    pub struct Marks {
        /// Flags for chattr: `+i` adds, `-i` takes away, and `i` or `=i` is the whole set.
        attributes | attr: Option<Flags>,
        /// The user of the SELinux label, or `_default` for the policy's. No part of a label is set without SELinux.
        seuser: Option<String>,
        /// The role of the SELinux label.
        serole: Option<String>,
        /// The type of the SELinux label.
        setype: Option<String>,
        /// The level of the SELinux label.
        selevel: Option<String>,
    }
}

#[derive(Clone)]
pub struct Flags(char, BTreeSet<char>);

parameter!(Flags, Text, |value| {
    let text = value.to_string();
    let letters = text.trim_start_matches(['+', '-', '=']);
    if let Some(letter) = letters.chars().find(|letter| !SETTABLE_FLAGS.contains(*letter) && *letter != 'e') {
        bail!("`{letter}` is not a flag that chattr sets");
    }
    let operator = text.chars().next().filter(|first| "+-".contains(*first)).unwrap_or('=');
    Ok(Flags(operator, letters.chars().filter(|letter| *letter != 'e').collect()))
});

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Flags(PathBuf),
    /// Empty on a host without SELinux.
    Label(PathBuf),
    PolicyLabel(PathBuf),
}

impl Fact for Mark {
    type State = String;

    fn probes(marks: &[Mark]) -> Vec<Probe<Mark>> {
        let with_selinux = |command| sh!("[ ! -e /sys/fs/selinux/enforce ] || {}", command);
        let probe = |mark: &Mark| {
            let script = match mark {
                Mark::Flags(path) => sh!("[ ! -e {} ] || lsattr -d {}", path, path),
                Mark::Label(path) => with_selinux(sh!("stat -c %C {} 2>/dev/null || matchpathcon -n {}", path, path)),
                Mark::PolicyLabel(path) => with_selinux(sh!("matchpathcon -n {}", path)),
            };
            Probe::single(mark, script, |mark, output| {
                let word = output.success()?.fields().next().unwrap_or_default().to_str_lossy();
                Ok(match mark {
                    Mark::Flags(_) => SETTABLE_FLAGS.chars().filter(|flag| word.contains(*flag)).collect(),
                    _ => word.into(),
                })
            })
        };
        marks.iter().map(probe).collect()
    }

    fn differences(&self, predicted: &String, found: &String) -> Vec<Difference> {
        let field = match self {
            Mark::Flags(path) => format!("the flags of {}", path.display()),
            Mark::Label(path) | Mark::PolicyLabel(path) => format!("the label of {}", path.display()),
        };
        Difference::between(field, predicted, found).into_iter().collect()
    }
}

impl Marks {
    pub const NONE: Marks = Marks { attributes: None, seuser: None, serole: None, setype: None, selevel: None };

    fn label(&self) -> [Option<&str>; 4] {
        [&self.seuser, &self.serole, &self.setype, &self.selevel].map(Option::as_deref)
    }

    pub fn is_empty(&self) -> bool {
        self.attributes.is_none() && self.label() == [None; 4]
    }

    /// Has the marks come with the next read.
    pub fn want(&self, host: &mut Host<'_>, path: &Path) {
        let wanted = [
            self.attributes.is_some().then(|| Mark::Flags(path.into())),
            (self.label() != [None; 4]).then(|| Mark::Label(path.into())),
            self.label().contains(&Some("_default")).then(|| Mark::PolicyLabel(path.into())),
        ];
        wanted.iter().flatten().for_each(|mark| host.want(mark));
    }

    /// `is_new` says that this plan makes the file, so that it has no flags yet.
    pub fn enforce(&self, host: &mut Host<'_>, path: &Path, is_new: bool) -> Planned<()> {
        self.want(host, path);
        if self.label() != [None; 4] {
            self.relabel(host, path, is_new)?;
        }
        let Some(Flags(operator, given)) = &self.attributes else { return Ok(()) };
        let before = if is_new { String::new() } else { host.get(&Mark::Flags(path.into()))? };
        let is_wanted = |flag: &char| match operator {
            '+' => given.contains(flag) || before.contains(*flag),
            '-' => !given.contains(flag) && before.contains(*flag),
            _ => given.contains(flag),
        };
        let after: String = SETTABLE_FLAGS.chars().filter(is_wanted).collect();
        if after != before {
            let added = after.chars().filter(|flag| !before.contains(*flag)).map(|flag| format!("+{flag}"));
            let removed = before.chars().filter(|flag| !after.contains(*flag)).map(|flag| format!("-{flag}"));
            host.write(sh!("chattr {} {}", Script::words(added.chain(removed)), path));
            host.show(Diff::new(path.display()).field("flags", format!("'{before}'"), format!("'{after}'")));
            host.predict(Mark::Flags(path.into()), before, after);
        }
        Ok(())
    }

    fn relabel(&self, host: &mut Host<'_>, path: &Path, is_new: bool) -> Planned<()> {
        let before = host.get(&Mark::Label(path.into()))?;
        let mut parts = Vec::new();
        for (index, (found, given)) in before.splitn(4, ':').zip(self.label()).enumerate() {
            parts.push(match given {
                Some("_default") => {
                    host.get(&Mark::PolicyLabel(path.into()))?.splitn(4, ':').nth(index).unwrap_or(found).to_owned()
                }
                given => given.unwrap_or(found).to_owned(),
            });
        }
        let after = parts.join(":");
        if !before.is_empty() && (is_new || after != before) {
            host.write(sh!("chcon -h -- {} {}", after, path));
            host.show(Diff::new(path.display()).field("label", &before, &after));
            host.predict(Mark::Label(path.into()), before, after);
        }
        Ok(())
    }
}
