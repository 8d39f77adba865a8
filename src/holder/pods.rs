//! A pod that connections may be joined to. The holder connects to no other address.

use std::net::{IpAddr, SocketAddr};

use kube::core::DynamicObject;

use crate::api::decode;
use crate::api::pod::Pod;

#[derive(Clone, Debug, PartialEq)]
pub struct ReadyPod {
    ip: IpAddr,
    named_ports: Vec<(String, u16)>,
}

impl ReadyPod {
    pub fn read(object: &DynamicObject) -> Option<Self> {
        let ip = Some(Pod::read(object)).filter(|pod| pod.ready && pod.is_active())?.ip?;
        let containers = ["containers", "initContainers"].map(|list| object.data["spec"][list].as_array());
        let ports = containers.into_iter().flatten().flatten().filter_map(|container| container["ports"].as_array());
        let tcp = ports.flatten().filter(|port| port["protocol"] == "TCP");
        let named =
            tcp.filter_map(|port| Some((port["name"].as_str()?.into(), decode(port["containerPort"].clone()).ok()?)));
        Some(Self { ip, named_ports: named.collect() })
    }

    /// `port` is a number or a name, as in a Service.
    pub fn address(&self, port: &str) -> Option<SocketAddr> {
        let named = || self.named_ports.iter().find(|(name, _)| name == port).map(|(_, number)| *number);
        Some(SocketAddr::new(self.ip, port.parse().ok().or_else(named)?))
    }
}
