use std::path::PathBuf;

use bstr::ByteSlice;

use super::description::{Algorithm, status};
use crate::error::Result;
use crate::host::{Fact, Host, Plan, Planned, Planner, Probe, planner};
use crate::remote::Script;
use crate::resource::file::paths::observe;
use crate::resource::file::{Follow, Inode, Kind, Located};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{fields, sh};

const FLAG_NAMES: [(char, &str); 14] = [
    ('a', "append"),
    ('A', "noatime"),
    ('c', "compressed"),
    ('C', "nocow"),
    ('d', "nodump"),
    ('D', "dirsync"),
    ('e', "extents"),
    ('i', "immutable"),
    ('I', "indexed"),
    ('j', "journalled"),
    ('s', "zero"),
    ('S', "synchronous"),
    ('T', "blockroot"),
    ('u', "undelete"),
];

parameters! {
    /// Describes a path, as `stat`.
    pub struct Stat {
        /// The path on the host.
        path | dest | name: PathBuf,
        /// Describe what a link points to.
        follow: bool = false,
        /// Return the hash of a regular file, as `checksum`.
        get_checksum: bool = true,
        /// The kind of hash.
        checksum_algorithm | checksum | checksum_algo: Algorithm = "sha1",
        /// Return `mimetype` and `charset`. They are `unknown` on a host without `file`.
        get_mime | mime | mime_type: bool = true,
        /// Return the flags that lsattr shows, as `attributes`, `attr_flags` and `version`.
        get_attributes | attr | attributes: bool = true,
    }
}

/// What other programs than stat say of a path. Each runs once for all paths, and the answer is empty without it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Trait(Aspect, PathBuf);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Aspect {
    Access,
    Mime,
    Flags,
}

impl Fact for Trait {
    type State = String;

    fn probes(traits: &[Trait]) -> Vec<Probe<Trait>> {
        let probe = |traits: &[Trait]| {
            let command = match traits[0].0 {
                Aspect::Access => sh!(
                    r#"for _name; do for _right in r w x; do [ ! -$_right "$_name" ] || printf $_right; done; echo; done"#
                ),
                Aspect::Mime => sh!(r#"file -b --mime -- "$@""#),
                Aspect::Flags => sh!(r#"lsattr -vd -- "$@""#),
            };
            let script = sh!("set -- {}; {}", Script::words(traits.iter().map(|one| &one.1)), command);
            Probe::shell(traits, [script], |traits, [output]| {
                let printed = output.stdout.to_str_lossy();
                let lines: Vec<_> = printed.lines().collect();
                let answer = |(index, Trait(aspect, path)): (usize, &Trait)| match aspect {
                    Aspect::Flags => lines.iter().find_map(|line| line.strip_suffix(path.to_str()?)?.strip_suffix(' ')),
                    _ => lines.get(index).copied(),
                };
                Ok(traits.iter().enumerate().map(|one| Ok(answer(one).unwrap_or_default().into())).collect())
            })
        };
        traits.chunk_by(|a, b| a.0 == b.0).flat_map(|traits| traits.chunks(400)).map(probe).collect()
    }
}

impl Module for Stat {
    const NAMES: &[&str] = &["ansible.builtin.stat"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(planner(move |host| {
            if self.path.is_absolute() {
                self.want(host, &self.path);
            }
            let target = observe(host, &self.path, self.follow.into())?;
            let mut stat = fields! {"exists" => target.inode.is_some()};
            if let Some(inode) = &target.inode {
                stat.extend(self.describe(host, &target, inode)?);
            }
            Plan::returning(fields! {"stat" => Value::from_pairs(stat)})
        }))
    }
}

impl Stat {
    fn want(&self, host: &mut Host<'_>, path: &std::path::Path) {
        let aspects = [(Aspect::Access, true), (Aspect::Mime, self.get_mime), (Aspect::Flags, self.get_attributes)];
        aspects
            .into_iter()
            .filter(|(_, wanted)| *wanted)
            .for_each(|(aspect, _)| host.want(&Trait(aspect, path.into())));
        if self.get_checksum {
            self.checksum_algorithm.want(host, path);
        }
    }

    fn describe(&self, host: &mut Host<'_>, target: &Located, inode: &Inode) -> Planned<Fields> {
        self.want(host, &target.path);
        let is_planned = host.predicted(&target.entry()).is_some();
        if is_planned && !host.is_check() {
            host.settled("a description")?;
        }
        let mut stat = status(&self.path, inode);
        let mut ask = |aspect| host.found(&Trait(aspect, target.path.clone()));
        let rights = match is_planned {
            true => format!("rw{}", if inode.permissions.mode() & 0o111 == 0 { "" } else { "x" }),
            false => ask(Aspect::Access)?,
        };
        stat.extend(fields! {"readable" => rights.contains('r'), "writeable" => rights.contains('w'), "executable" => rights.contains('x')});
        if self.get_mime {
            let mime = ask(Aspect::Mime)?;
            let (kind, charset) = mime.split_once("; charset=").unwrap_or(("unknown", "unknown"));
            stat.extend(fields! {"mimetype" => kind, "charset" => charset});
        }
        if self.get_attributes {
            let listed = ask(Aspect::Flags)?;
            let mut words = listed.split_whitespace();
            let (version, flags) = (words.next().map(str::to_owned), words.next().unwrap_or_default().replace('-', ""));
            let names: Vec<_> =
                FLAG_NAMES.iter().filter(|(flag, _)| flags.contains(*flag)).map(|(_, name)| *name).collect();
            stat.extend(fields! {"version" => Value::from(version), "attr_flags" => flags, "attributes" => names});
        }
        if self.get_checksum && inode.kind == Kind::File && rights.contains('r') {
            stat.extend(fields! {"checksum" => self.checksum_algorithm.of(host, &target.path)?});
        }
        if let Kind::Link(link) = &inode.kind {
            let source = observe(host, &target.path, Follow::Yes)?.path;
            stat.extend(fields! {"lnk_target" => link.to_string_lossy(), "lnk_source" => source.to_string_lossy()});
        }
        Ok(stat)
    }
}
