//! Sweeps on a real Kubernetes, which `kubernetes.sh` starts. The jobs' image has neither sweepr nor a C library.

use crate::cluster::{COUNTER, NUMBERS, local_numbers};
use crate::project::{Project, assert_says, wait_until};
use crate::site::{ADDRESS, Site, TLS};

const LEFT: &str = "kubectl get pods,secrets --all-namespaces --output=name";
/// The finalizer keeps the pod listed, with the reason, however fast it stops.
const EVICT: &str = r#"kubectl patch pod $pod --patch='{"metadata": {"finalizers": ["example.com/test"]}}'
printf '{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "%s"}}' $pod |
    kubectl create --raw /api/v1/namespaces/default/pods/$pod/eviction --filename=-"#;
const LET_GO: &str = r#"kubectl patch pod $pod --patch='{"metadata": {"finalizers": null}}'"#;

/// The key `kubernetes` of a pool whose jobs see `$NOTES`. `keys` go before the template.
pub fn pods(project: &Project, keys: &str) -> String {
    let notes = project.note("").display().to_string();
    format!(
        "kubernetes: {{{keys}, template: {{spec: {{
            volumes: [{{name: notes, hostPath: {{path: {notes}}}}}],
            containers: [{{env: [{{name: NOTES, value: /notes}}], volumeMounts: [{{name: notes, mountPath: /notes}}],
                resources: {{requests: {{cpu: 10m}}}}}}]}}}}}}"
    )
}

pub fn write_pools(project: &Project, pools: &str) {
    project.write("cluster.yml", format!("poll: 1s\npools: {{{pools}}}"));
}

/// The name of the pod that started last.
fn newest_pod(site: &Site) -> String {
    site.shell("kubectl get pods --sort-by=.metadata.creationTimestamp --output=jsonpath='{.items[-1].metadata.name}'")
}

fn wait_for_allocation(project: &Project, pod: &str, state: &str, note: &str) {
    wait_until(&format!("{pod} to be {state} with {note:?}"), || {
        project.json(&["allocations"]).iter().any(|row| {
            row["id"] == pod && row["state"] == state && row["note"].to_string().contains(note)
        })
    });
}

#[test]
fn a_job_outlives_eviction_deletion_and_its_coordinator_and_nothing_is_left() {
    let project = Project::script(COUNTER, "seeds: [3]");
    write_pools(
        &project,
        &format!("main: {{{}}}", pods(&project, "image: localhost/bare:1")),
    );
    let Some(site) = Site::kubernetes(project) else {
        return;
    };
    let first_run = site.run(TLS);
    site.project.wait_for_notes("waiting", 1);
    let token = site.project.read(".sweepr/token");
    assert!(
        !site
            .shell("kubectl get pods --output=yaml")
            .contains(token.trim())
    );
    assert_says(&site.project.ok(&["allocations"]).stdout, "main");

    // The user turns to another cluster meanwhile.
    let evicted = newest_pod(&site);
    let about_evicted = format!("export KUBECONFIG=$NOTES/kubeconfig pod={evicted}");
    site.shell("cp $KUBECONFIG $NOTES/kubeconfig; kubectl config set-context other --cluster=none; kubectl config use-context other");
    site.shell(&format!("{about_evicted}; {EVICT}"));
    wait_for_allocation(
        &site.project,
        &evicted,
        "completing",
        "EvictionByEvictionAPI",
    );
    site.shell(&format!("{about_evicted}; {LET_GO}"));
    site.wait_for_resumed_jobs(1);
    site.shell("kubectl config use-context test");
    wait_for_allocation(&site.project, &evicted, "ended", "EvictionByEvictionAPI");

    let deleted = newest_pod(&site);
    site.shell(&format!("kubectl delete pod {deleted}"));
    site.wait_for_resumed_jobs(2);
    wait_for_allocation(&site.project, &deleted, "ended", "or deleted");

    let pod = newest_pod(&site);
    site.shell("kill -KILL $(cat $NOTES/run)");
    first_run.finish();
    let second_run = site.run(TLS);
    wait_until("the pod to be found", || {
        site.project.attempt(&["allocations"]).stdout.contains(&pod)
    });
    site.project.signal_jobs("go");
    second_run.finish().succeeded();

    assert_eq!(site.shell(LEFT), "");
    let endings = site
        .project
        .sql("SELECT ending FROM attempt ORDER BY number");
    assert_eq!(endings, ["preempted", "preempted", "succeeded"]);
    assert_eq!(site.project.sql(NUMBERS), local_numbers("seeds: [3]"));
}

#[test]
fn what_keeps_a_pod_from_working_is_told_in_kubernetes_own_words() {
    // Memory that is no process's own, so that the kernel kills the largest, which is the worker.
    let greedy = "cat /dev/zero > /dev/shm/all";
    let Some(site) = Site::kubernetes(Project::script(greedy, "")) else {
        return;
    };
    let project = &site.project;
    site.shell(
        "kubectl create namespace full; kubectl --namespace=full create quota none --hard=pods=0",
    );

    let pools = format!(
        "good: {{{}}}, gpu: {{gpus: 1, {}}}, absent: {{{}}}, full: {{{}}}, bash: {{setup: [ls], {}}}",
        pods(project, "image: localhost/bare:1"),
        pods(project, "image: localhost/bare:1"),
        pods(project, "image: localhost/absent:1"),
        pods(project, "image: localhost/bare:1, namespace: full"),
        pods(project, "image: localhost/bare:1"),
    );
    write_pools(project, &pools);
    let doctor = site
        .spawn(&format!(
            "$SWEEPR doctor --cluster cluster.yml --advertise {ADDRESS} --wait 30s"
        ))
        .finish();
    let said = doctor
        .stdout
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    for part in [
        "good: worker ok starts on sweepr-",
        "good: coordinator ok answers at http://192.0.2.10:",
        "Unschedulable: 0/1 nodes are available: 1 Insufficient nvidia.com/gpu",
        "localhost/absent:1",
        "exceeded quota: none",
        r#""bash": executable file not found"#,
    ] {
        assert_says(&said, part);
    }
    assert_eq!(site.shell(LEFT), "");

    for (keys, image, reason) in [
        (
            "gpus: 1",
            "localhost/bare:1",
            "an allocation waits: Unschedulable",
        ),
        (
            "cpus: 1",
            "localhost/absent:1",
            "an allocation waits: ErrImagePull",
        ),
        (
            "memory: 200M",
            "localhost/bare:1",
            "OOMKilled, with exit code 137",
        ),
    ] {
        write_pools(
            project,
            &format!(
                "main: {{{keys}, {}}}",
                pods(project, &format!("image: {image}"))
            ),
        );
        let run = site.run("");
        // Kubernetes goes back and forth between these two.
        wait_until(reason, || {
            run.stderr()
                .replace("ImagePullBackOff", "ErrImagePull")
                .contains(reason)
        });
        site.shell("kill -INT $(cat $NOTES/run)");
        run.finish();
        assert_eq!(site.shell(LEFT), "");
    }
    // Now it kills the job, and with the second version of control groups the whole container.
    project.write("job.sh", "tail /dev/zero");
    assert_says(&site.run("").finish().stderr, "OOMKilled");

    write_pools(
        project,
        &format!(
            "main: {{{}}}",
            pods(project, "image: localhost/bare:1, namespace: full")
        ),
    );
    let outcome = site.run("").finish();
    assert_eq!(outcome.code, Some(1));
    assert_says(
        outcome
            .stderr
            .lines()
            .find(|line| line.contains("cannot start"))
            .unwrap(),
        "exceeded quota",
    );
}

/// What the test's cluster lacks: a registry, volumes on demand, names for Services, and routes to them.
const LOCAL_CHANGES: &str = r#"namespace: sweepr
resources: [shipped]
images: [{name: registry.example/sweepr, newName: localhost/sweepr, newTag: "1"}]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/hostNetwork, value: true}
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: KUBERNETES_SERVICE_HOST, value: 192.0.2.10}}
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: KUBERNETES_SERVICE_PORT, value: "6443"}}"#;
const SET_UP: &str = r#"bash $REPOSITORY/tests/e2e/images.sh localhost/sweepr:1 $SWEEPR $(which kubectl bash ldd) |
    ctr --namespace=k8s.io images import -
mkdir -m 777 /run/volume
echo '{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "volume"},
    "spec": {"capacity": {"storage": "100Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/run/volume"}}}' |
    kubectl create --filename=-
kubectl create namespace sweepr
kubectl label namespace sweepr pod-security.kubernetes.io/warn=restricted
cp -rn $REPOSITORY/deploy/kubernetes/. $NOTES/deploy/shipped
kubectl apply --kustomize $NOTES/deploy/shipped --dry-run=server --warnings-as-errors
kubectl apply --kustomize $NOTES/deploy
kubectl --namespace=sweepr rollout status deployment/sweepr
kubectl label namespace sweepr pod-security.kubernetes.io/enforce=restricted"#;

#[test]
fn the_shipped_manifests_run_a_coordinator_that_starts_its_own_workers() {
    let project = Project::script(
        r#"echo "{\"value\": ${1#*=}}" >> $SWEEPR_METRICS"#,
        "seeds: [4, 5]",
    );
    let pools = format!(
        "poll: 1s\npools: {{main: {{idle: 1s, kubernetes: {{image: localhost/bare:1, template: {{spec: {{
            securityContext: {{runAsNonRoot: true, runAsUser: 2000, seccompProfile: {{type: RuntimeDefault}}}},
            containers: [{{securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}}}],
            hostAliases: [{{ip: {ADDRESS}, hostnames: [sweepr]}}]}}}}}}}}}}"
    );
    std::fs::create_dir_all(project.note("deploy/shipped")).unwrap();
    std::fs::write(project.note("deploy/shipped/cluster.yaml"), pools).unwrap();
    std::fs::write(project.note("deploy/kustomization.yaml"), LOCAL_CHANGES).unwrap();
    let Some(site) = Site::kubernetes(project) else {
        return;
    };
    site.shell(SET_UP);

    let token =
        site.shell("kubectl --namespace=sweepr exec deployment/sweepr -- cat /data/home/token");
    let sweepr = |arguments: &str| {
        site.shell(&format!(
            "SWEEPR_TOKEN={} $SWEEPR --url {ADDRESS}:7979 {arguments}",
            token.trim()
        ))
    };
    site.project.write("splits/a.txt", "1");
    site.project.write("unrelated.txt", "1");
    let script = site.project.read("job.sh") + "\ncat splits/* || true";
    site.project.write("job.sh", script);
    let said = sweepr("submit sweep.yaml --wait 2>&1");
    assert_says(&said, "its worker did not have splits, which it names");
    wait_until("the worker to leave", || {
        site.shell(LEFT).lines().count() == 1
    });
    assert_eq!(
        site.shell("ls /run/volume/home/kubernetes/*.log | wc -l")
            .trim(),
        "1"
    );

    site.shell("kubectl label namespace sweepr pod-security.kubernetes.io/enforce-; kubectl --namespace=sweepr rollout restart deployment/sweepr; kubectl --namespace=sweepr rollout status deployment/sweepr");
    let values =
        sweepr("sql 'SELECT CAST(value AS INTEGER) AS value FROM results ORDER BY 1' --format csv");
    assert_eq!(values.lines().collect::<Vec<_>>(), ["value", "4", "5"]);
}
