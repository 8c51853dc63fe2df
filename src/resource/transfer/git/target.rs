//! What the wanted version is in the remote repository.

use super::Git;
use crate::error::Result;
use crate::remote::Script;
use crate::{bail, sh};

const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";

pub enum Target {
    Branch {
        name: String,
        commit: String,
    },
    Tag {
        name: String,
        commit: String,
    },
    /// A commit's hash, or its start, or whatever else a `refspec` brings.
    Commit(String),
}

pub fn is_hash(version: &str) -> bool {
    version.len() >= 4 && version.chars().all(|digit| digit.is_ascii_hexdigit())
}

impl Target {
    pub fn listing(git: &Git) -> Script {
        let patterns = candidates(git).into_iter().flat_map(|name| [format!("{name}^{{}}"), name]);
        sh!("_git ls-remote --symref -- {} HEAD {}", git.repo, Script::words(patterns))
    }

    pub fn parse(listing: &str, git: &Git) -> Result<Target> {
        let version = &git.version.0;
        let rows = || listing.lines().filter_map(|line| line.split_once('\t'));
        let hash_of = |wanted: &str| rows().find(|(hash, name)| *name == wanted && is_hash(hash)).map(|(hash, _)| hash);
        let at = |name: &str| {
            let commit = hash_of(&format!("{name}^{{}}")).or(hash_of(name))?.to_owned();
            Some(match (name.strip_prefix(BRANCHES), name.strip_prefix(TAGS)) {
                (Some(name), _) => Target::Branch { name: name.into(), commit },
                (_, Some(name)) => Target::Tag { name: name.into(), commit },
                _ => Target::Commit(commit),
            })
        };
        if version == "HEAD" {
            let Some(commit) = hash_of("HEAD").map(str::to_owned) else {
                bail!("the repository has no commit at its HEAD")
            };
            let branch =
                rows().find_map(|(link, name)| link.strip_prefix("ref: refs/heads/").filter(|_| name == "HEAD"));
            return Ok(
                branch.map_or(Target::Commit(commit.clone()), |name| Target::Branch { name: name.into(), commit })
            );
        }
        match candidates(git).iter().find_map(|name| at(name)) {
            Some(target) => Ok(target),
            None if is_hash(version) || git.refspec.is_some() => Ok(Target::Commit(version.clone())),
            None => bail!("`version`: the repository has no branch or tag named {version}"),
        }
    }

    pub fn commit(&self) -> &str {
        let (Target::Branch { commit, .. } | Target::Tag { commit, .. } | Target::Commit(commit)) = self;
        commit
    }
}

/// The remote's refs that the version may stand for, the likeliest first.
fn candidates(git: &Git) -> Vec<String> {
    let version = &git.version.0;
    let full_names = [BRANCHES, TAGS, "refs/", "", "refs/remotes/"].map(|start| format!("{start}{version}"));
    let own = full_names.iter().filter(|name| name.starts_with(BRANCHES) || name.starts_with(TAGS)).cloned();
    let tracking = format!("+{BRANCHES}*:refs/remotes/{}/*", git.remote);
    let refspecs = git.refspec.iter().map(|refspec| &refspec.0).chain([&tracking]);
    own.chain(refspecs.flat_map(|refspec| full_names.iter().filter_map(|name| source_of(name, refspec)))).collect()
}

/// The remote's ref that a refspec fetches to a local name.
fn source_of(name: &str, refspec: &str) -> Option<String> {
    let refspec = refspec.trim_start_matches('+');
    let (source, local) = refspec.split_once(':').unwrap_or((refspec, "FETCH_HEAD"));
    let source = match local.split_once('*') {
        Some((start, end)) => source.replacen('*', name.strip_prefix(start)?.strip_suffix(end)?, 1),
        None => (name == local).then(|| source.to_owned())?,
    };
    Some(if source.starts_with("refs/") { source } else { format!("refs/{source}") })
}
