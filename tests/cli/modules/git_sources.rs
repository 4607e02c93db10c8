//! Git sources are read as the real programs read them.

use crate::support::job::{Job, UNIT, calling, sourcing, widget};
use crate::support::{Lab, Run};

/// `../git/org/net.git`. Its folder `net` wants the widget's 1.0.0 at the tag `v1`, 1.2.0 at the
/// tip of `main`, and 2.0.0 at the tip of `dev`.
fn make_repository(lab: &Lab) {
    for (version, then) in [
        ("1.0.0", "git tag -a v1 -m one"),
        ("1.2.0", "git switch -qc dev"),
        ("2.0.0", "git switch -q main"),
    ] {
        lab.write("../git/org/net.git/net/main.tf", widget(version));
        let script = format!(
            "test -d .git || git init -qb main; git add .; git commit -qm {version}; {then}"
        );
        lab.sh(&script).within("../git/org/net.git").ok();
    }
}

/// A job whose git takes URLs with this start, and no others, from that repository.
fn rewriting(start: &str) -> Job {
    let job = Job::new();
    make_repository(&job.lab);
    let folder = job.lab.path("../git").canonicalize().unwrap();
    let rule = format!("config --global url.file://{}/.insteadOf {start}", folder.display());
    job.lab.run("git", &rule).ok();
    job.lab.write_script("../bin/ssh", "exit 255");
    job.lab.write("tfbake.toml", "reachable_hosts = ['git.example', 'github.com', 'gitlab.com']");
    job
}

#[test]
fn the_scp_form_meets_a_rewrite_for_ssh() {
    needs!("terraform", "terragrunt");
    let source = "git@git.example:org/net.git//net?ref=v1";
    let job = rewriting("ssh://git@git.example/").file("live/u/main.tf", calling(source));
    job.running("terraform init").initialises_with(&["widget_1.0.0"]);
    let job = rewriting("ssh://git@git.example/").file(UNIT, sourcing(source, ""));
    job.initialises_with(&["widget_1.0.0"]);
}

#[test]
fn terragrunt_takes_a_page_on_a_known_host_for_a_repository() {
    needs!("terraform", "terragrunt");
    for start in ["https://github.com/", "https://gitlab.com/"] {
        let source = sourcing(&format!("{start}org/net//net?ref=dev"), "");
        rewriting(start).file(UNIT, source).initialises_with(&["widget_2.0.0"]);
    }
}

#[test]
fn a_relative_repository_starts_at_the_unit_and_needs_no_network() {
    needs!("terraform", "terragrunt");
    let job = Job::new().file(UNIT, sourcing("git::../..//modules/net", ""));
    job.lab.write("modules/net/main.tf", widget("1.0.0"));
    job.lab.sh("git init -q; git add .; git commit -qm one").ok();
    // What is not committed is not cloned.
    job.lab.write("modules/net/main.tf", widget("2.0.0"));
    job.tfbake("scan --offline").ok().prints("1.0.0");
    job.initialises_with(&["widget_1.0.0"]);
}

#[test]
fn a_ref_is_anything_that_a_full_clone_would_know() {
    needs!("terraform");
    let lab = rewriting("https://git.example/").lab;
    let git = |args| lab.run("git", args).within("../git/org/net.git").ok().stdout;
    // The server's own idea of origin/main is none of the job's business.
    git("update-ref refs/remotes/origin/main v1^{}");
    let short = git("rev-parse --short dev");
    for (revision, version) in [
        ("origin/main", "1.2.0"),
        ("origin/dev", "2.0.0"),
        ("origin/HEAD", "1.2.0"),
        ("refs/remotes/origin/dev", "2.0.0"),
        ("refs/tags/v1", "1.0.0"),
        ("main~1", "1.0.0"),
        ("HEAD~1", "1.0.0"),
        ("origin", "1.2.0"),
        ("origin/dev^", "1.2.0"),
        (short.trim(), "2.0.0"),
    ] {
        lab.write(
            "main.tf",
            calling(&format!("git::https://git.example/org/net.git//net?ref={revision}")),
        );
        assert_eq!(lab.only_unit()["providers"][0]["constraint"], version, "{revision}");
        lab.run("terraform", "get").ok();
        assert_eq!(lab.read(".terraform/modules/m/net/main.tf"), widget(version), "{revision}");
    }
    lab.write("main.tf", calling("git::https://git.example/org/net.git?ref=absent"));
    lab.tfbake("mirror").exits(2).says("no branch, tag or commit \"absent\"");
}

#[test]
fn settings_that_git_inherits_still_count_and_a_url_stays_text() {
    let lab = Lab::new();
    make_repository(&lab);
    lab.run("mv", "../git ../it's=!").ok();
    let folder = lab.path("../it's=!").canonicalize().unwrap();
    lab.write(
        "plain/main.tf",
        calling(&format!("git::file://{}/org/net.git//net", folder.display())),
    );
    lab.write("rewritten/main.tf", calling("git::https://git.example/net.git//net"));
    lab.run("ln", "-s").arg(folder.join("org")).arg("../org").ok();
    let rule = format!("url.{}/.insteadOf=https://git.example/", lab.path("../org").display());
    let through_git = lab.run("git", "-c alias.bake=!tfbake -c").arg(rule);
    through_git.arg("bake").arg("mirror").arg("--modules=bake").ok().prints("1.2.0");
}

#[test]
fn a_key_in_the_source_is_given_to_the_users_ssh_and_then_removed() {
    needs!("terraform");
    let lab = Lab::new();
    make_repository(&lab);
    let ssh = format!(
        "case \"$1 $2 $(cat \"$3\") $(ls -l \"$3\")\" in '-4 -i s3cret key -rw-------'*) ;; *) exit 255 ;; esac
        exec git upload-pack {}",
        lab.path("../git/org/net.git").display()
    );
    lab.write_script("../bin/ssh", &ssh);
    lab.write("../my tmp/kept", "");
    let with_key = |run: Run| run.env("GIT_SSH_COMMAND", "ssh -4");
    lab.write(
        "main.tf",
        calling("git@git.example:org/net.git//net?ref=v1&sshkey=czNjcmV0IGtleQ=="),
    );
    with_key(lab.run("terraform", "get")).ok();
    let mirror = with_key(lab.tfbake("mirror")).env("TMPDIR", lab.path("../my tmp"));
    mirror.ok().prints("1.0.0").never_says("czNjcmV0");
    lab.assert_stored_nowhere("s3cret", &["../my tmp", "../cache"]);
}

#[test]
fn a_submodules_host_is_one_that_the_job_needs() {
    let lab = rewriting("https://other.example/").lab;
    lab.run("git", "config --global protocol.file.allow always").ok();
    lab.write(UNIT, sourcing("git::../..//vendored/net", ""));
    let commit = "git init -q; git submodule -q add https://other.example/org/net.git vendored
        git add .; git commit -qm one";
    lab.sh(commit).ok();
    lab.tfbake("mirror live")
        .ok()
        .prints("1.2.0")
        .says("`terraform init` fetches this from other.example");
    lab.remove("../home/.gitconfig");
    lab.tfbake("check live --offline --against tfbake.lock").exits(1).prints("from other.example");
    lab.remove("../cache");
    lab.tfbake("scan live --offline").ok().prints("transport 'https' not allowed");
}
