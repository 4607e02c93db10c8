//! Spellings from users' reports, and those that generated sources have found.

use super::trial::{Place, Trial};
use crate::support::Lab;
use crate::support::job::calling;
use crate::support::library::{NET, calling_version};

const ALL: [Place; 4] = [Place::Terraform, Place::Tofu, Place::UnitSource, Place::Stack];
const A: Option<&str> = Some("modules/a/");
const REFUSED: Option<&str> = None;

#[track_caller]
fn agrees(trial: &Trial, cases: &[(&str, Option<&str>)]) {
    for (source, folder) in cases {
        trial.write(source, None);
        assert_eq!(trial.compare(), Ok(*folder), "{source}");
    }
}

#[test]
fn git_is_asked_for_the_same_url_in_every_place() {
    needs!("terraform", "tofu", "terragrunt");
    for place in ALL {
        let cases = [
            ("git@ssh.example:v3/corp/Cloud%20Team/net//modules/a?ref=v1", A),
            ("git::codecommit::eu-west-1://ci@net//modules/a?ref=v1", A),
            ("git@git.example:org/a;b//modules/a?ref=v1", A),
            ("git::corp@git.example:org/net.git?ref=v1", REFUSED),
        ];
        agrees(&Trial::new(place), &cases);
    }
}

#[test]
fn a_module_block_takes_patterns_and_each_archive_of_its_engine() {
    needs!("terraform");
    let trial = Trial::new(Place::Terraform);
    let cases = [
        ("https://files.example/gz//net-*/x?archive=tgz", Some("net-1/x/")),
        ("https://files.example/net.tar.bz2//modules/a", A),
        ("https://files.example/net.txz//modules/a", A),
        ("https://files.example/net.zip//modules/*", REFUSED),
        ("https://files.example/net.tar", REFUSED),
        ("ssh://git@git.example/net?ref=v1", REFUSED),
        ("git::https://git.example/net//net-*/x?ref=v1", Some("net-1/x/")),
    ];
    agrees(&trial, &cases);
    assert_eq!(trial.lab.carried(), ["net-*/x"]);
}

#[test]
fn a_units_source_has_rules_of_its_own() {
    needs!("terragrunt");
    let cases = [
        ("tfr://files.example/acme/net/any//modules/a?version=v1.1.0", A),
        ("tfr://files.example/acme/net/any//modules/a?version=0.9.0", A),
        ("tfr://files.example/acme/net/any?version=~>1.0", REFUSED),
        ("https://files.example/net.tar.zst//modules/a", A),
        ("https://files.example/main.tf", Some("")),
        ("https://files.example/net.zip//net-*/x", REFUSED),
        ("https://files.example/page/", Some("")),
        ("https://files.example/page", REFUSED),
        ("github.com/org/net//modules/a?ref=release/1", REFUSED),
    ];
    agrees(&Trial::new(Place::UnitSource), &cases);
}

#[test]
fn a_repository_with_sha256_is_baked_whole_or_in_part() {
    needs!("terraform", "terragrunt");
    for place in [Place::Terraform, Place::UnitSource] {
        let trial = Trial::with_hash(place, "sha256");
        let commit = trial.lab.in_repository(NET, "git rev-parse HEAD");
        assert_eq!(commit.len(), 64);
        let by_commit = format!("git::https://{NET}//modules/a?ref={commit}");
        let by_tag = format!("git::https://{NET}?ref=v1");
        let cases =
            [(&*by_commit, A), (&by_tag, Some("")), ("git::https://git.example/a", Some(""))];
        agrees(&trial, &cases);
        assert!(trial.lab.read("tfbake.lock").contains(&commit));
        trial.lab.tfbake("verify provider-mirror").ok();
    }
}

#[test]
fn a_git_that_defaults_to_sha256_still_gets_any_repository() {
    needs!("terraform");
    let trial = Trial::new(Place::Terraform);
    trial.write(&format!("git::https://{NET}?ref=v1"), None);
    trial.connected(trial.lab.tfbake("mirror live")).env("GIT_DEFAULT_HASH", "sha256").ok();
    trial.lab.in_runner("GIT_DEFAULT_HASH=sha256 terraform -chdir=live get").ok();
}

#[test]
fn a_version_is_only_for_a_registrys_module() {
    needs!("terraform");
    let trial = Trial::new(Place::Terraform);
    for (source, folder) in [("files.example/acme/net/any", Some("")), ("git@git.example:a", None)]
    {
        for (version, folder) in [("\"1.0.0\"", folder), ("null", Some(""))] {
            trial.write(source, Some("VERSION"));
            trial.lab.replace("live/main.tf", "\"VERSION\"", version);
            assert_eq!(trial.compare(), Ok(folder), "{source} {version}");
        }
    }
}

#[test]
fn bitbuckets_short_form_is_baked_only_where_no_api_is_asked() {
    needs!("terraform", "tofu");
    let source = "bitbucket.org/org/net//modules/a?ref=v1";
    agrees(&Trial::new(Place::Terraform), &[(source, A)]);
    let trial = Trial::new(Place::Tofu);
    trial.write(source, None);
    assert!(trial.online().unwrap_err().contains("api.bitbucket.org"));
    assert!(
        trial.bake().unwrap_err().contains("write git::https://bitbucket.org/org/net.git?ref=v1")
    );
}

#[test]
fn only_tofus_tests_call_a_repository() {
    needs!("terraform", "tofu");
    for (place, engine, status) in [(Place::Terraform, "terraform", 1), (Place::Tofu, "tofu", 0)] {
        let trial = Trial::new(place);
        let block =
            calling(&format!("git::https://{NET}?ref=v1")).replace("module \"m\"", "module");
        trial.lab.write("live/main.tf", "");
        trial.lab.write("live/a.tftest.hcl", format!("run \"setup\" {{\n{block}}}\n"));
        trial.connected(trial.lab.run(engine, "-chdir=live get")).exits(status);
        assert_eq!(trial.bake().is_ok(), status == 0, "{engine}");
    }
}

#[test]
fn the_generic_host_is_explained_and_never_asked() {
    needs!("terraform");
    let trial = Trial::new(Place::Terraform);
    trial.lab.write("live/main.tf", calling_version("localterraform.com/acme/net/any", "1.0.0"));
    let refusal = trial.bake().unwrap_err();
    assert!(
        refusal.contains("stands for the host of the unit's cloud or remote backend"),
        "{refusal}"
    );
    assert!(trial.take_tunnels().is_empty());
}

#[test]
fn a_module_in_a_bucket_gets_the_lines_that_let_its_unit_pass() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.tfbake("lock-units").ok();
    lab.remove("provider-mirror tfbake.lock");
    for source in ["s3::https://s3.example/b/net.zip", "hg::https://s3.example/net"] {
        lab.write("tfbake.toml", "");
        lab.write("unit/main.tf", calling(source));
        let said = lab.tfbake("mirror").exits(2).never_says("its ref");
        let lines = said.stderr.lines().map(str::trim).skip_while(|it| !it.starts_with("allow_"));
        lab.write("tfbake.toml", Vec::from_iter(lines).join("\n"));
        lab.tfbake("mirror").ok();
        assert_eq!(lab.mirrored(), ["widget_1.2.0_linux_amd64"]);
        lab.tfbake("check").ok();
    }
}
