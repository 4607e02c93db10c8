//! A real Gitea, as the image registry and as the git host.

use crate::support::Lab;
use crate::support::gitea::{Gitea, PASSWORD, USER, publish, trusting};
use crate::support::images::REGISTRY;
use crate::support::job::{calling, widget};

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
        gitea.log_in_to_registry(&lab, "wrong");
        lab.tfbake(&build).exits(2).says(&format!("docker login {}", gitea.host));

        gitea.log_in_to_registry(&lab, secret);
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
    publish(&lab, "../library", &gitea.repository_url(PASSWORD, "library"));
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
        let private = gitea.repository_url(secret, "library");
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
