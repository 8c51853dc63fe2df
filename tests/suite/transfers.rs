//! `get_url`, `uri` and `git`, against servers on the test host itself.

use crate::lab::Fleet;

/// Two web servers. `/private` takes a password, and `echo` describes the request.
const SERVERS: &str = r#"
mkdir -p /opt/www/cgi-bin /opt/www/private; cd /opt/www
echo payload >file; echo hidden >private/file; sha256sum file >SUMS; echo 'ssh-rsa AAAA fetched' >keys
echo '/private:me:pass"word' >/opt/httpd.conf
cat >cgi-bin/echo <<'END'
#!/bin/sh
printf 'Content-Type: application/json\r\nSet-Cookie: a=b; Path=/\r\n\r\n'
printf '{"method": "%s", "type": "%s", "cookie": "%s", "body": "%s", "leaks": %s}' "$REQUEST_METHOD" "$CONTENT_TYPE" "$HTTP_COOKIE" \
  "$(head -c "${CONTENT_LENGTH:-0}" | base64 -w0)" "$(ps -eo args | grep -c 'top-[s]ecret')"
END
printf '#!/bin/sh\nprintf "Status: 302 Found\\r\\nLocation: $QUERY_STRING\\r\\n\\r\\n"\n' >cgi-bin/go
chmod +x cgi-bin/*
for port in 81 82; do busybox httpd -p 127.0.0.1:$port -c /opt/httpd.conf </dev/null >/dev/null 2>&1; done
"#;

const DOWNLOADS: &str = r#"
- get_url: {url: "http://127.0.0.1:81/cgi-bin/go?/file", dest: /srv/plain, mode: "0600"}
- get_url: {url: "http://127.0.0.1:81/file", dest: /srv, checksum: "sha256:http://127.0.0.1:81/SUMS"}
- get_url: {url: "http://127.0.0.1:81/private/file", dest: /srv/private, username: me, password: pass"word, force: true}
- authorized_key: {user: root, key: "http://127.0.0.1:81/keys"}
- uri: {url: "http://127.0.0.1:81/cgi-bin/echo?top-secret", method: POST, body: {a: top-secret}, body_format: json, headers: {Cookie: top-secret}}
  register: posted
- uri: {url: "http://127.0.0.1:81/cgi-bin/go?http://127.0.0.1:82/cgi-bin/echo", headers: {Cookie: mine}}
  register: moved
- uri: {url: "http://127.0.0.1:81/none", status_code: [404], return_content: true}
  register: missing
- uri: {url: "http://127.0.0.1:83/", status_code: -1}
- uri: {url: "http://127.0.0.1:81/file", method: HEAD}
- uri: {url: "http://127.0.0.1:81/file", dest: /srv/saved}
- assert:
    that:
      - posted.json.body | b64decode | from_json == dict(a='top-secret')
      - posted.json.type == 'application/json' and posted.json.cookie == 'top-secret' and posted.json.leaks == 0
      - posted.cookies.a == 'b' and posted is not changed
      - moved.redirected and moved.json.cookie == '' and ':82' in moved.url
      - "'404' in missing.content"
"#;

fn downloads_without(tool: &str) {
    let fleet = Fleet::up(1);
    fleet.on(1, &format!("rm /usr/bin/{tool}\n{SERVERS}"));
    fleet.write_tasks(DOWNLOADS);
    assert_eq!(fleet.play(&["--check"]).exits(0).count("h1", "changed"), 2);
    assert_eq!(fleet.on(1, "ls /srv"), "");
    assert_eq!(fleet.play(&["--diff"]).exits(0).count("h1", "changed"), 5);
    let found =
        fleet.on(1, "cd /srv; cat plain file private saved; stat -c %a plain file; tail -n1 ~/.ssh/authorized_keys");
    assert_eq!(found, "payload\npayload\nhidden\npayload\n600\n644\nssh-rsa AAAA fetched\n");
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);

    for (arguments, complaint) in
        [("file', checksum: 'md5:00'", "checksum is"), ("none', force: true", "HTTP Error 404")]
    {
        fleet.write_tasks(&format!("- get_url: {{dest: /srv/private, url: 'http://127.0.0.1:81/{arguments}}}"));
        fleet.play(&[]).exits(2).says(complaint);
    }
    assert_eq!(fleet.on(1, "cat /srv/private; find /tmp /srv -name '.push*'"), "hidden\n");
}

#[test]
fn downloads_with_curl() {
    downloads_without("wget");
}

#[test]
fn downloads_with_wget() {
    downloads_without("curl");
}

#[test]
fn git_follows_a_branch_and_pins_a_tag_or_a_commit() {
    let fleet = Fleet::up(1);
    let commit = |text: &str| {
        fleet.on(1, &format!("cd /opt/origin; echo {text} >f; git add f; git commit -qm {text}; git rev-parse HEAD"))
    };
    fleet.on(
        1,
        "git config --global user.name t; git config --global user.email t@example.com; git init -qb main /opt/origin",
    );
    let first = commit("one");
    fleet.on(1, "git -C /opt/origin tag -am v1 v1");
    commit("two");
    fleet.write_tasks(&format!(
        "- git: {{repo: 'file:///opt/origin', dest: /srv/head, depth: 1}}
- git: {{repo: /opt/origin, dest: /srv/tag, version: v1}}
- git: {{repo: /opt/origin, dest: /srv/commit, version: '{}'}}
- git: {{repo: /opt/origin, dest: /srv/bare, bare: true}}",
        &first[..10]
    ));
    let changes = |flags: &[&str]| fleet.play(flags).exits(0).count("h1", "changed");
    assert_eq!([changes(&["--check"]), changes(&[]), changes(&[])], [4, 4, 0]);
    commit("three");
    assert_eq!([changes(&["--check"]), changes(&[]), changes(&[])], [2, 2, 0]);
    assert_eq!(fleet.on(1, "cd /srv; cat head/f tag/f commit/f; git -C bare show HEAD:f"), "three\none\none\nthree\n");

    fleet.on(1, "echo mine >/srv/tag/f");
    fleet.play(&[]).exits(2).says("local modifications");
    fleet.write_tasks("- git: {repo: /opt/origin, dest: /srv/tag, version: main, force: true}");
    assert_eq!([changes(&[]), changes(&[])], [1, 0]);
    assert_eq!(fleet.on(1, "cat /srv/tag/f"), "three\n");

    fleet.write_tasks("- git: {repo: /opt/origin, dest: /srv/unsigned, verify_commit: true}");
    fleet.play(&[]).exits(2).says("no signature");
    assert_eq!(fleet.on(1, "ls -A /srv/unsigned"), "");
}
