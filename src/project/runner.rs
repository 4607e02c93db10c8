//! What `tfbake.toml` and the shared flags say of the runner image.

use crate::image::BaseName;
use crate::image::write::ImageSettings;

/// The runner settings are those that `mirror` and `check` need too, to foresee what `build` makes.
pub struct RunnerSettings {
    pub bases: Bases,
    /// These are without the flags of `build`.
    pub image: ImageSettings,
    pub all_platforms: bool,
}

/// These are the bases that a run is told of. Both are `None` where nothing names one.
pub struct Bases {
    /// This is the one to build on.
    pub of_run: Option<BaseName>,
    /// This is the one that the lock pins.
    pub of_project: Option<BaseName>,
}

impl Bases {
    /// The flag's base becomes the project's only by `--upgrade-base`, or where no other is set.
    pub fn new(flag: Option<&BaseName>, configured: Option<&BaseName>, upgrades: bool) -> Self {
        let of_run = flag.or(configured);
        let of_project = if upgrades { of_run } else { configured.or(flag) };
        Self { of_run: of_run.cloned(), of_project: of_project.cloned() }
    }

    /// Tells whether the run is on another base than the project's, which leaves the pin as it is.
    pub fn is_trial(&self) -> bool {
        self.of_run != self.of_project
    }

    /// Returns the base whose pin this run answers for.
    pub fn to_pin(&self) -> Option<&BaseName> {
        self.of_run.as_ref().filter(|_| !self.is_trial())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_from_the_flag_is_a_trial_unless_it_is_to_become_the_projects() {
        let name = |text: Option<&str>| text.map(|text| text.parse::<BaseName>().unwrap());
        for (flag, configured, upgrades, to_pin) in [
            (None, None, false, None),
            (None, Some("a"), false, Some("a")),
            (Some("b"), None, false, Some("b")),
            (Some("a"), Some("a"), false, Some("a")),
            (Some("b"), Some("a"), false, None),
            (Some("b"), Some("a"), true, Some("b")),
        ] {
            let bases = Bases::new(name(flag).as_ref(), name(configured).as_ref(), upgrades);
            assert!(bases.to_pin() == name(to_pin).as_ref(), "{flag:?} on {configured:?}");
        }
    }
}
