package render

import (
	"fmt"
	"strings"
	"testing"
)

const durableSpec = `image: "x:1", storage: {volume: {}, durable: true}`

func TestNoPatchDefeatsTheLauncher(t *testing.T) {
	for pod, want := range map[string]string{
		"containers: [{name: sketchlog, command: [uvicorn]}]":                                             "command and args cannot be set",
		"containers: [{name: sketchlog, args: [--workers, '2']}]":                                         "command and args cannot be set",
		"containers: [{name: sketchlog, readinessProbe: {tcpSocket: {port: http}}}]":                      "must ask for /ready",
		"containers: [{name: sketchlog, volumeMounts: [{name: tmp, mountPath: /scripts/store.py}]}]":      "sketchlog-scripts",
		"volumes: [{name: sketchlog-scripts, configMap: {name: mine}}]":                                   "sketchlog-scripts",
		"volumes: [{name: data, emptyDir: {}}]":                                                           "the volume named data",
		"containers: [{name: sketchlog, readinessProbe: {periodSeconds: 9}, env: [{name: A, value: a}]}]": "<nil>",
	} {
		for _, patch := range []string{"podTemplate: {spec: {%s}}", "patches: [{kind: StatefulSet, patch: {spec: {template: {spec: {%s}}}}}]"} {
			if _, err := renderSpec("{" + durableSpec + ", " + fmt.Sprintf(patch, pod) + "}"); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: want %q, have %v", fmt.Sprintf(patch, pod), want, err)
			}
		}
	}
}

func TestADurablePodNeedsNoTimeToSave(t *testing.T) {
	result, err := renderSpec("{" + durableSpec + ", keepData: true, maxStreams: 100000, resources: {limits: {cpu: 100m}}}")
	if servers := result.Servers; err != nil || !servers.Durable || servers.SaveSeconds != 0 || servers.GraceSeconds != 30 {
		t.Errorf("%+v %v", servers, err)
	}
}

func TestAnotherLauncherRestartsNoPod(t *testing.T) {
	template := func() string {
		result, err := renderSpec("{" + durableSpec + "}")
		if err != nil || field(t, result, "ConfigMap/a-scripts", `.data.launch\.py`) != launcherFiles()["launch.py"] {
			t.Fatal("the launcher is not rendered", err)
		}
		return field(t, result, "StatefulSet/a-sketchlog", ".spec.template")
	}
	before, source := template(), launcherFiles()["launch.py"]
	defer func() { launcherFiles()["launch.py"] = source }()
	if launcherFiles()["launch.py"] += "# mended\n"; template() != before {
		t.Error("the pod template has changed")
	}
}

func TestTheContainersOfBackupUnderAPatch(t *testing.T) {
	const spec = "{" + durableSpec + `, backup: {url: "s3://b/p/"}, podTemplate: {spec: {%s}}}`
	result, err := renderSpec(fmt.Sprintf(spec, `containers: [{name: sketchlog, image: "y:2", securityContext: {runAsUser: 7}, resources: {limits: {memory: 4Gi}}}],
		initContainers: [{name: mine, image: m}, {name: backup, env: [{name: HTTPS_PROXY, value: p}]}]`))
	if err != nil || result.Servers.Backup != "s3://b/p/default/a" {
		t.Fatal(result.Servers, err)
	}
	for path, want := range map[string]string{
		"name": "litestream restore backup mine", "image": defaultBackupImage + " y:2 y:2 m", "securityContext.runAsUser": "10001 7 7", "resources.limits.memory": "512Mi 512Mi 512Mi",
	} {
		if have := field(t, result, "StatefulSet/a-sketchlog", ".spec.template.spec.initContainers[*]."+path); have != want {
			t.Errorf("%s: %s, want %s", path, have, want)
		}
	}
	for _, container := range []string{"name: restore, command: [x]", "name: restore, $patch: delete", "name: backup, restartPolicy: null",
		"name: backup, env: [{name: SKETCHLOG_BACKUP_URL, value: x}]", "name: backup, volumeMounts: [{name: tmp, mountPath: /data}]"} {
		if _, err := renderSpec(fmt.Sprintf(spec, "initContainers: [{"+container+"}]")); err == nil {
			t.Errorf("%s is accepted", container)
		}
	}
}
