use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;

use super::password::Password;
use super::records::{Memberships, flag, imagine, look_up, overrides, planned_row, tool};
use super::ssh_key::SshKey;
use crate::error::Result;
use crate::host::{Host, Outcome, Plan, Planned, Planner, planner};
use crate::remote::Script;
use crate::resource::file::{Follow, locate};
use crate::resource::parameters::Presence;
use crate::resource::system::accounts::{Account, Database, Row};
use crate::resource::system::remedy::{Remedied, Remedy};
use crate::resource::system::values::{Line, Name, Umask};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

const GID: usize = 3;
const COMMENT: usize = 4;
const HOME: usize = 5;
const SHELL: usize = 6;
/// In a group's line.
const MEMBERS: usize = 3;

parameters! {
    /// Makes, changes or removes a user. What is not given stays as it is.
    pub struct User {
        ..secrets: Password,
        ..key: SshKey,
        /// The user's name.
        name | user: Name,
        /// Whether the user is to be there.
        state: Presence = "present",
        /// The user's number.
        uid: Option<u32>,
        /// Allow a `uid` that another user has.
        non_unique: bool = false,
        /// The primary group, by name or number.
        group: Option<Line>,
        /// The other groups. The user leaves those that are not listed, unless `append` is set.
        groups: Option<Vec<Line>>,
        /// Only add to the user's groups.
        append: bool = false,
        /// The full name.
        comment: Option<Line>,
        /// The home folder.
        home: Option<Line>,
        /// The login shell.
        shell: Option<Line>,
        /// Make the home folder if it is missing.
        create_home | createhome: bool = true,
        /// Move the old home folder when `home` changes.
        move_home: bool = false,
        /// What a new home folder is filled from.
        skeleton: Option<Line>,
        /// The umask for a new home folder.
        umask: Option<Umask>,
        /// Give a new user a number from the system's range.
        system: bool = false,
        /// The lowest number for a new user.
        uid_min: Option<u32>,
        /// The highest number for a new user.
        uid_max: Option<u32>,
        /// The SELinux user of a new user.
        seuser: Option<Name>,
        /// Remove the home folder and mail along with the user.
        remove: bool = false,
        /// Remove a user who is logged in; with `generate_ssh_key`, replace the key.
        force: bool = false,
        /// Go by /etc/passwd alone, whatever a directory service knows.
        local: bool = false,
    }
}

impl Module for User {
    const NAMES: &[&str] = &["ansible.builtin.user"];

    fn prepare(mut self, _: &Controller<'_>) -> Result<Planner> {
        self.secrets.check()?;
        for field in [&mut self.group, &mut self.home, &mut self.shell, &mut self.skeleton] {
            field.take_if(|text| text.0.is_empty());
        }
        if let Some(groups) = &mut self.groups {
            let names = groups.iter().flat_map(|item| item.0.split(',')).map(str::trim);
            *groups = names.filter(|name| !name.is_empty()).map(|name| Line(name.into())).collect();
        }
        for (name, text) in [("comment", &self.comment), ("home", &self.home), ("shell", &self.shell)] {
            if text.as_ref().is_some_and(|text| text.0.contains(':')) {
                bail!("`{name}` cannot contain a colon");
            }
        }
        Ok(self.into_planner())
    }
}

fn group_named(name: &str) -> Account {
    Account(Database::Groups, name.into())
}

impl Remedied for User {
    fn remedy(&self, host: &mut Host<'_>) -> Planned<Remedy> {
        self.want(host);
        let (name, mut remedy) = (&self.name, Remedy::none(format!("user {}", self.name)));
        let before = look_up(host, &self.account(), self.local)?;
        let after = match (self.state, &before) {
            (Presence::Absent, None) => None,
            (Presence::Absent, Some(row)) => {
                self.remove(host, row, &mut remedy)?;
                None
            }
            (Presence::Present, None) => Some(self.create(host, &mut remedy)?),
            (Presence::Present, Some(row)) => Some(self.modify(host, row, &mut remedy)?),
        };
        if after.is_some() {
            self.secrets.remedy(host, &name.0, before.is_none(), &mut remedy)?;
        }
        imagine(host, &self.account(), before.as_ref(), after);
        Ok(remedy)
    }

    fn finish(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let mut result = fields! {"name" => &self.name.0, "state" => self.state.to_string()};
        if self.state == Presence::Absent {
            result.extend(fields! {"force" => self.force, "remove" => self.remove});
            return Plan::returning(result);
        }
        let unknown =
            |what: &str| Outcome { result_unknown: Some(format!("{what} is still to be made")), ..Outcome::default() };
        if host.is_check() && host.found(&self.account())?.is_none() {
            return Ok(Plan::Done(unknown("the user")));
        }
        let row = self.account().row(host)?;
        result.extend(fields! {
            "uid" => row.id, "group" => row.field(GID).parse::<u32>().ok(), "comment" => row.field(COMMENT),
            "home" => row.field(HOME), "shell" => row.field(SHELL), "append" => self.append,
            "move_home" => self.move_home, "create_home" => self.create_home, "system" => self.system,
        });
        result.extend(self.groups.iter().flat_map(|groups| fields! {"groups" => groups.iter().join(",")}));
        result.extend(self.secrets.password.iter().flat_map(|_| fields! {"password" => "NOT_LOGGING_PASSWORD"}));
        if !self.key.generate_ssh_key {
            return Plan::returning(result);
        }
        let is_generated = self.key.generate(host, &row, self.force)?;
        let key = self.key.clone();
        let describe =
            planner(move |host| Plan::returning(result.clone().into_iter().chain(key.result(host, &row)?).collect()));
        match (is_generated, host.is_check()) {
            (true, true) => Ok(Plan::Done(unknown("the key"))),
            (true, false) => Ok(Plan::Then(describe)),
            (false, _) => describe(host),
        }
    }
}

impl User {
    fn account(&self) -> Account {
        Account(Database::Users, self.name.0.clone())
    }

    fn want(&self, host: &mut Host<'_>) {
        host.want(&self.account());
        if self.state == Presence::Absent {
            return;
        }
        self.secrets.want(host, &self.name.0);
        self.group.iter().chain(self.groups.iter().flatten()).for_each(|group| host.want(&group_named(&group.0)));
        if self.groups.is_some() {
            host.want(&Memberships(self.name.0.clone()));
        }
        if self.create_home {
            _ = locate(host, Path::new(&self.likely_home()), Follow::No);
        }
    }

    fn likely_home(&self) -> String {
        self.home.as_ref().map_or_else(|| format!("/home/{}", self.name), |home| home.0.clone())
    }

    /// The fields that the task names, with their options, from a line that has the others.
    fn fields(&self, host: &mut Host<'_>, before: &Row, remedy: &mut Remedy) -> Planned<(Row, Vec<Script>)> {
        let (mut after, mut options) = (before.clone(), Vec::new());
        after.fields.resize(SHELL + 1, String::new());
        if let Some(uid) = self.uid.filter(|uid| *uid != before.id) {
            options.push(sh!("-u {} {}", uid, flag("-o", self.non_unique)));
            remedy.note(transition("uid", before.field(2), &uid.to_string()));
            (after.id, after.fields[2]) = (uid, uid.to_string());
        }
        if let Some(Line(name)) = &self.group {
            let group = group_named(name).existing(host)?;
            // A group that check mode has planned may have no number yet.
            let gid = Some(group.field(2)).filter(|gid| !gid.is_empty()).unwrap_or(name);
            if gid != before.field(GID) {
                options.push(sh!("-g {}", name));
                remedy.note(transition("group", before.field(GID), name));
                after.fields[GID] = gid.into();
            }
        }
        let texts = [
            ("comment", "-c", COMMENT, &self.comment),
            ("home", "-d", HOME, &self.home),
            ("shell", "-s", SHELL, &self.shell),
        ];
        for (name, option, index, wanted) in texts {
            let is_same =
                |text: &str| text == before.field(index) || (index == HOME && Path::new(text) == before.field(HOME));
            if let Some(Line(text)) = wanted.as_ref().filter(|text| !is_same(&text.0)) {
                options.push(sh!("{} {}", option, text));
                remedy.note(transition(name, before.field(index), text));
                after.fields[index] = text.clone();
            }
        }
        Ok((after, options))
    }

    /// The option that gives the user the wanted groups, if they differ.
    fn membership(&self, host: &mut Host<'_>, remedy: &mut Remedy) -> Planned<Option<Script>> {
        let Some(groups) = &self.groups else { return Ok(None) };
        let fact = Memberships(self.name.0.clone());
        let before = host.get(&fact)?;
        let mut after = if self.append { before.clone() } else { BTreeSet::new() };
        for group in groups {
            let group = group_named(&group.0).existing(host)?;
            let is_member = group.field(MEMBERS).split(',').any(|member| member == self.name.0);
            // A membership that /etc/group lacks is a directory service's, which usermod cannot repeat.
            if !is_member || host.found(&fact)?.contains(&group.name) {
                after.insert(group.name);
            }
        }
        if after == before {
            return Ok(None);
        }
        let list = after.iter().join(",");
        remedy.note(transition("groups", &before.iter().join(","), &list));
        if host.is_check() {
            host.predict(fact, before, after);
        }
        Ok(Some(sh!("-G {}", list)))
    }

    fn create(&self, host: &mut Host<'_>, remedy: &mut Remedy) -> Planned<Row> {
        remedy.note("new");
        let (mut row, mut options) = self.fields(host, &planned_row(&self.name.0, None, &[""; 4]), remedy)?;
        row.fields[HOME] = self.likely_home();
        options.extend(self.membership(host, remedy)?);
        let namesake = group_named(&self.name.0);
        if self.group.is_none() {
            match host.get(&namesake)? {
                // useradd would fail to make the user's own group.
                Some(_) => options.push(sh!("-N")),
                None => imagine(host, &namesake, None, Some(planned_row(&self.name.0, None, &[""]))),
            }
        }
        options.push(sh!("{} {}", if self.create_home { "-m" } else { "-M" }, flag("-r", self.system)));
        options.extend(self.skeleton.iter().filter(|_| self.create_home).map(|folder| sh!("-k {}", folder)));
        options.extend(self.seuser.iter().map(|user| sh!("-Z {}", user)));
        let [lowest, highest] = [self.uid_min, self.uid_max].map(|limit| limit.map(|limit| limit.to_string()));
        options.push(overrides([
            ("UID_MIN", lowest),
            ("UID_MAX", highest),
            ("UMASK", self.umask.clone().map(|mask| mask.0)),
        ]));
        remedy.script.then(sh!("{} {} {}", tool("useradd", self.local), Script::words(options), self.name));
        Ok(row)
    }

    fn remove(&self, host: &mut Host<'_>, user: &Row, remedy: &mut Remedy) -> Planned<()> {
        let options = sh!("{} {}", flag("-f", self.force), flag("-r", self.remove));
        remedy.add(sh!("{} {} {}", tool("userdel", self.local), options, self.name), "remove");
        if host.is_check() {
            // userdel takes the user's own group along, unless others are in it.
            let namesake = group_named(&self.name.0);
            let is_own = |group: &Row| group.field(2) == user.field(GID) && group.field(MEMBERS).is_empty();
            let own = host.get(&namesake)?.filter(is_own);
            imagine(host, &namesake, own.as_ref(), None);
        }
        Ok(())
    }

    fn modify(&self, host: &mut Host<'_>, before: &Row, remedy: &mut Remedy) -> Planned<Row> {
        let (after, mut options) = self.fields(host, before, remedy)?;
        options.extend(self.membership(host, remedy)?);
        if !options.is_empty() {
            options.push(flag("-m", self.move_home && after.field(HOME) != before.field(HOME)));
            remedy.script.then(sh!("{} {} {}", tool("usermod", self.local), Script::words(options), self.name));
        }
        let is_planned = host.is_check() && host.found(&self.account())?.is_none();
        if self.create_home && !is_planned && after.field(HOME).starts_with('/') {
            let home = locate(host, Path::new(after.field(HOME)), Follow::No)?;
            if home.inode.is_none() {
                remedy.add(self.making_home(&home.path), format!("make {}", home.path.display()));
            }
        }
        Ok(after)
    }

    /// As useradd would have. usermod may have moved the old one there by then.
    fn making_home(&self, home: &Path) -> Script {
        sh!(
            r#"_home={} _skeleton={} _mask={}
            if [ ! -e "$_home" ]; then
              _defined() { sed -n "s/^$1[[:space:]][[:space:]]*\([0-7]*\).*/\1/p" /etc/login.defs 2>/dev/null | tail -n 1; }
              _mode=$(_defined HOME_MODE); [ -n "$_mask" ] || _mask=$(_defined UMASK)
              mkdir -p "${_home%/*}/"; mkdir -m 700 "$_home"
              [ ! -d "$_skeleton" ] || cp -RP "$_skeleton/." "$_home"
              chown -hR {}: "$_home"; chmod "${_mode:-$(printf %o $((0777 & ~0${_mask:-22})))}" "$_home"
            fi"#,
            home,
            self.skeleton.as_ref().map_or("/etc/skel", |folder| &folder.0),
            self.umask.as_ref().map_or("", |mask| &mask.0),
            self.name
        )
    }
}

fn transition(name: &str, before: &str, after: &str) -> String {
    let after = if after.is_empty() { "none" } else { after };
    if before.is_empty() { format!("{name} {after}") } else { format!("{name} {before} -> {after}") }
}
