#![allow(dead_code, unused_imports)]
mod cache;
mod environment;
mod error;
mod files;
mod hosts;
mod interrupt;
mod limits;
mod net;
mod parallel;
mod progress;
mod provider;
mod scan;
mod source;
mod zips;
fn main() {}
