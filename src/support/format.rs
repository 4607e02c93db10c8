//! The version numbers of stored formats. Every format is read from 1 up.

use super::error::{Problem, problem};

/// Refuses a format that this release cannot read. `newest` is the highest that it knows.
pub fn require_format(what: &str, found: u64, newest: u64) -> Result<(), Problem> {
    if found == 0 {
        return Err(problem!("{what} has format 0, and formats are numbered from 1")
            .hint("tfbake did not write this file; restore it from a good copy"));
    }
    if found > newest {
        return Err(problem!("{what} has format {found}, and this tfbake reads format {newest}")
            .hint("a newer tfbake wrote it; upgrade tfbake"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::require_format;

    #[test]
    fn only_a_higher_format_is_called_newer() {
        let hint = |found| require_format("the lock", found, 3).err().and_then(|error| error.hint);
        assert_eq!([1, 2, 3].map(hint), [None, None, None]);
        assert!(hint(4).unwrap().contains("newer"));
        assert!(!hint(0).unwrap().contains("newer"));
    }
}
