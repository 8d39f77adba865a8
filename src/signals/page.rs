//! One request for a pod's metrics page. The address is always the pod's own; a policy gives only a port and a path.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http::{Request, StatusCode, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::http::{Http, Limits, exchange};
use super::text::{Found, PageSums, Wanted};
use crate::load::{Silence, Value};
use crate::policy::probe::Scrape;

pub const MEBIBYTES: usize = 32;
const CONNECT_TIME: Duration = Duration::from_secs(1);

/// One for each of a page's scrapes.
pub type Values = Vec<Result<Value, Silence>>;

/// Scrapes that share a port, a path and a time-out.
pub struct Page {
    pub scrapes: Vec<Scrape>,
    client: Http<HttpConnector>,
    wanted: Vec<Wanted>,
}

impl Page {
    pub fn new(client: Http<HttpConnector>, scrapes: Vec<Scrape>) -> Self {
        Self { wanted: scrapes.iter().flat_map(wanted).collect(), scrapes, client }
    }

    /// Also gives the time at which the answer began to arrive.
    pub async fn fetch(&self, ip: Option<IpAddr>) -> (Values, Instant) {
        let mut answered = None;
        let values = match self.get(ip, &mut answered).await {
            Ok(found) => self.values(found),
            Err(silence) => vec![Err(silence); self.scrapes.len()],
        };
        (values, answered.unwrap_or_else(Instant::now))
    }

    async fn get(&self, ip: Option<IpAddr>, answered: &mut Option<Instant>) -> Result<Vec<Found>, Silence> {
        let Some(Scrape { port, path, timeout_seconds, .. }) = self.scrapes.first() else { return Ok(Vec::new()) };
        let address = SocketAddr::new(ip.ok_or("it has no address")?, *port);
        let uri = Uri::builder().scheme("http").authority(address.to_string()).path_and_query(path).build();
        let request = Request::get(uri.map_err(|error| error.to_string())?)
            .header("accept", "text/plain;version=0.0.4")
            .body(Default::default())
            .map_err(|error| error.to_string())?;
        let refusal = |status: StatusCode| format!("port {port} answered {status}");
        let mut sums = PageSums::new(&self.wanted);
        let take = |status, bytes: &[u8]| {
            answered.get_or_insert_with(Instant::now);
            if status == StatusCode::OK { sums.feed(bytes) } else { Err(refusal(status)) }
        };
        let (began, time) = (Instant::now(), Duration::from_secs((*timeout_seconds).into()));
        match exchange(&self.client, request, Limits { time, mebibytes: MEBIBYTES }, take).await {
            Ok(StatusCode::OK) => Ok(sums.finish()?),
            Ok(status) => Err(refusal(status).into()),
            Err(cause) if began.elapsed() < time => Err(cause.into()),
            // A kept connection that is cut off looks like a stall. Only a new one tells them apart.
            Err(cause) => match timeout(CONNECT_TIME, TcpStream::connect(address)).await {
                Ok(Ok(_)) => Err(Silence { cause, is_stall: true }),
                _ => Err(format!("port {port} cannot be reached").into()),
            },
        }
    }

    fn values(&self, found: Vec<Found>) -> Values {
        let mut found = found.into_iter();
        self.scrapes.iter().map(|scrape| value(scrape, &mut found)).collect()
    }
}

/// What the operator makes of a page. An idle gateway's is 0.
pub fn total(scrape: &Scrape, page: &str) -> Result<f64, String> {
    let wanted = Vec::from_iter(wanted(scrape));
    let mut sums = PageSums::new(&wanted);
    sums.feed(page.as_bytes())?;
    match value(scrape, &mut sums.finish()?.into_iter()).map_err(|silence| silence.cause)? {
        Value::Sum { sum, .. } => Ok(sum),
        Value::Idle => Ok(0.0),
    }
}

/// The lines of its series, and whether each passes its labels.
pub fn lines<'a>(scrape: &Scrape, page: &'a str) -> Vec<(&'a str, bool)> {
    let wanted = [Wanted::sum(&scrape.series, &scrape.labels)];
    let judge = |line: &'a str| {
        let mut sums = PageSums::new(&wanted);
        let found = sums.feed(line.as_bytes()).and_then(|()| sums.finish()).ok()?.pop()?;
        found.is_on_page.then_some((line, found.sum.is_some()))
    };
    page.lines().filter(|line| line.contains(&scrape.series)).filter_map(judge).collect()
}

/// In the order in which `value` takes them.
fn wanted(scrape: &Scrape) -> impl Iterator<Item = Wanted> {
    let sums = [&scrape.series].into_iter().chain(&scrape.count_series).map(|name| Wanted::sum(name, &scrape.labels));
    let signs = scrape.idle.iter().flat_map(|idle| [&idle.marker].into_iter().chain(&idle.traffic_marker));
    sums.chain(signs.map(|prefix| Wanted::any(prefix)))
}

fn value(scrape: &Scrape, found: &mut impl Iterator<Item = Found>) -> Result<Value, Silence> {
    let mut next = |is_wanted: bool| is_wanted.then(|| found.next()).flatten().unwrap_or_default();
    let (series, count) = (next(true), next(scrape.count_series.is_some()));
    let marker = next(scrape.idle.is_some());
    let traffic = next(scrape.idle.as_ref().is_some_and(|idle| idle.traffic_marker.is_some()));
    let is_idle = match &scrape.idle {
        // Lines that the user's own labels all fail may show a typo.
        Some(idle) if series.is_on_page => !idle.has_own_labels,
        Some(_) => marker.is_on_page && !traffic.is_on_page,
        None => false,
    };
    match series.sum {
        Some(sum) => Ok(Value::Sum { sum, events: count.sum }),
        None if is_idle => Ok(Value::Idle),
        None => Err(format!("its page has no matching series {}", scrape.series).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::fixtures::scrape;

    fn read(profile: &str, dimension: &str, settings: &str, text: &str) -> Result<Value, String> {
        let scrape = scrape(profile, dimension, settings);
        let wanted = Vec::from_iter(wanted(&scrape));
        let mut sums = PageSums::new(&wanted);
        sums.feed(text.as_bytes())?;
        value(&scrape, &mut sums.finish()?.into_iter()).map_err(|silence| silence.cause)
    }

    const FRESH: &str = "traefik_open_connections{entrypoint=\"metrics\",protocol=\"TCP\"} 1\n";

    #[test]
    fn a_fresh_traefik_is_idle_and_another_page_is_unknown() {
        for dimension in ["requestsPerSecond", "inflightRequests", "connections"] {
            assert_eq!(read("Traefik", dimension, "", FRESH), Ok(Value::Idle), "{dimension}");
            assert!(read("Traefik", dimension, "", "go_goroutines 8\n").unwrap_err().contains("no matching series"));
        }
    }

    #[test]
    fn a_series_that_is_misspelt_or_turned_off_is_not_idle() {
        let rate = |settings, text: &str| read("Traefik", "requestsPerSecond", settings, &format!("{FRESH}{text}"));
        let served = "traefik_entrypoint_requests_total{entrypoint=\"web\"} 5\n";
        assert!(rate("series: traefik_entrypoint_request_total, type: Rate", served).is_err());
        assert!(rate("labels: {entrypoint: wbe}", served).is_err());
        assert!(rate("", "traefik_service_requests_total{service=\"shop\"} 5\n").is_err());
        assert_eq!(rate("series: traefik_entrypoint_requests_total, type: Rate", ""), Ok(Value::Idle));
    }

    #[test]
    fn traefiks_durations_count_grpc_and_no_stream() {
        let lines =
            [("http", 2), ("grpc", 3), ("grpc-web", 4), ("websocket", 900), ("sse", 800)].map(|(protocol, sum)| {
                let labels = format!("{{entrypoint=\"web\",protocol=\"{protocol}\"}}");
                let name = "traefik_entrypoint_request_duration_seconds";
                format!("{name}_sum{labels} {sum}\n{name}_count{labels} 10\n")
            });
        let expected = Value::Sum { sum: 9.0, events: Some(30.0) };
        assert_eq!(read("Traefik", "inflightRequests", "", &lines.concat()), Ok(expected));
    }
}
