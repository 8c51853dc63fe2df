//! A server's reply, and the file on the host that holds its body.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use indexmap::IndexMap;
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, Stop, planner};
use crate::remote::Output;
use crate::resource::file::{Body, Follow, Inode, Origin, Saving, locate, path_result};
use crate::template::value::Fields;
use crate::{bail, sh};

/// The status of a request that got no whole answer.
pub const UNANSWERED: i64 = -1;

pub struct Response {
    pub url: Url,
    pub is_redirected: bool,
    pub status: i64,
    /// The server's words for the status, or the tool's for a failure.
    pub reason: String,
    /// The names are in small letters.
    pub headers: Vec<(String, String)>,
    /// Those of the redirects before it too.
    pub cookies: IndexMap<String, String>,
    pub size: u64,
    pub body: Vec<u8>,
    pub kept: Option<Kept>,
}

/// A body in a private folder on the host.
#[derive(Clone)]
pub struct Kept {
    folder: PathBuf,
    pub sha1: String,
    /// By the program that the request named.
    pub checksum: String,
}

impl Response {
    pub fn parse(
        output: &Output,
        url: &Url,
        is_redirected: bool,
        cookies: IndexMap<String, String>,
    ) -> Result<Response> {
        let parts: Vec<_> = output.success()?.splitn_str(7, "\n").collect();
        let [status, head_size, size, sha1, checksum, folder, rest] = parts[..] else { return Err(output.complaint()) };
        let word = |line: &[u8]| line.fields().next().unwrap_or_default().to_str_lossy().into_owned();
        let (head, body) =
            word(head_size).parse().ok().and_then(|size| rest.split_at_checked(size)).ok_or("the reply is cut off")?;
        let kept = Kept { folder: folder.to_path_lossy().into(), sha1: word(sha1), checksum: word(checksum) };
        let mut response = Response {
            url: url.clone(),
            is_redirected,
            // A file or an FTP server has no status of its own.
            status: 200,
            reason: "OK".into(),
            headers: Vec::new(),
            cookies,
            size: word(size).parse().unwrap_or_default(),
            body: body.into(),
            kept: (!folder.is_empty()).then_some(kept),
        };
        if status != b"0" {
            (response.status, response.reason) = (UNANSWERED, output.stderr.trim().to_str_lossy().into());
        } else if url.scheme().starts_with("http") {
            head.to_str_lossy().lines().for_each(|line| response.take_in(line.trim()));
        }
        let set = response.headers.iter().filter(|(name, _)| name == "set-cookie");
        let set = set.filter_map(|(_, value)| value.split(';').next()?.split_once('='));
        response.cookies.extend(set.map(|(name, value)| (name.into(), value.into())));
        Ok(response)
    }

    /// A challenge or a proxy's answer may come before the reply that counts.
    fn take_in(&mut self, line: &str) {
        if let Some((_, rest)) = line.strip_prefix("HTTP/").and_then(|line| line.split_once(' ')) {
            let (status, reason) = rest.split_once(' ').unwrap_or((rest, ""));
            (self.status, self.reason) = (status.parse().unwrap_or(UNANSWERED), reason.into());
            self.headers.clear();
        } else if let Some((name, value)) =
            line.split_once(':').filter(|(name, value)| !name.contains(' ') && !value.starts_with("//"))
        {
            self.headers.push((name.to_lowercase(), value.trim().into()));
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn message(&self) -> String {
        match self.status {
            UNANSWERED => format!("Request failed: {}", self.reason),
            200..300 => format!("OK ({} bytes)", self.size),
            status => format!("HTTP Error {status}: {}", self.reason),
        }
    }

    pub fn expect_success(&self) -> Result<()> {
        if self.status == 200 { Ok(()) } else { Err(Error::new(self.message()).within(&self.url)) }
    }

    /// The name that the server suggests, or else the one in the address.
    fn file_name(&self) -> String {
        let suggested = self.header("content-disposition").and_then(|value| value.split_once("filename="));
        let suggested =
            suggested.and_then(|(_, rest)| Path::new(rest.split(';').next()?.trim_matches(['"', ' '])).file_name());
        suggested.map_or_else(|| name_in(&self.url), |name| name.to_string_lossy().into())
    }

    /// `dest`, or a file in that folder.
    pub fn destination(&self, host: &mut Host<'_>, dest: &Path) -> Planned<PathBuf> {
        let is_folder = locate(host, dest, Follow::Yes)?.inode.as_ref().is_some_and(Inode::is_folder);
        Ok(if is_folder { dest.join(self.file_name()) } else { dest.into() })
    }

    /// Plans the kept body as a file.
    pub fn save(&self, host: &mut Host<'_>, path: &Path, saving: &Saving) -> Planned<Fields> {
        let Some(kept) = &self.kept else { bail!("the reply was not kept") };
        let origin = Some(Origin::Host(kept.body(), self.size));
        let (file, body) =
            (locate(host, path, Follow::No)?, Body { checksum: Some(kept.sha1.clone()), bytes: None, origin });
        let (inode, mut result) = saving.save(host, &file, &body, None)?;
        result.extend(path_result("dest", path, Some(&inode)));
        Ok(result)
    }
}

pub fn cookie_line(cookies: &IndexMap<String, String>) -> String {
    cookies.iter().map(|(name, value)| format!("{name}={value}")).join("; ")
}

/// The last part of an address, as a file's name.
pub fn name_in(url: &Url) -> String {
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    let name = Path::new(&*path).file_name().filter(|_| !path.ends_with('/'));
    name.map_or("index.html".into(), |name| name.to_string_lossy().into())
}

impl Kept {
    pub fn body(&self) -> PathBuf {
        self.folder.join("body")
    }

    pub fn removal(&self, next: Planner) -> Plan {
        Plan::Run(sh!("rm -rf {}", self.folder), Box::new(|_| next))
    }

    /// Removes the folder once `last` has had its writes made, or has failed.
    pub fn removed_after(self, last: Planner) -> Planner {
        planner(move |host| match last(host) {
            Ok(Plan::Done(outcome)) => Ok(self.removal(outcome.into())),
            Err(Stop::Failed(error) | Stop::Missing(error)) => {
                Ok(self.removal(planner(move |_| Err(error.clone().into()))))
            }
            other => other,
        })
    }
}
