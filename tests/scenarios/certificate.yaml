# The `certificate` module. Each setup makes its own CA under /srv/ca; /opt/was holds copies to compare with.

- name: certificate-chain-folded-to-spaces
  why: The chain arrives with every line break turned into a space, as YAML does to a pasted PEM. It is written out as ordinary PEM.
  suites: [bookworm, trixie]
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

- name: certificate-chain-in-any-spelling
  why: One intermediate written seven ways gives the same file each time.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls /opt/forms; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/root.key -out ca/root.crt -subj '/CN=Test Root' -days 3650
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650 -CA ca/root.crt -CAkey ca/root.key
    sed -z 's/\n/\\n/g' ca/ca.crt >/opt/forms/escaped
    sed 's/$/\r/' ca/ca.crt >/opt/forms/crlf
    sed 's/^/    /' ca/ca.crt >/opt/forms/indented
    base64 ca/ca.crt >/opt/forms/base64-pem
    openssl x509 -in ca/ca.crt -outform DER | base64 -w0 >/opt/forms/base64-der
    od -An -v -tx1 ca/ca.crt | tr -d ' \n' >/opt/forms/hex-pem
    openssl x509 -in ca/ca.crt -outform DER | od -An -v -tx1 | tr -d ' \n' | tr a-f A-F >/opt/forms/hex-der
  tasks: |
    - slurp: {src: "/opt/forms/{{ item }}"}
      loop: [escaped, crlf, indented, base64-pem, base64-der, hex-pem, hex-der]
      register: forms
    - certificate:
        path: "/srv/tls/{{ item.item }}.crt"
        private_key: /srv/tls/www.key
        common_name: www.example.test
        subject_alt_names: [www.example.test]
        key_usage: [digitalSignature]
        extended_key_usage: [serverAuth]
        days_valid: 90
        days_remaining: 30
        ca: {host: h1, cert: /srv/ca/ca.crt, key: /srv/ca/ca.key}
        append_certs: ["{{ item.content | b64decode }}"]
      loop: "{{ forms.results }}"
  check: |
    cd /srv
    for form in escaped crlf indented base64-pem base64-der hex-pem hex-der; do
      cmp tls/$form.crt <(openssl x509 -in tls/$form.crt; cat ca/ca.crt)
      openssl verify -CAfile ca/root.crt -untrusted tls/$form.crt tls/$form.crt
      key=$(openssl pkey -in tls/www.key -pubout); test "$key" = "$(openssl x509 -in tls/$form.crt -noout -pubkey)"
    done

- name: certificate-truncated-chain-fails
  why: A chain entry cut short is an error that names the parameter, found before any directory, key or certificate is made.
  suites: [bookworm, trixie]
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

- name: certificate-renewal-window
  why: With fewer days left than days_remaining the certificate is renewed, on the same key.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls /opt/was; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650
    openssl req -x509 $new -keyout tls/www.key -out tls/www.crt -subj /CN=www.example.test -days 10 -CA ca/ca.crt -CAkey ca/ca.key \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=serverAuth \
      -addext subjectAltName=DNS:www.example.test
    cp tls/www.key /opt/was
  tasks: |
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
  check: |
    cd /srv
    openssl verify -CAfile ca/ca.crt -verify_hostname www.example.test tls/www.crt
    cmp tls/www.key /opt/was/www.key
    key=$(openssl pkey -in tls/www.key -pubout); test "$key" = "$(openssl x509 -in tls/www.crt -noout -pubkey)"
    openssl x509 -in tls/www.crt -noout -checkend $((89 * 86400))
    if openssl x509 -in tls/www.crt -noout -checkend $((91 * 86400)); then exit 1; fi
  drift: |
    cd /srv
    openssl req -x509 -key tls/www.key -out tls/www.crt -subj /CN=www.example.test -days 29 -CA ca/ca.crt -CAkey ca/ca.key \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=serverAuth \
      -addext subjectAltName=DNS:www.example.test

- name: certificate-other-spelling-is-kept
  why: Order, case, repeats, prefixes and the spelling of an IPv6 address do not make a certificate that openssl made a different one.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls /opt/was; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650
    openssl req -x509 $new -keyout tls/www.key -out tls/www.crt -subj /CN=www.example.test -days 90 -CA ca/ca.crt -CAkey ca/ca.key \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=serverAuth \
      -addext subjectAltName=IP:2001:db8::1,DNS:API.Example.Test,IP:192.0.2.7,DNS:www.example.test
  tasks: |
    - certificate:
        path: /srv/tls/www.crt
        private_key: /srv/tls/www.key
        common_name: www.example.test
        subject_alt_names: [WWW.example.test, "DNS: api.example.test", 192.0.2.7, "IP:2001:0DB8:0:0:0:0:0:0001", "DNS:www.example.test"]
        key_usage: [digitalSignature]
        extended_key_usage: [serverAuth]
        days_valid: 90
        days_remaining: 30
        ca: {host: h1, cert: /srv/ca/ca.crt, key: /srv/ca/ca.key}
  first: ok
  check: |
    cd /srv
    openssl verify -CAfile ca/ca.crt -verify_hostname www.example.test tls/www.crt
    openssl verify -CAfile ca/ca.crt -verify_hostname api.example.test -verify_ip 2001:db8::1 tls/www.crt
    openssl verify -CAfile ca/ca.crt -verify_ip 192.0.2.7 tls/www.crt
    key=$(openssl pkey -in tls/www.key -pubout); test "$key" = "$(openssl x509 -in tls/www.crt -noout -pubkey)"
  drift: |
    cd /srv
    openssl req -x509 -key tls/www.key -out tls/www.crt -subj /CN=www.example.test -days 90 -CA ca/ca.crt -CAkey ca/ca.key \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=serverAuth \
      -addext subjectAltName=IP:2001:db8::2,DNS:api.example.test,IP:192.0.2.7,DNS:www.example.test

- name: certificate-key-mismatch
  why: The certificate belongs to another key. The key on the host wins and the certificate is issued again.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls /opt/was; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650
    openssl req -x509 $new -keyout tls/www.key -out tls/www.crt -subj /CN=www.example.test -days 90 -CA ca/ca.crt -CAkey ca/ca.key \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=serverAuth \
      -addext subjectAltName=DNS:www.example.test
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out tls/www.key
    cp tls/www.key /opt/was
  tasks: |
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
  check: |
    cd /srv
    openssl verify -CAfile ca/ca.crt -verify_hostname www.example.test tls/www.crt
    cmp tls/www.key /opt/was/www.key
    key=$(openssl pkey -in tls/www.key -pubout); test "$key" = "$(openssl x509 -in tls/www.crt -noout -pubkey)"
  drift: |
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out /srv/tls/www.key
    cp /srv/tls/www.key /opt/was

- name: certificate-ca-rotated-under-one-name
  why: The CA has a new key and its old name. The old leaf has no authority key identifier, so only its signature shows that it is stale.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls /opt/was; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650
    openssl req -x509 $new -keyout tls/www.key -out tls/www.crt -subj /CN=www.example.test -days 90 -CA ca/ca.crt -CAkey ca/ca.key \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=serverAuth \
      -addext subjectAltName=DNS:www.example.test -addext authorityKeyIdentifier=none
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650
    cp tls/www.key /opt/was
  tasks: |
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
  check: |
    cd /srv
    openssl verify -CAfile ca/ca.crt -verify_hostname www.example.test tls/www.crt
    cmp tls/www.key /opt/was/www.key
    key=$(openssl pkey -in tls/www.key -pubout); test "$key" = "$(openssl x509 -in tls/www.crt -noout -pubkey)"
  drift: |
    cd /srv
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650

- name: certificate-new-chain-keeps-leaf
  why: A missing or misordered chain is rewritten around the same leaf.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls /opt/was; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/root.key -out ca/root.crt -subj '/CN=Test Root' -days 3650
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650 -CA ca/root.crt -CAkey ca/root.key
    openssl req -x509 $new -keyout tls/www.key -out tls/www.crt -subj /CN=www.example.test -days 90 -CA ca/ca.crt -CAkey ca/ca.key \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=serverAuth \
      -addext subjectAltName=DNS:www.example.test
    cp tls/www.key tls/www.crt /opt/was
  tasks: |
    - slurp: {src: /srv/ca/ca.crt}
      register: int_ca
    - slurp: {src: /srv/ca/root.crt}
      register: root_ca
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
        append_certs: ["{{ int_ca.content | b64decode }}", "{{ root_ca.content | b64decode }}"]
  check: |
    cd /srv
    cat /opt/was/www.crt ca/ca.crt ca/root.crt | cmp - tls/www.crt
    cmp tls/www.key /opt/was/www.key
  drift: |
    cd /srv
    cat /opt/was/www.crt ca/root.crt ca/ca.crt >tls/www.crt

- name: certificate-encrypted-key-is-not-replaced
  why: A key that cannot be opened is somebody's key. The task fails, without a prompt, and leaves it.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls /opt/was; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 3650
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -aes256 -pass pass:not-in-the-task -out tls/www.key
    cp tls/www.key /opt/was
  tasks: |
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
  first: failed
  says: encrypted|passphrase
  predictable: true
  check: |
    cd /srv
    cmp tls/www.key /opt/was/www.key
    test ! -e tls/www.crt

- name: certificate-self-signed-modes
  why: A new key is 0600 whatever the certificate's mode, a leaf is no CA, and mending permissions issues nothing.
  suites: [bookworm, trixie]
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

- name: certificate-root-intermediate-and-leaf
  why: Three levels and three key types from nothing. Check mode reasons about CAs that do not exist yet.
  suites: [bookworm, trixie]
  tasks: |
    - certificate: {path: /srv/root.crt, private_key: /srv/root.key, key_type: ed25519, subject: /DC=org/DC=example/CN=Root, is_ca: true, days_valid: 3650}
    - certificate:
        path: /srv/ca.crt
        private_key: /srv/ca.key
        private_key_passphrase: 'a b"$c\d'
        curve: P-521
        subject: [DC: org, DC: example, OU: a, OU: b]
        common_name: Issuing
        is_ca: true
        path_length: 0
        days_valid: 200
        ca: {host: h1, cert: /srv/root.crt, key: /srv/root.key}
    - certificate:
        path: /srv/www.crt
        private_key: /srv/www.key
        key_type: rsa
        key_size: 2048
        key_mode: "0640"
        key_group: ops
        common_name: www
        subject_alt_names: [bücher.example, ops@Example.test, "spiffe://example.test/www"]
        crl_urls: http://ca.example.test/a,b.crl
        issuer_urls: http://ca.example.test/ca.crt
        extensions: [{oid: 1.3.6.1.4.1.99999.1, value: "0c:02:68:69"}]
        digest: sha512
        ca: {host: h1, cert: /srv/ca.crt, key: /srv/ca.key, passphrase: 'a b"$c\d'}
        append_certs: /srv/ca.crt
      register: www
    - assert: {that: "www.issuer == 'DC=org, DC=example, OU=a, OU=b, CN=Issuing' and www.subject_alt_names | length == 3"}
  check: |
    cd /srv
    openssl verify -CAfile root.crt -untrusted www.crt -verify_hostname xn--bcher-kva.example -verify_email ops@example.test www.crt
    test "$(openssl x509 -in www.crt -noout -enddate)" = "$(openssl x509 -in ca.crt -noout -enddate)"
    test "$(stat -c '%a %G' www.key)" = '640 ops'
    grep -q ENCRYPTED ca.key
    for text in URI:spiffe://example.test/www a,b.crl 'CA Issuers - URI' 99999.1 SHA512 '2048 bit'; do
      openssl x509 -in www.crt -noout -text | grep -qF "$text"
    done
  drift: rm /srv/ca.key

- name: certificate-every-encoding
  why: Each encoding is made from a PEM file around the same leaf, is read by openssl, and is then left alone.
  suites: [bookworm, trixie]
  setup: |
    cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout other.key -out other.crt -subj /CN=other
    openssl req -x509 $new -keyout www.key -out www.crt -subj /CN=www -days 300 -addext basicConstraints=CA:FALSE
    for name in der pkcs7_pem pkcs7_der pkcs12; do cp www.crt $name; done
  tasks: |
    - certificate:
        path: /srv/{{ item }}
        private_key: /srv/www.key
        common_name: www
        encoding: "{{ item }}"
        pkcs12_passphrase: open sesame
        append_certs: "{{ [] if item == 'der' else ['/srv/other.crt'] }}"
      loop: [der, pkcs7_pem, pkcs7_der, pkcs12]
  check: |
    cd /srv
    blocks() { sed -n '/BEGIN CERT/,/END CERT/p'; }
    openssl x509 -inform DER -in der | cmp - www.crt
    openssl pkcs7 -in pkcs7_pem -print_certs | blocks | cmp - <(cat www.crt other.crt)
    openssl pkcs7 -inform DER -in pkcs7_der -print_certs | blocks | cmp - <(cat www.crt other.crt)
    openssl pkcs12 -in pkcs12 -passin 'pass:open sesame' -nokeys | blocks | cmp - <(cat www.crt other.crt)
    openssl pkcs12 -in pkcs12 -passin 'pass:open sesame' -nocerts -nodes | openssl pkey | cmp - www.key
    test "$(stat -c %a pkcs12)" = 600
  drift: cd /srv; openssl pkcs12 -export -legacy -in www.crt -inkey www.key -out pkcs12 -passout 'pass:open sesame'

- name: certificate-locked-bundle-is-not-replaced
  why: A PKCS#12 file holds a key, which may be the only copy.
  setup: |
    cd /srv
    openssl req -x509 -newkey ed25519 -nodes -keyout www.key -out www.crt -subj /CN=www
    openssl pkcs12 -export -in www.crt -inkey www.key -out www.p12 -passout pass:unknown
  tasks: |
    - certificate: {path: /srv/www.p12, private_key: /srv/www.key, common_name: www, encoding: pkcs12}
  first: failed
  says: pkcs12_passphrase
  check: openssl pkcs12 -in /srv/www.p12 -passin pass:unknown -noout

- name: certificate-rotation-with-backups
  why: A renewal with rotate_key brings a new key, keeps the old pair as backups, and leaves nothing staged.
  setup: |
    cd /srv
    openssl req -x509 -newkey ed25519 -nodes -keyout www.key -out www.crt -subj /CN=www -days 2 -addext basicConstraints=CA:FALSE
    chown ops www.key; cp www.key www.crt /opt
  tasks: |
    - certificate: {path: /srv/www.crt, private_key: /srv/www.key, common_name: www, rotate_key: true, backup: true}
  check: |
    cd /srv
    cmp www.key.*~ /opt/www.key; cmp www.crt.*~ /opt/www.crt
    test "$(ls -A | wc -l) $(stat -c '%a %U' www.key www.key.*~ | xargs)" = '4 600 ops 600 ops'
    openssl pkey -in www.key -noout -text | grep -q prime256v1
    test "$(openssl pkey -in www.key -pubout)" = "$(openssl x509 -in www.crt -noout -pubkey)"

- name: certificate-request-gives-only-its-key
  why: What a request asks for is ignored, and fixed dates are kept to the second.
  setup: |
    cd /srv
    openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=CA -days 20000
    openssl req -new -newkey ed448 -nodes -keyout www.key -out www.csr -subj /CN=asked -addext basicConstraints=CA:TRUE
    touch old.crt
  tasks: |
    - certificate:
        path: /srv/www.crt
        csr: /srv/www.csr
        common_name: www
        not_before: 2024-02-29
        not_after: 20600101000000Z
        ca: {host: h1, cert: /srv/ca.crt, key: /srv/ca.key}
    - certificate: {path: /srv/old.crt, state: absent}
  check: |
    cd /srv
    test ! -e old.crt
    openssl verify -CAfile ca.crt -verify_hostname www www.crt
    openssl x509 -in www.crt -noout -text | grep -q CA:FALSE
    test "$(openssl x509 -in www.crt -noout -dates | xargs)" = 'notBefore=Feb 29 00:00:00 2024 GMT notAfter=Jan 1 00:00:00 2060 GMT'

- name: certificate-ca-about-to-end
  why: A certificate cut to this CA's end would be renewed on every run. No key is made for it.
  setup: openssl req -x509 -newkey ed25519 -nodes -keyout /srv/ca.key -out /srv/ca.crt -subj '/CN=Old CA' -days 10
  tasks: |
    - certificate: {path: /srv/www.crt, private_key: /srv/www.key, common_name: www, ca: {host: h1, cert: /srv/ca.crt, key: /srv/ca.key}}
  first: failed
  says: CN=Old CA.*renewal window
  check: test ! -e /srv/www.key
