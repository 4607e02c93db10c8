//! Fetches revisions through the user's `git`, and so with their logins and URL rewrites.

mod checkout;
mod command;
mod hint;
mod kept;
mod objects;
mod pack;
mod repository;
mod ssh_key;
mod transfer;

use anyhow::{Result, ensure};

pub use self::checkout::Checkout;
use self::repository::on_server;
pub use self::repository::{Refs, Repositories};
use crate::module::{ObjectFormat, ObjectId};
use crate::net::{Secret, WrittenUrl};

/// A git source is a repository, with the revision that is wanted of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GitSource {
    /// This is the URL as git gets it. It may be a path.
    pub url: WrittenUrl,
    pub revision: Option<String>,
    /// This is a private key in Base64, from `?sshkey=`.
    pub ssh_key: Option<Secret>,
    /// It tells whether it was named by its path from the unit, and so lies beside the unit in
    /// every job.
    pub is_relative: bool,
    /// `?depth=` sets it, with which the engines prefer a branch to a tag of the same name.
    pub is_shallow: bool,
}

impl GitSource {
    /// Tells one repository from another. It may hold a secret.
    pub(super) fn repository_key(&self) -> String {
        // Over SSH, a user other than git may decide which repository a path names.
        if self.url.is_http() || self.url.expose().starts_with("ssh://git@") {
            self.url.expose_without_login()
        } else {
            self.url.expose().to_owned()
        }
    }

    pub(super) fn revision_or_head(&self) -> &str {
        self.revision.as_deref().unwrap_or("HEAD")
    }

    fn likely_format(&self) -> ObjectFormat {
        self.revision_or_head().parse().map_or(ObjectFormat::Sha1, ObjectId::format)
    }

    /// Returns the whole name of the server's ref that `init` would take, and its commit.
    pub(super) fn find_in<'r>(&self, refs: &'r Refs) -> Option<(&'r str, ObjectId)> {
        let name = on_server(self.revision_or_head());
        let mut starts = ["", "refs/", "refs/tags/", "refs/heads/"];
        if self.is_shallow {
            starts.reverse();
        }
        let found = starts.iter().find_map(|start| refs.get_key_value(&format!("{start}{name}")));
        found.map(|(name, commit)| (name.as_str(), *commit))
    }

    /// Refuses what git would take for an option, a command or a refspec.
    fn validate(&self) -> Result<()> {
        let url = &self.url;
        let is_command = ["ext::", "ext://", "fd::", "fd://"]
            .iter()
            .any(|start| url.expose().starts_with(start));
        let revision = self.revision_or_head();
        ensure!(
            !url.expose().starts_with('-') && !is_command,
            "the URL is not one that git fetches from"
        );
        ensure!(
            !revision.starts_with(['-', '+']) && !revision.contains([':', '*', '\0']),
            "{revision:?} is not a branch, tag or commit"
        );
        // It would go to ssh as a part of the user's name, and come back in ssh's errors.
        ensure!(
            url.is_http() || !url.has_password(),
            "git takes a password only in an https:// URL; over SSH, use a key"
        );
        Ok(())
    }
}
