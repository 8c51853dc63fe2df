//! Entries as people read them: with names, and with the rights that the mask leaves.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;

use crate::host::{Fact, Probe};
use crate::remote::Script;
use crate::resource::file::permissions::{Acl, Tag, rwx};
use crate::sh;

/// The names in the ACL of a path. They come with the first read, before the ids are known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamesIn(pub PathBuf);

#[derive(Clone, Default, PartialEq)]
pub struct Names(pub BTreeMap<Tag, String>);

impl Fact for NamesIn {
    type State = Arc<Names>;

    fn probes(paths: &[NamesIn]) -> Vec<Probe<NamesIn>> {
        let probe = |paths: &[NamesIn]| {
            let numbered = sh!(r#"set -- {}; getfacl -cnpEs -- "$@""#, Script::words(paths.iter().map(|path| &path.0)));
            Probe::shell(paths, [numbered, sh!(r#"getfacl -cpEs -- "$@""#)], |paths, [numbered, named]| {
                if numbered.status == 127 {
                    return Err(crate::error::Error::new("the host has no getfacl").hint("install its `acl` package"));
                }
                let pairs = numbered.stdout.lines().zip(named.stdout.lines()).filter_map(name_of);
                Ok(vec![Ok(Arc::new(Names(pairs.collect()))); paths.len()])
            })
        };
        paths.chunks(400).map(probe).collect()
    }
}

fn name_of((numbered, named): (&[u8], &[u8])) -> Option<(Tag, String)> {
    let [numbered, named] = [numbered, named].map(|line| line.strip_prefix(b"default:").unwrap_or(line).to_str_lossy());
    let mut parts = numbered.split(':');
    let tag = if parts.next()? == "user" { Tag::User } else { Tag::Group };
    Some((tag(parts.next()?.parse().ok()?), named.split(':').nth(1)?.into()))
}

impl Names {
    fn line(&self, tag: Tag, bits: u8) -> String {
        match (tag, self.0.get(&tag)) {
            (Tag::User(_), Some(name)) => format!("user:{name}:{}", rwx(bits)),
            (Tag::Group(_), Some(name)) => format!("group:{name}:{}", rwx(bits)),
            _ => format!("{tag}:{}", rwx(bits)),
        }
    }

    /// The entries as getfacl lists them.
    pub fn lines(&self, prefix: &str, acl: &Acl) -> Vec<String> {
        acl.iter().map(|(tag, bits)| format!("{prefix}{}", self.line(*tag, *bits))).collect()
    }

    /// The same, with a remark on each entry that the mask cuts down.
    pub fn effective_lines(&self, prefix: &str, acl: &Acl) -> Vec<String> {
        let mask = acl.get(&Tag::Mask).copied().unwrap_or(7);
        let remark = |(line, (tag, bits)): (String, (&Tag, &u8))| match tag.is_named() || *tag == Tag::OwningGroup {
            true if bits & mask != *bits => format!("{line} (effective {})", rwx(bits & mask)),
            _ => line,
        };
        self.lines(prefix, acl).into_iter().zip(acl).map(remark).collect()
    }
}
