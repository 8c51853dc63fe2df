# The community.crypto modules. Keys are made afresh by each setup; /opt/was holds copies to compare with.

- name: x509-three-tasks-from-nothing
  why: Key, request and certificate on an empty host. Check mode has to reason about files that earlier tasks would have made.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/tls
  tasks: |
    - community.crypto.openssl_privatekey: {path: /srv/tls/www.key, type: ECC, curve: secp256r1}
    - community.crypto.openssl_csr:
        path: /srv/tls/www.csr
        privatekey_path: /srv/tls/www.key
        common_name: www.example.test
        subject_alt_name: ["DNS:www.example.test", "IP:192.0.2.7"]
    - community.crypto.x509_certificate:
        path: /srv/tls/www.crt
        provider: selfsigned
        csr_path: /srv/tls/www.csr
        privatekey_path: /srv/tls/www.key
        selfsigned_not_after: +90d
  check: |
    cd /srv/tls
    test "$(stat -c %a www.key)" = 600
    openssl pkey -in www.key -noout -text | grep -q prime256v1
    test "$(openssl pkey -in www.key -pubout)" = "$(openssl x509 -in www.crt -noout -pubkey)"
    openssl verify -check_ss_sig -CAfile www.crt -verify_hostname www.example.test -verify_ip 192.0.2.7 www.crt
    test -z "$(openssl x509 -in www.crt -noout -text | grep CA:TRUE)"
    openssl x509 -in www.crt -noout -checkend $((89 * 86400))
    if openssl x509 -in www.crt -noout -checkend $((91 * 86400)); then exit 1; fi
  drift: |
    head -c 200 /srv/tls/www.crt >/opt/cut; cat /opt/cut >/srv/tls/www.crt

- name: x509-foreign-keys-are-kept
  why: With no format asked for, a key of the right type and size stays, whichever way it is wrapped.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/tls; cd /srv/tls; umask 077
    openssl genpkey -quiet -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out pkcs8.key
    openssl rsa -in pkcs8.key -traditional | sed 's/$/\r/' >crlf.key
    openssl ecparam -name prime256v1 -genkey -out with-parameters.key
  tasks: |
    - community.crypto.openssl_privatekey: {path: /srv/tls/pkcs8.key, size: 2048}
    - community.crypto.openssl_privatekey: {path: /srv/tls/crlf.key, size: 2048}
    - community.crypto.openssl_privatekey: {path: /srv/tls/with-parameters.key, type: ECC, curve: secp256r1}
  first: ok
  check: |
    for key in pkcs8 crlf with-parameters; do openssl pkey -in /srv/tls/$key.key -noout; done

- name: x509-key-mode-only
  why: Wrong permissions are mended without a new key.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/tls /opt/was
    openssl genpkey -algorithm ed25519 -out /srv/tls/www.key
    chmod 644 /srv/tls/www.key; cp /srv/tls/www.key /opt/was
  tasks: |
    - community.crypto.openssl_privatekey: {path: /srv/tls/www.key, type: Ed25519, mode: "0640", group: ops}
  check: |
    test "$(stat -c '%a %U %G' /srv/tls/www.key)" = '640 root ops'
    cmp /srv/tls/www.key /opt/was/www.key
  drift: |
    chgrp root /srv/tls/www.key

- name: x509-wrong-passphrase-keeps-key
  why: Under partial_idempotence a key that cannot be opened is an error. It is neither replaced nor prompted for.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/tls
    openssl genpkey -algorithm ed25519 -aes256 -pass pass:the-right-one -out /srv/tls/www.key
  tasks: |
    - community.crypto.openssl_privatekey:
        path: /srv/tls/www.key
        type: Ed25519
        passphrase: the-wrong-one
        cipher: auto
        regenerate: partial_idempotence
  first: failed
  says: passphrase|decrypt
  check: |
    openssl pkey -in /srv/tls/www.key -passin pass:the-right-one -noout

- name: x509-csr-san-order-and-ipv6
  why: The order of names and usages, the order of an unordered subject and the spelling of an address are no difference.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/tls; cd /srv/tls
    openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout www.key -out www.csr \
      -subj '/CN=www.example.test/O=Example/C=DE' \
      -addext 'subjectAltName=IP:2001:DB8:0:0:0:0:0:1,DNS:b.example.test,IP:192.0.2.7,DNS:www.example.test' \
      -addext 'keyUsage=digitalSignature,keyAgreement' -addext 'extendedKeyUsage=clientAuth,serverAuth'
  tasks: |
    - community.crypto.openssl_csr:
        path: /srv/tls/www.csr
        privatekey_path: /srv/tls/www.key
        subject: {C: DE, organizationName: Example, CN: www.example.test}
        subject_alt_name: ["DNS:www.example.test", "DNS:b.example.test", "IP:192.0.2.7", "IP:2001:db8::1"]
        key_usage: [keyAgreement, digitalSignature]
        extended_key_usage: [serverAuth, clientAuth]
  first: ok
  check: |
    openssl req -in /srv/tls/www.csr -noout -text | grep -q 'DNS:b.example.test'
  drift: |
    cd /srv/tls
    openssl req -new -key www.key -out www.csr -subj '/CN=www.example.test/O=Example/C=DE' \
      -addext 'subjectAltName=IP:2001:db8::1,IP:192.0.2.7,DNS:www.example.test' \
      -addext 'keyUsage=digitalSignature,keyAgreement' -addext 'extendedKeyUsage=clientAuth,serverAuth'

- name: x509-csr-awkward-subject
  why: Characters that mean something to a shell, to -subj or to an openssl configuration file arrive as they were written.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/tls
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out /srv/tls/www.key
  tasks: |
    - community.crypto.openssl_csr:
        path: /srv/tls/www.csr
        privatekey_path: /srv/tls/www.key
        subject_ordered:
          - L: Zürich
          - O: 'Nuts, Bolts + Co/CN=other'
          - OU: 'R\D "east" #1'
          - OU: "it's $HOME"
          - CN: www.example.test
        subject_alt_name: ["DNS:www.example.test", "URI:https://example.test/a,b#c"]
  check: |
    cd /srv/tls
    openssl req -in www.csr -noout -verify 2>&1 | grep -q 'verify OK'
    diff <(openssl req -in www.csr -noout -subject -nameopt sep_multiline,sname,utf8 | sed '1d; s/^ *//') - <<'END'
    L=Zürich
    O=Nuts, Bolts + Co/CN=other
    OU=R\D "east" #1
    OU=it's $HOME
    CN=www.example.test
    END
    openssl req -in www.csr -noout -text | grep -qF 'URI:https://example.test/a,b#c'

- name: x509-ownca-rotated-ca
  why: The request's extensions reach the certificate, signing leaves nothing beside the CA, and a new CA key under the old name means a new certificate.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $new -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 7300
    openssl req -new $new -keyout tls/www.key -out tls/www.csr -subj /CN=www.example.test \
      -addext subjectAltName=DNS:www.example.test,DNS:alias.example.test -addext extendedKeyUsage=critical,serverAuth
  tasks: |
    - community.crypto.x509_certificate:
        path: /srv/tls/www.crt
        provider: ownca
        csr_path: /srv/tls/www.csr
        ownca_path: /srv/ca/ca.crt
        ownca_privatekey_path: /srv/ca/ca.key
  check: |
    cd /srv
    openssl verify -CAfile ca/ca.crt -purpose sslserver -verify_hostname alias.example.test tls/www.crt
    openssl x509 -in tls/www.crt -noout -ext extendedKeyUsage | grep -q critical
    test "$(openssl pkey -in tls/www.key -pubout)" = "$(openssl x509 -in tls/www.crt -noout -pubkey)"
    test "$(ls -A ca | xargs)" = 'ca.crt ca.key'
  drift: |
    cd /srv/ca
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key -out ca.crt -subj '/CN=Test CA' -days 7300

- name: x509-ownca-fixed-dates
  why: Exact dates on both sides of 2050, compared because ignore_timestamps is off, and a CA key behind an awkward passphrase.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/ca /srv/tls; cd /srv
    new='-newkey ec -pkeyopt ec_paramgen_curve:P-256'
    openssl req -x509 $new -passout 'pass:a b"$c\d' -keyout ca/ca.key -out ca/ca.crt -subj '/CN=Test CA' -days 18250
    openssl req -new $new -nodes -keyout tls/www.key -out tls/www.csr -subj /CN=www.example.test -addext subjectAltName=DNS:www.example.test
  tasks: |
    - community.crypto.x509_certificate:
        path: /srv/tls/www.crt
        provider: ownca
        csr_path: /srv/tls/www.csr
        ownca_path: /srv/ca/ca.crt
        ownca_privatekey_path: /srv/ca/ca.key
        ownca_privatekey_passphrase: 'a b"$c\d'
        ownca_not_before: "20240229120000Z"
        ownca_not_after: "20600101000000Z"
        ignore_timestamps: false
  check: |
    cd /srv
    openssl verify -CAfile ca/ca.crt tls/www.crt
    test "$(openssl x509 -in tls/www.crt -noout -dates | xargs)" = 'notBefore=Feb 29 12:00:00 2024 GMT notAfter=Jan 1 00:00:00 2060 GMT'
    test "$(ls -A ca | xargs)" = 'ca.crt ca.key'
  drift: |
    cd /srv
    openssl x509 -req -in tls/www.csr -copy_extensions copy -CA ca/ca.crt -CAkey ca/ca.key -passin 'pass:a b"$c\d' -set_serial 7 -days 900 -out tls/www.crt

- name: x509-renew-through-info
  why: These modules do not renew by themselves. Playbooks ask x509_certificate_info about a future day and pass the answer to force.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/tls /opt/was; cd /srv/tls
    openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout www.key -out www.csr -subj /CN=www.example.test -addext subjectAltName=DNS:www.example.test
    openssl x509 -req -in www.csr -key www.key -copy_extensions copy -days 10 -out www.crt
    cp www.key /opt/was
  tasks: |
    - community.crypto.x509_certificate_info:
        path: /srv/tls/www.crt
        valid_at: {next_month: +30d}
      register: old
    - community.crypto.x509_certificate:
        path: /srv/tls/www.crt
        provider: selfsigned
        csr_path: /srv/tls/www.csr
        privatekey_path: /srv/tls/www.key
        selfsigned_not_after: +12w6d
        force: "{{ not old.valid_at.next_month }}"
  check: |
    cd /srv/tls
    cmp www.key /opt/was/www.key
    openssl x509 -in www.crt -noout -checkend $((89 * 86400))
    if openssl x509 -in www.crt -noout -checkend $((91 * 86400)); then exit 1; fi
  drift: |
    cd /srv/tls
    openssl x509 -req -in www.csr -key www.key -copy_extensions copy -days 29 -out www.crt

- name: x509-new-key-flows-downstream
  why: A key of the wrong type is replaced, and the request and the certificate follow. Check mode must name all three changes.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/tls; cd /srv/tls
    openssl req -new -newkey rsa:2048 -nodes -keyout www.key -out www.csr -subj /CN=www.example.test -addext subjectAltName=DNS:www.example.test
    openssl x509 -req -in www.csr -key www.key -copy_extensions copy -days 900 -out www.crt
  tasks: |
    - community.crypto.openssl_privatekey: {path: /srv/tls/www.key, type: ECC, curve: secp384r1}
      register: key
    - community.crypto.openssl_csr: {path: /srv/tls/www.csr, privatekey_path: /srv/tls/www.key, common_name: www.example.test}
      register: csr
    - community.crypto.x509_certificate:
        path: /srv/tls/www.crt
        provider: selfsigned
        csr_path: /srv/tls/www.csr
        privatekey_path: /srv/tls/www.key
      register: crt
    - assert:
        that: ["csr.changed or not key.changed", "crt.changed or not key.changed"]
  check: |
    cd /srv/tls
    openssl pkey -in www.key -noout -text | grep -q secp384r1
    test "$(stat -c %a www.key)" = 600
    test "$(openssl pkey -in www.key -pubout)" = "$(openssl req -in www.csr -noout -pubkey)"
    test "$(openssl pkey -in www.key -pubout)" = "$(openssl x509 -in www.crt -noout -pubkey)"
    openssl x509 -in www.crt -noout -ext subjectAltName | grep -q DNS:www.example.test
  drift: |
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384 -out /srv/tls/www.key

- name: x509-locked-key-is-kept-by-default
  why: A key that cannot be opened is replaced only where the task says so.
  setup: openssl genpkey -algorithm ed25519 -aes256 -pass pass:the-right-one -out /srv/www.key
  tasks: |
    - community.crypto.openssl_privatekey: {path: /srv/www.key, type: Ed25519}
  first: failed
  says: encrypted
  check: openssl pkey -in /srv/www.key -passin pass:the-right-one -noout

- name: x509-conversion-and-descriptions
  why: A key changes its format and stays the same key. The descriptions have the values that Ansible gives.
  suites: [bookworm, trixie]
  setup: |
    cd /srv
    openssl req -new -newkey rsa:2048 -passout pass:sesame -keyout www.key -out www.csr -subj /DC=test/CN=www \
      -addext keyUsage=critical,keyCertSign,digitalSignature -addext subjectAltName=DNS:www,IP:::1 -addext basicConstraints=CA:TRUE,pathlen:1
    openssl x509 -req -in www.csr -key www.key -passin pass:sesame -copy_extensions copy -set_serial 7 -out www.crt
  tasks: |
    - community.crypto.openssl_privatekey: {path: /srv/www.key, size: 2048, passphrase: sesame, format: pkcs1, format_mismatch: convert}
    - community.crypto.openssl_privatekey_info: {path: /srv/www.key, passphrase: sesame, check_consistency: true}
      register: key
    - community.crypto.openssl_csr_info: {path: /srv/www.csr}
      register: csr
    - community.crypto.x509_certificate_info: {path: /srv/www.crt}
      register: crt
    - assert:
        that:
          - key.key_is_consistent and key.type == 'RSA' and key.public_data.size == 2048 and key.public_data.exponent == 65537
          - key.public_key == csr.public_key and csr.public_key_fingerprints == crt.public_key_fingerprints
          - csr.signature_valid and csr.subject_ordered == [['domainComponent', 'test'], ['commonName', 'www']]
          - crt.key_usage == ['Certificate Sign', 'Digital Signature'] and crt.key_usage_critical and crt.extended_key_usage is none
          - crt.subject_alt_name == ['DNS:www', 'IP:::1'] and crt.basic_constraints == ['CA:TRUE', 'pathlen:1']
          - crt.serial_number == 7 and crt.signature_algorithm == 'sha256WithRSAEncryption' and not crt.expired
  check: grep -q 'BEGIN RSA' /srv/www.key; grep -q ENCRYPTED /srv/www.key

- name: x509-ssh-keys-and-dh-parameters
  why: A lost public half comes back from the same key, and a key that others could read is mended and kept.
  suites: [bookworm, trixie]
  setup: ssh-keygen -q -t ecdsa -N '' -C old -f /srv/kept; chmod 644 /srv/kept; cp /srv/kept /opt
  tasks: |
    - community.crypto.openssh_keypair: {path: /srv/kept, type: ecdsa, comment: new words}
    - community.crypto.openssh_keypair: {path: /srv/locked, type: ed25519, passphrase: open sesame}
    - community.crypto.openssl_dhparam: {path: /srv/dh.pem, size: 512}
  check: |
    cd /srv
    cmp kept /opt/kept; grep -q ' new words$' kept.pub
    test "$(ssh-keygen -y -P 'open sesame' -f locked | xargs)" = "$(cat locked.pub)"
    if ssh-keygen -y -P '' -f locked; then exit 1; fi
    test "$(stat -c %a kept locked locked.pub | xargs)" = '600 600 644'
    openssl dhparam -in dh.pem -noout -text | grep -q '512 bit'
  drift: rm /srv/locked.pub; echo damaged >/srv/dh.pem

- name: encrypted-ssh-key-that-a-group-may-read
  why: ssh-keygen refuses to open such a file, which is no sign of damage.
  tasks: |
    - openssh_keypair: {path: /srv/id, type: ed25519, passphrase: open sesame, mode: "0640"}
  check: |
    install -m 600 /srv/id /var/id
    [ "$(ssh-keygen -y -P 'open sesame' -f /var/id | xargs)" = "$(cat /srv/id.pub)" ]
