//! Names from other people's files, as file names that every system takes and that lead nowhere else.

pub(crate) use wpd_world::file_name;

/// Whether `path`, from a record that anyone may have edited, stays under the folder that it counts from.
pub(crate) fn stays_inside(path: &str) -> bool {
    !path.contains(['\\', ':']) && path.split('/').all(|part| !["", ".", ".."].contains(&part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_recorded_path_leads_out_of_its_folder() {
        assert!(stays_inside("a/b.json") && !["/a", "a/../../b", r"a\..\b", "C:a", ""].into_iter().any(stays_inside));
    }
}
