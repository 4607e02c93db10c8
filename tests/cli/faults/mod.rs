//! Bad machines and networks, and secrets that must not leak.

mod bad_machine;
mod bad_network;
mod proxies;
mod redirects;
mod secrets;
