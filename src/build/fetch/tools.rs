//! Gets each tool from the nearest place that has it, and takes it to the mirror and into a layer.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::mode::{JobMode, LayerTarget};
use super::reuse;
use crate::artifact::Artifact;
use crate::build::plan::{Plan, WantedTool};
use crate::cache::{Cache, Damaged};
use crate::fetch::provider::{Source, signature};
use crate::fetch::tool::ToolOffer;
use crate::image::write::ArtifactLayer;
use crate::inspect::{TargetContents, TargetSource};
use crate::lock::{self, FileLayerPin};
use crate::mirror::Mirror;
use crate::oci::layer::LayerDigests;
use crate::project::{LockOptions, Project};
use crate::provider::{Evidence, Trust};
use crate::support::error::{find, problem};
use crate::support::files::Staging;
use crate::support::hash::Sha256;
use crate::tool::{StoredTool, ToolPin};

pub struct ToolJobs<'a> {
    pub plan: &'a Plan<'a>,
    pub project: &'a Project,
    pub options: &'a LockOptions,
    pub mirror: Option<&'a Mirror>,
    pub cache: &'a Cache,
    /// These may have a copy of a pinned tool.
    pub copies: Vec<Arc<TargetSource>>,
}

pub struct FetchedTool {
    pub tool: Arc<StoredTool>,
    pub layer: Option<ArtifactLayer>,
    pub layer_pin: Option<FileLayerPin>,
}

impl ToolJobs<'_> {
    /// A file that proves damaged while it is copied is fetched again.
    pub fn run(&self, wanted: &WantedTool) -> Result<FetchedTool> {
        let outcome = match self.attempt(wanted) {
            Err(error) if find::<Damaged>(&error).is_some() => self.attempt(wanted),
            outcome => outcome,
        };
        outcome.with_context(|| format!("the tool {}, for {}", wanted.id, wanted.entry.place))
    }

    fn attempt(&self, wanted: &WantedTool) -> Result<FetchedTool> {
        let platform = &wanted.id.platform;
        let target = self.plan.image.as_ref().and_then(|image| LayerTarget::of(image, platform));
        let mode = JobMode::new(self.mirror, target);
        let pin = wanted.settled_pin().filter(|_| !self.options.upgrades_tool(&wanted.id.name));
        if let Some(pin) = pin {
            self.require_signature(&pin.trust)?;
            match mode {
                JobMode::PinOnly => {
                    let tool = StoredTool { pin: pin.clone(), evidence: None };
                    if let Some(fetched) = self.without_files(tool) {
                        return Ok(fetched);
                    }
                }
                JobMode::Layer(target) => {
                    if let Some((tool, layer)) = self.released(pin, target) {
                        target.push_early(&layer.layer.blob)?;
                        return Ok(FetchedTool { tool, layer: Some(layer), layer_pin: None });
                    }
                }
                JobMode::Mirror(_) | JobMode::MirrorAndLayer(..) => {}
            }
        }

        let tool = match pin.and_then(|pin| self.copy_of(pin)) {
            Some(tool) => Arc::new(tool),
            None => {
                let offer = self.offer(wanted)?;
                let is_for_pins = matches!(mode, JobMode::PinOnly);
                let unchanged = unchanged(wanted, &offer).filter(|_| is_for_pins);
                if let Some(fetched) = unchanged.and_then(|tool| self.without_files(tool)) {
                    return Ok(fetched);
                }
                Arc::new(self.download(wanted, offer)?)
            }
        };
        let artifact = [Artifact::Tool(tool.clone())];
        if let Some(mirror) = self.mirror {
            mirror.stage_from(&artifact[0], self.cache)?;
        }
        let mut layer = None;
        if let Some(target) = target {
            let made = layer.insert(target.runner.file_layer(&artifact, self.cache)?);
            target.push_early(&made.layer.blob)?;
        }
        let mut layer_pin = None;
        if let Some(options) = self.plan.layer_options.get(platform) {
            let digests = options.digests_of_own_files(&artifact, self.cache)?;
            layer_pin =
                Some(self.pin_layer(&tool, options.recipe_of_own_files(&artifact), digests));
        }
        Ok(FetchedTool { tool, layer, layer_pin })
    }

    /// Returns `None` where the tool's layer is still to be pinned, which takes its files.
    fn without_files(&self, tool: StoredTool) -> Option<FetchedTool> {
        let tool = Arc::new(tool);
        let mut layer_pin = None;
        if let Some(options) = self.plan.layer_options.get(&tool.pin.id.platform) {
            let recipe = options.recipe_of_own_files(&[Artifact::Tool(tool.clone())]);
            let pinned = self.plan.next.previous.tool_layer(&tool.pin.id);
            let pinned = pinned.filter(|pinned| pinned.recipe == recipe)?;
            layer_pin = Some(self.pin_layer(&tool, recipe, pinned.digests));
        }
        Some(FetchedTool { tool, layer: None, layer_pin })
    }

    /// A key in other armor leaves the lock as it is.
    fn pin_layer(&self, tool: &StoredTool, recipe: Sha256, digests: LayerDigests) -> FileLayerPin {
        let StoredTool { pin, evidence } = tool;
        let previous = self.plan.next.previous;
        let stays = previous.tool(&pin.id).is_some_and(|earlier| earlier.trust == pin.trust)
            && !self.options.upgrades_tool(&pin.id.name);
        let pinned = previous.tool_layer(&pin.id);
        let pinned = pinned.filter(|_| stays).and_then(|it| it.evidence);
        let evidence = pinned.or(evidence.as_ref().map(Evidence::hash));
        FileLayerPin { digests, recipe, evidence, max_layers: None }
    }

    /// Asks the tool's source for its checksum and its signature.
    fn offer(&self, wanted: &WantedTool) -> Result<ToolOffer> {
        let offer = self.plan.tool_fetcher.offer(&wanted.entry.source, &wanted.id)?;
        self.require_signature(&offer.trust)?;
        let was_signed = wanted.settled_pin().is_some_and(|pin| pin.trust.is_signed());
        ensure!(
            !was_signed || offer.trust.is_signed(),
            problem!(
                "it was signed when it was pinned, and its source no longer has the signature"
            )
            .hint("put the signature back, or give its checksums in the [[tool]]")
            .verdict()
        );
        Ok(offer)
    }

    /// Downloads what the cache lacks.
    fn download(&self, wanted: &WantedTool, offer: ToolOffer) -> Result<StoredTool> {
        let WantedTool { entry, id, is_default, earlier, .. } = wanted;
        let is_given = offer.trust == Trust::KnownHash;
        let earlier = earlier.as_ref().filter(|pin| !is_given || pin.sha256 == offer.sha256);
        let other_bytes = |what: String| {
            problem!("{what} different bytes than {} pins", lock::FILE_NAME)
                .hint("find out why; if the new bytes are right, remove the tool's entry from the lock")
                .verdict()
        };
        ensure!(
            earlier.is_none_or(|pin| pin.sha256 == offer.sha256),
            other_bytes(format!("its checksum is now sha256:{}, which is of", offer.sha256))
        );
        let files = self.plan.tool_fetcher.files(&entry.source, id, &offer)?;
        ensure!(
            earlier.is_none_or(|pin| pin.files == files),
            other_bytes("the files in its download have".to_owned())
        );
        let (id, is_default) = (id.clone(), *is_default);
        let pin = ToolPin { id, is_default, sha256: offer.sha256, trust: offer.trust, files };
        self.remember(&pin, offer.evidence.as_ref())?;
        Ok(StoredTool { pin, evidence: offer.evidence })
    }

    fn require_signature(&self, trust: &Trust) -> Result<()> {
        ensure!(
            trust.is_signed() || !self.project.providers.require_signature,
            problem!("it is {trust}, and a signature is required")
                .hint(
                    "use a version that its publisher signs, and remove checksums from the \
                     [[tool]]\n\
                     or turn require_signature off"
                )
                .verdict()
        );
        Ok(())
    }

    /// Puts the pinned files into the cache, if any place has them with their evidence.
    fn copy_of(&self, pin: &ToolPin) -> Option<StoredTool> {
        // The download itself is the last word on what it holds.
        let unpacked = self.plan.tool_fetcher.unpacked_before(&pin.id, pin.sha256);
        if unpacked.is_some_and(|files| files != pin.files) {
            return None;
        }
        let cached = with_evidence(pin, self.cache.recall(&evidence_key(pin)).flatten());
        if cached.is_some() && self.is_cached(pin) {
            return cached;
        }
        let mut copies = self.copies.iter().filter(|it| it.is_local() || !self.project.offline);
        copies.find_map(|copy| self.take(pin, copy.opened().ok()?)).or_else(|| {
            let release = self.plan.image.as_ref()?.release;
            let mut earlier = (!release.has_mirror).then(|| release.earlier.all_contents())?;
            earlier.find_map(|contents| self.take(pin, &contents))
        })
    }

    fn is_cached(&self, pin: &ToolPin) -> bool {
        pin.files.values().all(|file| self.cache.file(file.sha256).is_some())
    }

    fn take(&self, pin: &ToolPin, contents: &TargetContents) -> Option<StoredTool> {
        let (view, found) = contents.stored_tool(pin)?;
        let tool = with_evidence(pin, found.as_tool()?.evidence.clone())?;
        let extract = || {
            let staging = Staging::new(&self.cache.staging()?.fresh_path())?;
            let folder = staging.fresh_path();
            view.extract_to(found, &folder, "a copy")?;
            for name in pin.files.keys() {
                self.cache.admit_file(&folder.join(name))?;
            }
            anyhow::Ok(())
        };
        if !self.is_cached(pin) {
            extract().ok()?;
        }
        self.remember(pin, tool.evidence.as_ref()).ok()?;
        Some(tool)
    }

    fn remember(&self, pin: &ToolPin, evidence: Option<&Evidence>) -> Result<()> {
        self.cache.remember(&evidence_key(pin), &evidence)
    }

    /// Returns the tool's layer, unread, if the lock pins it and the build's tags have released it.
    fn released(
        &self,
        pin: &ToolPin,
        target: LayerTarget,
    ) -> Option<(Arc<StoredTool>, ArtifactLayer)> {
        let earlier = &target.image.release.earlier;
        let layer_pin = self.plan.next.previous.tool_layer(&pin.id)?;
        let tool = Arc::new(earlier.all_contents().find_map(|contents| {
            let evidence = contents.stored_tool(pin)?.1.as_tool()?.evidence.clone();
            let is_pinned = evidence.as_ref().map(Evidence::hash) == layer_pin.evidence;
            with_evidence(pin, evidence).filter(|_| is_pinned)
        })?);
        let layer = reuse::file_layer(vec![Artifact::Tool(tool.clone())], layer_pin, target)?;
        Some((tool, layer))
    }
}

/// Returns the tool with its pinned files, if the source still offers the pinned download.
fn unchanged(wanted: &WantedTool, offer: &ToolOffer) -> Option<StoredTool> {
    let earlier = wanted.earlier.clone().filter(|pin| pin.sha256 == offer.sha256)?;
    let pin = ToolPin { is_default: wanted.is_default, trust: offer.trust.clone(), ..earlier };
    Some(StoredTool { pin, evidence: offer.evidence.clone() })
}

fn evidence_key(pin: &ToolPin) -> String {
    format!("evidence of tool {} {} {}", pin.id, pin.sha256, pin.trust)
}

/// Returns `None` unless the evidence shows what the pin says of its trust.
fn with_evidence(pin: &ToolPin, evidence: Option<Evidence>) -> Option<StoredTool> {
    let Trust::Signed { key } = &pin.trust else {
        return Some(StoredTool { pin: pin.clone(), evidence: None });
    };
    let tool = StoredTool { pin: pin.clone(), evidence };
    let signer = signature::recheck_evidence(tool.evidence.as_ref(), tool.signed_hash()).ok()?;
    (signer.fingerprint == *key).then_some(tool)
}
