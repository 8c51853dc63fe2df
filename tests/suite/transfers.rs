//! `get_url`, `uri` and `git`, against servers on the test host itself.

use crate::lab::Fleet;

/// Two web servers. `/private` takes a password, and `echo` describes the request.
pub const SERVERS: &str = r#"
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
printf '#!/bin/sh\nprintf "Status: 302 Found\\r\\nSet-Cookie: s=1\\r\\nLocation: $QUERY_STRING\\r\\n\\r\\n"\n' >cgi-bin/greet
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
- uri: {url: "http://127.0.0.1:81/cgi-bin/greet?echo"}
  register: greeted
- uri: {url: "http://127.0.0.1:81/cgi-bin/greet?http://127.0.0.1:82/cgi-bin/echo"}
  register: sent_away
- uri: {url: "http://127.0.0.1:81/cgi-bin/echo", method: POST, src: ~/.profile, remote_src: true, body_format: json}
  register: uploaded
- assert:
    that:
      - greeted.json.cookie == 's=1' and greeted.cookies_string == 's=1; a=b' and sent_away.json.cookie == ''
      - uploaded.json.type == 'application/json' and uploaded.json.body != ''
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

    fleet.write_tasks(
        "- {get_url: {url: 'http://127.0.0.1:81/keys', dest: /srv/plain, force: '{{ item }}'}, loop: [false, true], register: got}
- assert: {that: [got.results.0.status_code == 304, \"got.results.1.checksum_dest == ('payload' ~ newline) | checksum\"]}
  vars: {newline: \"\\n\"}",
    );
    fleet.play(&[]).exits(0);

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

/// TLS in front of the first server. 443 has a certificate from our CA, 444 also asks for the client's, and 445 has
/// one that the host trusts.
const TLS_SERVERS: &str = r#"
cd; issue() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$1 -keyout $1.key -out $1.crt "${@:2}" 2>/dev/null; }
leaf() { issue $1 -CA $2.crt -CAkey $2.key -addext basicConstraints=CA:false -addext subjectAltName=DNS:localhost; cat $1.crt $1.key >$1.pem; }
issue ca; issue public; leaf server ca; leaf client ca; leaf known public
cat public.crt >>/etc/ssl/certs/ca-certificates.crt; cp public.crt /etc/ssl/certs/$(openssl x509 -hash -noout <public.crt).0
serve() { setsid -f socat OPENSSL-LISTEN:$1,bind=127.0.0.1,fork,$2 TCP:127.0.0.1:81 </dev/null >/dev/null 2>&1; until nc -z 127.0.0.1 $1; do sleep 0.05; done; }
serve 443 cert=server.pem,verify=0; serve 444 cert=server.pem,cafile=ca.crt; serve 445 cert=known.pem,verify=0
"#;

const OVER_TLS: &str = r#"
- get_url: {url: "https://localhost/file", dest: /srv/unchecked, validate_certs: false}
- get_url: {url: "https://localhost:444/file", dest: /srv/mutual, client_cert: ~/client.pem, validate_certs: false}
- uri: {url: "https://localhost:445/file"}
- uri: {url: "https://localhost/file", ca_path: ~/ca.crt}
- uri: {url: "https://localhost:444/file", ca_path: /root/ca.crt, client_cert: /root/client.crt, client_key: /root/client.key}
- uri: {url: "http://localhost:81/cgi-bin/go?https://localhost/private/file", ca_path: ~/ca.crt, status_code: 401}
- uri: {url: "https://localhost:444/file", ca_path: ~/ca.crt, status_code: -1}
- uri: {url: "https://127.0.0.1/file", ca_path: ~/ca.crt, status_code: -1}
- uri: {url: "https://localhost:445/file", ca_path: ~/ca.crt, status_code: -1}
"#;

#[test]
fn certificates_are_checked_with_either_tool() {
    for (tool, suite) in [("wget", "bookworm"), ("curl", "bookworm"), ("wget", "trixie"), ("curl", "trixie")] {
        let fleet = Fleet::up_with(1, &[("SUITE", suite)]);
        fleet.on(1, &format!("rm /usr/bin/{tool}\n{SERVERS}{TLS_SERVERS}"));
        fleet.write_tasks(OVER_TLS);
        fleet.play(&[]).exits(0);
        fleet.write_tasks("- get_url: {url: 'https://localhost/file', dest: /srv/refused}");
        fleet.play(&[]).exits(2).says("certificate");
        assert_eq!(fleet.on(1, "cat /srv/*"), "payload\npayload\n");
    }
}

/// A host with an empty repository in /opt/origin.
fn with_origin() -> Fleet {
    let fleet = Fleet::up(1);
    fleet.on(
        1,
        "git config --global user.name t; git config --global user.email t@example.com; git init -qb main /opt/origin",
    );
    fleet
}

fn commit(fleet: &Fleet, text: &str) -> String {
    let script = format!("cd /opt/origin; echo {text} >f; git add f; git commit -qm {text}; git rev-parse HEAD");
    fleet.on(1, &script).trim().into()
}

/// How many tasks change in check mode, for real, and in a second run.
#[track_caller]
fn changes_in_three_runs(fleet: &Fleet) -> [usize; 3] {
    [&["--check"][..], &[], &[]].map(|flags| fleet.play(flags).exits(0).count("h1", "changed"))
}

#[test]
fn git_logs_in_over_ssh_and_http() {
    let fleet = with_origin();
    commit(&fleet, "one");
    fleet.on(1, "ssh-keygen -qt ed25519 -N '' -f ~/'my key'; cat ~/'my key.pub' >>~/.ssh/authorized_keys");
    let task = |more: &str| format!("- git: {{repo: 'root@127.0.0.1:/opt/origin', dest: /srv/ssh, {more}}}");
    fleet.write_tasks(&task("key_file: ~/my key"));
    fleet.play(&[]).exits(2).says("Host key verification failed");
    fleet.write_tasks(&task("accept_hostkey: true"));
    fleet.play(&["--check"]).exits(2).says("Permission denied");
    assert_eq!(fleet.on(1, "ls ~/.ssh"), "authorized_keys\n");
    fleet.write_tasks(&task("key_file: ~/my key, accept_hostkey: true"));
    assert_eq!(changes_in_three_runs(&fleet), [1, 1, 0]);
    commit(&fleet, "two");
    fleet.write_tasks(&task("key_file: /root/my key, ssh_opts: -o StrictHostKeyChecking=yes"));
    assert_eq!(changes_in_three_runs(&fleet), [1, 1, 0]);

    fleet.on(1, &format!("{SERVERS}git clone -q --bare /opt/origin private/r; git -C private/r update-server-info"));
    fleet.write_tasks("- git: {repo: 'http://me:pass%22word@127.0.0.1:81/private/r', dest: /srv/http}");
    assert_eq!(changes_in_three_runs(&fleet), [1, 1, 0]);
    assert_eq!(fleet.on(1, "cat /srv/*/f; ! grep -r 'pass.*word@' /srv/http"), "two\ntwo\n");
}

#[test]
fn git_packs_a_tree_and_moves_a_repository() {
    let fleet = with_origin();
    commit(&fleet, "one");
    let task = |more: &str| format!("- git: {{repo: /opt/origin, dest: /srv/tree, {more}}}");
    fleet.write_tasks(&task("archive: /srv/tree.tar.gz, archive_prefix: app/"));
    for (is_damaged, text) in [(true, "one"), (false, "two"), (true, "two")] {
        match is_damaged {
            false => _ = commit(&fleet, text),
            true => _ = fleet.on(1, "echo damaged >/srv/tree.tar.gz; chmod 600 /srv/tree.tar.gz"),
        }
        assert_eq!(changes_in_three_runs(&fleet), [1, 1, 0]);
        assert_eq!(fleet.on(1, "cd /srv; tar xOf tree.tar.gz app/f; stat -c %a tree.tar.gz"), format!("{text}\n600\n"));
    }
    fleet.write_tasks(&task("archive: /srv/tree.zip, separate_git_dir: /srv/history, update: false"));
    assert_eq!(changes_in_three_runs(&fleet), [1, 1, 0]);
    let found = fleet.on(1, "cd /srv; cat tree/.git; ls -A");
    assert_eq!(found, "gitdir: /srv/history\nhistory\ntree\ntree.tar.gz\ntree.zip\n");
    fleet.write_tasks(&task("archive: /srv/tree.rar"));
    fleet.play(&[]).exits(2).says("must end in one of");
}

#[test]
fn git_follows_refspecs_full_names_and_mirrors() {
    let fleet = with_origin();
    let first = commit(&fleet, "one");
    commit(&fleet, "two");
    fleet.on(1, "cd /opt/origin; git tag -am v1 v1; git update-ref refs/pull/7/head HEAD~; git branch side HEAD~");
    let tasks = |version: &str| {
        format!(
            "- git: {{repo: /opt/origin, dest: /srv/pull, refspec: '+refs/pull/*:refs/heads/*', version: 7/head}}
- git: {{repo: /opt/origin, dest: /srv/fetched, refspec: refs/pull/7/head, version: FETCH_HEAD}}
- git: {{repo: /opt/origin, dest: /srv/tag, version: tags/v1}}
- git: {{repo: /opt/origin, dest: /srv/branch, version: origin/main}}
- git: {{repo: /opt/origin, dest: /srv/mirror, bare: true, remote: upstream}}
- git: {{repo: 'file:///opt/origin', dest: /srv/shallow, depth: 1, version: '{version}'}}"
        )
    };
    fleet.write_tasks(&tasks("main"));
    assert_eq!(changes_in_three_runs(&fleet), [6, 6, 0]);
    fleet.on(1, "cd /opt/origin; git update-ref refs/pull/7/head HEAD; git branch -D side; git branch new");
    fleet.write_tasks(&tasks(&first));
    assert_eq!(changes_in_three_runs(&fleet), [4, 4, 0]);
    let found = fleet.on(1, "cd /srv; cat {pull,fetched,tag,branch,shallow}/f; git -C mirror show new:f");
    assert_eq!(found, "two\ntwo\ntwo\ntwo\none\ntwo\n");
}

#[test]
fn git_verifies_signatures_and_recovers_from_a_missing_submodule() {
    let fleet = with_origin();
    commit(&fleet, "one");
    fleet.write_tasks("- git: {repo: /opt/origin, dest: /srv/bare, bare: true, verify_commit: true}");
    for _ in 0..2 {
        fleet.play(&[]).exits(2).says("no signature");
    }
    let fingerprint = fleet.on(
        1,
        "gpg -q --batch --passphrase '' --quick-generate-key 't <t@example.com>' ed25519 2>/dev/null
        git config --global protocol.file.allow always; git clone -q /opt/origin /opt/part
        cd /opt/origin; git submodule -q add /opt/part part; git commit -q -S -m signed; mv /opt/part /opt/away
        gpg -K --with-colons | grep -m1 ^fpr | cut -d: -f10",
    );
    let task = |allowed: &str| {
        format!("- git: {{repo: /opt/origin, dest: /srv/app, verify_commit: true, gpg_allowlist: '{allowed}'}}")
    };
    fleet.write_tasks(&task("ABCDEF"));
    fleet.play(&[]).exits(2).says("no signature");
    fleet.write_tasks(&task(fingerprint.trim()));
    fleet.play(&[]).exits(2).says("/opt/part");
    fleet.on(1, "mv /opt/away /opt/part");
    assert_eq!(changes_in_three_runs(&fleet), [1, 1, 0]);
    assert_eq!(fleet.on(1, "cat /srv/app/part/f"), "one\n");
}

#[test]
fn git_follows_a_branch_and_pins_a_tag_or_a_commit() {
    let fleet = with_origin();
    let first = commit(&fleet, "one");
    fleet.on(1, "git -C /opt/origin tag -am v1 v1");
    commit(&fleet, "two");
    fleet.write_tasks(&format!(
        "- git: {{repo: 'file:///opt/origin', dest: /srv/head, depth: 1}}
- git: {{repo: /opt/origin, dest: /srv/tag, version: v1}}
- git: {{repo: /opt/origin, dest: /srv/commit, version: '{}'}}
- git: {{repo: /opt/origin, dest: /srv/bare, bare: true}}",
        &first[..10]
    ));
    assert_eq!(changes_in_three_runs(&fleet), [4, 4, 0]);
    commit(&fleet, "three");
    assert_eq!(changes_in_three_runs(&fleet), [2, 2, 0]);
    assert_eq!(fleet.on(1, "cd /srv; cat head/f tag/f commit/f; git -C bare show HEAD:f"), "three\none\none\nthree\n");

    fleet.on(1, "echo mine >/srv/tag/f");
    fleet.play(&[]).exits(2).says("local modifications");
    fleet.write_tasks("- git: {repo: /opt/origin, dest: /srv/tag, version: main, force: true}");
    assert_eq!(changes_in_three_runs(&fleet), [1, 1, 0]);
    assert_eq!(fleet.on(1, "cat /srv/tag/f"), "three\n");

    fleet.write_tasks("- git: {repo: /opt/origin, dest: /srv/unsigned, verify_commit: true}");
    fleet.play(&[]).exits(2).says("no signature");
    assert_eq!(fleet.on(1, "ls -A /srv/unsigned"), "");
}
