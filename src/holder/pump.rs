//! Passes bytes both ways. tokio's own copy keeps two buffers for each connection, even while it is quiet.

use std::io::{ErrorKind, Result};

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

const BUFFER_BYTES: usize = 16 << 10;

/// Until both sides have finished sending, or one fails.
pub async fn both_ways(client: &mut TcpStream, pod: &mut TcpStream) -> Result<()> {
    for side in [&client, &pod] {
        side.set_nodelay(true)?;
        // A peer that has vanished must not keep its place for ever.
        rustix::net::sockopt::set_socket_keepalive(side, true)?;
    }
    let ((from_client, to_client), (from_pod, to_pod)) = (client.split(), pod.split());
    let (up, down) = (one_way(from_client, to_pod), one_way(from_pod, to_client));
    tokio::pin!(up, down);
    // A pod may answer and close before it has read all, and that answer must still arrive.
    tokio::select! {
        _ = &mut up => down.await,
        ended = &mut down => {
            ended?;
            up.await
        }
    }
}

/// Whatever ends it, the other side learns that no more will come.
async fn one_way(from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> Result<()> {
    let copied = loop {
        if let Err(error) = from.readable().await {
            break Err(error);
        }
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        match from.try_read_buf(&mut buffer) {
            Ok(0) => break Ok(()),
            Ok(_) => to.write_all(&buffer).await?,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => break Err(error),
        }
    };
    copied.and(to.shutdown().await)
}
