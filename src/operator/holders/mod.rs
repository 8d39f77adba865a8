//! The holders, as the operator knows them: their pods, what each reports, and the ports that are given out.

pub mod ports;
pub mod roster;
