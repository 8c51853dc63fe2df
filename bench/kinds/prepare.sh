#!/bin/sh
# What a host has before the play: ten trees of 100 files, a CA, and a directory that root may write to.
set -e
for n in $(seq 0 9); do mkdir "/srv/site$n" && seq -f "/srv/site$n/page%g" 100 | xargs touch; done
mkdir /srv/tls
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=CA \
  -keyout /srv/tls/ca.key -out /srv/tls/ca.crt 2>/dev/null
chown openldap: /run/slapd
slapd -h ldapi:/// -u openldap -g openldap
until ldapwhoami -QY EXTERNAL -H ldapi:/// >/dev/null 2>&1; do sleep 0.05; done
ldapmodify -QY EXTERNAL -H ldapi:/// >/dev/null <<END
dn: olcDatabase={1}mdb,cn=config
changetype: modify
delete: olcRootPW
-
replace: olcRootDN
olcRootDN: gidNumber=0+uidNumber=0,cn=peercred,cn=external,cn=auth
END
