//! What is known of each gateway. `docs/gateways.md` gives the sources, and says how to add one.

use self::Sign::{Alone, Argument, Beside, Image, Lacks, UsualName};
use super::capacity::{CONNECTIONS, INFLIGHT_REQUESTS, REQUESTS_PER_SECOND};
use crate::api::signal::SeriesKind::{self, Gauge, Rate};

#[derive(Debug, PartialEq)]
pub struct Profile {
    pub name: &'static str,
    /// The proxy's container, where the product fixes its name.
    pub container: Option<&'static str>,
    /// How `check` tells it from other workloads: by all the signs of one row.
    pub signs: &'static [&'static [Sign]],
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
    /// The drain limit runs from the order to stop, and so includes the accept delay.
    pub limit_includes_delay: bool,
    /// It goes on accepting for as long as it drains.
    pub accepts_in_drain: bool,
    /// Where the gateway has one of each setting per listener: the listeners that carry no user traffic.
    pub admin_listeners: Option<&'static [&'static str]>,
    /// The field manager of the controller that writes its Deployment, and where that controller takes settings.
    pub controller: Option<(&'static str, &'static str)>,
    /// How its chart leaves out `spec.replicas` and its own HPA.
    pub omit_replicas: Option<&'static str>,
    /// What `scrape: {}` reads.
    pub metrics: Option<Metrics>,
    /// The file name and template for `loadShedding`.
    pub limits: (&'static str, &'static str),
}

/// Something that holds of the proxy's container.
#[derive(Debug, PartialEq)]
pub enum Sign {
    /// It has the name in `Profile::container`.
    UsualName,
    /// The last parts of its image's name, without the tag.
    Image(&'static str),
    Argument(&'static str),
    /// It lacks this variable with this value.
    Lacks(&'static str, &'static str),
    Alone,
    /// The pod also has this container.
    Beside(&'static str),
}

#[derive(Debug, PartialEq)]
pub struct Metrics {
    pub port: u16,
    pub path: &'static str,
    /// How long it serves the same page from a cache.
    pub cache_seconds: u32,
    pub series: &'static [Series],
}

#[derive(Debug, PartialEq)]
pub struct Series {
    pub dimension: &'static str,
    pub kind: SeriesKind,
    pub name: &'static str,
    pub labels: &'static [(&'static str, Match<&'static str>)],
}

/// A test of a label's value.
#[derive(Clone, Debug, PartialEq)]
pub enum Match<T> {
    Is(T),
    IsNot(T),
    StartsWith(T),
}

impl Match<&str> {
    pub fn owned(&self) -> Match<String> {
        match *self {
            Self::Is(text) => Match::Is(text.into()),
            Self::IsNot(text) => Match::IsNot(text.into()),
            Self::StartsWith(text) => Match::StartsWith(text.into()),
        }
    }
}

const fn series(
    dimension: &'static str,
    kind: SeriesKind,
    name: &'static str,
    labels: &'static [(&str, Match<&str>)],
) -> Series {
    Series { dimension, kind, name, labels }
}

// A control plane runs the same image, with its proxy port off.
const KONG_PROXIES: Sign = Lacks("KONG_PROXY_LISTEN", "off");
// Such a chart renders either its own HPA or the field, and a null resets the count too.
const POST_RENDERER: Option<&str> = Some("remove /spec/replicas with a post-renderer");

// nginx has no gauge of requests in flight. Connections that it is writing to are the nearest.
const WRITING: (&str, Match<&str>) = ("state", Match::Is("writing"));
const ACTIVE: (&str, Match<&str>) = ("state", Match::Is("active"));
const HTTP: (&str, Match<&str>) = ("subsystem", Match::Is("http"));
const TRAEFIK_USERS: &[(&str, Match<&str>)] =
    &[("entrypoint", Match::IsNot("traefik")), ("entrypoint", Match::IsNot("metrics"))];
// A stream's whole length is counted when it ends.
const TRAEFIK_REQUESTS: &[(&str, Match<&str>)] = &[
    ("entrypoint", Match::IsNot("traefik")),
    ("entrypoint", Match::IsNot("metrics")),
    ("protocol", Match::Is("http")),
];
const ENVOY_USERS: &[(&str, Match<&str>)] = &[("envoy_http_conn_manager_prefix", Match::StartsWith("http"))];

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
    signs: &[],
    readiness: None,
    injected: false,
    hook: None,
    accept_delay: None,
    drain_limit: None,
    limit_includes_delay: false,
    accepts_in_drain: false,
    admin_listeners: None,
    controller: None,
    omit_replicas: None,
    metrics: None,
    limits: ("limits.yaml", include_str!("limits/generic.yaml")),
};

pub static PROFILES: [Profile; 7] = [
    GENERIC,
    Profile {
        name: "APISIX",
        container: Some("apisix"),
        signs: &[&[Image("apisix")], &[UsualName]],
        readiness: Some("/status/ready on port 7085"),
        drain_limit: Some(Setting {
            key: None,
            default_seconds: 240,
            how: "nginx_config.worker_shutdown_timeout: {}s",
        }),
        omit_replicas: POST_RENDERER,
        metrics: Some(Metrics {
            port: 9091,
            path: "/apisix/prometheus/metrics",
            cache_seconds: 15,
            series: &[
                series(REQUESTS_PER_SECOND, Rate, "apisix_http_requests_total", &[]),
                series(INFLIGHT_REQUESTS, Gauge, "apisix_nginx_http_current_connections", &[WRITING]),
                series(CONNECTIONS, Gauge, "apisix_nginx_http_current_connections", &[ACTIVE]),
            ],
        }),
        limits: ("route.yaml", include_str!("limits/apisix.yaml")),
        ..GENERIC
    },
    Profile {
        name: "Traefik",
        container: Some("traefik"),
        signs: &[&[Image("traefik")], &[UsualName]],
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
        metrics: Some(Metrics {
            port: 9100,
            path: "/metrics",
            cache_seconds: 0,
            series: &[
                series(REQUESTS_PER_SECOND, Rate, "traefik_entrypoint_requests_total", TRAEFIK_USERS),
                // Seconds of requests per second are the mean number in flight.
                series(INFLIGHT_REQUESTS, Rate, "traefik_entrypoint_request_duration_seconds_sum", TRAEFIK_REQUESTS),
                series(CONNECTIONS, Gauge, "traefik_open_connections", TRAEFIK_USERS),
            ],
        }),
        limits: ("limits.yaml", include_str!("limits/traefik.yaml")),
        ..GENERIC
    },
    Profile {
        name: "Kong",
        container: Some("proxy"),
        signs: &[&[Image("kong"), KONG_PROXIES], &[Image("kong-gateway"), KONG_PROXIES]],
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
        omit_replicas: POST_RENDERER,
        metrics: Some(Metrics {
            port: 8100,
            path: "/metrics",
            cache_seconds: 0,
            series: &[
                series(REQUESTS_PER_SECOND, Rate, "kong_nginx_requests_total", &[HTTP]),
                series(INFLIGHT_REQUESTS, Gauge, "kong_nginx_connections_total", &[HTTP, WRITING]),
                series(CONNECTIONS, Gauge, "kong_nginx_connections_total", &[HTTP, ACTIVE]),
            ],
        }),
        limits: ("plugins.yaml", include_str!("limits/kong.yaml")),
        ..GENERIC
    },
    Profile {
        name: "IngressNginx",
        container: Some("controller"),
        signs: &[
            &[Image("ingress-nginx/controller")],
            &[Image("ingress-nginx/controller-chroot")],
            &[Argument("/nginx-ingress-controller")],
        ],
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
        omit_replicas: POST_RENDERER,
        metrics: Some(Metrics {
            port: 10254,
            path: "/metrics",
            cache_seconds: 0,
            series: &[
                series(REQUESTS_PER_SECOND, Rate, "nginx_ingress_controller_nginx_process_requests_total", &[]),
                series(INFLIGHT_REQUESTS, Gauge, "nginx_ingress_controller_nginx_process_connections", &[WRITING]),
                series(CONNECTIONS, Gauge, "nginx_ingress_controller_nginx_process_connections", &[ACTIVE]),
            ],
        }),
        limits: ("annotations.yaml", include_str!("limits/ingress-nginx.yaml")),
        ..GENERIC
    },
    Profile {
        name: "Istio",
        container: Some("istio-proxy"),
        // Beside an application, it is a sidecar.
        signs: &[&[UsualName, Alone], &[UsualName, Argument("router")]],
        readiness: Some("/healthz/ready on port 15021"),
        injected: true,
        drain_limit: Some(Setting {
            key: Some("terminationDrainDuration"),
            default_seconds: 5,
            how: "terminationDrainDuration: {}s in the pod annotation proxy.istio.io/config",
        }),
        accepts_in_drain: true,
        controller: Some(("istio.io/gateway-controller", "the ConfigMap of Gateway.spec.infrastructure.parametersRef")),
        omit_replicas: Some("autoscaling.enabled: false and no replicaCount"),
        metrics: Some(Metrics {
            port: 15020,
            path: "/stats/prometheus",
            cache_seconds: 0,
            series: &[series(REQUESTS_PER_SECOND, Rate, "istio_requests_total", &[("reporter", Match::Is("source"))])],
        }),
        limits: ("envoy-filter.yaml", include_str!("limits/istio.yaml")),
        ..GENERIC
    },
    Profile {
        name: "EnvoyGateway",
        container: Some("envoy"),
        signs: &[&[UsualName, Beside("shutdown-manager")]],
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
        limit_includes_delay: true,
        controller: Some(("envoy-gateway", "EnvoyProxy.spec.provider.kubernetes.envoyDeployment")),
        omit_replicas: Some("neither envoyDeployment.replicas nor envoyHpa in the EnvoyProxy"),
        metrics: Some(Metrics {
            port: 19001,
            path: "/stats/prometheus",
            cache_seconds: 0,
            series: &[
                series(REQUESTS_PER_SECOND, Rate, "envoy_http_downstream_rq_total", ENVOY_USERS),
                series(INFLIGHT_REQUESTS, Gauge, "envoy_http_downstream_rq_active", ENVOY_USERS),
                series(CONNECTIONS, Gauge, "envoy_http_downstream_cx_active", ENVOY_USERS),
            ],
        }),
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
