use super::query::Query;
use super::remedy::{Remedied, Remedy};
use super::values::Name;
use crate::error::{Error, Result};
use crate::host::{Fact, Host, Plan, Planned, Planner, Probe, Stop};
use crate::remote::Script;
use crate::resource::file::TextFile;
use crate::resource::parameters::Presence;
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

const CHOSEN: &str = "/etc/locale.gen";
const SUPPORTED: [&str; 2] = ["/usr/share/i18n/SUPPORTED", "/usr/local/share/i18n/SUPPORTED"];

parameters! {
    /// Generates or removes locales, through /etc/locale.gen.
    pub struct LocaleGen {
        /// The locales, such as `en_GB.UTF-8`.
        name: Vec<Name>,
        /// Whether they are to be there.
        state: Presence = "present",
    }
}

/// Whether a locale is generated, by its canonical name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Generated(String);

impl Fact for Generated {
    type State = bool;

    fn probes(facts: &[Generated]) -> Vec<Probe<Generated>> {
        vec![Probe::shell(facts, [sh!("locale -a")], |facts, [output]| {
            let listed: Vec<_> = String::from_utf8_lossy(output.success()?).lines().map(canonical).collect();
            Ok(facts.iter().map(|fact| Ok(listed.contains(&fact.0))).collect())
        })]
    }
}

/// glibc spells `UTF-8` as `utf8`.
fn canonical(name: &str) -> String {
    match name.split_once('.') {
        Some((language, charset)) => format!("{language}.{}", charset.to_lowercase().replace('-', "")),
        None => name.into(),
    }
}

/// Whether a line such as `en_GB.UTF-8 UTF-8` is about a locale.
fn lists(line: &str, name: &Name) -> bool {
    matches!(line.split_whitespace().collect::<Vec<_>>()[..], [first, _] if canonical(first) == canonical(&name.0))
}

impl Module for LocaleGen {
    const NAMES: &[&str] = &["community.general.locale_gen"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.name.is_empty() {
            bail!("`name` is required");
        }
        Ok(self.into_planner())
    }
}

impl Remedied for LocaleGen {
    fn remedy(&self, host: &mut Host<'_>) -> Planned<Remedy> {
        let (mut remedy, is_wanted) = (Remedy::none("locales"), self.state == Presence::Present);
        let generated = |name: &Name| Generated(canonical(&name.0));
        self.name.iter().for_each(|name| host.want(&generated(name)));
        let mut file = TextFile::open(host, CHOSEN)?;
        for name in &self.name {
            if host.get(&generated(name))? == is_wanted {
                continue;
            }
            file.at.existing()?;
            if is_wanted {
                let line = supported_line(host, name)?;
                file.put(Some(line), |line| lists(line.trim_start_matches('#'), name));
            } else {
                file.lines.iter_mut().filter(|line| lists(line, name)).for_each(|line| line.insert_str(0, "# "));
            }
            // Left to itself, it first deletes all locales, and those that the file does not list are lost.
            remedy.script = sh!("locale-gen {}", Script::words(is_wanted.then_some("--keep-existing")));
            remedy.note(format!("{name} -> {}", self.state));
            if host.is_check() {
                host.predict(generated(name), !is_wanted, is_wanted);
            }
        }
        file.save(host).map(|()| remedy)
    }

    fn finish(&self, _: &mut Host<'_>) -> Planned<Plan> {
        Plan::returning(fields! {"mechanism" => "glibc"})
    }
}

fn supported_line(host: &mut Host<'_>, name: &Name) -> Planned<String> {
    let all = Query::<true>(sh!("cat {} {} 2>/dev/null || :", SUPPORTED[0], SUPPORTED[1])).text(host)?;
    let missing = || Stop::Missing(Error::new(format!("{} does not list the locale {name}", SUPPORTED[0])));
    all.lines().find(|line| lists(line, name)).map(|line| line.trim().to_owned()).ok_or_else(missing)
}
