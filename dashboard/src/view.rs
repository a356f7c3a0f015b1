//! A page's state, all of which is in its query string.

use std::convert::Infallible;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use sweepr_coordinator::{Error, Result};

use crate::links::query_string;

/// A key may come several times. An empty value is the same as none.
#[derive(Debug, Clone, Default)]
pub struct View(Vec<(String, String)>);

impl View {
    /// Empty if it is not given.
    pub fn get(&self, key: &str) -> &str {
        let pair = self.0.iter().find(|(own, _)| own == key);
        pair.map_or("", |(_, value)| value)
    }

    pub fn all(&self, key: &str) -> Vec<String> {
        let own = self.0.iter().filter(|(own, _)| own == key);
        own.map(|(_, value)| value.clone()).collect()
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.0.iter().any(|pair| pair.0 == key && pair.1 == value)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.has(key, "true")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parsed<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        match self.get(key) {
            "" => Ok(None),
            text => match text.trim().parse() {
                Ok(value) => Ok(Some(value)),
                Err(_) => Err(Error::Invalid(format!("`{key}` cannot be `{text}`"))),
            },
        }
    }

    /// Counted from 0.
    pub fn page(&self) -> Result<usize> {
        Ok(self.parsed("page")?.unwrap_or(0))
    }

    pub fn without(&self, keys: &[&str]) -> Self {
        let mut view = self.clone();
        view.0.retain(|(key, _)| !keys.contains(&key.as_str()));
        view
    }

    pub fn only(&self, keys: &[&str]) -> Self {
        let mut view = self.clone();
        view.0.retain(|(key, _)| keys.contains(&key.as_str()));
        view
    }

    /// In place of the key's other values.
    pub fn with(&self, key: &str, value: impl ToString) -> Self {
        self.without(&[key]).plus(key, &value.to_string())
    }

    pub fn plus(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            self.0.push((key.to_owned(), value.to_owned()));
        }
        self
    }

    pub fn minus(mut self, key: &str, value: &str) -> Self {
        self.0.retain(|pair| pair.0 != key || pair.1 != value);
        self
    }

    pub fn toggled(&self, key: &str, value: &str) -> Self {
        if self.has(key, value) {
            self.clone().minus(key, value)
        } else {
            self.clone().plus(key, value)
        }
    }

    /// With a further term in its filter.
    pub fn narrowed(&self, term: &str) -> Self {
        let filter = format!("{} {term}", self.get("q"));
        self.without(&["page"]).with("q", filter.trim())
    }

    pub fn pairs(&self) -> &[(String, String)] {
        &self.0
    }

    /// To this page. It starts with `?`.
    pub fn link(&self) -> String {
        query_string(&self.0)
    }

    pub fn link_to(&self, path: &str) -> String {
        if self.is_empty() {
            path.to_owned()
        } else {
            format!("{path}{}", self.link())
        }
    }

    pub fn link_to_page(&self, page: usize) -> String {
        match page {
            0 => self.without(&["page"]).link(),
            _ => self.with("page", page).link(),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for View {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> std::result::Result<Self, Infallible> {
        let query = parts.uri.query().unwrap_or_default();
        let mut pairs: Vec<(String, String)> =
            serde_urlencoded::from_str(query).unwrap_or_default();
        pairs.retain(|(_, value)| !value.is_empty());
        Ok(Self(pairs))
    }
}
