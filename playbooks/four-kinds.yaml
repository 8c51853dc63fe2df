# A firewall, an ACL, a certificate and an LDAP setting on every host of `fleet`. The first host is also the CA.
# The hosts need iptables, setfacl, openssl and a running slapd.
- name: Four kinds
  hosts: fleet
  become: true
  gather_facts: false
  vars:
    site_name: "{{ inventory_hostname }}.example.test"
    ca_host: "{{ groups.fleet[0] }}"
  tasks:
    - name: Open the ports
      iptables: {chain: INPUT, protocol: tcp, source: 0.0.0.0/0, destination_port: "{{ item }}", ctstate: [NEW], jump: ACCEPT}
      loop: [22, 443, 7937-9936]

    - name: Make the folders
      file: {path: "{{ item }}", state: directory, mode: "0750"}
      loop: [/srv/site, /srv/tls]

    - name: Render the front page
      template: {src: index.html.j2, dest: /srv/site/index.html}

    - name: Let the web server read the site
      acl: {path: /srv/site, etype: user, entity: www-data, permissions: rX, recursive: true, state: present}

    - name: Make the CA
      command: >-
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650
        -subj "/CN=Example CA" -keyout /srv/tls/ca.key -out /srv/tls/ca.crt
      args: {creates: /srv/tls/ca.crt}
      when: inventory_hostname == ca_host

    - name: Issue the site's certificate
      certificate:
        path: /srv/tls/site.crt
        private_key: /srv/tls/site.key
        common_name: "{{ site_name }}"
        subject_alt_names: ["{{ site_name }}"]
        days_valid: 90
        ca: {host: "{{ ca_host }}", cert: /srv/tls/ca.crt, key: /srv/tls/ca.key}

    - name: Name the directory
      ldap:
        entries:
          - dn: olcDatabase={1}mdb,cn=config
            replace: {olcSuffix: "dc=example,dc=test", olcRootDN: "cn=admin,dc=example,dc=test"}
