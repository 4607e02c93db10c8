//! What to do when git fails to talk to a server. Its exit status is the same for every cause, so
//! only its words tell them apart.

/// The first row with a phrase that git has printed gives the hint.
const HINTS: [(&[&str], &str); 5] = [
    (&["host key verification failed"], "add the host's SSH key to ~/.ssh/known_hosts"),
    (
        &[
            "could not read username",
            "could not read password",
            "authentication failed",
            "permission denied",
            "access denied",
            "error: 401",
            "error: 403",
        ],
        "give git a login for this host that may read the repository, such as a token in a \
         credential helper, or an SSH key",
    ),
    (
        &["ssl certificate", "certificate verif"],
        "if the host has a private CA, give it to git with GIT_SSL_CAINFO or http.sslCAInfo",
    ),
    (
        &[
            "could not resolve",
            "failed to connect",
            "connection ",
            "timed out",
            "unreachable",
            "proxy ",
        ],
        "check the host's name, the network and the proxy variables",
    ),
    (
        &["not found", "does not appear to be a git repository", "error: 404"],
        "check the repository's URL; a server may also say this to a login that may not read it",
    ),
];

pub fn for_failure(said: &str) -> Option<&'static str> {
    // git quotes the URL or the path, whose own words say nothing of the cause.
    let is_own_word = |word: &&str| !word.contains('/');
    let said = Vec::from_iter(said.split_whitespace().filter(is_own_word)).join(" ").to_lowercase();
    let fits = |(phrases, _): &&(&[&str], _)| phrases.iter().any(|phrase| said.contains(phrase));
    HINTS.iter().find(fits).map(|(_, hint)| *hint)
}

#[cfg(test)]
mod tests {
    use super::for_failure;

    #[test]
    fn each_cause_has_its_hint() {
        for (said, word) in [
            ("Host key verification failed.\nfatal: Could not read from remote", "known_hosts"),
            ("git@git.example: Permission denied (publickey).", "a login"),
            ("fatal: could not read Username for 'https://git.example'", "a login"),
            ("fatal: unable to access 'https://a/': SSL certificate problem", "private CA"),
            ("ssh: connect to host git.example port 22: Connection refused", "the network"),
            ("fatal: '/srv/git/proxy' does not appear to be a git repository", "URL"),
            ("fatal: repository 'https://git.example/proxy-certificate/' not found", "URL"),
        ] {
            assert!(for_failure(said).unwrap().contains(word), "{said}");
        }
        assert_eq!(for_failure("fatal: bad object"), None);
    }
}
