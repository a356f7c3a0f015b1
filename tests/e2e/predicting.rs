//! The scores beyond the paper's, and `sweepr predict`.

use serde_json::{Value, json};

use crate::project::{Project, assert_says};
use crate::support::reference;

const OOD: &str = "params: {train: train.tsv, test: test.tsv}
stages:
  train:
    task: ood-train
    params: {dim: 16, layers: 1, heads: 2, epochs: 20, batch: 16, lr: 0.01, keep: last}
    grid: {arch: [transformer, gru]}
  detect:
    task: ood-detect
    cases:
      - {method: single, needs: {train: {arch: gru}}}
      - {method: hetero_ensemble, needs: {train: {arch: '*'}}}
      - {method: hetero_mc_dropout, needs: {train: {arch: '*'}}}";
const ICL: &str = "params: {train: train.tsv, test: test.tsv}
stages:
  train: {task: icl-train, params: {dim: 16, layers: 1, heads: 2, M: 3, steps: 40, warmup_steps: 0, lr: 0.01}}
  test: {task: icl-eval, each: train}";

/// Three or four letters, to be written in capitals. In training, `a` never comes first.
fn project(sweep: &str) -> Project {
    let project = Project::new(&[("sweep.yaml", sweep)]);
    let (mut train, mut test) = (String::new(), String::new());
    for number in 0..320_usize {
        let letters = (0..if number < 64 { 3 } else { 4 })
            .map(|place| ["a", "b", "c", "d"][(number >> (2 * place)) % 4]);
        let input = letters.collect::<Vec<_>>().join(" ");
        let file = if input.starts_with('a') {
            &mut test
        } else {
            &mut train
        };
        *file += &format!("{input}\t{}\n", input.to_uppercase());
    }
    project.write("train.tsv", train);
    // No model gets the first right, and no model is trained on `e`.
    project.write("test.tsv", test + "a d\tB B B B\na e\tA B\n");
    project.ok(&["run", "sweep.yaml"]);
    project
}

fn job_where(project: &Project, condition: &str) -> String {
    project
        .sql(&format!("SELECT job FROM jobs WHERE {condition}"))
        .remove(0)
}

fn stored(project: &Project, job: &str) -> Vec<Value> {
    project.ok(&["artifacts", job, "--out", &format!("../{job}")]);
    let lines = project.read(&format!("../{job}/predictions.jsonl"));
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn predict(project: &Project, job: &str, rows: &[Value], options: &[&str]) -> Vec<Value> {
    let lines: Vec<&str> = rows
        .iter()
        .map(|row| row["input"].as_str().unwrap())
        .collect();
    project.write(
        "../inputs.txt",
        format!("\u{feff}{}\r\n\r\n", lines.join(" \r\n\r\n")),
    );
    project.json(&[&["predict", job, "--input", "../inputs.txt"], options].concat())
}

fn assert_flags_a_word_of_the_test_set(project: &Project, job: &str) {
    let answer = predict(project, job, &[json!({"input": "b e"})], &[]).remove(0);
    assert_eq!(answer["unknown_words"], json!(["e"]));
    assert_eq!(answer["is_ood"], true);
    assert!(answer["threshold"].is_number(), "{answer}");
}

#[test]
fn the_further_scores_and_their_finding_of_wrong_answers_agree_with_scikit_learn() {
    let project = project(OOD);
    for (method, scores) in [
        ("single", 6),
        ("hetero_ensemble", 7),
        ("hetero_mc_dropout", 7),
    ] {
        let job = job_where(&project, &format!("method = '{method}'"));
        let rows = stored(&project, &job);
        let names: Vec<&String> = rows[0]["scores"].as_object().unwrap().keys().collect();
        assert_eq!(names.len(), scores, "{names:?}");
        // Each call of Python takes seconds.
        for name in names
            .into_iter()
            .filter(|name| ["combined", "mutual_information"].contains(&name.as_str()))
        {
            let split_by = |key: &str, negative: Value| {
                let (negatives, positives): (Vec<&Value>, Vec<&Value>) =
                    rows.iter().partition(|row| row[key] == negative);
                let values = |rows: Vec<&Value>| {
                    rows.iter()
                        .map(|row| row["scores"][name].clone())
                        .collect::<Vec<_>>()
                };
                json!({"negatives": values(negatives), "positives": values(positives)})
            };
            let expected = reference(
                "detection.py",
                &json!([
                    split_by("part", json!("id")),
                    split_by("correct", json!(true))
                ]),
            );
            for (index, metric) in ["auroc", "error_auroc"].into_iter().enumerate() {
                let query = format!(
                    "SELECT value FROM results WHERE job = '{job}' AND metric = '{metric}' AND labels ->> 'score' = '{name}'"
                );
                let found: f64 = project.sql(&query)[0].parse().unwrap();
                assert!(
                    (found - expected[index][0].as_f64().unwrap()).abs() < 1e-12,
                    "{metric} of {name}"
                );
            }
        }
        for row in &rows {
            let score = |name: &str| row["scores"][name].as_f64().unwrap();
            assert!(row["part"] == "id" || score("novel_ngrams") >= 1.0, "{row}");
            assert_eq!(score("combined"), score("novel_ngrams") + score("sum_nll"));
        }
        let wrong =
            rows.iter().filter(|row| row["correct"] == false).count() as f64 / rows.len() as f64;
        let query = format!(
            "SELECT max(abs(value - {wrong})) < 1e-9 FROM results WHERE job = '{job}' AND labels ->> 'coverage' = '100'"
        );
        assert_eq!(project.sql(&query), ["1"]);
    }
}

#[test]
fn a_detector_repeats_its_jobs_scores_computes_the_same_for_new_inputs_and_flags_unknown_words() {
    let project = project(OOD);
    let [with_dropout, ensemble] = ["hetero_mc_dropout", "hetero_ensemble"]
        .map(|method| job_where(&project, &format!("method = '{method}'")));
    let rows = stored(&project, &with_dropout);
    let answers = predict(
        &project,
        &with_dropout,
        &rows,
        &["--score", "novel_ngrams", "--false-alarms", "0.9"],
    );
    assert_eq!(answers.len(), rows.len());
    for (row, answer) in rows.iter().zip(&answers) {
        for key in ["input", "predicted", "scores"] {
            assert_eq!(row[key], answer[key]);
        }
        assert_eq!(
            answer["is_ood"],
            row["scores"]["novel_ngrams"] != 0.0,
            "{answer}"
        );
    }

    // The same models, in a job that has tested hardly any of those inputs.
    let rows = stored(&project, &ensemble);
    project.ok(&["run", "sweep.yaml", "--set", "test_examples=1"]);
    let other = job_where(&project, "method = 'hetero_ensemble'");
    assert_ne!(other, ensemble);
    for (row, answer) in rows.iter().zip(predict(&project, &other, &rows, &[])) {
        assert_eq!(row["predicted"], answer["predicted"]);
        for (name, value) in row["scores"].as_object().unwrap() {
            assert!(
                (value.as_f64().unwrap() - answer["scores"][name].as_f64().unwrap()).abs() < 1e-4,
                "{row} against {answer}"
            );
        }
    }

    let code = format!(
        "import math, sweepr
plain, odd, lost = sweepr.predict('{with_dropout}', ['b c', 'b zebra c', 'zebra'])
assert sweepr.predict('{with_dropout}', 'b c')[0]['predicted'] == plain['predicted'] == odd['predicted']
print(odd['is_ood'], odd['unknown_words'], lost['is_ood'], repr(lost['predicted']), math.isnan(lost['scores']['sum_nll']))"
    );
    assert_eq!(project.python(&code), "True ['zebra'] True '' True\n");

    assert_flags_a_word_of_the_test_set(&project, &with_dropout);

    let training = job_where(&project, "stage = 'train'");
    project.write("long.txt", format!("a\n{}", "a ".repeat(1001)));
    for (job, options, complaint) in [
        (
            &training,
            "--input ../inputs.txt",
            "only an ood-detect or icl-eval job",
        ),
        (
            &other,
            "--input ../inputs.txt --score sum_nl",
            "did you mean `sum_nll`",
        ),
        (
            &other,
            "--input ../inputs.txt --support train.tsv",
            "icl-eval",
        ),
        (
            &other,
            "--input ../inputs.txt --false-alarms 5",
            "between 0 and 1",
        ),
        (&other, "--input long.txt", "line 2 has 1"),
    ] {
        let arguments: Vec<&str> = ["predict", job]
            .into_iter()
            .chain(options.split(' '))
            .collect();
        assert_says(&project.refused(&arguments), complaint);
    }
}

#[test]
fn a_meta_icl_model_repeats_its_jobs_answers_and_reads_the_users_support() {
    let project = project(ICL);
    let job = job_where(&project, "stage = 'test'");
    let rows = stored(&project, &job);
    let answers = predict(&project, &job, &rows, &[]);
    for (row, answer) in rows.iter().zip(&answers) {
        assert_eq!(row["predicted"], answer["predicted"]);
        assert!(answer["is_ood"].is_boolean());
    }
    let scores_after = |support: &str| {
        project.write("../support.csv", support);
        predict(&project, &job, &rows[..1], &["--support", "../support.csv"])[0]["scores"].clone()
    };
    assert_ne!(
        scores_after("input,output\nb c,B C\n"),
        scores_after("input,output\nb c,D A\n")
    );
    assert_flags_a_word_of_the_test_set(&project, &job);

    let code = format!(
        "import warnings, sweepr
def ask(support):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        scores = sweepr.predict('{job}', 'b c', support=support)[0]['scores']
    return scores, any('trained with at most 2' in str(one.message) for one in caught)
pair = ('b c', 'D A')
print(ask([pair]) == ask('../support.csv'), ask([pair] * 2)[1], ask([pair] * 3)[1])"
    );
    assert_eq!(project.python(&code), "True False True\n");

    project.write("../support.csv", "input,output\nb,ZEBRA\n");
    let refusal = project.refused(&[
        "predict",
        &job,
        "--input",
        "../inputs.txt",
        "--support",
        "../support.csv",
    ]);
    assert_says(
        &refusal,
        "in the support examples: the model does not know the word \"ZEBRA\"",
    );
}

#[test]
fn without_examples_known_to_be_in_distribution_nothing_is_guessed_or_ignored() {
    let project = project(&ICL.replace("test: test.tsv", "dev: test.tsv, test: test.tsv"));
    let job = job_where(&project, "stage = 'test'");
    let answers = predict(
        &project,
        &job,
        &[json!({"input": "b c"}), json!({"input": "zebra"})],
        &[],
    );
    assert_eq!(
        [&answers[0]["is_ood"], &answers[1]["is_ood"]],
        [&Value::Null, &json!(true)]
    );
    let refusal = project.refused(&[
        "predict",
        &job,
        "--input",
        "../inputs.txt",
        "--score",
        "sum_nl",
    ]);
    assert_says(&refusal, "did you mean `sum_nll`");
}
