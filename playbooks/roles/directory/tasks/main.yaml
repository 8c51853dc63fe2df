- name: Name the directory
  debconf: {name: slapd, question: slapd/domain, vtype: string, value: "{{ domain }}"}

- name: Install slapd
  apt: {name: slapd, install_recommends: false}

- name: Issue the directory's certificate
  certificate:
    path: /etc/ldap/server.crt
    private_key: /etc/ldap/server.key
    key_owner: openldap
    common_name: "{{ site_name }}"
    subject_alt_names: ["{{ site_name }}", "{{ ansible_host }}"]
    days_valid: 90
    ca: "{{ authority }}"
  notify: Restart slapd

- name: Run slapd
  service: {name: slapd, state: started, enabled: true}

- name: Offer TLS, and let root manage the entries
  ldap:
    entries:
      - dn: cn=config
        replace: {olcTLSCertificateFile: /etc/ldap/server.crt, olcTLSCertificateKeyFile: /etc/ldap/server.key}
      - dn: olcDatabase=mdb,cn=config
        replace:
          olcAccess:
            - to * by dn.exact=gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth manage by * break
            - to attrs=userPassword by self write by anonymous auth by * none
            - to * by users read by * none
      - dn: ou=people,{{ directory_suffix }}
        replace: {objectClass: organizationalUnit}

- name: Enter the people
  ldap:
    entries:
      - dn: uid={{ item.uid }},ou=people,{{ directory_suffix }}
        default: {userPassword: "{CRYPT}{{ first_password | password_hash('sha512') }}"}
        replace: {objectClass: inetOrgPerson, cn: "{{ item.given }} {{ item.family }}", sn: "{{ item.family }}"}
  loop: "{{ directory_people }}"
  loop_control: {label: "{{ item.uid }}"}
