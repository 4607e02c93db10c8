//! `tfbake copy`: checks that the source is the approved image, and then copies that very source.

use anyhow::Result;

use crate::audit::approval::Approver;
use crate::audit::verify::{self, Expectations};
use crate::copy::{Copied, CopyRequest};

/// Returns what was copied, and who has approved it.
pub fn copy(request: &CopyRequest, expected: &Expectations) -> Result<(Copied, Option<Approver>)> {
    let source = request.open_source()?;
    let approver = verify::require_for_copy(&source, expected)?;
    if let Some(approver) = &approver {
        request.progress.note(&format!("The digest is signed by {approver}"));
    }
    let copied = request.run(&source)?;
    let keeps_names =
        request.destination.path().is_some() && copied.image.is_some() && request.tags.is_empty();
    if keeps_names
        && expected.name_an_image()
        && let Some(note) = source.image().and_then(verify::note_on_names)
    {
        request.progress.note(&format!("{note}, and --tag gives another"));
    }
    Ok((copied, approver))
}
