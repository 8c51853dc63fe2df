//! A user's line in the shadow database: the password, its lock and its ages.

use super::records::Shadow;
use crate::bail;
use crate::error::Result;
use crate::host::{Host, Planned};
use crate::remote::Script;
use crate::resource::system::remedy::Remedy;
use crate::secret::Secret;
use crate::sh;

const SECONDS_PER_DAY: f64 = 86400.0;

choices! {
    pub enum Update { Always = "always", OnCreate = "on_create" }
}

parameters! {
    /// The password and when things expire.
    pub struct Password {
        /// The password's hash, as the `password_hash` filter gives it.
        password: Option<Secret>,
        /// Whether a user who exists is given `password` too.
        update_password: Update = "always",
        /// Whether logging in by password is barred.
        password_lock: Option<bool>,
        /// When the account expires, in seconds since 1970. A negative number means never.
        expires: Option<f64>,
        /// The fewest days between changes of the password.
        password_expire_min: Option<i64>,
        /// The most days between changes of the password.
        password_expire_max: Option<i64>,
        /// The days of warning before the password expires.
        password_expire_warn: Option<i64>,
        /// The days after the password has expired until the account is disabled.
        password_expire_account_disable: Option<i64>,
    }
}

impl Password {
    pub fn check(&self) -> Result<()> {
        if self.password.as_ref().is_some_and(|hash| hash.expose().contains([':', '\n', '\r'])) {
            bail!("`password` must be a hash, which has no colon or line break");
        }
        Ok(())
    }

    /// chage's option, the field's name and index, and the wanted days.
    fn ages(&self) -> impl Iterator<Item = (&'static str, &'static str, usize, i64)> {
        let expiry = self.expires.map(|seconds| (seconds / SECONDS_PER_DAY).floor() as i64);
        let all = [
            ("-m", "minimum age", 3, self.password_expire_min),
            ("-M", "maximum age", 4, self.password_expire_max),
            ("-W", "days of warning", 5, self.password_expire_warn),
            ("-I", "days of inactivity", 6, self.password_expire_account_disable),
            ("-E", "day of expiry", 7, expiry),
        ];
        all.into_iter().filter_map(|(option, name, index, days)| Some((option, name, index, days?.max(-1))))
    }

    fn is_empty(&self) -> bool {
        self.password.is_none() && self.password_lock.is_none() && self.ages().next().is_none()
    }

    pub fn want(&self, host: &mut Host<'_>, user: &str) {
        if !self.is_empty() {
            host.want(&Shadow(user.into()));
        }
    }

    /// A lock that someone has put on the same hash stays, unless the task says otherwise.
    fn hash(&self, found: &str, is_new: bool) -> String {
        let given = self.password.as_ref().filter(|_| is_new || self.update_password == Update::Always);
        let given = given.map(Secret::expose).filter(|given| is_new || found.strip_prefix('!') != Some(given));
        let hash = given.unwrap_or(found);
        match (self.password_lock, hash.trim_start_matches('!')) {
            (Some(true), _) if !hash.starts_with('!') => format!("!{hash}"),
            // Unlocking what has no password would let anyone in.
            (Some(false), unlocked) if !unlocked.is_empty() => unlocked.into(),
            _ => hash.into(),
        }
    }

    pub fn remedy(&self, host: &mut Host<'_>, user: &str, is_new: bool, remedy: &mut Remedy) -> Planned<()> {
        if self.is_empty() && !is_new {
            return Ok(());
        }
        let fact = Shadow(user.into());
        // A new user's ages come from login.defs, and `?` equals none that a task can give.
        let before =
            if is_new { [user, "!", "", "?", "?", "?", "?", "?"].map(String::from).into() } else { host.get(&fact)? };
        if before.len() < 8 {
            bail!("cannot read the shadow entry of {user}; the task must run as root, on a local account");
        }
        let mut after = before.clone();
        after[1] = self.hash(&before[1], is_new);
        if after[1] != before[1] {
            remedy.add(self.setting(user, &before[1], &after[1]), "the password or its lock changes");
            if !after[1].starts_with(['$', '*', '!']) && !matches!(after[1].len(), 0 | 13) {
                host.warn(format!("the `password` of {user} does not look like a hash, so no login will match it"));
            }
        }
        for (option, name, index, days) in self.ages() {
            after[index] = if days < 0 { String::new() } else { days.to_string() };
            if after[index] != before[index] {
                remedy.add(sh!("chage {} {} {}", option, days.to_string(), user), format!("{name} -> {days}"));
            }
        }
        if host.is_check() && (is_new || after != before) {
            host.predict(fact, before, after);
        }
        Ok(())
    }

    /// A lock alone does not count as a change of password. A hash goes in on standard input.
    fn setting(&self, user: &str, before: &str, after: &str) -> Script {
        match () {
            _ if after.strip_prefix('!') == Some(before) => sh!("usermod -L {}", user),
            _ if before.strip_prefix('!') == Some(after) && !after.is_empty() => sh!("usermod -U {}", user),
            _ => sh!("{} | chpasswd -e", Script::printing(format!("{user}:{after}\n").as_bytes())),
        }
    }
}
