//! `copy`: whole images, deltas, directories and OCI mirrors.

use crate::support::images::{REGISTRY, free_port, wait_for_port};
use crate::support::{Lab, noise};

const TAG: &str = "registry.example/runner:v1";

/// Builds `old.tar` and `new.tar`, which differ in the widget. Returns the new one's digest.
fn two_releases(lab: &Lab) -> String {
    lab.publish_binary("hashicorp/tls", "4.1.0", &noise(2 << 20));
    let build = |widget, archive| {
        lab.require(&[("acme/widget", widget), ("hashicorp/tls", "4.1.0")]);
        lab.tfbake(&format!("build --base scratch --tag {TAG} --output {archive}")).ok().digest()
    };
    build("1.0.0", "old.tar");
    let digest = build("1.2.0", "new.tar");
    lab.remove("../cache provider-mirror tfbake.lock");
    digest
}

#[test]
fn a_delta_holds_the_change_and_gives_the_whole_image_back() {
    let lab = Lab::new();
    let digest = two_releases(&lab);
    lab.tfbake("copy new.tar update.tar --since old.tar").ok();
    assert!(lab.bytes("update.tar").len() < 100_000);
    let old = lab.bytes("old.tar");
    assert_eq!(lab.tfbake("copy update.tar whole.tar --onto old.tar").ok().digest(), digest);
    assert!(lab.bytes("whole.tar") == lab.bytes("new.tar") && lab.bytes("old.tar") == old);
}

#[test]
fn a_delta_without_its_ground_changes_nothing() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::new();
    two_releases(&lab);
    lab.tfbake("copy new.tar update.tar --since old.tar").ok();
    let registry = lab.registry();
    let tag = format!("{}/runner:v2", registry.host);
    for destination in ["whole.tar", "folder", &format!("docker://{tag}")] {
        lab.tfbake("copy update.tar").arg(destination).exits(2).says("builds on").says(TAG);
    }
    assert!(!lab.exists("whole.tar") && !lab.exists("folder") && lab.digest_of(&tag).is_none());
    lab.tfbake("check --against update.tar").exits(2).says("delta");
}

#[test]
fn a_copy_without_a_meaning_is_refused() {
    let lab = Lab::with_widget();
    lab.tfbake(&format!("build --base scratch --tag {TAG}")).ok();
    for (args, words) in [
        ("provider-mirror out.tar", "not an image"),
        ("tfbake.lock out", "does not contain them"),
        ("runner.tar runner.tar", "both the source and the destination"),
        ("runner.tar registry.example/runner:v2", "docker://"),
        ("runner.tar out --since runner.tar", ".tar"),
    ] {
        lab.tfbake(&format!("copy {args}")).exits(2).says(words);
    }
}

#[test]
fn a_directory_gathers_versions_and_serves_as_either_kind_of_mirror() {
    needs!("terraform", "nginx");
    let lab = Lab::new();
    two_releases(&lab);
    lab.tfbake("copy new.tar update.tar --since old.tar").ok();
    lab.tfbake("copy old.tar served").ok();
    lab.write("filesystem.tfrc", lab.tfbake("copy update.tar served").ok().stdout);
    lab.tfbake("verify served").ok().prints("3 packages");

    let port = free_port();
    let top = lab.path("..").display().to_string();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {top};"));
    lab.write(
        "../nginx.conf",
        format!(
            "daemon off; master_process off; pid {top}/nginx.pid; events {{}}
         http {{ access_log off; {} types {{ application/json json; }}
           server {{ listen 127.0.0.1:{port} ssl; root {top}/work/served;
             ssl_certificate {top}/tls.pem; ssl_certificate_key {top}/tls.key; }} }}",
            temporary.concat()
        ),
    );
    let _nginx = lab.run("nginx", &format!("-e stderr -c {top}/nginx.conf")).start();
    wait_for_port(port);
    lab.write("network.tfrc", format!("provider_installation {{\n network_mirror {{ url = \"https://localhost:{port}/\" }}\n}}"));
    for (config, version) in ["filesystem.tfrc", "network.tfrc"]
        .into_iter()
        .flat_map(|config| [(config, "1.0.0"), (config, "1.2.0")])
    {
        lab.remove("unit");
        lab.require(&[("acme/widget", version)]);
        lab.run("terraform", "init")
            .within("unit")
            .env("TF_CLI_CONFIG_FILE", lab.path(config))
            .ok()
            .prints(version);
    }
}

#[test]
fn an_unpacked_image_is_copied_checked_and_compared() {
    let lab = Lab::with_widget();
    lab.tfbake(&format!("build --base scratch --tag {TAG} --layout unpacked")).ok();
    lab.tfbake("copy runner.tar site").ok();
    lab.run("diff", "-r site/registry.terraform.io provider-mirror/registry.terraform.io").ok();
    for target in ["runner.tar", "site"] {
        for command in ["verify", "check --against", "sbom"] {
            lab.tfbake(command).arg(target).ok();
        }
    }
    lab.tfbake("diff site provider-mirror").ok();
    lab.tfbake("copy site oci-mirror://registry.example/providers").exits(2).says("unpacked");
}

#[test]
fn tofu_installs_from_an_oci_mirror_to_which_a_platform_was_added() {
    needs!(REGISTRY, "tofu");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    for platform in ["linux_amd64", "darwin_arm64"] {
        lab.tfbake(&format!("mirror --engine opentofu --platform {platform} --mirror {platform}"))
            .ok();
        let copied =
            lab.tfbake(&format!("copy {platform} oci-mirror://{}/providers", registry.host)).ok();
        lab.write(".terraformrc", copied.stdout);
    }
    lab.offline("tofu", "init").within("unit").ok().prints("v1.2.0");
}

#[test]
fn a_directory_that_was_unzipped_in_place_keeps_its_records() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.tfbake("mirror --layout unpacked --mirror unpacked").ok();
    lab.sh("cp -r unpacked site; cp provider-mirror/.tfbake/inventory.json site/.tfbake").ok();
    lab.tfbake("copy unpacked site").ok().never_says("are missing");
    lab.tfbake("verify site").ok().prints("1 package");
}
