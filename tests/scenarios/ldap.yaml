# The `ldap` module. docs/ldap.md says what each directive means.
# made before its children and removed after them. A record in `ldif` is a `replace` of the attributes it lists.

- name: ldap-suffix-and-rootdn-settle
  why: 'The founding report: these two values were written again on every run although they were right.'
  suites: [bookworm, trixie]
  setup: |
    start_slapd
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

- name: ldap-default-and-delete-others
  why: '`default` fills gaps only. `delete_others` takes every attribute that no directive names; an empty list names one without making it.'
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break

    dn: uid=jane,dc=nodomain
    objectClass: inetOrgPerson
    uid: jane
    cn: Jane Doe
    sn: Doe
    userPassword: chosen
    mail: jane@example.com
    title: Stray
    description: Stray
    description;lang-de: Rest
    E
  tasks: |
    - ldap:
        entries:
          - dn: uid=jane,dc=nodomain
            delete_others: true
            default: {userPassword: initial, roomNumber: 0, mail: [], mobile: []}
            replace: {objectClass: inetOrgPerson, uid: jane, cn: Jane Doe, sn: Doe}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'uid=jane,dc=nodomain' '*' | sed '1d;/^$/d' | sort) - <<'E'
    cn: Jane Doe
    mail: jane@example.com
    objectClass: inetOrgPerson
    roomNumber: 0
    sn: Doe
    uid: jane
    userPassword:: Y2hvc2Vu
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: uid=jane,dc=nodomain
    changetype: modify
    delete: roomNumber
    -
    add: title
    title: Back
    E

- name: ldap-add-and-delete-by-matching-rule
  why: '`add` and `delete` find values as the server would, never respell one, and leave the others.'
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break

    dn: uid=jane,dc=nodomain
    objectClass: inetOrgPerson
    uid: jane
    cn: Jane Doe
    sn: Doe
    mail: Jane@Example.com
    title: Intern
    title: Clerk
    mobile: +1 555-0100
    mobile: +1 555-0199

    dn: cn=staff,dc=nodomain
    objectClass: groupOfNames
    cn: staff
    member: uid=jane,dc=nodomain
    member: uid=gone,dc=nodomain
    E
  tasks: |
    - ldap:
        entries:
          - dn: uid=jane,dc=nodomain
            add: {mail: [jane@example.com, jd@example.com]}
            delete: {title: [], mobile: "+15550100", description: never set, pager: []}
          - dn: cn=staff,dc=nodomain
            add: {member: ["UID=Jane, DC=nodomain", "uid=omar,dc=nodomain"]}
            delete: {member: ["UID=Gone, DC=nodomain"]}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'uid=jane,dc=nodomain' mail title mobile | sed '1d;/^$/d' | sort) - <<'E'
    mail: Jane@Example.com
    mail: jd@example.com
    mobile: +1 555-0199
    E
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'cn=staff,dc=nodomain' member | sed '1d;/^$/d' | sort) - <<'E'
    member: uid=jane,dc=nodomain
    member: uid=omar,dc=nodomain
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: cn=staff,dc=nodomain
    changetype: modify
    add: member
    member: uid=GONE,dc=nodomain
    E

- name: ldap-replace-fixes-capitals
  why: '`replace` makes text exactly as written, even where the matching rule sees no difference. The entry that is right gets no write.'
  suites: [bookworm, trixie]
  setup: |
    start_slapd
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

- name: ldap-any-order-of-parents-and-children
  why: Parents are made first and removed last, however they are listed or spelled.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break

    dn: ou=old,dc=nodomain
    objectClass: organizationalUnit

    dn: ou=team,ou=old,dc=nodomain
    objectClass: organizationalUnit
    E
  tasks: |
    - ldap:
        entries:
          - dn: uid=omar,ou=eng,ou=people,dc=nodomain
            replace: {objectClass: inetOrgPerson, cn: Omar Ray, sn: Ray}
          - {dn: "ou=old,dc=nodomain", state: absent}
          - dn: OU=eng, OU=people, DC=nodomain
            replace: {objectClass: organizationalUnit}
          - {dn: "ou=team,ou=old,dc=nodomain", state: absent}
          - {dn: "ou=never,ou=there,dc=nodomain", state: absent}
          - dn: ou=people,dc=nodomain
            add: {objectClass: organizationalUnit}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s sub -b 'dc=nodomain' 1.1 | grep . | sort) - <<'E'
    dn: dc=nodomain
    dn: ou=eng,ou=people,dc=nodomain
    dn: ou=people,dc=nodomain
    dn: uid=omar,ou=eng,ou=people,dc=nodomain
    E
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'uid=omar,ou=eng,ou=people,dc=nodomain' uid cn | sed '1d;/^$/d' | sort) - <<'E'
    cn: Omar Ray
    uid: omar
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: uid=omar,ou=eng,ou=people,dc=nodomain
    changetype: delete

    dn: ou=eng,ou=people,dc=nodomain
    changetype: delete

    dn: ou=old,dc=nodomain
    objectClass: organizationalUnit
    E

- name: ldap-other-spellings-send-nothing
  why: Aliases, OIDs, capitals in names, DN spelling, value order and a bare number all describe what is there already.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break

    dn: uid=jane,dc=nodomain
    objectClass: inetOrgPerson
    uid: jane
    cn: Jane Doe
    sn: Doe
    objectClass: posixAccount
    uidNumber: 1000
    gidNumber: 1000
    homeDirectory: /home/jane
    mail: a@example.com
    mail: b@example.com
    manager: cn=Ray\, Omar,dc=nodomain
    E
    ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b uid=jane,dc=nodomain entryCSN >/root/csn
  tasks: |
    - ldap:
        entries:
          - dn: UserID=JANE, DC=NoDomain
            delete_others: true
            replace:
              objectclass: [POSIXACCOUNT, 2.16.840.1.113730.3.2.2]
              userid: jane
              commonName: Jane Doe
              "2.5.4.4": Doe
              UIDNUMBER: 1000
              gidNumber: ["1000"]
              homedirectory: /home/jane
              rfc822Mailbox: [b@example.com, a@example.com]
              manager: CN=ray\, omar, DC=nodomain
  first: ok
  check: |
    ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b uid=jane,dc=nodomain entryCSN | diff /root/csn -

- name: ldap-ordered-values-follow-the-list
  why: For an X-ORDERED attribute the list order is the wanted order, with no {n} typed. The text is stored as sent.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
  tasks: |
    - ldap:
        entries:
          - dn: olcDatabase=mdb,cn=config
            replace:
              olcAccess:
                - to attrs=userPassword  by self write  by anonymous auth  by * none
                - to dn.subtree="OU=hr, DC=nodomain" by users read by * none
                - to * by * read
          - dn: cn=config
            replace: {olcLogLevel: 256}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'olcDatabase={1}mdb,cn=config' olcAccess | sed '1d;/^$/d' | sort) - <<'E'
    olcAccess: {0}to attrs=userPassword  by self write  by anonymous auth  by * none
    olcAccess: {1}to dn.subtree="OU=hr, DC=nodomain" by users read by * none
    olcAccess: {2}to * by * read
    E
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'cn=config' olcLogLevel | sed '1d;/^$/d' | sort) - <<'E'
    olcLogLevel: 256
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    replace: olcAccess
    olcAccess: to attrs=userPassword  by self write  by anonymous auth  by * none
    olcAccess: to * by * read
    olcAccess: to dn.subtree="OU=hr, DC=nodomain" by users read by * none
    E

- name: ldap-root-identity-on-a-bare-host
  why: No Python, no forwarding in sshd, and only root may touch cn=config. YAML booleans become TRUE and FALSE.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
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
  suites: [bookworm, trixie]
  setup: |
    start_slapd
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

- name: ldap-ldif-folded-and-base64
  why: 'LDIF text is wanted state: each attribute it lists is replaced, the others stay.'
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break

    dn: ou=people,dc=nodomain
    objectClass: organizationalUnit
    description: Old
    l: Oslo
    E
  tasks: |
    - ldap:
        ldif: |
          version: 1

          # A comment may be folded
           like any other line.
          dn: uid=zoe,ou=people,
           dc=nodomain
          objectClass: inetOrgPerson
          cn:: Wm/DqyBN
           w7xsbGVy
          sn:Mueller
          description: one wo
           rd, then
            a space: and a colon

          dn: ou=people,dc=nodomain
          objectClass: organizationalUnit
          description: Everyone
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'uid=zoe,ou=people,dc=nodomain' uid cn sn description | sed '1d;/^$/d' | sort) - <<'E'
    cn:: Wm/DqyBNw7xsbGVy
    description: one word, then a space: and a colon
    sn: Mueller
    uid: zoe
    E
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'ou=people,dc=nodomain' description l | sed '1d;/^$/d' | sort) - <<'E'
    description: Everyone
    l: Oslo
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: uid=zoe,ou=people,dc=nodomain
    changetype: modify
    replace: cn
    cn: Zoe Mueller
    E

- name: ldap-new-suffix-schema-overlay-and-data
  why: One task loads a module and a schema, adds an overlay and a database, and fills it, all by bare names.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    install -d -o openldap /var/tmp/lab
  tasks: |
    - ldap:
        entries:
          - {dn: "cn=module,cn=config", replace: {olcModuleLoad: [memberof.la, refint, back_mdb]}}
          - dn: cn=lab,cn=schema,cn=config
            replace:
              objectClass: olcSchemaConfig
              cn: lab
              olcAttributeTypes:
                - ( 1.3.6.1.4.1.99999.1 NAME ( 'mentor' 'coach' ) SUP distinguishedName )
                - ( 1.3.6.1.4.1.99999.2 NAME 'buddy' SUP mentor )
                - ( 1.3.6.1.4.1.99999.3 NAME 'pal' SUP buddy )
              olcObjectClasses: ( 1.3.6.1.4.1.99999.4 NAME 'pupil' AUXILIARY MAY mentor )
          - dn: olcOverlay=memberof,olcDatabase={2}mdb,cn=config
            replace: {objectClass: [olcOverlayConfig, olcMemberOfConfig], olcOverlay: memberof, olcMemberOfRefInt: yes}
          - dn: olcDatabase={2}mdb,cn=config
            replace:
              objectClass: [olcDatabaseConfig, olcMdbConfig]
              olcSuffix: o=lab
              olcDbDirectory: /var/tmp/lab
              olcRootDN: gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth
              olcAccess: [to attrs=cn by * read, to attrs=sn by * read, to attrs=l by * read, to * by * none]
          - {dn: o=lab, replace: {objectClass: organization}}
          - {dn: "cn=a,o=lab", replace: {objectClass: [device, pupil], coach: "CN=b, O=lab"}}
          - {dn: "cn=g,o=lab", replace: {objectClass: groupOfNames, member: "cn=a,o=lab"}}
  check: |
    search() { ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -b "$@"; }
    test "$(search cn=a,o=lab mentor memberOf | grep -cE '^mentor: cn=b,o=lab|^memberOf: cn=g')" = 2
    test "$(search cn=config 1.1 | grep -cE 'memberof|\}lab|module')" = 3
    test "$(search 'olcDatabase={2}mdb,cn=config' olcAccess | grep -o '{.}to [^ ]*' | xargs)" = '{0}to attrs=cn {1}to attrs=sn {2}to attrs=l {3}to *'
  drift: ldapdelete -QY EXTERNAL -H ldapi:/// 'olcOverlay={0}memberof,olcDatabase={2}mdb,cn=config' cn=g,o=lab

- name: ldap-bind-with-a-password-just-set
  why: The second task can bind only once the first has been written.
  setup: start_slapd
  tasks: |
    - ldap: {entries: [{dn: "olcDatabase=mdb,cn=config", replace: {olcRootPW: admin-pw}}]}
    - ldap:
        bind_dn: cn=admin,dc=nodomain
        bind_pw: admin-pw
        entries:
          - dn: cn=photo,dc=nodomain
            replace: {objectClass: inetOrgPerson, sn: x, jpegPhoto: [{base64: /9j/AA==}, {base64: /9j/AQ==}]}
          - {dn: "cn=photo,dc=nodomain", delete: {jpegPhoto: {base64: /9j/AA==}}, add: {jpegPhoto: {base64: /9j/Ag==}}}
  check: |
    test "$(slapcat | sed -n 's/^jpegPhoto:: //p' | sort | xargs)" = '/9j/AQ== /9j/Ag=='
  drift: |
    printf 'dn: cn=photo,dc=nodomain\nchangetype: modify\nreplace: jpegPhoto\njpegPhoto:: /9j/AA==\njpegPhoto:: /9j/AQ==\n' |
      ldapmodify -xH ldapi:/// -D cn=admin,dc=nodomain -w admin-pw

- name: ldap-missing-attribute-is-foreseen
  why: Check mode knows the schema, and the real run gives the server's own words.
  setup: |
    start_slapd
    printf 'dn: olcDatabase={1}mdb,cn=config\nchangetype: modify\nreplace: olcAccess\nolcAccess: to * by * manage\n' | ldapmodify -QY EXTERNAL -H ldapi:///
  tasks: |
    - ldap: {entries: [{dn: "cn=a,dc=nodomain", replace: {objectClass: person}}]}
  first: failed
  predictable: true
  says: cn=a,dc=nodomain.*requires (the )?attribute 'sn'
  check: |
    test "$(slapcat | grep -c ^dn:)" = 1

- name: a-result-that-is-not-utf-8-fails-only-its-task
  setup: |
    printf '\x30\x0d\x02\x01\x01\x61\x08\x0a\x01\x31\x04\x00\x04\x01\xff' >/srv/reply
    setsid -f socat TCP-LISTEN:389,bind=127.0.0.1,fork,reuseaddr SYSTEM:'head -c1 >/dev/null; cat /srv/reply; sleep 2' >/dev/null 2>&1
    until nc -z 127.0.0.1 389; do sleep 0.05; done
  tasks: |
    - ldap_entry: {server_uri: "ldap://127.0.0.1", bind_dn: cn=a, bind_pw: word, dn: cn=b, objectClass: person}
  first: failed
  says: the LDAP server sent a malformed result
