//! The script that makes one request with curl or wget. No secret is an argument: curl reads its settings from
//! standard input, and wget, which cannot, from a private file.

use itertools::Itertools;

use super::http::Request;
use super::response::cookie_line;
use crate::remote::Script;
use crate::resource::system::values::{Line, tool_path};
use crate::secret::Secret;
use crate::sh;

fn text(line: &Option<Line>) -> Option<String> {
    line.clone().map(|line| line.0)
}

impl Request {
    /// Prints what [`Response::parse`] reads.
    pub(super) fn script(&self) -> Script {
        let place = self.folder.as_ref().map_or(sh!(r#""${TMPDIR:-/tmp}""#), tool_path);
        let mut script = self.exports.clone();
        script.then(sh!(r#"_at=$(mktemp -d {}/.push.XXXXXXXX) || exit; trap 'rm -rf "$_at"' EXIT"#, place));
        self.body.iter().for_each(|body| _ = script.then(sh!(r#"{} >"$_at/sent" || exit"#, body)));
        script.then(sh!(r#": >"$_at/head"; : >"$_at/body"; _how={}"#, self.method));
        self.client.ca_path.iter().for_each(|_| _ = script.then(sh!(r#"mkdir "$_at/no-cas""#)));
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
        let cookies = Some(cookie_line(&self.cookies)).filter(|line| !line.is_empty() && !self.has_header("cookie"));
        let given = self.headers.iter().map(|(name, value)| format!("{name}: {value}"));
        given.chain(cookies.map(|line| format!("Cookie: {line}")))
    }

    /// The files for TLS, under a tool's options. Each tool would trust the host's own CAs too, unless it is given
    /// another folder of them.
    fn tls_files(&self, [ca_folder, options @ ..]: [&str; 4]) -> Script {
        let client = &self.client;
        let files = options.into_iter().zip([&client.ca_path, &client.client_cert, &client.client_key]);
        let files = files.filter_map(|(option, path)| Some(sh!("{} {}", option, tool_path(&path.as_ref()?.0))));
        Script::words(files.chain(client.ca_path.iter().map(|_| sh!(r#"{} "$_at/no-cas""#, ca_folder))))
    }

    fn ciphers(&self) -> Option<String> {
        Some(self.client.ciphers.iter().join(":")).filter(|ciphers| !ciphers.is_empty())
    }

    fn curl(&self) -> Script {
        let client = &self.client;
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
            r#"{} | curl -q -gsS -K - -D "$_at/head" -o "$_at/body" {} {}; _status=$?"#,
            Script::printing(settings.as_bytes()),
            self.tls_files(["--capath", "--cacert", "--cert", "--key"]),
            body
        )
    }

    fn wget(&self) -> Script {
        let client = &self.client;
        if self.socket.is_some() || client.use_gssapi {
            return sh!("echo '`unix_socket` and `use_gssapi` need curl on the host' >&2; exit 1");
        }
        let switch = |is_on: bool| Some(if is_on { "on" } else { "off" }.to_owned());
        let values = [
            ("method", Some(self.method.clone()).filter(|method| method != "GET")),
            ("user", text(&client.url_username)),
            ("password", client.url_password.as_ref().map(|password| password.expose().into())),
            ("auth_no_challenge", switch(client.force_basic_auth)),
            ("user_agent", Some(client.http_agent.0.clone())),
            ("timeout", Some(self.seconds.to_string())),
            ("check_certificate", switch(client.validate_certs)),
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
              -i "$_at/url" -O "$_at/body" {} {} 2>"$_at/head"; _status=$?; rm "$_at/url" "$_at/settings"
            case $_status in 0 | 6 | 8) ! grep -q '^  HTTP/' "$_at/head" || _status=0 ;; esac
            [ $_status = 0 ] || grep -v -e '^  ' -e '^No URLs' "$_at/head" >&2"#,
            Script::printing(format!("{}\n", self.url).as_bytes()),
            Script::printing(settings.as_bytes()),
            self.tls_files(["--ca-directory", "--ca-certificate", "--certificate", "--private-key"]),
            body
        )
    }
}
