# A directory and a CA on the host of `directory`, and a TLS site on those of `web`, each behind a firewall.
# vagrant/up starts such hosts. `first_password` is what each person's password starts as.
- name: Site
  hosts: directory:web
  become: true
  gather_facts: false
  vars:
    domain: example.test
    site_name: "{{ inventory_hostname }}.{{ domain }}"
    authority:
      host: "{{ groups.directory[0] }}"
      cert: /etc/ssl/authority.crt
      key: /etc/ssl/private/authority.key
  pre_tasks:
    - name: Refresh the package lists
      apt: {cache_valid_time: 86400}
  roles:
    - role: firewall
      vars: {firewall_ports: "{{ [443] if 'web' in group_names else [389] }}"}
    - role: authority
      when: inventory_hostname == authority.host
    - role: directory
      when: "'directory' in group_names"
    - role: web
      when: "'web' in group_names"
