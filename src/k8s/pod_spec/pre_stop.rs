//! A container's `preStop` hook. Most only sleep, until load balancers have let go of the pod.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PreStopHook {
    sleep: Option<SleepAction>,
    exec: ExecAction,
}

#[derive(Deserialize)]
struct SleepAction {
    seconds: u16,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ExecAction {
    command: Vec<String>,
}

impl PreStopHook {
    /// `None` unless it begins with a sleep. One further on may be in a branch that is not taken.
    pub fn sleep_seconds(&self) -> Option<u16> {
        if let Some(sleep) = &self.sleep {
            return Some(sleep.seconds);
        }
        let command = match &self.exec.command[..] {
            [_shell, flag, script @ ..] if flag == "-c" => script,
            command => command,
        };
        let words = command.iter().flat_map(|part| part.split([' ', '\n', ';']));
        let mut words = words.filter(|word| !word.is_empty());
        if words.next()?.rsplit('/').next() != Some("sleep") {
            return None;
        }
        words.next()?.trim_end_matches('s').parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sleep_that_is_sure_to_run_counts() {
        for (hook, seconds) in [
            ("sleep: {seconds: 15}", Some(15)),
            ("exec: {command: [/bin/sleep, '20']}", Some(20)),
            ("exec: {command: [sh, -c, 'sleep 5s; nginx -s quit']}", Some(5)),
            ("exec: {command: [sh, -c, 'while pidof app; do sleep 9; done']}", None),
            ("httpGet: {path: /quit, port: 80}", None),
        ] {
            let hook: PreStopHook = serde_saphyr::from_str(hook).unwrap();
            assert_eq!(hook.sleep_seconds(), seconds);
        }
    }
}
