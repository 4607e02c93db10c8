//! A login goes to its own host alone, wherever the redirects lead.

use serde_json::json;

use crate::support::Lab;
use crate::support::job::calling;
use crate::support::server::{Server, basic, redirect};
use crate::upstream::http::Response;

/// Redirects once more within itself, and then has nothing.
fn other_host() -> Server {
    Server::with_tls(|request| match request.path.as_str() {
        "/one" => redirect(307, "/two"),
        _ => Response::new(404, ""),
    })
}

#[test]
fn no_hop_on_another_host_gets_a_login_of_any_kind() {
    for kind in ["registry", "token", "netrc", "url"] {
        let lab = Lab::new();
        let other = other_host();
        let away = format!("https://{}/one", other.host);
        let own = Server::with_tls(move |request| {
            if request.header("authorization").is_none() {
                return Response::new(401, "").with("WWW-Authenticate", "Basic realm=\"lab\"");
            }
            match request.path.as_str() {
                "/moved" => redirect(302, &away),
                _ => redirect(301, &format!("https://{}/moved", request.header("host").unwrap())),
            }
        });
        let host = &own.host;
        let mut run = lab.tfbake("mirror");
        match kind {
            "registry" => {
                run = lab
                    .tfbake(&format!("verify docker://{host}/a/b:v1"))
                    .env("TFBAKE_REGISTRY_USERNAME", "ci")
                    .env("TFBAKE_REGISTRY_PASSWORD", "s3cret");
            }
            "token" => {
                lab.require(&[(&format!("{host}/acme/widget"), "1.0.0")]);
                lab.cli_config(&format!("credentials \"{host}\" {{ token = \"s3cret\" }}"));
            }
            "netrc" => {
                lab.write("unit/main.tf", calling(&format!("https://{host}/m.zip")));
                lab.write("../home/.netrc", format!("machine {host} login ci password s3cret"));
            }
            _ => lab.write("unit/main.tf", calling(&format!("https://ci:s3cret@{host}/m.zip"))),
        }
        run.exits(2);
        assert_eq!(other.take_logins(), [None, None], "{kind}");
    }
}

#[test]
fn a_redirect_that_comes_back_has_its_login_again() {
    let lab = Lab::new();
    let other = Server::with_tls(|request| redirect(302, &request.path["/?".len()..]));
    let away = other.host.clone();
    let own = Server::with_tls(move |request| match request.path.as_str() {
        "/m.zip" => {
            let back = format!("https://{}/back", request.header("host").unwrap());
            redirect(302, &format!("https://{away}/?{back}"))
        }
        _ => Response::new(404, ""),
    });
    lab.write("unit/main.tf", calling(&format!("https://ci:s3cret@{}/m.zip", own.host)));
    lab.tfbake("mirror").exits(2).says("/back answered 404");
    assert_eq!(own.take_logins(), [Some(basic("ci:s3cret")), Some(basic("ci:s3cret"))]);
    assert_eq!(other.take_logins(), [None]);
}

#[test]
fn an_identity_token_is_not_posted_to_another_host() {
    let lab = Lab::new();
    let other = other_host();
    let away = format!("https://{}/one", other.host);
    let own = Server::with_tls(move |request| match request.method.as_str() {
        "POST" => redirect(307, &away),
        _ => Response::new(401, "").with("WWW-Authenticate", "Bearer realm=\"/token\""),
    });
    let logins = json!({"auths": {&own.host: {"identitytoken": "s3cret"}}});
    lab.write("../home/.docker/config.json", logins.to_string());
    lab.tfbake(&format!("verify docker://{}/a/b:v1", own.host)).exits(2).says("another host");
    assert!(other.take_requests().is_empty());
}

#[test]
fn redirects_end_and_do_not_leave_tls_unasked() {
    let lab = Lab::new();
    let plain = Server::plain(|_| redirect(302, "/again"));
    let away = format!("http://{}/", plain.host);
    let own = Server::with_tls(move |_| redirect(302, &away));
    let verify = format!("verify docker://{}/a/b:v1", own.host);
    lab.tfbake(&verify).exits(2).says(&format!("--plain-http {}", plain.host));
    assert!(plain.take_requests().is_empty());
    lab.tfbake(&verify).arg("--plain-http").arg(&plain.host).exits(2).says("too many redirects");
}

#[test]
fn a_login_in_a_mirrors_url_also_serves_its_packages() {
    needs!("terraform");
    let lab = Lab::with_widget();
    lab.interfere(|request, reply| {
        let is_known = request.header("authorization") == Some(&basic("ci:s3'c@ret"));
        if is_known { reply } else { Response::new(401, "") }
    });
    let url = format!("https://ci:s3'c%40ret@{}/mirror/", lab.upstream.host);
    lab.cli_config(&format!("provider_installation {{\n network_mirror {{ url = {url:?} }}\n}}"));
    lab.tfbake("mirror").ok();
    assert_eq!(lab.mirrored(), ["widget_1.2.0_linux_amd64"]);
    lab.run("terraform", "init").within("unit").ok();
}
