//! Keeps web pages of other origins from driving a port through the user's browser.

use std::net::IpAddr;

use hyper::{
    HeaderMap, StatusCode, Uri,
    header::{self, HeaderValue},
    http::uri::Authority,
};

use super::Reply;

/// The host names, besides `localhost` and IP addresses, that requests may be addressed to.
#[derive(Clone, Debug, Default)]
pub struct Guard(pub Vec<String>);

impl Guard {
    /// Refuses a request that a browser sent for another origin.
    pub fn admit(&self, headers: &HeaderMap) -> Result<(), Reply> {
        let refuse = |why: String| Err(Reply::text(StatusCode::FORBIDDEN, why));
        let host = headers.get(header::HOST).map(HeaderValue::as_bytes);
        // A page whose own name has been pointed at this address is its own origin.
        if let Some(host) = host.filter(|host| !self.knows(host)) {
            let host = String::from_utf8_lossy(host);
            return refuse(format!(
                "This server does not answer to the name {host:?}. \
                 Start it with --allow-host NAME if it should.\n"
            ));
        }
        let is_here = |url: &HeaderValue| {
            let url = Uri::try_from(url.as_bytes()).unwrap_or_default();
            let there = url.authority().zip(host);
            url.scheme_str() == Some("http")
                && there.is_some_and(|(a, b)| a.as_str().as_bytes().eq_ignore_ascii_case(b))
        };
        let pages = [header::ORIGIN, header::REFERER];
        let mut pages = pages.iter().flat_map(|name| headers.get_all(name));
        let mut sites = headers.get_all("sec-fetch-site").into_iter();
        if pages.all(is_here) && sites.all(|site| site == "same-origin" || site == "none") {
            return Ok(());
        }
        refuse("Requests from web pages of other origins are refused.\n".into())
    }

    fn knows(&self, host: &[u8]) -> bool {
        Authority::try_from(host).is_ok_and(|authority| {
            let name = authority.host().trim_matches(['[', ']']);
            let is = |known: &str| name.trim_end_matches('.').eq_ignore_ascii_case(known);
            name.parse::<IpAddr>().is_ok() || is("localhost") || self.0.iter().any(|it| is(it))
        })
    }
}
