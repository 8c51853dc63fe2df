//! Signing policies: which CA signs, for whom, and within what bounds.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::PathBuf;

use ipnet::IpNet;

use super::parameters::{Authority, DEFAULT_DAYS, Settings};
use super::plan::Task;
use crate::bail;
use crate::error::{Error, Result};
use crate::resource::parameters::{Parameter, Record};
use crate::resource::x509::alt_name::{self, AltName};
use crate::resource::x509::moment::DAY;
use crate::resource::x509::name;
use crate::template::value::{Fields, field, is_mapping, one_or_many, pairs};
use crate::template::{Scope, Value};

parameters! {
    /// An entry of the variable `signing_policies`.
    pub struct Policy {
        /// Who signs.
        ca: Authority,
        /// The hosts and groups that may use it, with `*` for any text and `!` before those that may not.
        hosts: Option<Vec<String>>,
        /// What the common name and each alternative name must match: names with `*`, addresses and networks.
        allowed_names: Option<Vec<String>>,
        /// The most that `days_valid` may be.
        max_days_valid: Option<u32>,
        /// A folder on the CA's machine that gets a copy of each certificate.
        copy_to: Option<PathBuf>,
        /// Parameters of `certificate` that it fixes.
        set: Option<Fields>,
    }
}

/// With these a task could get round any list of names, so only the policy may give them.
const RESERVED: [&str; 2] = ["is_ca", "extensions"];

impl Policy {
    /// The task that its arguments come to under the policy of this name.
    pub fn task(name: &str, arguments: &Value, scope: &Scope) -> Result<Task> {
        let all = scope.variable("signing_policies")?.ok_or("the variable `signing_policies` is not set")?;
        let known = pairs(&all).map(|(name, _)| name.to_string());
        let entry =
            field(&all, name).ok_or_else(|| Error::new(format!("there is no policy '{name}'")).nearest(name, known))?;
        let apply = || {
            let policy = Policy::from_mapping(&entry)?;
            policy.check_host(scope)?;
            let mut task = Task::new(policy.merged(arguments)?)?;
            policy.check(&task)?;
            task.copy_to = policy.copy_to;
            Ok(task)
        };
        apply().map_err(|error: Error| error.within(format_args!("the policy '{name}'")))
    }

    fn merged(&self, arguments: &Value) -> Result<Settings> {
        let given = |arguments: &Value| -> Result<Fields> {
            let with_own_name = |(name, value): (Value, Value)| {
                let name = name.to_string();
                Settings::schema().check_name(&name)?;
                Ok((Settings::schema().spec(&name).map_or(name.as_str(), |spec| spec.names[0]).into(), value))
            };
            pairs(arguments).filter(|(_, value)| !value.is_none()).map(with_own_name).collect()
        };
        let (mut merged, fixed) = (given(arguments)?, given(&Value::from_pairs(self.set.clone().unwrap_or_default()))?);
        if merged.contains_key("ca") || fixed.contains_key("ca") {
            bail!("it names the CA, so `ca` cannot be given");
        }
        let is_asked = |name: &str| merged.get(name).is_some_and(|value| bool::read(value).unwrap_or(value.is_true()));
        if let Some(name) = RESERVED.iter().find(|name| is_asked(name) && !fixed.contains_key(**name)) {
            bail!("it does not allow `{name}`, which only its `set` can give");
        }
        for (name, value) in fixed {
            if merged.insert(name.clone(), value.clone()).is_some_and(|own| gist(&own) != gist(&value)) {
                bail!("it sets `{name}`, and the task gives another value");
            }
        }
        let mut settings = Settings::from_checked(&Value::from_pairs(merged))?;
        settings.ca = Some(self.ca.clone());
        if settings.not_after.is_none() && settings.days_valid.is_none() {
            settings.days_valid = self.max_days_valid.map(|most| most.min(DEFAULT_DAYS));
        }
        Ok(settings)
    }

    fn check_host(&self, scope: &Scope) -> Result<()> {
        let Some(patterns) = &self.hosts else { return Ok(()) };
        let host = scope.variable("inventory_hostname")?.unwrap_or_default();
        let groups = one_or_many(&scope.variable("group_names")?.unwrap_or_default());
        let names: Vec<_> = groups.iter().chain([&host, &"all".into()]).map(Value::to_string).collect();
        let applies = |pattern: &str| names.iter().any(|name| matches(pattern, name));
        let (mut is_listed, mut is_excluded) = (false, false);
        for pattern in patterns.iter().flat_map(|pattern| pattern.split(':')) {
            match pattern.split_at_checked(1) {
                Some(("!", pattern)) => is_excluded |= applies(pattern),
                Some(("&", pattern)) => is_excluded |= !applies(pattern),
                _ => is_listed |= applies(pattern),
            }
        }
        if !is_listed || is_excluded {
            bail!("its `hosts` do not include {host}");
        }
        Ok(())
    }

    fn check(&self, task: &Task) -> Result<()> {
        let now = jiff::Timestamp::now().as_second();
        let lifetime = task.terms.not_after.resolve(now) - now;
        if let Some(most) = self.max_days_valid.filter(|most| lifetime > i64::from(*most) * DAY) {
            bail!("its `max_days_valid` is {most}, and the task asks for {} days", (lifetime + DAY - 1) / DAY);
        }
        let Some(allowed) = &self.allowed_names else { return Ok(()) };
        let in_subject = task.subject.values(name::COMMON_NAME).chain(task.subject.values(name::EMAIL_ADDRESS));
        // A common name need not be a valid DNS name.
        let as_name = |text: &str| {
            AltName::from_text(text).unwrap_or(AltName { kind: alt_name::DNS, bytes: text.to_lowercase().into() })
        };
        let mut names = in_subject.map(as_name).chain(task.extensions.names());
        match names.find(|name| !allowed.iter().any(|pattern| allows(pattern, name))) {
            Some(name) => bail!("its `allowed_names` do not include {name}"),
            None => Ok(()),
        }
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(text))
}

fn allows(pattern: &str, name: &AltName) -> bool {
    let (kind, text) = AltName::split(pattern);
    match (text.parse::<IpNet>(), name.text().parse::<IpAddr>()) {
        _ if pattern == "*" => true,
        _ if kind != name.kind => false,
        (Ok(network), Ok(address)) => network.contains(&address),
        _ if kind == alt_name::DNS && text.contains(' ') => matches(&text.to_lowercase(), &name.text()),
        _ => matches(&AltName::from_text(pattern).map_or(text.into(), |pattern| pattern.text()), &name.text()),
    }
}

/// A value without what is only spelling: the order of a list, a list against text with commas, `yes` against true.
fn gist(value: &Value) -> BTreeSet<String> {
    if is_mapping(value) {
        return pairs(value).map(|(key, value)| format!("{key}={:?}", gist(&value))).collect();
    }
    let words = |item: &Value| match bool::read(item) {
        _ if is_mapping(item) => vec![format!("{:?}", gist(item))],
        Ok(flag) => vec![flag.to_string()],
        Err(_) => item.to_string().split(',').map(|word| word.trim().into()).collect(),
    };
    one_or_many(value).iter().flat_map(words).collect()
}
