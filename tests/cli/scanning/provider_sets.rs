//! Each folder of `versions/`, from a loopback source of its real shape to a real `init`.

use crate::support::Lab;
use crate::upstream::http::{self, Response};
use crate::upstream::identity::{CERTIFICATES, PUBLISHER, Publisher};
use crate::upstream::package;

fn with_set(name: &str) -> Lab {
    let lab = Lab::new();
    lab.copy_in(format!("versions/{name}/."), "../work");
    lab
}

fn assert_initialises(lab: &Lab, engine: &str, installed: &str) {
    lab.tfbake("check --against tfbake.lock").ok();
    lab.take_requests();
    lab.offline(engine, "init").ok().prints(installed);
    assert!(lab.take_requests().is_empty());
}

#[test]
fn contour_has_eight_signed_providers() {
    needs!("terraform");
    let lab = with_set("contour");
    for (address, version) in [
        ("hashicorp/kubernetes", "2.38.0"),
        ("hashicorp/vault", "4.8.0"),
        ("mongey/kafka", "0.8.3"),
        ("cyrilgdn/postgresql", "1.25.0"),
        ("cyrilgdn/rabbitmq", "1.8.0"),
        ("aminueza/minio", "3.8.0"),
    ] {
        lab.upstream.publish_stand_in(address, version);
    }
    lab.tfbake("build --base scratch --require-signature").ok().prints("8 packages");
    assert_initialises(&lab, "terraform", "mongey/kafka v0.8.3");
}

#[test]
fn proxmox_has_a_rotated_key_and_its_files_on_another_host() {
    needs!("tofu");
    let lab = with_set("proxmox");
    let keys = [Publisher::generate().keys, PUBLISHER.keys.clone()].concat();
    let zip = package::stand_in("bpg/proxmox", "0.78.2", "linux_amd64");
    lab.upstream.publish(
        "bpg/proxmox",
        "0.78.2",
        &[("linux_amd64", zip)],
        &Publisher { keys, ..PUBLISHER.clone() },
    );
    let folder = lab.path("../upstream");
    let assets = http::serve(Some(CERTIFICATES.server.clone()), move |request| {
        Response::file(&folder.join(&request.path[1..]), request).unwrap()
    });
    lab.interfere(move |request, reply| match request.path.strip_prefix("/files/") {
        Some(file) => Response::new(302, "").with("Location", &format!("https://{assets}/{file}")),
        None => reply,
    });
    lab.tfbake("mirror --require-signature").ok();
    assert_initialises(&lab, "tofu", "bpg/proxmox v0.78.2");
}

#[test]
fn dynamix_is_a_zip_with_its_binary_in_a_subfolder() {
    needs!("terraform");
    let lab = with_set("dynamix");
    let zip = package::zip(&[(
        "bin/terraform-provider-dynamix_1.3.0_linux_amd64",
        0o755,
        b"#!/bin/sh\n",
    )]);
    lab.write("../upstream/releases/1.3.0/terraform-provider-dynamix_1.3.0_linux_amd64.zip", zip);
    lab.replace("tfbake.toml", "https://vendor.example", &lab.url("files"));
    lab.tfbake("mirror").ok().says("Repacked");
    assert_initialises(&lab, "terraform", "basis/dynamix/dynamix v1.3.0");
}

#[test]
fn nubes_is_in_a_private_registry_and_for_amd64_alone() {
    needs!("terraform");
    let lab = with_set("nubes");
    lab.publish_binary("nubes/nubes", "2.1.0", b"#!/bin/sh\n");
    lab.replace("main.tf", "providers.example", &lab.upstream.host);
    lab.replace("tfbake.toml", "# [network]\n# ca_files", "[network]\nca_files");
    lab.write("nubes-ca.pem", &CERTIFICATES.ca_pem);
    lab.cli_config(&format!("credentials \"{}\" {{ token = \"member\" }}", lab.upstream.host));
    lab.interfere(|request, reply| {
        let is_allowed = request.path.starts_with("/files/")
            || request.header("authorization") == Some("Bearer member");
        if is_allowed { reply } else { Response::new(401, "") }
    });
    lab.tfbake("mirror --platform darwin_arm64").exits(2).says("darwin_arm64").says("linux_amd64");
    lab.tfbake("mirror").without("SSL_CERT_FILE").ok();
    assert_initialises(&lab, "terraform", "nubes/nubes v2.1.0");
}

#[test]
fn mws_is_only_on_its_vendors_network_mirror() {
    needs!("terraform");
    let lab = with_set("mws");
    lab.upstream.publish_stand_in("mws-cloud/mws", "0.9.0");
    lab.replace("tfbake.toml", "https://storage.mwsapis.ru/mws-terraform/", &lab.url("mirror/"));
    lab.interfere(|request, reply| {
        let is_misplaced = ["/v1/providers/mws", "/mirror/registry.terraform.io/hashicorp"]
            .iter()
            .any(|start| request.path.starts_with(start));
        if is_misplaced { Response::new(400, "") } else { reply }
    });
    lab.tfbake("mirror").ok();
    assert_initialises(&lab, "terraform", "mws-cloud/mws v0.9.0");
}
