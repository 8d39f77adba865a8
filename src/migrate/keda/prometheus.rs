//! KEDA's `prometheus` trigger. How to reach a server is the operator's setting, so that becomes a list of needs, in
//! which no credential is ever repeated.

use serde_json::json;

use crate::migrate::draft::{Draft, Remark, number};

/// The addresses met so far, in every file. Each has one name.
#[derive(Default)]
pub struct Servers(Vec<String>);

impl Servers {
    /// None for `default`.
    fn name(&mut self, address: &str) -> Option<String> {
        let position = self.0.iter().position(|known| known == address).unwrap_or_else(|| {
            self.0.push(address.into());
            self.0.len() - 1
        });
        (position > 0).then(|| format!("server-{}", position + 1))
    }
}

/// Without its user, password and query, and whether it had any.
fn public_part(address: &str) -> Option<(String, bool)> {
    let uri: http::Uri = address.parse().ok()?;
    let (scheme, authority) = (uri.scheme_str()?, uri.authority()?.as_str());
    let host = authority.rsplit('@').next()?;
    // An unescaped slash in a password moves the rest of it into the path.
    let is_plain = !uri.path().contains('@') && !uri.query().is_some_and(|query| query.contains('@'));
    let public = format!("{scheme}://{host}{}", uri.path().trim_end_matches('/'));
    (is_plain && !address.contains('#')).then(|| (public, host != authority || uri.query().is_some()))
}

pub fn add(draft: &mut Draft, trigger: &str, name: &str, servers: &mut Servers, may_sleep: bool) {
    let at = |field: &str| format!("{trigger}.metadata.{field}");
    let address = draft.take(&at("serverAddress"));
    let Some(address) = address.as_str() else { return draft.refuse(&at("serverAddress"), "is required") };
    let public = public_part(address);
    let server = servers.name(public.as_ref().map_or(address, |(public, _)| public));
    let flag =
        |flag: &str, value: &str| format!("--prometheus{flag} {}={value}", server.as_deref().unwrap_or("default"));

    let (query, target) = (draft.take(&at("query")), number(draft.take(&at("threshold"))));
    let activation = Some(number(draft.take(&at("activationThreshold")))).filter(|total| may_sleep && *total != 0);
    let metric = json!({"prometheus": {"server": server, "query": query}, "target": target, "activation": activation});
    let origins = [
        ("prometheus.query", "metadata.query"),
        ("target", "metadata.threshold"),
        ("activation", "metadata.activationThreshold"),
    ];
    let url = public.as_ref().map_or("URL", |(public, _)| public);
    draft.add_metric(trigger, name, metric, &origins, &format!("Prometheus: give the operator {}", flag("", url)));
    if target.is_null() {
        draft.refuse(&at("threshold"), "is required");
    }

    let credentials = format!(
        "give the operator {}, or {} and {}",
        flag("-token-file", "FILE"),
        flag("-user", "USER"),
        flag("-password-file", "FILE")
    );
    if public.is_none_or(|(_, has_more)| has_more) {
        draft.note(Remark::Needs, &at("serverAddress"), format!("what may be a credential is left out: {credentials}"));
    }
    let tenant = format!("for X-Scope-OrgID, give the operator {}", flag("-tenant", "TENANT"));
    let proxy = "the operator cannot send that; put a proxy in front of the server that does";
    let needs = [
        (format!("{trigger}.authenticationRef"), credentials.clone()),
        (at("authModes"), format!("{credentials}; other modes need a proxy")),
        (at("customHeaders"), format!("{tenant}; other headers need a proxy")),
        (at("cortexOrgID"), tenant),
        (at("unsafeSsl"), format!("the operator checks certificates: give it {}", flag("-ca-file", "FILE"))),
        (at("namespace"), format!("it is a parameter of the request: {proxy}")),
        (at("queryParameters"), proxy.into()),
        (at("awsRegion"), proxy.into()),
    ];
    for (path, message) in needs {
        let value = draft.take(&path);
        if !value.is_null() && value != "false" && value != false && value != "" {
            draft.note(Remark::Needs, &path, message);
        }
    }
    let ignores_nulls = draft.take(&at("ignoreNullValues"));
    if ignores_nulls != "false" && ignores_nulls != false {
        let message =
            "KEDA counts an empty or NaN result as 0; here the metric is then unknown, and nothing scales down";
        draft.note(Remark::Differs, &at("ignoreNullValues"), message);
    }
    draft.lose(&at("timeout"), "the operator has its own");
    draft.lose(&at("metricName"), "it only named the metric in KEDA's HPA");
}
