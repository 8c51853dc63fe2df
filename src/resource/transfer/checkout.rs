//! What Git says of a checkout and of its remote.

use crate::bail;
use crate::error::Result;
use crate::remote::Script;
use crate::sh;

/// A repository on the host.
#[derive(Default)]
pub struct Checkout {
    pub head: String,
    pub url: String,
    pub branch: String,
    /// The commit that the wanted version names here, if it is known.
    pub named: String,
    pub is_modified: bool,
    pub lacks_submodules: bool,
}

impl Checkout {
    /// One line for each field. It runs in the repository, with `_git` defined.
    pub fn reading(remote: &str, version: &str, is_bare: bool) -> Script {
        let mut script = sh!(
            r#"_git rev-parse --git-dir >/dev/null || exit
            echo "$(_git rev-parse -q --verify HEAD)"; echo "$(_git config --get {})"
            echo "$(_git symbolic-ref -q --short HEAD)"; echo "$(_git rev-parse -q --verify {} 2>/dev/null)""#,
            format!("remote.{remote}.url"),
            format!("{version}^{{commit}}")
        );
        if !is_bare {
            script.then(sh!(
                r#"echo "$(_git --no-optional-locks status --porcelain -uno --ignore-submodules | head -n 1)"
                [ ! -e .gitmodules ] || _git submodule status --recursive | cut -c 1 | tr -d ' \n'"#
            ));
        }
        script
    }

    pub fn parse(printed: &str, tracks_submodules: bool) -> Checkout {
        let mut lines = printed.lines().map(str::to_owned);
        let [head, url, branch, named, changes, submodules] = std::array::from_fn(|_| lines.next().unwrap_or_default());
        let lacks_submodules = submodules.contains('-') || (submodules.contains('+') && !tracks_submodules);
        Checkout { head, url, branch, named, is_modified: !changes.is_empty(), lacks_submodules }
    }
}

/// What a version is in the remote repository.
#[derive(Debug, PartialEq)]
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
    pub fn listing(url: &str, version: &str) -> Script {
        let patterns =
            [format!("refs/heads/{version}"), format!("refs/tags/{version}"), format!("refs/tags/{version}^{{}}")];
        sh!("_git ls-remote --symref -- {} HEAD {}", url, Script::words(patterns))
    }

    pub fn parse(listing: &str, version: &str, has_refspec: bool) -> Result<Target> {
        let rows = || listing.lines().filter_map(|line| line.split_once('\t'));
        let commit_of = |wanted: &str| {
            rows().find(|(hash, name)| *name == wanted && is_hash(hash)).map(|(hash, _)| hash.to_owned())
        };
        if version == "HEAD" {
            let Some(commit) = commit_of("HEAD") else { bail!("the repository has no commit at its HEAD") };
            let branch =
                rows().find_map(|(link, name)| link.strip_prefix("ref: refs/heads/").filter(|_| name == "HEAD"));
            return Ok(
                branch.map_or(Target::Commit(commit.clone()), |name| Target::Branch { name: name.into(), commit })
            );
        }
        let tagged = commit_of(&format!("refs/tags/{version}^{{}}")).or(commit_of(&format!("refs/tags/{version}")));
        Ok(match (commit_of(&format!("refs/heads/{version}")), tagged) {
            (Some(commit), _) => Target::Branch { name: version.into(), commit },
            (_, Some(commit)) => Target::Tag { name: version.into(), commit },
            _ if is_hash(version) || has_refspec => Target::Commit(version.into()),
            _ => bail!("`version`: the repository has no branch or tag named {version}"),
        })
    }

    pub fn commit(&self) -> &str {
        let (Target::Branch { commit, .. } | Target::Tag { commit, .. } | Target::Commit(commit)) = self;
        commit
    }
}
