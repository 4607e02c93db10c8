//! Proxies are used and passed by where Go's programs use them and pass them by.

use crate::support::job::{calling, widget};
use crate::support::server::{Server, basic};
use crate::support::{Lab, Run};
use crate::upstream::http::Response;
use crate::upstream::package;

fn without_proxies(run: Run) -> Run {
    run.without("HTTP_PROXY").without("HTTPS_PROXY").without("NO_PROXY")
}

fn serving_a_module() -> Server {
    Server::plain(|_| {
        Response::new(200, package::zip(&[("main.tf", 0o644, widget("1.0.0").as_bytes())]))
    })
}

#[test]
fn a_proxy_is_asked_exactly_where_terraform_asks_it() {
    needs!("terraform");
    let proxy = serving_a_module();
    let server = serving_a_module();
    // It leads to this machine, and to Go it is no loopback address.
    let remote = server.host.replace("localhost", "0.0.0.0");
    let loopback = server.host.replace("localhost", "127.0.0.1");
    let url = format!("http://{}", proxy.host);
    let usual = ("HTTP_PROXY", url.as_str());
    type Variables<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&str, Variables, bool); 12] = [
        (&remote, &[usual], true),
        (&remote, &[("HTTP_PROXY", &proxy.host)], true),
        (&remote, &[("HTTP_PROXY", ""), ("http_proxy", &url)], true),
        (&remote, &[("HTTPS_PROXY", &url)], false),
        (&remote, &[usual, ("NO_PROXY", "*")], false),
        (&remote, &[usual, ("NO_PROXY", &remote)], false),
        (&remote, &[usual, ("NO_PROXY", "0.0.0.0:443")], true),
        (&remote, &[usual, ("NO_PROXY", "a.example, 0.0.0.0/8")], false),
        (&remote, &[usual, ("NO_PROXY", ""), ("no_proxy", "0.0.0.0")], false),
        (&remote, &[usual, ("NO_PROXY", "a.example"), ("no_proxy", "0.0.0.0")], true),
        (&loopback, &[usual], false),
        (&server.host, &[usual], false),
    ];
    for (host, variables, is_proxied) in cases {
        let lab = Lab::new();
        lab.write("main.tf", calling(&format!("http://{host}/m.zip")));
        for mut run in [lab.tfbake("scan"), lab.run("terraform", "get")].map(without_proxies) {
            for (name, value) in variables {
                run = run.env(name, value);
            }
            run.ok().never_says("unresolved:");
            let asked = [&proxy, &server].map(|asked| !asked.take_requests().is_empty());
            assert_eq!(asked, [is_proxied, !is_proxied], "{host} with {variables:?}");
        }
    }
}

#[test]
fn all_proxy_serves_a_protocol_that_has_no_proxy_of_its_own() {
    let lab = Lab::new();
    let for_all = serving_a_module();
    let own = serving_a_module();
    lab.write("main.tf", calling("http://modules.example/m.zip"));
    let scan = || without_proxies(lab.tfbake("scan")).env("ALL_PROXY", &for_all.host);
    scan().ok().prints("acme/widget");
    assert_eq!(for_all.take_requests().len(), 1);
    scan().env("HTTP_PROXY", &own.host).ok().prints("acme/widget");
    assert!(for_all.take_requests().is_empty());
}

#[test]
fn a_failure_through_a_proxy_names_it_and_does_not_blame_the_login() {
    let lab = Lab::new();
    for status in [403, 407] {
        let proxy = Server::plain(move |_| Response::new(status, ""));
        for (variable, flags) in
            [("HTTPS_PROXY", ""), ("HTTP_PROXY", "--plain-http registry.example")]
        {
            lab.tfbake(&format!("verify docker://registry.example/a:v1 {flags}"))
                .env(variable, format!("http://ci:s3'c@ret@{}", proxy.host))
                .exits(2)
                .says(&format!("through the proxy http://{} of {variable}", proxy.host))
                .says("add registry.example to NO_PROXY")
                .never_says("docker login")
                .never_says("s3'c");
            let sent = proxy.take_requests();
            assert_eq!(sent[0].header("proxy-authorization"), Some(&*basic("ci:s3'c@ret")));
        }
    }
}

#[test]
fn a_variable_that_names_no_proxy_is_passed_over_aloud() {
    let lab = Lab::with_widget();
    for value in ["http://ci:s3c/ret@proxy.example:3128", "http://s3c/ret@proxy:3128", "ftp://a"] {
        let mirror = lab.tfbake("mirror").env("HTTPS_PROXY", value);
        mirror.ok().says("HTTPS_PROXY is ignored").never_says("s3c");
    }
}
