//! Reaching the coordinator, and what can go wrong on the way.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use reqwest::{Certificate, Method, NoProxy, Proxy, RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use sweepr_spec::wire::{
    API_PREFIX, Address, CA_VARIABLE, ErrorBody, PROTOCOL, PROTOCOL_HEADER, VERSION,
    WARNINGS_HEADER,
};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Over all of a worker's jobs. Each takes up to four descriptors, and a process usually has 1,024.
const TRANSFERS_AT_ONCE: usize = 24;
/// The URL of an HTTP proxy that leads to a remote coordinator.
const PROXY_VARIABLE: &str = "SWEEPR_PROXY";

#[derive(Clone)]
pub enum Endpoint {
    Fixed {
        url: String,
        token: String,
    },
    /// A home folder's address file. It is read for each request, so a coordinator that moves is followed.
    AddressFile(PathBuf),
}

impl Endpoint {
    fn may_use_tls(&self) -> bool {
        match self {
            Self::Fixed { url, .. } => url.starts_with("https:"),
            Self::AddressFile(path) => {
                std::env::var_os(CA_VARIABLE).is_some()
                    || read_address(path).is_some_and(|address| address.url.starts_with("https:"))
            }
        }
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoint: Arc<Endpoint>,
    transfers: Arc<Semaphore>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unreachable(String),
    #[error("{message}")]
    Refused { status: StatusCode, message: String },
    /// On this side: a file that cannot be read or written, or content that is not what it should be.
    #[error("{0:#}")]
    Local(#[from] anyhow::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the same request may work later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            // The last two come from proxies.
            Self::Refused { status, .. } => {
                status.is_server_error()
                    || *status == StatusCode::REQUEST_TIMEOUT
                    || *status == StatusCode::TOO_MANY_REQUESTS
            }
            Self::Local(_) => false,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.has_status(StatusCode::NOT_FOUND)
    }

    pub fn is_stale_lease(&self) -> bool {
        self.has_status(StatusCode::CONFLICT)
    }

    fn has_status(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let at_origin = match error.url() {
            Some(url) => format!(" at {}", url.origin().ascii_serialization()),
            None => String::new(),
        };
        let error = anyhow::Error::new(error.without_url());
        Self::Unreachable(format!(
            "cannot reach the coordinator{at_origin}: {}",
            error.root_cause()
        ))
    }
}

impl Client {
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Self> {
        // The usual variables name a proxy that leads out of a cluster, not to the coordinator.
        let mut builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .tcp_keepalive(Duration::from_secs(15));
        let proxy = std::env::var(PROXY_VARIABLE).unwrap_or_default();
        if !proxy.is_empty() {
            let proxy = Proxy::all(proxy)
                .with_context(|| format!("{PROXY_VARIABLE} is not a proxy's URL"))?;
            // A command's own coordinator is on loopback.
            builder =
                builder.proxy(proxy.no_proxy(NoProxy::from_string("127.0.0.1, ::1, localhost")));
        }
        if !endpoint.may_use_tls() {
            // Loading the system's certificates takes time, and fails where there are none.
            builder = builder.tls_certs_only([]);
        } else if let Some(path) = std::env::var_os(CA_VARIABLE)
            && !path.is_empty()
        {
            let certificates = read_certificates(Path::new(&path))
                .with_context(|| format!("cannot read the certificates in {}", path.display()))?;
            builder = builder.tls_certs_only(certificates);
        }
        Ok(Self {
            http: builder.build()?,
            endpoint: Arc::new(endpoint),
            transfers: Arc::new(Semaphore::new(TRANSFERS_AT_ONCE)),
        })
    }

    /// Hold this while a file is on its way.
    pub(crate) async fn transfer_permit(&self) -> Option<SemaphorePermit<'_>> {
        self.transfers.acquire().await.ok()
    }

    pub fn address(&self) -> Result<Address> {
        match &*self.endpoint {
            Endpoint::Fixed { url, token } => {
                let url = if url.contains("://") {
                    url.clone()
                } else {
                    format!("http://{url}")
                };
                Ok(Address {
                    public_url: url.clone(),
                    url,
                    token: token.clone(),
                    pid: 0,
                    host: String::new(),
                })
            }
            Endpoint::AddressFile(path) => read_address(path).ok_or_else(|| {
                let home = path.parent().unwrap_or(path);
                Error::Unreachable(format!("no coordinator is running on {}", home.display()))
            }),
        }
    }

    pub(crate) fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        let Address {
            url: base, token, ..
        } = self.address()?;
        let wrong =
            || anyhow::anyhow!("{base:?} is not a coordinator's URL, such as http://host:7979");
        let mut url = Url::parse(&base)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(wrong)?;
        url.set_query(None);
        url.path_segments_mut()
            .map_err(|()| wrong())?
            .pop_if_empty()
            .extend(API_PREFIX.split('/').skip(1))
            .extend(path);
        Ok(self
            .http
            .request(method, url)
            .bearer_auth(token)
            .header(PROTOCOL_HEADER, format!("{PROTOCOL} {VERSION}")))
    }
}

/// This machine's name.
pub fn host() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

fn read_certificates(path: &Path) -> anyhow::Result<Vec<Certificate>> {
    let pem = std::fs::read(path)?;
    Ok(Certificate::from_pem_bundle(&pem)?)
}

/// With the `url` at which this machine reaches the coordinator.
fn read_address(path: &Path) -> Option<Address> {
    let content = match std::fs::read(path) {
        Ok(content) => content,
        Err(_) => {
            // NFS remembers that a file was absent, until its folder is opened.
            let _folder = std::fs::read_dir(path.parent().unwrap_or(path)).ok()?;
            std::fs::read(path).ok()?
        }
    };
    let mut address: Address = serde_json::from_slice(&content).ok()?;
    let is_elsewhere =
        address.url != address.public_url && !address.host.is_empty() && address.host != host();
    if is_elsewhere {
        address.url = address.public_url.clone();
    }
    Some(address)
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let foreign = format!(
        "{} answered {status}; is it a sweepr coordinator?",
        response.url().origin().ascii_serialization()
    );
    let body: Option<ErrorBody> = serde_json::from_slice(&response.bytes().await?).ok();
    Err(Error::Refused {
        status,
        message: body.map_or(foreign, |body| body.error),
    })
}

pub(crate) async fn save(request: RequestBuilder, into: &mut impl std::io::Write) -> Result<()> {
    save_with_warnings(request, into).await?;
    Ok(())
}

pub(crate) async fn save_with_warnings(
    request: RequestBuilder,
    into: &mut impl std::io::Write,
) -> Result<Vec<String>> {
    let mut response = send(request).await?;
    let mut warnings: Vec<(String, String)> = Vec::new();
    if let Some(header) = response.headers().get(WARNINGS_HEADER) {
        warnings = serde_urlencoded::from_bytes(header.as_bytes()).map_err(anyhow::Error::new)?;
    }
    while let Some(chunk) = response.chunk().await? {
        into.write_all(&chunk).map_err(anyhow::Error::new)?;
    }
    into.flush().map_err(anyhow::Error::new)?;
    Ok(warnings.into_iter().map(|(_, text)| text).collect())
}

pub(crate) async fn receive<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let body = send(request).await?.bytes().await?;
    let unreadable = |error| {
        anyhow::anyhow!("cannot read the coordinator's answer ({error}); is it another version?")
    };
    Ok(serde_json::from_slice(&body).map_err(unreadable)?)
}
