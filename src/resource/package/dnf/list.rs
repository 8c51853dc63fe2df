//! What dnf's `list` returns.

use bstr::ByteSlice;

use crate::host::{Host, Plan, Planned};
use crate::remote::Script;
use crate::resource::package::query::after_writes;
use crate::resource::package::rpm::parse_row;
use crate::resource::system::query::Query;
use crate::template::Value;
use crate::{fields, sh};

pub fn list(host: &mut Host<'_>, program: &Script, what: &str) -> Planned<Plan> {
    let query = |state: &str, which: Script| {
        let format = format!("%{{name}} %{{arch}} %{{epoch}}:%{{version}}-%{{release}} {state} %{{repoid}}\\n");
        sh!("_dnf -q repoquery --queryformat {} {}", format, which)
    };
    let script = match what {
        "repos" | "repositories" => sh!("_dnf -q repolist"),
        "installed" => query("installed", sh!("--installed")),
        "available" => query("available", sh!("--available")),
        "updates" | "upgrades" => query("available", sh!("--upgrades")),
        name => sh!("{} && {}", query("installed", sh!("--installed {}", name)), query("available", sh!("{}", name))),
    };
    after_writes(host)?;
    let output = host.get(&Query::<false>(sh!("{}\n{}", program, script)))?;
    let describe = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        if matches!(what, "repos" | "repositories") {
            return (!line.starts_with("repo id"))
                .then_some(fields! {"repoid" => *words.first()?, "state" => "enabled"});
        }
        let its = parse_row(line)?;
        let (epoch, nevra) = (its.epoch.unwrap_or(0).to_string(), its.full_name());
        Some(fields! {
            "envra" => format!("{epoch}:{nevra}"), "nevra" => nevra, "epoch" => epoch, "name" => its.name,
            "arch" => its.architecture, "version" => its.version, "release" => its.release,
            "yumstate" => *words.get(3)?, "repo" => *words.get(4)?,
        })
    };
    let results =
        Value::from_iter(output.success()?.to_str_lossy().lines().filter_map(describe).map(Value::from_pairs));
    Plan::returning(fields! {"results" => results, "msg" => ""})
}
