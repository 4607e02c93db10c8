//! A source means to tfbake what it means to the program that reads it.

mod generated;
mod grammar;
mod host;
mod known;
mod oci;
mod trial;
