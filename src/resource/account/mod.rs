//! Users and groups, and what they may do.

mod authorized_key;
mod getent;
mod group;
mod known_hosts;
mod pam_limits;
mod pamd;
mod password;
mod records;
mod ssh_key;
mod sudoers;
mod user;

use super::Definition;

pub const MODULES: &[Definition] = &[
    Definition::of::<authorized_key::AuthorizedKey>(),
    Definition::of::<getent::Getent>(),
    Definition::of::<group::Group>(),
    Definition::of::<known_hosts::KnownHosts>(),
    Definition::of::<pam_limits::PamLimits>(),
    Definition::of::<pamd::Pamd>(),
    Definition::of::<sudoers::Sudoers>(),
    Definition::of::<user::User>(),
];
