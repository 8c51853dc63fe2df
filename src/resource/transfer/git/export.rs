//! What is done with a checkout once it is at its version: moving its repository, and packing its tree.

use std::path::Path;

use super::Task;
use super::checkout::Checkout;
use crate::bail;
use crate::error::Result;
use crate::host::{Host, Planned};
use crate::remote::Script;
use crate::resource::file::{Follow, locate};
use crate::resource::system::query::Query;
use crate::resource::system::remedy::Remedy;
use crate::sh;
use crate::template::value::Fields;

const FORMATS: [&str; 4] = ["zip", "tar.gz", "tgz", "tar"];

pub fn archive_format(archive: &Path) -> Result<&'static str> {
    match FORMATS.into_iter().find(|format| archive.to_string_lossy().ends_with(&format!(".{format}"))) {
        Some(format) => Ok(format),
        None => bail!("`archive` must end in one of: {}", FORMATS.join(", ")),
    }
}

impl Task {
    /// Returns where the repository was and is, if it has to move.
    pub(super) fn move_repository(&self, host: &mut Host<'_>, dest: &Path, checkout: &Checkout) -> Planned<Fields> {
        let Some(wanted) = self.git.separate_git_dir.as_ref().filter(|_| !self.git.bare) else {
            return Ok(Fields::new());
        };
        let wanted = locate(host, wanted, Follow::Yes)?.path;
        if wanted == Path::new(&checkout.repository) {
            return Ok(Fields::new());
        }
        let mut remedy = Remedy::none(dest.display());
        let script = sh!("{}\ncd {}\n_git init -q --separate-git-dir {}", self.prelude, dest, wanted);
        remedy.add(script, format!("repository {} -> {}", checkout.repository, wanted.display()));
        remedy.apply(host);
        Ok(crate::fields! {"git_dir_before" => &checkout.repository, "git_dir_now" => wanted.display().to_string()})
    }

    fn packing(&self, dest: &Path, archive: &Path) -> Result<Script> {
        let prefix = Script::words(self.git.archive_prefix.iter().map(|prefix| format!("--prefix={prefix}")));
        Ok(sh!("_git -C {} archive --format {} {} HEAD", dest, archive_format(archive)?, prefix))
    }

    /// Git packs one commit into the same bytes each time.
    pub(super) fn pack(&self, host: &mut Host<'_>, dest: &Path) -> Planned<()> {
        let Some(archive) = &self.git.archive else { return Ok(()) };
        let archive = locate(host, archive, Follow::Yes)?;
        let (path, packing) = (&archive.path, self.packing(dest, &archive.path)?);
        let comparing = Query::<false>(sh!("{}\n{} | cmp -s - {}", self.prelude, packing, path));
        if archive.inode.is_some() && comparing.output(host)?.status == 0 {
            return Ok(());
        }
        let script = sh!(
            r#"{}
            _folder=$(mktemp -d {}); trap 'rm -rf "$_folder"' EXIT
            [ ! -e {} ] || cp -p {} "$_folder/new"
            {} >"$_folder/new"; mv -f "$_folder/new" {}"#,
            self.prelude,
            path.with_file_name(".push.XXXXXXXX"),
            path,
            path,
            packing,
            path
        );
        let mut remedy = Remedy::none(path.display());
        remedy.add(script, format!("pack {}", dest.display()));
        remedy.apply(host);
        Ok(())
    }
}
