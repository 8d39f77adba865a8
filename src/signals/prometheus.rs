//! Instant queries, to the servers that the operator was given. A policy names a server, and never holds a URL.

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::{Request, StatusCode, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use rust_decimal::Decimal;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;

use super::decimal;
use super::http::{Http, Limits, client, exchange};

const LIMITS: Limits = Limits { time: Duration::from_secs(3), mebibytes: 1 };
const LONGEST_ERROR: usize = 200;

pub struct Server {
    query_url: Uri,
    client: Http<HttpsConnector<HttpConnector>>,
    /// Read for each query, since such tokens are rotated.
    token_file: Option<PathBuf>,
    /// Who may use it. Empty for all.
    namespaces: Vec<String>,
}

impl Server {
    pub fn new(
        url: &str,
        token_file: Option<PathBuf>,
        ca_file: Option<&Path>,
        namespaces: Vec<String>,
    ) -> Result<Self, String> {
        let query_url = format!("{}/api/v1/query", url.trim_end_matches('/')).parse::<Uri>().ok();
        let is_plain =
            |url: &Uri| url.query().is_none() && url.authority().is_some_and(|host| !host.as_str().contains('@'));
        let query_url = query_url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && is_plain(url));
        let query_url = query_url.ok_or("the URL must be like http://host:9090, with no user and no query")?;
        let mut roots = RootCertStore::empty();
        if let Some(path) = ca_file {
            let certificates =
                CertificateDer::pem_file_iter(path).map_err(|error| format!("{}: {error}", path.display()))?;
            if roots.add_parsable_certificates(certificates.flatten()).0 == 0 {
                return Err(format!("{}: holds no PEM certificate", path.display()));
            }
        }
        let tls = match roots.is_empty() && query_url.scheme_str() == Some("https") {
            true => HttpsConnectorBuilder::new()
                .with_provider_and_platform_verifier(crypto())
                .map_err(|error| error.to_string())?,
            false => {
                let config = ClientConfig::builder_with_provider(crypto().into())
                    .with_safe_default_protocol_versions()
                    .map_err(|error| error.to_string())?;
                HttpsConnectorBuilder::new().with_tls_config(config.with_root_certificates(roots).with_no_client_auth())
            }
        };
        Ok(Self { query_url, client: client(tls.https_or_http().enable_http1().build()), token_file, namespaces })
    }

    pub async fn query(&self, namespace: &str, query: &str) -> Result<Decimal, String> {
        if !self.namespaces.is_empty() && !self.namespaces.iter().any(|allowed| allowed == namespace) {
            return Err(format!("namespace {namespace} may not use it"));
        }
        let mut request = Request::post(&self.query_url).header("content-type", "application/x-www-form-urlencoded");
        if let Some(path) = &self.token_file {
            let token =
                std::fs::read_to_string(path).map_err(|error| format!("its token file cannot be read: {error}"))?;
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("query", query)
            .append_pair("timeout", "3s")
            .finish();
        let mut body = Vec::new();
        let keep = |_, bytes: &[u8]| {
            body.extend_from_slice(bytes);
            Ok(())
        };
        let status =
            exchange(&self.client, request.body(form.into()).map_err(|error| error.to_string())?, LIMITS, keep).await?;
        read_reply(status, &serde_json::from_slice(&body).unwrap_or_default())
    }
}

#[allow(deprecated, reason = "kube uses ring, and a second provider would add a C library")]
fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn read_reply(status: StatusCode, reply: &Value) -> Result<Decimal, String> {
    if status != StatusCode::OK || reply["status"] != "success" {
        let error: String =
            reply["error"].as_str().unwrap_or("not a query result").chars().take(LONGEST_ERROR).collect();
        return Err(format!("it answered {status}: {error}"));
    }
    let result = &reply["data"]["result"];
    let point = match (reply["data"]["resultType"].as_str(), result.as_array().map(Vec::as_slice)) {
        (Some("scalar"), _) => result,
        (Some("vector"), Some([one])) => &one["value"],
        (Some("vector"), Some([])) => return Err("the result is empty".into()),
        (Some("vector"), _) => return Err("the result has several series; wrap the query in sum()".into()),
        _ => return Err("the result is not one number; use an instant query".into()),
    };
    let value = point[1].as_str().and_then(|text| text.parse().ok()).ok_or("the result is not a number")?;
    decimal(value)
}
