//! Takes the files of the baked modules, which the scan has left in the cache, to the mirror.

use anyhow::{Context, Result};

use super::plan::Plan;
use crate::baked::ModulePin;
use crate::cache::{Cache, VerifiedFile};
use crate::mirror::Mirror;
use crate::{error, parallel};

pub fn stage_all(plan: &Plan, mirror: &Mirror) -> Result<()> {
    let pins: Vec<&ModulePin> = plan.modules.iter().collect();
    error::all(parallel::map(&pins, |pin| {
        if !mirror.holds_module(pin)? {
            mirror.stage(&pin.artifact(), &file_of(pin, &plan.services.cache)?)?;
        }
        Ok(())
    }))?;
    Ok(())
}

fn file_of(pin: &ModulePin, cache: &Cache) -> Result<VerifiedFile> {
    let file = cache.module_file(pin.sha256);
    file.with_context(|| format!("the cache has lost the module {}; run again", pin.id))
}
