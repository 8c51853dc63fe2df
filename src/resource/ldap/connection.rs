//! From a task's parameters to a server that has been bound to, and whose schema is known.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use bstr::ByteSlice;
use parking_lot::Mutex;

use super::dn::{Dn, Key};
use super::facts::{Pending, Touch, probe};
use super::numbering::config_key;
use super::schema::Schema;
use crate::error::{Error, Result};
use crate::host::{Fact, Host, Planned, Probe, Stop};
use crate::remote::ldap::{Address, Answer, NO_SUCH_OBJECT, Read, Search, Server, SocketPath, Tls};
use crate::resource::file::{self, Follow};
use crate::secret::Secret;
use crate::{bail, sh};

/// `ldapi:///` is what each system has built into its libldap. This is Debian's.
const DEFAULT_SOCKET: &str = "/var/run/slapd/ldapi";
const OTHER_SOCKETS: &[&str] = &["/var/run/ldapi", "/var/run/openldap/ldapi", "/var/lib/openldap/run/ldapi"];
const OPENLDAP_SCHEMA: &str = "cn=Subschema";

parameters! {
    /// How the server is reached.
    pub struct Connection {
        /// An `ldapi://`, `ldap://` or `ldaps://` URI, as the host sees it.
        server_uri: Uri = "ldapi:///",
        /// The name for a simple bind, which is anonymous if it is empty. Without it, the bind is SASL EXTERNAL.
        bind_dn: Option<String>,
        /// The password for a simple bind.
        bind_pw: Option<Secret>,
        /// Use StartTLS on an `ldap://` connection.
        start_tls: bool = false,
        /// Verify the server's certificate and name.
        validate_certs: bool = true,
        /// A PEM file on the host with the CAs to trust, in place of the host's own.
        ca_path: Option<PathBuf>,
        /// A PEM file on the host with a client certificate.
        client_cert: Option<PathBuf>,
        /// A PEM file on the host with that certificate's key.
        client_key: Option<PathBuf>,
    }
}

#[derive(Clone)]
pub struct Uri {
    pub text: String,
    address: Address,
    is_tls: bool,
}

parameter!(Uri, Text, |value| {
    let text = value.to_string();
    let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
    let (place, is_tls) = (rest.trim_end_matches('/'), scheme.eq_ignore_ascii_case("ldaps"));
    let address = match scheme.to_lowercase().as_str() {
        "ldapi" if place.is_empty() => Address::Unix(SocketPath { path: DEFAULT_SOCKET.into(), others: OTHER_SOCKETS }),
        "ldapi" => Address::Unix(SocketPath {
            path: percent_encoding::percent_decode_str(place).decode_utf8_lossy().into(),
            others: &[],
        }),
        "ldap" | "ldaps" => tcp_address(place, if is_tls { 636 } else { 389 })
            .ok_or_else(|| format!("'{place}' is not one name and port"))?,
        _ => bail!("must start with ldapi://, ldap:// or ldaps://"),
    };
    Ok(Uri { address, is_tls, text })
});

fn tcp_address(place: &str, usual_port: u16) -> Option<Address> {
    let (name, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
        Some((name, port)) => (name, port.parse().ok().filter(|port| *port != 0)?),
        None => (place, usual_port),
    };
    let name = if name.is_empty() { "localhost" } else { name.trim_matches(['[', ']']) };
    let is_name =
        !name.starts_with('-') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    is_name.then(|| Address::Tcp(name.into(), port))
}

/// A server, as one identity sees it.
#[derive(Clone)]
pub struct Directory {
    pub server: Arc<Server>,
    pub schema: Arc<Schema>,
    /// The tops of the trees that it holds.
    pub contexts: Arc<[Key]>,
}

impl Directory {
    /// The same for all the usual ways to the host's own server, so that each sees what the others have planned.
    pub fn place(&self) -> Option<&Address> {
        Some(&self.server.address).filter(|address| match address {
            Address::Unix(socket) => !DEFAULT_SOCKET.ends_with(&socket.path),
            Address::Tcp(name, port) => {
                !(["localhost", "127.0.0.1", "::1"].contains(&name.as_str()) && [389, 636].contains(port))
            }
        })
    }

    pub fn is_config(&self, key: &Key) -> bool {
        self.schema.is_openldap && key.is_within(&config_key())
    }
}

impl Connection {
    pub fn validate(&self) -> Result<()> {
        let has_password = self.bind_pw.as_ref().is_some_and(|password| !password.expose().is_empty());
        let is_plain = !self.start_tls && !self.server_uri.is_tls;
        match self.bind_dn.as_deref() {
            None | Some("") if has_password => bail!("`bind_pw` needs `bind_dn`"),
            Some(name) if !name.is_empty() && !has_password => {
                bail!("`bind_dn` needs `bind_pw`, or the bind would be anonymous")
            }
            _ if self.client_cert.is_some() != self.client_key.is_some() => {
                bail!("`client_cert` and `client_key` go together")
            }
            _ if self.client_cert.is_some() && is_plain => bail!("`client_cert` needs ldaps:// or `start_tls`"),
            _ if self.start_tls && (self.server_uri.is_tls || matches!(self.server_uri.address, Address::Unix(_))) => {
                bail!("`start_tls` needs an ldap:// URI")
            }
            _ => Ok(()),
        }
    }

    fn tls(&self, host: &mut Host<'_>) -> Planned<Tls> {
        [&self.ca_path, &self.client_cert, &self.client_key]
            .into_iter()
            .flatten()
            .for_each(|path| file::want_text(host, path));
        let trusted = match &self.ca_path {
            _ if !self.validate_certs => None,
            Some(path) => Some(read(host, path)?),
            None => Some(host.get(&HostTrust)?),
        };
        let identity = match self.client_cert.as_ref().zip(self.client_key.as_ref()) {
            Some((certificate, key)) => Some([read(host, certificate)?, read(host, key)?]),
            None => None,
        };
        Ok(Tls { is_upgrade: self.start_tls, trusted, identity })
    }

    /// A look ahead gets no further than this unless a task that has really run has made the same bind.
    pub fn open(&self, host: &mut Host<'_>) -> Planned<Directory> {
        let server = Arc::new(Server {
            address: self.server_uri.address.clone(),
            credentials: self
                .bind_dn
                .clone()
                .map(|name| (name, self.bind_pw.clone().unwrap_or_else(|| Secret::new("")))),
            tls: (self.start_tls || self.server_uri.is_tls).then(|| self.tls(host)).transpose()?,
        });
        wait_for_others(host, &server)?;
        host.want(&Subschema(server.clone(), OPENLDAP_SCHEMA.into()));
        // An earlier task may install the server, or make the account.
        let root = host.get(&Root(server.clone())).map_err(Stop::or_missing)?;
        let Parsed(schema) = host.get(&Subschema(server.clone(), root.subschema))?;
        if schema.is_empty() {
            host.warn("the LDAP server does not show its schema, so all values are compared as text");
        }
        let contexts = root.contexts.iter().map(|dn| schema.key(dn)).collect();
        Ok(Directory { server, schema, contexts })
    }
}

/// What was planned over another connection may be what lets this one in, or changes what it sees.
fn wait_for_others(host: &mut Host<'_>, server: &Arc<Server>) -> Planned<()> {
    if !host.is_check() && Pending::all(host).iter().any(|pending| pending.1.as_ref() != Some(server)) {
        return Err(Stop::Flush);
    }
    let account = server.credentials.as_ref().map(|(name, _)| Pending(Touch::password_of(name), None));
    if host.is_check() && account.is_some_and(|account| host.predicted(&account).is_some()) {
        return Err(Stop::Unknown("it binds with a password that is still to be set".into()));
    }
    Ok(())
}

fn read(host: &mut Host<'_>, path: &Path) -> Planned<Arc<[u8]>> {
    let located = file::locate(host, path, Follow::Yes)?;
    file::read(host, &located)
}

/// The CAs that the host's own LDAP tools trust.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct HostTrust;

impl Fact for HostTrust {
    type State = Arc<[u8]>;

    fn probes(_: &[HostTrust]) -> Vec<Probe<HostTrust>> {
        let script = sh!(
            r#"_file=$(sed -n 's/^[Tt][Ll][Ss]_[Cc][Aa][Cc][Ee][Rr][Tt][[:space:]][[:space:]]*//p' /etc/ldap/ldap.conf /etc/openldap/ldap.conf)
            for _file in "$_file" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem; do
            [ -f "$_file" ] && cat "$_file" && break; done"#
        );
        vec![Probe::single(&HostTrust, script, |_, output| Ok(output.stdout.into()))]
    }
}

fn texts(answer: &Answer, name: &str) -> Result<Vec<String>> {
    let entries = if answer.code == NO_SUCH_OBJECT { &[] } else { answer.success()? };
    let attributes =
        entries.iter().flat_map(|entry| &entry.attributes).filter(|(found, _)| found.eq_ignore_ascii_case(name));
    Ok(attributes.flat_map(|(_, values)| values).map(|value| value.to_str_lossy().into_owned()).collect())
}

/// What the server says of itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Root(Arc<Server>);

#[derive(Clone, PartialEq)]
struct Overview {
    subschema: String,
    contexts: Vec<Dn>,
}

impl Fact for Root {
    type State = Overview;
    const LASTING: bool = true;
    /// A bind can count as a failed login, so it is made only for a task that is really run.
    const READ_AHEAD: bool = false;

    fn probes(roots: &[Root]) -> Vec<Probe<Root>> {
        let search = Read::Search(Search::of_entry("", vec!["subschemaSubentry".into(), "namingContexts".into()]));
        let parse = |_: &Root, answer: Answer| {
            let subschema = texts(&answer, "subschemaSubentry")?.pop().unwrap_or(OPENLDAP_SCHEMA.into());
            Ok(Overview {
                subschema,
                contexts: texts(&answer, "namingContexts")?.iter().flat_map(|dn| Dn::parse(dn)).collect(),
            })
        };
        roots.iter().map(|root| probe(root, &root.0, search.clone(), parse)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Subschema(Arc<Server>, String);

#[derive(Clone)]
struct Parsed(Arc<Schema>);

impl PartialEq for Parsed {
    fn eq(&self, other: &Parsed) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Fact for Subschema {
    type State = Parsed;
    /// A write that changes the schema counts as one of unknown reach.
    const LASTING: bool = true;
    const READ_AHEAD: bool = false;

    fn probes(schemas: &[Subschema]) -> Vec<Probe<Subschema>> {
        type Shared = HashMap<(Vec<String>, Vec<String>, bool), Parsed>;
        /// The servers of a fleet mostly have one schema.
        static SHARED: LazyLock<Mutex<Shared>> = LazyLock::new(Mutex::default);
        let parse = |fact: &Subschema, answer: Answer| -> Result<Parsed, Error> {
            let source =
                (texts(&answer, "attributeTypes")?, texts(&answer, "objectClasses")?, fact.1 == OPENLDAP_SCHEMA);
            let parse = |(types, classes, is_openldap): &(Vec<_>, Vec<_>, _)| {
                Parsed(Arc::new(Schema::parse(types, classes, *is_openldap)))
            };
            Ok(SHARED.lock().entry(source).or_insert_with_key(parse).clone())
        };
        let search = |dn| Read::Search(Search::of_entry(dn, vec!["attributeTypes".into(), "objectClasses".into()]));
        schemas.iter().map(|fact| probe(fact, &fact.0, search(&fact.1), parse)).collect()
    }
}
