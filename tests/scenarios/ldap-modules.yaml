# The community.general LDAP modules against OpenLDAP.
# Root may write cn=config as installed; a setup that adds the peercred rule lets it write dc=nodomain too.

- name: ldap-entry-creates-and-never-edits
  why: Missing entries are made, with numbers and lists as values; an entry that exists keeps what it has.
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
    E
  tasks: |
    - community.general.ldap_entry:
        dn: uid=jane,dc=nodomain
        objectClass: inetOrgPerson
        attributes: {cn: Someone Else, sn: Else}
    - community.general.ldap_entry:
        dn: cn=dev,dc=nodomain
        objectClass: [top, posixGroup]
        attributes: {gidNumber: 5000, memberUid: [jane, omar]}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'uid=jane,dc=nodomain' cn sn | sed '1d;/^$/d' | sort) - <<'E'
    cn: Jane Doe
    sn: Doe
    E
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'cn=dev,dc=nodomain' cn gidNumber memberUid | sed '1d;/^$/d' | sort) - <<'E'
    cn: dev
    gidNumber: 5000
    memberUid: jane
    memberUid: omar
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: cn=dev,dc=nodomain
    changetype: delete
    E

- name: ldap-attrs-suffix-and-rootdn
  why: Two single-valued settings of a database, over ldapi:/// as root through sudo.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
  tasks: |
    - community.general.ldap_attrs:
        dn: olcDatabase={1}mdb,cn=config
        state: exact
        attributes:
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

- name: ldap-attrs-ordered-access-rules
  why: With `ordered`, the list order is the rule order, and swapping two rules counts as damage.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
  tasks: |
    - community.general.ldap_attrs:
        dn: olcDatabase={1}mdb,cn=config
        state: exact
        ordered: true
        attributes:
          olcAccess:
            - >-
              to attrs=userPassword by self write
              by anonymous auth by * none
            - to dn.subtree="ou=hr,dc=nodomain" by users read by * none
            - to * by * read
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'olcDatabase={1}mdb,cn=config' olcAccess | sed '1d;/^$/d' | sort) - <<'E'
    olcAccess: {0}to attrs=userPassword by self write by anonymous auth by * none
    olcAccess: {1}to dn.subtree="ou=hr,dc=nodomain" by users read by * none
    olcAccess: {2}to * by * read
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    replace: olcAccess
    olcAccess: to attrs=userPassword by self write by anonymous auth by * none
    olcAccess: to * by * read
    olcAccess: to dn.subtree="ou=hr,dc=nodomain" by users read by * none
    E

- name: ldap-attrs-exact-without-numbers
  why: The server puts {n} before each rule it stores. That is no difference from the rules as given.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
  tasks: |
    - community.general.ldap_attrs:
        dn: olcDatabase={1}mdb,cn=config
        state: exact
        attributes:
          olcAccess:
            - to attrs=userPassword by self write by anonymous auth by * none
            - to * by * read
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'olcDatabase={1}mdb,cn=config' olcAccess | sed '1d;/^$/d' | sort) - <<'E'
    olcAccess: {0}to attrs=userPassword by self write by anonymous auth by * none
    olcAccess: {1}to * by * read
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by * write
    E

- name: ldap-attrs-exact-dn-spelling
  why: The server respells DN values as it stores them, so equal bytes are never reached.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break

    dn: cn=staff,dc=nodomain
    objectClass: groupOfNames
    cn: staff
    member: uid=gone,dc=nodomain
    E
  tasks: |
    - community.general.ldap_attrs:
        dn: cn=staff,dc=nodomain
        state: exact
        attributes:
          member:
            - UID=jane, DC=nodomain
            - cn=Ray\, Omar,dc=nodomain
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'cn=staff,dc=nodomain' member | sed '1d;/^$/d' | sort) - <<'E'
    member: cn=Ray\2C Omar,dc=nodomain
    member: uid=jane,dc=nodomain
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: cn=staff,dc=nodomain
    changetype: modify
    add: member
    member: uid=gone,dc=nodomain
    E

- name: ldap-attrs-present-and-absent-by-matching-rule
  why: A value counts as there when the matching rule says so; values not named stay.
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
    telephoneNumber: +1 555-0100
    telephoneNumber: +1 555-0199
    E
  tasks: |
    - community.general.ldap_attrs:
        dn: uid=jane,dc=nodomain
        attributes:
          mail: [jane@example.com, jd@example.com]
          description: Lead (ops) *
    - community.general.ldap_attrs:
        dn: uid=jane,dc=nodomain
        state: absent
        attributes: {telephoneNumber: "+15550100", title: never set}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'uid=jane,dc=nodomain' mail description telephoneNumber | sed '1d;/^$/d' | sort) - <<'E'
    description: Lead (ops) *
    mail: Jane@Example.com
    mail: jd@example.com
    telephoneNumber: +1 555-0199
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: uid=jane,dc=nodomain
    changetype: modify
    add: telephoneNumber
    telephoneNumber: +1 555 0100
    E

- name: ldap-overlay-by-bare-name
  why: The server numbers the module and the overlay entry. It accepts the same overlay twice, so the tool must find the first.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
  tasks: |
    - community.general.ldap_attrs:
        dn: cn=module{0},cn=config
        attributes: {olcModuleLoad: memberof}
    - community.general.ldap_entry:
        dn: olcOverlay=memberof,olcDatabase={1}mdb,cn=config
        objectClass: [olcOverlayConfig, olcMemberOfConfig]
        attributes: {olcMemberOfRefInt: "TRUE"}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'cn=module{0},cn=config' olcModuleLoad | sed '1d;/^$/d' | sort) - <<'E'
    olcModuleLoad: {0}back_mdb
    olcModuleLoad: {1}memberof
    E
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s one -b 'olcDatabase={1}mdb,cn=config' 1.1 | grep . | sort) - <<'E'
    dn: olcOverlay={0}memberof,olcDatabase={1}mdb,cn=config
    E
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'olcOverlay={0}memberof,olcDatabase={1}mdb,cn=config' olcMemberOfRefInt | sed '1d;/^$/d' | sort) - <<'E'
    olcMemberOfRefInt: TRUE
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcOverlay={0}memberof,olcDatabase={1}mdb,cn=config
    changetype: delete
    E

- name: ldap-entry-then-attrs
  why: The usual pair of tasks. In check mode the second meets an entry that the first has not really made.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break
    E
  tasks: |
    - community.general.ldap_entry:
        dn: ou=people,dc=nodomain
        objectClass: organizationalUnit
    - community.general.ldap_attrs:
        dn: ou=people,dc=nodomain
        state: exact
        attributes: {description: Everyone}
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s base -b 'ou=people,dc=nodomain' ou description | sed '1d;/^$/d' | sort) - <<'E'
    description: Everyone
    ou: people
    E
  drift: |
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: ou=people,dc=nodomain
    changetype: modify
    replace: description
    description: Nobody
    E

- name: ldap-entry-absent-spares-a-namesake
  why: No entry has this DN. A sibling that merely holds the same cn is somebody else and must stay.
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
    E
  tasks: |
    - community.general.ldap_entry:
        dn: cn=Jane Doe,dc=nodomain
        state: absent
  first: ok
  check: |
    diff <(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -s sub -b 'dc=nodomain' 1.1 | grep . | sort) - <<'E'
    dn: dc=nodomain
    dn: uid=jane,dc=nodomain
    E

- name: ldap-passwd-sets-once
  why: Each write salts anew, so only a password that does not work may be written. Simple bind to the loopback of the host.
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

    dn: uid=jane,dc=nodomain
    objectClass: inetOrgPerson
    uid: jane
    cn: Jane Doe
    sn: Doe
    userPassword: old
    E
  tasks: |
    - community.general.ldap_passwd:
        server_uri: ldap://127.0.0.1/
        bind_dn: cn=admin,dc=nodomain
        bind_pw: admin-pw
        dn: uid=jane,dc=nodomain
        passwd: grüne Tür 7
  check: |
    ldapwhoami -x -H ldapi:/// -D uid=jane,dc=nodomain -w 'grüne Tür 7'
    ldapsearch -QLLLY EXTERNAL -H ldapi:/// -o ldif-wrap=no -b uid=jane,dc=nodomain userPassword | sed -n 's/^userPassword:: //p' | base64 -d | grep -q '^{SSHA}'
  drift: |
    ldappasswd -QY EXTERNAL -H ldapi:/// -s other uid=jane,dc=nodomain

- name: ldap-search-pages-and-binary
  why: Paging gets past a size limit; one value comes back as a string, several as a list, bytes as base64.
  suites: [bookworm, trixie]
  setup: |
    start_slapd
    ldapmodify -a -QY EXTERNAL -H ldapi:/// <<'E'
    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    add: olcAccess
    olcAccess: {0}to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break

    dn: olcDatabase={1}mdb,cn=config
    changetype: modify
    replace: olcSizeLimit
    olcSizeLimit: size.soft=20 size.hard=20 size.prtotal=unlimited

    dn: uid=jane,dc=nodomain
    objectClass: inetOrgPerson
    uid: jane
    cn: Jane Doe
    sn: Doe
    mail: a@example.com
    mail: b@example.com
    jpegPhoto:: /9j/4AAQgP8=
    E
    for i in $(seq 45); do printf 'dn: cn=d%s,dc=nodomain\nobjectClass: device\n\n' "$i"; done | ldapadd -QY EXTERNAL -H ldapi:///
  tasks: |
    - community.general.ldap_search:
        dn: dc=nodomain
        scope: onelevel
        filter: (objectClass=device)
        page_size: 10
      register: devices
    - community.general.ldap_search:
        dn: uid=jane,dc=nodomain
        attrs: [sn, mail, jpegPhoto]
        base64_attributes: [jpegPhoto]
      register: jane
    - copy:
        dest: /srv/found
        content: "{{ devices.results | length }} {{ jane.results[0].dn }} {{ jane.results[0].sn }} {{ jane.results[0].mail | length }} {{ jane.results[0].jpegPhoto }}"
  check: |
    test "$(cat /srv/found)" = '45 uid=jane,dc=nodomain Doe 2 /9j/4AAQgP8='
