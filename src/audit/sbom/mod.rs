//! A CycloneDX bill of materials. It has no date and no serial number, so one target has one SBOM.
//!
//! <https://cyclonedx.org/docs/1.6/json/>

mod component;
mod go_build;
mod inside;
mod licence;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use self::go_build::GoModule;
use self::inside::Inside;
use crate::artifact::{ArtifactId, ArtifactKind};
use crate::image::{LayerRole, hashed_files_of};
use crate::inspect::{Target, TargetContents};
use crate::oci::StoredImage;
use crate::oci::file_tree::{Entry, File};
use crate::support::phrase::long_listing;

/// An SBOM is the components of a target, with what it cannot tell.
#[derive(Default)]
pub struct Sbom {
    /// This is what the target is made of, and so without the Go modules.
    components: Vec<Value>,
    /// They are kept by the reference of the package that they are built into.
    go_modules: BTreeMap<String, BTreeSet<GoModule>>,
    pub omissions: Vec<String>,
}

impl Sbom {
    pub fn of(target: &Target, contents: &TargetContents) -> Result<Self> {
        contents.require_one_reading()?;
        let mut sbom = Self::default();
        if let Some(base) = contents.base.pin() {
            sbom.components.push(component::container(
                "base",
                &base.reference.to_string(),
                base.digest,
            ));
        }
        let absent = target.image().and_then(StoredImage::what_is_left_out);
        sbom.omissions
            .extend(absent.map(|absent| {
                format!("the archive does not have {absent}, which its index lists")
            }));
        sbom.omissions.extend(contents.why_empty());
        sbom.add_artifacts(contents, inside::read_all(target, contents)?);
        sbom.add_tools(contents);
        sbom.add_files(target, contents)?;
        Ok(sbom)
    }

    fn add_artifacts(
        &mut self,
        contents: &TargetContents,
        mut insides: BTreeMap<ArtifactId, Inside>,
    ) {
        let (mut unread, mut without_go) = (Vec::new(), Vec::new());
        for pin in contents.pins.iter() {
            let mut component = component::artifact(pin, contents);
            match insides.remove(&pin.id()) {
                None => unread.push(pin.name()),
                Some(Inside { licences, go_modules }) => {
                    if !licences.is_empty() {
                        component["licenses"] = licences.iter().map(component::licence).collect();
                    }
                    if !go_modules.is_empty() {
                        self.go_modules.insert(reference(&component), go_modules);
                    } else if pin.kind() != ArtifactKind::Module {
                        without_go.push(pin.name());
                    }
                }
            }
            self.components.push(component);
        }
        if contents.views.is_empty() {
            self.omissions.push(
                "a lock contains no packages, so no Go module or licence is listed".to_owned(),
            );
        } else if !unread.is_empty() {
            let names = long_listing(unread);
            self.omissions
                .push(format!("these are not in the delta, so they were not read: {names}"));
        }
        if !without_go.is_empty() {
            let names = long_listing(without_go);
            self.omissions.push(format!("these have no Go build information: {names}"));
        }
    }

    fn add_tools(&mut self, contents: &TargetContents) {
        for (platform, tools) in &contents.tools {
            let known = tools
                .0
                .iter()
                .filter_map(|(tool, installed)| component::tool(*tool, installed, platform));
            self.components.extend(known);
        }
        if contents.base.pin().is_some() && contents.tools.values().all(|tools| tools.is_empty()) {
            self.omissions.push(
                "the versions of the base's tools are not recorded; --upgrade-base records them"
                    .to_owned(),
            );
        }
    }

    /// Adds the files above the base, whose own files a scanner finds without help.
    fn add_files(&mut self, target: &Target, contents: &TargetContents) -> Result<()> {
        let mut files = BTreeSet::new();
        for view in &contents.views {
            let Some(image) = view.image() else { continue };
            let Some(roles) = &image.roles else {
                self.omissions
                    .push("tfbake did not make these layers, so no file is listed".to_owned());
                continue;
            };
            // The whiteout has no file.
            let mut layers = view.layers_around_mirror(roles.start_of(LayerRole::Launcher));
            if layers.extract_if(.., |(layer, _)| target.leaves_out(layer)).count() > 0 {
                self.omissions.push(
                    "the files of layers that are not in the delta are not listed".to_owned(),
                );
            }
            let [tree] = hashed_files_of(&*image.store, [&layers])?;
            for (path, entry) in tree.within(Path::new("/")) {
                if let Entry::File(File { hash: Some(hash), .. }) = entry
                    && !view.is_of_the_mirror(path)
                    && image.cli_config.as_ref().is_none_or(|config| config.path != *path)
                {
                    files.insert((path.clone(), *hash));
                }
            }
        }
        self.omissions.dedup();
        self.components.extend(files.iter().map(|(path, hash)| component::file(path, *hash)));
        Ok(())
    }

    pub fn document(&self, target: &Target) -> Value {
        let subject = match target.digest() {
            Some(digest) => component::container("subject", "runner", digest),
            None => json!({ "type": "data", "bom-ref": "subject", "name": "provider-mirror" }),
        };
        let version = env!("CARGO_PKG_VERSION");
        let tool = json!({ "type": "application", "name": "tfbake", "version": version });
        let mut metadata = json!({ "component": subject, "tools": { "components": [tool] } });
        if !self.omissions.is_empty() {
            let property = |text| json!({ "name": "tfbake:omission", "value": text });
            metadata["properties"] = self.omissions.iter().map(property).collect();
        }
        let own = Vec::from_iter(self.components.iter().map(reference));
        let mut dependencies = vec![json!({ "ref": "subject", "dependsOn": own })];
        for (package, modules) in &self.go_modules {
            let modules = Vec::from_iter(
                modules.iter().map(|module| reference(&component::go_module(module))),
            );
            dependencies.push(json!({ "ref": package, "dependsOn": modules }));
        }
        let go_modules = BTreeSet::from_iter(self.go_modules.values().flatten());
        let mut components = self.components.clone();
        components.extend(go_modules.into_iter().map(component::go_module));
        json!({
            "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "version": 1,
            "metadata": metadata,
            "dependencies": dependencies,
            "components": components,
        })
    }
}

fn reference(component: &Value) -> String {
    component["bom-ref"].as_str().unwrap_or_default().to_owned()
}
