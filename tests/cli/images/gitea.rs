//! A real Gitea, as the image registry and as the git host.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::guides::recipes::recipe;
use crate::support::gitea::{Gitea, PASSWORD, USER};
use crate::support::images::REGISTRY;
use crate::support::job::{calling, widget};
use crate::support::server::encoded;
use crate::support::{Lab, Run};

fn log_in_to_registry(lab: &Lab, gitea: &Gitea, secret: &str) {
    let login = encoded(&format!("{USER}:{secret}"));
    let stored = json!({"auths": {&gitea.host: {"auth": login}}});
    lab.write("../home/.docker/config.json", stored.to_string());
}

fn repository_url(gitea: &Gitea, secret: &str, name: &str) -> String {
    let secret = utf8_percent_encode(secret, NON_ALPHANUMERIC);
    format!("https://{USER}:{secret}@{}/{USER}/{name}.git", gitea.host)
}

fn trusting(lab: &Lab, run: Run) -> Run {
    run.env("GIT_SSL_CAINFO", lab.path("../ca.pem")).env("GIT_TERMINAL_PROMPT", "0")
}

/// Commits the folder, and pushes it to a private repository, which that creates.
fn publish(lab: &Lab, folder: &str, url: &str) {
    let script = "git init -qb main; git add .; git commit -qm one; git tag v1
        git remote add origin \"$0\"; git push -q origin main v1";
    trusting(lab, lab.sh(script)).arg(url).within(folder).ok();
}

#[test]
fn an_image_is_built_on_a_base_pushed_and_copied_both_ways() {
    needs!("gitea", REGISTRY, "skopeo");
    let lab = Lab::requiring(&[
        ("acme/widget", "1.2.0"),
        ("hashicorp/tls", "4.1.0"),
        ("hashicorp/random", "3.7.2"),
    ]);
    let gitea = Gitea::start(&lab);
    let other = lab.registry();
    let outside_base = lab.small_base(&other);
    for (kind, secret) in [("password", PASSWORD), ("token", &gitea.token)] {
        let name = |rest: &str| format!("{}/{USER}/{kind}-{rest}", gitea.host);
        let base = name("base:v1");
        let runner = name("runner:v1");
        let build =
            format!("build --push --base {base} --tag {runner} --platform linux_amd64,linux_arm64");
        log_in_to_registry(&lab, &gitea, "wrong");
        lab.tfbake(&build).exits(2).says(&format!("docker login {}", gitea.host));

        log_in_to_registry(&lab, &gitea, secret);
        lab.tfbake(&format!("copy docker://{outside_base} docker://{base}")).ok();
        assert_eq!(lab.digest_of(&base), lab.digest_of(&outside_base));
        let digest = lab.tfbake(&build).ok().says("which is new").never_says("warning").digest();
        assert_eq!(lab.digest_of(&runner), Some(digest.clone()));
        lab.tfbake(&build).ok().says("is unchanged");

        let imported = name("imported:v1");
        let exported = format!("{}/{kind}:v1", other.host);
        lab.tfbake(&format!("copy docker://{runner} runner.tar")).ok();
        lab.tfbake(&format!("copy runner.tar docker://{imported}")).ok();
        lab.tfbake(&format!("copy docker://{imported} docker://{exported}")).ok();
        for image in [imported, exported] {
            lab.tfbake(&format!("verify docker://{image} --digest {digest}"))
                .ok()
                .prints("acme/widget");
        }

        lab.remove("../home/.docker");
        lab.tfbake(&format!("check --against docker://{runner}"))
            .env("TFBAKE_REGISTRY_USERNAME", USER)
            .env("TFBAKE_REGISTRY_PASSWORD", secret)
            .ok();
        lab.assert_stored_nowhere(secret, &[".", "../cache"]);
    }
}

#[test]
fn a_private_module_is_read_wherever_terraform_can_read_it() {
    needs!("gitea", "terraform");
    let lab = Lab::new();
    let gitea = Gitea::start(&lab);
    lab.write("../library/db/main.tf", widget("1.0.0"));
    publish(&lab, "../library", &repository_url(&gitea, PASSWORD, "library"));
    let public = format!("https://{}/{USER}/library.git", gitea.host);
    let assert_both_read = |source: &str, secret: &str| {
        lab.remove("unit ../cache");
        lab.write("unit/main.tf", calling(source));
        trusting(&lab, lab.run("terraform", "get")).within("unit").ok();
        trusting(&lab, lab.tfbake("mirror unit --modules skip --json"))
            .ok()
            .prints("1.0.0")
            .never_says(&secret[..6]);
        lab.assert_stored_nowhere(&secret[..12], &["../cache", "provider-mirror"]);
    };

    lab.write("unit/main.tf", calling(&format!("git::{public}//db")));
    trusting(&lab, lab.tfbake("mirror")).exits(2).says("cannot fetch the module");
    for secret in [PASSWORD, &gitea.token] {
        let private = repository_url(&gitea, secret, "library");
        assert_both_read(&format!("git::{private}//db?ref=v1"), secret);

        // As a CI job logs in: by a rule for the form that developers use.
        let rule = format!("url.{}.insteadOf", private.trim_end_matches("library.git"));
        lab.run("git", &format!("config --global {rule} ssh://git@git.example/team/")).ok();
        assert_both_read("git@git.example:team/library.git//db?ref=origin/main", secret);
        lab.run("git", &format!("config --global --unset {rule}")).ok();
    }

    let netrc = format!("machine {} login {USER} password {}", gitea.host, gitea.token);
    lab.write("../home/.netrc", netrc);
    let archive = format!("https://{}/api/v1/repos/{USER}/library/archive/v1.tar.gz", gitea.host);
    assert_both_read(&format!("{archive}//library/db"), &gitea.token);
}

#[test]
fn the_upgrade_recipe_opens_a_pull_request_with_a_users_token() {
    needs!("gitea");
    let lab = Lab::new();
    let gitea = Gitea::start(&lab);
    lab.write("tfbake.lock", "before");
    publish(&lab, ".", &repository_url(&gitea, &gitea.token, "live"));
    lab.write("tfbake.lock", "after");
    lab.write("upgrade.txt", "acme/widget 1.2.0 to 1.3.0");

    let recipe = recipe("gitea");
    let steps = recipe["jobs"]["upgrade"]["steps"].as_array().unwrap();
    assert_eq!(steps[0]["with"]["token"], "${{ secrets.PUSH_TOKEN }}");
    let open = lab.sh(steps.last().unwrap()["run"].as_str().unwrap());
    trusting(&lab, open).env("GITHUB_RUN_ID", "7").ok();
    let commit = lab.run("git", "rev-parse HEAD").ok().stdout;
    trusting(&lab, lab.run("git", "ls-remote origin refs/pull/1/head")).ok().prints(commit.trim());
}
