//! The user, the environment, the clock, and facts that the host defines itself.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::{Group, Sections};
use crate::source::Source;
use crate::template::value::Fields;
use crate::template::{Value, json};
use crate::{fields, sh};

pub const GROUPS: &[Group] = &[
    Group {
        name: "user",
        subset: "min",
        facts: "user_id user_uid user_gid user_gecos user_dir user_shell real_user_id effective_user_id real_group_id effective_group_id env",
        script: |_| {
            sh!(r#"_part account; _id=$(id -u); getent passwd "$_id" || grep "^[^:]*:[^:]*:$_id:" /etc/passwd
            _part env; if [ -r /proc/$$/environ ]; then cat /proc/$$/environ; else env -0; fi | tr '\0' '\1'"#)
        },
        parse: user,
    },
    Group {
        name: "date_time",
        subset: "min",
        facts: "date_time",
        script: |_| sh!("_part date; date '+%s %z %Z'"),
        parse: date_time,
    },
    Group {
        name: "local",
        subset: "min",
        facts: "ansible_local",
        script: |folder| {
            sh!(
                r#"for _fact in {}/*.fact; do if [ -x "$_fact" ]; then _part "$_fact"; "$_fact"; else _files "$_fact"; fi; done"#,
                folder
            )
        },
        parse: |sections| {
            let name = |path: &str| path.rsplit('/').next().unwrap_or(path).trim_end_matches(".fact").to_owned();
            fields! {"ansible_local" => Value::from_pairs(sections.all().map(|(path, text)| (name(path), local_fact(path, text))))}
        },
    },
    Group {
        name: "python",
        subset: "min",
        facts: "python python_version",
        script: |_| sh!("_part path; command -v python3; _part version; python3 -V"),
        parse: |sections| {
            let version = sections.text("version").trim_start_matches("Python ");
            let numbers: Vec<u32> = version.split('.').filter_map(|number| number.parse().ok()).collect();
            let [major, minor, micro] = numbers[..] else { return Fields::new() };
            let parts = Value::from_pairs(fields! {"major" => major, "minor" => minor, "micro" => micro});
            let python = fields! {"version" => parts, "version_info" => numbers, "executable" => sections.text("path"), "type" => "cpython"};
            fields! {"python" => Value::from_pairs(python), "python_version" => version}
        },
    },
    Group {
        name: "ssh_pub_keys",
        subset: "min",
        facts: "ssh_host_key_rsa_public ssh_host_key_rsa_public_keytype ssh_host_key_ecdsa_public ssh_host_key_ecdsa_public_keytype \
                ssh_host_key_ed25519_public ssh_host_key_ed25519_public_keytype",
        script: |_| sh!("_files /etc/ssh/ssh_host_*_key.pub"),
        parse: |sections| {
            let key = |kind: &str| {
                let mut words = sections.text(&format!("/etc/ssh/ssh_host_{kind}_key.pub")).split(' ');
                Some(
                    fields! {format!("ssh_host_key_{kind}_public_keytype") => words.next()?, format!("ssh_host_key_{kind}_public") => words.next()?},
                )
            };
            ["rsa", "ecdsa", "ed25519"].into_iter().filter_map(key).flatten().collect()
        },
    },
    Group {
        name: "cmdline",
        subset: "min",
        facts: "cmdline proc_cmdline",
        script: |_| sh!("_files /proc/cmdline"),
        parse: |sections| {
            let words = sections.text("/proc/cmdline").split_whitespace();
            let options = Value::from_pairs(words.map(|word| {
                word.split_once('=').map_or((word, true.into()), |(name, value)| (name, Value::from(value)))
            }));
            fields! {"cmdline" => &options, "proc_cmdline" => options}
        },
    },
];

fn user(sections: &Sections) -> Fields {
    let variables = sections.text("env").split('\u{1}').filter_map(|variable| variable.split_once('='));
    let mut facts = fields! {"env" => Value::from_pairs(variables)};
    if let [name, _, uid, gid, gecos, home, shell] = sections.text("account").split(':').collect::<Vec<_>>()[..] {
        let (uid, gid) = (uid.parse::<u32>().ok(), gid.parse::<u32>().ok());
        facts.extend(fields! {
            "user_id" => name, "user_uid" => uid, "user_gid" => gid, "user_gecos" => gecos, "user_dir" => home, "user_shell" => shell,
            "real_user_id" => uid, "effective_user_id" => uid, "real_group_id" => gid, "effective_group_id" => gid,
        });
    }
    facts
}

fn date_time(sections: &Sections) -> Fields {
    let read = || {
        let [second, offset, zone] = sections.text("date").split(' ').collect::<Vec<_>>()[..] else { return None };
        let (time, hhmm) = (Timestamp::from_second(second.parse().ok()?).ok()?, offset.parse::<i32>().ok()?);
        let local =
            time.to_zoned_datetime(TimeZone::fixed(Offset::from_seconds((hhmm / 100 * 60 + hhmm % 100) * 60).ok()?));
        let formats = [
            ("year", "%Y"),
            ("month", "%m"),
            ("day", "%d"),
            ("hour", "%H"),
            ("minute", "%M"),
            ("second", "%S"),
            ("weekday", "%A"),
            ("weekday_number", "%w"),
            ("weeknumber", "%W"),
            ("epoch", "%s"),
            ("epoch_int", "%s"),
            ("date", "%F"),
            ("time", "%T"),
            ("iso8601_basic", "%Y%m%dT%H%M%S%6f"),
            ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
            ("tz_offset", "%z"),
        ];
        let universal = [("iso8601", "%FT%TZ"), ("iso8601_micro", "%FT%T.%6fZ")]
            .map(|(name, format)| (name, time.strftime(format).to_string()));
        let parts = formats.map(|(name, format)| (name, local.strftime(format).to_string()));
        Some(Value::from_pairs(
            parts.into_iter().chain(universal).chain([("tz", zone.into()), ("tz_dst", zone.into())]),
        ))
    };
    read().map(|parts| fields! {"date_time" => parts}).unwrap_or_default()
}

/// JSON, or else INI.
fn local_fact(path: &str, text: &str) -> Value {
    let as_ini = |_| {
        let mut sections = indexmap::IndexMap::<String, Fields>::new();
        for setting in crate::config::read_ini(&Source::new(path, text))? {
            sections
                .entry(setting.section)
                .or_default()
                .insert(setting.name.to_lowercase().into(), setting.value.into());
        }
        Ok(Value::from_pairs(sections.into_iter().map(|(name, settings)| (name, Value::from_pairs(settings)))))
    };
    json::loads(text)
        .or_else(as_ini)
        .unwrap_or_else(|_: crate::error::Error| format!("{path} is neither JSON nor INI").into())
}
