#!/bin/sh
# Fails unless this host is as the play wants it.
set -e
for port in $(seq 8000 8019); do iptables -C INPUT -p tcp --dport "$port" -j ACCEPT; done
[ "$(iptables -S INPUT | wc -l)" = 21 ]
[ "$(getfacl -Rp /srv/site* | grep -c '^user:www-data:r-x')" = 1010 ]
for site in www mail api; do
  openssl verify -CAfile /srv/tls/ca.crt -verify_hostname $site.example.test /srv/tls/$site.crt >/dev/null
  [ "$(openssl x509 -in /srv/tls/$site.crt -noout -pubkey)" = "$(openssl pkey -in /srv/tls/$site.key -pubout)" ]
done
[ "$(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -b dc=nodomain '(&(cn=User *)(sn=Number))' dn | grep -c ^dn:)" = 10 ]
