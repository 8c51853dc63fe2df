use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;
use percent_encoding::percent_decode_str;
use url::Url;

use super::http::{Client, Request};
use super::response::{Response, name_in};
use crate::error::{Error, Result};
use crate::host::{Host, Outcome, Plan, Planned, Planner, Stop, planner};
use crate::resource::file::{Body, Content, Digest, Follow, Inode, Located, Saving, install, locate, path_result};
use crate::resource::system::query::Query;
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

/// The status that is returned for a file which is kept.
const NOT_MODIFIED: u32 = 304;

const ALGORITHMS: [&str; 6] = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];

parameters! {
    /// Has the host download a file. One that is there is kept, unless `checksum` or `force` says otherwise.
    pub struct GetUrl {
        ..client: Client,
        ..saving: Saving,
        /// The file on the host, or a folder to put it in. Into a folder it is always downloaded, unless `checksum` holds.
        dest: PathBuf,
        /// The algorithm, a colon, and the checksum or the URL of a list of checksums.
        checksum: String = "",
        /// Download it every time, and replace the file if it differs.
        force: bool = false,
        /// The seconds to wait for the server.
        timeout: u32 = 10,
        /// The folder to download to first.
        tmp_dest: Option<PathBuf>,
    }
}

#[derive(Clone)]
struct Download {
    task: GetUrl,
    request: Request,
    /// The program that works out the checksum, and what it must give.
    checksum: Option<(String, String)>,
}

impl Module for GetUrl {
    const NAMES: &[&str] = &["ansible.builtin.get_url"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let request = Request::new(self.client.clone(), self.timeout, controller)?;
        let download = Download { task: self, request, checksum: None };
        if download.task.checksum.trim().is_empty() {
            return Ok(download.planner());
        }
        let checksum = download.task.checksum.trim().to_owned();
        let (algorithm, sum) =
            checksum.split_once(':').ok_or("`checksum` must be an algorithm, a colon and a value")?;
        let tool = format!("{}sum", algorithm.to_lowercase());
        if !ALGORITHMS.contains(&&*algorithm.to_lowercase()) {
            bail!("`checksum`: `{algorithm}` is not one of {}", ALGORITHMS.join(", "));
        }
        let Ok(list) = Url::parse(sum.trim()) else { return download.expecting(&tool, sum) };
        Ok(download.request.moved_to(list).read(Arc::new(move |list| {
            let (url, list) = (&download.request.url, list.to_str_lossy());
            let sum = sum_of(url, &list).ok_or_else(|| format!("`checksum`: the list has no {}", name_in(url)))?;
            download.expecting(&tool, sum)
        })))
    }
}

/// Finds a file in what sha256sum prints, with or without `--tag`. A lone checksum is for any file. Of several files
/// with the name, it is the one whose folders agree best with the address.
fn sum_of<'a>(url: &Url, list: &'a str) -> Option<&'a str> {
    let entry = |line: &'a str| match line.trim().split_once(") = ") {
        Some((tagged, sum)) => Some((sum, tagged.split_once('(')?.1)),
        None => line.trim().split_once(char::is_whitespace),
    };
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    let agreement = |listed: &str| {
        let pairs = listed.trim_start_matches([' ', '*']).rsplit('/').zip(path.rsplit('/'));
        pairs.take_while(|(listed, asked)| listed == asked).count()
    };
    let namesakes = list.lines().filter_map(entry).filter(|(_, listed)| agreement(listed) > 0);
    let best = namesakes.min_by_key(|(_, listed)| (Reverse(agreement(listed)), listed.len()));
    Some(list.trim()).filter(|text| !text.contains(char::is_whitespace)).or(best.map(|(sum, _)| sum))
}

impl Download {
    fn expecting(&self, tool: &str, sum: &str) -> Result<Planner> {
        let sum = sum.replace(char::is_whitespace, "").to_lowercase();
        if sum.is_empty() || !sum.chars().all(|digit| digit.is_ascii_hexdigit()) {
            bail!("`checksum` must be hexadecimal");
        }
        Ok(Download { checksum: Some((tool.into(), sum)), ..self.clone() }.planner())
    }

    fn planner(self) -> Planner {
        let this = Arc::new(self);
        planner(move |host| this.plan(host))
    }

    fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        let GetUrl { dest, saving, force, .. } = &self.task;
        saving.want(host, dest);
        self.sum_query(dest).filter(|_| dest.is_absolute()).iter().for_each(|query| host.want(query));
        let mut file = locate(host, dest, Follow::Yes)?;
        let is_folder = file.inode.as_ref().is_some_and(Inode::is_folder);
        if is_folder {
            file = locate(host, &dest.join(name_in(&self.request.url)), Follow::Yes)?;
        } else if dest.to_string_lossy().ends_with('/') {
            file.folder()?;
        }
        let is_right = self.is_right(host, &file)?;
        if is_right.unwrap_or(!is_folder && !force) {
            let inode = saving.options.attributes.enforce(host, &file)?;
            let mut result = fields! {
                "url" => self.request.url.as_str(), "msg" => "file already exists", "elapsed" => 0,
                "status_code" => NOT_MODIFIED,
            };
            result.extend(path_result("dest", &file.path, Some(&inode)));
            return Plan::returning(result);
        }
        if !host.is_check() {
            return self.download()(host);
        }
        if is_right.is_none() {
            return Err(Stop::Unknown("check mode does not download".into()));
        }
        let content = Content { body: Body::UNBORN, source: sh!(":"), is_edit: false };
        install(host, &file, None, content, &saving.options)?;
        host.show(crate::host::Diff::new(file.path.display()).note(format!("download {}", self.request.url)));
        Ok(Plan::Done(Outcome { result_unknown: Some("check mode does not download".into()), ..Outcome::default() }))
    }

    fn sum_query(&self, path: &std::path::Path) -> Option<Query> {
        self.checksum.as_ref().map(|(tool, _)| Query(sh!("[ -f {} ] && {} <{}", path, tool, path)))
    }

    /// None if the file is there, and there is no checksum to judge it by.
    fn is_right(&self, host: &mut Host<'_>, file: &Located) -> Planned<Option<bool>> {
        if file.inode.is_none() {
            return Ok(Some(false));
        }
        let Some(((_, sum), query)) = self.checksum.as_ref().zip(self.sum_query(&file.path)) else { return Ok(None) };
        file.regular()?;
        if host.predicted(&Digest(file.path.clone())).is_some() {
            host.settled("the checksum")?;
        }
        Ok(Some(query.text(host)?.split(' ').next() == Some(sum)))
    }

    fn download(self: &Arc<Self>) -> Planner {
        let (this, mut request, start) = (self.clone(), self.request.clone(), std::time::Instant::now());
        request.keeps_body = Some(self.checksum.as_ref().map_or("md5sum".into(), |(tool, _)| tool.clone()));
        request.folder = self.task.tmp_dest.clone();
        request.send(Arc::new(move |response| {
            let (this, elapsed) = (this.clone(), start.elapsed().as_secs());
            Ok(planner(move |host| this.save(host, &response, elapsed)))
        }))
    }

    fn save(&self, host: &mut Host<'_>, response: &Response, elapsed: u64) -> Planned<Plan> {
        let mut result = fields! {
            "url" => self.request.url.as_str(), "status_code" => response.status, "msg" => response.message(),
            "elapsed" => elapsed, "dest" => self.task.dest.to_string_lossy(),
        };
        let mut failure = response.expect_success().err();
        if let Some(kept) = response.kept.as_ref().filter(|_| failure.is_none()) {
            result.extend(
                fields! {"checksum_src" => &kept.sha1, "md5sum" => self.checksum.is_none().then_some(&kept.checksum)},
            );
            match &self.checksum {
                Some((_, sum)) if *sum != kept.checksum => {
                    failure = Some(Error::new(format!("the download's checksum is {}, not {sum}", kept.checksum)));
                }
                _ => {
                    let path = response.destination(host, &self.task.dest)?;
                    let file = locate(host, &path, Follow::No)?;
                    let old = if file.regular().is_ok() { host.get(&Digest(file.path))? } else { None };
                    let (old, source) = (old.and_then(|old| old.checksum), kept.body().display().to_string());
                    result.extend(fields! {"checksum_dest" => old, "src" => source});
                    result.extend(response.save(host, &path, &self.task.saving)?);
                }
            }
        }
        Ok(Plan::Done(Outcome { result, failure, ..Outcome::default() }))
    }
}

#[cfg(test)]
mod tests {
    fn sum_of<'a>(path: &str, list: &'a str) -> Option<&'a str> {
        super::sum_of(&format!("http://a.test/{path}").parse().unwrap(), list)
    }

    #[test]
    fn tells_files_of_one_name_apart_by_their_folders() {
        let list = "aa  ./netboot/gtk/mini.iso\nbb  ./netboot/mini.iso\ncc  ./mini.iso\n";
        let paths = ["images/netboot/gtk/mini.iso", "images/netboot/mini.iso", "images/mini.iso"];
        assert_eq!(paths.map(|path| sum_of(path, list)), ["aa", "bb", "cc"].map(Some));
    }

    #[test]
    fn finds_a_checksum_in_each_kind_of_list() {
        for list in ["aa  x\r\nbb  ./a b\r\n", "bb *a b", "SHA256 (x) = aa\nSHA256 (a b) = bb\n", "bb\n"] {
            assert_eq!(sum_of("a b", list), Some("bb"), "{list}");
        }
        assert_eq!(sum_of("b", "aa  a b\n"), None);
    }
}
