//! Runs that collide, are killed, or meet a full disk or a damaged cache.

use std::io::Read;
use std::time::Duration;

use crate::faults::bad_network::Stall;
use crate::support::{Lab, Run, Running, WIDGET_ZIP, noise, tools, wait_until};
use crate::upstream::PLATFORMS;
use crate::upstream::http::Response;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";

fn with_a_large_widget() -> Lab {
    let lab = Lab::with_widget();
    lab.publish_binary("acme/widget", "1.2.0", &noise(2 << 20));
    lab
}

fn large_files(lab: &Lab) -> Vec<String> {
    let mut files = [lab.files("."), lab.files("../cache")].concat();
    files.retain(|file| lab.path(file).metadata().is_ok_and(|found| found.len() > 100_000));
    files
}

/// Leaves a run in the middle of its download.
fn start_and_stall(lab: &Lab) -> Running {
    lab.interfere(|request, reply| match request.path.ends_with(".zip") {
        true => Response { body: Box::new(reply.body.take(1 << 20).chain(Stall)), ..reply },
        false => reply,
    });
    let run = lab.tfbake(BUILD).start();
    wait_until("the download is under way", || !large_files(lab).is_empty());
    lab.interfere(|_, reply| reply);
    run
}

#[test]
fn two_runs_at_once_both_succeed() {
    let lab = with_a_large_widget();
    let runs = [(); 4].map(|()| lab.tfbake(BUILD).start());
    assert!(runs.into_iter().all(|mut run| run.0.wait().unwrap().success()));
    lab.tfbake("verify provider-mirror").ok();
    lab.tfbake("verify runner.tar").ok();
}

#[test]
fn runs_with_a_mirror_each_keep_one_anothers_pins() {
    let lab = Lab::with_widget();
    lab.interfere(|_, reply| {
        std::thread::sleep(Duration::from_millis(50));
        reply
    });
    let start =
        |platform| lab.tfbake(&format!("mirror --platform {platform} --mirror {platform}")).start();
    for mut run in PLATFORMS.map(start) {
        assert!(run.0.wait().unwrap().success());
    }
    lab.tfbake("check --against tfbake.lock --platform").arg(PLATFORMS.join(",")).ok();
}

#[test]
fn ctrl_c_leaves_nothing_half_written() {
    let lab = with_a_large_widget();
    let mut run = start_and_stall(&lab);
    lab.sh(&format!("kill -INT {}", run.0.id())).ok();
    assert_eq!(run.0.wait().unwrap().code(), Some(130));
    assert_eq!(large_files(&lab), [""; 0]);
    assert!(!lab.exists("tfbake.lock"));
}

#[test]
fn the_run_after_a_kill_finishes_and_clears_the_leftovers() {
    let lab = with_a_large_widget();
    drop(start_and_stall(&lab));
    assert!(lab.mirrored().is_empty() && !lab.exists("tfbake.lock") && !lab.exists("runner.tar"));
    lab.tfbake(BUILD).ok();
    assert_eq!(large_files(&lab).len(), 3, "one each in the cache, the mirror and runner.tar");
}

/// Runs the script in a folder with a file system of its own, which holds a copy of `unit/`.
fn on_a_small_disk(lab: &Lab, options: &str, script: &str) -> Run {
    let mount = format!("mkdir small\nmount -t tmpfs -o {options} none small\ncp -r unit small");
    lab.run("unshare", "-rm sh -ec").arg(format!("{mount}\ncd small\n{script}"))
}

#[test]
fn a_full_disk_leaves_the_mirror_and_the_lock_whole() {
    needs!(tools::SMALL_DISK);
    let lab = with_a_large_widget();
    let script = "sed -i 's/~> 1.0/1.0.0/' unit/main.tf
        tfbake mirror
        cp -r . ../before
        sed -i 's/1.0.0/1.2.0/' unit/main.tf
        tfbake mirror || echo \"exit status $?\"
        diff -r --exclude=unit . ../before
        mount -o remount,size=9m .
        tfbake mirror
        tfbake verify provider-mirror";
    on_a_small_disk(&lab, "size=1m", script)
        .ok()
        .prints("exit status 2")
        .says("No space left")
        .says("free some space")
        .prints("provider-mirror is whole");
}

/// The disk runs out of inodes, which stops the run at each of its files and folders in turn.
#[test]
fn a_disk_that_fills_at_any_step_leaves_no_part_of_a_new_mirror() {
    needs!(tools::SMALL_DISK);
    let lab = Lab::requiring(&[("acme/widget", "1.2.0"), ("hashicorp/tls", "4.1.0")]);
    lab.tfbake("mirror --mirror ../whole").ok();
    let script = "inodes=4
        for command in 'mirror' 'copy ../../whole provider-mirror'; do
            until mount -o remount,nr_inodes=$inodes . && tfbake $command 2>../stderr; do
                grep -q 'No space left' ../stderr
                find . -type f ! -path './unit/*' ! -name run.lock -printf 'LEFT %p\\n'
                inodes=$((inodes + 1))
                echo stopped
            done
            tfbake verify provider-mirror
            rm -rf provider-mirror .terraformrc tfbake.lock
            inodes=4
        done";
    let said = on_a_small_disk(&lab, "nr_inodes=4", script).ok().never_says("LEFT");
    assert!(said.stdout.matches("stopped").count() > 30, "{said}");
}

#[test]
fn a_signal_while_the_mirror_is_shown_leaves_all_of_it() {
    let lab = Lab::new();
    let addresses: Vec<String> = (0..40).map(|number| format!("acme/p{number}")).collect();
    for address in &addresses {
        lab.upstream.publish_stand_in(address, "1.0.0");
    }
    lab.require(&Vec::from_iter(addresses.iter().map(|address| (address.as_str(), "1.0.0"))));
    let script = "tfbake mirror --platform linux_amd64,linux_arm64,darwin_arm64 &
        until [ -e provider-mirror/registry.terraform.io ] || ! kill -0 $!; do :; done
        kill -TERM $! || true
        wait $! || [ $? = 143 ]";
    lab.sh(script).ok();
    lab.tfbake("verify provider-mirror").ok().prints("120 packages");
    lab.tfbake("diff provider-mirror tfbake.lock").ok();
}

#[test]
fn verify_does_not_blame_a_good_archive_for_its_temporary_folder() {
    let lab = with_a_large_widget();
    lab.tfbake(BUILD).ok();
    lab.write("file", "");
    let verify = lab.tfbake("verify runner.tar").env("TMPDIR", lab.path("file"));
    verify.exits(2).says("temporary folder").says("TMPDIR").never_says("FAILED");

    needs!(tools::SMALL_DISK);
    on_a_small_disk(&lab, "size=1m", "TMPDIR=$PWD tfbake verify ../runner.tar")
        .exits(2)
        .says("No space left")
        .says("TMPDIR")
        .never_says("FAILED");
}

#[test]
fn a_damaged_cache_entry_is_fetched_again() {
    let lab = with_a_large_widget();
    let digest = lab.tfbake(BUILD).ok().digest();
    let cached = large_files(&lab).into_iter().find(|file| file.starts_with("../cache")).unwrap();
    let mut bytes = lab.bytes(&cached);
    bytes[5000] ^= 1;
    lab.write(&cached, bytes);
    lab.remove("provider-mirror");
    assert_eq!(lab.tfbake(BUILD).ok().says("damaged").digest(), digest);
    lab.files("../cache").iter().for_each(|file| lab.write(file, "garbage"));
    assert_eq!(lab.tfbake(BUILD).ok().digest(), digest);
}

#[test]
fn a_damaged_mirror_is_mended() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let right = lab.bytes(WIDGET_ZIP);
    lab.write(WIDGET_ZIP, vec![0; right.len()]);
    lab.remove("provider-mirror/registry.terraform.io/acme/widget/index.json");
    lab.tfbake("mirror").ok();
    assert_eq!(lab.bytes(WIDGET_ZIP), right);
    lab.tfbake("verify provider-mirror").ok();
}
