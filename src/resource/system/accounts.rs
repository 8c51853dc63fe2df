//! Users and groups as the host's name service knows them.

use bstr::ByteSlice;

use crate::error::Error;
use crate::host::{Fact, Host, Planned, Probe, Stop};
use crate::remote::Script;
use crate::sh;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Database {
    Users,
    Groups,
}

/// A user or a group, by name or by number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account(pub Database, pub String);

/// A line of `getent passwd` or `getent group`.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub name: String,
    pub id: u32,
    /// Every field, these two included.
    pub fields: Vec<String>,
}

/// The id of an account that check mode has planned, where the host would choose the number.
pub const UNASSIGNED: u32 = u32::MAX;

impl Database {
    pub fn name(self) -> &'static str {
        if self == Database::Users { "passwd" } else { "group" }
    }
}

impl Row {
    pub fn field(&self, index: usize) -> &str {
        self.fields.get(index).map_or("", String::as_str)
    }
}

impl Account {
    fn number(&self) -> Option<u32> {
        self.1.bytes().all(|byte| byte.is_ascii_digit()).then(|| self.1.parse().ok())?.filter(|&id| id != UNASSIGNED)
    }

    /// Has the name looked up with the next read.
    pub fn want(&self, host: &mut Host<'_>) {
        if self.number().is_none() {
            host.want(self);
        }
    }

    pub fn row(&self, host: &mut Host<'_>) -> Planned<Row> {
        match self.existing(host)? {
            row if row.id == UNASSIGNED => Err(Stop::Unknown(format!("the host has yet to give '{}' an id", self.1))),
            row => Ok(row),
        }
    }

    /// Like [`Account::row`], but the id may be [`UNASSIGNED`].
    pub fn existing(&self, host: &mut Host<'_>) -> Planned<Row> {
        let kind = if self.0 == Database::Users { "user" } else { "group" };
        host.get(self)?.ok_or_else(|| Stop::Missing(Error::new(format!("the host has no {kind} named '{}'", self.1))))
    }

    /// A number stands for itself, whether or not an account has it.
    pub fn id(&self, host: &mut Host<'_>) -> Planned<u32> {
        self.number().map_or_else(|| Ok(self.row(host)?.id), Ok)
    }

    /// The name of an id, if it has one.
    pub fn name_of(database: Database, id: u32, host: &mut Host<'_>) -> Planned<Option<String>> {
        Ok(host.get(&Account(database, id.to_string()))?.map(|row| row.name))
    }
}

impl Fact for Account {
    type State = Option<Row>;
    const LASTING: bool = true;

    fn probes(accounts: &[Account]) -> Vec<Probe<Account>> {
        accounts.chunk_by(|a, b| a.0 == b.0).flat_map(|accounts| accounts.chunks(1000)).map(probe).collect()
    }
}

fn probe(accounts: &[Account]) -> Probe<Account> {
    let database = accounts[0].0.name();
    let names = Script::words(accounts.iter().map(|account| &account.1));
    // BusyBox has no getent, and no name service beyond the files. Status 2 means that some name is unknown.
    let script = sh!(
        "if command -v getent >/dev/null; then getent -- {} {} || [ $? = 2 ]; else cat /etc/{}; fi",
        database,
        names,
        database
    );
    Probe::shell(accounts, [script], |accounts, [output]| {
        let rows: Vec<_> = output.success()?.to_str_lossy().lines().filter_map(parse_row).collect();
        let find = |account: &Account| match account.number() {
            Some(id) => rows.iter().find(|row| row.id == id),
            // A directory service may answer in other capitals.
            None => rows.iter().find(|row| row.name == account.1).or_else(|| {
                let is_asked_for =
                    |row: &Row| accounts.iter().any(|other| other.1 == row.name || other.number() == Some(row.id));
                rows.iter().find(|row| row.name.eq_ignore_ascii_case(&account.1) && !is_asked_for(row))
            }),
        };
        Ok(accounts.iter().map(|account| Ok(find(account).cloned())).collect())
    })
}

pub fn parse_row(line: &str) -> Option<Row> {
    let fields: Vec<_> = line.split(':').map(str::to_owned).collect();
    Some(Row { name: fields[0].clone(), id: fields.get(2)?.parse().ok()?, fields })
}
