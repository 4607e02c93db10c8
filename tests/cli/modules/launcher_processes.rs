//! A launched program has the streams, signals and exit status that it would have alone.

use super::launcher::baked;
use crate::support::tools::PID_NAMESPACE;
use crate::support::{Lab, wait_until};

/// Starts `terraform init` as the leader of a process group, whose id is then in `$job`.
const START: &str =
    "set -m; terraform init & job=$!; set +m; until test -e ready; do sleep 0.02; done";

/// Its terraform is this Perl program.
fn with_program(perl: &str) -> Lab {
    let lab = baked();
    lab.write("../program.pl", format!("$| = 1; {perl}"));
    lab.write_script("../bin/terraform", "exec perl ../program.pl");
    lab
}

#[test]
fn the_program_keeps_its_streams_and_its_status() {
    let lab = baked();
    lab.write_script("../bin/terraform", "cat; echo said >&2; exit 42");
    let said = lab.sh("tfbake exec -- terraform init <<< typed").exits(42);
    assert_eq!((said.stdout.as_str(), said.stderr.as_str()), ("typed\n", "said\n"));
    lab.tfbake("exec -- tfbake --version").ok().prints("tfbake ");
    lab.write("../a:b/file", "");
    let search = lab.tfbake("exec -- sh -c").arg("command -v terraform");
    search.env("TMPDIR", lab.path("../a:b")).ok().prints("tfbake-launcher-");
    lab.tfbake("exec -- absent").exits(127).says("absent is not on PATH");
    lab.tfbake("exec --mirror absent -- true").exits(2).says("absent is not a mirror directory");
}

#[test]
fn a_signal_arrives_once_whoever_it_is_sent_to() {
    needs!("perl", "pgrep");
    let lab = with_program(
        "$SIG{$_} = sub { print qq($_[0] ); $left = 4 } for qw(INT TERM HUP USR1);
        open READY, '>ready';
        select undef, undef, undef, 0.1 until defined $left and not $left--; exit 7",
    );
    for (send, seen) in [
        ("kill -INT $job", "INT "),
        ("kill -INT -- -$job", "INT "),
        ("kill -TERM $job", "TERM "),
        ("kill -HUP -- -$job", "HUP "),
        ("kill -USR1 $job $(pgrep -P $job)", "USR1 "),
    ] {
        lab.remove("ready");
        let said = lab.in_runner(&format!("{START}; {send}; wait $job")).exits(7);
        assert_eq!(said.stdout, seen, "{send}");
    }
}

#[test]
fn the_launcher_ends_by_the_programs_signal_and_passes_on_what_is_ignored() {
    needs!("perl");
    let lab = with_program("print $SIG{HUP}; kill 'TERM', $$; sleep 60");
    let parent = "$SIG{HUP} = $SIG{CHLD} = 'IGNORE'; exec qw(terraform init)";
    let job = "perl -e 'system qw(perl -e), $ENV{PARENT}; print qq( $?)'";
    assert_eq!(lab.in_runner(job).env("PARENT", parent).ok().stdout, "IGNORE 15");
}

#[test]
fn nothing_outlives_a_sigkill_and_no_key_is_on_disk() {
    let lab = baked();
    lab.write_script(
        "../bin/terraform",
        "echo $$ > id; cp -R $TMPDIR seen; : > ready; exec sleep 60",
    );
    std::fs::create_dir(lab.path("../tmp")).unwrap();
    for whom in ["$job", "-$job"] {
        lab.remove("ready seen");
        let job = lab.in_runner(&format!("{START}; kill -KILL -- {whom}"));
        job.env("TMPDIR", lab.path("../tmp")).ok();
        assert!(!lab.files("seen").is_empty());
        lab.assert_stored_nowhere("PRIVATE KEY", &["seen"]);
        let is_running = "ps -o stat= -p $(cat id) | grep -v Z";
        wait_until("the program and its folder have gone", || {
            lab.sh(is_running).attempt().stdout.is_empty()
                && lab.path("../tmp").read_dir().unwrap().count() == 0
        });
    }
}

#[test]
fn a_program_may_wait_for_all_its_children() {
    needs!("perl");
    let lab = with_program("alarm 20; fork or exit; 1 while wait != -1; print 'all'");
    lab.in_runner("terraform init").ok().prints("all");
}

#[test]
fn no_zombie_stays_where_pid_1_reaps_nothing() {
    needs!("perl", PID_NAMESPACE);
    let lab = with_program("print qq(ran\n)");
    let first =
        "system 'terraform init'; select undef, undef, undef, 0.2; exec 'ps', '-eo', 'comm='";
    let job = lab.in_runner("unshare -rpf --mount-proc perl -e \"$FIRST\"").env("FIRST", first);
    assert_eq!(job.ok().stdout, "ran\nps\n");
}

#[test]
fn a_note_reaches_a_terminal_that_stops_background_writers() {
    needs!("terraform", "script");
    let lab = baked();
    lab.replace("unit/main.tf", "acme/net", "acme/other");
    let job = "timeout 60 script -qec 'stty tostop; terraform -chdir=unit get' /dev/null";
    lab.in_runner(job).exits(1).prints("tfbake: module not in mirror");
}
