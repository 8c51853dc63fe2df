use std::sync::Arc;

use bstr::ByteSlice;
use minijinja::value::ValueKind;

use super::entry::{DirectoryEntry, Values};
use super::values::canonical;
use crate::error::Result;
use crate::host::{Diff, Plan, Planner, planner};
use crate::remote::ldap::{Address, Server};
use crate::resource::parameters::Many;
use crate::resource::{Controller, Module};
use crate::secret::{MASK, Secret};
use crate::template::Value;
use crate::template::value::{Fields, one_or_many};
use crate::{bail, fields};

choices! {
    pub enum State { Present = "present", Absent = "absent" }
}

parameters! {
    /// One entry and what it is to hold.
    pub struct Item {
        /// The entry's name.
        dn: String,
        /// Whether the entry is to be there.
        state: State = "present",
        /// Attributes that are to have exactly these values.
        replace: Option<Fields>,
    }
}

parameters! {
    /// Manages entries of an LDAP server, which is reached through the host.
    pub struct Ldap {
        /// The server, as the host sees it.
        server_uri: String = "ldapi:///",
        /// The name for a simple bind. Without it, the bind is SASL EXTERNAL as the become user.
        bind_dn: Option<String>,
        /// The password for a simple bind.
        bind_pw: Option<Secret>,
        /// The entries, parents first.
        entries: Many<Item>,
    }
}

impl Module for Ldap {
    const NAMES: &[&str] = &["push.builtin.ldap"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.bind_dn.is_some() != self.bind_pw.is_some() {
            bail!("`bind_dn` and `bind_pw` go together");
        }
        let server =
            Arc::new(Server { address: address(&self.server_uri)?, credentials: self.bind_dn.zip(self.bind_pw) });
        Ok(planner(move |host| {
            let entry = |item: &Item| DirectoryEntry { server: server.clone(), dn: item.dn.clone() };
            self.entries.0.iter().for_each(|item| host.want(&entry(item)));
            for item in &self.entries.0 {
                let before = host.get(&entry(item))?;
                let after = (item.state == State::Present).then(|| item.applied_to(before.clone().unwrap_or_default()));
                host.show(Diff::new(format!("dn: {}", item.dn)).compare(&ldif(&before), &ldif(&after), 0));
                host.set(entry(item), before, after);
            }
            Plan::returning(fields! {})
        }))
    }
}

impl Item {
    fn applied_to(&self, mut entry: Values) -> Values {
        for (name, wanted) in self.replace.iter().flatten() {
            let (name, wanted) = (name.to_lowercase(), one_or_many(wanted).iter().map(ldap_value).collect::<Vec<_>>());
            if canonical(&name, &wanted) != canonical(&name, entry.get(&name).map_or(&[], Vec::as_slice)) {
                entry.insert(name, wanted);
            }
        }
        entry
    }
}

fn ldap_value(value: &Value) -> Vec<u8> {
    let text = value.to_string();
    if value.kind() == ValueKind::Bool { text.to_uppercase() } else { text }.into_bytes()
}

fn ldif(entry: &Option<Values>) -> Vec<String> {
    let line = |name: &str, value: &Vec<u8>| match name.ends_with("password")
        || name.ends_with("pw")
        || value.contains_str("credentials=")
    {
        true => format!("{name}: {MASK}"),
        false => format!("{name}: {}", value.as_bstr()),
    };
    entry.iter().flatten().flat_map(|(name, values)| values.iter().map(move |value| line(name, value))).collect()
}

fn address(uri: &str) -> Result<Address> {
    match uri.split_once("://").map(|(scheme, rest)| (scheme, rest.trim_end_matches('/'))) {
        Some(("ldapi", "")) => Ok(Address::Unix("/var/run/slapd/ldapi".into())),
        Some(("ldapi", path)) => Ok(Address::Unix(path.replace("%2F", "/").replace("%2f", "/"))),
        Some(("ldap", place)) => {
            let (name, port) = place.rsplit_once(':').unwrap_or((place, "389"));
            let port = port.parse().map_err(|_| format!("`server_uri`: '{port}' is not a port"))?;
            Ok(Address::Tcp(if name.is_empty() { "localhost" } else { name }.into(), port))
        }
        _ => bail!("`server_uri` must start with ldapi:// or ldap://"),
    }
}
