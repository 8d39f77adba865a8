//! What is known of each gateway. `docs/gateways.md` gives the sources, and says how to add one.

#[derive(Debug, PartialEq)]
pub struct Profile {
    pub name: &'static str,
    /// The proxy's container, where the product fixes its name.
    pub container: Option<&'static str>,
    /// The endpoint that turns ready only when routes are loaded.
    pub readiness: Option<&'static str>,
    /// A webhook adds the probe and the image to each pod, so the template shows neither.
    pub injected: bool,
    /// A word of the product's own preStop hook, which does not sleep.
    pub hook: Option<&'static str>,
    /// How long the gateway goes on accepting after it is told to stop.
    pub accept_delay: Option<Setting>,
    /// How long it then lets requests run.
    pub drain_limit: Option<Setting>,
    /// Where the gateway has one of each setting per listener: the listeners that carry no user traffic.
    pub admin_listeners: Option<&'static [&'static str]>,
    /// The field manager of the controller that writes its Deployment, and where that controller takes settings.
    pub controller: Option<(&'static str, &'static str)>,
    /// How its chart leaves out `spec.replicas` and its own HPA.
    pub omit_replicas: Option<&'static str>,
    /// The file name and template for `loadShedding`.
    pub limits: (&'static str, &'static str),
}

/// A duration in the gateway's own configuration.
#[derive(Debug, PartialEq)]
pub struct Setting {
    /// What comes before the value in an argument, hook, variable or annotation. None if a pod does not show it.
    pub key: Option<&'static str>,
    pub default_seconds: u32,
    /// How a user sets it, with `{}` for the seconds.
    pub how: &'static str,
}

const GENERIC: Profile = Profile {
    name: "Generic",
    container: None,
    readiness: None,
    injected: false,
    hook: None,
    accept_delay: None,
    drain_limit: None,
    admin_listeners: None,
    controller: None,
    omit_replicas: None,
    limits: ("limits.yaml", include_str!("limits/generic.yaml")),
};

pub static PROFILES: [Profile; 7] = [
    GENERIC,
    Profile {
        name: "APISIX",
        container: Some("apisix"),
        readiness: Some("/status/ready on port 7085"),
        drain_limit: Some(Setting {
            key: None,
            default_seconds: 240,
            how: "nginx_config.worker_shutdown_timeout: {}s",
        }),
        omit_replicas: Some("replicaCount: null"),
        limits: ("route.yaml", include_str!("limits/apisix.yaml")),
        ..GENERIC
    },
    Profile {
        name: "Traefik",
        container: Some("traefik"),
        readiness: Some("/ping on port 8080"),
        accept_delay: Some(Setting {
            key: Some("requestAcceptGraceTimeout"),
            default_seconds: 0,
            how: "--entryPoints.<name>.transport.lifeCycle.requestAcceptGraceTimeout={}s",
        }),
        drain_limit: Some(Setting {
            key: Some("lifeCycle.graceTimeOut"),
            default_seconds: 10,
            how: "--entryPoints.<name>.transport.lifeCycle.graceTimeOut={}s on each entry point that serves users \
                  (in the chart, ports.<name>.transport.lifeCycle.graceTimeOut)",
        }),
        admin_listeners: Some(&["traefik", "metrics"]),
        omit_replicas: Some("deployment.replicas: null"),
        limits: ("limits.yaml", include_str!("limits/traefik.yaml")),
        ..GENERIC
    },
    Profile {
        name: "Kong",
        container: Some("proxy"),
        readiness: Some("/status/ready on port 8100"),
        hook: Some("quit"),
        accept_delay: Some(Setting {
            key: Some("--wait"),
            default_seconds: 0,
            how: "kong quit --wait={} in the preStop hook",
        }),
        drain_limit: Some(Setting {
            key: Some("--timeout"),
            default_seconds: 10,
            how: "kong quit --timeout={} in the preStop hook (the chart's lifecycle value)",
        }),
        omit_replicas: Some("replicaCount: null"),
        limits: ("plugins.yaml", include_str!("limits/kong.yaml")),
        ..GENERIC
    },
    Profile {
        name: "IngressNginx",
        container: Some("controller"),
        readiness: Some("/healthz on port 10254"),
        hook: Some("/wait-shutdown"),
        accept_delay: Some(Setting {
            key: Some("--shutdown-grace-period"),
            default_seconds: 0,
            how: "--shutdown-grace-period={} (in the chart, controller.extraArgs)",
        }),
        drain_limit: Some(Setting {
            key: None,
            default_seconds: 240,
            how: "worker-shutdown-timeout: {}s in the controller's ConfigMap",
        }),
        omit_replicas: Some("controller.replicaCount: null"),
        limits: ("annotations.yaml", include_str!("limits/ingress-nginx.yaml")),
        ..GENERIC
    },
    Profile {
        name: "Istio",
        container: Some("istio-proxy"),
        readiness: Some("/healthz/ready on port 15021"),
        injected: true,
        drain_limit: Some(Setting {
            key: Some("terminationDrainDuration"),
            default_seconds: 5,
            how: "terminationDrainDuration: {}s in the pod annotation proxy.istio.io/config",
        }),
        controller: Some(("istio.io/gateway-controller", "the ConfigMap of Gateway.spec.infrastructure.parametersRef")),
        omit_replicas: Some("autoscaling.enabled: false and no replicaCount"),
        limits: ("envoy-filter.yaml", include_str!("limits/istio.yaml")),
        ..GENERIC
    },
    Profile {
        name: "EnvoyGateway",
        container: Some("envoy"),
        readiness: Some("/ready on port 19003"),
        hook: Some("shutdown"),
        accept_delay: Some(Setting {
            key: Some("--min-drain-duration"),
            default_seconds: 10,
            how: "EnvoyProxy.spec.shutdown.minDrainDuration: {}s",
        }),
        drain_limit: Some(Setting {
            key: Some("--drain-timeout"),
            default_seconds: 60,
            how: "EnvoyProxy.spec.shutdown.drainTimeout: {}s",
        }),
        controller: Some(("envoy-gateway", "EnvoyProxy.spec.provider.kubernetes.envoyDeployment")),
        omit_replicas: Some("neither envoyDeployment.replicas nor envoyHpa in the EnvoyProxy"),
        limits: ("traffic-policy.yaml", include_str!("limits/envoy-gateway.yaml")),
        ..GENERIC
    },
];

impl Profile {
    pub fn named(name: Option<&str>) -> &'static Self {
        PROFILES.iter().find(|profile| Some(profile.name) == name).unwrap_or(&GENERIC)
    }

    pub fn names() -> Vec<&'static str> {
        PROFILES.iter().map(|profile| profile.name).collect()
    }
}

impl Setting {
    pub fn advice(&self, seconds: u32) -> String {
        self.how.replace("{}", &seconds.to_string())
    }
}
