//! A host whose modules are baked still does its other jobs.

use crate::support::Lab;
use crate::support::job::calling;
use crate::support::server::basic;
use crate::support::site::{MODULE, Site, TOKEN, cloud};

const ARCHIVE: &str = "https://files.example/net-1.0.zip";

fn with_baked(source: &str, backend: &str) -> (Lab, Site) {
    let (lab, site) = (Lab::baking(), Site::start());
    lab.write("unit/main.tf", calling(source));
    lab.write("unit/state.tf", backend);
    site.bake(&lab);
    (lab, site)
}

fn backend(kind: &str, settings: &str) -> String {
    format!("terraform {{\n  backend \"{kind}\" {{\n    {settings}\n  }}\n}}\n")
}

#[test]
fn the_state_is_read_and_written_with_its_login_under_the_sites_proxy_and_ca() {
    needs!("terraform");
    for source in [MODULE, ARCHIVE] {
        let (lab, site) = with_baked(source, &backend("http", "retry_max = 0"));
        let job = |script: &str| {
            let run = site.reached_by(lab.in_runner(script)).within("unit");
            run.env("TF_HTTP_ADDRESS", "https://files.example/state")
                .env("TF_HTTP_USERNAME", "ci")
                .env("TF_HTTP_PASSWORD", "state-secret")
        };
        // By its path under Terragrunt, an engine keeps the helper for every command.
        lab.write_script("../bin/terragrunt", "\"$ENGINE\" apply -auto-approve");
        let engine = crate::support::tools::find("terraform").unwrap();
        job("terraform init; terragrunt apply").env("ENGINE", engine).ok().never_says("tfbake:");
        assert_eq!(lab.words("unit"), ["site"]);
        let requests = site.server.take_requests();
        let is_saved = |body: &[u8]| String::from_utf8_lossy(body).contains("\"serial\"");
        assert!(requests.iter().any(|request| request.method == "POST" && is_saved(&request.body)));
        for request in requests {
            assert_eq!(request.path, "/state");
            assert_eq!(request.header("authorization"), Some(&*basic("ci:state-secret")));
            assert_eq!(request.header("proxy-authorization"), None);
        }
        assert!(
            site.gateway.take_heads().iter().all(|head| head.contains(&basic("ci:proxy-secret")))
        );

        // The helper trusts no host that the job would not.
        let distrusted = job("terraform init -reconfigure").without("SSL_CERT_FILE").exits(1);
        distrusted.says("cannot reach files.example").says("certificate").never_says("secret");
        assert_eq!(site.take_lines(), [""; 0]);
    }
}

#[test]
fn a_cloud_block_finds_its_service_in_the_copy_that_the_pin_keeps() {
    needs!("terraform");
    let (lab, site) = with_baked(MODULE, &cloud("files.example"));
    lab.assert_stored_nowhere("query-secret", &["tfbake.lock", "provider-mirror"]);
    assert!(lab.read("tfbake.lock").contains("login.v1"));
    for job in [
        "terraform init",
        "rm -r .terraform; tfbake exec --mirror ../provider-mirror -- terraform init",
    ] {
        let run = site.reached_by(lab.in_runner(job)).within("unit");
        run.env("TF_TOKEN_files_example", TOKEN).ok();
        let lines = site.take_lines();
        assert!(
            !lines.is_empty() && lines.iter().all(|line| line.contains("/api/v2/")),
            "{lines:?}"
        );
    }

    // A pin of an earlier release has no copy.
    lab.sh("sed -i.old '/^discovery/d' tfbake.lock").ok();
    let mirror = |flags: &str| site.reached_by(lab.tfbake(&format!("mirror {flags}")));
    mirror("").exits(2).says("do not have its tfe.v2 service").says("--upgrade-module");
    mirror(&format!("--upgrade-module {MODULE}")).ok().says("now has these services");
}

#[test]
fn a_merge_keeps_the_services_that_only_one_side_has() {
    let (lab, _) = with_baked(MODULE, "");
    let whole = lab.read("tfbake.lock");
    let line = whole.lines().find(|line| line.starts_with("discovery")).unwrap();
    for (ours, theirs) in [(line, "#"), ("#", line)] {
        let conflict = format!("<<<<<<< HEAD\n{ours}\n=======\n{theirs}\n>>>>>>> other");
        lab.write("tfbake.lock", whole.replace(line, &conflict));
        lab.tfbake("mirror --offline").ok();
        assert_eq!(lab.read("tfbake.lock"), whole);
    }
}

#[test]
fn another_version_of_a_baked_module_is_never_passed_on() {
    needs!("curl");
    let (lab, site) = (Lab::baking(), Site::start());
    lab.write("a/main.tf", calling(MODULE));
    lab.write("b/main.tf", calling(ARCHIVE));
    site.bake(&lab);
    lab.write_script("../bin/terragrunt", "curl -sSf -o /dev/null https://files.example/$1");
    let hook = |path: &str| site.reached_by(lab.in_runner(&format!("terragrunt '{path}'")));
    for path in [
        "net-2.0.1.zip",
        "net-1.0.zip?ref=next",
        "api/modules/acme/net/any/2.0.0/download",
        "v1/modules/acme/net/any/2.0.0/download",
    ] {
        hook(path).exits(22).says("module not in mirror");
    }
    hook("api/modules/acme/net/any/versions").ok();
    hook("tools.zip").ok();
    assert_eq!(site.take_lines(), ["GET /tools.zip"]);
}

#[test]
fn a_backend_with_its_own_rules_for_tls_is_refused_beforehand() {
    let (lab, site) = with_baked(ARCHIVE, "");
    let mirror = || site.reached_by(lab.tfbake("mirror"));
    let http = |more| backend("http", &format!("address = \"https://files.example/s\"\n{more}"));
    let remote_state = "remote_state {\n backend = \"s3\"\n config = { bucket = \"files\", \
                        endpoints = { s3 = \"https://example\" }, custom_ca_bundle = \"ca.pem\" }\n}";
    for (file, text, setting) in [
        ("state.tf", http("client_certificate_pem = \"x\""), "client_certificate_pem"),
        ("state.tf", http("skip_cert_verification = true"), "skip_cert_verification"),
        ("state.tf", backend("s3", "endpoint = \"files.example\"\ninsecure = true"), "insecure"),
        ("terragrunt.hcl", remote_state.to_owned(), "custom_ca_bundle"),
    ] {
        let path = format!("other/{file}");
        lab.write("other/main.tf", "");
        lab.write(&path, text);
        mirror()
            .exits(2)
            .says(&path)
            .says("is on files.example")
            .says(setting)
            .says("reachable_hosts");
        lab.remove("other");
    }
    lab.write("unit/state.tf", http("skip_cert_verification = false"));
    mirror().ok();
    let with_ca = mirror().env("TF_HTTP_CLIENT_CA_CERTIFICATE_PEM", "x");
    with_ca.exits(2).says("client_ca_certificate_pem");
}

#[test]
fn a_backends_own_ca_that_no_file_shows_is_explained_in_the_job() {
    needs!("terraform");
    let settings = "address = \"https://files.example/state\"\nretry_max = 0";
    let (lab, site) = with_baked(ARCHIVE, &backend("http", settings));
    let init = site.reached_by(lab.in_runner("terraform -chdir=unit init"));
    let said = init.env("TF_HTTP_CLIENT_CA_CERTIFICATE_PEM", lab.read("../ca.pem")).exits(1);
    said.says("does not accept the launcher's certificate").says("reachable_hosts");
}
