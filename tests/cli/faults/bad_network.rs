//! Providers' sources on a bad day.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::{Lab, WIDGET_ZIP, noise, requiring};
use crate::upstream::http::Response;

/// A body that never comes.
pub struct Stall;

impl Read for Stall {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        std::thread::sleep(Duration::from_secs(120));
        Ok(0)
    }
}

#[test]
fn passing_failures_are_retried() {
    for status in [408, 429, 502, 503] {
        let lab = Lab::with_widget();
        let failed = Arc::new(Mutex::new(HashSet::new()));
        let paths = failed.clone();
        lab.interfere(move |request, reply| {
            if paths.lock().unwrap().insert(request.path.clone()) {
                Response::new(status, "")
            } else {
                reply
            }
        });
        let said = lab.tfbake("mirror").ok();
        let failed = failed.lock().unwrap();
        assert!(failed.iter().any(|path| path.ends_with(".zip")), "{failed:?}");
        assert_eq!(said.stderr.matches("Trying again").count(), failed.len(), "{said}");
    }
}

#[test]
fn retry_after_is_honoured() {
    let lab = Lab::with_widget();
    let first = Mutex::new(None);
    lab.interfere(move |_, reply| {
        let mut first = first.lock().unwrap();
        match *first {
            None => {
                *first = Some(Instant::now());
                Response::new(429, "").with("Retry-After", "2")
            }
            Some(at) if at.elapsed() < Duration::from_secs(2) => Response::new(400, ""),
            Some(_) => reply,
        }
    });
    lab.tfbake("mirror").ok();
}

#[test]
fn retries_are_bounded() {
    let lab = Lab::with_widget();
    lab.interfere(|_, _| Response::new(503, "").with("Retry-After", "0"));
    lab.tfbake("mirror").exits(2).says("503");
    assert_eq!(lab.take_requests().len(), 6);
    lab.interfere(|_, _| Response::new(429, "").with("Retry-After", "86400"));
    lab.tfbake("mirror").exits(2).says("429");
}

#[test]
fn metadata_is_asked_for_once_however_many_units_and_platforms() {
    let lab = Lab::new();
    for unit in 0..9 {
        lab.write(
            &format!("u{unit}/main.tf"),
            requiring(&[("acme/widget", &format!("< 1.{}", unit + 3))]),
        );
    }
    lab.tfbake("mirror --platform linux_amd64,linux_arm64,darwin_arm64").ok();
    let paths = lab.take_paths("");
    assert_eq!(paths.len(), HashSet::<&String>::from_iter(&paths).len(), "{paths:?}");
}

#[test]
fn a_cut_download_resumes_where_it_ended() {
    let lab = Lab::with_widget();
    lab.publish_binary("acme/widget", "1.2.0", &noise(1 << 20));
    lab.interfere(|request, reply| match request.path.ends_with(".zip") {
        true => Response { body: Box::new(reply.body.take(100_000)), ..reply },
        false => reply,
    });
    lab.tfbake("mirror").ok();
    assert!(lab.bytes(WIDGET_ZIP).len() > 1 << 20);
}

#[test]
fn a_cut_download_starts_again_where_the_server_has_no_ranges() {
    let lab = Lab::with_widget();
    let attempts = AtomicUsize::new(0);
    let zip =
        lab.bytes("../upstream/acme/widget/1.2.0/terraform-provider-widget_1.2.0_linux_amd64.zip");
    lab.interfere(move |request, reply| {
        if !request.path.ends_with(".zip") {
            return reply;
        }
        let whole = Response::new(200, zip.clone());
        let sent = if attempts.fetch_add(1, Ordering::Relaxed) == 0 { 100 } else { whole.length };
        Response { body: Box::new(whole.body.take(sent)), ..whole }
    });
    lab.tfbake("mirror").ok();
}

#[test]
fn a_range_that_is_refused_leads_to_a_plain_request_also_after_a_cut() {
    for status in [416, 400, 501] {
        let lab = Lab::with_widget();
        let attempts = AtomicUsize::new(0);
        lab.interfere(move |request, reply| {
            if request.header("range").is_some() {
                return Response::new(status, "");
            }
            if request.path.ends_with(".zip") && attempts.fetch_add(1, Ordering::Relaxed) == 0 {
                return Response { body: Box::new(reply.body.take(100)), ..reply };
            }
            reply
        });
        lab.tfbake("mirror --connections 1").ok();
        assert_eq!(lab.take_paths(".zip").len(), 4);
    }
}

#[test]
fn a_stalled_transfer_is_given_up_and_a_slow_one_is_not() {
    let lab = Lab::with_widget();
    lab.interfere(|request, reply| match request.path.ends_with(".zip") {
        true => Response { body: Box::new(Stall), ..reply },
        false => reply,
    });
    lab.tfbake("mirror --stall-timeout 1").exits(2).says("acme/widget");
    lab.interfere(|request, reply| Response {
        rate: request.path.ends_with(".zip").then_some(80.0),
        ..reply
    });
    lab.take_requests();
    lab.tfbake("mirror --stall-timeout 2").ok();
    assert_eq!(lab.take_paths(".zip").len(), 1);
}

#[test]
fn connections_to_a_host_are_bounded() {
    let lab = Lab::requiring(&[
        ("acme/widget", "1.2.0"),
        ("hashicorp/tls", "4.1.0"),
        ("hashicorp/random", "3.7.2"),
    ]);
    let open = AtomicUsize::new(0);
    let most = Arc::new(AtomicUsize::new(0));
    let seen = most.clone();
    lab.interfere(move |_, reply| {
        seen.fetch_max(open.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        open.fetch_sub(1, Ordering::SeqCst);
        reply
    });
    lab.tfbake("mirror --connections 1").ok();
    assert_eq!(most.load(Ordering::SeqCst), 1);
}
