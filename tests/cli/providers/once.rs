//! Work that is done once, or not at all, as the registry sees it.

use crate::support::Lab;
use crate::support::front::Front;
use crate::support::images::REGISTRY;

const PROVIDERS: [(&str, &str); 2] = [("acme/widget", "1.2.0"), ("hashicorp/tls", "4.0.6")];

/// The blobs of the runner that were read since the last call, in order.
fn blobs_read(front: &Front) -> Vec<String> {
    let mut requests = front.take_requests();
    requests.retain(|request| request.starts_with("GET /v2/team/runner/blobs/"));
    requests.sort();
    requests
}

#[test]
fn verify_reads_each_layer_once() {
    needs!(REGISTRY);
    for layout in ["packed", "unpacked"] {
        let lab = Lab::requiring(&PROVIDERS);
        let front = Front::new(&lab, |_| None);
        front.push(&lab).arg("--layout").arg(layout).ok();
        front.take_requests();
        lab.tfbake(&format!("verify docker://{}/team/runner:v1", front.host)).ok();
        let mut read = blobs_read(&front);
        assert_eq!(read.len(), 5, "the config, the whiteout, two packages and the indexes");
        read.dedup();
        assert_eq!(read.len(), 5);
    }
}

#[test]
fn a_copy_to_an_oci_mirror_extracts_only_what_is_not_there() {
    needs!(REGISTRY);
    let lab = Lab::requiring(&PROVIDERS);
    let front = Front::new(&lab, |_| None);
    let copy = format!("copy docker://{0}/team/runner:v1 oci-mirror://{0}/providers", front.host);
    let packages_read = || {
        front.push(&lab).ok();
        front.take_requests();
        lab.tfbake(&copy).ok();
        // Beside the config and the indexes.
        blobs_read(&front).len() - 2
    };
    assert_eq!(packages_read(), 2);
    assert_eq!(packages_read(), 0);
    lab.replace("unit/main.tf", "4.0.6", "4.1.0");
    assert_eq!(packages_read(), 1);
}

#[test]
fn an_unchanged_build_asks_about_each_blob_once_and_reads_none() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::requiring(&PROVIDERS);
    let front = Front::new(&lab, |_| None);
    lab.small_base(&front.behind);
    let build =
        format!("build --push --base {0}/tools/base:v1 --tag {0}/team/runner:v1", front.host);
    lab.tfbake(&build).ok();
    front.take_requests();
    lab.tfbake(&build).ok();
    let mut requests = front.take_requests();
    requests.sort();
    let (reads, questions) = requests.split_at(2);
    assert_eq!(reads, ["GET /v2/team/runner/manifests/v1", "GET /v2/tools/base/manifests/v1"]);
    assert!(questions.iter().all(|request| request.starts_with("HEAD ")), "{questions:?}");
    assert_eq!(questions.len(), 6, "the config, the base, the whiteout, two packages, the indexes");
}
