use super::rule::{Action, Direction, Match, Tuple};
use super::status::{Status, TheFirewall};
use crate::error::{Error, Result};
use crate::host::{Diff, DiffLine, Host, Plan, Planned, Planner, Stop, planner};
use crate::remote::Script;
use crate::resource::firewall::commit::Settings;
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

choices! {
    pub enum State { Enabled = "enabled", Disabled = "disabled", Reloaded = "reloaded", Reset = "reset" }
}

choices! {
    pub enum Policy { Allow = "allow", Deny = "deny", Reject = "reject" }
}

choices! {
    pub enum Logging { On = "on", Off = "off", Low = "low", Medium = "medium", High = "high", Full = "full" }
}

choices! {
    pub enum Origin { Zero = "zero", FirstV4 = "first-ipv4", LastV4 = "last-ipv4", FirstV6 = "first-ipv6", LastV6 = "last-ipv6" }
}

parameters! {
    /// Manages ufw: whether it runs, its policies, its logging and its rules.
    pub struct Ufw {
        ..traffic: Match,
        /// What to do with the firewall as a whole.
        state: Option<State>,
        /// The policy for `direction`, which is incoming unless given.
        default | policy: Option<Policy>,
        /// How much to log.
        logging: Option<Logging>,
        /// What a rule does with the traffic.
        rule: Option<Action>,
        /// Remove the rule.
        delete: bool = false,
        /// The number that a new rule gets.
        insert: Option<i64>,
        /// What `insert` counts from.
        insert_relative_to: Origin = "zero",
    }
}

impl Module for Ufw {
    const NAMES: &[&str] = &["community.general.ufw"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        if self.rule.is_some() {
            self.traffic.check()?;
        } else if self.state.is_none() && self.default.is_none() && self.logging.is_none() {
            bail!("one of `state`, `default`, `logging` and `rule` is required");
        }
        let guard = Settings::of(controller)?.guard;
        Ok(planner(move |host| self.plan(host, guard)))
    }
}

impl Ufw {
    fn plan(&self, host: &mut Host<'_>, guard: Option<u64>) -> Planned<Plan> {
        host.want(&TheFirewall);
        if !host.is_check() && host.predicted(&TheFirewall).is_none() {
            host.settled("ufw's files")?;
        }
        let before = host.get(&TheFirewall)?.ok_or_else(|| Stop::Missing(Error::new("the host has no ufw")))?;
        let mut after = before.clone();
        if self.state == Some(State::Reset) {
            after.commands.push(sh!("ufw --force reset"));
            (after.is_active, after.actions) = (false, after.actions + 1);
            after.rules.clear();
            // Whatever its manual says, a reset keeps the policies.
            after.settings.insert("ENABLED", "no".into());
        }
        self.plan_settings(&mut after);
        if let Some(action) = self.rule {
            let tuples = self.traffic.tuples(host, action, after.setting("IPV6") == "yes")?;
            self.plan_rule(&mut after, action, &tuples);
        }
        self.plan_state(&mut after);
        let only_opens = self.state.is_none()
            && self.default.is_none_or(|policy| policy == Policy::Allow)
            && self.rule.is_none_or(|action| (action == Action::Allow) != self.delete);
        after.guard = after.guard.or(guard.filter(|_| !only_opens));
        host.show(describe(&before, &after));
        host.set(TheFirewall, Some(before), Some(after));
        Plan::returning(fields! {})
    }

    fn plan_settings(&self, status: &mut Status) {
        if let Some(policy) = self.default {
            let (name, way) = match self.traffic.direction {
                Some(Direction::Out | Direction::Outgoing) => ("DEFAULT_OUTPUT_POLICY", "outgoing"),
                Some(Direction::Routed) => ("DEFAULT_FORWARD_POLICY", "routed"),
                _ => ("DEFAULT_INPUT_POLICY", "incoming"),
            };
            let target = ["accept", "drop", "reject"][policy as usize];
            set(status, name, target, sh!("ufw default {} {}", policy.to_string(), way));
        }
        let level = match self.logging {
            Some(Logging::On) => (status.setting("LOGLEVEL") == "off").then_some(Logging::Low),
            other => other,
        };
        if let Some(level) = level.map(|level| level.to_string()) {
            set(status, "LOGLEVEL", &level, sh!("ufw logging {}", level));
        }
    }

    fn plan_state(&self, status: &mut Status) {
        let (is_active, enabled, command) = match self.state {
            Some(State::Enabled) => (true, "yes", sh!("ufw --force enable")),
            Some(State::Disabled) => (false, "no", sh!("ufw disable")),
            Some(State::Reloaded) => {
                status.actions += 1;
                return status.commands.push(sh!("ufw reload"));
            }
            _ => return,
        };
        if (status.is_active, status.setting("ENABLED")) != (is_active, enabled) {
            status.settings.insert("ENABLED", enabled.into());
            status.is_active = is_active;
            status.commands.push(command);
        }
    }

    fn plan_rule(&self, status: &mut Status, action: Action, tuples: &[Tuple]) {
        let (before, position) = (status.rules.clone(), self.position(&status.rules));
        for tuple in tuples {
            let same_traffic = status.rules.iter().position(|rule| rule.traffic == tuple.traffic);
            match same_traffic {
                Some(index) if self.delete => {
                    let rule = &status.rules[index];
                    if rule.action == tuple.action && (tuple.comment.is_empty() || rule.comment == tuple.comment) {
                        status.rules.remove(index);
                    }
                }
                // ufw does not insert a rule for traffic that has one.
                Some(_) if position.is_some() => {}
                Some(index) => status.rules[index] = tuple.clone(),
                None if self.delete => {}
                None => status.rules.push(tuple.clone()),
            }
        }
        if status.rules != before {
            let verb = if self.delete {
                sh!("delete")
            } else {
                Script::words(position.map(|number| sh!("insert {}", number.to_string())))
            };
            let route = Script::words(self.traffic.route.then_some("route"));
            status.commands.push(sh!("ufw {} {} {} {}", route, verb, action.to_string(), self.traffic.words()));
        }
    }

    /// IPv4 rules are numbered first. A number past the last rule appends.
    fn position(&self, rules: &[Tuple]) -> Option<i64> {
        let (all, ipv4) = (rules.len() as i64, rules.iter().filter(|rule| !rule.is_ipv6).count() as i64);
        let origin = match self.insert_relative_to {
            Origin::Zero => 0,
            Origin::FirstV4 => 1,
            Origin::LastV4 => ipv4.max(1),
            Origin::FirstV6 => ipv4 + 1,
            Origin::LastV6 => all.max(ipv4 + 1),
        };
        Some(origin.saturating_add(self.insert?)).filter(|number| *number <= all)
    }
}

fn set(status: &mut Status, name: &'static str, value: &str, command: Script) {
    if status.settings.insert(name, value.into()).as_deref() != Some(value) {
        status.commands.push(command);
    }
}

fn describe(before: &Status, after: &Status) -> Diff {
    let mut diff = Diff::new("ufw").field("active", before.is_active, after.is_active);
    for (name, value) in &after.settings {
        diff = diff.field(name, before.setting(name), value);
    }
    let lacking = |from: &Status, other: &Status| -> Vec<_> {
        from.rules.iter().filter(|rule| !other.rules.contains(rule)).map(Tuple::to_string).collect()
    };
    diff.lines.extend(lacking(before, after).into_iter().map(DiffLine::Removed));
    diff.lines.extend(lacking(after, before).into_iter().map(DiffLine::Added));
    diff
}
