//! Figures as files, and curves on the dashboard.

use std::time::Duration;

use crate::project::{Project, Server, TOKEN, assert_says};
use crate::support::{keep_for_viewing, or_skip, program};

const SCORES: &str = r#"echo "{\"score\": 0.$K$SEED}" >> $SWEEPR_METRICS"#;
const SWEEP: &str = "seeds: 2\nenv: {SEED: '${seed}', K: '${k}'}\ngrid: {k: [1, 2], m: [a, b]}
figures:
  column: {caption: Kept out, x: k, series: [m], metric: {name: score, title: Final score}}
  page: {x: k, panels: [m], metric: score, width: page}
  length: {kind: bars, x: k, series: [m], metric: score, width: 12.7cm}
  chinese: {x: k, series: [{by: m, labels: {a: 基线模型, b: fine-tuned 模型}}], metric: {name: score, title: 准确率}}
  doubtful: {x: k, series: [m], metric: {name: score, title: {latex: '$F_1$'}}}";

fn scored() -> Project {
    let project = Project::script(SCORES, SWEEP);
    project.ok(&["run", "sweep.yaml"]);
    project
}

/// Returns stderr.
fn draw(project: &Project, figure: &str, file: &str) -> String {
    let said = project.ok(&["figure", "sweep", figure, "-o", file]).stderr;
    keep_for_viewing(&project.path(file));
    said
}

fn bytes(project: &Project, file: &str) -> Vec<u8> {
    std::fs::read(project.path(file)).unwrap()
}

async fn get(server: &Server, path: &str) -> reqwest::Response {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = http.get(format!("{}{path}", server.url)).bearer_auth(TOKEN);
    request.send().await.unwrap().error_for_status().unwrap()
}

/// Once all of it has been computed.
async fn page(server: &Server, path: &str) -> String {
    for _ in 0..3_000 {
        let text = get(server, path).await.text().await.unwrap();
        if !text.contains("empty loading") {
            return text;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("{path} is still loading");
}

#[test]
fn a_pdf_has_the_papers_width_embedded_fonts_text_of_8_pt_and_always_the_same_bytes() {
    if program(&["pdffonts"]).is_none() {
        return;
    }
    let project = scored();
    for (figure, points) in [("column", 234), ("page", 486), ("length", 360)] {
        let said = draw(&project, figure, &format!("{figure}.pdf"));
        assert_eq!(said.trim(), "note for the caption: Mean ± SD over 2 seeds.");
        let info = project.shell(&format!("pdfinfo {figure}.pdf | tr -s ' '"));
        assert_says(&info, &format!("Page size: {points} x"));
        assert!(!info.contains("Date"), "{info}");
    }

    let fonts = project.shell("pdffonts column.pdf | tail -n +3 | tr -s ' '");
    assert_eq!(fonts.lines().count(), 1);
    assert_says(&fonts, "+DejaVuSans CID TrueType Identity-H yes yes yes");
    assert!(bytes(&project, "column.pdf").len() < 30_000);
    assert_eq!(
        project
            .shell("pdfimages -list column.pdf | tail -n +3")
            .trim(),
        ""
    );
    let text = project.shell("pdftotext column.pdf -");
    assert_says(&text, "Final score");
    assert!(
        !text.contains("Kept out") && !text.contains("seeds"),
        "{text}"
    );
    let sizes = project
        .shell("pdftohtml -xml -zoom 1 -stdout page.pdf | grep -o ' size=\"[0-9]*\"' | sort -u");
    assert_eq!(sizes.trim(), "size=\"8\"");

    project.ok(&["export", "sweep", "-o", "rows.csv"]);
    project.ok(&[
        "figure",
        "sweep.yaml",
        "column",
        "--from",
        "rows.csv",
        "--format",
        "pdf",
        "-o",
        "again",
    ]);
    assert!(bytes(&project, "again") == bytes(&project, "column.pdf"));
}

#[test]
fn a_file_is_never_named_as_one_kind_of_picture_and_holds_another() {
    let project = scored();
    for file in ["f.jpg", "f.EPS", "f.tiff"] {
        let refusal = project.refused(&["figure", "sweep", "page", "-o", file]);
        assert_says(&refusal, "name the file .pdf, .png or .svg");
        assert!(!project.path(file).exists());
    }
    let refusal = project.refused(&["figure", "sweep", "page", "--format", "svg", "-o", "f.pdf"]);
    assert_says(&refusal, "--format svg does not go with a file named .pdf");
    for (file, start) in [("f.PDF", "%PDF-"), ("f.html", "<svg"), ("f", "<svg")] {
        project.ok(&["figure", "sweep", "page", "-o", file]);
        assert!(bytes(&project, file).starts_with(start.as_bytes()));
    }
}

#[test]
fn chinese_labels_take_a_font_of_the_system_or_else_a_warning_names_one() {
    let project = scored();
    project.write(
        "no-fonts.conf",
        "<fontconfig><dir>no-such-folder</dir></fontconfig>",
    );
    for file in ["boxes.png", "boxes.pdf"] {
        let mut command = project.command(&["figure", "sweep", "chinese", "-o", file]);
        command.env("FONTCONFIG_FILE", project.path("no-fonts.conf"));
        let said = crate::project::Process::start(command)
            .finish()
            .succeeded()
            .stderr;
        assert_says(&said, "figure `chinese`: no font has 准 (U+51C6)");
        assert_says(&said, "fonts-noto-cjk");
    }

    if program(&["pdffonts"]).is_none() || program(&["fc-list"]).is_none() {
        return;
    }
    let has_font = !project.shell("fc-list :lang=zh").trim().is_empty();
    if or_skip(has_font.then_some(()), "no Chinese font is installed").is_none() {
        return;
    }
    assert_eq!(draw(&project, "chinese", "chinese.png"), "");
    assert!(bytes(&project, "chinese.png") != bytes(&project, "boxes.png"));
    assert!(!draw(&project, "chinese", "chinese.pdf").contains("warning"));
    let text = project.shell("pdftotext chinese.pdf -");
    for label in ["基线模型", "fine-tuned", "准确率"] {
        assert_says(&text, label);
    }
    assert_eq!(
        project
            .shell("pdffonts chinese.pdf | grep -c 'yes yes yes'")
            .trim(),
        "2"
    );
    assert!(bytes(&project, "chinese.pdf").len() < 50_000);
}

#[tokio::test]
async fn the_dashboard_offers_a_pdf_and_shows_a_figures_warnings() {
    let project = scored();
    let server = project.serve("30s");
    let figures = page(&server, "/sweeps/sweep/figures").await;
    assert_says(&figures, "href=\"figures/page?format=pdf\"");
    assert_says(&figures, "a figure does not typeset LaTeX");
    for start in ["", "/api/v1"] {
        let response = get(
            &server,
            &format!("{start}/sweeps/sweep/figures/page?format=pdf"),
        )
        .await;
        assert_eq!(response.headers()["content-type"], "application/pdf");
        assert!(response.bytes().await.unwrap().starts_with(b"%PDF-"));
    }
}

#[tokio::test]
async fn stored_curves_keep_their_spikes_gaps_and_all_seeds_on_every_page() {
    // Seed 0 logs each of 20,000 steps, and the other 59 only around its gap and at the ends.
    let script = r#"awk -v seed=$SEED 'BEGIN { for (step = 1; step <= 20000; step++) {
    if (seed > 0 && step > 1 && step < 20000 && (step < 4999 || step > 5001)) continue
    value = step == 5000 ? "NaN" : step == 12345 ? 6000 : seed
    printf "{\"step\": %d, \"loss\": %s}\n", step, value } }' >> $SWEEPR_METRICS"#;
    let keys = "seeds: 60\nenv: {SEED: '${seed}'}\nfigures: {loss: {x: step, metric: loss}}";
    let project = Project::script(script, keys);
    project.ok(&["run", "sweep.yaml"]);
    let declared = project.ok(&["figure", "sweep", "loss"]).stdout;
    project.ok(&["export", "sweep", "--rows", "curves", "-o", "curves.csv"]);
    let exported = project.ok(&["figure", "sweep.yaml", "loss", "--from", "curves.csv"]);
    assert!(exported.stdout == declared);
    let job = project.sql("SELECT job FROM jobs WHERE seed = 0").remove(0);

    for part in [
        "step 1: 29.5 ±",
        "step 12345: 129.5 ±",
        "step 20000: 29.5 ±",
        "over 60 seeds",
        "interpolated",
    ] {
        assert_says(&declared, part);
    }
    assert_eq!(declared.matches("fill-opacity=\"0.16\"").count(), 2);

    // The page's points are a step, a mean, an SD and a number of seeds.
    let server = project.serve("30s");
    let curves = page(&server, "/sweeps/sweep/curves").await;
    for part in [
        "[1.0,29.5,17.46424919657298,60.0]",
        "[5000.0,null,",
        "[12345.0,129.5,",
        "[20000.0,29.5,17.46424919657298,60.0]",
        "interpolated",
    ] {
        assert_says(&curves, part);
    }
    let own = page(&server, &format!("/jobs/{job}")).await;
    for part in [
        "step 12345: 6000<",
        "step 20000: 0<",
        "step 4999: 0<",
        "step 5001: 0<",
    ] {
        assert_says(&own, part);
    }
    assert_eq!(own.matches("stroke-width=\"1.8\"").count(), 2);
}

#[test]
fn a_label_that_changes_along_a_curve_leaves_it_one_curve_unless_steps_are_shared() {
    let draw = |labels: [&str; 2], steps: [u32; 2]| {
        let line = |index: usize| {
            let (step, label) = (steps[index], labels[index]);
            format!("echo '{{\"step\": {step}, \"loss\": {step}{label}}}' >> $SWEEPR_METRICS\n")
        };
        let project = Project::script(
            &(line(0) + &line(1)),
            "tables: {t: {columns: [phase]}}\nfigures: {loss: {x: step, metric: loss}}",
        );
        project.attempt(&["run", "sweep.yaml"]);
        let outcome = project.attempt(&["figure", "sweep", "loss", "-o", "loss.svg"]);
        let svg = std::fs::read_to_string(project.path("loss.svg"));
        (outcome.stderr, svg.unwrap_or_default())
    };
    let phases = [", \"phase\": \"warmup\"", ", \"phase\": \"main\""];
    let (said, svg) = draw(phases, [1, 2]);
    assert_says(&said, "differ in `phase` are drawn as one curve");
    assert!(!svg.is_empty() && svg == draw(["", ""], [1, 2]).1);
    assert_says(
        &draw(phases, [1, 1]).0,
        "would mix settings that differ in `phase`",
    );
}
