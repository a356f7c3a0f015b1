//! Signing in. Neither a link nor a cookie holds the full token, since logs keep links and other ports get cookies.

use std::time::{Duration, UNIX_EPOCH};

use askama::Template;
use axum::Form;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde::{Deserialize, Serialize};
use sweepr_coordinator::{Access, Error, READ_ONLY_PREFIX, Tokens};

use crate::html::{Chrome, Failure, render};
use crate::links::{query_string, sweep_path};
use crate::site::Site;
use crate::view::View;

const LINK_LIFE: Duration = Duration::from_secs(3600);
const COOKIE_LIFE: Duration = Duration::from_secs(30 * 86_400);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SignIn {
    key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    next: String,
    /// Set by the button that signs out.
    #[serde(skip_serializing)]
    out: bool,
}

#[derive(Template)]
#[template(path = "signin.html")]
struct SignInPage {
    chrome: Chrome,
    next: String,
    was_refused: bool,
}

/// With the full token it works for an hour, and with the read-only one for good.
pub fn sign_in_link(url: &str, token: &str, sweep: Option<&str>) -> String {
    let key = if token.starts_with(READ_ONLY_PREFIX) {
        token.to_owned()
    } else {
        link_key(token, now() + LINK_LIFE.as_secs())
    };
    let next = sweep.map(sweep_path).unwrap_or_default();
    let query = query_string(&SignIn {
        key,
        next,
        out: false,
    });
    format!("{}/signin{query}", url.trim_end_matches('/'))
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

/// A secret for one purpose, from which the token cannot be worked out.
fn derive(token: &str, purpose: &str) -> String {
    let key = blake3::hash(token.as_bytes());
    let secret = blake3::keyed_hash(key.as_bytes(), purpose.as_bytes());
    secret.to_hex()[..32].to_owned()
}

fn link_key(token: &str, expiry: u64) -> String {
    let signature = derive(token, &format!("link until {expiry}"));
    format!("{expiry:x}-{signature}")
}

/// Hashes compare in constant time.
fn is_same(a: &str, b: &str) -> bool {
    blake3::hash(a.as_bytes()) == blake3::hash(b.as_bytes())
}

/// `key` is a link's key or a token.
fn access_of_key(tokens: &Tokens, key: &str, now: u64) -> Access {
    if let Some((expiry, _)) = key.split_once('-')
        && let Ok(expiry) = u64::from_str_radix(expiry, 16)
        && now < expiry
        && is_same(key, &link_key(&tokens.full, expiry))
    {
        return Access::Write;
    }
    tokens.access_of(Some(key))
}

/// Browsers keep cookies by host alone, so each coordinator has its own name.
fn cookie(tokens: &Tokens, access: Access) -> String {
    let name = derive(&tokens.full, "cookie name");
    let value = derive(&tokens.full, &format!("cookie for {access:?}"));
    format!("sweepr-{}={value}", &name[..8])
}

fn header_text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn has_cookie(headers: &HeaderMap, wanted: &str) -> bool {
    for line in headers.get_all(header::COOKIE) {
        let Ok(line) = line.to_str() else {
            continue;
        };
        if line.split(';').any(|sent| is_same(sent.trim(), wanted)) {
            return true;
        }
    }
    false
}

/// The most that the request's cookies or its bearer token allow.
fn access_of_request(tokens: &Tokens, headers: &HeaderMap) -> Access {
    let authorization = header_text(headers, header::AUTHORIZATION);
    let by_token = tokens.access_of(authorization.and_then(|value| value.strip_prefix("Bearer ")));
    for by_cookie in [Access::Write, Access::Read] {
        if has_cookie(headers, &cookie(tokens, by_cookie)) {
            return by_cookie.max(by_token);
        }
    }
    by_token
}

/// A browser says where a request comes from. Another port on the same host is another site too.
fn is_cross_site(headers: &HeaderMap) -> bool {
    if let Some(site) = header_text(headers, "sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = header_text(headers, header::ORIGIN) else {
        return false;
    };
    let origin_host = origin.split_once("://").map(|(_, host)| host);
    // A proxy may have put its own name for the coordinator in `Host`. No other site's page can set either header.
    let hosts = [
        header_text(headers, header::HOST),
        header_text(headers, "x-forwarded-host"),
    ];
    origin_host.is_none() || !hosts.contains(&origin_host)
}

/// Lets a request through if it has the access that the page needs, and notes that access for the handler.
pub async fn guard(
    State((site, needed)): State<(Site, Access)>,
    mut request: Request,
    next: Next,
) -> Response {
    let access = access_of_request(site.app.tokens(), request.headers());
    match access.allows(needed) {
        Ok(()) => {}
        Err(Error::Unauthorised) => return sign_in_form(return_path(&request), false),
        Err(error) => return Failure(error).into_response(),
    }
    if request.method() == Method::POST && is_cross_site(request.headers()) {
        let error = Error::Forbidden("This request came from another site.".to_owned());
        return Failure(error).into_response();
    }
    request.extensions_mut().insert(access);
    next.run(request).await
}

/// Where to go after signing in. It is empty unless the request is one that a redirect can repeat.
fn return_path(request: &Request) -> String {
    match request.uri().path_and_query() {
        Some(path) if request.method() == Method::GET => path.to_string(),
        _ => String::new(),
    }
}

/// Whether a redirect to it stays on this site.
fn is_local_path(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with("//")
        && path.chars().all(|c| c.is_ascii_graphic() && c != '\\')
}

fn sign_in_form(next: String, was_refused: bool) -> Response {
    let page = SignInPage {
        chrome: Chrome::new("Sign in", "", Access::Open),
        next,
        was_refused,
    };
    (StatusCode::UNAUTHORIZED, render(page)).into_response()
}

/// A link never takes rights away, and one that has expired is no trouble to somebody who is signed in.
pub async fn follow_link(State(site): State<Site>, headers: HeaderMap, view: View) -> Response {
    let tokens = site.app.tokens();
    let key = view.get("key");
    let next = view.get("next");
    let held = access_of_request(tokens, &headers);
    let offered = access_of_key(tokens, key.trim(), now());
    if offered != Access::Open && offered >= held {
        sign_in(&site, offered, next)
    } else if held == Access::Write || (held == Access::Read && !key.is_empty()) {
        go_on_to(next).into_response()
    } else {
        sign_in_form(next.to_owned(), !key.is_empty())
    }
}

pub async fn send_form(
    State(site): State<Site>,
    Form(SignIn { key, next, out }): Form<SignIn>,
) -> Response {
    if out {
        let ended = cookie_header(&site, Access::Open, Duration::ZERO);
        return (ended, Redirect::to("/signin")).into_response();
    }
    match access_of_key(site.app.tokens(), key.trim(), now()) {
        Access::Open => sign_in_form(next, !key.is_empty()),
        access => sign_in(&site, access, &next),
    }
}

fn sign_in(site: &Site, access: Access, next: &str) -> Response {
    (cookie_header(site, access, COOKIE_LIFE), go_on_to(next)).into_response()
}

fn go_on_to(next: &str) -> Redirect {
    Redirect::to(if is_local_path(next) { next } else { "/" })
}

fn cookie_header(site: &Site, access: Access, life: Duration) -> [(header::HeaderName, String); 1] {
    let secure = if site.app.uses_tls { "; Secure" } else { "" };
    let cookie = format!(
        "{}; Path=/; HttpOnly; SameSite=Lax; Max-Age={}{secure}",
        cookie(site.app.tokens(), access),
        life.as_secs()
    );
    [(header::SET_COOKIE, cookie)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_works_until_it_expires_and_cannot_be_extended() {
        let tokens = Tokens::new("secret".into());
        let key = link_key("secret", 0x100);
        assert_eq!(
            [0xff, 0x100].map(|now| access_of_key(&tokens, &key, now)),
            [Access::Write, Access::Open]
        );
        assert_eq!(
            access_of_key(&tokens, &key.replacen("100", "200", 1), 0),
            Access::Open
        );
        assert_eq!(
            access_of_key(&tokens, &link_key(&tokens.read_only, 0x100), 0),
            Access::Open
        );
    }
}
