//! One connection's life. No byte of it is read until it is joined, so TLS and any other protocol pass.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::counts::Outcome;
use super::gateway::Gateway;
use super::pump;
use super::room::Seat;
use crate::api::holding::HoldLimit;

/// A probe closes at once. A client that is silent for longer waits for the server to speak first.
const PROBE_TIME: Duration = Duration::from_millis(100);
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
const BEFORE_RETRY: Duration = Duration::from_millis(100);

/// A connection's place among those that are held.
struct Place {
    gateway: Arc<Gateway>,
    is_waiting: bool,
}

/// Closes it if there is no room for it.
pub fn start(gateway: &Arc<Gateway>, client: TcpStream, from: IpAddr, target_port: Arc<str>) {
    if gateway.counts().held >= gateway.assignment.borrow().max_connections {
        return gateway.count(Outcome::Closed(HoldLimit::MaxConnections));
    }
    let Some(seat) = gateway.shared.room.admit(&gateway.descriptors) else {
        return gateway.count(Outcome::Closed(HoldLimit::Full));
    };
    gateway.counts().held += 1;
    tokio::spawn(serve(Place { gateway: gateway.clone(), is_waiting: false }, seat, client, from, target_port));
}

async fn serve(mut place: Place, _seat: Seat, mut client: TcpStream, from: IpAddr, target_port: Arc<str>) {
    let gateway = place.gateway.clone();
    let patience = Duration::from_secs(gateway.assignment.borrow().max_seconds.into());
    let held = timeout(patience, hold(&mut place, &client, from, &target_port)).await;
    drop(place);
    match held.unwrap_or(Err(Outcome::Closed(HoldLimit::MaxSeconds))) {
        Err(outcome) => gateway.count(outcome),
        Ok((mut pod, _seat)) => {
            gateway.count(Outcome::Joined);
            gateway.counts().joined += 1;
            _ = Box::pin(pump::both_ways(&mut client, &mut pod)).await;
            gateway.counts().joined -= 1;
        }
    }
}

async fn hold(
    place: &mut Place,
    client: &TcpStream,
    from: IpAddr,
    target_port: &str,
) -> Result<(TcpStream, Seat), Outcome> {
    let has_left = async || !matches!(client.peek(&mut [0]).await, Ok(1..));
    if timeout(PROBE_TIME, has_left()).await == Ok(true) {
        return Err(Outcome::Probe);
    }
    place.wait(from);
    let leaves = async {
        // One that has sent something and closed its half may still want an answer. Only a reset says that it does not.
        if !has_left().await {
            _ = client.ready(Interest::ERROR).await;
        }
    };
    tokio::select! {
        pod = connect(&place.gateway, target_port) => Ok(pod),
        () = leaves => Err(Outcome::Abandoned),
    }
}

async fn connect(gateway: &Gateway, target_port: &str) -> (TcpStream, Seat) {
    loop {
        // Boxed, since few connections are at this stage at once.
        if let Some(address) = gateway.next_pod(target_port).await
            && let Some(seat) = gateway.shared.room.pair(&gateway.descriptors)
            && let Ok(Ok(pod)) = Box::pin(timeout(CONNECT_PATIENCE, TcpStream::connect(address))).await
        {
            return (pod, seat);
        }
        sleep(BEFORE_RETRY).await;
    }
}

impl Place {
    fn wait(&mut self, client: IpAddr) {
        let mut counts = self.gateway.counts();
        (self.is_waiting, counts.waiting) = (true, counts.waiting + 1);
        if counts.waiting == 1 {
            counts.first_client = Some(client.to_canonical());
            self.gateway.shared.announce();
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut counts = self.gateway.counts();
        counts.held -= 1;
        counts.waiting -= u32::from(self.is_waiting);
        if self.is_waiting && counts.waiting == 0 {
            counts.first_client = None;
            self.gateway.shared.announce();
        }
    }
}
