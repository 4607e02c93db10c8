//! Where and how terraform, tofu and terragrunt are published.

use crate::net::Url;
use crate::provider::Version;
use crate::tool::{Tool, ToolId};

/// A publisher's names are templates, with `{version}`, `{os}` and `{arch}`.
pub struct Publisher {
    pub owner: &'static str,
    /// This folder holds the versions' folders.
    releases: &'static str,
    folder: &'static str,
    file: &'static str,
    checksums: &'static str,
    /// These are added to the name of the checksums, and tried in turn.
    pub signature_endings: &'static [&'static str],
    /// Only this is built in, so that a renewed key needs no new tfbake.
    pub fingerprint: &'static str,
    key: &'static str,
    versions: &'static str,
    licence_text: &'static str,
    tool: Tool,
}

const PUBLISHERS: [Publisher; 3] = [
    Publisher {
        tool: Tool::Terraform,
        owner: "HashiCorp",
        releases: "https://releases.hashicorp.com/terraform/",
        folder: "{version}",
        file: "terraform_{version}_{os}_{arch}.zip",
        checksums: "terraform_{version}_SHA256SUMS",
        // The first of an old release is by a key that has been revoked.
        signature_endings: &[".sig", ".72D7468F.sig"],
        fingerprint: "C874011F0AB405110D02105534365D9472D7468F",
        key: "https://www.hashicorp.com/.well-known/pgp-key.txt",
        versions: "https://releases.hashicorp.com/terraform/index.json",
        licence_text: "https://github.com/hashicorp/terraform/blob/v{version}/LICENSE",
    },
    Publisher {
        tool: Tool::Tofu,
        owner: "OpenTofu",
        releases: "https://github.com/opentofu/opentofu/releases/download/",
        folder: "v{version}",
        file: "tofu_{version}_{os}_{arch}.tar.gz",
        checksums: "tofu_{version}_SHA256SUMS",
        signature_endings: &[".gpgsig"],
        fingerprint: "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80",
        key: "https://get.opentofu.org/opentofu.asc",
        versions: "https://get.opentofu.org/tofu/api.json",
        licence_text: "https://github.com/opentofu/opentofu/blob/v{version}/LICENSE",
    },
    Publisher {
        tool: Tool::Terragrunt,
        owner: "Gruntwork",
        releases: "https://github.com/gruntwork-io/terragrunt/releases/download/",
        folder: "v{version}",
        file: "terragrunt_{os}_{arch}{ending}",
        checksums: "SHA256SUMS",
        signature_endings: &[".gpgsig"],
        fingerprint: "68C80F86DF98E710C0F22E2E577774ACA847CC49",
        key: "https://gruntwork.io/.well-known/pgp-key.txt",
        // GitHub's API allows 60 requests an hour, which a shared runner soon spends.
        versions: "https://github.com/gruntwork-io/terragrunt.git/info/refs?service=git-upload-pack",
        licence_text: "https://github.com/gruntwork-io/terragrunt/blob/v{version}/LICENSE.txt",
    },
];

const FIRST_SIGNED_TERRAGRUNT: [u64; 3] = [0, 98, 0];
const FIRST_BUSL_TERRAFORM: [u64; 3] = [1, 6, 0];

/// Fills a template. None of the values can hold a character that means something in a path or a URL.
pub fn fill(template: &str, id: &ToolId) -> String {
    template
        .replace("{version}", id.version.as_str())
        .replace("{os}", &id.platform.os)
        .replace("{arch}", &id.platform.arch)
        .replace("{ending}", id.ending())
}

fn built_in(url: &str) -> Url {
    url.parse().expect("it is valid")
}

impl Publisher {
    pub fn of(tool: Tool) -> Option<&'static Self> {
        PUBLISHERS.iter().find(|publisher| publisher.tool == tool)
    }

    pub(super) fn file_name(&self, id: &ToolId) -> String {
        fill(self.file, id)
    }

    pub(super) fn checksums_name(&self, id: &ToolId) -> String {
        fill(self.checksums, id)
    }

    /// Returns where a file of the release is. A mirror has the same paths below its own folder.
    pub(super) fn url(&self, mirror: Option<&Url>, id: &ToolId, name: &str) -> Url {
        let releases = mirror.cloned().unwrap_or_else(|| built_in(self.releases));
        releases.below([fill(self.folder, id).as_str(), name])
    }

    pub(super) fn key_url(&self) -> Url {
        built_in(self.key)
    }

    /// Returns where its versions may be listed, in the order in which to look.
    pub(super) fn listings(&self, mirror: Option<&Url>) -> Vec<Url> {
        match mirror {
            Some(mirror) => ["index.json", "api.json", ""].map(|name| mirror.below([name])).into(),
            None => vec![built_in(self.versions)],
        }
    }

    /// Tells whether the release has an OpenPGP signature where it is published.
    pub(super) fn signs(&self, id: &ToolId) -> bool {
        match (self.tool, id.version.numbered()) {
            (Tool::Tofu, Some(version)) => !version.is_prerelease(),
            (Tool::Terragrunt, Some(version)) => {
                version >= Version::stable(FIRST_SIGNED_TERRAGRUNT)
            }
            _ => true,
        }
    }

    /// Returns what stands in for the licence of a release that has none. Pins have its hash, so
    /// these words must never change.
    pub(super) fn licence_notice(&self, id: &ToolId) -> String {
        let is_busl = id.version.numbered().is_some_and(|it| it.numbers >= FIRST_BUSL_TERRAFORM);
        let licence = match self.tool {
            Tool::Terraform if is_busl => "BUSL-1.1",
            Tool::Terragrunt => "MIT",
            _ => "MPL-2.0",
        };
        format!(
            "SPDX-License-Identifier: {licence}\nThis release came without its licence, which is at {}\n",
            fill(self.licence_text, id)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_is_where_its_publisher_has_it() {
        for (name, version, platform, is_signed, url) in [
            (
                "terraform",
                "1.9.8",
                "darwin_arm64",
                true,
                "https://releases.hashicorp.com/terraform/1.9.8/terraform_1.9.8_darwin_arm64.zip",
            ),
            (
                "tofu",
                "1.9.0-rc1",
                "linux_amd64",
                false,
                "https://github.com/opentofu/opentofu/releases/download/v1.9.0-rc1/tofu_1.9.0-rc1_linux_amd64.tar.gz",
            ),
            (
                "terragrunt",
                "0.97.2",
                "linux_arm64",
                false,
                "https://github.com/gruntwork-io/terragrunt/releases/download/v0.97.2/terragrunt_linux_arm64",
            ),
            (
                "terragrunt",
                "0.98.0",
                "windows_amd64",
                true,
                "https://github.com/gruntwork-io/terragrunt/releases/download/v0.98.0/terragrunt_windows_amd64.exe",
            ),
        ] {
            let id = ToolId {
                name: name.parse().unwrap(),
                version: version.parse().unwrap(),
                platform: platform.parse().unwrap(),
            };
            let publisher = Publisher::of(id.name.known().unwrap()).unwrap();
            assert_eq!(publisher.url(None, &id, &publisher.file_name(&id)).expose(), url);
            assert_eq!(publisher.signs(&id), is_signed, "{id}");
            assert!(publisher.key_url().has_tls() && publisher.listings(None)[0].has_tls());
        }
    }
}
