//! The flags that several commands share. The comments of their fields are the help text; that of
//! a group is a plain one, as clap would take it for the command's description.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use crate::audit::approval::Approval;
use crate::audit::verify::Expectations;
use crate::image::BaseName;
use crate::inspect::Location;
use crate::oci::Digest;
use crate::project::ModuleMode;
use crate::provider::{Engine, Layout};
use crate::support::error::problem;
use crate::support::platform::Platform;
use crate::tool::ToolName;

// These are the flags of every command.
#[derive(Args)]
#[command(next_help_heading = "Settings and network")]
pub struct Global {
    /// The settings file [default: tfbake.toml in this folder, or above it in the git repository]
    #[arg(long, global = true, env = "TFBAKE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where downloads are kept [default: tfbake in the user's cache folder]
    #[arg(long, global = true, env = "TFBAKE_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// Also trust the CAs in this PEM file; can be repeated
    #[arg(long, global = true, env = "TFBAKE_CA_FILE", value_name = "FILE")]
    pub ca_file: Vec<PathBuf>,
    /// Connect to this registry without TLS; can be repeated
    #[arg(
        long,
        global = true,
        env = "TFBAKE_PLAIN_HTTP",
        value_name = "HOST[:PORT]",
        value_delimiter = ','
    )]
    pub plain_http: Vec<String>,
    /// The maximum number of parallel downloads, and of uploads, for each host [default: 24]
    #[arg(long, global = true, env = "TFBAKE_CONNECTIONS", value_name = "COUNT")]
    pub connections: Option<NonZeroUsize>,
    /// Stop a transfer if no data moves for this long [default: 30]
    #[arg(long, global = true, env = "TFBAKE_STALL_TIMEOUT", value_name = "SECONDS")]
    pub stall_timeout: Option<NonZeroU64>,
    /// Upload in requests of this size, for a proxy that limits their size [default: one request
    /// for each blob]
    #[arg(long, global = true, env = "TFBAKE_CHUNK_SIZE", value_name = "BYTES")]
    pub chunk_size: Option<NonZeroUsize>,
}

// These flags say what to scan, and how.
#[derive(Args, Default)]
pub struct Repository {
    /// A folder to scan, or one file; for a parent file such as root.hcl, the units that include it
    /// [default: paths in tfbake.toml, or the folder of that file, or the current folder]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Scan for terraform or opentofu; give it twice for both [default: terraform]
    #[arg(long, env = "TFBAKE_ENGINE", value_delimiter = ',', ignore_case = true)]
    pub engine: Vec<Engine>,
    /// Do not contact any source of providers, modules or tools
    #[arg(long)]
    pub offline: bool,
    /// Continue even if some of a unit's providers cannot be known
    #[arg(long)]
    pub allow_unresolved: bool,
}

// This flag says which platforms the packages are for.
#[derive(Args, Default)]
pub struct Platforms {
    /// A platform that `terraform init` will run on; can be repeated [default: linux_amd64]
    #[arg(long, env = "TFBAKE_PLATFORM", value_name = "OS_ARCH", value_delimiter = ',')]
    pub platform: Vec<Platform>,
}

// These are the flags of the commands that make a mirror.
#[derive(Args, Default)]
pub struct Mirroring {
    /// The mirror directory [default: provider-mirror]
    #[arg(long, env = "TFBAKE_MIRROR", value_name = "DIR")]
    pub mirror: Option<PathBuf>,
    /// Store providers as zips (packed) or as folders (unpacked) [default: packed]
    #[arg(long, env = "TFBAKE_LAYOUT", ignore_case = true)]
    pub layout: Option<Layout>,
    /// Bake remote modules, or skip them if runners fetch their own [default: bake, but stop at a
    /// branch that is not pinned]
    #[arg(long, env = "TFBAKE_MODULES", value_name = "MODE", ignore_case = true)]
    pub modules: Option<ModuleMode>,
    /// Fail if tfbake.lock would change
    #[arg(long, conflicts_with_all = ["upgrade", "upgrade_provider", "upgrade_module", "upgrade_tool", "upgrade_base", "pin_from"])]
    pub locked: bool,
    /// Upgrade all providers, modules and tools to the newest allowed versions
    #[arg(long, conflicts_with_all = ["offline", "pin_from"])]
    pub upgrade: bool,
    /// Upgrade only this provider; can be repeated
    #[arg(long, value_name = "ADDRESS", conflicts_with = "offline")]
    pub upgrade_provider: Vec<String>,
    /// Upgrade only this module, to what its source has now; can be repeated
    #[arg(long, value_name = "SOURCE", conflicts_with = "offline")]
    pub upgrade_module: Vec<String>,
    /// Upgrade only this [[tool]]; can be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "offline")]
    pub upgrade_tool: Vec<ToolName>,
    /// Pin the base and the launcher's image to what their tags name now, and record the base's
    /// tools
    #[arg(long)]
    pub upgrade_base: bool,
    /// The program that runs containers, for --prove and to read the versions of the base's tools
    /// [default: docker, or else podman]
    #[arg(long, env = "TFBAKE_CONTAINER_ENGINE", value_name = "PROGRAM")]
    pub container_engine: Option<String>,
    /// Remove what no unit needs from the lock, and from the mirror directory if this run writes one
    #[arg(long)]
    pub prune: bool,
    /// Start from the versions in this mirror, archive or docker://REF, so that nothing is upgraded
    #[arg(long, value_name = "TARGET")]
    pub pin_from: Option<Location>,
    /// Refuse a package that its publisher has not signed
    #[arg(long)]
    pub require_signature: bool,
    /// The image to build on, which has your terraform or terragrunt; or scratch
    #[arg(long, env = "TFBAKE_BASE", value_name = "REF")]
    pub base: Option<BaseName>,
}

// This flag chooses the form of the result.
#[derive(Args)]
pub struct Json {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

// These flags say what an image must be before it is trusted.
#[derive(Args)]
pub struct Approving {
    /// The digest that the image must have; get it separately from the image
    #[arg(long, value_name = "sha256:HEX", value_parser = Digest::from_user)]
    digest: Option<Digest>,
    /// The approver's signature of the digest file, from cosign sign-blob, gpg --detach-sign or
    /// openssl dgst
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
    /// The approver's public key, OpenPGP or ECDSA
    #[arg(long, env = "TFBAKE_KEY", value_name = "FILE")]
    key: Option<PathBuf>,
    /// Fail if a package is not signed by its publisher
    #[arg(long)]
    require_signature: bool,
}

impl Approving {
    pub fn expectations(&self) -> Result<Expectations> {
        let approval = match (&self.signature, &self.key) {
            (Some(signature), Some(key)) => Some(Approval::read(signature, key)?),
            (None, None) => None,
            (Some(_), None) => bail!(
                problem!("--signature needs the approver's public key")
                    .hint("give it with --key FILE, or in TFBAKE_KEY")
            ),
            (None, Some(key)) => bail!(
                problem!(
                    "--key or TFBAKE_KEY names {}, so the image needs a signature by that key",
                    key.display()
                )
                .hint(
                    "give it with --signature FILE\n\
                     for a mirror directory, which has no signature, unset TFBAKE_KEY"
                )
            ),
        };
        Ok(Expectations { digest: self.digest, approval, signatures: self.require_signature })
    }
}
