//! Lists the files of `config/profiles/`, so that adding a gateway takes no Rust.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const PROFILES: &str = "config/profiles";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROFILES}");
    let mut entries = Vec::new();
    for entry in fs::read_dir(PROFILES)? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".yaml")) {
            entries.push(format!("({name:?}, {:?})", fs::read_to_string(&path)?));
        }
    }
    entries.sort();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("profiles.rs"), format!("&[{}]", entries.join(",\n")))?)
}
