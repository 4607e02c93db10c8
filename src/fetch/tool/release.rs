//! A publisher's word on one release: its checksum list, and the signature of that.

use anyhow::{Context, Result, ensure};

use super::source::checksum_hint;
use super::{FileOrUrl, Publisher, ToolFetcher, ToolOffer};
use crate::fetch::provider::signature::{self, Signer};
use crate::net::Url;
use crate::provider::{Evidence, Trust};
use crate::support::error::{Problem, problem};
use crate::support::files;
use crate::tool::ToolId;

const KEY_START: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const KEY_END: &str = "-----END PGP PUBLIC KEY BLOCK-----";

pub(super) struct Release<'a> {
    pub publisher: &'a Publisher,
    pub mirror: Option<&'a Url>,
    pub id: &'a ToolId,
}

impl Release<'_> {
    fn url(&self, name: &str) -> Url {
        self.publisher.url(self.mirror, self.id, name)
    }
}

/// Returns each armored key of a file, which may have an old copy and a renewed one. The rest of the
/// file is dropped, as the key goes into the image.
pub(super) fn keys_in(file: &[u8]) -> Result<Vec<Vec<u8>>> {
    let text = files::text(file).unwrap_or_default();
    let bodies = text.split(KEY_START).skip(1).filter_map(|rest| rest.split_once(KEY_END));
    let keys =
        Vec::from_iter(bodies.map(|(body, _)| format!("{KEY_START}{body}{KEY_END}\n").into()));
    ensure!(
        !keys.is_empty(),
        problem!("it has no armored OpenPGP public key").hint("`gpg --armor --export` writes one")
    );
    Ok(keys)
}

impl ToolFetcher {
    /// `key` is trusted in place of the publisher's own.
    pub(super) fn signed_offer(
        &self,
        release: &Release,
        key: Option<&FileOrUrl>,
    ) -> Result<ToolOffer> {
        let Release { publisher, id, .. } = *release;
        let list_url = release.url(&publisher.checksums_name(id));
        let checksums = self.page(&list_url)?.ok_or_else(|| {
            problem!("there is no checksum list at {list_url}").hint(format!(
                "check the version and mirror or, if it has none, {}",
                checksum_hint(id)
            ))
        })?;
        let filename = publisher.file_name(id);
        let mut evidence = Evidence { filename, checksums, signature: Vec::new(), key: Vec::new() };
        let trust = self.check_signature(release, key, &mut evidence)?;

        let listed = signature::checksums(&evidence.checksums);
        let Some((sha256, _)) = listed.into_iter().find(|(_, name)| *name == evidence.filename)
        else {
            return Err(problem!("{list_url} has no checksum for {}", evidence.filename)
                .hint(format!("choose a version that was built for {}", id.platform))
                .into());
        };
        let file = FileOrUrl::Url(release.url(&evidence.filename));
        Ok(ToolOffer { file, sha256, evidence: trust.is_signed().then_some(evidence), trust })
    }

    /// Completes the evidence with the first signature that holds, and its key.
    fn check_signature(
        &self,
        release: &Release,
        key: Option<&FileOrUrl>,
        evidence: &mut Evidence,
    ) -> Result<Trust> {
        let Release { publisher, id, .. } = *release;
        let url_of = |ending| release.url(&format!("{}{ending}", publisher.checksums_name(id)));
        let is_due = publisher.signs(id);
        let mut refusal = None;
        // A site that has a key of its own may sign what the publisher does not.
        for ending in publisher.signature_endings.iter().filter(|_| is_due || key.is_some()) {
            let Some(signature) = self.page(&url_of(ending))? else { continue };
            let keys = self.keys(publisher, key)?;
            let armored = Vec::from_iter(keys.iter().map(Vec::as_slice));
            let signer = signature::verify(&armored, &evidence.checksums, &signature);
            match signer.and_then(|signer| self.accept(signer, release, key)) {
                Ok(Signer { index, fingerprint, .. }) => {
                    evidence.signature = signature;
                    evidence.key = keys[index].clone();
                    return Ok(Trust::Signed { key: fingerprint });
                }
                Err(problem) => drop(refusal.get_or_insert(problem)),
            }
        }
        if let Some(problem) = refusal {
            let hint = "the files were tampered with, or are signed by another key\n\
                 if that key is right, set key in the [[tool]] to its file";
            return Err(problem.hint(hint).into());
        }
        let (owner, first) = (publisher.owner, url_of(&publisher.signature_endings[0]));
        ensure!(
            !is_due,
            problem!("{owner} signs this version, and there is no signature at {first}")
                .hint(format!("use a mirror that has it, or {}", checksum_hint(id)))
                .verdict()
        );
        self.progress
            .warn(&format!("{id} is not signed, because {owner} does not sign this version"));
        Ok(Trust::FirstUse)
    }

    /// As for a provider, a key that has expired still vouches for what it signed.
    fn accept(
        &self,
        signer: Signer,
        release: &Release,
        key: Option<&FileOrUrl>,
    ) -> Result<Signer, Problem> {
        let Publisher { owner, fingerprint, .. } = release.publisher;
        let by = &signer.fingerprint.0;
        if key.is_none() && by != fingerprint {
            return Err(problem!(
                "its signature is by key {by}, and {owner}'s key is {fingerprint}"
            )
            .verdict());
        }
        if signer.signature_has_expired {
            return Err(problem!("its signature has expired (key {by})").verdict());
        }
        if signer.key_has_expired {
            self.progress
                .warn(&format!("the signing key of {} has expired (key {by})", release.id));
        }
        Ok(signer)
    }

    fn keys(&self, publisher: &Publisher, key: Option<&FileOrUrl>) -> Result<Vec<Vec<u8>>> {
        let own = FileOrUrl::Url(publisher.key_url());
        let place = key.unwrap_or(&own);
        let read = || match place {
            FileOrUrl::File(path) => keys_in(&files::read_bytes(path)?),
            FileOrUrl::Url(url) => keys_in(&self.page(url)?.context("there is no such file")?),
        };
        read().with_context(|| format!("cannot use the key {place}")).map_err(|error| {
            let hint = format!(
                "save {}'s key, {}, in a file, and set key in the [[tool]] to that file",
                publisher.owner, publisher.fingerprint
            );
            if key.is_some() { error } else { Problem::wrap(error).hint(hint).into() }
        })
    }
}
