#!/bin/sh
# What any tool has to read to know that the play has nothing to do.
iptables-save
getfacl -Rnp /srv/site*
stat /srv/tls/*
cat /srv/tls/*.crt /srv/tls/*.csr
for key in /srv/tls/*.key; do openssl pkey -in "$key" -pubout; done
ldapsearch -QLLLY EXTERNAL -H ldapi:/// -b dc=nodomain
