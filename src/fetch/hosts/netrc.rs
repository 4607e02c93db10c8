//! Logins for downloads, from `$NETRC` or `~/.netrc`.

use crate::net::{Secret, Url};
use crate::support::environment::Environment;
use crate::support::files;

/// Only an entry that names the host counts: a `default` one would go to every download site.
pub fn login(url: &Url, environment: &Environment) -> Option<Secret> {
    if url.has_login() {
        return None;
    }
    let path =
        environment.path("NETRC").or_else(|| Some(environment.path("HOME")?.join(".netrc")))?;
    let text = files::read_text(&path).ok()?;
    let words: Vec<&str> = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .flat_map(str::split_whitespace)
        .collect();
    let names = [url.authority(), url.host().to_owned()];
    let start = names
        .iter()
        .find_map(|name| words.windows(2).position(|pair| pair == ["machine", name]))?;
    let entry = words[start + 2..]
        .chunks_exact(2)
        .take_while(|pair| !matches!(pair[0], "machine" | "default"));
    let field = |name| entry.clone().find(|pair| pair[0] == name).map(|pair| pair[1]);
    Some(Secret::basic(field("login")?, field("password")?))
}
