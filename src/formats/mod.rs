//! Text in, values out: the files that people give us. Nothing here opens one.

pub mod load_test;
pub mod manifests;
pub mod table;
pub mod times;
pub mod traffic;
