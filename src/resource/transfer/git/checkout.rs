//! What Git says of a repository on the host.

use crate::remote::Script;
use crate::sh;

/// A repository on the host.
#[derive(Default)]
pub struct Checkout {
    /// The folder with its history.
    pub repository: String,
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
            r#"_git rev-parse --absolute-git-dir || exit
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
        let [repository, head, url, branch, named, changes, submodules] =
            std::array::from_fn(|_| lines.next().unwrap_or_default());
        let lacks_submodules = submodules.contains('-') || (submodules.contains('+') && !tracks_submodules);
        Checkout { repository, head, url, branch, named, is_modified: !changes.is_empty(), lacks_submodules }
    }
}
