- name: certificate-chain-folded-to-spaces
  why: The chain arrives with every line break turned into a space, as YAML does to a pasted PEM. It is written out as ordinary PEM.
  setup: |
    mkdir /srv/ca; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/root.key -out ca/root.crt -subj '/CN=Test Root' -days 3650
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650 -CA ca/root.crt -CAkey ca/root.key
  tasks: |
    - slurp: {src: /srv/ca/ca.crt}
      register: int_ca
    - slurp: {src: /srv/ca/root.crt}
      register: root_ca
    - certificate:
        path: /srv/pki/www/public.crt.pem
        private_key: /srv/pki/www/private.key.pem
        common_name: www.example.test
        subject_alt_names: 'DNS: www.example.test'
        days_valid: 90
        days_remaining: 60
        ca: {host: h1, cert: /srv/ca/ca.crt, key: /srv/ca/ca.key}
        makedirs: true
        dir_mode: "0700"
        mode: "0600"
        encoding: pem
        append_certs:
          - "{{ (int_ca.content | b64decode).split() | join(' ') }}"
          - "{{ (root_ca.content | b64decode).split() | join(' ') }}"
  check: |
    cd /srv/pki/www
    cmp public.crt.pem <(openssl x509 -in public.crt.pem; cat /srv/ca/ca.crt /srv/ca/root.crt)
    openssl verify -CAfile /srv/ca/root.crt -untrusted public.crt.pem -verify_hostname www.example.test public.crt.pem
    test "$(openssl x509 -in public.crt.pem -noout -ext subjectAltName | tail -1)" = '    DNS:www.example.test'
    key=$(openssl pkey -in private.key.pem -pubout); test "$key" = "$(openssl x509 -in public.crt.pem -noout -pubkey)"
    openssl x509 -in public.crt.pem -noout -checkend $((89 * 86400))
    if openssl x509 -in public.crt.pem -noout -checkend $((91 * 86400)); then exit 1; fi
    test "$(stat -c %a . public.crt.pem private.key.pem | xargs)" = '700 600 600'
    test "$(ls -A /srv/ca | xargs)" = 'ca.crt ca.key root.crt root.key'
  drift: |
    cd /srv/pki/www
    { openssl x509 -in public.crt.pem; cat /srv/ca/ca.crt /srv/ca/root.crt | tr '\n' ' '; } >/opt/folded
    cat /opt/folded >public.crt.pem

- name: certificate-truncated-chain-fails
  why: A chain entry cut short is an error that names the parameter, found before any directory, key or certificate is made.
  setup: |
    mkdir /srv/ca; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/root.key -out ca/root.crt -subj '/CN=Test Root' -days 3650
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650 -CA ca/root.crt -CAkey ca/root.key
    head -5 ca/root.crt >/opt/cut.pem
  tasks: |
    - slurp: {src: /srv/ca/ca.crt}
      register: whole
    - slurp: {src: /opt/cut.pem}
      register: cut
    - certificate:
        path: /srv/tls/www.crt
        private_key: /srv/tls/www.key
        common_name: www.example.test
        subject_alt_names: [www.example.test]
        key_usage: [digitalSignature]
        extended_key_usage: [serverAuth]
        days_valid: 90
        days_remaining: 30
        ca: {host: h1, cert: /srv/ca/ca.crt, key: /srv/ca/ca.key}
        makedirs: true
        append_certs: ["{{ whole.content | b64decode }}", "{{ cut.content | b64decode }}"]
  first: failed
  says: append_certs
  predictable: true
  check: |
    test ! -e /srv/tls

- name: certificate-self-signed-modes
  why: A new key is 0600 whatever the certificate's mode, a leaf is no CA, and mending permissions issues nothing.
  setup: |
    mkdir /srv/tls /opt/was
  tasks: |
    - certificate:
        path: /srv/tls/www.crt
        private_key: /srv/tls/www.key
        common_name: www.example.test
        subject_alt_names: www.example.test, 192.0.2.7
        days_valid: 90
        days_remaining: 30
        mode: "0644"
        owner: ops
        group: ops
  check: |
    cd /srv
    test "$(stat -c %a tls/www.key)" = 600
    test "$(stat -c '%a %U %G' tls/www.crt)" = '644 ops ops'
    test "$(ls -A tls | xargs)" = 'www.crt www.key'
    openssl pkey -in tls/www.key -noout -text | grep -q 'ASN1 OID'
    openssl verify -check_ss_sig -CAfile tls/www.crt -verify_hostname www.example.test -verify_ip 192.0.2.7 tls/www.crt
    test -z "$(openssl x509 -in tls/www.crt -noout -text | grep CA:TRUE)"
    key=$(openssl pkey -in tls/www.key -pubout); test "$key" = "$(openssl x509 -in tls/www.crt -noout -pubkey)"
    if [ -e /opt/was/www.crt ]; then cmp tls/www.crt /opt/was/www.crt; fi
  drift: |
    cp /srv/tls/www.crt /opt/was
    chown root: /srv/tls/www.crt; chmod 666 /srv/tls/www.crt
