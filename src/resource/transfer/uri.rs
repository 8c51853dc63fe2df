use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use bstr::ByteSlice;
use itertools::Itertools;

use super::body::{Format, local_file};
use super::http::{Client, Redirects, Request};
use super::response::{Response, cookie_line};
use crate::error::{Error, Result};
use crate::host::{Host, Outcome, Plan, Planned, Planner, planner};
use crate::remote::Script;
use crate::resource::file::{Attributes, Saving, WriteOptions};
use crate::resource::system::command::exists;
use crate::resource::system::values::{Line, Name, tool_path};
use crate::resource::{Controller, Module};
use crate::template::value::{Fields, one_or_many};
use crate::template::{Value, json};
use crate::{bail, fields, sh};

parameters! {
    /// Has the host make an HTTP request. Check mode reports it as unknown.
    pub struct Uri {
        ..client: Client,
        ..attributes: Attributes,
        /// The method.
        method: Name = "GET",
        /// What to send.
        body: Option<Value>,
        /// How `body` is encoded.
        body_format: Format = "raw",
        /// A file to send, in place of `body`.
        src: Option<PathBuf>,
        /// `src` is on the host, not on the controller.
        remote_src: bool = false,
        /// The statuses that count as success; 200 by default. -1 is a request that got no answer.
        status_code: Option<Value>,
        /// Return the reply's body as `content`.
        return_content: bool = false,
        /// A file or folder on the host to save the reply in.
        dest: Option<PathBuf>,
        /// Which redirects to follow. `safe` follows those of GET and HEAD.
        follow_redirects: Redirects = "safe",
        /// Ask caches for a fresh reply.
        force: bool = false,
        /// The seconds to wait for the server.
        timeout: u32 = 30,
        /// A socket to connect to. It takes curl.
        unix_socket: Option<Line>,
        /// If this path exists, no request is made.
        creates: Option<PathBuf>,
        /// Unless this path exists, no request is made.
        removes: Option<PathBuf>,
    }
}

impl Module for Uri {
    const NAMES: &[&str] = &["ansible.builtin.uri"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let (request, accepted) = (self.request(controller)?, self.accepted()?);
        let this = Arc::new((self, accepted));
        Ok(planner(move |host| {
            for (guard, stops_if_present) in [(&this.0.creates, true), (&this.0.removes, false)] {
                if let Some(guard) = guard
                    && exists(host, None, guard)? == stops_if_present
                {
                    return Plan::returning(fields! {"stdout" => format!("skipped, because of {}", guard.display())});
                }
            }
            let (this, start) = (this.clone(), Instant::now());
            request.clone().send(Arc::new(move |response| {
                let (this, elapsed) = (this.clone(), start.elapsed().as_secs());
                Ok(planner(move |host| this.0.conclude(host, &response, &this.1, elapsed)))
            }))(host)
        }))
    }
}

impl Uri {
    fn accepted(&self) -> Result<Vec<i64>> {
        let listed = self.status_code.as_ref().map_or("200".into(), |codes| one_or_many(codes).iter().join(","));
        let code =
            |text: &str| text.trim().parse().map_err(|_| format!("`status_code`: `{text}` is not a number").into());
        listed.split(',').map(code).collect()
    }

    fn request(&self, controller: &Controller<'_>) -> Result<Request> {
        let mut request = Request::new(self.client.clone(), self.timeout, controller)?;
        request.method = self.method.0.to_uppercase();
        (request.redirects, request.socket) = (self.follow_redirects, self.unix_socket.clone());
        request.returns_body = self.dest.is_none() || self.return_content;
        request.keeps_body = self.dest.as_ref().map(|_| "sha1sum".into());
        let boundary = data_encoding::HEXLOWER.encode(&crate::secret::random_bytes::<16>());
        if let Some(kind) = self.body_format.content_type(&boundary) {
            request.add_header_unless_given("Content-Type", kind);
        }
        request.body = match (&self.body, &self.src) {
            (Some(_), Some(_)) => bail!("`src` cannot be given along with `body`"),
            (Some(body), None) => {
                Some(Script::printing(&self.body_format.encode(body, &boundary, controller.scope)?))
            }
            (None, Some(path)) if self.remote_src => Some(sh!("cat <{}", tool_path(path))),
            (None, Some(path)) => Some(Script::printing(&local_file(path, controller.scope)?)),
            (None, None) => matches!(&*request.method, "POST" | "PUT" | "PATCH").then(|| sh!(":")),
        };
        if self.force {
            request.add_header_unless_given("Cache-Control", "no-cache".into());
        }
        Ok(request)
    }

    fn conclude(&self, host: &mut Host<'_>, response: &Response, accepted: &[i64], elapsed: u64) -> Planned<Plan> {
        let mut result = describe(response);
        result.extend(fields! {"elapsed" => elapsed});
        result.extend(self.return_content.then(|| ("content".into(), response.body.to_str_lossy().into())));
        if !accepted.contains(&response.status) {
            let expected = accepted.iter().join(", ");
            let message = format!("Status code was {} and not [{expected}]: {}", response.status, response.message());
            result.extend(fields! {"msg" => &message});
            return Ok(Plan::Done(Outcome { result, failure: Some(Error::new(message)), ..Outcome::default() }));
        }
        if let Some(dest) = self.dest.as_ref().filter(|_| !matches!(response.status, 304 | ..0)) {
            let saving =
                Saving { options: WriteOptions { attributes: self.attributes.clone(), validate: None }, backup: false };
            let path = response.destination(host, dest)?;
            let saved = response.save(host, &path, &saving)?;
            result.extend(
                saved.into_iter().map(|(name, value)| (if &*name == "dest" { "path".into() } else { name }, value)),
            );
        }
        Plan::returning(result)
    }
}

/// Each header is a return value too, unless it has the name of one that decides how the task is judged.
fn describe(response: &Response) -> Fields {
    let mut result = Fields::new();
    for (name, values) in response.headers.iter().cloned().into_group_map().into_iter().sorted() {
        if !matches!(name.as_str(), "changed" | "failed" | "skipped" | "json" | "content")
            && !name.starts_with("ansible")
        {
            result.insert(name.replace('-', "_").into(), values.join(", ").into());
        }
    }
    result.extend(fields! {
        "status" => response.status, "url" => response.url.as_str(), "redirected" => response.is_redirected,
        "msg" => response.message(), "cookies" => Value::from_pairs(response.cookies.clone()),
        "cookies_string" => cookie_line(&response.cookies),
    });
    if response.header("content-type").is_some_and(|kind| kind.contains("json") || kind.contains("javascript")) {
        result.extend(json::loads(&response.body.to_str_lossy()).ok().map(|value| ("json".into(), value)));
    }
    result
}
