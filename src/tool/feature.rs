//! What a unit may use that not every supported version of its programs has.

use super::Tool;

/// A feature is a way to write something that came with a known version of one program. A scan takes
/// them all, and `check` holds them against the runner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    UnderscoreInNamespace,
    ExpressionInRequirement,
    OciModule,
    OciSource,
    SshWithoutGetter,
    RepositoryWithoutRef,
    TfrWithoutVersion,
    VersionAttribute,
    Expansion,
    Enabled,
}

/// The origin of a feature is the release that brought it.
pub struct FeatureOrigin {
    /// This is what messages call the feature.
    pub name: &'static str,
    pub tool: Tool,
    pub since: [u64; 3],
    /// Some earlier releases may have it as an experiment of this name, from this one on.
    pub experiment: Option<(&'static str, [u64; 3])>,
}

impl Feature {
    pub fn origin(self) -> FeatureOrigin {
        use Tool::{Terraform, Terragrunt, Tofu};
        let (name, tool, since) = match self {
            Self::UnderscoreInNamespace => ("a _ in a provider's namespace", Terraform, [1, 16, 0]),
            Self::ExpressionInRequirement => {
                ("a variable, local or function in required_providers", Terraform, [1, 17, 0])
            }
            Self::OciModule => ("an oci:// module", Tofu, [1, 10, 0]),
            Self::OciSource => ("an oci:// source", Terragrunt, [1, 2, 0]),
            Self::SshWithoutGetter => ("ssh:// without git::", Terragrunt, [1, 0, 5]),
            Self::RepositoryWithoutRef => {
                ("a stack's git source without ?ref=", Terragrunt, [1, 1, 0])
            }
            Self::TfrWithoutVersion => ("tfr:// without ?version=", Terragrunt, [1, 0, 7]),
            Self::VersionAttribute => ("version in the terraform block", Terragrunt, [1, 2, 0]),
            Self::Expansion => ("an expansion block", Terragrunt, [1, 2, 0]),
            Self::Enabled => ("enabled in a unit or stack block", Terragrunt, [1, 2, 0]),
        };
        let experiment = match self {
            Self::OciSource => Some(("oci", [1, 1, 2])),
            Self::RepositoryWithoutRef => Some(("cas", [1, 0, 3])),
            Self::VersionAttribute => Some(("version-attribute", [1, 1, 1])),
            Self::Expansion | Self::Enabled => Some(("block-iteration", [1, 1, 5])),
            _ => None,
        };
        FeatureOrigin { name, tool, since, experiment }
    }
}
