//! Runs every command of the guides for an air gap, with the real programs and two registries.

use super::manual::{blocks, page};
use crate::support::images::{REGISTRY, Registry};
use crate::support::{Lab, requiring};
use crate::upstream::package::{self, sha256};

const PLATFORMS: [&str; 2] = ["linux_amd64", "darwin_arm64"];
/// Each goes on with the files of those before it.
const PAGES: [&str; 6] = [
    "guides/air-gap.md",
    "guides/urgent-fix.md",
    "guides/approvals.md",
    "guides/shared-image.md",
    "guides/laptops.md",
    "reference/transfers.md",
];

struct Sites {
    lab: Lab,
    outside: Registry,
    inside: Registry,
    settings: String,
    /// What CI has printed last.
    release: String,
}

impl Sites {
    fn new() -> Self {
        let lab = Lab::baking();
        let (outside, inside) = (lab.registry(), lab.registry());
        let base = lab.small_base(&outside);
        let settings = format!(
            "paths = ['unit']\nplatforms = {PLATFORMS:?}\n\
             [image]\nbase = '{base}'\nall_platforms = true\n"
        );
        lab.write("tfbake.toml", &settings);
        lab.write(
            "../home/.config/containers/policy.json",
            r#"{"default": [{"type": "insecureAcceptAnything"}]}"#,
        );
        Self { lab, outside, inside, settings, release: String::new() }
    }

    fn require_widget(&self, version: &str) {
        self.lab.require(&[("acme/widget", version), ("hashicorp/tls", "4.1.0")]);
    }

    /// Does what a pull request and the `release` job do.
    fn release(&mut self, widget: &str) {
        self.require_widget(widget);
        self.lab.tfbake("mirror").ok();
        let tag = format!("{}/contour/offline:current", self.outside.host);
        let built = self.lab.tfbake("build --locked --no-mirror --push --tag").arg(tag).ok();
        self.release = built.stdout.lines().last().unwrap().to_owned();
        self.lab.remove("provider-mirror");
    }

    /// Sets up what the section's text supposes.
    fn prepare(&mut self, heading: &str) {
        let lab = &self.lab;
        match heading {
            "The first transfer" => self.release("1.0.0"),
            "An update" => self.release("1.2.0"),
            "# Fix a provider inside the closed network" => {
                for platform in PLATFORMS {
                    let name = format!("vendor/terraform-provider-widget_1.2.1_{platform}.zip");
                    lab.write(&name, package::stand_in("acme/widget", "1.2.1", platform));
                }
                self.require_widget("1.2.1");
            }
            "Providers without a signature" => {
                let source =
                    format!("include = ['acme/*']\nnetwork_mirror = '{}'", lab.url("mirror"));
                lab.write("tfbake.toml", format!("{}[[source]]\n{source}", self.settings));
                let line = |platform| {
                    let hash = sha256(package::stand_in("acme/widget", "2.0.0", platform));
                    format!("{hash}  terraform-provider-widget_2.0.0_{platform}.zip\n")
                };
                lab.write("SHA256SUMS", PLATFORMS.map(line).concat());
                self.release("2.0.0");
            }
            "# Share one runner between repositories" => {
                for (name, provider) in [("network", "hashicorp/tls"), ("apps", "acme/widget")] {
                    let unit = requiring(&[(provider, ">= 1")]);
                    lab.commit(&format!("git.example/org/{name}.git"), &[("main.tf", &unit)], "v1");
                }
            }
            _ => {}
        }
    }

    /// A `toml` block is added to the file that its first line names. Returns what `sh` prints.
    fn run(&self, language: &str, text: &str) -> String {
        let lab = &self.lab;
        if language == "toml" {
            let name = text.lines().next().unwrap().trim_start_matches("# ");
            lab.append(name, text);
        }
        if language != "sh" {
            return String::new();
        }
        let shell = lab.sh(&format!("trap 'gpgconf --kill all' EXIT\n{text}"));
        if !text.starts_with("# Inside") {
            return shell.env("COSIGN_PASSWORD", "").env("RELEASE", &self.release).ok().stdout;
        }
        lab.take_requests();
        let shell = shell.env("TFBAKE_CACHE_DIR", lab.path("../inside-cache"));
        let said = shell.env("TFBAKE_KEY", "approver.pub").ok();
        assert!(lab.take_requests().is_empty(), "the site has asked a source:\n{text}");
        said.stdout
    }
}

#[test]
fn the_guide_works_between_two_registries() {
    needs!(REGISTRY, "skopeo", "cosign", "gpg", "openssl", "git");
    let mut sites = Sites::new();
    let pages = PAGES.map(|name| {
        page(name)
            .replace("registry.example", &sites.outside.host)
            .replace("inside.example", &sites.inside.host)
    });
    sites.run(
        "sh",
        "gpg --batch --passphrase '' --quick-generate-key approver@site.example ed25519 sign",
    );

    let current = format!("{}/contour/offline:current", sites.inside.host);
    let (mut currents, mut printed) = (Vec::new(), String::new());
    for section in pages.iter().flat_map(|page| page.split("\n## ")) {
        sites.prepare(section.lines().next().unwrap());
        for (language, text) in blocks(section) {
            printed += &sites.run(&language, &text);
        }
        currents.extend(sites.lab.digest_of(&current));
    }

    let lab = &sites.lab;
    let digest = |name| lab.read(&format!("{name}.digest")).trim().to_owned();
    currents.dedup();
    assert_eq!(currents, ["v1", "v2", "v1", "fix"].map(digest));
    assert!(lab.read("change.md").contains("1.0.0 -> 1.2.0"));
    assert!(lab.read("fix.md").contains("1.2.0 -> 1.2.1"));
    lab.tfbake("verify fix.tar").ok().prints("4 packages").prints("signature rechecked");
    assert_eq!(printed.matches(".zip: OK").count(), 2, "{printed}");
    assert_eq!(lab.zips("providers").len(), 4);
    let shared = format!("docker://{}/contour/shared:current", sites.outside.host);
    lab.tfbake("check --against").arg(shared).within("runner/network").ok();
}
