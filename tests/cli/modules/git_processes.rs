//! git and ssh end when their host is silent, and when the run does.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use crate::support::job::calling;
use crate::support::library::{NET, saying};
use crate::support::{Lab, TFBAKE, wait_until};

/// It takes connections and says nothing.
fn silent_host() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn assert_closed(mut connection: TcpStream) {
    connection.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    connection.read_to_end(&mut Vec::new()).expect("the other end is still open");
}

#[test]
fn a_silent_host_is_given_up_once_by_any_protocol() {
    for scheme in ["git", "https"] {
        let lab = Lab::baking();
        let (host, address) = silent_host();
        lab.write("a/main.tf", calling(&format!("git::{scheme}://{address}/net.git?ref=v1")));
        lab.tfbake("mirror --stall-timeout 1").exits(2).says("nothing moved for 1 s");
        assert_closed(host.accept().unwrap().0);
        host.set_nonblocking(true).unwrap();
        assert!(host.accept().is_err(), "{scheme} was tried again");
    }
}

#[test]
fn a_slow_host_is_not_given_up() {
    let lab = Lab::new();
    lab.commit(NET, &[("main.tf", &saying("slow"))], "v1");
    let repository = lab.path(&format!("../git/{NET}"));
    let slowly = "while IFS= read -r line; do sleep 0.8; echo 'Still here' >&2; done";
    let ssh = format!("seq 4 | {slowly}\nexec git upload-pack {}", repository.display());
    lab.write_script("../bin/ssh", &ssh);
    lab.write("a/main.tf", calling("git@git.example:org/net.git?ref=v1"));
    lab.tfbake("scan --stall-timeout 2").ok().never_says("stalled");
    assert_eq!(lab.only_unit()["unresolved"], serde_json::json!([]));
}

/// Its ssh leaves the id of a child in `../sleeper`, and waits for that.
fn with_hanging_ssh() -> Lab {
    let lab = Lab::new();
    let sleeper = lab.path("../sleeper").display().to_string();
    lab.write_script(
        "../bin/ssh",
        &format!("sleep 60 & echo $! >{sleeper}.new; mv {sleeper}.new {sleeper}; wait"),
    );
    lab.write("../tmp/kept", "");
    lab.write("main.tf", calling("git@git.example:org/net.git?ref=v1&sshkey=czNjcmV0IGtleQ=="));
    lab
}

fn is_running(lab: &Lab, id: &str) -> bool {
    let state = lab.run("ps", &format!("-o stat= -p {id}")).attempt().stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

#[test]
fn a_signal_ends_all_that_git_has_started_and_leaves_no_file() {
    for (signal, status) in [("HUP", 129), ("INT", 130), ("TERM", 143)] {
        let lab = with_hanging_ssh();
        let mut run = lab.tfbake("mirror").env("TMPDIR", lab.path("../tmp")).start();
        wait_until("ssh has started", || lab.exists("../sleeper"));
        lab.run("kill", &format!("-{signal} {}", run.0.id())).ok();
        assert_eq!(run.0.wait().unwrap().code(), Some(status));
        assert!(!is_running(&lab, lab.read("../sleeper").trim()), "{signal}");
        assert_eq!(lab.run("find", ".. -name .tfbake-staging-*").ok().stdout, "");
    }
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let lab = with_hanging_ssh();
    let mut run = lab.run("nohup", &format!("{TFBAKE} mirror --stall-timeout 2")).start();
    wait_until("ssh has started", || lab.exists("../sleeper"));
    lab.run("kill", &format!("-HUP {}", run.0.id())).ok();
    assert_eq!(run.0.wait().unwrap().code(), Some(2));
}
