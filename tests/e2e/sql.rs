//! The four relations, and what a query may not do.

use crate::project::{Process, Project, assert_says};

const ENDLESS: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";

impl Project {
    /// Through Python's own SQLite, which has none of sweepr's functions or settings.
    pub fn plain_sqlite(&self, query: &str) -> String {
        let script = "import sqlite3, sys\ndb = sqlite3.connect('.sweepr/sweepr.db')\n\
                      for row in db.execute(sys.argv[1]): print(*row)\ndb.commit(); db.close()";
        let mut command = std::process::Command::new("python3");
        command
            .args(["-c", script, query])
            .current_dir(self.path(""));
        Process::start(command).finish().succeeded().stdout
    }
}

#[test]
fn a_diverged_seed_is_counted_and_left_out_of_the_mean() {
    let script = r#"set -- NaN 0.7 0.8; shift $SEED; echo "{\"accuracy\": $1}" >> $SWEEPR_METRICS"#;
    let project = Project::script(
        script,
        "seeds: 3\nenv: {SEED: '${seed}'}\ngrid: {method: [a]}",
    );
    assert_says(
        &project.ok(&["run", "sweep.yaml"]).stdout,
        "0.750 ± 0.071 (2 of 3, 1 diverged)",
    );
    let query = "SELECT sweep, method, params, n, diverged, round(mean, 6), round(sd, 6), round(ci_low, 6), round(ci_high, 6) FROM summary";
    let row = r#"sweep a {"method":"a"} 2 1 0.75 0.070711 0.11469 1.38531"#;
    assert_eq!(project.sql(query), [row]);
    assert_eq!(project.plain_sqlite(query), format!("{row}\n"));

    project.ok(&["run", "sweep.yaml", "--set", "seeds=[1]"]);
    assert_eq!(
        project.sql("SELECT n, mean, sd, ci_low FROM summary"),
        ["1 0.7 null null"]
    );
    assert_eq!(
        project.plain_sqlite(
            "SELECT count(*) FROM jobs JOIN results USING (job) LEFT JOIN curves USING (job)"
        ),
        "1\n"
    );
}

#[test]
fn a_query_can_only_read() {
    let project = Project::script("", "");
    project.ok(&["run", "sweep.yaml"]);
    let copy = project.path("copy.db").display().to_string();
    let attach = format!("ATTACH '{copy}' AS other");
    let vacuum = format!("VACUUM INTO '{copy}'");
    let writes = [
        "DELETE FROM job",
        "CREATE TEMP TABLE t (x)",
        "PRAGMA journal_mode = delete",
        "SELECT 1; DROP TABLE log",
        "BEGIN",
    ];
    for query in writes.into_iter().chain([attach.as_str(), &vacuum]) {
        assert_says(&project.refused(&["sql", query]), "only reading is allowed");
    }
    assert!(!project.path("copy.db").exists());
    assert_says(
        &project.refused(&["sql", "SELECT zeroblob(1e9)"]),
        "too big",
    );
    assert_says(
        &project.refused(&[
            "sql",
            &ENDLESS.replace("count(*)", "printf('%1000000d', i)"),
        ]),
        "over the limit",
    );
    assert_says(
        &project.refused(&["sql", "SELECT nothing_here FROM jobs"]),
        "no such column: nothing_here",
    );
    assert_eq!(
        project.sql("-- a comment\nSELECT value, state FROM jobs, json_each('[5]'); -- another"),
        ["5 succeeded"]
    );
    assert_eq!(
        project
            .ok(&["sql", "SELECT '=1+1' AS a, -1 AS b", "--format", "csv"])
            .stdout,
        "a,b\n'=1+1,-1\n"
    );
}

#[test]
fn an_endless_query_is_stopped_and_meanwhile_troubles_none_of_32_workers() {
    let project = Project::script(r#"echo '{"x": 1}' >> $SWEEPR_METRICS"#, "seeds: 200");
    let server = project.serve("30s");
    let workers: Vec<Process> = (0..32)
        .map(|n| project.worker(&server, &format!("w{n}"), 1))
        .collect();
    let query = project.start(&["sql", &format!("{ENDLESS}, (SELECT count(*) FROM job)")]);
    project.ok(&["submit", "sweep.yaml", "--wait"]);
    assert_eq!(
        project.sql("SELECT state, attempts, count(*) FROM jobs GROUP BY 1, 2"),
        ["succeeded 1 200"]
    );
    assert!(
        workers
            .iter()
            .chain([&server.process])
            .all(|process| !process.stderr().contains("locked"))
    );
    drop(workers);
    assert_says(&query.finish().stderr, "stopped at the limit of 30 seconds");
}

#[test]
fn double_quotes_hold_text_only_where_text_is_usual() {
    let project = Project::script("", "grid: {method: [a], optimiser: [sgd]}");
    project.ok(&["run", "sweep.yaml"]);
    for (query, answer) in [
        (
            r#"WITH t(a, "val acc") AS (SELECT 1, 2) SELECT "val acc" FROM t"#,
            "2",
        ),
        (
            r#"SELECT "m=" || method FROM jobs WHERE method BETWEEN "a" AND "m" AND state IS NOT "x""#,
            "m=a",
        ),
        (
            r#"SELECT count(*) FROM jobs WHERE "state" = "succeeded""#,
            "1",
        ),
        (
            r#"SELECT params ->> "optimiser" FROM jobs WHERE state IN ("failed", "succeeded")"#,
            "sgd",
        ),
        (
            r#"SELECT printf("%.1f", 2) || " it's" FROM jobs -- "remark""#,
            "2.0 it's",
        ),
        (
            r#"SELECT coalesce(error, "none") AS "the cause" FROM jobs ORDER BY "the cause""#,
            "none",
        ),
    ] {
        assert_eq!(project.sql(query), [answer], "{query}");
    }
    for query in [
        r#"SELECT "meen" FROM summary"#,
        r#"SELECT n, "meen" FROM summary"#,
        r#"SELECT avg("meen") FROM summary"#,
        r#"SELECT n FROM summary WHERE "meen" > 0.9"#,
        r#"SELECT * FROM (SELECT n, "meen" FROM summary)"#,
    ] {
        assert_says(&project.refused(&["sql", query]), "no such column: meen");
    }
}

#[test]
fn the_added_functions_give_null_where_there_is_no_answer() {
    let project = Project::script("", "");
    project.ok(&["run", "sweep.yaml"]);
    assert_eq!(
        project.sql(
            "SELECT sqrt(-1), ln(0), sqrt('four'), sqrt('4'), log(2, 8), median(NULL), stdev(1)"
        ),
        ["null null null 2.0 3.0 null null"]
    );
    let groups = "SELECT median(column2), variance(column2) FROM (VALUES (0, 1), (1, 5), (0, 5), (1, 5), (0, 3), (1, 5), (1, 1))
                  GROUP BY column1";
    assert_eq!(project.sql(groups), ["3.0 4.0", "5.0 4.0"]);
}
