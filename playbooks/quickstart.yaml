# Runs on this machine, needs no root, and writes only under scratch/. Run it twice: the second run changes nothing.
- name: Quick start
  hosts: localhost
  gather_facts: false
  vars:
    scratch: "{{ playbook_dir }}/../scratch"
    site_name: www.example.test
  tasks:
    - name: Make the folders
      file: {path: "{{ scratch }}/{{ item }}", state: directory, mode: "0750"}
      loop: [site, tls]

    - name: Render the front page
      template: {src: index.html.j2, dest: "{{ scratch }}/site/index.html"}

    - name: Keep one line in the settings
      lineinfile: {path: "{{ scratch }}/site/settings", regexp: ^name=, line: "name={{ site_name }}", create: true}

    - name: Make a key and a certificate
      certificate:
        path: "{{ scratch }}/tls/www.crt"
        private_key: "{{ scratch }}/tls/www.key"
        common_name: "{{ site_name }}"
        subject_alt_names: ["{{ site_name }}"]
        days_valid: 90

    - name: Look for setfacl
      stat: {path: /usr/bin/setfacl, get_checksum: false}
      register: setfacl

    - name: Let the web server's user read the site
      acl: {path: "{{ scratch }}/site", etype: user, entity: 33, permissions: rX, recursive: true, state: present}
      when: setfacl.stat.exists
