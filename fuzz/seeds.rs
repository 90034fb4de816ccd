//! Writes each target's first inputs to `corpus/`, from what the tests use.

use std::path::Path;

use wpd_fixtures::unreal::{RELEASES, town};
use wpd_fixtures::write_file;

fn main() -> std::io::Result<()> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    for (release, files) in RELEASES.map(town).into_iter().enumerate() {
        for (file, bytes) in files.into_values().enumerate() {
            write_file(&corpus.join(format!("unreal/{release}-{file}")), [vec![release as u8, file as u8], bytes].concat())?;
        }
    }
    Ok(())
}
