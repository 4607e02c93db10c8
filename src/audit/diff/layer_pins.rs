//! What two locks say of the image's layers, beyond the artifacts. A lock need not say any of it.

use super::layers::LayerChange;
use crate::artifact::ArtifactKind;
use crate::lock::Lock;
use crate::oci::layer::LayerDigests;

pub fn compare(old: &Lock, new: &Lock) -> Vec<LayerChange> {
    let mut changes = Vec::new();
    let new_layers = new.layer_digests();
    for (id, before) in old.layer_digests() {
        // A moved branch or a neighbour in its layer gives a module another layer, and shows by itself.
        let recipe = |lock: &Lock| lock.file_layers.get(&id).map(|layer| layer.recipe);
        if id.kind() == ArtifactKind::Module && recipe(old) != recipe(new) {
            continue;
        }
        changes.extend(
            new_layers.get(&id).and_then(|after| other_layer(id.to_string(), before, *after)),
        );
    }
    changes.extend(other_facts(old, new));
    changes.extend(other_launchers(old, new));
    changes
}

fn other_layer(of: String, before: LayerDigests, after: LayerDigests) -> Option<LayerChange> {
    let change = if before.digest == after.digest {
        "OTHER LAYER is pinned: its size or diff_id has changed".to_owned()
    } else {
        format!("OTHER LAYER is pinned: {} -> {}", before.digest, after.digest)
    };
    (before != after).then_some(LayerChange { of, change })
}

fn other_launchers(old: &Lock, new: &Lock) -> Vec<LayerChange> {
    let of = || "the launcher".to_owned();
    let images =
        |lock: &Lock| Vec::from_iter(lock.launchers.iter().map(|pin| pin.image.to_string()));
    let (before, after) = (images(old), images(new));
    if before != after {
        let shown =
            |images: Vec<String>| if images.is_empty() { "none".into() } else { images.join(", ") };
        let change = format!("another image is pinned: {} -> {}", shown(before), shown(after));
        return vec![LayerChange { of: of(), change }];
    }
    let mut changes = Vec::new();
    for (before, after) in old.launchers.iter().zip(&new.launchers) {
        for (platform, layer) in &before.layers {
            let other = after.layers.get(platform).filter(|it| it.recipe == layer.recipe);
            changes.extend(other.and_then(|it| other_layer(of(), layer.digests, it.digests)));
        }
    }
    changes
}

/// One image has one set of files, so one of two locks that differ about them is false.
fn other_facts(old: &Lock, new: &Lock) -> Option<LayerChange> {
    let after = new.base.as_ref()?;
    let before = old.knowledge_of(after.pin.clone());
    let path = after
        .files
        .iter()
        .find_map(|(platform, facts)| facts.contradiction_with(before.files.get(platform)?))?;
    let change = format!("OTHER FILES are recorded for the same image, at {path}");
    Some(LayerChange { of: format!("base {}", after.pin.reference), change })
}
