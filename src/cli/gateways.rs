//! Tells a gateway from the rest of its chart, such as its etcd, dashboard or controller.

use crate::api::workload::{Container, Workload};
use crate::policy::fit::proxy;
use crate::policy::profile::{PROFILES, Profile, Sign};

/// The profile, and the container that proxies.
pub type Identity<'a> = (&'static Profile, Option<&'a Container>);

/// By its image or container alone.
pub fn recognise(workload: &Workload) -> Option<Identity<'_>> {
    PROFILES.iter().find_map(|profile| {
        let container = workload.pod.containers.iter().find(|container| runs(profile, container, workload))?;
        Some((profile, Some(container)))
    })
}

/// For a workload that is taken for a gateway, whatever it looks like.
pub fn identify<'a>(workload: &'a Workload, given: Option<&'static Profile>) -> Identity<'a> {
    match (recognise(workload), given) {
        (Some((seen, container)), _) => (given.unwrap_or(seen), container),
        (None, _) => {
            let profile = given.unwrap_or(Profile::named(None));
            (profile, proxy(profile, workload).or_else(|| only_one_probed(workload)))
        }
    }
}

/// Whether it is a gateway of the `given` profile, or of any if none is given.
pub fn is_gateway(workload: &Workload, given: Option<&Profile>) -> bool {
    recognise(workload).is_some_and(|(seen, _)| given.is_none_or(|given| given.name == seen.name))
}

/// Whether it has the container that the product's chart gives the proxy.
pub fn has_container_of(workload: &Workload, given: Option<&Profile>) -> bool {
    given.and_then(|profile| workload.container(profile.container.as_ref()?)).is_some()
}

fn only_one_probed(workload: &Workload) -> Option<&Container> {
    let mut probed = workload.pod.containers.iter().filter(|container| container.readiness_probe.is_some());
    probed.next().filter(|_| probed.next().is_none())
}

fn runs(profile: &Profile, container: &Container, workload: &Workload) -> bool {
    let untagged = container.image.split('@').next().unwrap_or_default();
    let untagged = untagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(untagged, |(name, _)| name);
    let holds = |sign: &Sign| match sign {
        Sign::UsualName => profile.container.as_ref() == Some(&container.name),
        Sign::Image(name) => format!("/{untagged}").ends_with(&format!("/{name}")),
        Sign::Argument(word) => container.args.iter().any(|argument| argument == word),
        Sign::Lacks(name, value) => !container.env.iter().any(|set| set.name == *name && set.value == *value),
        Sign::Alone => workload.pod.containers.len() == 1,
        Sign::Beside(name) => workload.container(name).is_some(),
    };
    profile.signs.iter().any(|signs| signs.iter().all(holds))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::fixtures::deployment;

    #[test]
    fn a_gateway_is_told_from_its_neighbours() {
        let cases = [
            ("{name: a, image: 'mirror.example:5000/apache/apisix:3@sha256:0'}", Some("APISIX a")),
            ("{name: a, image: 'apache/apisix-ingress-controller:2'}", None),
            ("{name: etcd, image: 'bitnami/etcd:3'}", None),
            ("{name: a, image: traefik/whoami}", None),
            ("{name: a, image: kong/kubernetes-ingress-controller}, {name: b, image: 'kong:3'}", Some("Kong b")),
            ("{name: proxy, image: kong, env: [{name: KONG_PROXY_LISTEN, value: 'off'}]}", None),
            ("{name: controller, image: 'example.com/ingress-nginx/controller:v1'}", Some("IngressNginx controller")),
            ("{name: controller, image: example.com/cert-manager/controller}", None),
            ("{name: istio-proxy, image: auto}", Some("Istio istio-proxy")),
            ("{name: shop}, {name: istio-proxy, image: auto}", None),
            ("{name: envoy}, {name: shutdown-manager}", Some("EnvoyGateway envoy")),
            ("{name: shop}, {name: envoy}", None),
        ];
        for (containers, expected) in cases {
            let workload = deployment(1, &format!("containers: [{containers}]"));
            let seen = recognise(&workload).map(|(profile, proxy)| format!("{} {}", profile.name, proxy.unwrap().name));
            assert_eq!(seen.as_deref(), expected, "{containers}");
        }
    }
}
