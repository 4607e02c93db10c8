//! Registries, mirrors and vendors' files, as the CLI config and `tfbake.toml` name them.

use crate::support::{Lab, WIDGET_ZIP, tools};
use crate::upstream::http::{self, Response};
use crate::upstream::identity::{self, CERTIFICATES};
use crate::upstream::package;

const TOKEN: &str = "s3cr3t-t0ken";

fn demand_token(lab: &Lab) {
    lab.interfere(|request, reply| {
        let is_known = request.header("authorization") == Some(&format!("Bearer {TOKEN}"));
        if is_known || request.path.starts_with("/files/") { reply } else { Response::new(401, "") }
    });
}

#[test]
fn a_token_comes_from_where_terraform_looks_and_goes_only_where_it_would() {
    let json = format!(r#"{{"credentials": {{"registry.terraform.io": {{"token": "{TOKEN}"}}}}}}"#);
    for place in ["variable", "block", "file", "helper"] {
        let lab = Lab::with_widget();
        demand_token(&lab);
        lab.write("../home/.terraformrc", lab.upstream.cli_config());
        let mut mirror = lab.tfbake("build --base scratch --tag registry.example/a:v1");
        lab.tfbake("mirror").exits(2).says("needs a token").says("TF_TOKEN_registry_terraform_io");
        match place {
            "variable" => mirror = mirror.env("TF_TOKEN_registry_terraform_io", TOKEN),
            "block" => lab.cli_config(&format!(
                "credentials \"registry.terraform.io\" {{ token = \"{TOKEN}\", }}"
            )),
            "file" => {
                lab.write("../home/.terraform.d/credentials.tfrc.json", &json);
                mirror = mirror.without("TF_CLI_CONFIG_FILE");
            }
            _ => {
                let helper = format!(
                    "test \"$*\" = '-q get registry.terraform.io' && echo '{{\"token\": \"{TOKEN}\"}}'"
                );
                lab.write_script(
                    "../home/.terraform.d/plugins/terraform-credentials-vault",
                    &helper,
                );
                lab.cli_config("credentials_helper \"vault\" { args = [\"-q\"] }");
            }
        }
        mirror.ok().never_says(TOKEN);
        let mut files = lab.take_requests();
        files.retain(|request| request.path.starts_with("/files/"));
        assert!(
            files.len() == 3 && files.iter().all(|file| file.header("authorization").is_none())
        );
        lab.assert_stored_nowhere(TOKEN, &[".", "../cache"]);
    }
}

#[test]
fn a_mirror_is_filled_from_the_mirrors_in_the_cli_config() {
    let lab = Lab::requiring(&[("hashicorp/random", "3.5.1")]);
    lab.tfbake("mirror --mirror local").ok();
    lab.remove("tfbake.lock ../cache");
    lab.require(&[
        ("acme/widget", "~> 1.0"),
        ("hashicorp/tls", "4.1.0"),
        ("hashicorp/random", ">= 3"),
    ]);
    lab.cli_config(&format!(
        "provider_installation {{\n network_mirror {{ url = {:?}, include = [\"acme/*\"] }}\n \
         filesystem_mirror {{ path = {:?} }}\n direct {{ exclude = [\"acme/*\", \"hashicorp/random\"] }}\n}}",
        lab.url("mirror"),
        lab.path("local")
    ));
    lab.take_requests();
    lab.tfbake("mirror").ok();
    assert_eq!(
        lab.mirrored(),
        ["widget_1.2.0_linux_amd64", "random_3.5.1_linux_amd64", "tls_4.1.0_linux_amd64"]
    );
    assert!(
        lab.take_paths("").iter().all(|path| !path.starts_with("/v1/") || path.contains("tls"))
    );
}

#[test]
fn tfbakes_own_cli_config_is_not_taken_for_all_that_is_published() {
    let lab = Lab::new();
    let address = format!("{}/acme/widget", lab.upstream.host);
    lab.require(&[(&address, "~> 1.0")]);
    lab.tfbake("mirror").ok();
    lab.upstream.publish_stand_in("acme/widget", "1.3.0");
    lab.tfbake("mirror --upgrade")
        .env("TF_CLI_CONFIG_FILE", lab.path(".terraformrc"))
        .ok()
        .prints("1.3.0");
}

#[test]
fn a_source_that_cannot_serve_a_version_gives_way_to_the_next_and_not_to_an_older_one() {
    let lab = Lab::with_widget();
    lab.interfere(|request, reply| {
        if request.path.ends_with("/1.2.0.json") { Response::new(404, "") } else { reply }
    });
    let source =
        format!("[[source]]\ninclude = ['acme/*']\nnetwork_mirror = '{}'\n", lab.url("mirror/"));
    lab.write("tfbake.toml", format!("{source}fallback = false\n"));
    lab.tfbake("mirror").exits(2).says("1.2.0");
    assert!(lab.mirrored().is_empty());
    lab.write("tfbake.toml", source);
    lab.tfbake("mirror").ok().says("warning");
    assert_eq!(lab.mirrored(), ["widget_1.2.0_linux_amd64"]);
}

#[test]
fn a_network_mirrors_package_is_trusted_on_first_use() {
    let lab = Lab::with_widget();
    lab.write(
        "tfbake.toml",
        format!("[[source]]\nnetwork_mirror = '{}'\nfallback = false", lab.url("mirror")),
    );
    lab.tfbake("mirror --require-signature").exits(1).says("signature is required");
    assert_eq!(lab.tfbake("mirror --json").ok().json()["providers"][0]["trust"], "first-use");
}

#[test]
fn the_same_bytes_from_another_source_leave_the_lock_as_it_is() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.remove("provider-mirror ../cache");
    lab.write("tfbake.toml", format!("[[source]]\nnetwork_mirror = '{}'", lab.url("mirror")));
    lab.tfbake("mirror --locked").ok();
}

#[test]
fn a_cold_runner_fills_itself_from_the_last_release() {
    let lab = Lab::with_widget();
    let build = "build --base scratch --tag registry.example/runner:v1";
    let released = lab.tfbake(build).arg("--output=last.tar").ok().digest();
    lab.remove("provider-mirror ../cache");
    lab.interfere(|_, _| Response::new(403, ""));
    lab.write("tfbake.toml", "[[source]]\ntarget = 'last.tar'\n");
    assert_eq!(lab.tfbake(build).arg("--locked").ok().digest(), released);
}

#[test]
fn a_package_that_could_not_start_is_repacked_reproducibly() {
    needs!("terraform", tools::RANDOM_PROVIDER);
    let binary = tools::read(tools::RANDOM_PROVIDER);
    let misplaced = package::zip(&[("bin/random-v1", 0o644, &binary), ("README", 0o644, b"x")]);
    for (name, file) in [("vendor.zip", misplaced), ("bare", binary)] {
        let lab = Lab::requiring(&[("basis/tools/random", "1.3.0")]);
        lab.write("unit/id.tf", "resource \"random_id\" \"a\" {\n  byte_length = 4\n}\n");
        lab.write(name, &file);
        let source = format!(
            "[[source]]\ninclude = ['basis/tools/random']\npackage = '{name}'\nversions = ['1.3.0']"
        );
        lab.write("tfbake.toml", source);
        lab.tfbake("mirror").ok().says("Repacked");
        assert!(lab.read("tfbake.lock").contains(&package::sha256(file)));
        lab.remove("../cache");
        lab.tfbake("mirror --locked --mirror again").ok();
        lab.run("diff", "-r provider-mirror again").ok();
        lab.offline("terraform", "init").within("unit").ok();
        lab.offline("terraform", "apply -auto-approve").within("unit").ok().prints("1 added");
    }
}

#[test]
fn a_vendors_checksum_is_enforced_and_its_url_is_kept_secret() {
    let lab = Lab::with_widget();
    let url =
        lab.url("files/acme/widget/{version}/terraform-provider-widget_{version}_{os}_{arch}.zip");
    let settings = |checksum: &str| {
        let source =
            format!("[[source]]\ninclude = ['acme/widget']\npackage = '{url}?token={TOKEN}'\n");
        format!(
            "{source}versions = ['1.2.0']\nchecksums = {{ '1.2.0_linux_amd64' = '{checksum}' }}"
        )
    };
    let right = package::sha256(package::stand_in("acme/widget", "1.2.0", "linux_amd64"));
    lab.write("tfbake.toml", settings(&package::sha256("other")));
    lab.tfbake("mirror").exits(1).says(&right).never_says(TOKEN);
    lab.write("tfbake.toml", settings(&right));
    assert_eq!(
        lab.tfbake("mirror --json").ok().never_says(TOKEN).json()["providers"][0]["trust"],
        "known-hash"
    );
    lab.remove("tfbake.toml");
    lab.assert_stored_nowhere(TOKEN, &[".", "../cache"]);
}

#[test]
fn a_region_block_is_reported_as_one() {
    let lab = Lab::with_widget();
    lab.interfere(|_, _| Response::new(404, "").with("x-amzn-waf-reason", "geo"));
    lab.tfbake("mirror").exits(2).says("blocks your region").says("[[source]]");
}

#[test]
fn a_private_ca_must_be_named() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").without("SSL_CERT_FILE").exits(2).says("--ca-file");
    lab.tfbake("mirror --ca-file ../ca.pem").without("SSL_CERT_FILE").ok();
}

#[test]
fn a_redirect_to_another_host_loses_the_token() {
    let lab = Lab::with_widget();
    let elsewhere = http::serve(Some(CERTIFICATES.server.clone()), |request| {
        let status = if request.header("authorization").is_some() { 400 } else { 200 };
        Response::new(status, r#"{"versions": [{"version": "1.2.0"}]}"#)
    });
    let location = format!("https://{}/versions", elsewhere.replace("localhost", "127.0.0.1"));
    lab.interfere(move |request, reply| {
        if request.path.ends_with("/versions") {
            Response::new(302, "").with("Location", &location)
        } else {
            reply
        }
    });
    lab.tfbake("mirror").env("TF_TOKEN_registry_terraform_io", TOKEN).ok();
    assert!(lab.exists(WIDGET_ZIP));
}

#[test]
fn wrong_bytes_in_one_source_do_not_lead_on_to_the_next() {
    let one_bit = |mut zip: Vec<u8>| {
        zip[70] ^= 1;
        zip
    };
    let no_zip = |_| b"no zip".to_vec();
    let another_package = |_| package::holding("acme/widget", "1.2.0", b"#!/bin/sh\n");
    let damages: [fn(Vec<u8>) -> Vec<u8>; 3] = [one_bit, no_zip, another_package];
    for damage in damages {
        let lab = Lab::with_widget();
        lab.tfbake("mirror").ok();
        let lock = lab.read("tfbake.lock");
        lab.write(WIDGET_ZIP, damage(lab.bytes(WIDGET_ZIP)));
        lab.run("mv", "provider-mirror damaged").ok();
        lab.remove("tfbake.lock ../cache");
        let second = format!("[[source]]\nnetwork_mirror = '{}'\n", lab.url("mirror"));
        lab.write("tfbake.toml", format!("[[source]]\ntarget = 'damaged'\n{second}"));

        lab.tfbake("mirror").exits(1).says("damaged").says("tfbake verify");
        assert!(!lab.exists("tfbake.lock") && lab.mirrored().is_empty());

        // A pin tells the right bytes, so then the next source may be asked.
        lab.write("tfbake.lock", lock);
        lab.tfbake("mirror --locked").ok().says("was taken from the mirror");
    }
}

#[test]
fn a_source_whose_inventory_is_stale_still_serves_pinned_bytes() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror --mirror stale").ok();
    lab.remove("tfbake.lock");
    lab.publish_binary("acme/widget", "1.2.0", b"#!/bin/sh\necho again\n");
    lab.tfbake("mirror").ok();
    lab.write(&WIDGET_ZIP.replace("provider-mirror", "stale"), lab.bytes(WIDGET_ZIP));
    lab.remove("provider-mirror ../cache");
    lab.write("tfbake.toml", "[[source]]\ntarget = 'stale'\nfallback = false\n");
    lab.tfbake("mirror --locked").ok();
}

#[test]
fn one_vendor_file_cannot_stand_for_two_providers() {
    let lab = Lab::requiring(&[("acme/widget", "1.3.0"), ("acme/gadget", "1.3.0")]);
    for name in ["widget", "gadget"] {
        lab.write(name, format!("#!/bin/sh\necho {name}\n"));
    }
    let serve = |include: &str, package: &str| {
        let source = format!("include = [{include}]\npackage = '{package}'\nversions = ['1.3.0']");
        lab.write("tfbake.toml", format!("[[source]]\n{source}"));
    };
    serve("'acme/widget', 'acme/gadget'", "widget");
    lab.tfbake("mirror").exits(2).says("tfbake.toml:1").says("gadget, widget").says("{type}");
    serve("'acme/*'", "widget");
    lab.tfbake("mirror").exits(2).says("{type}");
    assert!(lab.mirrored().is_empty());

    serve("'acme/widget', 'acme/gadget'", "{type}");
    lab.tfbake("mirror").ok();

    lab.require(&[("acme/widget", "1.3.0")]);
    serve("'registry.terraform.io/acme/widget', 'registry.opentofu.org/acme/widget'", "widget");
    lab.tfbake("mirror --engine terraform,opentofu").ok().prints("registry.opentofu.org");
}

/// `openssl req -x509` makes such a certificate.
#[test]
fn a_self_signed_ca_may_be_the_servers_own_certificate_if_it_is_named() {
    let lab = Lab::with_widget();
    let mut params = rcgen::CertificateParams::new(["localhost".to_owned()]).unwrap();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    lab.write("../own.pem", certificate.pem());
    let server = identity::server(&certificate, &key).unwrap();
    let host = http::serve(Some(server), |_| Response::new(404, ""));
    lab.write("tfbake.toml", format!("[[source]]\nnetwork_mirror = 'https://{host}'"));
    lab.tfbake("mirror").exits(2).says("invalid peer certificate").says("--ca-file");
    lab.tfbake("mirror --ca-file ../own.pem").ok().never_says("certificate");
}
