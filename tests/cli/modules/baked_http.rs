//! Baked registry modules, archives and pages, installed by the real programs with no source.

use crate::support::Lab;
use crate::support::gateway::Gateway;
use crate::support::job::{calling, sourcing, widget};
use crate::support::library::{NET, calling_version, saying, stack_unit};
use crate::support::server::Server;
use crate::upstream::http::Response;
use crate::upstream::package;

#[test]
fn a_chain_through_the_registry_and_git_needs_no_git_and_keeps_links_and_folders() {
    needs!("terraform", "tofu", "terragrunt");
    let lab = Lab::baking();
    lab.in_repository(NET, "mkdir sub; ln -s ../word.txt sub/link.txt; ln -s gone sub/dangling");
    lab.commit(NET, &[("sub/main.tf", &saying("label")), ("word.txt", "linked")], "v1");
    lab.upstream.publish_module_at(
        "acme/label/any",
        "1.0.0",
        &format!("git::https://{NET}//sub?ref=v1"),
    );
    for version in ["1.0.0", "1.4.0", "2.0.0"] {
        let module =
            saying(version) + &widget("1.2.0") + &calling_version("acme/label/any", "1.0.0");
        lab.upstream.publish_module("acme/net/any", version, &module);
    }
    lab.write("a/main.tf", calling_version("acme/net/any", "~> 1.0"));
    lab.write("b/main.tf", calling_version("Acme/Net/any", "~> 1.0"));
    lab.write("c/terragrunt.hcl", sourcing("tfr:///acme/net/any?version=2.0.0", ""));
    lab.tfbake("mirror --engine terraform,opentofu").ok();
    lab.close();
    lab.write_script("../bin/git", "exit 1");
    let job = "terraform -chdir=a init; terraform -chdir=a init -upgrade; tofu -chdir=b init; cd c
        terragrunt init; rm -r .terragrunt-cache .terraform.lock.hcl; terragrunt init --provider-cache";
    lab.in_runner(job).ok().never_says("tfbake:");
    for (unit, version) in [("a", "1.4.0"), ("b", "1.4.0"), ("c", "2.0.0")] {
        assert_eq!(lab.words(unit), [version, "label"]);
    }
    assert_eq!(lab.read("a/.terraform/modules/r.r/sub/link.txt"), "linked");
}

#[test]
fn a_missing_version_or_module_is_named_with_what_the_mirror_has() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("one"));
    lab.write("main.tf", calling("acme/net/any"));
    lab.tfbake("mirror").ok();
    lab.close();
    let lack = |name: &str| format!("module not in mirror: registry.terraform.io/acme/{name}/any");
    lab.write("main.tf", calling_version("acme/net/any", "2.0.0"));
    lab.in_runner("terraform get").exits(1).says(&lack("net")).says("has it at 1.0.0");
    lab.write("main.tf", calling("acme/other/any"));
    lab.in_runner("terraform get").exits(1).says(&lack("other")).says("acme/net/any 1.0.0");
    lab.write("main.tf", calling("modules.example/acme/net/any"));
    lab.in_runner("terraform get").exits(1).says("modules.example");
    lab.write("unit/terragrunt.hcl", sourcing("tfr:///acme/net/any?version=2.0.0", ""));
    lab.in_runner("cd unit; terragrunt init").exits(1).says(&(lack("net") + " 2.0.0"));
}

#[test]
fn a_damaged_file_is_never_served() {
    needs!("terraform");
    let lab = Lab::baking();
    lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("one"));
    lab.commit(NET, &[("main.tf", &saying("one"))], "v1");
    lab.write("a/main.tf", calling("acme/net/any"));
    lab.write("b/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.tfbake("mirror").ok();
    lab.sh("sed -i.old 's/\"one\"/\"two\"/' provider-mirror/.tfbake/modules/*")
        .env("LC_ALL", "C")
        .ok();
    for unit in ["a", "b"] {
        lab.in_runner(&format!("terraform -chdir={unit} get")).exits(1).says("damaged");
        assert!(lab.words(unit).is_empty());
    }
}

fn files_host() -> impl Fn(&crate::upstream::http::Request) -> Response + Send + Sync + 'static {
    |request| {
        let zip = |word: &str| package::zip(&[("net/main.tf", 0o644, saying(word).as_bytes())]);
        let path = request.path.trim_start_matches("http://files.example");
        match path.split('&').next().unwrap() {
            "/net.zip" | "/net.zip?token=outer-secret" => Response::new(200, zip("zip")),
            "/get?id=1" | "/get?id=2" => Response::new(200, zip(&path[5..9])),
            "/SUMS" => Response::new(200, format!("{}  net.zip\n", package::sha256(zip("zip")))),
            "/page?terraform-get=1" => {
                Response::new(200, "").with("X-Terraform-Get", "https://files.example/net.zip//net")
            }
            _ => Response::new(404, ""),
        }
    }
}

#[test]
fn archives_and_pages_install_whatever_their_token() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    let (plain, gateway) =
        (Server::plain(files_host()), Gateway::to(&Server::with_tls(files_host()).host));
    let cases = [
        ("https://files.example/net.zip//net?token=outer-secret", "zip"),
        ("https://files.example/net.zip//net?checksum=file:https://files.example/SUMS", "zip"),
        ("https://files.example/get//net?id=1&archive=zip", "id=1"),
        ("https://files.example/get//net?id=2&archive=zip", "id=2"),
        ("http://files.example/net.zip//net", "zip"),
        ("https://files.example/page", "zip"),
    ];
    for (index, (source, _)) in cases.iter().enumerate() {
        lab.write(&format!("{index}/main.tf"), calling(source));
    }
    lab.write("wrapped/terragrunt.hcl", sourcing(cases[1].0, ""));
    lab.tfbake("mirror")
        .env("HTTPS_PROXY", &gateway.host)
        .env("HTTP_PROXY", &plain.host)
        .ok()
        .never_says("warning");
    lab.assert_stored_nowhere("outer-secret", &["tfbake.lock", "provider-mirror", "../cache"]);
    lab.tfbake("sbom provider-mirror").ok().prints("net.zip").prints("SUMS");
    lab.close();
    lab.replace("0/main.tf", "outer-secret", "inner-secret");
    lab.tfbake("check --against provider-mirror").ok();
    for (index, (source, word)) in cases.iter().enumerate() {
        lab.in_runner(&format!("terraform -chdir={index} get")).ok();
        assert_eq!(lab.words(&index.to_string()), [*word], "{source}");
    }
    lab.in_runner("cd wrapped; terragrunt init").ok();

    lab.write("new/main.tf", calling("https://files.example/other.zip"));
    lab.in_runner("terraform -chdir=new get")
        .exits(1)
        .says("module not in mirror: https://files.example/other.zip");
    lab.write(
        "new/main.tf",
        calling(&format!("https://files.example/net.zip?checksum={}", "0".repeat(64))),
    );
    lab.tfbake("check --against provider-mirror").exits(1).says("wrong checksum");
}

#[test]
fn a_token_in_an_address_stops_the_run_and_a_plain_variable_does_not() {
    let unit = package::zip(&[("main.tf", 0o644, b""), ("terragrunt.hcl", 0o644, b"")]);
    let server = Server::plain(move |_| Response::new(200, unit.clone()));
    for (variable, address) in [
        ("CI_TOKEN", "VALUE/net.zip"),
        ("GITHUB_PAT", "net.zip?path=VALUE"),
        ("ARTIFACTORY_KEY", "VALUE/net.zip"),
        ("STATE_KEY", "VALUE/net.zip"),
    ] {
        let value = format!("${{get_env(\"{variable}\")}}");
        let source = format!("http://files.example/{}", address.replace("VALUE", &value));
        for (file, text) in [
            ("terragrunt.hcl", sourcing(&source, "")),
            ("terragrunt.stack.hcl", stack_unit("a", &source)),
        ] {
            let lab = Lab::baking();
            lab.write(file, text);
            let mirror = lab.tfbake("mirror").env("HTTP_PROXY", &server.host);
            let mirror = mirror.env(variable, "outer-secret/1==");
            if variable == "STATE_KEY" {
                mirror.ok().prints("1 module");
                continue;
            }
            mirror
                .exits(2)
                .says(&format!("the lock would show ${variable}"))
                .never_says("outer-secret");
            lab.assert_stored_nowhere("outer-secret", &[".", "../cache"]);
        }
    }
}

#[test]
fn build_metadata_is_no_part_of_a_version() {
    needs!("terraform");
    let lab = Lab::baking();
    lab.upstream.publish_module("acme/net/any", "2.0.0", &saying("two"));
    lab.upstream.publish_module("acme/net/any", "3.0.0+m", &saying("three"));
    lab.write("a/main.tf", calling_version("acme/net/any", "!= 3.0.0"));
    lab.write("b/main.tf", calling_version("acme/net/any", "3.0.0"));
    lab.tfbake("mirror").ok();
    lab.remove("../cache provider-mirror");
    lab.tfbake("mirror --locked").ok();
    lab.in_runner("terraform -chdir=a get; terraform -chdir=b get").ok();
    assert_eq!([lab.words("a"), lab.words("b")], [["two"], ["three"]]);
}
