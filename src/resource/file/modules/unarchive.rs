use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::description::path_result;
use super::find::NamePattern;
use crate::error::{Error, Result};
use crate::host::{Fact, Host, Plan, Planned, Planner, Probe, planner};
use crate::resource::file::archive::{Archive, MAX_UNPACKED_BYTES};
use crate::resource::file::bundle::{self, Item, Member, Members, Policy};
use crate::resource::file::{Attributes, Follow, Inode, Mode, WriteOptions, local, locate, read};
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::login::WhoAmI;
use crate::resource::transfer::login::printing_from;
use crate::resource::{Controller, Module};
use crate::{bail, fields};

/// The mode of a folder that an archive implies but does not list.
const IMPLIED: u32 = u32::MAX;

parameters! {
    /// Brings the members of a tar or zip archive into a folder. Only those that differ are sent.
    pub struct Unarchive {
        ..attributes: Attributes,
        /// The archive, looked for under `files/`. With `remote_src`, a path on the host or a URL that the host fetches.
        src: String,
        /// The folder on the host, which must exist.
        dest: PathBuf,
        /// `src` is on the host.
        remote_src: bool = false,
        /// The opposite of `remote_src`.
        copy: bool = true,
        /// Do nothing if this path exists.
        creates: Option<PathBuf>,
        /// Take only the members that match one of these, and what is under them.
        include: Vec<String>,
        /// Leave out the members that match one of these, and what is under them.
        exclude: Vec<String>,
        /// Some of `--strip-components=N`, `--exclude=PATTERN`, `--no-same-owner`, `--no-same-permissions` and `-j`.
        extra_opts: Vec<String>,
        /// Leave a file that is newer than the member.
        keep_newer: bool = false,
        /// Return the members' names, as `files`.
        list_files: bool = false,
        /// Take what a vault file holds, and not the file as it is.
        decrypt: bool = true,
        /// Check the certificate of a URL's server.
        validate_certs: bool = true,
        /// Has no effect, since the archive is read in memory.
        io_buffer_size: u64 = 65536,
    }
}

/// What the host gets from a URL, and whether it checks the server's certificate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Download(String, bool);

impl Fact for Download {
    type State = Arc<[u8]>;
    const READ_AHEAD: bool = false;

    fn probes(downloads: &[Download]) -> Vec<Probe<Download>> {
        let probe = |download: &Download| {
            let script = printing_from(&download.0, download.1);
            Probe::single(download, script, |_, output| Ok(output.success()?.into()))
        };
        downloads.iter().map(probe).collect()
    }
}

#[derive(Default)]
struct Switches {
    strip: usize,
    flatten: bool,
    own_owner: bool,
    own_mode: bool,
    include: Vec<NamePattern>,
    exclude: Vec<NamePattern>,
}

struct Unpacking {
    task: Unarchive,
    switches: Switches,
}

impl Module for Unarchive {
    const NAMES: &[&str] = &["ansible.builtin.unarchive"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        static ARCHIVES: local::Cache<Arc<Archive>> = local::Cache::new();
        if self.src.contains(['\n', '\r']) {
            bail!("`src` cannot hold a line break");
        }
        if self.io_buffer_size == 0 {
            bail!("`io_buffer_size` must be more than 0");
        }
        let load = || {
            let path = controller.scope.find_file("files", Path::new(&self.src))?;
            ARCHIVES.get(&path, |found| {
                if found.len() > MAX_UNPACKED_BYTES {
                    bail!("it is larger than {} GiB", MAX_UNPACKED_BYTES >> 30);
                }
                let whole = || std::fs::read(&path).map(Arc::from).map_err(|error| Error::unreadable(&path, error));
                Archive::read(&local::body(&path, self.decrypt)?.bytes.map_or_else(whole, Ok)?).map(Arc::new)
            })
        };
        let archive = (self.copy && !self.remote_src).then(load);
        let unpacking = Unpacking { switches: self.switches()?, task: self };
        Ok(planner(move |host| unpacking.plan(host, &archive)))
    }
}

impl Unarchive {
    fn switches(&self) -> Result<Switches> {
        let compile = |text: &str| NamePattern::shell(text.trim_start_matches("./").trim_end_matches('/'));
        let compile_all = |texts: &[String]| texts.iter().map(|text| compile(text)).collect::<Result<_>>();
        let mut switches = Switches {
            include: compile_all(&self.include)?,
            exclude: compile_all(&self.exclude)?,
            ..Switches::default()
        };
        let mut words = self.extra_opts.iter().map(|word| word.trim()).filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            let (name, attached) =
                word.split_once(['=', ' ']).map_or((word, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.or_else(|| words.next()).unwrap_or_default();
            match name {
                "--strip-components" | "--strip" => {
                    switches.strip = value().parse().map_err(|_| format!("`extra_opts`: {name} needs a number"))?
                }
                "--exclude" => switches.exclude.push(compile(value())?),
                "--no-same-owner" => switches.own_owner = true,
                "--no-same-permissions" => switches.own_mode = true,
                "-j" => switches.flatten = true,
                _ => bail!("`extra_opts`: {name} is not supported; run tar or unzip as a command for it"),
            }
        }
        Ok(switches)
    }
}

impl Unpacking {
    fn plan(&self, host: &mut Host<'_>, archive: &Option<Result<Arc<Archive>>>) -> Planned<Plan> {
        let task = &self.task;
        task.attributes.want(host);
        host.want(&WhoAmI);
        let top = locate(host, &task.dest, Follow::Yes);
        if let Some(marker) = &task.creates
            && locate(host, marker, Follow::Yes)?.inode.is_some()
        {
            return Plan::returning(fields! {"msg" => format!("skipped, since {} exists", marker.display())});
        }
        let archive =
            archive.clone().map_or_else(|| self.archive_on_host(host), Ok)?.map_err(|error| error.within("`src`"))?;
        let members = self.select(&archive)?;
        for member in members.values() {
            self.accounts(member)
                .into_iter()
                .flatten()
                .for_each(|(account, _)| account.iter().for_each(|account| host.want(account)));
        }
        let top = top.inspect_err(|_| bundle::want(host, &task.dest, &members))?;
        bundle::unfold(host, &top, &members, self)?;
        let mut result = path_result("dest", &task.dest, top.inode.as_ref());
        result.extend(
            fields! {"src" => task.src.as_str(), "handler" => if archive.is_zip { "ZipArchive" } else { "TarArchive" }},
        );
        if task.list_files {
            let listed = members.iter().filter(|(_, member)| member.mode != IMPLIED);
            let names = listed.map(|(name, member)| {
                format!("{}{}", name.display(), if matches!(member.item, Item::Folder) { "/" } else { "" })
            });
            result.extend(fields! {"files" => names.collect::<Vec<_>>()});
        }
        Plan::returning(result)
    }

    fn archive_on_host(&self, host: &mut Host<'_>) -> Planned<Result<Arc<Archive>>> {
        let bytes = match self.task.src.contains("://") {
            true => host.get(&Download(self.task.src.clone(), self.task.validate_certs))?,
            false => locate(host, Path::new(&self.task.src), Follow::Yes).and_then(|file| read(host, &file))?,
        };
        Ok(Archive::shared(&bytes))
    }

    /// The members that are wanted, under the names that they are to have, with the folders that they imply.
    fn select(&self, archive: &Archive) -> Result<Members> {
        let (switches, mut members) = (&self.switches, Members::new());
        for (name, member) in &archive.members {
            // Like tar, an exclusion may start at any folder.
            let parts: Vec<_> = name.iter().map(|part| part.to_string_lossy()).collect();
            let matches = |patterns, from: usize| {
                (from + 1..=parts.len()).try_fold(false, |any, to| {
                    Ok::<_, Error>(any || NamePattern::any_matches(patterns, &parts[from..to].join("/"))?)
                })
            };
            let is_excluded = !switches.exclude.is_empty()
                && (0..parts.len())
                    .try_fold(false, |any, from| matches(&switches.exclude, from).map(|hit| any || hit))?;
            let is_included = switches.include.is_empty() || matches(&switches.include, 0)?;
            let dropped = match member.item {
                Item::Folder if switches.flatten => parts.len(),
                _ if switches.flatten => parts.len().saturating_sub(1),
                _ => switches.strip.saturating_sub(archive.dotted.contains(name).into()),
            };
            if is_included && !is_excluded && dropped < parts.len() {
                members.insert(name.iter().skip(dropped).collect(), member.clone());
            }
        }
        if members.is_empty() && !switches.include.is_empty() {
            bail!("`include` matches nothing in the archive");
        }
        let folders: Vec<_> = members.keys().flat_map(|name| name.ancestors().skip(1)).map(Path::to_owned).collect();
        for folder in folders.into_iter().filter(|folder| !folder.as_os_str().is_empty()) {
            members.entry(folder).or_insert(Member { item: Item::Folder, mode: IMPLIED, modified: None, owners: None });
        }
        Ok(members)
    }

    /// The member's owner and group: the account to look for, and the number to use if the host lacks it.
    fn accounts(&self, member: &Member) -> Option<[(Option<Account>, u32); 2]> {
        let [owner, group] = member.owners.as_ref().filter(|_| !self.switches.own_owner)?;
        let account =
            |database, (name, id): &(String, u32)| ((!name.is_empty()).then(|| Account(database, name.clone())), *id);
        Some([account(Database::Users, owner), account(Database::Groups, group)])
    }
}

impl Policy for Unpacking {
    /// As with tar, root keeps the archive's owners and modes, and others get their own, less the umask.
    fn options(&self, host: &mut Host<'_>, member: &Member, _: bool) -> Planned<WriteOptions> {
        let (login, mut attributes) = (host.get(&WhoAmI)?, self.task.attributes.clone());
        let own =
            if login.uid == 0 && !self.switches.own_mode { member.mode } else { member.mode & 0o777 & !login.umask };
        if member.mode != IMPLIED {
            let is_folder = matches!(member.item, Item::Folder);
            attributes.mode =
                Some(Mode::Exact(attributes.mode.map_or(own, |mode| mode.apply(own, is_folder, login.umask))));
        }
        let accounts = self.accounts(member).filter(|_| login.uid == 0).into_iter().flatten();
        for (given, (account, id)) in [&mut attributes.owner, &mut attributes.group].into_iter().zip(accounts) {
            if given.is_none() {
                let known = account.map(|account| host.get(&account)).transpose()?.flatten();
                *given = Some(known.map_or(id.to_string(), |row| row.name));
            }
        }
        Ok(WriteOptions { attributes, validate: None })
    }

    fn spares(&self, member: &Member, found: &Inode) -> bool {
        self.task.keep_newer && member.modified.is_some_and(|modified| found.details.times[1] > modified)
    }
}
