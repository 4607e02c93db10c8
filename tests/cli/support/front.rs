//! A front that stands before the real registry, keeps what it was asked, and may answer for it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::images::Registry;
use super::server::Server;
use super::{Lab, Run};
use crate::upstream::http::{self, Request, Response};

pub struct Front {
    pub host: String,
    pub server: Server,
    pub behind: Registry,
}

fn forward(host: &str, request: &Request) -> Response {
    let mut stream = TcpStream::connect(host).unwrap();
    let headers: String =
        request.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("{} {} HTTP/1.0\r\n{headers}\r\n", request.method, request.path);
    // The registry may answer before it has read the body.
    let _ = stream.write_all(&[head.as_bytes(), &request.body].concat());
    let mut bytes = Vec::new();
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let _ = stream.read_to_end(&mut bytes);
    let mut parsed = httparse::Response::new(&mut headers);
    let body_start = parsed.parse(&bytes).unwrap().unwrap();
    let mut reply = Response::new(parsed.code.unwrap(), &bytes[body_start..]);
    for (name, value) in http::owned(parsed.headers) {
        match name.as_str() {
            "Content-Length" => reply.length = value.parse().unwrap(),
            _ => reply.headers.push((name, value)),
        }
    }
    reply
}

impl Front {
    /// `answer` gives `None` for a request that is to be passed on.
    pub fn new(
        lab: &Lab,
        answer: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let behind = lab.registry_with(json!({"relativeurls": true}));
        let target = behind.host.replace("localhost", "127.0.0.1");
        let server = Server::with_tls(move |request| {
            answer(request).unwrap_or_else(|| forward(&target, request))
        });
        Self { host: server.host.clone(), server, behind }
    }

    pub fn push(&self, lab: &Lab) -> Run {
        lab.tfbake(&format!("build --push --base scratch --tag {}/team/runner:v1", self.host))
    }

    pub fn verify(&self, lab: &Lab) -> Run {
        lab.tfbake(&format!(
            "verify docker://{0}/team/runner:v1 --plain-http {0}",
            self.behind.host
        ))
    }

    /// Each as `METHOD PATH`, since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        let requests = self.server.take_requests();
        requests.iter().map(|request| format!("{} {}", request.method, request.path)).collect()
    }
}
