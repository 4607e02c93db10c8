//! The launcher and `tfbake exec` change nothing but where modules come from.

use crate::support::Lab;
use crate::support::gateway::Gateway;
use crate::support::job::{calling, sourcing, widget};
use crate::support::library::{NET, saying};
use crate::support::server::{Server, basic};
use crate::support::site::Site;
use crate::support::tools::{IPV6, SMALL_DISK};
use crate::upstream::http::Response;

/// Its unit calls one registry module, which is baked.
pub fn baked() -> Lab {
    let lab = Lab::baking();
    lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("net"));
    lab.write("unit/main.tf", calling("acme/net/any"));
    lab.tfbake("mirror").ok();
    lab.close();
    lab
}

fn backend(address: &str) -> String {
    format!(
        "terraform {{\n  backend \"http\" {{\n    address = \"{address}\"\n    retry_max = 0\n  }}\n}}\n"
    )
}

#[test]
fn a_state_backend_is_reached_through_the_sites_proxy_with_its_login_and_its_ca() {
    needs!("terraform");
    let lab = baked();
    let state = Server::with_tls(|_| Response::new(404, ""));
    let gateway = Gateway::to(&state.host);
    lab.write("unit/backend.tf", backend("https://state.example/unit"));
    lab.write("../certs/site.pem", lab.bytes("../ca.pem"));
    let proxy = format!("http://ci:s3%40cret@{}", gateway.host);
    for (variable, exempt) in [("HTTPS_PROXY", ""), ("https_proxy", ".terraform.io")] {
        lab.remove("unit/.terraform");
        let job = lab
            .in_runner("terraform -chdir=unit init")
            .without("HTTPS_PROXY")
            .without("SSL_CERT_FILE");
        job.env(variable, &proxy)
            .env("NO_PROXY", exempt)
            .env("SSL_CERT_DIR", lab.path("../certs"))
            .ok();
        assert_eq!(lab.words("unit"), ["net"]);
        assert_eq!(state.take_requests()[0].path, "/unit");
        for head in gateway.take_heads() {
            assert!(
                head.starts_with("CONNECT state.example:443")
                    && head.contains(&basic("ci:s3@cret")),
                "{head}"
            );
        }
    }
    lab.in_runner("terraform -chdir=unit init")
        .env("HTTPS_PROXY", proxy.replace("http", "socks5"))
        .ok();
    assert_eq!(gateway.take_heads()[0], "ci:s3@cret@state.example");
}

#[test]
fn a_host_that_the_site_exempts_is_reached_without_its_proxy() {
    needs!("terraform");
    let lab = baked();
    let state = Server::plain(|_| Response::new(404, ""));
    // It leads to this machine, and to Go it is no loopback address.
    let host = state.host.replace("localhost", "0.0.0.0");
    lab.write("unit/backend.tf", backend(&format!("http://{host}/unit")));
    let init = |exempt: &str| {
        lab.in_runner("terraform -chdir=unit init -no-color").env("NO_PROXY", exempt)
    };
    init("registry.terraform.io").exits(1).says("invalid auth");
    assert!(state.take_requests().is_empty());
    init("*").ok();
    assert_eq!(state.take_requests()[0].path, "/unit");
}

/// As where a firewall drops a host's IPv6. A full queue makes the first address drop each SYN.
#[test]
fn the_helper_goes_on_to_a_hosts_next_address() {
    needs!("terraform", "perl", SMALL_DISK, IPV6);
    let lab = baked();
    let state = Server::with_tls(|_| Response::new(404, ""));
    let (_, port) = state.host.split_once(':').unwrap();
    lab.write("unit/backend.tf", backend(&format!("https://state.example:{port}/unit")));
    lab.write("hosts", "::1 state.example\n127.0.0.1 localhost state.example\n");
    let jam = format!(
        "use Socket qw(:all); $at = pack_sockaddr_in6({port}, IN6ADDR_LOOPBACK);
        socket($_, AF_INET6, SOCK_STREAM, 0) for qw(L C); bind(L, $at) && listen(L, 0) or die $!;
        connect(C, $at); exit !!system @ARGV"
    );
    let init = "mount --bind hosts /etc/hosts; timeout 25 terraform -chdir=unit init";
    let job = lab.in_runner("perl -e \"$JAM\" unshare -rm sh -ec \"$INIT\"").without("HTTPS_PROXY");
    job.env("JAM", jam).env("INIT", init).ok();
    assert_eq!(state.take_requests()[0].path, "/unit");
}

#[test]
fn the_helper_answers_nobody_without_its_password() {
    needs!("curl");
    let lab = baked();
    let other = Server::plain(|_| Response::new(200, "reached"));
    let versions = ".tfbake/modules/registry.terraform.io/acme/net/any/versions";
    lab.write_script(
        "../bin/terraform",
        &format!(
            "proxy=$(echo $HTTPS_PROXY | sed \"$2\"); curl -s http://${{HTTPS_PROXY#*@}}/$3{versions}
            for url in https://registry.terraform.io/{versions} http://{}; do
              curl -s --noproxy '' -x $proxy $url
            done; true",
            other.host
        ),
    );
    lab.in_runner("terraform init '' ''").ok().prints("1.0.0").prints("reached");
    for without in ["s/tfbake:.*@//", "s/@/0@/"] {
        let said = lab.in_runner(&format!("terraform init '{without}' guess/")).ok();
        said.prints("its own job alone").never_says("1.0.0").never_says("reached");
    }
}

#[test]
fn git_reaches_its_host_by_its_name_and_by_its_path() {
    let (lab, site) = (Lab::with_widget(), Site::start());
    lab.tfbake("mirror").ok();
    // The site has no repository, so it is enough that git has asked.
    lab.write_script("../bin/terragrunt", "$GIT ls-remote https://state.example/net.git; true");
    for git in ["git".into(), crate::support::tools::find("git").unwrap()] {
        let job = site.reached_by(lab.in_runner("terragrunt init --provider-cache"));
        job.env("GIT", git).env("GIT_SSL_CAINFO", lab.path("../ca.pem")).ok();
        assert_eq!(site.take_lines(), ["GET /net.git/info/refs?service=git-upload-pack"]);
    }
}

#[test]
fn a_module_installs_where_only_dev_shm_is_writable() {
    needs!("terraform", SMALL_DISK);
    let lab = baked();
    // The lab is in /tmp, and stays writable as a mount of its own.
    let job = "top=$(dirname $PWD); mount --bind $top $top; mount --rbind /tmp /tmp
        mount -o remount,bind,ro /tmp; cd $top/work; test ! -w /tmp; terraform -chdir=unit get";
    lab.in_runner("unshare -rm sh -ec \"$JOB\"").env("JOB", job).ok();
    assert_eq!(lab.words("unit"), ["net"]);
}

#[test]
fn the_helper_never_becomes_an_input_in_place_of_the_sites_proxy() {
    needs!("terraform", "terragrunt");
    let lab = baked();
    lab.write("unit/terragrunt.hcl", "include {\n  path = \"../root.hcl\"\n}\n");
    let with_input = |variable: &str| {
        let inputs =
            format!("# get_env(\"NO_PROXY\")\ninputs = {{ proxy = get_env(\"{variable}\") }}");
        lab.write("root.hcl", inputs);
        let job = lab.in_runner("cd unit; SITE_PROXY=$HTTPS_PROXY terragrunt plan");
        (lab.tfbake("check --against provider-mirror"), job)
    };
    let (check, job) = with_input("HTTPS_PROXY");
    check.exits(1).prints("launcher: HTTPS_PROXY").prints("root.hcl:2").never_says("NO_PROXY");
    job.exits(126).says("the input proxy has the launcher's proxy");
    let (check, job) = with_input("SITE_PROXY");
    check.ok();
    job.ok();
}

#[test]
fn a_hook_keeps_a_proxy_that_only_all_proxy_names() {
    needs!("curl");
    let (lab, site) = (baked(), Site::start());
    lab.write_script("../bin/terragrunt", "curl -sS https://state.example/ready");
    let job = lab.in_runner("terragrunt plan").without("HTTPS_PROXY");
    job.env("ALL_PROXY", &site.gateway.host).ok();
    assert_eq!(site.take_lines(), ["GET /ready"]);
}

#[test]
fn an_engine_takes_no_proxy_from_all_proxy() {
    needs!("terraform");
    let (lab, site) = (baked(), Site::start());
    let state = Server::plain(|_| Response::new(404, ""));
    // It leads to this machine, and to Go it is no loopback address.
    let host = state.host.replace("localhost", "0.0.0.0");
    lab.write("unit/backend.tf", backend(&format!("http://{host}/unit")));
    let init = lab.in_runner("timeout -s KILL 60 terraform -chdir=unit init").without("HTTP_PROXY");
    init.env("ALL_PROXY", &site.gateway.host).ok();
    assert_eq!(state.take_requests()[0].path, "/unit");
    assert_eq!(site.gateway.take_heads(), [""; 0]);
}

#[test]
fn a_hook_trusts_what_the_job_trusts() {
    needs!("curl");
    let lab = baked();
    let gateway = Gateway::to(&Server::with_tls(|_| Response::new(200, "reached")).host);
    lab.write_script("../bin/terragrunt", "curl -sS https://state.example/");
    for variable in ["SSL_CERT_FILE", "CURL_CA_BUNDLE"] {
        let job = lab.in_runner("terragrunt plan").without("SSL_CERT_FILE");
        let job = job.env(variable, lab.path("../ca.pem")).env("HTTPS_PROXY", &gateway.host);
        job.ok().prints("reached");
    }
}

#[test]
fn only_init_sees_a_changed_environment_even_below_terragrunt() {
    let lab = baked();
    lab.write_script("../bin/terraform", "env | grep -v '^_=\\|^SHLVL=' | sort > \"$1.env\"");
    lab.write_script("../bin/terragrunt", "terraform below");
    let launched = "mkdir ../links; for name in terraform terragrunt; do ln -s \"$(command -v tfbake)\" ../links/$name; done
        PATH=../links:$PATH; ../bin/terraform bare; terraform apply; terraform init; terragrunt apply";
    let job = lab.sh(launched).env("TFBAKE_LAUNCHER_MIRROR", lab.path("provider-mirror"));
    job.env("TF_CLI_CONFIG_FILE", lab.path(".terraformrc")).ok();
    assert_eq!(
        [lab.read("apply.env"), lab.read("below.env")],
        [lab.read("bare.env"), lab.read("bare.env")]
    );
    assert!(lab.read("init.env").contains("\nHTTPS_PROXY=http://tfbake:"));
}

#[test]
fn exec_gives_any_program_the_providers_and_modules_of_a_copied_mirror() {
    needs!("terraform", "tofu", "terragrunt");
    let lab = Lab::baking();
    lab.upstream.publish_module("acme/net/any", "1.0.0", &(saying("net") + &widget("1.2.0")));
    lab.commit(NET, &[("main.tf", &(saying("git") + &calling("acme/net/any")))], "v1");
    lab.write("live/a/terragrunt.hcl", sourcing(&format!("git::https://{NET}?ref=v1"), ""));
    lab.write("live/b/terragrunt.hcl", sourcing("tfr:///acme/net/any?version=1.0.0", ""));
    lab.write("plain/main.tf", calling("acme/net/any"));
    lab.tfbake("mirror --engine terraform,opentofu").ok();
    lab.tfbake("copy provider-mirror ../laptop").ok().says("tfbake exec");
    lab.remove("provider-mirror .terraformrc");
    lab.close();
    lab.tfbake("exec --mirror ../../laptop -- terragrunt run --all init --non-interactive")
        .within("live")
        .ok();
    assert_eq!([lab.words("live/a"), lab.words("live/b")].concat(), ["git", "net", "net"]);
    // By its own path, an engine has only the CLI config: as on macOS, where no certificate is taken.
    let engine = crate::support::tools::find("terraform").unwrap();
    let script = format!("{} -chdir=plain init", engine.display());
    lab.tfbake("exec --mirror ../laptop -- sh -c").arg(script).ok();
    assert_eq!(lab.words("plain"), ["net"]);
    assert!(lab.take_requests().is_empty());
}
