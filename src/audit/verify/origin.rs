//! Whether a target is the image that was approved, and holds nothing else.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Expectations, VerifyReport, check_every_byte};
use crate::audit::approval::Approver;
use crate::inspect::Target;
use crate::oci::StoredImage;
use crate::support::error::{self, problem};
use crate::support::phrase::{long_listing, on_one_line};

/// Fails unless the source of a copy meets the expectations. The copy then reads the same open
/// target, and compares every blob with its digest, so a medium that changes cannot deceive it.
pub fn require_for_copy(source: &Target, expected: &Expectations) -> Result<Option<Approver>> {
    expected.refuse_a_directory(source)?;
    // Of a part of an index, a registry would get another digest than the approved one.
    let needs_whole_index = expected.name_an_image();
    let mut report = VerifyReport::default();
    if expected.signatures {
        report = check_every_byte(source, expected, needs_whole_index)?;
    } else if let Some(image) = source.image().filter(|_| expected.name_an_image()) {
        report.check_origin(image, expected, needs_whole_index)?;
        if let Some(archive) = image.store.archive().filter(|_| report.problems.is_empty()) {
            report.disapprove(archive.faults_of_blobs(&BTreeSet::new())?);
        }
    }
    let refusal = |fault: &String| {
        problem!("{}: {}", source.name, on_one_line(fault))
            .hint("nothing was copied; get the approved image again")
            .verdict()
    };
    error::none(report.problems.iter().map(refusal).collect())?;
    Ok(report.approved_by)
}

/// Returns the names that an archive has for its image, which anyone may have changed.
pub fn note_on_names(image: &StoredImage) -> Option<String> {
    let names = long_listing(&image.names);
    (image.store.archive().is_some() && !image.names.is_empty()).then(|| {
        format!("`docker load` would name it {names}; a signature does not cover the name")
    })
}

impl Expectations {
    /// Tells whether they say which image it must be.
    pub fn name_an_image(&self) -> bool {
        self.digest.is_some() || self.approval.is_some()
    }

    pub(super) fn refuse_a_directory(&self, target: &Target) -> Result<()> {
        if target.image().is_some() || !self.name_an_image() {
            return Ok(());
        }
        let hint = "use --digest and --signature on the image that the directory was copied from\n\
             use the directory without them";
        Err(problem!("a directory has no digest").hint(hint).into())
    }
}

impl VerifyReport {
    /// Reads no layer.
    pub(super) fn check_origin(
        &mut self,
        image: &StoredImage,
        expected: &Expectations,
        needs_whole_index: bool,
    ) -> Result<()> {
        let actual = image.root.digest;
        self.digest = Some(actual);
        let mut faults = Vec::new();
        if let Some(digest) = expected.digest
            && digest != actual
        {
            faults.push(format!("the digest is {actual}, not {digest}"));
        }
        match expected.approval.as_ref().map(|approval| approval.check(actual)).transpose() {
            Ok(approver) => self.approved_by = approver,
            Err(problem) => faults.push(problem.message),
        }
        if let Some(archive) = image.store.archive()
            && expected.name_an_image()
        {
            faults.extend(archive.faults_of_form(&image.root));
        }
        self.disapprove(faults);

        self.left_out = image.what_is_left_out();
        // Otherwise it is what `docker save` makes of a runner.
        if let Some(absent) = &self.left_out
            && (needs_whole_index || image.lists_other_systems()?)
        {
            self.problems
                .push(format!("the archive does not have {absent}, which its index lists"));
        }
        Ok(())
    }

    /// Records reasons for which the target is not the approved image.
    pub(super) fn disapprove(&mut self, faults: Vec<String>) {
        if !faults.is_empty() {
            self.is_unapproved = true;
            self.approved_by = None;
            self.problems.extend(faults);
        }
    }
}
