//! Embeds the live view's page, with three.js from npm if that can be had.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// These paths are the same in the package and on the page.
const THREE: [&str; 5] = [
    "build/three.module.js",
    "build/three.core.js",
    "examples/jsm/loaders/GLTFLoader.js",
    "examples/jsm/utils/BufferGeometryUtils.js",
    "examples/jsm/utils/SkeletonUtils.js",
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=view");
    println!("cargo::rustc-check-cfg=cfg(without_three)");
    let view = fs::canonicalize("view")?;
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let mut files = Vec::new();
    for entry in fs::read_dir(view.join("page"))? {
        let path = entry?.path();
        files.push((format!("/{}", path.file_name().unwrap_or_default().display()), path));
    }
    match fetch_three(&view, &out) {
        Ok(three) => files.extend(three),
        Err(error) => {
            println!("cargo::warning=npm could not fetch three.js: {error}");
            println!("cargo::rustc-cfg=without_three");
        }
    }
    files.sort();
    let entries: String = files.iter().map(|(name, path)| format!("({name:?}, include_bytes!({path:?})),")).collect();
    fs::write(out.join("page.rs"), format!("[{entries}]"))
}

fn fetch_three(view: &Path, out: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let lock = fs::read(view.join("package-lock.json"))?;
    let installed = out.join("installed.json");
    if !fs::read(&installed).is_ok_and(|known| known == lock) {
        ["package.json", "package-lock.json"]
            .iter()
            .try_for_each(|name| fs::copy(view.join(name), out.join(name)).map(drop))?;
        let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
        npm.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=1"]);
        let done = npm.current_dir(out).output()?;
        if !done.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&done.stderr).lines().next().unwrap_or_default()));
        }
        fs::write(installed, lock)?;
    }
    let embed = |(number, name): (usize, &str)| {
        // An import map would need an inline script, which the page's policy forbids.
        let text = fs::read_to_string(out.join("node_modules/three").join(name))?;
        let path = out.join(format!("three{number}.js"));
        fs::write(&path, text.replace("from 'three'", &format!("from '/three/{}'", THREE[0])))?;
        Ok((format!("/three/{name}"), path))
    };
    THREE.into_iter().enumerate().map(embed).collect()
}
