- name: Install openssl
  package: {name: openssl, state: present}

- name: Make the CA
  certificate:
    path: "{{ authority.cert }}"
    private_key: "{{ authority.key }}"
    common_name: "{{ domain }} CA"
    is_ca: true
    days_valid: 3650
