//! Asks a holder for its report.

use std::net::SocketAddr;
use std::time::Duration;

use http::Request;
use hyper_util::client::legacy::connect::HttpConnector;

use super::http::{Http, Limits, client, exchange};
use crate::api::holding::{REPORT_PATH, Report};

/// A holder answers within a second, news or not.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Asker {
    address: SocketAddr,
    client: Http<HttpConnector>,
}

impl Asker {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, client: client(HttpConnector::new()) }
    }

    /// With the version that was `seen`, it waits for news.
    pub async fn report(&self, seen: Option<u64>) -> Result<Report, String> {
        let query = seen.map(|version| format!("?seen={version}")).unwrap_or_default();
        let request = Request::get(format!("http://{}{REPORT_PATH}{query}", self.address)).body(Default::default());
        let (mut page, limits) = (Vec::new(), Limits { time: PATIENCE, mebibytes: 4 });
        let keep = |_, bytes: &[u8]| {
            page.extend(bytes);
            Ok(())
        };
        let status = exchange(&self.client, request.map_err(|error| error.to_string())?, limits, keep).await?;
        serde_json::from_slice(&page)
            .map_err(|error| format!("its answer, with status {status}, is no report: {error}"))
    }
}
