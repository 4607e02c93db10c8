//! The private key that a git source may carry in `?sshkey=`.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::net::Secret;
use crate::support::files::Staging;
use crate::support::scratch;

pub const SSH_VARIABLE: &str = "GIT_SSH_COMMAND";

/// An SSH key is a file that only its owner can read, and that is removed when this is dropped or
/// the run is interrupted. ssh takes a key in no other way.
pub struct SshKey {
    /// This is the user's own ssh command, with the key added.
    pub command: String,
    _folder: Staging,
}

impl SshKey {
    pub fn write(encoded: &Secret) -> Result<Self> {
        // `base64` wraps its lines. The decoder's error would show a byte of the key.
        let key = BASE64_STANDARD.decode(encoded.expose().replace(['\r', '\n'], "")).ok();
        let key = key.context("its sshkey is not Base64; a + in it is written %2B")?;
        let folder = scratch::folder()?;
        let path = folder.fresh_path();
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?.write_all(&key)?;
        let ssh = std::env::var(SSH_VARIABLE).ok().filter(|own| !own.is_empty());
        let path = path.to_string_lossy();
        let command =
            format!("{} -i {}", ssh.as_deref().unwrap_or("ssh"), shlex::try_quote(&path)?);
        Ok(Self { command, _folder: folder })
    }
}
