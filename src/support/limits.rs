//! Every bound on input. `docs/reference/limits.md` lists them for users; change both together.

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

pub const DOWNLOAD_BYTES: u64 = 2 * GIB;
pub const UNPACKED_BYTES: u64 = 4 * GIB;
pub const PACKAGE_FILES: usize = 10_000;
pub const ZIP_DIRECTORY_BYTES: u64 = 4 * MIB;

/// This limits a registry's reply, a checksum list, an index or an inventory.
pub const METADATA_BYTES: u64 = 8 * MIB;
pub const MANIFEST_BYTES: u64 = 4 * MIB;
pub const MANIFESTS_PER_IMAGE: usize = 256;
pub const ARCHIVE_ENTRIES: usize = 100_000;
/// A gzipped image archive is unpacked into the temporary folder.
pub const GUNZIPPED_ARCHIVE_BYTES: u64 = 64 * GIB;
/// Their numbers have three digits, so that a shell sorts them.
pub const VOLUMES: usize = 999;
pub const LAYER_ENTRIES: usize = 2_000_000;
pub const LAYER_NAME_BYTES: u64 = 256 * MIB;
/// Linux has the same limit.
pub const PATH_BYTES: usize = 4096;
/// This limits all the indexes and evidence of one mirror, which are held in memory.
pub const MIRROR_METADATA_BYTES: u64 = 48 * MIB;
/// This limits all the licence texts that an SBOM shows of one package.
pub const LICENCE_BYTES: u64 = MIB;

pub const CONFIG_FILE_BYTES: u64 = 8 * MIB;
pub const MODULE_BYTES: u64 = GIB;
/// The lock holds the manifest of an `oci://` module.
pub const MODULE_MANIFEST_BYTES: u64 = 64 << 10;
/// This limits the depth of folders, module calls, configuration reads and stacks.
pub const NESTING: usize = 64;
pub const FOLDER_LINKS: usize = 10_000;
/// This limits the folders and files that a unit uses of one ref, each with all that it holds.
pub const CARRIED_PATHS: usize = 1_000;
pub const SUBMODULES: usize = 1_000;
pub const MODULES_PER_UNIT: usize = 10_000;
pub const UNITS_PER_STACK: usize = 50_000;
pub const EVALUATION_STEPS: usize = 2_000_000;
pub const EVALUATION_DEPTH: usize = 1_000;
/// Each reading is for one guess at the unknown conditions that bear on the unit's providers.
pub const READINGS_PER_UNIT: usize = 1_024;
pub const STEPS_OF_ALL_READINGS: usize = 10 * EVALUATION_STEPS;
