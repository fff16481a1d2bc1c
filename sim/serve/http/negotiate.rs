//! The `Accept` headers, by Webmachine's rules.

use hyper::StatusCode;

use super::{Call, Reply};

/// One item of an `Accept` header.
struct Wish<'a> {
    name: &'a str,
    quality: f32,
    has_parameters: bool,
}

/// The items, most wanted first. Of two equals the later comes first.
fn wishes(header: &str) -> Vec<Wish<'_>> {
    fn wish(item: &str) -> Option<Wish<'_>> {
        let mut parts = item.split(';').map(str::trim);
        let mut wish = Wish {
            name: parts.next()?,
            quality: 1.0,
            has_parameters: false,
        };
        for part in parts {
            match part.strip_prefix("q=") {
                Some(quality) => wish.quality = quality.parse().ok()?,
                None => wish.has_parameters |= part.contains('='),
            }
        }
        Some(wish)
    }
    let mut wishes: Vec<_> = header.rsplit(',').filter_map(wish).collect();
    wishes.sort_by(|a, b| b.quality.total_cmp(&a.quality));
    wishes
}

/// Which of `offered` an `Accept` header likes best.
pub fn best_media_type<'a>(accept: &str, offered: &[&'a str]) -> Option<&'a str> {
    let fits = |wanted: &str, offer: &str| match wanted.split_once('/') {
        Some(("*", "*")) => true,
        Some((family, "*")) => offer.split('/').next() == Some(family),
        _ => wanted == "*" || wanted.eq_ignore_ascii_case(offer),
    };
    let wishes = wishes(accept);
    let mut plain = wishes.iter().filter(|wish| !wish.has_parameters);
    plain.find_map(|wish| offered.iter().copied().find(|offer| fits(wish.name, offer)))
}

/// Whether a header of charsets or encodings takes `offer`. It takes `usual` unless it says not.
fn takes(header: &str, offer: &str, usual: &str) -> bool {
    let wishes = wishes(header);
    let named = |name: &str| wishes.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    let wish = named(offer).or_else(|| named("*"));
    wish.map_or(offer == usual, |wish| wish.quality > 0.0)
}

fn unacceptable(what: &str) -> Reply {
    let message = format!("The request does not accept {what}\n");
    Reply::text(StatusCode::NOT_ACCEPTABLE, message)
}

impl Call {
    /// The media type to answer in: the first of `offered`, unless the request prefers another.
    pub fn accept<'a>(&self, offered: &[&'a str]) -> Result<&'a str, Reply> {
        let accept = self.header("accept");
        best_media_type(accept.as_deref().unwrap_or("*/*"), offered)
            .ok_or_else(|| unacceptable(&offered.join(" or ")))
    }

    /// Refuses a request that cannot take a value with this charset and encoding.
    pub fn accept_coding(
        &self,
        charset: Option<&[u8]>,
        coding: Option<&[u8]>,
    ) -> Result<(), Reply> {
        let check = |header, offer: Option<&[u8]>, usual| {
            let Some(offer) = offer.map(String::from_utf8_lossy) else {
                return Ok(());
            };
            match self.header(header) {
                Some(header) if !takes(&header, &offer, usual) => Err(unacceptable(&offer)),
                _ => Ok(()),
            }
        };
        check("accept-charset", charset, "ISO-8859-1")?;
        check("accept-encoding", coding, "identity")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn media_types_are_chosen_as_webmachine_does() {
        let (text, parts) = ("text/plain", "multipart/mixed");
        for (accept, chosen) in [
            ("*/*", Some(text)),
            ("multipart/mixed, application/json, */*;q=0.5", Some(parts)),
            ("multipart/mixed, text/*", Some(text)),
            ("text/plain;q=.2, multipart/*;q=.3", Some(parts)),
            ("text/plain; charset=utf-8", None),
            ("image/png", None),
        ] {
            assert_eq!(best_media_type(accept, &[text, parts]), chosen, "{accept}");
        }
    }

    #[test]
    fn an_encoding_must_be_asked_for() {
        assert!(takes("deflate, GZIP", "gzip", "identity"));
        assert!(takes("*", "gzip", "identity"));
        assert!(!takes("identity", "gzip", "identity"));
        assert!(!takes("*, gzip;q=0", "gzip", "identity"));
    }
}
