//! Processors, memory, disks, and what the host runs on.

use std::collections::BTreeSet;

use super::{Group, Sections};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{fields, sh};

pub const GROUPS: &[Group] = &[
    Group {
        name: "hardware",
        subset: "hardware",
        facts: "processor processor_count processor_cores processor_threads_per_core processor_vcpus processor_nproc \
                memtotal_mb memfree_mb swaptotal_mb swapfree_mb memory_mb uptime_seconds loadavg \
                bios_date bios_vendor bios_version board_name board_vendor chassis_vendor \
                product_name product_serial product_uuid product_version system_vendor",
        script: |_| {
            sh!(
                "_part cpus; cat /proc/cpuinfo; _part nproc; nproc; _files /proc/meminfo /proc/uptime /proc/loadavg /sys/class/dmi/id/[bcps]*_*"
            )
        },
        parse: |sections| [processors(sections), memory(sections), machine(sections)].into_iter().flatten().collect(),
    },
    Group {
        name: "mounts",
        subset: "hardware",
        facts: "mounts",
        // A network file system that hangs must not hang the run.
        script: |seconds| {
            sh!(
                r#"_files /proc/mounts; _part uuids; ls -l /dev/disk/by-uuid
            while read -r _device _point _rest; do case $_device in /* | *:/*)
              _part "at $_point"; timeout {} stat -f -c '%S %b %a %c %d' "$(printf %b "$_point")"; esac
            done </proc/mounts"#,
                seconds
            )
        },
        parse: |sections| fields! {"mounts" => Value::from_iter(sections.text("/proc/mounts").lines().filter_map(|line| mount(sections, line)))},
    },
    Group {
        name: "devices",
        subset: "hardware",
        facts: "devices",
        script: |_| {
            sh!(
                "_files /sys/block/*/size /sys/block/*/removable /sys/block/*/queue/rotational /sys/block/*/device/model /sys/block/*/*/start /sys/block/*/*/size"
            )
        },
        parse: devices,
    },
    Group {
        name: "virtual",
        subset: "virtual",
        facts: "virtualization_type virtualization_role virtualization_tech_guest virtualization_tech_host",
        script: |_| {
            sh!("_marks /.dockerenv /run/.containerenv /proc/xen /dev/kvm
            _files /run/systemd/container /sys/class/dmi/id/product_name /sys/class/dmi/id/sys_vendor; _part flags; grep -m1 -ow hypervisor /proc/cpuinfo")
        },
        parse: virtualization,
    },
];

fn processors(sections: &Sections) -> Fields {
    let values = |keys: &'static [&str]| {
        sections.settings("cpus", ':').filter(|(key, _)| keys.contains(key)).map(|(_, value)| value)
    };
    let first = |keys| values(keys).next().and_then(|value| value.parse::<usize>().ok()).unwrap_or(1).max(1);
    let (threads, sockets) = (values(&["processor"]).count(), values(&["physical id"]).collect::<BTreeSet<_>>().len());
    fields! {
        "processor" => Value::from_iter(values(&["processor", "vendor_id", "model name"])),
        "processor_count" => if sockets == 0 { threads } else { sockets }, "processor_cores" => first(&["cpu cores"]),
        "processor_threads_per_core" => (first(&["siblings"]) / first(&["cpu cores"])).max(1), "processor_vcpus" => threads,
        "processor_nproc" => sections.text("nproc").parse().unwrap_or(threads),
    }
}

fn memory(sections: &Sections) -> Fields {
    let megabytes = |key| {
        sections
            .setting("/proc/meminfo", ':', key)
            .and_then(|size| size.trim_end_matches(" kB").parse::<u32>().ok())
            .map_or(0, |size| i64::from(size / 1024))
    };
    let [total, free, buffers, cached, swap, swap_free, swap_cached] =
        ["MemTotal", "MemFree", "Buffers", "Cached", "SwapTotal", "SwapFree", "SwapCached"].map(megabytes);
    let detail = [
        ("real", fields! {"total" => total, "free" => free, "used" => total - free}),
        ("nocache", fields! {"free" => free + buffers + cached, "used" => total - free - buffers - cached}),
        ("swap", fields! {"total" => swap, "free" => swap_free, "used" => swap - swap_free, "cached" => swap_cached}),
    ];
    let detail = Value::from_pairs(detail.map(|(name, sizes)| (name, Value::from_pairs(sizes))));
    fields! {"memtotal_mb" => total, "memfree_mb" => free, "swaptotal_mb" => swap, "swapfree_mb" => swap_free, "memory_mb" => detail}
}

fn machine(sections: &Sections) -> Fields {
    let numbers =
        |name: &str| sections.text(name).split(' ').filter_map(|word| word.parse::<f64>().ok()).collect::<Vec<_>>();
    let mut facts = fields! {
        "uptime_seconds" => numbers("/proc/uptime").first().map(|seconds| *seconds as u64),
        "loadavg" => Value::from_pairs(["1m", "5m", "15m"].into_iter().zip(numbers("/proc/loadavg"))),
    };
    for name in GROUPS[0].facts.split_whitespace().skip_while(|name| !name.starts_with("bios")) {
        let text = sections.text(&format!("/sys/class/dmi/id/{}", name.replace("system", "sys")));
        facts.insert(name.into(), if text.is_empty() { "NA" } else { text }.into());
    }
    facts
}

fn mount(sections: &Sections, line: &str) -> Option<Value> {
    let [device, point, kind, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    let name = Some(format!("at {point}"))
        .filter(|name| sections.has(name) && kind != "none" && (device.starts_with('/') || device.contains(":/")))?;
    let link = sections
        .text("uuids")
        .lines()
        .filter_map(|line| line.split_once(" -> "))
        .find(|(_, target)| target.rsplit('/').next() == device.rsplit('/').next());
    let uuid = link.and_then(|(start, _)| start.rsplit(' ').next()).unwrap_or("N/A");
    let mut mount = fields! {"mount" => point.replace("\\040", " "), "device" => device, "fstype" => kind, "options" => options, "uuid" => uuid};
    if let [size, blocks, free, inodes, inodes_free] =
        sections.text(&name).split(' ').filter_map(|word| word.parse::<u64>().ok()).collect::<Vec<_>>()[..]
    {
        mount.extend(fields! {
            "size_total" => size.saturating_mul(blocks), "size_available" => size.saturating_mul(free), "block_size" => size,
            "block_total" => blocks, "block_available" => free, "block_used" => blocks.saturating_sub(free),
            "inode_total" => inodes, "inode_available" => inodes_free, "inode_used" => inodes.saturating_sub(inodes_free),
        });
    }
    Some(Value::from_pairs(mount))
}

fn devices(sections: &Sections) -> Fields {
    let folders = |under: &str, file: &str| -> Vec<String> {
        let names = sections.all().filter_map(|(path, _)| path.strip_prefix(under)?.strip_suffix(file));
        names.filter(|name| !name.contains('/')).map(str::to_owned).collect()
    };
    let disk = |name: String| {
        let folder = format!("/sys/block/{name}/");
        let read = |file: &str| sections.text(&format!("{folder}{file}"));
        let partition = |part: String| {
            (
                part.clone(),
                Value::from_pairs(
                    fields! {"start" => read(&format!("{part}/start")), "sectors" => read(&format!("{part}/size")).parse::<u64>().ok()},
                ),
            )
        };
        let described = fields! {
            "sectors" => read("size").parse::<u64>().ok(), "removable" => read("removable"), "rotational" => read("queue/rotational"),
            "model" => Some(read("device/model")).filter(|model| !model.is_empty()),
            "partitions" => Value::from_pairs(folders(&folder, "/start").into_iter().map(partition)),
        };
        (name, Value::from_pairs(described))
    };
    fields! {"devices" => Value::from_pairs(folders("/sys/block/", "/size").into_iter().map(disk))}
}

fn virtualization(sections: &Sections) -> Fields {
    let maker =
        [sections.text("/sys/class/dmi/id/product_name"), sections.text("/sys/class/dmi/id/sys_vendor")].join(" ");
    let makers = [
        ("VMware", "VMware"),
        ("VirtualBox", "virtualbox"),
        ("OpenStack", "openstack"),
        ("HVM domU", "xen"),
        ("Virtual Machine", "VirtualPC"),
        ("Parallels", "parallels"),
    ];
    let containers = [("/.dockerenv", "docker"), ("/run/.containerenv", "podman"), ("/proc/xen", "xen")];
    let guest = containers.into_iter().find(|(mark, _)| sections.has(mark)).map(|(_, kind)| kind);
    let guest = guest.or(Some(sections.text("/run/systemd/container")).filter(|kind| !kind.is_empty()));
    let container = guest.filter(|kind| *kind != "xen").map(|_| "container");
    let guest = guest.or_else(|| makers.into_iter().find(|(sign, _)| maker.contains(sign)).map(|(_, kind)| kind));
    let (guest, host) =
        (guest.or((!sections.text("flags").is_empty()).then_some("kvm")), sections.has("/dev/kvm").then_some("kvm"));
    fields! {
        "virtualization_type" => guest.or(host).unwrap_or("NA"),
        "virtualization_role" => guest.map(|_| "guest").or(host.map(|_| "host")).unwrap_or("NA"),
        "virtualization_tech_guest" => Value::from_iter(container.into_iter().chain(guest)),
        "virtualization_tech_host" => Value::from_iter(host),
    }
}
