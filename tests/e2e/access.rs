//! Tokens.

use std::os::unix::fs::PermissionsExt;

use reqwest::StatusCode;
use sweepr_coordinator::{Access, routes};

use crate::project::{Process, Project, TOKEN, assert_says, wait_until};

#[tokio::test]
async fn every_route_but_health_refuses_a_token_that_is_not_enough() {
    let project = Project::new(&[]);
    let server = project.serve("30s");
    let read_only = sweepr_coordinator::read_only_token(TOKEN);
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for route in routes() {
        let status = async |token: Option<&str>| {
            let request =
                http.request(route.method.clone(), format!("{}{}", server.url, route.path.replace(['{', '}'], "")));
            token.into_iter().fold(request, |request, token| request.bearer_auth(token)).send().await.unwrap().status()
        };
        let name = format!("{} {}", route.method, route.path);
        if route.access == Access::Open {
            assert_eq!(name, "GET /api/v1/health");
            continue;
        }
        for token in [None, Some(""), Some("wrong"), Some(&TOKEN[1..])] {
            assert_eq!(status(token).await, StatusCode::UNAUTHORIZED, "{name}");
        }
        let only_reads =
            route.method == "GET" && !name.ends_with("/work") || name.contains("/plans") || name.ends_with("/sql");
        assert_eq!(status(Some(&read_only)).await == StatusCode::FORBIDDEN, !only_reads, "{name}");
        assert!(![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status(Some(TOKEN)).await), "{name}");
    }
}

#[test]
fn a_token_is_made_on_first_start_and_kept_private() {
    let project = Project::new(&[]);
    let server = project.start(&["serve", "--listen", "127.0.0.1:0"]);
    wait_until("the coordinator to start", || server.stderr().contains("start workers"));
    for name in [".sweepr/token", ".sweepr/address.json"] {
        assert_eq!(project.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let token = std::fs::read_to_string(project.path(".sweepr/token")).unwrap();
    assert!(token.trim().len() >= 32 && !server.stderr().contains(token.trim()));
}

#[test]
fn a_worker_with_the_wrong_token_says_so_and_ends() {
    let project = Project::new(&[]);
    let server = project.serve("30s");
    let mut command = project.worker_command(&server, "a", &[]);
    command.env("SWEEPR_TOKEN", "wrong");
    let outcome = Process::start(command).finish();
    assert_eq!(outcome.code, Some(1));
    assert_says(&outcome.stderr, "the token is missing or wrong");
}
