//! The access and modification times that the `file` module sets.

use std::path::Path;

use bstr::ByteSlice;

use crate::error::{Error, Result};
use crate::host::{Diff, Fact, Host, Planned, Probe};
use crate::resource::file::Inode;
use crate::sh;

parameters! {
    /// Each is `preserve`, `now`, or a time in the host's zone. The default is `now` for `touch`, and else `preserve`.
    pub struct Times {
        /// The time of the last access.
        access_time: Option<String>,
        /// How `access_time` is written, as for strptime.
        access_time_format: String = "%Y%m%d%H%M.%S",
        /// The time of the last modification.
        modification_time: Option<String>,
        /// How `modification_time` is written, as for strptime.
        modification_time_format: String = "%Y%m%d%H%M.%S",
    }
}

/// A date and time of day, which the host turns into seconds by its own zone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocalTime(String);

impl Fact for LocalTime {
    type State = i64;
    const LASTING: bool = true;

    fn probes(times: &[LocalTime]) -> Vec<Probe<LocalTime>> {
        let probe = |time: &LocalTime| {
            Probe::single(time, sh!("date -d {} +%s", time.0), |_, output| {
                output.success()?.trim().to_str_lossy().parse().map_err(|_| output.complaint())
            })
        };
        times.iter().map(probe).collect()
    }
}

#[derive(Clone)]
pub enum Moment {
    Preserve,
    Now,
    At(LocalTime),
}

impl Times {
    /// The access time and the modification time.
    pub fn moments(&self, touches: bool) -> Result<[Moment; 2]> {
        let moment = |name: &str, text: &Option<String>, format: &str| match text.as_deref() {
            Some("now") => Ok(Moment::Now),
            None if touches => Ok(Moment::Now),
            Some("preserve") | None => Ok(Moment::Preserve),
            Some(text) => jiff::civil::DateTime::strptime(format, text)
                .map(|time| Moment::At(LocalTime(time.strftime("%F %T").to_string())))
                .map_err(|error| Error::new(format!("`{name}`: '{text}' does not fit {format}: {error}"))),
        };
        Ok([
            moment("access_time", &self.access_time, &self.access_time_format)?,
            moment("modification_time", &self.modification_time, &self.modification_time_format)?,
        ])
    }
}

pub fn want(host: &mut Host<'_>, moments: &[Moment; 2]) {
    for moment in moments {
        if let Moment::At(time) = moment {
            host.want(time);
        }
    }
}

pub fn enforce(host: &mut Host<'_>, path: &Path, inode: &Inode, moments: &[Moment; 2]) -> Planned<()> {
    for ((moment, found), (flag, name)) in
        moments.iter().zip(inode.details.times).zip([("-a", "access"), ("-m", "modification")])
    {
        let (option, shown) = match moment {
            Moment::Now => (sh!(""), "now"),
            Moment::At(time) if host.get(time)? != found || inode.identity.is_none() => {
                (sh!("-d {}", time.0), time.0.as_str())
            }
            _ => continue,
        };
        host.write(sh!("touch -c -h {} {} {}", flag, option, path));
        host.show(Diff::new(path.display()).note(format!("{name} time -> {shown}")));
    }
    Ok(())
}
