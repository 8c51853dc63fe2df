//! Keeps two runs from working on one host at once.
//!
//! Each shell of a run leaves a mark named after the run and its own process, and goes on only if no other run has a
//! living one. All of it is done by the shell's builtins in its first request, so it costs no round trip and no fork.

use std::time::Duration;

use super::Script;
use super::process::random_marker;
use crate::sh;

/// An idle shell is told this often that its run is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(10);

/// A mark that has gone this long without a heartbeat is a dead run's, whose link was cut so that sshd never noticed.
const LEASE_SECONDS: u32 = 35;

pub const HEARTBEAT_LINE: &[u8] = b"_mark idle\n";

#[derive(Clone)]
pub struct Claim {
    run: String,
    /// What a waiting run is told.
    who: String,
    pub patience: Duration,
}

impl Claim {
    pub fn new(who: &str, patience: Duration) -> Claim {
        Claim { run: random_marker(), who: who.replace(char::is_control, " "), patience }
    }

    /// Defines `_mark`, and takes the lock. While it waits it answers `waiting` once; if it gives up, `held`.
    ///
    /// Anyone may write to the folder, so a mark counts only if it is root's, our own user's or the login user's.
    /// The start time tells a process from a later one with its number.
    pub(super) fn acquire(&self) -> Script {
        sh!(
            r#"if [ -k /dev/shm ]; then _locks=/dev/shm/.push-lock; else _locks=/tmp/.push-lock; fi; _own=$_locks.{}.$$
            _born() { _stat=; read -r _stat <"/proc/$1/stat"; set -- ${_stat##*) }; _birth=${20-0}; }
            _clock() { _now=0; read -r _now _rest </proc/uptime; _now=${_now%.*}; }
            _mark() { [ -z "$_own" ] || { _clock; printf '%s %s %s %s\n' "$1" "$_now" "$_since" {} >|"$_own"; } 2>/dev/null; }
            _rival() {
              _holder=
              for _other in "$_locks".*.*; do
                [ "$_other" != "$_own" ] && [ -f "$_other" ] && [ ! -L "$_other" ] || continue
                _state=busy _beat=0 _started= _who='another run'; [ ! -s "$_other" ] || read -r _state _beat _started _who <"$_other"
                case $_beat${_other##*.} in *[!0-9]*) continue; esac
                _born "${_other##*.}"; _clock
                if [ "$_birth" = 0 ] && ! kill -0 "${_other##*.}" || [ "${_started:-$_birth}" != "$_birth" ]; then rm -f "$_other"; continue; fi
                [ "$_state" = busy ] || [ $((_now - _beat)) -lt {} ] || continue
                case $_other in "${_own%.*}".*) [ "$_state" = trying ] || return 1; continue; esac
                case $(stat -c %u "$_other") in 0 | "$(id -u)" | "${SUDO_UID-0}") _holder=$_who; esac
              done
              [ -n "$_holder" ]
            }
            { _born $$; _since=$_birth _left={} _told=
              trap '[ -z "$_own" ] || rm -f "$_own"' EXIT
              while :; do
                set -C; true >"$_own" || _own=; set +C
                [ -n "$_own" ] || break
                _mark trying; _rival || break
                rm -f "$_own"
                if [ $((_left -= 1)) -lt 0 ]; then printf %s "$_holder"; _own=; _end held 2>&7; exit; fi
                [ -n "$_told" ] || { _told=1; printf %s "$_holder"; _end waiting 2>&7; }
                sleep 0.$((4 + ($$ + _left) % 3)) || sleep 1
              done; } 7>&2 2>/dev/null"#,
            self.run,
            self.who,
            LEASE_SECONDS,
            self.patience.as_secs() * 2
        )
    }
}
