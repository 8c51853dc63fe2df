- name: ldap-suffix-and-rootdn-settle
  why: 'The founding report: these two values were written again on every run although they were right.'
  setup: |
    start_slapd
    until ldapwhoami -QY EXTERNAL -H ldapi:///; do sleep 0.1; done
  tasks: |
    - ldap:
        server_uri: ldapi:///
        entries:
          - dn: olcDatabase={1}mdb,cn=config
            replace:
              olcSuffix: dc=example,dc=com
              olcRootDN: cn=admin,dc=example,dc=com
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'olcDatabase={1}mdb,cn=config' olcSuffix olcRootDN | sed '1d;/^$/d' | sort) - <<'E'
    olcRootDN: cn=admin,dc=example,dc=com
    olcSuffix: dc=example,dc=com
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    replace: olcRootDN
    olcRootDN: cn=boss,dc=example,dc=com
    E

- name: ldap-replace-fixes-capitals
  why: '`replace` makes text exactly as written, even where the matching rule sees no difference. The entry that is right gets no write.'
  setup: |
    start_slapd
    until ldapwhoami -QY EXTERNAL -H ldapi:///; do sleep 0.1; done
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break

    dn: uid=jane,dc=nodomain
    objectClass: inetOrgPerson
    uid: jane
    cn: jane doe
    sn: Doe
    displayName: Jane   Doe
    title: Intern
    l: Oslo
    mail: jane@example.com

    dn: cn=staff,dc=nodomain
    objectClass: groupOfNames
    cn: staff
    member: uid=jane,dc=nodomain
    E
    ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b cn=staff,dc=nodomain entryCSN >/root/csn
  tasks: |
    - ldap:
        entries:
          - dn: uid=jane,dc=nodomain
            replace: {cn: Jane Doe, displayName: Jane Doe, title: [], l: null}
          - dn: cn=staff,dc=nodomain
            replace: {member: "uid=jane,dc=nodomain"}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'uid=jane,dc=nodomain' cn displayName title l mail | sed '1d;/^$/d' | sort) - <<'E'
    cn: Jane Doe
    displayName: Jane Doe
    mail: jane@example.com
    E
    ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b cn=staff,dc=nodomain entryCSN | diff /root/csn -
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: uid=jane,dc=nodomain
    changetype: modify
    replace: cn
    cn: JANE DOE
    E

- name: ldap-root-identity-on-a-bare-host
  why: No Python, no forwarding in sshd, and only root may touch cn=config. YAML booleans become TRUE and FALSE.
  setup: |
    start_slapd
    until ldapwhoami -QY EXTERNAL -H ldapi:///; do sleep 0.1; done
    rm -f /usr/bin/python3*
    echo 'DisableForwarding yes' >/etc/ssh/sshd_config.d/closed.conf
    kill -HUP "$(cat /run/sshd.pid)"
    sleep 1
  tasks: |
    - ldap:
        entries:
          - dn: olcDatabase={1}mdb,cn=config
            replace: {olcReadOnly: false, olcLastMod: true, olcDbMaxSize: 4294967296}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'olcDatabase={1}mdb,cn=config' olcReadOnly olcLastMod olcDbMaxSize | sed '1d;/^$/d' | sort) - <<'E'
    olcDbMaxSize: 4294967296
    olcLastMod: TRUE
    olcReadOnly: FALSE
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    replace: olcReadOnly
    olcReadOnly: TRUE
    E

- name: ldap-wrong-password
  why: A refused bind fails the task with the reason. There is no falling back to root, who could have written this.
  setup: |
    start_slapd
    until ldapwhoami -QY EXTERNAL -H ldapi:///; do sleep 0.1; done
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    replace: olcRootPW
    olcRootPW: admin-pw

    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break
    E
  tasks: |
    - ldap:
        bind_dn: cn=admin,dc=nodomain
        bind_pw: not-the-one
        entries:
          - dn: ou=people,dc=nodomain
            replace: {objectClass: organizationalUnit}
  first: failed
  says: invalid.?credentials
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s sub -b 'dc=nodomain' 1.1 | grep . | sort) - <<'E'
    dn: dc=nodomain
    E
