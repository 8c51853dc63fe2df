//! Services on a host that systemd does not run, such as a container.

use bstr::ByteSlice;

use crate::host::{Difference, Fact, Probe};
use crate::sh;

/// Whether systemd runs the host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HasSystemd;

impl Fact for HasSystemd {
    type State = bool;
    const LASTING: bool = true;

    fn probes(_: &[HasSystemd]) -> Vec<Probe<HasSystemd>> {
        vec![Probe::single(&HasSystemd, sh!("[ -d /run/systemd/system ]"), |_, output| Ok(output.status == 0))]
    }
}

/// A script in `/etc/init.d`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InitScript {
    pub name: String,
    /// Text in the process list that shows it to be running, for a script without `status`.
    pub pattern: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Standing {
    pub is_running: bool,
    pub is_enabled: bool,
}

impl Fact for InitScript {
    type State = Option<Standing>;

    fn probes(scripts: &[InitScript]) -> Vec<Probe<InitScript>> {
        let probe = |script: &InitScript| {
            let runs = match &script.pattern {
                Some(pattern) => sh!("case $(ps -eww -o args) in *{}*) ;; *) false ;; esac", pattern),
                None => sh!(r#""/etc/init.d/$_name" status >/dev/null 2>&1"#),
            };
            let read = sh!(
                r#"_name={}; if [ ! -d /run/systemd/system ] && [ -x "/etc/init.d/$_name" ]; then
                  echo exists; if {}; then echo running; fi
                  for _link in /etc/rc[2-5].d/S??"$_name"; do [ ! -L "$_link" ] || echo enabled; done
                fi"#,
                script.name,
                runs
            );
            Probe::single(script, read, |_, output| {
                let printed = output.success()?;
                let says = |word| printed.contains_str(word);
                Ok(says("exists").then(|| Standing { is_running: says("running"), is_enabled: says("enabled") }))
            })
        };
        scripts.iter().map(probe).collect()
    }

    fn differences(&self, predicted: &Option<Standing>, found: &Option<Standing>) -> Vec<Difference> {
        let word = |standing: &Option<Standing>| {
            if standing.is_some_and(|its| its.is_enabled) { "enabled" } else { "disabled" }
        };
        Difference::between(&self.name, word(predicted), word(found)).into_iter().collect()
    }
}
