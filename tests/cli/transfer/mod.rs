//! Carrying an image into a closed network.

mod air_gap;
mod approvals;
mod archives;
mod carrying;
mod partial_index;
mod random_archives;
mod volumes;
