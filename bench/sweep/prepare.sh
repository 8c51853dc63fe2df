# shellcheck shell=bash disable=SC2154
# Functions that give a new host what a case needs for `$many` items.

each() { for ((i = 1; i <= many; i++)); do "${@//@/$i}"; done; }

files() { each sh -c 'seq 200 >/srv/f@'; }

packages() { each deb p@ 1 && publish; }

keys() { each openssl genpkey -algorithm ed25519 -out /srv/@.key; }

requests() { keys && each openssl req -new -key /srv/@.key -subj /CN=n@ -out /srv/@.csr; }

certificates() { keys && each openssl req -x509 -key /srv/@.key -subj /CN=n@ -out /srv/@.crt; }

web() {
  files
  busybox httpd -p 127.0.0.1:80 -h /srv
}

repository() {
  git init -q /srv/origin
  git -C /srv/origin -c user.name=tests -c user.email=tests@example.test commit -q --allow-empty -m first
}

init_scripts() {
  # shellcheck disable=SC2016
  printf '#!/bin/sh\ncase $1 in start) touch /run/${0##*/};; status) [ -e /run/${0##*/} ] || exit 3;; esac\n' >/tmp/script
  each install /tmp/script /etc/init.d/s@
}

directory() {
  chown openldap: /run/slapd
  slapd -h ldapi:/// -u openldap -g openldap
  until ldapwhoami -QY EXTERNAL -H ldapi:/// 2>/dev/null; do sleep 0.05; done
  printf '%s\n' 'dn: olcDatabase={1}mdb,cn=config' 'changetype: modify' 'delete: olcRootPW' - 'replace: olcRootDN' \
    'olcRootDN: gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth' | ldapmodify -QY EXTERNAL -H ldapi:///
}

entries() {
  directory
  each printf 'dn: cn=n%s,dc=nodomain\nobjectClass: person\nsn: x\n\n' @ | ldapadd -QY EXTERNAL -H ldapi:///
}
