//! The filter language of the dashboard and the command line: `lr<1e-3 layers=2,4 val_acc>0.9`.

mod parse;
mod term;

pub use parse::{quote_name, quote_value};
pub use term::{Operator, Term};

use crate::error::Result;

/// A job must pass every term, and hold every word.
#[derive(Debug, Clone, Default)]
pub struct JobFilter {
    pub terms: Vec<Term>,
    /// Text without an operator, which is looked for in a job's id and label.
    pub words: Vec<String>,
}

impl JobFilter {
    pub fn parse(text: &str) -> Result<Self> {
        let (typed, words) = parse::terms_and_words(text)?;
        let mut terms: Vec<Term> = Vec::new();
        for term in typed {
            // As with `--only`, `a=1 a=2` means either.
            let same = terms.iter_mut().find(|earlier| earlier.joins(&term));
            match same {
                Some(earlier) => earlier.absorb(term),
                None => terms.push(term),
            }
        }
        Ok(Self { terms, words })
    }

    /// Its text, less the terms about these names.
    pub fn text_without(&self, names: &[String]) -> String {
        let kept = self.terms.iter().filter(|term| !names.contains(&term.name));
        let words = self.words.iter().map(|word| quote_name(word));
        let parts: indexmap::IndexSet<String> =
            kept.map(|term| term.text.clone()).chain(words).collect();
        Vec::from_iter(parts).join(" ")
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty() && self.words.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Value;

    fn passes(text: &str, job: &Value) -> bool {
        let filter = JobFilter::parse(text).unwrap();
        assert!(filter.words.is_empty(), "{text}");
        let holds = |term: &Term| term.holds(job.get(&term.name));
        filter.terms.iter().all(holds)
    }

    #[test]
    fn numbers_match_by_value_however_a_filter_is_typed() {
        let job = json!({"lr": 0.001, "layers": 4, "split": "in domain", "k": "10", "val acc": 0.95,
            "hidden": [64, 64], "amp": true, "auroc[score=nll]": 0.5, "note": "it's \"a\", b"});
        for text in [
            "lr=1e-3",
            "lr == .001",
            "lr=1E-03 layers=4.0",
            "layers=2,4",
            "layers=2, 4",
            "layers=[2, 4]",
            "layers=2 layers=4",
            "layers!=2,3 and lr <= 1e-3",
            "lr<1, layers>3",
            "lr≤0.001\u{a0}layers≥4\tlayers≠5\r\n",
            "split='in domain'",
            "split=“in domain”",
            "\"val acc\">0.9",
            "k>9 k=10",
            "hidden=[64, 64]",
            "amp=true amp=True",
            "auroc[score=nll]<0.6",
            "absent=null absent!=1",
            "1e-4<lr<1e-2",
            "lr>−1",
            &format!("note={}", quote_value(&job["note"])),
        ] {
            assert!(passes(text, &job), "{text}");
        }
        for text in [
            "lr<1e-3",
            "layers!=4",
            "layers=2,3",
            "split=in",
            "absent<1",
            "split>1",
            "hidden=64",
            "1e-2<lr<1",
        ] {
            assert!(!passes(text, &job), "{text}");
        }
    }

    #[test]
    fn a_faulty_filter_says_what_to_write() {
        for (text, advice) in [
            ("lr<", "needs a value"),
            ("<3", "needs a name"),
            ("lr<fast", "takes one number"),
            ("lr<0,001", "takes one number"),
            ("acc>90%", "takes one number"),
            ("a=1 or b=2", "no `or`"),
            ("a='x", "not closed"),
            ("lr=>1", "write `>=`"),
            ("lr< layers=2", "needs a value"),
        ] {
            let error = JobFilter::parse(text).unwrap_err().to_string();
            assert!(error.contains(advice), "{text}: {error}");
        }
    }
}
