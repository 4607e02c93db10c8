//! The one answer to "is this variable a secret?". The answer has degrees, as a wrong yes costs
//! little where a value is only hidden, and much where it stops a run.

use std::sync::LazyLock;

use regex::Regex;

/// A variable with one of these in its name holds a secret, and not a ref or a host.
const SECRET_MARKS: [&str; 9] =
    ["TOKEN", "SECRET", "PASSW", "CREDENTIAL", "APIKEY", "_KEY", "_AUTH_", "_PASS_", "_PAT_"];
/// A name that ends in one of these may say what it holds, as `EXTERNAL_SECRETS_REF` does. It may also
/// say what a token is for, so the value must agree.
const REVISION_ENDINGS: [&str; 6] = ["BRANCH", "REF", "RELEASE", "REVISION", "TAG", "VERSION"];
/// These hold a mark, and are the names of products.
const PRODUCTS: [&str; 6] =
    ["_KEYCLOAK", "_KEYVAULT", "_KEY_VAULT", "_KEYSTONE", "_KEYSPACE", "TOKENIZER"];
/// This is a path in a bucket, and often named after a module.
const STATE_KEY: &str = "_STATE_KEY_";

/// These are more words for a secret, a login, and a long run of letters and digits as in a token.
static SECRET_SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"passphrase|[_\W]pwd|authorization|bearer|webhook|private";
    Regex::new(&format!(r"(?i){words}|[^\s:/]:[^\s/]+@|=.*[a-z0-9]{{20}}")).expect("it is valid")
});

static REVISION_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(main|master|[a-z/-]*\d{1,4}(\.\d+)+([-+][a-z0-9.]{1,12})?)$")
        .expect("it is valid")
});

/// The secrecy of a variable is the strongest sign that it holds a secret. The weakest comes first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Secrecy {
    None,
    /// The value may be an address with a login or a query.
    ByPunctuation,
    /// The value looks like a secret, or a word in the name or the value suggests one.
    ByShape,
    ByName,
}

impl Secrecy {
    pub fn of(name: &str, value: &str) -> Self {
        let words = || value.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if has_secret_mark(name) && !is_revision(name, value) {
            Self::ByName
        } else if has_secret_mark(name)
            || has_secret_mark(&words())
            || SECRET_SHAPES.is_match(&format!("{name}={value}"))
        {
            Self::ByShape
        } else if value.contains(['@', '?']) {
            Self::ByPunctuation
        } else {
            Self::None
        }
    }
}

fn is_revision(name: &str, value: &str) -> bool {
    let last_word = name.rsplit('_').next().unwrap_or_default();
    REVISION_ENDINGS.contains(&&*last_word.to_uppercase()) && REVISION_SHAPE.is_match(value)
}

fn has_secret_mark(text: &str) -> bool {
    let mut words = format!("_{}_", text.to_uppercase()).replace(STATE_KEY, "_");
    for product in PRODUCTS {
        words = words.replace(product, "_");
    }
    SECRET_MARKS.iter().any(|mark| words.contains(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strongest_sign_counts() {
        for (name, value, secrecy) in [
            ("SITE", "east", Secrecy::None),
            ("TF_STATE_KEY", "net/vpc", Secrecy::None),
            ("KEYCLOAK_VERSION", "v26.0.1", Secrecy::None),
            ("KEY_VAULT_NAME", "corp-east", Secrecy::None),
            ("EXTERNAL_SECRETS_REF", "v0.10.4", Secrecy::ByShape),
            ("GH_TOKEN_RELEASE", "s3cret", Secrecy::ByName),
            ("KEYCLOAK_ADMIN_PASSWORD", "a", Secrecy::ByName),
            ("REPO_KEYFILE", "a", Secrecy::ByName),
            ("MAINTAINER", "ops@example.org", Secrecy::ByPunctuation),
            ("URL", "https://a.example/?sig=a", Secrecy::ByPunctuation),
            ("PROXY", "me:a@proxy:3128", Secrecy::ByShape),
            ("GPG_PASSPHRASE", "a", Secrecy::ByShape),
            ("GH", "ghp_0123456789abcdefghijKLMNOP", Secrecy::ByShape),
            ("TF_CLI_ARGS", "-var password=a", Secrecy::ByShape),
            ("vault_token", "east", Secrecy::ByName),
            ("GH_PAT", "me:a@proxy", Secrecy::ByName),
        ] {
            assert_eq!(Secrecy::of(name, value), secrecy, "{name}={value}");
        }
    }
}
