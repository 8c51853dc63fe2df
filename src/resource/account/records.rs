//! What `user` and `group` read beyond an account's own line, and how they call the shadow tools.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::host::{Fact, Host, Planned, Probe};
use crate::remote::Script;
use crate::resource::system::accounts::{Account, Row, UNASSIGNED, parse_row};
use crate::resource::system::query::Query;
use crate::sh;

/// The groups that list a user as a member.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Memberships(pub String);

impl Fact for Memberships {
    type State = BTreeSet<String>;

    /// Only the file counts: usermod cannot change what a directory service lists.
    fn probes(users: &[Memberships]) -> Vec<Probe<Memberships>> {
        vec![Probe::shell(users, [sh!("cat /etc/group")], |users, [output]| {
            let mut states = vec![BTreeSet::new(); users.len()];
            for group in output.success()?.to_str_lossy().lines().filter_map(parse_row) {
                for member in group.field(3).split(',') {
                    if let Ok(index) = users.binary_search_by(|user| user.0.as_str().cmp(member)) {
                        states[index].insert(group.name.clone());
                    }
                }
            }
            Ok(states.into_iter().map(Ok).collect())
        })]
    }
}

/// The fields of a user's line in the shadow database. There are none if it has no such line, or may not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shadow(pub String);

impl Fact for Shadow {
    type State = Vec<String>;

    fn probes(users: &[Shadow]) -> Vec<Probe<Shadow>> {
        let probe = |users: &[Shadow]| {
            let script = sh!("getent -- shadow {} || [ $? = 2 ]", Script::words(users.iter().map(|user| &user.0)));
            Probe::shell(users, [script], |users, [output]| {
                let text = output.success()?.to_str_lossy();
                let line = |user: &Shadow| text.lines().find(|line| line.split(':').next() == Some(&user.0));
                let fields = |line: &str| line.split(':').map(str::to_owned).collect();
                Ok(users.iter().map(|user| Ok(line(user).map(fields).unwrap_or_default())).collect())
            })
        };
        users.chunks(1000).map(probe).collect()
    }
}

/// An account's line. With `local`, one that only a directory service has does not count.
pub fn look_up(host: &mut Host<'_>, account: &Account, local: bool) -> Planned<Option<Row>> {
    if !local || host.predicted(account).is_some() {
        return host.get(account);
    }
    let file = Query::<true>(sh!("cat /etc/{}", account.0.name())).text(host)?;
    Ok(file.lines().filter_map(parse_row).find(|row| row.name == account.1))
}

/// A shadow tool. With a prefix it looks at the files alone, and `/.` is the root without being taken for none.
pub fn tool(name: &str, local: bool) -> Script {
    if local { sh!("{} --prefix /.", name) } else { sh!("{}", name) }
}

/// Lets later tasks in check mode see an account as it would be, by name and by number.
pub fn imagine(host: &mut Host<'_>, account: &Account, before: Option<&Row>, after: Option<Row>) {
    if !host.is_check() || before == after.as_ref() {
        return;
    }
    let by_number = |row: &Row| Account(account.0, row.id.to_string());
    if let Some(row) = before {
        host.predict(by_number(row), before.cloned(), None);
    }
    if let Some(row) = after.as_ref().filter(|row| row.id != UNASSIGNED) {
        host.predict(by_number(row), None, after.clone());
    }
    host.predict(account.clone(), before.cloned(), after);
}

/// The line of an account that is still to be made. `rest` are the fields after the id.
pub fn planned_row(name: &str, id: Option<u32>, rest: &[&str]) -> Row {
    let number = id.map(|id| id.to_string()).unwrap_or_default();
    let fields = [name, "x", &number].into_iter().chain(rest.iter().copied()).map(str::to_owned).collect();
    Row { name: name.into(), id: id.unwrap_or(UNASSIGNED), fields }
}

/// `-K NAME=value` for each setting of login.defs that is given.
pub fn overrides<const N: usize>(settings: [(&str, Option<String>); N]) -> Script {
    Script::words(settings.into_iter().filter_map(|(name, value)| Some(sh!("-K {}={}", name, value?))))
}

pub fn flag(name: &str, is_given: bool) -> Script {
    Script::words(is_given.then_some(name))
}
