//! Scrapes a target's Ready pods. The address is always a pod's own; a policy gives only a port and a path.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::StreamExt;
use http::{Request, StatusCode, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use tokio::time::Instant;

use super::http::{Http, Limits, exchange};
use super::series::{Answer, Series};
use super::text::{PageSums, Wanted};
use super::{Board, Pods};
use crate::policy::probe::{Scrape, SignalId};

const LIMITS: Limits = Limits { time: Duration::from_secs(2), mebibytes: 32 };
/// For each policy, so that one's slow pods do not hold up another's.
const AT_ONCE: usize = 16;
/// How soon a second look confirms a burst, and completes a first rate.
const BURST_LOOK: Duration = Duration::from_millis(250);
const FIRST_RATE_LOOK: Duration = Duration::from_secs(1);

struct Endpoint {
    name: String,
    uid: String,
    ip: Option<IpAddr>,
}

/// Reads `scrapes`, which are all on one page, for ever.
pub async fn run(
    client: Http<HttpConnector>,
    scrapes: Vec<(SignalId, Scrape)>,
    mut pods: Pods,
    interval: Duration,
    board: Board,
) {
    let Some((_, page)) = scrapes.first() else { return };
    let wanted: Vec<_> =
        scrapes.iter().map(|(_, scrape)| Wanted { series: &scrape.series, labels: &scrape.labels }).collect();
    let mut all_series: Vec<Series> = scrapes.iter().map(|_| Series::default()).collect();
    let (start, mut was_hasty) = (Instant::now(), false);
    let _ = pods.wait_for(Option::is_some).await.map(drop);
    loop {
        let began = Instant::now();
        let endpoints: Vec<Endpoint> = (pods.borrow().iter().flatten().map(|(_, pod)| pod))
            .filter(|pod| pod.ready && pod.is_active())
            .map(|pod| Endpoint { name: pod.name.clone(), uid: pod.uid.clone(), ip: pod.ip })
            .collect();
        let (client, wanted) = (&client, &wanted);
        let fetches = endpoints.iter().map(|pod| pod.ip).enumerate().collect::<Vec<_>>().into_iter().map(
            |(index, ip)| async move { (index, start.elapsed().as_secs_f64(), fetch(client, ip, page, wanted).await) },
        );
        let mut pages: Vec<_> = futures::stream::iter(fetches).buffer_unordered(AT_ONCE).collect().await;
        pages.sort_by_key(|(index, ..)| *index);

        let mut pause = interval;
        for (column, ((id, scrape), series)) in scrapes.iter().zip(&mut all_series).enumerate() {
            let answers = endpoints.iter().zip(&pages).map(|(pod, (_, time, sums))| {
                let value =
                    sums.as_ref().map_err(Clone::clone).and_then(|sums| match sums.get(column).copied().flatten() {
                        Some(sum) if sum.is_finite() => Ok(sum),
                        Some(sum) => Err(format!("{} is {sum}", scrape.series)),
                        None => Err(format!("its page has no such series of {}", scrape.series)),
                    });
                Answer {
                    pod_uid: &pod.uid,
                    time: *time,
                    value: value.map_err(|cause| format!("pod {}: {cause}", pod.name)),
                }
            });
            let reading = series.round(scrape, &answers.collect::<Vec<_>>(), start.elapsed().as_secs_f64());
            if series.suspects_burst() {
                pause = pause.min(BURST_LOOK);
            } else if reading.is_none() {
                pause = pause.min(FIRST_RATE_LOOK);
            }
            reading.into_iter().for_each(|reading| board.post(id, reading));
        }
        was_hasty = pause < interval && !was_hasty;
        tokio::time::sleep_until(began + if was_hasty { pause } else { interval }).await;
    }
}

async fn fetch(
    client: &Http<HttpConnector>,
    ip: Option<IpAddr>,
    page: &Scrape,
    wanted: &[Wanted<'_>],
) -> Result<Vec<Option<f64>>, String> {
    let address = SocketAddr::new(ip.ok_or("it has no address")?, page.port).to_string();
    let uri = Uri::builder()
        .scheme("http")
        .authority(address)
        .path_and_query(&page.path)
        .build()
        .map_err(|e| e.to_string())?;
    let request = Request::get(uri)
        .header("accept", "text/plain;version=0.0.4")
        .body(Default::default())
        .map_err(|e| e.to_string())?;
    let refusal = |status: StatusCode| format!("port {} answered {status}", page.port);
    let mut sums = PageSums::new(wanted);
    let take = |status, bytes: &[u8]| if status == StatusCode::OK { sums.feed(bytes) } else { Err(refusal(status)) };
    match exchange(client, request, LIMITS, take).await? {
        StatusCode::OK => sums.finish(),
        status => Err(refusal(status)),
    }
}
