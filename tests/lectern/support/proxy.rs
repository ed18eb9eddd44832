//! A TCP proxy that a test can cut or stall.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

/// Sits between a node and a test database server, so that a test can cut the link, stall it or count round trips.
pub struct Proxy {
    pub url: String,
    connected: watch::Sender<bool>,
    stalled: watch::Sender<bool>,
    round_trips: Arc<AtomicUsize>,
}

async fn relay(
    mut near: TcpStream,
    target: String,
    round_trips: Arc<AtomicUsize>,
    mut stalled: watch::Receiver<bool>,
) -> std::io::Result<()> {
    let mut far = TcpStream::connect(target).await?;
    let (mut up, mut down, mut was_answered) = (vec![0; 65_536], vec![0; 65_536], true);
    loop {
        let _ = stalled.wait_for(|stalled| !stalled).await;
        tokio::select! {
            Ok(()) = stalled.changed() => {}
            read = near.read(&mut up) => {
                let length @ 1.. = read? else { return Ok(()) };
                round_trips.fetch_add(std::mem::take(&mut was_answered).into(), SeqCst);
                far.write_all(&up[..length]).await?;
            }
            read = far.read(&mut down) => {
                let length @ 1.. = read? else { return Ok(()) };
                was_answered = true;
                near.write_all(&down[..length]).await?;
            }
        }
    }
}

impl Proxy {
    pub async fn to(database_url: &str) -> Self {
        let mut url = url::Url::parse(database_url).unwrap();
        let target = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let ((connected, state), round_trips) = (watch::channel(true), Arc::<AtomicUsize>::default());
        let (counter, (stalled, stalls)) = (round_trips.clone(), watch::channel(false));
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let (relaying, mut state) = (
                    relay(near, target.clone(), counter.clone(), stalls.clone()),
                    state.clone(),
                );
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|connected| !connected) => {}
                        _ = relaying => {}
                    }
                });
            }
        });
        Self {
            url: url.into(),
            connected,
            stalled,
            round_trips,
        }
    }

    pub fn set_connected(&self, connected: bool) {
        self.connected.send_replace(connected);
    }

    /// While the proxy is stalled, it holds back all bytes but keeps its connections open.
    pub fn set_stalled(&self, stalled: bool) {
        self.stalled.send_replace(stalled);
    }

    /// Returns the number of round trips since the last call.
    pub fn round_trips(&self) -> usize {
        self.round_trips.swap(0, SeqCst)
    }
}
