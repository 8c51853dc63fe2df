//! Ways to reach a directory, its limits and secrets, and a second server.

use push::yaml;

use crate::lab::{Fleet, REPOSITORY, playbook};

pub const SEARCH: &str = "ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no";
const MODIFY: &str = "ldapmodify -a -QY EXTERNAL -H ldapi:///";
const ROOT: &str = "dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth";

pub fn load(fleet: &Fleet, ldif: &str) {
    fleet.on(1, &format!("{MODIFY} <<'END'\n{ldif}\nEND"));
}

fn configure(fleet: &Fleet, change: &str) {
    load(fleet, &format!("dn: olcDatabase={{1}}mdb,cn=config\nchangetype: modify\n{change}"));
}

/// A slapd in which root may write the data, under the usual size limit.
pub fn slapd(settings: &[(&str, &str)]) -> Fleet {
    let fleet = Fleet::up_with(1, settings);
    fleet.on(1, "start_slapd");
    configure(
        &fleet,
        &format!(
            "add: olcAccess\nolcAccess: {{0}}to * by {ROOT} manage by * break\n-\nadd: olcDbNoSync\nolcDbNoSync: TRUE"
        ),
    );
    fleet
}

fn devices(parent: &str, count: usize) -> String {
    (0..count).map(|n| format!("dn: cn=d{n},{parent}\nobjectClass: device\n\n")).collect()
}

fn names(fleet: &Fleet) -> String {
    fleet.on(1, "slapcat | sed -n 's/^dn: //p' | sort | xargs")
}

#[test]
fn a_size_limit_is_never_taken_for_the_whole() {
    let fleet = slapd(&[]);
    configure(&fleet, "add: olcSizeLimit\nolcSizeLimit: 10");
    let children: String = (0..12).map(|n| devices(&format!("cn=d{n},cn=d0,dc=nodomain"), 2)).collect();
    load(&fleet, &(devices("dc=nodomain", 3) + &devices("cn=d0,dc=nodomain", 12) + &children));
    let all: Vec<_> = (0..12).map(|n| format!("{{dn: 'cn=d{n},cn=d0,dc=nodomain', replace: {{cn: d{n}}}}}")).collect();
    fleet.write_tasks(&format!("- ldap: {{entries: [{}]}}", all.join(", ")));
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
    fleet.write_tasks("- ldap_search: {dn: dc=nodomain, scope: children}");
    fleet.play(&[]).exits(2).says("sizeLimitExceeded");
    fleet.write_tasks("- ldap: {entries: [{dn: 'cn=d0,dc=nodomain', exclusive: true}]}");
    fleet.play(&[]).exits(2).says("size limit");
    fleet.write_tasks("- ldap_entry: {dn: 'cn=d0,dc=nodomain', state: absent}");
    fleet.play(&[]).exits(2).says("non-leaf");
    fleet.write_tasks("- ldap_entry: {dn: 'cn=d0,dc=nodomain', state: absent, recursive: true}");
    fleet.play(&["--check"]).exits(0).says("at least 9 entries");
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 1);
    load(&fleet, &(devices("cn=d1,dc=nodomain", 1) + &devices("cn=d2,dc=nodomain", 1)));
    fleet.write_tasks("- ldap: {entries: [{dn: dc=nodomain, exclusive: true}, {dn: 'CN=D0,cn=d1,dc=nodomain'}]}");
    fleet.play(&[]).exits(0);
    assert_eq!(names(&fleet), "cn=d0,cn=d1,dc=nodomain cn=d1,dc=nodomain dc=nodomain\n");
}

#[test]
fn siblings_are_read_one_by_one_where_the_server_will_not_go_through_them() {
    let fleet = slapd(&[]);
    load(&fleet, &devices("dc=nodomain", 12));
    configure(&fleet, "add: olcSizeLimit\nolcSizeLimit: size.unchecked=5");
    let some: Vec<_> = (0..4).map(|n| format!("{{dn: 'cn=d{n},dc=nodomain', add: {{l: here}}}}")).collect();
    fleet.write_tasks(&format!("- ldap: {{entries: [{}]}}", some.join(", ")));
    assert_eq!([(); 2].map(|()| fleet.play(&[]).exits(0).count("h1", "changed")), [1, 0]);
}

#[test]
fn a_referral_is_managed_as_an_entry_and_a_search_tells_of_it() {
    let fleet = slapd(&[]);
    load(&fleet, &devices("dc=nodomain", 1));
    fleet.write_tasks(
        "- ldap: {entries: [{dn: '{{ item }}', replace: {objectClass: [referral, extensibleObject], ref: 'ldap://{{ to }}.invalid/'}}]}
  loop: ['ou=far,dc=nodomain', 'ou=far,cn=d0,dc=nodomain']",
    );
    assert_eq!(["to=a", "to=b", "to=b"].map(|to| fleet.play(&["-e", to]).exits(0).count("h1", "changed")), [1, 1, 0]);
    fleet.push(&["import", "-i", "hosts.ini", "-b", "h1", "ldap", "dc=nodomain"]).exits(0).says("ldap://b.invalid/");
    fleet.write_tasks("- ldap_search: {dn: dc=nodomain, scope: children}");
    fleet.play(&[]).exits(0).says("leaves out what is referred to ldap://b.invalid/");
    fleet.write_tasks("- ldap: {entries: [{dn: dc=nodomain, exclusive: true}]}");
    fleet.play(&[]).exits(0);
    assert_eq!(names(&fleet), "dc=nodomain\n");
}

#[test]
fn a_loop_is_read_in_one_request_and_a_skipped_task_never_binds() {
    let fleet = slapd(&[]);
    fleet.write_tasks(
        "- ldap_entry: {dn: 'cn=d{{ item }},dc=nodomain', objectClass: device}\n  loop: '{{ range(1000) | list }}'
- {command: 'false', register: outcome, failed_when: false, changed_when: false}
- ldap_entry: {dn: 'cn=a,dc=nodomain', objectClass: device, bind_dn: cn=a, bind_pw: wrong}\n  when: outcome.rc == 0",
    );
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 1);
    let again = fleet.play(&["-v"]).exits(0);
    assert_eq!((again.count("h1", "changed"), again.requests("h1")), (0, 3));
}

#[test]
fn a_refusal_names_the_entry_the_attribute_and_what_was_written() {
    let fleet = slapd(&[]);
    fleet.write_tasks(
        "- ldap:
    entries:
      - {dn: 'cn=a,dc=nodomain', replace: {objectClass: device}}
      - {dn: 'cn=b,cn=a,dc=nodomain', replace: {objectClass: posixGroup, gidNumber: many}}
      - {dn: 'cn=c,cn=b,cn=a,dc=nodomain', replace: {objectClass: device}}
- ldap_entry: {dn: 'cn=later,dc=nodomain', objectClass: device}",
    );
    let run = fleet.play(&[]).exits(2).says("refused to add `cn=b,cn=a,dc=nodomain`");
    run.says("gidNumber: value #0 invalid per syntax").says("already written: `cn=a,dc=nodomain`\n");
    assert_eq!(names(&fleet), "cn=a,dc=nodomain dc=nodomain\n");
}

#[test]
fn passwords_stay_out_of_diffs_and_a_check_never_counts_as_a_failed_login() {
    let fleet = slapd(&[]);
    fleet.write_tasks(
        "- ldap:
    entries:
      - {dn: 'cn=module,cn=config', add: {olcModuleLoad: ppolicy}}
      - dn: olcOverlay=ppolicy,olcDatabase=mdb,cn=config
        replace: {objectClass: olcPPolicyConfig, olcPPolicyDefault: 'cn=policy,dc=nodomain', olcPPolicyHashCleartext: true}
      - {dn: 'cn=policy,dc=nodomain', replace: {objectClass: [device, pwdPolicy], pwdAttribute: userPassword, pwdLockout: true, pwdMaxFailure: 1}}
      - {dn: 'cn=a,dc=nodomain', replace: {objectClass: person, sn: a, userPassword: first-secret, pwdPolicySubentry: 'cn=policy,dc=nodomain'}}",
    );
    fleet.play(&["--diff"]).exits(0).says("userPassword: ********").never_says("first-secret");
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
    fleet.write_tasks(
        "- ldap_passwd: {dn: 'cn=a,dc=nodomain', passwd: second-secret}
- ldap_attrs: {dn: 'olcDatabase=mdb,cn=config', attributes: {olcSyncrepl: 'rid=1 credentials=\"third secret\" retry=5'}}",
    );
    let check = fleet.play(&["--check", "--diff", "-v"]).exits(0).says("credentials=******** retry");
    assert_eq!(check.never_says("secret").never_says("SSHA").count("h1", "changed"), 2);
    configure(&fleet, &format!("add: olcAccess\nolcAccess: {{0}}to attrs=userPassword by {ROOT} =wx by * auth"));
    fleet.write_tasks(
        "- ldap: {entries: [{dn: 'cn=a,dc=nodomain', default: {userPassword: other}}]}
- ldap_passwd: {dn: 'cn=a,dc=nodomain', passwd: first-secret}",
    );
    assert_eq!(fleet.play(&["--check"]).exits(0).count("h1", "skipped"), 1);
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
    fleet.on(
        1,
        "test -z \"$(slapcat | grep pwdFailureTime)\"; ldapwhoami -xH ldapi:/// -D cn=a,dc=nodomain -w first-secret",
    );
}

#[test]
fn a_password_that_is_one_of_several_is_left_alone() {
    let fleet = slapd(&[]);
    let sesame = "{SSHA}hVvzVWLQnm702uzPlLyaRClms3EVAYPO";
    load(
        &fleet,
        &format!("dn: cn=a,dc=nodomain\nobjectClass: person\nsn: a\nuserPassword: {sesame}\nuserPassword: old"),
    );
    let admitted =
        "for it in old sesame new; do ! ldapwhoami -xH ldapi:/// -D cn=a,dc=nodomain -w $it >&2 || echo $it; done";
    for (password, changed, working) in [("sesame", 0, "old\nsesame\n"), ("new", 1, "new\n")] {
        fleet.write_tasks(&format!("- ldap_passwd: {{dn: 'cn=a,dc=nodomain', passwd: {password}}}"));
        assert_eq!((fleet.play(&[]).exits(0).count("h1", "changed"), &*fleet.on(1, admitted)), (changed, working));
    }
}

#[test]
fn tls_verifies_the_server_and_can_present_a_client_certificate() {
    let fleet = Fleet::up(1);
    fleet.on(
        1,
        "chown openldap: /run/slapd; slapd -h 'ldapi:/// ldap://127.0.0.1/ ldaps://127.0.0.1/' -u openldap -g openldap",
    );
    fleet.write_tasks(
        "- certificate: {path: /srv/ca.crt, private_key: /srv/ca.key, common_name: CA, is_ca: true}
- certificate: {path: '/srv/{{ item }}.crt', private_key: '/srv/{{ item }}.key', common_name: '{{ item }}', subject_alt_names: localhost, owner: openldap, ca: {host: h1, cert: /srv/ca.crt, key: /srv/ca.key}}
  loop: [server, client]
- ldap:
    entries:
      - {dn: cn=config, replace: {olcTLSCACertificateFile: /srv/ca.crt, olcTLSCertificateFile: /srv/server.crt, olcTLSCertificateKeyFile: /srv/server.key, olcTLSVerifyClient: try}}
      - {dn: 'olcDatabase=mdb,cn=config', replace: {olcSecurity: tls=1, olcAccess: 'to * by dn.exact=cn=client write by * read'}}",
    );
    fleet.play(&[]).exits(0);
    let search = |how: &str| {
        fleet.write_tasks(&format!("- ldap_search: {{dn: dc=nodomain, bind_dn: '', {how}}}"));
        fleet.play(&[])
    };
    search("server_uri: 'ldap://localhost'").exits(2).says("confidentiality");
    search("server_uri: 'ldaps://localhost'").exits(2).says("UnknownIssuer");
    search("server_uri: 'ldaps://127.0.0.1', ca_path: /srv/ca.crt").exits(2).says("not valid for name");
    search("server_uri: 'ldaps://127.0.0.1', validate_certs: false").exits(0);
    search("server_uri: 'ldaps://localhost', ca_path: /srv/server.crt").exits(0);
    fleet.on(1, "echo TLS_CACERT /srv/ca.crt >/etc/ldap/ldap.conf");
    search("server_uri: 'ldap://localhost', start_tls: true").exits(0);
    fleet.write_tasks("- ldap_entry: {dn: 'cn=a,dc=nodomain', objectClass: device, server_uri: 'ldaps://localhost', client_cert: /srv/client.crt, client_key: /srv/client.key}");
    fleet.play(&[]).exits(0);
    fleet.on(1, "slapcat | grep -x 'creatorsName: cn=client'");
}

#[test]
fn each_relay_shows_the_become_user_and_forwarding_is_used_only_where_it_would() {
    let fleet = slapd(&[]);
    configure(&fleet, "replace: olcRootPW\nolcRootPW: admin-pw");
    let read_config = "- ldap_attrs: {dn: cn=config, attributes: {cn: config}}";
    let bind = |uri| {
        format!(
            "- ldap_search: {{dn: dc=nodomain, server_uri: '{uri}', bind_dn: 'cn=admin,dc=nodomain', bind_pw: admin-pw}}"
        )
    };
    for relay in ["perl", "socat", "nc"] {
        fleet.write_tasks(&format!("{read_config}\n{}", bind("ldap://127.0.0.1")));
        fleet.play(&[]).exits(0);
        // This is where RHEL has the socket.
        fleet.on(1, "mv /run/slapd/ldapi /run/ldapi");
        fleet.play(&[]).exits(0);
        fleet.write_tasks(&bind("ldapi://%2Fvar%2Frun%2Fslapd%2Fldapi"));
        fleet.play(&[]).exits(2);
        fleet.on(1, "mv /run/ldapi /run/slapd/ldapi");
        fleet.write_tasks(&bind("ldap://127.0.0.1:390"));
        fleet.play(&[]).exits(2).says(if relay == "nc" { "closed" } else { "Connection refused" });
        fleet.on(1, &format!("rm \"$(command -v {relay})\""));
    }
    fleet.write_tasks(&format!("{}\n{}", bind("ldap://127.0.0.1"), bind("ldapi:///")));
    fleet.play(&[]).exits(0);
    fleet.write_tasks(read_config);
    fleet.play(&[]).exits(2).says("install perl, socat or");
    fleet.write("host_vars/h1.yaml", "ansible_user: root");
    fleet.play(&[]).exits(0);
}

const START_389: &str = "
cat >/tmp/instance <<'END'
[general]
full_machine_name = localhost
strict_host_checking = False
systemd = False
selinux = False
[slapd]
instance_name = test
root_password = admin-password
self_sign_cert = False
ldapi = /run/slapd/ldapi
[backend-userroot]
suffix = dc=nodomain
create_suffix_entry = True
END
sed -i 's/^with_systemd.*/with_systemd = 0/' /usr/share/dirsrv/inf/defaults.inf
mkdir -p /dev/shm; chmod 1777 /run/slapd /dev/shm; dscreate from-file /tmp/instance >/tmp/said 2>&1 || { cat /tmp/said; exit 1; }";

/// Hides from the scenarios' checks what 389 adds or spells otherwise, and has modifyTimestamp stand for entryCSN.
const AS_SLAPD: &str = r#"ldapsearch() {
  command ldapsearch "${@/entryCSN/modifyTimestamp}" | grep -viE '^objectClass: (top|person|organizationalPerson)$' |
    sed -E '/^(dn|member): /{ s/\b(OU|DC|UID)=/\L&/g; s/, (dc=)/,\1/; s/\\,/\\2C/; }'
}
"#;

#[test]
fn the_scenarios_about_data_hold_on_389_directory_server() {
    let fleet = Fleet::up_with(1, &[("SUITE", "bookworm+389-ds-base"), ("PYTHON", "keep")]);
    fleet.on(1, START_389);
    fleet.write_tasks(
        "- ldap: {entries: [{dn: 'cn=a,dc=nodomain', replace: {objectClass: person, sn: a, userPassword: one}}]}
- ldap_entry: {dn: 'cn=b,dc=nodomain', objectClass: person, attributes: {sn: b}}
- ldap_passwd: {dn: 'cn=b,dc=nodomain', passwd: two, server_uri: 'ldapi:///'}
- ldap: {entries: [{dn: cn=config, replace: {passwordStorageScheme: CLEAR}}]}",
    );
    assert_eq!([0; 2].map(|_| fleet.play(&[]).exits(0).count("h1", "changed")), [4, 0]);
    let mut played = 0;
    for file in ["ldap", "ldap-modules"] {
        let scenarios = yaml::load(format!("{REPOSITORY}/tests/scenarios/{file}.yaml").as_ref()).unwrap();
        for scenario in scenarios.one_or_many() {
            let text = |key| scenario.get(key).map(|value| value.literal().to_string()).unwrap_or_default();
            let is_about_slapd =
                |text: &str| ["cn=config", "bind_dn", "page_size"].iter().any(|word| text.contains(word));
            if is_about_slapd(&text("tasks")) || text("first") == "failed" {
                continue;
            }
            println!("{}", text("name"));
            fleet.write_tasks("- ldap: {entries: [{dn: dc=nodomain, exclusive: true}]}");
            fleet.play(&[]).exits(0);
            // The first record of each setup lets root write, which here it may already.
            let data = text("setup").split_once("by * break\n").unwrap().1.to_owned();
            fleet.on(1, &format!("{AS_SLAPD}{MODIFY} <<'E'\n{data}"));
            fleet.write_tasks(&text("tasks"));
            let changes = |flags| fleet.play(flags).exits(0).count("h1", "changed") > 0;
            assert_eq!(
                [changes(&["--check"]), changes(&[]), changes(&[])],
                [text("first") != "ok", text("first") != "ok", false]
            );
            fleet.on(1, &format!("{AS_SLAPD}{}\n{}", text("check"), text("drift")));
            assert_eq!(changes(&[]), !text("drift").is_empty());
            fleet.on(1, &format!("{AS_SLAPD}{}", text("check")));
            played += 1;
        }
    }
    assert_eq!(played, 11);
}

#[test]
fn an_overlay_may_use_the_aliases_of_a_module_that_the_same_task_loads() {
    let fleet = slapd(&[]);
    fleet.write_tasks(
        "- ldap:
    entries:
      - {dn: 'cn=module,cn=config', add: {olcModuleLoad: memberof}}
      - dn: olcOverlay=memberof,olcDatabase=mdb,cn=config
        replace: {objectClass: [olcOverlayConfig, olcMemberOf], olcmemberofrefint: 'yes'}
      - {dn: 'cn=a,dc=nodomain', add: {objectClass: device}}
  register: result
- debug: {msg: '{{ result.dns | length }} written'}",
    );
    fleet.play(&["--check"]).exits(0);
    fleet.play(&[]).exits(0).says("3 written");
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
}

/// The relay's input is held up at the first write, which is when someone else changes the entry.
#[test]
fn an_entry_that_changes_between_read_and_write_is_planned_again() {
    let fleet = slapd(&[]);
    load(&fleet, "dn: cn=a,dc=nodomain\nobjectClass: device");
    fleet.on(
        1,
        r#"printf 'dn: cn=a,dc=nodomain\nchangetype: modify\nadd: description\ndescription: rival\n' >/srv/rival"#,
    );
    let meddler = format!(
        r#"$| = 1; while (sysread STDIN, $_, 65536) {{ system "{MODIFY} -f /srv/rival >/srv/done" if /wanted/ && !-e "/srv/done"; print }}"#
    );
    fleet.wrap_tool("perl", &format!(r#"/usr/bin/perl -e '{meddler}' | /usr/bin/perl "$@""#));
    fleet.write_tasks("- ldap: {entries: [{dn: 'cn=a,dc=nodomain', default: {description: wanted}}]}");
    fleet.play(&[]).exits(0);
    assert_eq!(fleet.on(1, "[ -s /srv/done ]; slapcat | sed -n 's/^description: //p' | sort | xargs"), "rival\n");
}

#[test]
fn a_server_is_reached_over_the_local_connection() {
    let fleet = slapd(&[]);
    let uri = format!("ldapi://%2Fproc%2F{}%2Froot%2Frun%2Fslapd%2Fldapi", fleet.here("cat h1/pid").trim());
    let task =
        format!("- ldap: {{server_uri: '{uri}', entries: [{{dn: 'cn=a,dc=nodomain', add: {{objectClass: device}}}}]}}");
    fleet.write("play.yaml", playbook("hosts: localhost", &task));
    assert_eq!([(); 2].map(|()| fleet.play(&[]).exits(0).count("localhost", "changed")), [1, 0]);
    assert_eq!(names(&fleet), "cn=a,dc=nodomain dc=nodomain\n");
}
