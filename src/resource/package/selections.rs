//! `dpkg_selections`.

use std::sync::Arc;

use super::dpkg::Dpkg;
use super::transaction::{judge, run, show};
use crate::error::{Error, Result};
use crate::host::{Outcome, Plan, Planner, Stop, planner};
use crate::resource::{Controller, Module};
use crate::{fields, sh};

const LOCK_TIMEOUT: u64 = 60;

choices! {
    pub enum Selection { Install = "install", Hold = "hold", Deinstall = "deinstall", Purge = "purge" }
}

parameters! {
    /// Sets what dpkg is to do with a package, such as keeping it at its version. Returns `before` and `after`.
    pub struct DpkgSelections {
        /// A package that dpkg knows.
        name: String,
        /// The selection.
        selection: Selection,
    }
}

impl Module for DpkgSelections {
    const NAMES: &[&str] = &["ansible.builtin.dpkg_selections"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(planner(move |host| {
            let (before, name, wanted) = (host.get(&Dpkg)?, self.name.clone(), self.selection.to_string());
            let unknown = || Stop::Missing(Error::new(format!("`name` is {name}, a package that dpkg does not know")));
            let mut record = before.get(&name).ok_or_else(unknown)?.clone();
            let result = fields! {"before" => &record.selection, "after" => &wanted};
            if record.selection == wanted {
                return Plan::returning(result);
            }
            if host.is_check() {
                let mut after = (*before).clone();
                record.selection = wanted;
                after.packages.insert(before.key(&name).into(), record);
                show(host, &before.versions(), &after.versions());
                host.predict(Dpkg, before, Arc::new(after));
                return Ok(Plan::Done(Outcome { result, changed: true, ..Outcome::default() }));
            }
            run(sh!("echo {} {} | LC_ALL=C dpkg --set-selections", name, wanted), LOCK_TIMEOUT, move |host, output| {
                let after = host.get(&Dpkg)?;
                let is_set = after.get(&name).is_some_and(|record| record.selection == wanted);
                let unmet = (!is_set).then(|| format!("{name} is not set to {wanted}"));
                let outcome = judge(host, output, (&before.versions(), &after.versions()), unmet);
                Ok(Plan::Done(Outcome { result: result.clone(), changed: is_set, ..outcome }))
            })
        }))
    }
}
