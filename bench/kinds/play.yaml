# Firewall rules, recursive ACLs, certificates and LDAP entries, in Ansible's own modules: 49 tasks and items.
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - iptables: {chain: INPUT, protocol: tcp, destination_port: "{{ item }}", jump: ACCEPT}
      loop: "{{ range(8000, 8020) | list }}"

    - ansible.posix.acl: {path: "/srv/site{{ item }}", etype: user, entity: www-data, permissions: rx, recursive: true, state: present}
      loop: "{{ range(10) | list }}"

    - community.crypto.openssl_privatekey: {path: "/srv/tls/{{ item }}.key", type: ECC, curve: secp256r1}
      loop: &sites [www, mail, api]

    - community.crypto.openssl_csr:
        path: /srv/tls/{{ item }}.csr
        privatekey_path: /srv/tls/{{ item }}.key
        common_name: "{{ item }}.example.test"
      loop: *sites

    - community.crypto.x509_certificate:
        path: /srv/tls/{{ item }}.crt
        csr_path: /srv/tls/{{ item }}.csr
        provider: ownca
        ownca_path: /srv/tls/ca.crt
        ownca_privatekey_path: /srv/tls/ca.key
      loop: *sites

    - community.general.ldap_entry:
        dn: uid=user{{ item }},dc=nodomain
        objectClass: inetOrgPerson
        attributes: {cn: "User {{ item }}", sn: Number}
      loop: "{{ range(10) | list }}"
