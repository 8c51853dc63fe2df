//! The files that hold certificates, requests and keys, including those that check mode has only drafted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::document::Certificate;
use super::signature::is_draft;
use super::{der, moment, pem};
use crate::error::{Error, Result};
use crate::host::{Diff, Fact, Host, Planned, Probe, Question};
use crate::remote::Script;
use crate::resource::file::{self, Attributes, Body, Content, Digest, Follow, Located, Mode, WriteOptions, locate};
use crate::template::value::Fields;
use crate::{bail, fields, sh};

/// What a file would hold, but for the signature. Only check mode predicts it, so it is never read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Draft(PathBuf);

impl Fact for Draft {
    type State = Option<Arc<[u8]>>;

    fn probes(_: &[Draft]) -> Vec<Probe<Draft>> {
        Vec::new()
    }
}

pub fn draft_at(host: &mut Host<'_>, file: &Located) -> Option<Arc<[u8]>> {
    let is_unborn = host.predicted(&Digest(file.path.clone())).flatten().is_some_and(|body| body.checksum.is_none());
    host.predicted(&Draft(file.path.clone())).flatten().filter(|_| is_unborn)
}

pub fn read(host: &mut Host<'_>, file: &Located) -> Planned<Arc<[u8]>> {
    draft_at(host, file).map_or_else(|| file::read(host, file), Ok)
}

pub fn read_if_there(host: &mut Host<'_>, file: &Located) -> Planned<Option<Arc<[u8]>>> {
    file.inode.as_ref().map(|_| read(host, file)).transpose()
}

/// Says which parameter a failure is about.
pub fn about<T>(what: impl std::fmt::Display, result: Planned<T>) -> Planned<T> {
    result.map_err(|stop| stop.within(what))
}

/// Certificates or a request: in the task, or in a file on the host.
#[derive(Clone, PartialEq)]
pub enum Input {
    File(PathBuf),
    Text(Arc<[u8]>),
}

parameter!(Input, Text, |value| {
    /// No certificate is shorter, in any spelling.
    const SHORTEST_TEXT: usize = 200;
    let text = String::read(value)?;
    let looks_like_path = text.starts_with(['/', '~', '.']) || text.len() < SHORTEST_TEXT;
    match looks_like_path && !text.contains("-----") && !text.trim().contains('\n') {
        true => PathBuf::read(&text.trim().into()).map(Input::File),
        false => Ok(Input::Text(text.into_bytes().into())),
    }
});

impl Input {
    pub fn want(&self, host: &mut Host<'_>) {
        if let Input::File(path) = self {
            file::want_text(host, path);
            _ = locate(host, path, Follow::Yes);
        }
    }

    pub fn load<T>(&self, host: &mut Host<'_>, parse: fn(&[u8]) -> Result<T>) -> Planned<T> {
        self.want(host);
        match self {
            Input::Text(text) => Ok(parse(text)?),
            Input::File(path) => {
                let file = locate(host, path, Follow::Yes)?;
                Ok(parse(&read(host, &file)?).map_err(|error| error.within(path.display()))?)
            }
        }
    }
}

impl Question for Input {
    type Answer = Certificate;

    fn answer(&self, host: &mut Host<'_>) -> Planned<Certificate> {
        self.load(host, Certificate::first_in)
    }
}

/// A file that a task manages.
pub struct Slot {
    pub file: Located,
    pub attributes: Attributes,
    pub backup: bool,
}

impl Slot {
    pub fn new(host: &mut Host<'_>, path: &Path, attributes: &Attributes, backup: bool) -> Planned<Slot> {
        attributes.want(host);
        Ok(Slot { file: locate(host, path, Follow::Yes)?, attributes: attributes.clone(), backup })
    }

    /// The same, with mode 0600 unless another was asked for.
    pub fn private(mut self) -> Slot {
        self.attributes.mode.get_or_insert(Mode::Exact(0o600));
        self
    }

    pub fn exists(&self) -> bool {
        self.file.inode.is_some()
    }

    /// Tells `push certs` what the file holds before the task.
    pub fn note_expiry(&self, host: &mut Host<'_>, leaf: Option<&super::document::Certificate>) {
        let found = leaf.map(|leaf| crate::host::Validity {
            subject: leaf.claims.subject.to_string(),
            issuer: leaf.issuer.to_string(),
            not_after: leaf.not_after,
        });
        host.note_expiry(crate::host::Expiry { path: self.file.path.clone(), found });
    }

    pub fn say(&self, host: &mut Host<'_>, note: impl std::fmt::Display) {
        host.show(Diff::new(self.file.path.display()).note(note));
    }

    pub fn mend(&self, host: &mut Host<'_>) -> Planned<Fields> {
        self.attributes.enforce(host, &self.file)?;
        Ok(Fields::new())
    }

    fn options(&self) -> WriteOptions {
        WriteOptions { attributes: self.attributes.clone(), validate: None }
    }

    /// The methods that replace the file return `backup_file`, if they make one.
    fn keep_copy(&self, host: &mut Host<'_>) -> Fields {
        if !self.backup || !self.exists() {
            return Fields::new();
        }
        let stamp = moment::format(host.now().as_second(), "%Y-%m-%d@%H:%M:%S");
        let name = format!("{}.{}.{stamp}~", self.file.path.display(), std::process::id());
        host.write(sh!("[ -e {} ] || cp -p {} {}", name, self.file.path, name));
        fields! {"backup_file" => name}
    }

    /// Fills the file with what a command prints on the host.
    pub fn generate(&self, host: &mut Host<'_>, source: Script) -> Planned<Fields> {
        let before = if self.exists() { host.get(&Digest(self.file.path.clone()))? } else { None };
        let result = self.keep_copy(host);
        let content = Content { body: Body::UNBORN, source, is_edit: true };
        file::install(host, &self.file, before, content, &self.options())?;
        Ok(result)
    }

    /// In check mode, lets later tasks see what the file would say.
    pub fn draft(&self, host: &mut Host<'_>, bytes: &[u8]) -> Planned<Fields> {
        host.predict(Draft(self.file.path.clone()), None, Some(bytes.into()));
        self.generate(host, sh!("false"))
    }

    pub fn refuse_to_lose_key(&self, old: &[u8]) -> Result<()> {
        if old.contains_str("PRIVATE KEY-----") || is_der_key(old) {
            let error = Error::new(format!("{} holds a private key, which would be lost", self.file.path.display()));
            return Err(error.hint("keep the key in a file of its own"));
        }
        Ok(())
    }

    /// `old` is what the file holds now.
    pub fn put(&self, host: &mut Host<'_>, bytes: &[u8], old: Option<Arc<[u8]>>) -> Planned<Fields> {
        let result = self.keep_copy(host);
        let content = Content { body: Body::of(bytes.into()), source: Script::printing(bytes), is_edit: true };
        file::install(host, &self.file, old.map(Body::of), content, &self.options())?;
        Ok(result)
    }

    /// The same for one PEM block.
    pub fn put_block(&self, host: &mut Host<'_>, label: &str, der: &[u8], old: Option<Arc<[u8]>>) -> Planned<Fields> {
        self.refuse_to_lose_key(old.as_deref().unwrap_or_default())?;
        let text = pem::encode(label, der);
        if is_draft(der) { self.draft(host, text.as_bytes()) } else { self.put(host, text.as_bytes(), old) }
    }
}

/// A plain key starts with its version, 0 or 1. An encrypted one is an algorithm and some bytes.
fn is_der_key(bytes: &[u8]) -> bool {
    match &der::inside(bytes)[..] {
        [version, _, ..] if version.tag == der::INTEGER => matches!(version.content, [0 | 1]),
        [algorithm, key] => (algorithm.tag, key.tag) == (der::SEQUENCE, der::OCTETS),
        _ => false,
    }
}

/// Removes a file, or a link and not what it points to.
pub fn remove(host: &mut Host<'_>, path: &Path, backup: bool) -> Planned<Fields> {
    let slot = Slot { file: locate(host, path, Follow::No)?, attributes: Attributes::NONE, backup };
    if slot.file.inode.as_ref().is_some_and(file::Inode::is_folder) {
        bail!("{} is a folder", path.display());
    }
    let result = slot.keep_copy(host);
    file::remove(host, &slot.file)?;
    Ok(result)
}
