//! Requests that a host makes with curl or wget. No setting is an argument: curl reads them from standard input,
//! and wget, which cannot, from a private file.
//!
//! Redirects are followed from here, one request each, so that both tools treat them and their credentials alike.

use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;
use percent_encoding::percent_decode_str;
use url::Url;

use super::response::Response;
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
use crate::{bail, sh};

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
        /// A PEM file of the CAs to trust.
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

choices! {
    pub enum Redirects { All = "all", Yes = "yes", Safe = "safe", Urllib2 = "urllib2", None = "none", No = "no" }
}

/// What goes on once the reply is there.
pub type Sequel<T> = Arc<dyn Fn(T) -> Result<Planner> + Send + Sync>;

#[derive(Clone)]
pub struct Request {
    client: Client,
    exports: Script,
    pub url: Url,
    pub method: String,
    pub headers: Vec<(String, String)>,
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
        if let Some((user, password)) = take_login(&mut url) {
            (client.url_username, client.url_password) = (Some(Line(user)), Some(password));
        }
        client.url_username.take_if(|user| user.0.is_empty());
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
        }
        if let Some((user, password)) = take_login(&mut url) {
            (moved.client.url_username, moved.client.url_password) = (Some(Line(user)), Some(password));
        }
        Request { url, ..moved }
    }

    fn drop_headers(&mut self, names: &[impl AsRef<str>]) {
        self.headers.retain(|(name, _)| !names.iter().any(|dropped| dropped.as_ref().eq_ignore_ascii_case(name)));
    }

    pub fn add_header_unless_given(&mut self, name: &str, value: String) {
        if !self.headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name)) {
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
                let response = Response::parse(&output, &request.url, request.hops > 0);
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
        let mut next =
            self.moved_to(url.ok_or_else(|| format!("{} redirects to {location}, which is not followed", self.url))?);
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

    /// Prints what [`Response::parse`] reads.
    fn script(&self) -> Script {
        let place = self.folder.as_ref().map_or(sh!(r#""${TMPDIR:-/tmp}""#), |folder| sh!("{}", folder));
        let mut script = self.exports.clone();
        script.then(sh!(r#"_at=$(mktemp -d {}/.push.XXXXXXXX) || exit; trap 'rm -rf "$_at"' EXIT"#, place));
        self.body.iter().for_each(|body| _ = script.then(sh!(r#"{} >"$_at/sent" || exit"#, body)));
        script.then(sh!(r#": >"$_at/head"; : >"$_at/body"; _how={}"#, self.method));
        script.then(match self.url.to_file_path() {
            Ok(path) if self.url.scheme() == "file" => sh!(r#"cat {} >"$_at/body"; _status=$?"#, path),
            _ => sh!(
                r#"if command -v curl >/dev/null; then {}
                elif command -v wget >/dev/null; then {}
                else echo 'the host has neither curl nor wget' >&2; exit 1; fi"#,
                self.curl(),
                self.wget()
            ),
        });
        script.then(sh!(r#"[ "$_how" != HEAD ] || : >"$_at/body""#));
        if self.client.decompress {
            script.then(sh!(r#"if [ -s "$_at/body" ] && grep -qi '^ *content-encoding: *gzip' "$_at/head"; then
                  mv "$_at/body" "$_at/packed" && gzip -dc <"$_at/packed" >"$_at/body" || exit
                fi"#));
        }
        script.then(sh!(r#"echo $_status; wc -c <"$_at/head"; wc -c <"$_at/body""#));
        script.then(match &self.keeps_body {
            Some(tool) => sh!(r#"sha1sum <"$_at/body" && {} <"$_at/body" && echo "$_at" && trap - EXIT || exit"#, tool),
            None => sh!("echo; echo; echo"),
        });
        script.then(sh!(r#"cat "$_at/head" {}"#, if self.returns_body { sh!(r#""$_at/body""#) } else { sh!("") }));
        script
    }

    fn header_lines(&self) -> impl Iterator<Item = String> {
        self.headers.iter().map(|(name, value)| format!("{name}: {value}"))
    }

    fn ciphers(&self) -> Option<String> {
        Some(itertools::join(&self.client.ciphers, ":")).filter(|ciphers| !ciphers.is_empty())
    }

    fn curl(&self) -> Script {
        let client = &self.client;
        let text = |line: &Option<Line>| line.clone().map(|line| line.0);
        let password = client.url_password.as_ref().map_or("", Secret::expose);
        let user = text(&client.url_username).or(client.use_gssapi.then(String::new));
        let flags = [
            ("insecure", !client.validate_certs),
            ("netrc-optional", client.use_netrc && user.is_none()),
            ("anyauth", user.is_some() && !client.force_basic_auth && !client.use_gssapi),
            ("negotiate", client.use_gssapi),
            ("head", self.method == "HEAD"),
        ];
        let values = [
            ("url", Some(self.url.to_string())),
            ("request", Some(self.method.clone()).filter(|_| self.url.scheme() != "ftp")),
            ("user", user.map(|user| format!("{user}:{password}"))),
            ("user-agent", Some(client.http_agent.0.clone())),
            ("connect-timeout", Some(self.seconds.to_string())),
            ("speed-time", Some(self.seconds.to_string())),
            ("cacert", text(&client.ca_path)),
            ("cert", text(&client.client_cert)),
            ("key", text(&client.client_key)),
            ("ciphers", self.ciphers()),
            ("unix-socket", text(&self.socket)),
            ("noproxy", (!client.use_proxy).then(|| "*".into())),
        ];
        let values = values.into_iter().chain(self.header_lines().map(|line| ("header", Some(line))));
        let quoted = |value: String| value.replace('\\', r"\\").replace('"', r#"\""#);
        let mut settings: String =
            values.filter_map(|(name, value)| Some(format!("{name} = \"{}\"\n", quoted(value?)))).collect();
        settings.extend(flags.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| format!("{name}\n")));
        let body = Script::words(self.body.iter().map(|_| sh!(r#"--data-binary "@$_at/sent""#)));
        sh!(
            r#"{} | curl -q -gsS -K - -D "$_at/head" -o "$_at/body" {}; _status=$?"#,
            Script::printing(settings.as_bytes()),
            body
        )
    }

    fn wget(&self) -> Script {
        let client = &self.client;
        if self.socket.is_some() || client.use_gssapi {
            return sh!("echo '`unix_socket` and `use_gssapi` need curl on the host' >&2; exit 1");
        }
        let text = |line: &Option<Line>| line.clone().map(|line| line.0);
        let switch = |is_on: bool| Some(if is_on { "on" } else { "off" }.to_owned());
        let values = [
            ("method", Some(self.method.clone()).filter(|method| method != "GET")),
            ("user", text(&client.url_username)),
            ("password", client.url_password.as_ref().map(|password| password.expose().into())),
            ("auth_no_challenge", switch(client.force_basic_auth)),
            ("user_agent", Some(client.http_agent.0.clone())),
            ("timeout", Some(self.seconds.to_string())),
            ("check_certificate", switch(client.validate_certs)),
            ("ca_certificate", text(&client.ca_path)),
            ("certificate", text(&client.client_cert)),
            ("private_key", text(&client.client_key)),
            ("ciphers", self.ciphers()),
            ("use_proxy", switch(client.use_proxy)),
            ("netrc", switch(client.use_netrc)),
        ];
        let values = values.into_iter().chain(self.header_lines().map(|line| ("header", Some(line))));
        let settings: String = values.filter_map(|(name, value)| Some(format!("{name} = {}\n", value?))).collect();
        let body = Script::words(self.body.iter().map(|_| sh!(r#"--body-file "$_at/sent""#)));
        // 6 and 8 say that the server has answered with an error, which is for the task to judge.
        sh!(
            r#"{} >"$_at/url"; {} >"$_at/settings"
            LC_ALL=C wget --config "$_at/settings" -nv -S -t 1 --max-redirect 0 --content-on-error --no-hsts \
              -i "$_at/url" -O "$_at/body" {} 2>"$_at/head"; _status=$?; rm "$_at/url" "$_at/settings"
            case $_status in 0 | 6 | 8) ! grep -q '^  HTTP/' "$_at/head" || _status=0 ;; esac
            [ $_status = 0 ] || grep -v -e '^  ' -e '^No URLs' "$_at/head" >&2"#,
            Script::printing(format!("{}\n", self.url).as_bytes()),
            Script::printing(settings.as_bytes()),
            body
        )
    }
}

/// Takes the user and the password out of an address.
pub fn take_login(url: &mut Url) -> Option<(String, Secret)> {
    let decode =
        |text: &str| percent_decode_str(text).collect::<Vec<_>>().replace("\n", "").to_str_lossy().into_owned();
    let user = Some(decode(url.username())).filter(|user| !user.is_empty())?;
    // A token may stand in the user's place.
    crate::secret::register(url.password().unwrap_or(url.username()));
    let password = Secret::new(&decode(url.password().unwrap_or_default()));
    url.set_password(None).and(url.set_username("")).ok().map(|()| (user, password))
}

fn failing(error: crate::error::Error) -> Planner {
    planner(move |_| Err(error.clone().into()))
}
