//! Requests that a host makes.
//!
//! Redirects are followed from here, one request each, so that curl and wget treat them and their credentials alike.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use url::Url;

use super::login::take_login;
use super::response::Response;
use crate::bail;
use crate::error::Result;
use crate::host::{Plan, Planner, planner};
use crate::remote::Script;
use crate::resource::Controller;
use crate::resource::parameters::Record;
use crate::resource::system::command::exports;
use crate::resource::system::values::Line;
use crate::secret::Secret;
use crate::template::Value;
use crate::template::value::Fields;

const MAX_REDIRECTS: usize = 10;

parameters! {
    /// How the host talks to a server.
    pub struct Client {
        /// The address, as the host sees it.
        url: Line,
        /// The user to log in as.
        url_username | username | user: Option<Line>,
        /// That user's password.
        url_password | password: Option<Secret>,
        /// Send the password with the first request, and do not wait to be asked.
        force_basic_auth: bool = false,
        /// Log in with Kerberos. It takes curl.
        use_gssapi: bool = false,
        /// Take a login from `~/.netrc`.
        use_netrc: bool = true,
        /// More headers.
        headers: Option<Fields>,
        /// Headers that are not sent again after a redirect.
        unredirected_headers: Vec<String>,
        /// The `User-Agent` header.
        http_agent: Line = "ansible-httpget",
        /// Check the server's certificate.
        validate_certs: bool = true,
        /// A PEM file of the CAs to trust, in place of the host's.
        ca_path: Option<Line>,
        /// A PEM file with the client's certificate, and perhaps its key.
        client_cert: Option<Line>,
        /// A PEM file with the client's key.
        client_key: Option<Line>,
        /// The TLS ciphers to offer.
        ciphers: Vec<Line>,
        /// Use the proxy that the environment names.
        use_proxy: bool = true,
        /// Unpack a reply whose `Content-Encoding` is gzip.
        decompress: bool = true,
    }
}

impl Client {
    fn take_login(&mut self, url: &mut Url) {
        if let Some((user, password)) = take_login(url) {
            (self.url_username, self.url_password) = (Some(Line(user)), Some(password));
        }
    }
}

choices! {
    pub enum Redirects { All = "all", Yes = "yes", Safe = "safe", Urllib2 = "urllib2", None = "none", No = "no" }
}

/// What goes on once the reply is there.
pub type Sequel<T> = Arc<dyn Fn(T) -> Result<Planner> + Send + Sync>;

#[derive(Clone)]
pub struct Request {
    pub(super) client: Client,
    pub(super) exports: Script,
    pub url: Url,
    pub method: String,
    pub headers: Vec<(String, String)>,
    /// Those that the site has set on the way here.
    pub(super) cookies: IndexMap<String, String>,
    /// A command that prints the body.
    pub body: Option<Script>,
    pub seconds: u32,
    pub redirects: Redirects,
    pub socket: Option<Line>,
    /// The reply's body is sent back to the controller.
    pub returns_body: bool,
    /// The reply's body stays on the host, and is hashed by this program too.
    pub keeps_body: Option<String>,
    /// Where it stays, if not in the usual place.
    pub folder: Option<PathBuf>,
    hops: usize,
}

impl Request {
    pub fn new(mut client: Client, seconds: u32, controller: &Controller<'_>) -> Result<Request> {
        let mut url = Url::parse(client.url.0.trim()).map_err(|error| format!("`url` cannot be read: {error}"))?;
        if !matches!(url.scheme(), "http" | "https" | "ftp" | "file") {
            bail!("`url` must start with http, https, ftp or file");
        }
        for text in [&mut client.url_username, &mut client.ca_path, &mut client.client_cert, &mut client.client_key] {
            text.take_if(|text| text.0.is_empty());
        }
        client.take_login(&mut url);
        let header = |(name, value): (&Arc<str>, &Value)| (name.to_string(), value.to_string().trim().to_owned());
        let headers: Vec<_> = client.headers.iter().flatten().map(header).collect();
        let password = client.url_password.iter().map(Secret::expose);
        let texts: Vec<_> = headers.iter().flat_map(|(name, value)| [name.as_str(), value]).chain(password).collect();
        if texts.iter().any(|text| text.contains(['\r', '\n'])) {
            bail!("a header or a password cannot contain a line break");
        }
        Ok(Request {
            client,
            exports: exports(controller.environment)?,
            url,
            method: "GET".into(),
            headers,
            cookies: IndexMap::new(),
            body: None,
            seconds,
            redirects: Redirects::All,
            socket: None,
            returns_body: false,
            keeps_body: None,
            folder: None,
            hops: 0,
        })
    }

    /// A plain request for a small document.
    pub fn get(url: &str, validate_certs: bool, controller: &Controller<'_>) -> Result<Request> {
        let client = Value::from_pairs([("url", Value::from(url)), ("validate_certs", validate_certs.into())]);
        Request::new(Client::from_mapping(&client)?, 30, controller)
    }

    /// The same request for another address. Another site gets no credentials.
    pub fn moved_to(&self, mut url: Url) -> Request {
        let mut moved = self.clone();
        let is_upgrade = url.host() == self.url.host()
            && url.scheme() == "https"
            && url.port().is_none()
            && self.url.port().is_none();
        if url.origin() != self.url.origin() && !is_upgrade {
            (moved.client.url_username, moved.client.url_password) = (None, None);
            moved.drop_headers(&["authorization", "cookie"]);
            moved.cookies.clear();
        }
        moved.client.take_login(&mut url);
        Request { url, ..moved }
    }

    fn drop_headers(&mut self, names: &[impl AsRef<str>]) {
        self.headers.retain(|(name, _)| !names.iter().any(|dropped| dropped.as_ref().eq_ignore_ascii_case(name)));
    }

    pub(super) fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name))
    }

    pub fn add_header_unless_given(&mut self, name: &str, value: String) {
        if !self.has_header(name) {
            self.headers.push((name.into(), value));
        }
    }

    /// Gets a document, and fails unless the server has it.
    pub fn read(self, sequel: Sequel<Vec<u8>>) -> Planner {
        let request = Request { returns_body: true, keeps_body: None, ..self };
        request.send(Arc::new(move |response| response.expect_success().and_then(|()| sequel(response.body))))
    }

    pub fn send(self, sequel: Sequel<Response>) -> Planner {
        let script = self.script();
        planner(move |_| {
            let (request, sequel) = (self.clone(), sequel.clone());
            let answered = move |output| {
                let response = Response::parse(&output, &request.url, request.hops > 0, request.cookies.clone());
                response.map_or_else(failing, |response| request.go_on(response, sequel))
            };
            Ok(Plan::Run(script.clone(), Box::new(answered)))
        })
    }

    fn go_on(&self, response: Response, sequel: Sequel<Response>) -> Planner {
        let kept = response.kept.clone();
        let (is_last, next) = match self.redirected(&response) {
            Ok(Some(request)) => (false, request.send(sequel)),
            Ok(None) => (true, sequel(response).unwrap_or_else(failing)),
            Err(error) => (true, failing(error)),
        };
        match kept {
            Some(kept) if is_last => kept.removed_after(next),
            Some(kept) => planner(move |_| Ok(kept.removal(next.clone()))),
            None => next,
        }
    }

    fn redirected(&self, response: &Response) -> Result<Option<Request>> {
        let is_safe = matches!(self.method.as_str(), "GET" | "HEAD");
        let follows = match self.redirects {
            Redirects::All | Redirects::Yes => true,
            Redirects::Safe => is_safe,
            Redirects::Urllib2 => is_safe || (self.method == "POST" && response.status < 307),
            Redirects::None | Redirects::No => false,
        };
        let is_redirect = follows && matches!(response.status, 301..=303 | 307 | 308);
        let Some(location) = response.header("location").filter(|_| is_redirect) else { return Ok(None) };
        let url = self.url.join(location).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| format!("{} redirects to {location}, which is not followed", self.url))?;
        let mut next = Request { cookies: response.cookies.clone(), ..self.clone() }.moved_to(url);
        next.hops += 1;
        if next.hops > MAX_REDIRECTS {
            bail!("{} redirects more than {MAX_REDIRECTS} times", self.url);
        }
        next.drop_headers(&self.client.unredirected_headers);
        if response.status < 307 && !is_safe {
            (next.method, next.body) = ("GET".into(), None);
            next.drop_headers(&["content-type", "content-length"]);
        }
        Ok(Some(next))
    }
}

fn failing(error: crate::error::Error) -> Planner {
    planner(move |_| Err(error.clone().into()))
}
