//! Reads that only one task needs: a simulation, a download, the files of a folder.

use std::path::Path;
use std::sync::Arc;

use crate::host::{Host, Planned, Stop};
use crate::remote::Script;
use crate::resource::file::{Attributes, Body, Entry, Follow, Kind, Located, Mode, WriteOptions};
use crate::resource::file::{locate, make_folders, members, read, want_text, write};
use crate::resource::system::query::Query;
use crate::resource::transfer::login::{printing_from, take_login};
use crate::sh;

/// Has queued writes take place before a tool is asked, since they may be its settings. Check mode asks all the same.
pub fn after_writes(host: &Host<'_>) -> Planned<()> {
    if host.is_check() { Ok(()) } else { host.settled("the answer") }
}

/// Makes `$_folder`, which apt's own user can read and which goes when the script ends.
pub fn scratch_folder() -> Script {
    sh!(r#"_folder=$(mktemp -d) && chmod 755 "$_folder" || exit; trap 'rm -rf "$_folder"' EXIT"#)
}

/// Fetches a URL with apt's own downloader, which every host with apt has, and which knows apt's proxy.
/// A login goes by a private file in `$_folder`.
pub fn download_to(url: &str, validates: bool, file: &Script) -> Script {
    let checks = ["Peer", "Host"].map(|what| format!("-oAcquire::https::Verify-{what}=false"));
    let mut options = Script::words(checks.iter().filter(|_| !validates));
    let (mut script, mut url) = (Script::default(), url.to_owned());
    if let Ok(mut parsed) = url::Url::parse(&url)
        && let Some((user, password)) = take_login(&mut parsed)
    {
        // apt's file has no way to quote a blank.
        if [&user, password.expose()].iter().any(|word| word.contains(char::is_whitespace)) {
            return sh!("{} >{} || exit", printing_from(&url, validates), file);
        }
        let site = parsed.origin().ascii_serialization();
        let login = format!("machine {site} login {user} password {}\n", password.expose());
        script = sh!(r#"(umask 077; {} >"$_folder/login") || exit"#, Script::printing(login.as_bytes()));
        (options, url) = (sh!(r#"{} -oDir::Etc::netrc="$_folder/login""#, options), parsed.into());
    }
    script.then(sh!(
        "/usr/lib/apt/apt-helper -oAPT::Sandbox::User=root {} download-file {} {} >&2 || exit",
        options,
        url,
        file
    ));
    script
}

pub fn download(host: &mut Host<'_>, exports: &Script, url: &str, validates: bool) -> Planned<Vec<u8>> {
    let file = sh!(r#""$_folder/file""#);
    let script = [exports.clone(), scratch_folder(), download_to(url, validates, &file), sh!("cat {}", file)];
    after_writes(host)?;
    let output = host.get(&Query::<false>(script.into_iter().collect()))?;
    // An earlier task may bring the CA certificates or the server.
    Ok(output.success().map_err(|error| Stop::Missing(error.within("the download failed")))?.to_vec())
}

/// A file and its bytes, which are empty if it does not exist.
#[derive(Clone)]
pub struct Document {
    pub file: Located,
    pub bytes: Arc<[u8]>,
}

impl Document {
    pub fn at(host: &mut Host<'_>, path: &Path) -> Planned<Document> {
        want_text(host, path);
        let file = locate(host, path, Follow::Yes)?;
        let bytes = if file.inode.is_some() { read(host, &file)? } else { Arc::default() };
        Ok(Document { file, bytes })
    }

    /// One of apt's files, and those with these extensions in the `.d` folder beside it.
    pub fn with_parts(host: &mut Host<'_>, main: &str, extensions: &[&str]) -> Planned<Vec<Document>> {
        host.want(&Entry(main.into()));
        let folder = locate(host, Path::new(&format!("{main}.d")), Follow::Yes)?;
        let listed = if folder.inode.is_some() { members(host, &folder, Some(1))? } else { Default::default() };
        let is_part = |path: &Path| extensions.iter().any(|wanted| path.extension().is_some_and(|its| its == *wanted));
        let parts = listed.iter().filter(|(path, inode)| is_part(path) && inode.kind != Kind::Folder);
        let paths = [Path::new(main)].into_iter().chain(parts.map(|(path, _)| path.as_path()));
        // Asking for every file before giving up on any gets them all in one request.
        paths.map(|path| Document::at(host, path)).collect::<Vec<_>>().into_iter().collect()
    }

    /// Without a mode, a file keeps its own, and a new one can be read by all, as apt needs.
    pub fn save(&self, host: &mut Host<'_>, bytes: &[u8], mode: Option<Mode>) -> Planned<()> {
        let parent = self.file.parent(host)?;
        make_folders(host, &parent, &Attributes { mode: Some(Mode::Exact(0o755)), ..Attributes::NONE })?;
        let mode = mode.or(self.file.inode.is_none().then_some(Mode::Exact(0o644)));
        let options = WriteOptions { attributes: Attributes { mode, ..Attributes::NONE }, validate: None };
        write(host, &self.file, &Body::of(bytes.into()), Some(self.bytes.clone()), &options).map(drop)
    }
}
