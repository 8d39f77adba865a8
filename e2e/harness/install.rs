//! Installing gatescale as a user would, from `crds/` and `config/`.

use super::api::{Kind, has_condition};
use super::{Cluster, crate_root};

pub fn crds(cluster: &Cluster) {
    apply(cluster, "-f", "crds");
    cluster.wait_for_start("the CRDs to be Established", || all_have(cluster, Kind::Crd, "Established"));
}

pub fn config(cluster: &Cluster) {
    apply(cluster, "-k", "config");
}

fn apply(cluster: &Cluster, flag: &str, folder: &str) {
    let path = crate_root().join(folder);
    if path.exists()
        && let Err(error) = cluster.try_kubectl(&["apply", flag, &path.to_string_lossy()])
    {
        panic!("could not install {folder}/: {error}");
    }
}

pub fn all_have(cluster: &Cluster, kind: Kind, condition: &str) -> Result<(), String> {
    match cluster.api().list(kind, "")?.iter().find(|object| !has_condition(object, condition)) {
        Some(object) => Err(format!("{}: {}", object["metadata"]["name"], object["status"])),
        None => Ok(()),
    }
}
