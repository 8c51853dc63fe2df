# shellcheck shell=bash
# Functions for a test host that build packages and repositories, so that no test needs a network.

# deb NAME VERSION [FIELD...]: puts a package in /var/repo. It has /usr/share/NAME/version and the setting /etc/NAME.conf.
deb() {
  local tree
  tree=$(mktemp -d)
  chmod 755 "$tree"
  mkdir -p "$tree"/{DEBIAN,etc,"usr/share/$1"} /var/repo
  echo "$2" | tee "$tree/usr/share/$1/version" >"$tree/etc/$1.conf"
  echo "/etc/$1.conf" >"$tree/DEBIAN/conffiles"
  printf '%s\n' "Package: $1" "Version: $2" 'Architecture: all' 'Maintainer: tests' 'Description: a test' "${@:3}" >"$tree/DEBIAN/control"
  [[ -z ${POSTINST:-} ]] || printf '#!/bin/sh\n%s\n' "$POSTINST" | install /dev/stdin "$tree/DEBIAN/postinst"
  dpkg-deb --build "$tree" "/var/repo/$1_$2.deb" >/dev/null
}

# Lists the packages of /var/repo, and has apt forget Debian's.
index() (
  cd /var/repo || exit
  for file in *.deb; do
    dpkg-deb --field "$file"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$file" "$(stat -c %s "$file")" "$(sha256sum <"$file" | cut -c1-64)"
  done >Packages
  printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" "$(sha256sum <Packages | cut -c1-64)" "$(stat -c %s Packages)" >Release
  rm -f /var/lib/apt/lists/*debian* /var/cache/apt/*.bin
  : >/etc/apt/sources.list
)

# Makes /var/repo apt's only source.
publish() {
  index
  echo 'deb [trusted=yes] copy:/var/repo ./' >/etc/apt/sources.list
  apt-get -qq update
}

# Signs /var/repo with a new key, which is left in /var/repo/key.asc and key.gpg.
sign() {
  index
  gpg --quiet --batch --passphrase '' --quick-generate-key tests ed25519 2>/dev/null
  gpg --quiet --clearsign --output /var/repo/InRelease /var/repo/Release
  gpg --export --armor >/var/repo/key.asc
  gpg --export >/var/repo/key.gpg
}

# rpm_package NAME VERSION [TAG...]: adds a package to the repository that dnf uses.
rpm_package() {
  mkdir -p /var/rpms /etc/yum.repos.d
  printf '%s\n' "Name: $1" "Version: $2" 'Release: 1' 'Summary: a test' 'License: MIT' 'BuildArch: noarch' "${@:3}" \
    '%description' '%files' >/tmp/package.spec
  rpmbuild --quiet -bb --define '_rpmdir /var/rpms' /tmp/package.spec
  createrepo_c --quiet /var/rpms
  printf '[tests]\nname=tests\nbaseurl=file:///var/rpms\ngpgcheck=0\nmetadata_expire=0\n' >/etc/yum.repos.d/tests.repo
}

# wheel NAME VERSION: puts a Python package in /var/wheels.
wheel() (
  cd "$(mktemp -d)" || exit
  mkdir -p "$1-$2.dist-info" /var/wheels
  printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' "$1" "$2" >"$1-$2.dist-info/METADATA"
  printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$1-$2.dist-info/WHEEL"
  : >"$1-$2.dist-info/RECORD"
  python3 -m zipfile --create "/var/wheels/$1-$2-py3-none-any.whl" "$1-$2.dist-info"
)
