//! `sweepr predict`: a finished job's answers to new inputs.

use std::path::Path;

use anyhow::Result;
use sweepr_report::render;
use sweepr_runner::{Connection, PredictOptions, Purpose};
use sweepr_spec::Value;
use sweepr_spec::wire::{Format, Rows};
use sweepr_studies::prediction::Prediction;

use crate::arguments::Predict;
use crate::cli::Cli;
use crate::terminal::print;

pub async fn predict(cli: &Cli, arguments: Predict) -> Result<()> {
    let text = if arguments.input == Path::new("-") {
        sweepr_client::read_text_from(std::io::stdin(), Path::new("stdin"))?
    } else {
        sweepr_client::read_text(&arguments.input)?
    };
    let options = PredictOptions {
        job: arguments.job,
        text,
        support: arguments.support,
        score: arguments.score,
        false_alarms: arguments.false_alarms,
    };
    let ask = async |connection: &Connection| {
        sweepr_runner::predict(&connection.client, &options, &cli.console).await
    };
    let mut predictions = cli.with_client(Purpose::Read, ask).await?;
    match arguments.output.format() {
        Format::Json => print(&render::json_array(&predictions)),
        Format::Text => {
            // All scores, with all their digits, would be far wider than a terminal.
            for one in &mut predictions {
                one.scores.retain(|name, _| *name == options.score);
                for score in one.scores.values_mut() {
                    score.0 = (score.0 * 1e4).round() / 1e4;
                }
            }
            print(&render::rows(&rows(predictions), Format::Text))
        }
        format => print(&render::rows(&rows(predictions), format)),
    }
}

fn rows(predictions: Vec<Prediction>) -> Rows {
    let names = predictions
        .iter()
        .take(1)
        .flat_map(|first| first.scores.keys());
    let names: Vec<String> = names.cloned().collect();
    let mut rows = Rows {
        columns: vec!["input".to_owned(), "is_ood".to_owned()],
        rows: Vec::new(),
    };
    rows.columns.extend(names.iter().cloned());
    rows.columns
        .extend(["unknown_words".to_owned(), "predicted".to_owned()]);
    for one in predictions {
        let mut row: Vec<Value> = vec![one.input.into(), one.is_ood.into()];
        row.extend(
            names
                .iter()
                .map(|name| Value::from(one.scores.get(name).copied())),
        );
        row.extend([one.unknown_words.join(" ").into(), one.predicted.into()]);
        rows.rows.push(row);
    }
    rows
}
