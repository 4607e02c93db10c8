use super::*;

/// Returns `HOST REMOTE SUBFOLDER`, `PATH SUBFOLDER` or the error.
fn read(text: &str, dialect: Dialect) -> String {
    let folder = Path::new("/repo/live/unit");
    let context = SourceContext {
        dialect,
        engine: Engine::Terraform,
        folder,
        version: None,
        default_host: None,
    };
    let found = match ModuleSource::parse(text, &context) {
        Ok(ModuleSource { address: ModuleAddress::Local(path), subfolder }) => {
            format!("{path} {subfolder}")
        }
        Ok(ModuleSource { address: ModuleAddress::Remote(remote), subfolder }) => {
            format!("{} {remote} {subfolder}", remote.host().unwrap_or_default())
        }
        Err(error) => error.to_string(),
    };
    found.trim().to_owned()
}

#[test]
fn every_form_is_told_apart() {
    for (text, expected) in [
        (
            "git::https://t0ken@git.example/a.git//net/x?ref=v1",
            "git.example https://git.example/a.git?ref=v1 net/x",
        ),
        (
            "git@git.example:a/b.git//net?ref=v1&depth=1",
            "git.example ssh://git.example/a/b.git?ref=v1 net",
        ),
        ("git::git@git.example:/a/b.git", "git.example ssh://git.example/a/b.git"),
        ("git::ssh://git@git.example:2222/a.git", "git.example:2222 ssh://git.example:2222/a.git"),
        ("github.com/a/b/net//x?ref=v1", "github.com https://github.com/a/b.git?ref=v1 net/x"),
        ("git::file:///srv/a//net", "localhost file:///srv/a net"),
        ("git::work:a/b.git", "work work:a/b.git"),
        ("git::/srv/a//net", "localhost /srv/a net"),
        (
            "tfr:///a/b/aws//.?version=1.0.0",
            "registry.terraform.io registry.terraform.io/a/b/aws .",
        ),
        (
            "tfr://registry.example/a/b/aws?version=1.0.0",
            "registry.example registry.example/a/b/aws",
        ),
        (
            "https://files.example/a.zip//net?token=t0ken",
            "files.example https://files.example/a.zip net",
        ),
        ("s3::https://s3.example/a.zip", "s3.example https://s3.example/a.zip"),
        ("../a//net", "../a net"),
    ] {
        for dialect in [Dialect::Terraform, Dialect::Stack, Dialect::Terragrunt] {
            assert_eq!(read(text, dialect), expected);
        }
    }
}

#[test]
fn some_forms_depend_on_who_reads_them() {
    for (text, dialect, expected) in [
        (
            "a/b/aws//net",
            Dialect::Terraform,
            "registry.terraform.io registry.terraform.io/a/b/aws net",
        ),
        ("modules@2.0/net", Dialect::Terragrunt, "modules@2.0/net"),
        ("a/b/aws//net", Dialect::Terragrunt, "a/b/aws net"),
        (
            "https://github.com/a/b//net",
            Dialect::Terraform,
            "github.com https://github.com/a/b net",
        ),
        ("https://github.com/a/b//net", Dialect::Stack, "github.com https://github.com/a/b net"),
        (
            "https://github.com/a/b//net",
            Dialect::Terragrunt,
            "github.com https://github.com/a/b.git net",
        ),
        (
            "https://gitlab.com/a/b.git?ref=v1",
            Dialect::Terragrunt,
            "gitlab.com https://gitlab.com/a/b.git?ref=v1",
        ),
        (
            "http://bitbucket.org/a/b",
            Dialect::Terragrunt,
            "bitbucket.org https://bitbucket.org/a/b.git",
        ),
        ("git::../..//net?ref=v1", Dialect::Terragrunt, "/repo?ref=v1 net"),
        ("git::../..//net", Dialect::Terraform, "\"git::../..//net\" is not a module source"),
    ] {
        assert_eq!(read(text, dialect), expected);
    }
}
