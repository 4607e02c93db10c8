//! Image names. oci-client's parser compiles a regular expression that takes longer than a whole
//! unchanged build, and it has no IPv6 hosts.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::Digest;
use crate::support::error::{Problem, problem};

pub const DOCKER_HUB: &str = "docker.io";
const DOCKER_HUB_NAMES: [&str; 3] = [DOCKER_HUB, "index.docker.io", "registry-1.docker.io"];

/// A reference is an image's name, with its tag or its digest or both.
///
/// <https://pkg.go.dev/github.com/distribution/reference>
#[derive(Clone, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Reference {
    pub host: String,
    pub path: String,
    /// It is `latest` where neither a tag nor a digest was written.
    pub tag: Option<String>,
    pub digest: Option<Digest>,
}

impl Reference {
    pub fn repository(&self) -> String {
        format!("{}/{}", self.host, self.path)
    }

    /// Returns what a registry is asked for.
    pub fn selector(&self) -> String {
        self.digest
            .map(|digest| digest.to_string())
            .or_else(|| self.tag.clone())
            .unwrap_or_default()
    }

    pub fn at(&self, digest: Digest) -> Self {
        Self { tag: None, digest: Some(digest), ..self.clone() }
    }
}

/// Returns the host that gets a registry's requests.
pub fn api_host(host: &str) -> &str {
    if host == DOCKER_HUB { "registry-1.docker.io" } else { host }
}

/// Returns the host in lower case, and with one name for Docker Hub.
pub fn canonical_host(host: &str) -> String {
    let host = host.to_ascii_lowercase();
    if DOCKER_HUB_NAMES.contains(&host.as_str()) { DOCKER_HUB.to_owned() } else { host }
}

impl FromStr for Reference {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        // The text is not repeated: people do try USER:PASSWORD@HOST.
        let invalid = |why: &str| {
            problem!("not an image name such as registry.example/team/runner:v1 ({why})")
        };
        let text = text.strip_prefix("docker://").unwrap_or(text);
        if text.contains("://") {
            return Err(invalid("remove the scheme; a registry without TLS needs --plain-http"));
        }
        let (name, digest) = match text.split_once('@') {
            Some((name, digest)) => (
                name,
                Some(
                    Digest::from_user(digest)
                        .map_err(|_| invalid("only a sha256: digest may follow @"))?,
                ),
            ),
            None => (text, None),
        };
        let (name, tag) = name
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .map_or((name, None), |(name, tag)| (name, Some(tag)));
        let (host, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        let host = canonical_host(host);

        let is_made_of = |text: &str, marks: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let is_segment = |part: &str| {
            is_made_of(part, "._-")
                && part.trim_matches(['.', '_', '-']) == part
                && !part.contains("..")
        };
        if !is_made_of(&host, ".-:[]") || url::Url::parse(&format!("https://{host}")).is_err() {
            return Err(invalid("the host is not valid"));
        }
        if !path.split('/').all(is_segment) || path.contains(char::is_uppercase) || path.len() > 255
        {
            return Err(invalid(
                "a repository has only lower-case letters, digits and inner . _ - /",
            ));
        }
        if tag.is_some_and(|tag| {
            !is_made_of(tag, "._-") || tag.starts_with(['.', '-']) || tag.len() > 128
        }) {
            return Err(invalid("a tag has up to 128 letters, digits and . _ -"));
        }
        let path = if host == DOCKER_HUB && !path.contains('/') {
            format!("library/{path}")
        } else {
            path.to_owned()
        };
        let tag = tag.or(digest.is_none().then_some("latest")).map(str::to_owned);
        Ok(Self { host, path, tag, digest })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repository())?;
        if let Some(tag) = &self.tag {
            write!(f, ":{tag}")?;
        }
        if let Some(digest) = self.digest {
            write!(f, "@{digest}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_oci_client_reads_them() {
        let pinned = format!("registry.example/a:v1@{}", Digest::of(""));
        for text in [
            "alpine",
            "a/b:1",
            "localhost/a",
            "localhost:5000/a/b-c_d:V1.0",
            "index.docker.io/a",
            &pinned,
            "a.b/C",
            "a.b/c:",
            "a.b/c d",
            "a.b/../c",
            "a.b/c?x",
        ] {
            let theirs = text.parse::<oci_client::Reference>().ok();
            assert_eq!(
                text.parse::<Reference>().ok().map(|ours| ours.to_string()),
                theirs.map(|theirs| theirs.whole()),
                "{text}"
            );
        }
        assert_eq!("[::1]:5000/a".parse::<Reference>().unwrap().host, "[::1]:5000");
    }
}
