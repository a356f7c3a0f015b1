//! The dashboard, and the other ways in which results leave sweepr.

use reqwest::StatusCode;
use serde_json::{Value, json};
use sweepr_coordinator::Access;

use crate::project::{Project, TOKEN, assert_says};

const TRAINS: &str = r#"for step in $(seq 1000); do echo "{\"step\": $step, \"loss\": $step.$SEED}"; done >> $SWEEPR_METRICS
echo "{\"part\": \"test\", \"accuracy\": 0.5$SEED}" >> $SWEEPR_METRICS"#;

fn trained() -> Project {
    let project = Project::script(
        TRAINS,
        "seeds: 2\nenv: {SEED: '${seed}'}\ngrid: {method: ['=a'], lr: [0.1, 0.2]}",
    );
    project.ok(&["run", "sweep.yaml"]);
    project
}

#[tokio::test]
async fn every_page_but_signing_in_and_static_files_needs_a_token_and_no_other_site_can_post() {
    let project = Project::new(&[]);
    let server = project.serve("30s");
    let http = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let cookie = async |arguments: &[&str]| {
        let link = project.ok(arguments).stdout;
        assert!(!link.contains(TOKEN));
        let response = http
            .get(format!("{}&next=//elsewhere.invalid", link.trim()))
            .send()
            .await
            .unwrap();
        assert_eq!(response.headers()["location"], "./");
        response.headers()["set-cookie"]
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .to_owned()
    };
    let full = cookie(&["dashboard"]).await;
    let read_only = cookie(&["dashboard", "--read-only"]).await;
    for page in sweepr_dashboard::pages() {
        let status = async |cookie: &str, origin: &str| {
            let request = http.request(
                page.method.clone(),
                format!("{}{}", server.url, page.path.replace(['{', '}', '*'], "")),
            );
            request
                .header("cookie", cookie)
                .header("origin", origin)
                .send()
                .await
                .unwrap()
                .status()
        };
        if page.access == Access::Open {
            assert!(page.path == "/signin" || page.path.starts_with("/static/"));
            continue;
        }
        for wrong in ["", &full[..full.len() - 1]] {
            assert_eq!(
                status(wrong, &server.url).await,
                StatusCode::UNAUTHORIZED,
                "{}",
                page.path
            );
        }
        for (cookie, origin) in [
            (&read_only, server.url.as_str()),
            (&full, "http://127.0.0.1:1"),
        ] {
            assert_eq!(
                status(cookie, origin).await == StatusCode::FORBIDDEN,
                page.method == "POST",
                "{}",
                page.path
            );
        }
        assert!(
            ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN]
                .contains(&status(&full, &server.url).await)
        );
    }
    let api = http
        .get(format!("{}/api/v1/sweeps", server.url))
        .header("cookie", &full);
    assert_eq!(api.send().await.unwrap().status(), StatusCode::UNAUTHORIZED);
}

#[tokio::test]
async fn the_openapi_document_has_every_route_and_its_types() {
    let project = Project::new(&[]);
    let server = project.serve("30s");
    let request = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .get(format!("{}/api/v1/openapi.json", server.url));
    let document: Value = request
        .bearer_auth(TOKEN)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    for route in sweepr_coordinator::routes() {
        assert!(document["paths"][&route.path][route.method.as_str().to_lowercase()]["responses"]["200"].is_object());
    }
    for reference in document
        .to_string()
        .split(r##""$ref":"#"##)
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
    {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
    let submit =
        &document["paths"]["/api/v1/sweeps"]["post"]["requestBody"]["content"]["application/json"];
    assert_eq!(
        submit["schema"],
        json!({"$ref": "#/components/schemas/Submission"})
    );
}

#[test]
fn a_files_tables_and_figures_are_made_from_stored_results_without_running_a_job() {
    let project = trained();
    let declarations = "tables: {new: {rows: [lr], metrics: [accuracy]}}
figures: {bars: {kind: bars, x: lr, metric: accuracy}, loss: {x: step, series: [lr], metric: loss, y_scale: log}}";
    project.replace(
        "sweep.yaml",
        "seeds: 2",
        &format!("seeds: 9\n{declarations}"),
    );
    assert_says(
        &project.ok(&["table", "sweep.yaml", "new"]).stdout,
        "0.2  0.505 ± 0.007",
    );
    assert_says(
        &project.ok(&["figure", "sweep.yaml", "bars"]).stdout,
        "<title>lr 0.2: 0.505 ± 0.0071</title>",
    );

    let curves = project.ok(&["figure", "sweep.yaml", "loss"]).stdout;
    assert_eq!(curves.matches("<title>lr = 0.1").count(), 200);
    assert!(
        curves.contains("step 1000: 1000 ± 0.071<") && !curves.contains("seeds)"),
        "the seeds were sampled apart"
    );
    project.ok(&["figure", "sweep.yaml", "loss", "-o", "loss.png"]);
    assert!(
        std::fs::read(project.path("loss.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
    assert_says(
        &project.refused(&["figure", "sweep", "loss"]),
        "unknown figure `loss`",
    );
    assert_eq!(
        project.sql("SELECT count(*), sum(attempts) FROM jobs"),
        ["4 4"]
    );
}

#[test]
fn a_cell_leads_to_its_jobs_and_each_job_to_its_code_and_host() {
    let project = trained();
    let cell = &project.json(&["table", "sweep"])[0];
    let job = &project.json(&["show", cell["jobs"][1].as_str().unwrap()])[0];
    assert_eq!(
        job["spec"]["params"],
        json!({"method": "=a", "lr": 0.1, "seed": 1})
    );
    assert!(
        job["snapshot"]["files"]["job.sh"]["digest"].is_string()
            && job["attempts"][0]["host"].is_string()
    );
    assert_says(
        &project.ok(&["show", job["job"].as_str().unwrap()]).stdout,
        ", cpu, from 20",
    );
}

#[test]
fn exports_hold_every_row_and_the_database_copy_stands_alone() {
    let project = trained();
    let csv = project.ok(&["export", "sweep"]).stdout;
    assert_eq!(
        csv.lines().next(),
        Some("sweep,stage,job,seed,split,method,lr,metric,part,value,diverged")
    );
    assert_says(&csv, ",1,,'=a,0.2,accuracy,test,0.51,0\n");
    project.ok(&["export", "sweep", "--rows", "curves", "-o", "curves.jsonl"]);
    let lines = std::fs::read_to_string(project.path("curves.jsonl")).unwrap();
    let last: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!(
        (lines.lines().count(), &last["params"]),
        (4000, &json!({"method": "=a", "lr": 0.2}))
    );

    let _server = project.serve("30s");
    std::fs::create_dir(project.path("copy")).unwrap();
    project.ok(&["export", "--database", "copy/sweepr.db"]);
    assert_eq!(
        project.ok(&["export", "sweep", "--home", "copy"]).stdout,
        csv
    );
}

#[test]
fn the_manuals_ten_queries_each_find_something() {
    let script = r#"[ "$3" = --seed=2 ] && exit 1; echo '{"step": 1, "loss": 1}' >> $SWEEPR_METRICS
echo "{\"score\": \"sum_nll\", \"auroc\": 0.${#2}}" >> $SWEEPR_METRICS"#;
    let project = Project::script(
        script,
        "seeds: 3\ngrid: {split: [jump], arch: [gru], method: [single, mc_dropout]}",
    );
    project.refused(&["run", "sweep.yaml"]);
    let queries = sweepr_dashboard::example_queries();
    assert_eq!(queries.len(), 10);
    for (title, query) in queries {
        assert!(!project.sql(query).is_empty(), "{title}");
    }
}
