//! What leads `init` to an image's mirror: the CLI config, the launcher and the commands, and the
//! layers that came after them.

use std::path::Path;

use super::VerifyReport;
use crate::fetch::hosts::{Installation, InstallationMethod, PLUGIN_CACHE_VARIABLE};
use crate::image::LayerRole;
use crate::image::labels::Labels;
use crate::image::read::{ImageCliConfig, InImage, Inspection, LaterLayer};
use crate::scan::ARGUMENT_VARIABLES;
use crate::support::phrase::listing;

impl VerifyReport {
    pub(super) fn check_setup(&mut self, inspection: &Inspection) {
        let faults = inspection.faults.iter().chain(&inspection.config_fault);
        self.problems.extend(faults.map(ToString::to_string));
        let image = &inspection.image;
        self.problems.extend(image.other_ambiguities.iter().map(ToString::to_string));
        let Some(labels) = &image.labels else { return };
        self.name_later_layers(image, inspection);
        match &image.cli_config {
            Some(found) => {
                if let Some(fault) = config_fault(found, labels) {
                    self.problems.push(format!("the CLI config {} {fault}", found.path.display()));
                }
            }
            None if inspection.config_fault.is_some() || !inspection.damaged.is_empty() => {}
            None => self.problems.push(format!(
                "the engines find no CLI config; tfbake wrote {}, and named it in \
                 TF_CLI_CONFIG_FILE",
                labels.cli_config_path
            )),
        }
        if labels.has_launcher {
            self.problems.extend(image.launcher_fault.clone());
        }
        self.problems.extend(image.commands_fault.clone());
        let steering = ARGUMENT_VARIABLES.into_iter().chain([PLUGIN_CACHE_VARIABLE]);
        for name in steering.filter(|name| image.platform_image.variable(name).is_some()) {
            self.notes.push(format!(
                "the image sets {name}, which can make `terraform init` take providers from \
                 elsewhere; run `tfbake check` to test that"
            ));
        }
    }

    fn name_later_layers(&mut self, image: &InImage, inspection: &Inspection) {
        let platform = &image.platform_image.platform;
        let Some(roles) = &image.roles else {
            self.notes.push(format!(
                "the layers of {platform} have been rewritten since tfbake made them, so it cannot \
                 tell what was added"
            ));
            return;
        };
        let name = |position: usize| {
            let (layer, _) = &image.platform_image.layers[position];
            format!(
                "layer {} of {platform}, {}, was added above tfbake's layers",
                position + 1,
                layer.digest
            )
        };
        for LaterLayer { position, changed } in &image.later_layers {
            if changed.is_empty() {
                self.notes.push(format!(
                    "{}, and does not change the mirror, the CLI config or the launcher",
                    name(*position)
                ));
            } else {
                let paths = listing(changed.iter().map(|path| path.display()));
                self.problems.push(format!("{}, and changes {paths}", name(*position)));
            }
        }
        for position in inspection.left_out.range(roles.start_of(LayerRole::Later)..) {
            self.notes.push(format!("{}, and was not read", name(*position)));
        }
    }
}

/// It must send `init` to the mirror for every provider, and nowhere else.
fn config_fault(found: &ImageCliConfig, labels: &Labels) -> Option<String> {
    let mirror = &labels.mirror_path;
    let is_the_mirror = |Installation { method, filter }: &Installation| {
        matches!(method, InstallationMethod::FilesystemMirror(path) if path == Path::new(mirror))
            && filter.include.is_empty()
            && filter.exclude.is_empty()
    };
    match found.config.installation.as_deref() {
        _ if found.is_for_tofu_alone => Some("is a file that terraform does not read".to_owned()),
        _ if found.config.has_dev_overrides => {
            Some("has dev_overrides, which replace the mirror's providers".to_owned())
        }
        Some([only]) if is_the_mirror(only) && found.config.plugin_cache_dir.is_none() => {
            let own = &labels.cli_config_path;
            (found.path != Path::new(own)).then(|| format!("has replaced tfbake's own, {own}"))
        }
        _ => Some(format!("does not take every provider only from {mirror}")),
    }
}
