//! The plainest `module` block that asks for a baked module, for `--prove`.

use super::remote::{ArchiveFormat, Remote};
use crate::baked::{DEFAULT_BRANCH, ModuleId, choosing_parameters};
use crate::provider::hcl_string;

/// A module call is such a block's arguments. It has no login, but may have a URL's unknown
/// parameters, so it is not for printing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleCall {
    source: String,
    version: Option<String>,
}

impl ModuleCall {
    /// `id` is that of the pin which answers `remote`.
    pub fn new(remote: &Remote, id: &ModuleId) -> Self {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        let mut source = id.source.clone();
        let mut version = None;
        match remote {
            Remote::Git(_) => {
                source = format!("git::https://{source}");
                if id.revision != DEFAULT_BRANCH {
                    query.append_pair("ref", &id.revision);
                }
            }
            Remote::Registry { host, path, .. } => {
                source = format!("{host}/{}", path.join("/"));
                version = Some(id.revision.clone());
            }
            Remote::Archive { url, format, .. } => {
                let ending = match format {
                    ArchiveFormat::Zip => "zip",
                    ArchiveFormat::Tar => "tar",
                    ArchiveFormat::TarGzip => "tar.gz",
                };
                query.extend_pairs(choosing_parameters(url)).append_pair("archive", ending);
            }
            Remote::Pointer(url) => {
                query.extend_pairs(choosing_parameters(url));
            }
            Remote::Unsupported { .. } => {}
        }
        Self {
            source: format!("{source}?{}", query.finish()).trim_end_matches('?').to_owned(),
            version,
        }
    }

    /// Each value is on one line, inside quotes.
    pub fn block(&self, name: &str) -> String {
        let mut block =
            format!("module {} {{\n  source = {}\n", hcl_string(name), hcl_string(&self.source));
        if let Some(version) = &self.version {
            block += &format!("  version = {}\n", hcl_string(version));
        }
        block + "}\n"
    }
}
