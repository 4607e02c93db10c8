//! What users stored with a release must open in every later one. `tests/formats/N` holds the
//! samples of format N: never regenerate them.

use crate::support::Lab;

fn with_samples() -> Lab {
    let lab = Lab::new();
    lab.copy_in("tests/formats/1/.", "../work");
    lab
}

#[test]
fn format_1_opens_whole() {
    let lab = with_samples();
    for target in ["provider-mirror", "unpacked-mirror", "runner.tar", "unpacked.tar"] {
        lab.tfbake("verify").arg(target).ok().prints("2 packages");
        lab.tfbake("check --against").arg(target).ok();
    }
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    lab.tfbake("diff tfbake.lock with-base.lock").exits(1).prints("registry.example/terragrunt:v9");
    lab.tfbake("mirror --locked --offline").ok();
    let whole = lab.tfbake("copy update.tar whole.tar --onto old.tar").ok().digest();
    lab.tfbake("verify runner.tar --digest").arg(whole).ok();
}

/// Were these to change, every site would have to carry every provider across again.
#[test]
fn a_packages_layer_keeps_its_bytes() {
    for (archive, flags) in
        [("runner.tar", ""), ("unpacked.tar", "--layout unpacked --mirror again")]
    {
        let lab = with_samples();
        lab.tfbake(&format!("build --locked --offline --output new.tar {flags}")).ok();
        let new = lab.archive("new.tar");
        let old = lab.archive(archive);
        // Layer 1 is the repacked package, which a newer compressor may change.
        assert!([0, 2].iter().all(|at| new.layers()[*at] == old.layers()[*at]), "{archive}");
    }
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    for (file, old, new) in [
        ("tfbake.toml", "format = 1", "format = 3\nnovel = true"),
        ("tfbake.lock", "format = 1", "format = 3\nnovel = true"),
        (
            "provider-mirror/.tfbake/inventory.json",
            "\"format\": 1",
            "\"format\": 3, \"novel\": true",
        ),
    ] {
        let lab = with_samples();
        lab.replace(file, old, new);
        lab.tfbake("mirror --offline").exits(2).says("format 3").says("newer");
        assert!(lab.read(file).contains(new));
    }
    let lab = with_samples();
    let delta = lab.bytes("update.tar");
    let mark = b"\"tfbake.delta.format\":\"1";
    let at = delta.windows(mark.len()).position(|window| window == mark).unwrap() + mark.len() - 1;
    lab.write("update.tar", [&delta[..at], b"2", &delta[at + 1..]].concat());
    lab.tfbake("copy update.tar whole.tar --onto old.tar").exits(2).says("format 2");
}
