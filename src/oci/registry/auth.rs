//! Answers a registry's challenge: basic, or a bearer token that is renewed before it runs out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::logins::{self, Login};
use crate::net::{self, Method, Net, Reply, Request, Secret, StatusCode, Stream, Url};
use crate::support::environment::Environment;
use crate::support::error::problem;
use crate::support::parallel::{Gate, TryOnce, lock};

/// This is what the specification assumes where a token's reply does not say.
const DEFAULT_LIFETIME: u64 = 60;
const LANES: usize = 2;

/// A session is the login and the tokens for one registry.
///
/// <https://distribution.github.io/distribution/spec/auth/token/>
pub struct Session {
    pub host: String,
    /// This limits the requests that have short replies.
    pub lanes: Arc<Gate>,
    origin: url::Origin,
    takes_variables: bool,
    environment: Environment,
    /// It stands in the place of any login that this machine has.
    given: Option<Login>,
    login: TryOnce<Option<Login>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    challenge: Option<Challenge>,
    /// They are kept by their scopes, each with when to renew it.
    tokens: HashMap<Vec<String>, (Secret, Instant)>,
}

#[derive(Clone)]
enum Challenge {
    Basic,
    Bearer { realm: Url, service: Option<String> },
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<u64>,
}

impl Session {
    pub fn new(
        host: &str,
        url: &Url,
        takes_variables: bool,
        environment: Environment,
        given: Option<Login>,
    ) -> Self {
        Self {
            host: host.to_owned(),
            lanes: Gate::new(LANES),
            origin: url.origin(),
            takes_variables,
            environment,
            given,
            login: TryOnce::default(),
            state: Mutex::default(),
        }
    }

    fn login(&self) -> Result<Option<&Login>> {
        if self.given.is_some() {
            return Ok(self.given.as_ref());
        }
        let find = || logins::find(&self.host, self.takes_variables, &self.environment);
        Ok(self.login.get(find)?.as_ref())
    }

    /// Returns the hint for a refusal. A registry words its own in JSON, and a proxy does not.
    pub fn hint_for(&self, reply: &Reply) -> String {
        match reply.proxy_hint() {
            Some(hint) if reply.json::<ErrorReply>().is_err() => hint,
            _ => self.how_to_log_in(),
        }
    }

    fn how_to_log_in(&self) -> String {
        let state = match self.login() {
            Ok(Some(login)) => {
                format!("the login from {} is wrong, or does not have the permission", login.source)
            }
            _ => "no login was found".to_owned(),
        };
        let host = &self.host;
        format!(
            "{state}\n\
             run `docker login {host}` or `podman login {host}`\n\
             or set TFBAKE_REGISTRY_USERNAME, TFBAKE_REGISTRY_PASSWORD and \
             TFBAKE_REGISTRY_HOST={host}"
        )
    }

    /// Sends with the present credential, and once more with a new one after a 401. An upload may
    /// be led to another host, which gets none.
    pub fn authorized(
        &self,
        net: &Net,
        scopes: &[String],
        request: &Request,
        send: &dyn Fn(&Request) -> Result<Reply<Stream>>,
    ) -> Result<Reply<Stream>> {
        if request.url.origin() != self.origin {
            return send(request);
        }
        let used = self.credential(net, scopes)?;
        let reply = send(&request.clone().authorization(used.as_ref())?)?;
        if reply.status != StatusCode::UNAUTHORIZED || reply.url.origin() != self.origin {
            return Ok(reply);
        }
        let Some(challenge) = challenge(&reply) else { return Ok(reply) };
        // The reply holds a connection that the token's request may need.
        drop(reply);
        let mut state = lock(&self.state);
        state.challenge = Some(challenge);
        state.tokens.retain(|_, (token, _)| Some(&*token) != used.as_ref());
        drop(state);
        send(&request.clone().authorization(self.credential(net, scopes)?.as_ref())?)
    }

    fn credential(&self, net: &Net, scopes: &[String]) -> Result<Option<Secret>> {
        let mut state = lock(&self.state);
        match state.challenge.clone() {
            None => Ok(None),
            Some(Challenge::Basic) => Ok(self.login()?.and_then(Login::basic)),
            Some(Challenge::Bearer { realm, service }) => {
                if state.tokens.get(scopes).is_none_or(|(_, renew_at)| *renew_at <= Instant::now())
                {
                    state.tokens.insert(scopes.to_vec(), self.token(net, realm, service, scopes)?);
                }
                Ok(state.tokens.get(scopes).map(|(token, _)| token.clone()))
            }
        }
    }

    fn token(
        &self,
        net: &Net,
        realm: Url,
        service: Option<String>,
        scopes: &[String],
    ) -> Result<(Secret, Instant)> {
        let issuer = realm.authority();
        let is_safe = realm.has_tls()
            || [&issuer, &self.host].iter().any(|host| net.options().allows_plain_http(host));
        ensure!(
            is_safe,
            problem!("{} sends logins to {issuer} over plain HTTP", self.host)
                .hint(format!("to allow that, pass --plain-http {issuer}"))
        );
        let login = self.login()?;
        let service = service.iter().map(|service| ("service", service.as_str()));
        let request = match login.and_then(Login::identity_token) {
            Some(token) => {
                let fields = [
                    ("grant_type", "refresh_token"),
                    ("refresh_token", token),
                    ("client_id", "tfbake"),
                    ("scope", &scopes.join(" ")),
                ];
                let form = url::form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(fields)
                    .extend_pairs(service)
                    .finish();
                Request::new(Method::POST, realm).secret_form(&Secret::new(form))
            }
            None => {
                let mut url = realm;
                for (name, value) in service {
                    url = url.with_parameter(name, value);
                }
                for scope in scopes {
                    url = url.with_parameter("scope", scope);
                }
                Request::get(&url).authorization(login.and_then(Login::basic).as_ref())?
            }
        };
        let asked_at = Instant::now();
        let reply = net.send(&request)?;
        ensure!(
            reply.status.is_success(),
            problem!("{} refused the login: {}{}", self.host, reply.outcome(), reason(&reply))
                .hint(self.hint_for(&reply))
        );
        // A parser's message could quote the token.
        let grant = reply.json::<Grant>().ok();
        let (token, lifetime) = grant
            .and_then(|grant| {
                Some((
                    grant.token.filter(|token| !token.is_empty()).or(grant.access_token)?,
                    grant.expires_in,
                ))
            })
            .with_context(|| format!("{issuer} answered the login without a token"))?;
        // Half of its life is left for the upload that it starts.
        Ok((
            Secret::bearer(&token),
            asked_at + Duration::from_secs(lifetime.unwrap_or(DEFAULT_LIFETIME).min(86_400)) / 2,
        ))
    }
}

fn challenge(reply: &Reply<Stream>) -> Option<Challenge> {
    let offered: Vec<_> = reply
        .headers("www-authenticate")
        .flat_map(|value| http_auth::parse_challenges(value).unwrap_or_default())
        .collect();
    let with_scheme = |scheme: &str| {
        offered.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case(scheme))
    };
    let Some(bearer) = with_scheme("bearer") else {
        return with_scheme("basic").map(|_| Challenge::Basic);
    };
    let parameter = |name: &str| {
        bearer
            .params
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.to_unescaped())
    };
    Some(Challenge::Bearer {
        realm: reply.link(&parameter("realm")?).ok()?,
        service: parameter("service"),
    })
}

/// <https://github.com/opencontainers/distribution-spec/blob/main/spec.md#error-codes>
#[derive(serde::Deserialize)]
struct ErrorReply {
    errors: Vec<RegistryError>,
}

#[derive(serde::Deserialize)]
struct RegistryError {
    code: String,
    #[serde(default)]
    message: String,
    detail: Option<serde_json::Value>,
}

/// Returns the reply's own words, in brackets, or nothing.
pub fn reason(reply: &Reply) -> String {
    let words = match reply.json() {
        Ok(ErrorReply { errors }) => {
            let one = |RegistryError { code, message, detail }: &RegistryError| match detail {
                Some(detail) => format!("{code}: {message} {detail}"),
                None => format!("{code}: {message}"),
            };
            errors.iter().map(one).collect::<Vec<_>>().join("; ")
        }
        Err(_) => {
            String::from_utf8_lossy(&reply.body).split_whitespace().collect::<Vec<_>>().join(" ")
        }
    };
    if words.is_empty() || words.starts_with('<') {
        String::new()
    } else {
        format!(" ({})", net::redact(&words).chars().take(500).collect::<String>())
    }
}
