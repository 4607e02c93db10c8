//! The environment of the launcher's child, with a record of what the launcher has changed in it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use crate::support::environment::Environment;

/// Followed by a variable's name, these hold what it was set to, and what it was before.
const SET: &str = "TFBAKE_LAUNCHER_SET_";
const WAS: &str = "TFBAKE_LAUNCHER_WAS_";

/// These are the variables that a child is to get. They have no `Debug`, as they hold tokens.
#[derive(Clone)]
pub struct Variables(BTreeMap<OsString, OsString>);

impl Variables {
    pub fn of_process() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// An empty one counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn remove(&mut self, name: &str) -> Option<OsString> {
        self.0.remove(OsStr::new(name))
    }

    /// Sets it so that `restore` can undo that, also in a process further down.
    pub fn change(&mut self, name: &str, value: impl Into<OsString>) {
        let value = value.into();
        if let Some(before) = self.remove(name) {
            self.set(&format!("{WAS}{name}"), before);
        }
        self.set(&format!("{SET}{name}"), &value);
        self.set(name, value);
    }

    /// Returns what a launcher further up has changed it to.
    pub fn changed_to(&self, name: &str) -> Option<&OsStr> {
        self.get(&format!("{SET}{name}"))
    }

    /// A value that some program has set since then is that program's, and stays.
    pub fn restore(&mut self, name: &str) {
        let before = self.remove(&format!("{WAS}{name}"));
        let Some(set) = self.remove(&format!("{SET}{name}")) else { return };
        if self.get(name) == Some(&set) {
            self.remove(name);
            self.0.extend(before.map(|before| (name.into(), before)));
        }
    }

    /// Returns the value of a list such as PATH, with `folder` first. `default` stands for an unset
    /// one.
    pub fn list_with(&self, name: &str, folder: &Path, default: &str) -> OsString {
        [folder.as_os_str(), self.get(name).unwrap_or(default.as_ref())].join(":".as_ref())
    }

    pub fn environment(&self) -> Environment {
        Environment::of(self.0.clone())
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0);
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_undone_unless_another_has_followed_it() {
        let before = [("OLD", "site"), ("EMPTY", ""), ("HOOKED", "site")];
        let mut variables =
            Variables(before.map(|(name, value)| (name.into(), value.into())).into());
        let mut expected = variables.clone();
        let names = ["OLD", "EMPTY", "HOOKED", "NEW"];
        names.iter().for_each(|name| variables.change(name, "ours"));
        variables.set("HOOKED", "theirs");
        expected.set("HOOKED", "theirs");
        names.iter().for_each(|name| variables.restore(name));
        assert!(variables.0 == expected.0);
    }
}
