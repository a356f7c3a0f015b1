//! `sweepr leaderboard`, filters in `--only`, and the tables and figures that a view declares.

use serde_json::json;

use crate::project::{Project, assert_says};

/// The higher `x`, the higher `val_acc`. With `x` = 3, seed 1 diverges and the other two are the best of all.
const TRAINS: &str = r#"[ $X$SEED = 31 ] && value=NaN || value=0.$X$SEED$((X * SEED % 2))
echo "{\"run\": \"id$X$SEED\", \"lr\": 0.5, \"val_acc\": $value}" >> $SWEEPR_METRICS
for part in a b; do echo "{\"run\": \"id$X$SEED\", \"part\": \"$part\", \"f1\": $X}"; done >> $SWEEPR_METRICS"#;
const KEYS: &str =
    "seeds: 3\nenv: {X: '${x}', SEED: '${seed}'}\nparams: {lr: 0.1}\ngrid: {x: [1, 2, 3]}";

fn trained() -> Project {
    let project = Project::script(TRAINS, KEYS);
    project.ok(&["run", "sweep.yaml"]);
    project
}

#[test]
fn a_setting_that_lost_a_seed_is_flagged_and_is_not_the_best() {
    let project = trained();
    let printed = project.ok(&["leaderboard", "sweep", "--metrics", "val_acc"]);
    let lines: Vec<&str> = printed.stdout.lines().skip(2).collect();
    assert!(
        lines[0].ends_with("0.3100 ± 0.0141 (2 of 3, 1 diverged)"),
        "{lines:?}"
    );
    assert!(lines[1].ends_with("0.2100 ± 0.0100 *"), "{lines:?}");
    assert_says(&printed.stderr, "the best going by its name");
    assert_says(&printed.stderr, "does not compete");
}

#[test]
fn labels_make_columns_but_a_runs_id_does_not_and_a_parameter_keeps_its_name() {
    let project = trained();
    let rows = project.json(&[
        "leaderboard",
        "sweep",
        "f1[part=b]>=2",
        "lr=0.1 lr[logged]=0.5",
        "--sort",
        "x",
    ]);
    assert_eq!(rows.len(), 2);
    let first = &rows[0];
    assert_eq!(
        [
            &first["x"],
            &first["f1[part=a]"],
            &first["f1[part=b]_n"],
            &first["lr[logged]"]
        ],
        [&json!(2), &json!(2.0), &json!(3), &json!(0.5)]
    );
    assert_says(
        &project.refused(&["leaderboard", "sweep", "f1>1"]),
        "such as `f1[part=a]`",
    );
    assert_says(
        &project.refused(&["leaderboard", "sweep", "--at", "max:val_acc"]),
        "without a `step`",
    );
    let diverged = project.json(&["leaderboard", "sweep", "val_acc=nan", "--seeds"]);
    assert_eq!((diverged.len(), &diverged[0]["seed"]), (1, &json!(1)));
    assert_eq!(
        project.json(&["leaderboard", "sweep", "val_acc=nan"])[0]["x"],
        3
    );
}

#[test]
fn only_takes_filters_and_metrics_only_where_they_bias_nothing() {
    let project = Project::script(TRAINS, KEYS);
    project.ok(&[
        "run",
        "sweep.yaml",
        "--only",
        "x<3 seed!=1",
        "--only",
        "lr=1e-1",
    ]);
    assert_eq!(
        project.sql("SELECT count(*) FROM jobs WHERE state = 'succeeded'"),
        ["4"]
    );
    let jobs = project.json(&[
        "status",
        "sweep",
        "--only",
        "val_acc>0.21",
        "--only",
        "x=1,2",
    ]);
    assert_eq!((jobs.len(), &jobs[0]["label"]), (1, &json!("x=2 seed=2")));
    assert_eq!(
        project
            .json(&["status", "sweep", "--only", "state=succeeded"])
            .len(),
        4
    );
    for (arguments, cause) in [
        (
            ["table", "sweep", "--only", "val_acc>0.2"],
            "cannot pick by a metric",
        ),
        (["run", "sweep.yaml", "--only", "x>7"], "no job passes"),
        (
            ["cancel", "sweep", "--only", "stage!=mian"],
            "did you mean `main`?",
        ),
        (
            ["cancel", "sweep", "--only", "job!=zzz"],
            "no job's id starts with",
        ),
        (["cancel", "sweep", "--only", "x!=7"], "unknown x `7`"),
        (
            ["cancel", "sweep", "--only", "x!=7 val_acc>0"],
            "unknown x `7`",
        ),
        (
            ["status", "sweep", "--only", "val_ac>0"],
            "did you mean `val_acc`?",
        ),
    ] {
        assert_says(&project.refused(&arguments), cause);
    }
}

#[test]
fn a_value_that_looks_like_a_filter_is_still_picked_by_only() {
    let project = Project::script(
        "",
        "grid: {flags: ['a=1 b=2', 'n<3', '=x', 'p, q'], b: [2, 3]}\nenv: {F: '${flags}${b}'}",
    );
    for value in ["a=1 b=2", "n<3", "=x", "p, q"] {
        let jobs = project.json(&["plan", "sweep.yaml", "--only", &format!("flags={value}")]);
        assert_eq!(jobs.len(), 2, "{value}");
    }
    let either = [
        "plan",
        "sweep.yaml",
        "--only",
        "flags=a=1 b=2",
        "--only",
        "flags=n<3",
    ];
    assert_eq!(project.json(&either).len(), 4);
}

#[test]
fn a_table_is_sorted_by_a_metric_and_a_figure_refuses_keys_that_its_kind_lacks() {
    let project = trained();
    let declare =
        |text: &str| project.replace("sweep.yaml", "seeds: 3", &format!("{text}\nseeds: 3"));
    declare("tables: {main: {rows: [x], metrics: [val_acc], sort: {max: val_acc}}}");
    let cells = project.json(&["table", "sweep.yaml"]);
    let means = [0, 1, 2].map(|row| cells[row]["mean"].as_f64().unwrap());
    assert!(means.is_sorted_by(|a, b| a > b), "{means:?}");
    project.replace("sweep.yaml", "max: val_acc", "max: f1");
    assert_says(
        &project.refused(&["table", "sweep.yaml"]),
        "in `sort`: unknown metric",
    );

    let mut last = "KEYS";
    declare("figures: {one: {metric: val_acc, KEYS}}");
    for (keys, cause) in [
        ("kind: heatmap, x: x", "go together"),
        ("kind: importance, x: x", "takes no `x`"),
        ("kind: parallel, series: x", "takes no `series`"),
        ("kind: scatter, x: [x, lr]", "only `kind: parallel`"),
        ("kind: best_so_far", "say which way is best"),
        ("smooth: 0.5, x: x", "is for curves"),
        ("smooth: 1, x: step", "from 0 to below 1"),
    ] {
        project.replace("sweep.yaml", &format!("{last}}}}}"), &format!("{keys}}}}}"));
        last = keys;
        assert_says(&project.refused(&["figure", "sweep.yaml", "one"]), cause);
    }
}

#[test]
fn only_judges_a_job_at_its_stages_own_step_and_a_table_hides_published_rows_outside_a_filter() {
    let script = r#"for pair in '1, "val_acc": 0.9' '2, "val_acc": 0.1'; do echo "{\"step\": $pair}"; done >> $SWEEPR_METRICS"#;
    let keys = "stages: {one: {grid: {x: [1, 2]}}, other: {grid: {y: [1]}}}
tables: {main: {stage: one, rows: [x], metrics: [val_acc], at: {max: val_acc}, published: quoted.csv}}";
    let project = Project::script(script, keys);
    std::fs::write(project.path("quoted.csv"), "x,val_acc\n1,0.81\n2,0.82\n").unwrap();
    project.ok(&["run", "sweep.yaml"]);
    let jobs = project.json(&["status", "sweep", "--only", "val_acc<0.5"]);
    assert_eq!((jobs.len(), &jobs[0]["stage"]), (1, &json!("other")));
    let table = project.ok(&["table", "sweep", "--only", "x<2"]).stdout;
    assert!(table.contains("0.81") && !table.contains("0.82"), "{table}");
}
