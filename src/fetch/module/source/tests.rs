use super::*;

const ALL: [Dialect; 3] = [Dialect::Terraform, Dialect::Stack, Dialect::Terragrunt];

/// Returns `HOST REMOTE SUBFOLDER`, `PATH SUBFOLDER` or the error.
fn read(text: &str, dialect: Dialect) -> String {
    let folder = Path::new("/repo/live/unit");
    let context =
        SourceContext { folder, ..SourceContext::without_unit(dialect, Engine::OpenTofu) };
    let source = match ModuleSource::parse(text, &context) {
        Ok(source) => source,
        Err(error) => return format!("{error:#}"),
    };
    let address = match source.address {
        ModuleAddress::Local(path) => path,
        ModuleAddress::Remote(remote) => format!("{} {remote}", remote.host().unwrap_or_default()),
    };
    format!("{address} {}", source.subfolder.text()).trim().to_owned()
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
        ("git@git.example:a%20b/c d", "git.example ssh://git.example/a%2520b/c%20d"),
        ("git::git@git.example:/a/b.git", "git.example ssh://git.example/a/b.git"),
        ("git::ssh://git@git.example:2222/a.git", "git.example:2222 ssh://git.example:2222/a.git"),
        ("github.com/a/b//x?ref=v1", "github.com https://github.com/a/b.git?ref=v1 x"),
        ("git::file:///srv/a//net", "localhost file:///srv/a net"),
        ("git::work:a/b.git", "work work:a/b.git"),
        ("git::/srv/a//net", "localhost /srv/a net"),
        ("git::codecommit::eu-west-1://ci@a//net?ref=v1", "a codecommit::eu-west-1://a?ref=v1 net"),
        (
            "https://files.example/a.zip//net?token=t0ken",
            "files.example https://files.example/a.zip net",
        ),
        ("oci://oci.example/a/b//net?tag=1.0", "oci.example oci://oci.example/a/b?tag=1.0 net"),
        ("s3::https://s3.example/a.zip", "s3.example https://s3.example/a.zip"),
    ] {
        for dialect in ALL {
            assert_eq!(read(text, dialect), expected);
        }
    }
}

#[test]
fn some_forms_depend_on_who_reads_them() {
    use Dialect::{Stack, Terraform, Terragrunt};
    for (text, dialect, expected) in [
        ("a/b/aws//net", Terraform, "registry.opentofu.org registry.opentofu.org/a/b/aws net"),
        ("a/b/aws//net", Terragrunt, "a/b/aws net"),
        ("../a//net", Terraform, "../a//net"),
        ("../a//net", Terragrunt, "../a net"),
        ("modules@2.0/net", Terragrunt, "modules@2.0/net"),
        (
            "github.com/a/b/c//d?ref=v1",
            Terraform,
            "github.com https://github.com/a/b.git?ref=v1 c/d",
        ),
        ("https://github.com/a/b//net", Terraform, "github.com https://github.com/a/b net"),
        ("https://github.com/a/b//net", Terragrunt, "github.com https://github.com/a/b.git net"),
        (
            "https://gitlab.com/a/b.git?ref=v1",
            Terragrunt,
            "gitlab.com https://gitlab.com/a/b.git?ref=v1",
        ),
        ("http://bitbucket.org/a/b", Terragrunt, "bitbucket.org https://bitbucket.org/a/b.git"),
        ("git::../..//net?ref=v1", Terragrunt, "/repo?ref=v1 net"),
        ("git::https://a.example/b%2Fc//d", Stack, "a.example https://a.example/b%2Fc d"),
        ("git::https://a.example/b%2Fc//d", Terragrunt, "a.example https://a.example/b/c d"),
        (
            "tfr:///a/b/aws//.?version=1.0.0",
            Terragrunt,
            "registry.opentofu.org registry.opentofu.org/a/b/aws .",
        ),
    ] {
        assert_eq!(read(text, dialect), expected);
    }
}

#[test]
fn a_refusal_names_the_spelling_that_works() {
    use Dialect::{Stack, Terraform, Terragrunt};
    for (text, dialects, advice) in [
        ("git::corp@a.example:b/c?ref=v1", &ALL[..], "write git::ssh://USER@a.example/b/c?ref=v1"),
        ("t0ken:x@a.example/b", &ALL, "\"a.example/b\" is not a module source: a URL with a login"),
        ("git::ssh://git@a.example:b/c", &ALL, "write a / there"),
        ("git::https://a.example/100%/b", &ALL, "write it as %25"),
        ("git::https://a.example/b#v1", &ALL, "write a ref as ?ref=NAME"),
        ("oci://a.example/b:1.0", &ALL, "write its tag as ?tag="),
        ("ssh://git@a.example/b", &[Terraform], "write git::ssh://"),
        ("git::../..//net", &[Terraform], "start a local path with ./ or ../"),
        ("localhost:8443/a/b/aws", &[Terraform], "as acme/net/aws or registry.example/"),
        ("https://a.example/b.tar", &[Terraform], "use a zip or a tar.gz"),
        ("https://a.example/b.git", &[Stack, Terragrunt], "for a repository, put git:: first"),
        (
            "github.com/a/b//c?ref=release/1",
            &[Stack, Terragrunt],
            "write git::https://github.com/a/b.git//c?ref=release/1",
        ),
        ("tfr://a/b/aws?version=1.0.0", &[Terragrunt], "write tfr:///NAMESPACE/NAME/SYSTEM"),
        ("tfr:///a/b/aws?version=~>1.0", &[Terragrunt], "such as ?version=1.2.0"),
        ("tfr:///a/b/aws?version=1.0.0", &[Stack], "a stack does not accept tfr://"),
    ] {
        for &dialect in dialects {
            let found = read(text, dialect);
            assert!(found.contains(advice), "{text}: {found}");
        }
    }
}

#[test]
fn a_pattern_is_carried_as_one_and_has_one_match() {
    let pattern = |text: &str| Subfolder::Pattern(text.to_owned());
    assert_eq!(pattern("./a/../net-*/[ab]/c").carried_path(), "net-*/*/c");
    assert_eq!(pattern("**/c").carried_path(), "*/c");

    let package = tempfile::tempdir().unwrap();
    for folder in ["net-1/a", "net-1/b", "net-2/b"] {
        files::create_folder(&package.path().join(folder)).unwrap();
    }
    let found = |subfolder: Subfolder| {
        subfolder.find_in(package.path()).map(|folder| files::relative(&folder, package.path()))
    };
    assert_eq!(found(pattern("net-*/a")).unwrap(), "net-1/a");
    assert_eq!(found(pattern("net-[^1]/*")).unwrap(), "net-2/b");
    assert!(found(pattern("*/b")).unwrap_err().contains("has 2 matches"));
    assert!(found(pattern("net-{1,3}*")).is_err());
    assert!(found(pattern("../*")).is_err());
    assert!(found(Subfolder::Exact("net-*/a".to_owned())).is_err());
}
