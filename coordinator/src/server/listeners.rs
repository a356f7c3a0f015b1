//! The sockets that a coordinator listens on, and their URLs.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use axum::Router;
use axum::http::uri::Authority;
use axum::serve::{Listener, ListenerExt};
use sweepr_spec::wire::Address;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::tls::TlsListener;
use crate::home::host;

pub struct Listeners {
    plain: TcpListener,
    secure: Option<TlsListener>,
}

impl Listeners {
    pub async fn plain(choices: &[String]) -> Result<Self> {
        Ok(Self {
            plain: bind(choices).await?,
            secure: None,
        })
    }

    pub async fn with_tls(choices: &[String], certificates: &Path, key: &Path) -> Result<Self> {
        let public = bind(choices).await?;
        // The certificate need not name loopback, so commands on this machine get a port of their own.
        let plain = bind(&[format!("{}:0", Ipv4Addr::LOCALHOST)]).await?;
        Ok(Self {
            plain,
            secure: Some(TlsListener::new(public, certificates, key)?),
        })
    }

    pub fn uses_tls(&self) -> bool {
        self.secure.is_some()
    }

    pub fn address(&self, token: String, advertised: Option<&str>) -> Result<Address> {
        let own_url = url("http", self.plain.local_addr()?);
        let (scheme, bound) = match &self.secure {
            Some(secure) => ("https", secure.local_addr()?),
            None => ("http", self.plain.local_addr()?),
        };
        let public_url = match advertised {
            Some(advertised) => advertised_url(scheme, advertised, bound.port())?,
            None => url(scheme, bound),
        };
        if advertised.is_none() && bound.ip().is_unspecified() && !resolves(&host()) {
            tracing::warn!(
                "this machine's name, {}, does not resolve, so other machines cannot find the coordinator; \
                 give its address with --advertise",
                host()
            );
        }
        Ok(Address {
            url: own_url,
            public_url,
            token,
            pid: std::process::id(),
            host: host(),
        })
    }

    pub async fn serve(self, router: Router, stopping: CancellationToken) {
        let plain = axum::serve(self.plain.tap_io(send_without_delay), router.clone())
            .with_graceful_shutdown(stopping.clone().cancelled_owned());
        let secure = async {
            let Some(listener) = self.secure else {
                return Ok(());
            };
            axum::serve(listener, router)
                .with_graceful_shutdown(stopping.cancelled_owned())
                .await
        };
        // Neither returns an error: a failed `accept` is tried again.
        _ = tokio::join!(plain.into_future(), secure);
    }
}

fn send_without_delay(connection: &mut TcpStream) {
    // The connection works without it, only slower.
    _ = connection.set_nodelay(true);
}

/// The first of the choices that is free.
async fn bind(choices: &[String]) -> Result<TcpListener> {
    let mut failure = anyhow!("no address to listen on");
    for choice in choices {
        match TcpListener::bind(choice).await {
            Ok(listener) => return Ok(listener),
            Err(error) => {
                failure = anyhow!(
                    "cannot listen on {choice}: {error}; give another HOST:PORT with --listen"
                );
            }
        }
    }
    Err(failure)
}

/// Other machines that share the home folder read this too, so "every interface" becomes this host's name.
fn url(scheme: &str, bound: SocketAddr) -> String {
    if !bound.ip().is_unspecified() {
        return format!("{scheme}://{bound}");
    }
    let host = host();
    if resolves(&host) {
        format!("{scheme}://{host}:{}", bound.port())
    } else {
        format!("{scheme}://{}:{}", Ipv4Addr::LOCALHOST, bound.port())
    }
}

fn resolves(host: &str) -> bool {
    (host, 0).to_socket_addrs().is_ok()
}

fn advertised_url(scheme: &str, advertised: &str, bound_port: u16) -> Result<String> {
    if let Ok(ip) = advertised.parse::<IpAddr>() {
        return Ok(format!("{scheme}://{}", SocketAddr::new(ip, bound_port)));
    }
    match advertised.parse::<Authority>() {
        Ok(given) if given.host() == advertised => Ok(format!("{scheme}://{given}:{bound_port}")),
        Ok(given) if given.port_u16().is_some() => Ok(format!("{scheme}://{given}")),
        _ => bail!(
            "--advertise takes HOST or HOST:PORT, such as login1-ib or 10.0.0.5:7979, not {advertised:?}"
        ),
    }
}
