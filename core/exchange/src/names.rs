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
    fn no_name_becomes_a_path_or_a_device() {
        for (name, expected) in
            [("../../x", "______x"), (r"C:\a.b", "C__a_b"), ("", "_"), ("COM1", "COM1_"), ("塔 1", "塔_1")]
        {
            assert_eq!(file_name(name), expected);
        }
        assert!(file_name(&"𠮷".repeat(999)).len() < 200);
        assert!(stays_inside("a/b.json") && !["/a", "a/../../b", r"a\..\b", "C:a", ""].into_iter().any(stays_inside));
    }
}
