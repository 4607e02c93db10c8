//! Starts each baked tool in the image, and asks those that tfbake knows for their versions.

use anyhow::Result;

use super::failure;
use crate::image::container::LoadedImage;
use crate::support::error::{self, Problem, problem};
use crate::support::parallel;
use crate::support::progress::Progress;
use crate::tool::{Installed, ToolPin};

/// A shell gives these where it cannot run a program, or cannot find it or its loader.
const NOT_STARTED: [i32; 2] = [126, 127];

pub fn try_all(
    image: &LoadedImage,
    pins: &[&ToolPin],
    progress: &Progress,
) -> Result<Vec<Problem>> {
    let faults = error::all(parallel::map(pins, |pin| fault(image, pin, progress)))?;
    Ok(faults.into_iter().flatten().map(failure).collect())
}

fn fault(image: &LoadedImage, pin: &ToolPin, progress: &Progress) -> Result<Option<Problem>> {
    let id = &pin.id;
    let mut output = String::new();
    let script = format!("{} --version </dev/null\n", pin.commands()[0]);
    let ending = image.run("sh", "-s", &script, |line| output += &format!("{line}\n"))?;
    if ending.status.code().is_some_and(|code| NOT_STARTED.contains(&code)) {
        let hint =
            "it may be for another platform, or need a C library that the base does not have";
        return Ok(Some(problem!("the tool {id} does not start: {}", ending.stderr).hint(hint)));
    }
    let Some(tool) = id.name.known() else { return Ok(None) };
    match tool.read_version(&output) {
        Some(Installed::Version(real)) if Some(&real) == id.version.numbered().as_ref() => Ok(None),
        // Terragrunt's files have no version in their names, so one release's list passes for another's.
        Some(Installed::Version(real)) => Ok(Some(
            problem!("the tool {id} says that it is {real}")
                .hint("its source sent a different release; tell the source's owner"),
        )),
        _ => {
            progress.warn(&format!(
                "not proved: the version of the tool {id}, because it does not print one"
            ));
            Ok(None)
        }
    }
}
