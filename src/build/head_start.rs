//! Work that a release will need, and that can be done while its scan waits for the network. It only
//! fills the cache, so a failure is left for the stage that needs the result.

use super::plan::pinned_image;
use super::{Goal, Release};
use crate::image::write::hash_own_launcher;
use crate::lock::Lock;
use crate::project::{Project, Services};
use crate::support::parallel;

pub fn take(project: &Project, goal: &Goal, lock: &Lock, services: &Services) {
    if let Goal::Image(release) = goal
        && !release.has_mirror
        && release.base.reference().is_some()
    {
        parallel::join(
            || launcher(release, lock, services),
            || base(project, release, lock, services),
        );
    }
}

fn launcher(release: &Release, lock: &Lock, services: &Services) {
    let setting = &release.image.customisation.launcher;
    if setting.sources.is_empty() && setting.is_wanted.unwrap_or(!lock.modules().is_empty()) {
        let _ = hash_own_launcher(&services.cache);
    }
}

fn base(project: &Project, release: &Release, lock: &Lock, services: &Services) {
    let pin = lock.base_pin().filter(|_| release.base.is_pinned_in(lock));
    if let Some(Ok(image)) = pin.map(|pin| pinned_image(pin, services)) {
        for platform in project.platforms.iter().filter(|platform| platform.is_linux()) {
            let _ = image.platform_image(platform);
        }
    }
}
