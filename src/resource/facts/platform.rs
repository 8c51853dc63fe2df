//! The kernel, the distribution and its managers. Reading them costs one fork.

use super::{Group, Sections};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{fields, sh};

pub const CORE: &str = "platform";

pub const GROUPS: &[Group] = &[
    Group {
        name: CORE,
        subset: "min",
        facts: "",
        script: |_| {
            sh!("_part uname; uname -snrmv
            _files /etc/os-release /usr/lib/os-release /etc/debian_version /etc/machine-id /proc/1/comm /proc/net/dev
            _files /sys/fs/selinux/enforce /sys/fs/selinux/policyvers /proc/sys/crypto/fips_enabled
            [ ! -e /sys/fs/selinux/enforce ] || _files /etc/selinux/config
            _marks /run/systemd/system /sbin/openrc /etc/init.d /sys/kernel/security/apparmor
            _marks /usr/bin/apt-get /usr/bin/dnf5 /usr/bin/dnf /usr/bin/yum /usr/bin/zypper /sbin/apk /usr/bin/pacman /usr/bin/emerge")
        },
        parse: platform,
    },
    Group {
        name: "lsb",
        subset: "min",
        facts: "lsb",
        script: |_| sh!("_part lsb; lsb_release -a"),
        parse: |sections| {
            let names = [
                ("id", "Distributor ID"),
                ("description", "Description"),
                ("release", "Release"),
                ("codename", "Codename"),
            ];
            let found = names.map(|(name, label)| Some((name, sections.setting("lsb", ':', label)?)));
            let major = found[2].and_then(|(_, release)| Some(("major_release", release.split('.').next()?)));
            fields! {"lsb" => Value::from_pairs(found.into_iter().chain([major]).flatten())}
        },
    },
];

/// `ID` in os-release, the name that playbooks know, and its family.
const DISTRIBUTIONS: &[(&str, &str, &str)] = &[
    ("debian", "Debian", "Debian"),
    ("raspbian", "Debian", "Debian"),
    ("ubuntu", "Ubuntu", "Debian"),
    ("linuxmint", "Linux Mint", "Debian"),
    ("pop", "Pop!_OS", "Debian"),
    ("kali", "Kali", "Debian"),
    ("devuan", "Devuan", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("centos", "CentOS", "RedHat"),
    ("fedora", "Fedora", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("almalinux", "AlmaLinux", "RedHat"),
    ("ol", "OracleLinux", "RedHat"),
    ("amzn", "Amazon", "RedHat"),
    ("sles", "SLES", "Suse"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("suse", "SUSE", "Suse"),
    ("arch", "Archlinux", "Archlinux"),
    ("alpine", "Alpine", "Alpine"),
    ("gentoo", "Gentoo", "Gentoo"),
];

fn platform(sections: &Sections) -> Fields {
    let words: Vec<_> = sections.text("uname").split(' ').collect();
    let [system, node, kernel, version @ .., machine] = &words[..] else { return Fields::new() };
    let is_intel = matches!(*machine, "i386" | "i486" | "i586" | "i686");
    let architecture = if is_intel { "i386" } else { machine };
    let interfaces = sections.settings("/proc/net/dev", ':').map(|(name, _)| name);
    let apparmor = if sections.has("/sys/kernel/security/apparmor") { "enabled" } else { "disabled" };
    let mut facts = fields! {
        "system" => *system, "kernel" => *kernel, "kernel_version" => version.join(" "), "machine" => *machine,
        "architecture" => architecture, "userspace_bits" => if machine.contains("64") || *machine == "s390x" { "64" } else { "32" },
        "nodename" => *node, "hostname" => node.split('.').next(), "interfaces" => Value::from_iter(interfaces),
        "service_mgr" => service_manager(sections), "pkg_mgr" => package_manager(sections),
        "selinux" => Value::from_pairs(selinux(sections)), "selinux_python_present" => true,
        "apparmor" => Value::from_pairs([("status", apparmor)]), "fips" => sections.text("/proc/sys/crypto/fips_enabled") == "1",
        "module_setup" => true,
    };
    facts.extend((is_intel || *machine == "x86_64").then(|| ("userspace_architecture".into(), architecture.into())));
    facts.extend(sections.text("/etc/machine-id").lines().next().map(|id| ("machine_id".into(), id.into())));
    facts.extend(distribution(sections, system));
    facts
}

fn distribution(sections: &Sections, system: &str) -> Fields {
    let file = if sections.has("/etc/os-release") { "/etc/os-release" } else { "/usr/lib/os-release" };
    let setting = |key: &str| sections.setting(file, '=', key).filter(|value| !value.is_empty());
    let known = |id: &str| DISTRIBUTIONS.iter().find(|known| known.0 == id);
    let own = setting("ID").and_then(known);
    let name = own.map(|own| own.1).or(setting("NAME")).unwrap_or(system);
    let family = own.or_else(|| setting("ID_LIKE")?.split(' ').find_map(known)).map_or(name, |known| known.2);
    let point_release = Some(sections.text("/etc/debian_version"))
        .filter(|text| name == "Debian" && text.starts_with(|c: char| c.is_ascii_digit()));
    let version = point_release.or(setting("VERSION_ID")).unwrap_or("NA");
    let in_brackets = || Some(setting("VERSION")?.split_once('(')?.1.trim_end_matches(')'));
    let mut facts = fields! {
        "distribution" => name, "os_family" => family, "distribution_version" => version,
        "distribution_major_version" => version.split('.').next(),
        "distribution_release" => setting("VERSION_CODENAME").or_else(in_brackets).unwrap_or("NA"),
        "distribution_file_path" => file, "distribution_file_parsed" => sections.has(file), "distribution_file_variety" => family,
    };
    facts.extend(
        point_release
            .and_then(|release| release.split('.').nth(1))
            .map(|minor| ("distribution_minor_version".into(), minor.into())),
    );
    facts
}

fn service_manager(sections: &Sections) -> &str {
    match sections.text("/proc/1/comm") {
        _ if sections.has("/run/systemd/system") => "systemd",
        "openrc-init" => "openrc",
        first if !(first.is_empty() || first == "init" || first.ends_with("sh")) => first,
        _ if sections.has("/sbin/openrc") => "openrc",
        _ if sections.has("/etc/init.d") => "sysvinit",
        _ => "service",
    }
}

/// A Debian host may well have dnf installed, and the reverse.
fn package_manager(sections: &Sections) -> &'static str {
    let managers = [
        ("dnf5", "dnf5"),
        ("dnf", "dnf"),
        ("yum", "yum"),
        ("zypper", "zypper"),
        ("apk", "apk"),
        ("pacman", "pacman"),
        ("emerge", "portage"),
        ("apt-get", "apt"),
    ];
    let installed = |(program, _): &&(&str, &str)| {
        sections.has(&format!("/usr/bin/{program}")) || sections.has(&format!("/sbin/{program}"))
    };
    if sections.has("/etc/debian_version") { managers.iter().rfind(installed) } else { managers.iter().find(installed) }
        .map_or("unknown", |found| found.1)
}

fn selinux(sections: &Sections) -> Fields {
    if !sections.has("/sys/fs/selinux/enforce") {
        return fields! {"status" => "disabled"};
    }
    let configured = |key: &str| sections.setting("/etc/selinux/config", '=', key).unwrap_or("unknown");
    fields! {
        "status" => "enabled", "mode" => if sections.text("/sys/fs/selinux/enforce") == "1" { "enforcing" } else { "permissive" },
        "config_mode" => configured("SELINUX"), "type" => configured("SELINUXTYPE"),
        "policyvers" => sections.text("/sys/fs/selinux/policyvers").parse::<u32>().ok(),
    }
}
