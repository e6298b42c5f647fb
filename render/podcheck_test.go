package render

import (
	"fmt"
	"testing"
)

// expectRefused tries a change to a pod's spec by both roads: podTemplate, and a patch on the Deployment.
func expectRefused(t *testing.T, deployment, pod, want string) {
	t.Helper()
	expectError(t, fmt.Sprintf("{%s, podTemplate: {spec: {%s}}}", everything, pod), want)
	expectError(t, fmt.Sprintf("{%s, patches: [{kind: Deployment, name: %s, patch: {spec: {template: {spec: {%s}}}}}]}", everything, deployment, pod), want)
}

func TestNeitherPodCanLoseTheLauncherOrTheToken(t *testing.T) {
	for deployment, name := range map[string]string{"a-sketchlog": ServerContainer, "a-store": StoreContainer} {
		for container, want := range map[string]string{
			"$patch: delete":                         "cannot be removed",
			"command: [uvicorn]":                     "command and args",
			"args: [--workers, '2']":                 "command and args",
			"readinessProbe: {tcpSocket: {port: 1}}": "must ask for /ready",
			"readinessProbe: null":                   "must ask for /ready",
			"ports: null":                            "the port named",
			"volumeMounts: [{name: tmp, mountPath: /scripts/launcher.pyz}]": "sketchlog-scripts must stay",
			"volumeMounts: [{name: tmp, mountPath: /sketchlog-token}]":      "sketchlog-token must stay",
			"env: [{name: SKETCHLOG_AUTH_TOKEN, value: x}]":                 "use spec.auth",
			"env: [{name: SKETCHLOG_NAMESPACE_TOKENS, value: x}]":           "use spec.auth",
			"env: [{name: SKETCHLOG_TOKEN_FILE, $patch: delete}]":           "use spec.auth",
			"env: [{name: SKETCHLOG_DB_URI, value: x}]":                     "use spec.storage",
			"env: [{name: SKETCHLOG_CLUSTER, value: x}]":                    "the launcher relies on it",
		} {
			expectRefused(t, deployment, fmt.Sprintf("containers: [{name: %s, %s}]", name, container), want)
		}
		expectRefused(t, deployment, "volumes: [{name: sketchlog-scripts, configMap: {name: mine}}]", "the volume named sketchlog-scripts")
		expectRefused(t, deployment, "volumes: [{name: sketchlog-token, secret: {optional: true}}]", "the volume named sketchlog-token")
	}
}

func TestTheServersCannotLoseTheStore(t *testing.T) {
	for pod, want := range map[string]string{
		"containers: [{name: sketchlog, env: [{name: SKETCHLOG_STORE_ADDRESS, value: x}]}]": "SKETCHLOG_STORE_ADDRESS cannot be set",
		"dnsPolicy: Default": "spec.dnsPolicy",
		"hostNetwork: true":  "ClusterFirstWithHostNet",
		"containers: [{name: side, image: i, volumeMounts: [{name: data, mountPath: /d}]}]": "only the store's has the claim",
		"initContainers: [{name: check-token, env: [{name: A}]}]":                           "[check-token].image: is required",
	} {
		expectRefused(t, "a-sketchlog", pod, want)
	}
}

func TestTheStoreCannotLoseItsClaimOrItsCopy(t *testing.T) {
	for pod, want := range map[string]string{
		"volumes: [{name: data, emptyDir: {}}]":                                           "the volume named data",
		"volumes: [{name: data, persistentVolumeClaim: {claimName: other}}]":              "the volume named data",
		"containers: [{name: store, env: [{name: SKETCHLOG_DATA_FOLDER, value: /tmp}]}]":  "SKETCHLOG_DATA_FOLDER cannot be set",
		"containers: [{name: store, volumeMounts: [{name: tmp, mountPath: /data/}]}]":     "data must stay at /data",
		"containers: [{name: store, volumeMounts: [{mountPath: /data, subPath: x}]}]":     "data must stay at /data",
		"containers: [{name: store, volumeMounts: [{mountPath: /data, readOnly: true}]}]": "data must stay at /data",
		"containers: [{name: store, ports: [{containerPort: 7655, hostPort: 7655}]}]":     "cannot have a hostPort",
		"containers: [{name: store, env: [{name: SKETCHLOG_EXPECTS_DATA, value: x}]}]":    "spec.keepData",
		"initContainers: [{name: restore, command: [x]}]":                                 "command and args",
		"initContainers: [{name: restore, $patch: delete}]":                               "restore cannot be removed",
		"initContainers: [{name: backup, restartPolicy: null}]":                           "restartPolicy",
		"initContainers: [{name: backup, env: [{name: SKETCHLOG_BACKUP_URL, value: x}]}]": "SKETCHLOG_BACKUP_URL cannot be set",
		"initContainers: [{name: backup, volumeMounts: [{name: tmp, mountPath: /data}]}]": "data must stay at /data",
	} {
		expectRefused(t, "a-store", pod, want)
	}
}

func TestTheStoreCannotPassForAServer(t *testing.T) {
	const labelled = "{metadata: {labels: {sketchlog-cluster: a}}}"
	expectError(t, "{podTemplate: "+labelled+"}", "spec.podTemplate: metadata.labels.sketchlog-cluster: cannot be set")
	expectError(t, "{patches: [{kind: Deployment, name: a-store, patch: {spec: {template: "+labelled+"}}}]}", "labels.sketchlog-cluster: cannot be patched")
	expectField(t, "{commonLabels: {sketchlog-cluster: a}}", storeID, ".spec.template.metadata.labels.sketchlog-cluster", "")
}

func TestTheStoreCannotGetRoundTheNetworkPolicy(t *testing.T) {
	expectError(t, "{patches: [{kind: Deployment, name: a-store, patch: {spec: {template: {spec: {hostNetwork: true}}}}}]}", "spec.hostNetwork: cannot be set")
	expectRefused(t, "a-store", "containers: [{name: store, ports: [{containerPort: 7655, name: http}]}]", "can be named http")
	expectRefused(t, "a-store", "initContainers: [{name: backup, ports: [{containerPort: 7655, name: grpc}]}]", "can be named grpc")
}

func TestTheNetworkPolicyFollowsTheServersPorts(t *testing.T) {
	expectField(t, "{networkPolicy: {}, containerPort: 9000}", "NetworkPolicy/a-sketchlog", "..ports[*].port", "http grpc")
}
