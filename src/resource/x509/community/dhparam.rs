use std::sync::Arc;

use bstr::ByteSlice;

use super::Managed;
use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::parameters::Presence;
use crate::resource::x509::store::{self};
use crate::resource::x509::{der, pem};
use crate::resource::{Controller, Module, file};
use crate::template::value::Fields;
use crate::{bail, fields, sh};

const LABEL: &str = "DH PARAMETERS";

parameters! {
    /// Makes Diffie-Hellman parameters on the host.
    pub struct OpensslDhparam {
        ..managed: Managed,
        /// The bits of the prime.
        size: u32 = 4096,
    }
}

impl Module for OpensslDhparam {
    const NAMES: &[&str] = &["community.crypto.openssl_dhparam"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.managed.state == Presence::Absent {
            return Ok(self.managed.removal());
        }
        if !(512..=10000).contains(&self.size) {
            bail!("`size` must be from 512 to 10000");
        }
        let task = Arc::new(self);
        Ok(planner(move |host| task.plan(host)))
    }
}

fn size_of(text: &[u8]) -> Option<u32> {
    let parameters = pem::blocks(text, LABEL).into_iter().flatten().next()?;
    der::inside(&parameters).first().map(|prime| der::bit_length(prime.content))
}

impl OpensslDhparam {
    fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        file::want_text(host, &self.managed.path);
        let slot = self.managed.slot(host)?;
        let old = store::read_if_there(host, &slot.file)?;
        let reason = match old.as_deref().map(size_of) {
            None => "it is missing".into(),
            Some(_) if self.managed.force => "`force` is set".into(),
            Some(None) => "it is damaged".into(),
            Some(Some(size)) if size != self.size => format!("it had {size} bits"),
            Some(_) => {
                slot.mend(host)?;
                return self.report(host, Fields::new());
            }
        };
        slot.refuse_to_lose_key(old.as_deref().unwrap_or_default())?;
        slot.say(host, format_args!("new parameters of {} bits: {reason}", self.size));
        let mut result = slot.generate(host, sh!("openssl dhparam {}", self.size))?;
        if host.is_check() {
            result.extend(fields! {"size" => self.size});
            return self.managed.returning(result, true);
        }
        let task = self.clone();
        Ok(Plan::Then(planner(move |host| task.report(host, result.clone()))))
    }

    fn report(&self, host: &mut Host<'_>, mut result: Fields) -> Planned<Plan> {
        result.extend(fields! {"size" => self.size});
        if self.managed.return_content {
            let file = self.managed.slot(host)?.file;
            result.extend(fields! {"dhparams" => store::read(host, &file)?.to_str_lossy()});
        }
        self.managed.returning(result, false)
    }
}
