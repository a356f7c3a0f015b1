//! A JSON Schema of the sweep file, for editors. Its keys are the parser's own lists, so the two cannot drift apart.

use serde_json::{Map, Value, json};

use super::figure::{FigureKind, FigureSpec};
use super::keys::BlockKind;
use super::metric::Metric;
use super::random;
use super::search::{Sampler, Search};
use super::seeds::Seeds;
use super::settings::Settings;
use super::table::{Dimension, TableSpec};
use super::tuning::{Best, Objective, Prune};
use crate::task::Tasks;

pub fn json_schema(tasks: &Tasks) -> Value {
    let block = |kind: BlockKind| object(&kind.keys(), |key| block_key(key, tasks));
    let mut top = block(BlockKind::Top);
    let mut case = block(BlockKind::Case);
    // In a case, any other key is a parameter, and so are these unless they are mappings.
    case["additionalProperties"] = json!({"not": {"type": "object"}});
    for key in ["env", "random", "search"] {
        if let Some(schema) = case["properties"][key].as_object_mut() {
            schema.remove("type");
        }
    }
    top["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    top["title"] = "A sweepr sweep".into();
    top["patternProperties"] = json!({"^x-": {"description": "Ignored: a place for anchors"}});
    top["definitions"] = json!({
        "stage": block(BlockKind::Stage),
        "case": case,
        "table": object(TableSpec::KEYS, report_key),
        "figure": object(FigureSpec::KEYS, figure_key),
        "level": name_or(object(Dimension::KEYS, report_key)),
        "metric": name_or(object(Metric::KEYS, metric_key)),
    });
    top
}

/// A key's description, and the schema of its value.
type Described = (&'static str, Value);

fn object(keys: &[&str], describe: impl Fn(&str) -> Described) -> Value {
    let mut properties = Map::new();
    for &key in keys {
        let (description, mut schema) = describe(key);
        schema["description"] = description.into();
        properties.insert(key.to_owned(), schema);
    }
    json!({"type": ["object", "null"], "properties": properties, "additionalProperties": false})
}

fn name_or(mut mapping: Value) -> Value {
    mapping["type"] = json!(["string", "number", "object"]);
    mapping
}

fn defined(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn one_or_list(name: &str) -> Value {
    json!({"anyOf": [defined(name), {"type": ["array", "null"], "items": defined(name)}]})
}

fn by_name(name: &str) -> Value {
    json!({"type": ["object", "null"], "additionalProperties": defined(name)})
}

fn block_key(key: &str, tasks: &Tasks) -> Described {
    let any = json!({});
    let mapping = json!({"type": ["object", "null"]});
    let time = json!({"type": ["string", "number"]});
    match key {
        "name" => (
            "The sweep's name; by default the file's",
            json!({"type": ["string", "number"]}),
        ),
        "description" => ("Shown on the dashboard", any),
        "command" => (
            "What a job runs, without a shell; ${args} stands for its parameters",
            json!({"type": ["string", "array"]}),
        ),
        "task" => (
            "A built-in task",
            json!({"enum": tasks.iter().map(|task| task.name()).collect::<Vec<_>>()}),
        ),
        "seeds" => (
            "A number of seeds from 0, a list of them, none, or {min, max, until}",
            json!({"anyOf": [
                {"type": ["integer", "array"], "items": {"type": "integer"}},
                {"const": "none"},
                object(Seeds::KEYS, seeds_key),
            ]}),
        ),
        "params" => ("The same in every job", mapping),
        "grid" => ("Lists of values, crossed", mapping),
        "zip" => (
            "Lists of values, paired",
            json!({"type": ["object", "array"]}),
        ),
        "random" => ("A random search", object(random::KEYS, random_key)),
        "search" => (
            "A search that learns from its trials",
            object(Search::KEYS, search_key),
        ),
        "objective" => (
            "What a job's score is",
            object(Objective::KEYS, objective_key),
        ),
        "prune" => (
            "Stops trials that lag behind the others",
            object(Prune::KEYS, prune_key),
        ),
        "best" => (
            "The stage whose winning values the jobs get",
            name_or(object(Best::KEYS, best_key)),
        ),
        "cases" => (
            "Alternatives, each with its own parameters",
            one_or_list("case"),
        ),
        "exclude" => (
            "Settings to leave out",
            json!({"type": ["object", "array", "null"]}),
        ),
        "where" => ("Conditions that a job has to meet, such as k < M", any),
        "needs" => (
            "The stages whose results a job gets, each with a filter",
            any,
        ),
        "each" => ("One job for every job of this stage", any),
        "tags" => ("Parameters that only describe a job", any),
        "code" => ("The files that count as the command's code", any),
        "data" => ("Paths whose content is hashed", any),
        "root" => (
            "Where jobs start, relative to the sweep file",
            json!({"type": "string"}),
        ),
        "links" => (
            "The only paths that are linked into a job, and so shared",
            any,
        ),
        "outputs" => (
            "Paths that are each job's own: they start empty and are kept",
            any,
        ),
        "metrics_from" => (
            "TensorBoard, CSV and JSON files that a job writes, to read its metrics from",
            any,
        ),
        "wandb" => (
            "Gives jobs a wandb module that reports to sweepr",
            json!({"type": "boolean"}),
        ),
        "stall" => (
            "A job that shows no sign of life for this long fails, such as 10m",
            time,
        ),
        "patterns" => (
            "Regular expressions that find metrics in what a job prints",
            any,
        ),
        "env" => ("Environment variables", mapping),
        "resources" => (
            "What a job asks of a worker",
            object(&Settings::RESOURCES, resource_key),
        ),
        "retries" => (
            "For a job that fails by itself",
            json!({"type": "integer", "minimum": 0}),
        ),
        "timeout" => ("For each attempt, such as 2h", time),
        "priority" => (
            "A higher one starts first; default 0",
            json!({"type": "integer"}),
        ),
        "stages" => ("Stages by name, in their order", by_name("stage")),
        "tables" => ("Tables by name", by_name("table")),
        "figures" => ("Figures by name", by_name("figure")),
        _ => ("", any),
    }
}

fn random_key(key: &str) -> Described {
    match key {
        "params" => (
            "For each: uniform, log_uniform, integer, log_integer, choice, normal, log_normal or beta",
            json!({"type": "object"}),
        ),
        "distinct" => (
            "Draws another point for each repeated one",
            json!({"type": "boolean"}),
        ),
        "samples" => ("How many points", json!({"type": "integer"})),
        _ => ("Of the search, not of the jobs", json!({"type": "integer"})),
    }
}

fn search_key(key: &str) -> Described {
    let count = json!({"type": "integer", "minimum": 1});
    match key {
        "trials" => ("How many, for each setting of the other axes", count),
        "parallel" => ("The most trials that are under way at once", count),
        "sampler" => (
            "What proposes the trials",
            json!({"enum": Sampler::NAMES.map(|(name, _)| name)}),
        ),
        _ => random_key(key),
    }
}

fn metric_key(key: &str) -> Described {
    match key {
        "where" => (
            "Only its values with these labels",
            json!({"type": "object"}),
        ),
        _ => report_key(key),
    }
}

fn objective_key(key: &str) -> Described {
    match key {
        "metric" => ("The metric's name", json!({})),
        "where" => ("The labels of one of its curves", json!({"type": "object"})),
        _ => report_key(key),
    }
}

fn prune_key(key: &str) -> Described {
    let number = json!({"type": "number"});
    match key {
        "min_step" => (
            "The first step at which trials are compared; default 1",
            number,
        ),
        "max_step" => ("No trial is stopped from this step on", number),
        "count" => (
            "Whether those are logged steps, or numbers of reports",
            json!({"enum": ["steps", "reports"]}),
        ),
        "factor" => ("About one trial in this many goes on; default 3", number),
        _ => ("Of a grid: the parameters whose values compete", json!({})),
    }
}

fn best_key(key: &str) -> Described {
    match key {
        "of" => ("The stage that tuned", json!({})),
        _ => ("The parameters to choose among", json!({})),
    }
}

fn seeds_key(key: &str) -> Described {
    let whole = json!({"type": "integer"});
    match key {
        "first" => ("The first seed; default 0", whole),
        "min" => ("How many seeds every setting gets; default 3", whole),
        "max" => ("The most seeds that a setting gets", whole),
        _ => (
            "The table whose comparisons with the best are to be decided",
            json!({}),
        ),
    }
}

fn resource_key(key: &str) -> Described {
    match key {
        "cpus" => ("Default 1", json!({"type": "integer", "minimum": 1})),
        "gpus" => (
            "A whole number, a share such as 0.25, or auto",
            json!({"anyOf": [{"type": "number"}, {"const": "auto"}]}),
        ),
        "memory" => ("Such as 16G", json!({"type": "string"})),
        "gpu_type" => (
            "Part of the device's name, such as A100",
            json!({"type": ["string", "number"]}),
        ),
        "time" => (
            "It starts only on a worker with this long left",
            json!({"type": ["string", "number"]}),
        ),
        _ => ("", json!({})),
    }
}

fn figure_key(key: &str) -> Described {
    match key {
        "width" => (
            "Of its PDF: column, page, or a length such as 5.5in or 12cm",
            json!({"anyOf": [{"enum": ["column", "page"]}, {"type": "string", "pattern": "^[0-9.]+ *(in|cm|mm|pt)$"}]}),
        ),
        _ => report_key(key),
    }
}

fn report_key(key: &str) -> Described {
    let any = json!({});
    let flag = json!({"type": "boolean"});
    let words = |words: &[&str]| json!({"enum": words});
    match key {
        "caption" | "title" => ("The text to show, or {latex: …, text: …}", any),
        "at" => (
            "The step: {max: METRIC}, {min: METRIC}, a number, best or last",
            any,
        ),
        "sort" => (
            "The order of the rows: {max: METRIC} or {min: METRIC}",
            json!({"type": "object"}),
        ),
        "smooth" => (
            "The weight of a moving average over each curve, from 0 to below 1",
            json!({"type": "number", "minimum": 0, "exclusiveMaximum": 1}),
        ),
        "y" => ("The second parameter of a heat map", one_or_list("level")),
        "label" => ("For LaTeX's \\label", json!({"type": "string"})),
        "rules" => ("Lines between rows: a level, {before: VALUES} or none", any),
        "width" => ("What it spans in a paper", words(&["column", "page"])),
        "stage" => (
            "One or several; by default those that report the metrics",
            any,
        ),
        "where" => ("Filters and conditions on the results", any),
        "rows" | "columns" | "panels" | "series" | "x" => (
            "Parameters or labels, the outermost first",
            one_or_list("level"),
        ),
        "metrics" | "metric" => ("What is shown", one_or_list("metric")),
        "name" => ("The metric", any),
        "by" => ("A parameter or a label, or several", any),
        "labels" => ("What to show for each value", json!({"type": "object"})),
        "order" => ("Values that come first", any),
        "missing" => ("What to show for jobs that lack the parameter", any),
        "hide" => ("Sort by it, but do not show it", flag),
        "groups" => (
            "Values that are averaged under one name",
            json!({"type": "object"}),
        ),
        "relative_to" => (
            "A setting to compare with, seed by seed",
            json!({"type": "object"}),
        ),
        "compare" => ("How to compare", words(&["difference", "ratio", "change"])),
        "best_of" => (
            "{over: PARAMETERS, by: METRIC, better: higher or lower}",
            json!({"type": "object"}),
        ),
        "chosen" => ("Parameters whose values each cell shows", any),
        "published" => ("CSV files of figures from elsewhere", any),
        "better" => ("Which way is better", words(&["higher", "lower"])),
        "bold" => (
            "Among which cells the best is marked",
            words(&["column", "row", "none"]),
        ),
        "percent" => ("Multiply by 100", flag),
        "precision" => ("Decimal places", json!({"type": "integer"})),
        "spread" => ("What follows the mean", words(&["sd", "ci", "none"])),
        "kind" => (
            "The kind of figure",
            words(&FigureKind::NAMES.map(|(name, _)| name)),
        ),
        "y_includes" => ("Values that the y axis must reach", any),
        "x_scale" | "y_scale" => ("The axis's scale", words(&["linear", "log"])),
        _ => ("", any),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_key_is_described() {
        assert!(
            !super::json_schema(&Default::default())
                .to_string()
                .contains(r#""description":"""#)
        );
    }
}
