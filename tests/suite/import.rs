//! `push import` gives a playbook that leaves its host alone and makes a fresh one like it; `push certs` lists.

use crate::lab::{Fleet, Project};
use crate::ldap::{load, slapd};

/// Imports from the first host, runs the playbook on both, and returns it.
fn adopt(fleet: &Fleet, subject: &[&str]) -> String {
    let before = fleet.snapshot(1);
    let playbook = fleet.push(&[&["import", "-i", "hosts.ini", "-b", "h1"], subject].concat()).exits(0).stdout;
    assert!(playbook.contains("- hosts: h1\n"), "{playbook}");
    fleet.write("play.yaml", playbook.replace("hosts: h1", "hosts: all"));
    let run = fleet.play(&["-e", "ldap_bind_password=open-sesame"]).exits(0);
    assert!(run.count("h1", "changed") == 0 && run.count("h2", "changed") > 0, "{playbook}\n{}", run.said());
    assert!(fleet.snapshot(1) == before);
    playbook
}

#[test]
fn a_firewall_is_adopted_without_what_others_own() {
    let fleet = Fleet::up(2);
    let ours = r#"
        iptables -N zone; iptables -N admin; iptables -N empty; iptables -A admin -j zone; iptables -A admin
        iptables -A zone -s 192.0.2.0/24 -m comment --comment "it's \"{{ 6 * 7 }}\" #1" -j ACCEPT
        iptables -A INPUT -p tcp --dport 22 -m comment --comment push:ssh -j ACCEPT
        iptables -A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
        iptables -A INPUT -j admin; iptables -P INPUT DROP
        ip6tables -A INPUT -p ipv6-icmp -j ACCEPT
        for tool in iptables ip6tables; do $tool -A OUTPUT -o lo -j ACCEPT; done
        iptables -t nat -A POSTROUTING -s 192.0.2.0/24 -j MASQUERADE"#;
    let rules = "for tool in iptables ip6tables; do $tool -S; $tool -t nat -S; done";
    let expected = fleet.on(1, &format!("{ours}\n{rules}"));
    let others =
        "iptables -N DOCKER; iptables -A FORWARD -o docker0 -j DOCKER; iptables -A FORWARD -i docker0 -j ACCEPT
        iptables -N f2b-sshd; iptables -A f2b-sshd -s 192.0.2.9 -j DROP; iptables -I INPUT -j f2b-sshd
        iptables -t nat -N KUBE-SERVICES; iptables -t nat -A OUTPUT -j KUBE-SERVICES";
    fleet.on(1, others);
    let playbook = adopt(&fleet, &["firewall"]);
    assert!(playbook.starts_with("# Left out what Docker") && playbook.contains("ip_version: both"), "{playbook}");
    assert_eq!(fleet.on(2, rules), expected);
}

#[test]
fn the_acls_of_a_tree_are_adopted() {
    let fleet = Fleet::up(2);
    let tree = "mkdir -p /srv/site/{a,b,'{{ c }}'}; chown ops: /srv/site; chmod 2750 /srv/site
        setfacl -m u:www-data:rwx,u:default:r,m::r-x,d:g:staff:r-x /srv/site; setfacl -m u:4242:r-x /srv/site/{a,'{{ c }}'}";
    [1, 2].into_iter().for_each(|host| _ = fleet.on(host, "useradd default"));
    fleet.on(1, tree);
    adopt(&fleet, &["acl", "/srv/site"]);
    let listing = "getfacl -p /srv/site /srv/site/{a,'{{ c }}'}";
    assert_eq!(fleet.on(2, listing), fleet.on(1, listing));
    fleet
        .push(&["import", "-i", "hosts.ini", "h1", "acl", "/srv/none"])
        .exits(2)
        .says("/srv/none")
        .never_says("hosts:");
    fleet.push(&["import", "-i", "hosts.ini", "h3", "firewall"]).exits(1).says("no host `h3`");
}

#[test]
fn a_certificate_is_adopted_and_its_key_stays_out() {
    let fleet = Fleet::up(2);
    let issue =
        "mkdir /srv/pki; cd /srv/pki; new='openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-384'
        $new -keyout own.key -out own.crt -days 90 -subj '/O=Example, Inc/CN=www' -addext nsComment=hello \
          -addext subjectAltName=DNS:www.example.com,IP:192.0.2.7 -addext keyUsage=digitalSignature,keyCertSign
        $new -keyout plain.key -out plain.crt -subj /CN=plain
        $new -keyout leaf.key -out leaf.crt -subj /CN=leaf -CA own.crt -CAkey own.key; cat own.{crt,key} >both.pem";
    fleet.on(1, issue);
    assert!(adopt(&fleet, &["certificate", "/srv/pki/own.crt"]).contains("days_valid: 90"));
    let claims = "openssl x509 -in /srv/pki/own.crt -noout -subject -ext subjectAltName,nsComment | sort";
    assert_eq!(fleet.on(2, claims), fleet.on(1, claims));
    assert!(adopt(&fleet, &["certificate", "/srv/pki/plain.crt"]).contains("names no key usage"));
    adopt(&fleet, &["certificate", "/srv/pki/leaf.crt"]);
    assert_eq!(fleet.on(2, "cat /srv/pki/leaf.crt"), fleet.on(1, "cat /srv/pki/leaf.crt"));
    fleet
        .push(&["import", "-i", "hosts.ini", "-b", "h1", "certificate", "/srv/pki/both.pem"])
        .exits(2)
        .never_says("BEGIN");
}

#[test]
fn ldap_entries_are_adopted_without_passwords() {
    let fleet = Fleet::up(2);
    let database = "start_slapd; ldapmodify -QY EXTERNAL -H ldapi:/// <<END
dn: olcDatabase={1}mdb,cn=config
replace: olcSuffix
olcSuffix: o=test
-
replace: olcRootDN
olcRootDN: cn=admin,o=test
-
replace: olcRootPW
olcRootPW: open-sesame
END
";
    let login = "-x -D cn=admin,o=test -w open-sesame -H ldapi:///";
    let entries = "dn: o=test\nobjectClass: organization\no: test\n
dn: cn=jane,o=test\nobjectClass: inetOrgPerson\ncn: jane\nsn: 007\ndescription: {{ 6 * 7 }}\ndescription: yes
jpegPhoto:: /9j/AAE=\nuserPassword: janes-own";
    fleet.on(1, &format!("{database}ldapadd {login} <<'END'\n{entries}\nEND"));
    fleet.on(2, database);
    fleet.write("password", "open-sesame\n");
    let playbook =
        adopt(&fleet, &["ldap", "o=test", "--bind-dn", "cn=admin,o=test", "--bind-password-file", "password"]);
    assert!(playbook.contains("secret values: userPassword") && !playbook.contains("janes-own"), "{playbook}");
    let listing = format!("ldapsearch {login} -LLL -b o=test | grep -v userPassword | sort");
    assert_eq!(fleet.on(2, &listing), fleet.on(1, &listing));
}

#[test]
fn ldap_entries_and_settings_are_read_as_root_without_a_password() {
    let fleet = slapd(&[]);
    load(&fleet, "dn: cn=a,dc=nodomain\nobjectClass: person\nsn: a\nuserPassword: its-own");
    let import =
        |flags: &[&str], base| fleet.push(&[&["import", "-i", "hosts.ini"], flags, &["h1", "ldap", base]].concat());
    import(&[], "cn=config").exits(2).says("may not be read");
    import(&["-b"], "cn=config").exits(0).says("olcSuffix").says("secret values: olcRootPW").never_says("{SSHA}");
    fleet.write("play.yaml", import(&["-b"], "dc=nodomain").exits(0).never_says("bind_").never_says("its-own").stdout);
    load(&fleet, "dn: cn=a,dc=nodomain\nchangetype: delete");
    assert_eq!([(); 2].map(|()| fleet.play(&[]).exits(0).count("h1", "changed")), [1, 0]);
    fleet.on(1, "slapcat | grep -x 'sn: a'");
}

#[test]
fn certs_lists_the_certificates_of_ansible_modules_too() {
    let fleet = Fleet::up(1);
    fleet.write_tasks(
        "- openssl_privatekey: {path: /srv/a.key, type: Ed25519}
- openssl_csr: {path: /srv/a.csr, privatekey_path: /srv/a.key, common_name: a}
- x509_certificate: {path: /srv/a.crt, provider: selfsigned, csr_path: /srv/a.csr, privatekey_path: /srv/a.key, selfsigned_not_after: +10d12h}",
    );
    let certs = |days| fleet.push(&["certs", "-i", "hosts.ini", "play.yaml", "--min-days", days]);
    certs("10").exits(3).says("/srv/a.crt").says("1 missing");
    fleet.on(1, "[ ! -e /srv/a.key ]");
    fleet.play(&[]).exits(0);
    certs("10").exits(0).says("CN=a");
    certs("11").exits(3).says("due");
    fleet.on(1, "rm /srv/a.key /srv/a.csr");
    certs("10").exits(0).says("CN=a");
}

#[test]
fn certs_lists_what_is_there_now_with_the_soonest_first() {
    let project = Project::of_tasks(
        "\
- certificate: {path: '{{ item }}.crt', private_key: k.key, common_name: '{{ cn | default(\"www\") }}', days_valid: '{{ item }}'}
  loop: [90, 10]",
    );
    project.push(&["certs", "play.yaml"]).exits(3).says("2 certificates; 2 missing");
    project.push(&["play.yaml"]).exits(0);
    // In the second of its issue, a certificate still has all its days.
    std::thread::sleep(std::time::Duration::from_secs(1));
    project.push(&["certs", "play.yaml", "--min-days", "9"]).exits(0);
    let run = project.push(&["certs", "play.yaml", "--min-days", "30", "--output", "json", "-e", "cn=other"]).exits(3);
    let rows = run.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let rows: Vec<_> = rows.map(|row| format!("{} {} {}", row["days_left"], row["status"], row["subject"])).collect();
    assert_eq!(rows, [r#"9 "due" "CN=www""#, r#"89 "ok" "CN=www""#]);
}
