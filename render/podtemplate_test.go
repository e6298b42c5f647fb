package render

import (
	"fmt"
	"testing"
)

func TestPodTemplate(t *testing.T) {
	const ours = ".spec.containers[0]"
	const otherVariables = "SKETCHLOG_CLUSTER SKETCHLOG_STORE_ADDRESS SKETCHLOG_MEMORY_LIMIT_BYTES"
	for _, test := range []struct{ patch, path, want string }{
		{"{spec: {containers: [{name: b, image: b}, {name: a, image: a}]}}", ".spec.containers[*].name", "sketchlog b a"},
		{serverPatch("env: [{name: B, value: b}, {name: SKETCHLOG_PORT, value: p}, {name: A, value: a}]"), ours + ".env[*].value", "p default/a a-store:7655 b a"},
		{serverPatch("env: [{name: SKETCHLOG_PORT, $patch: delete}]"), ours + ".env[*].name", otherVariables},
		{serverPatch("env: [{name: SKETCHLOG_PORT, valueFrom: {fieldRef: {fieldPath: x}}}]"), ours + ".env[0].value", ""},
		{serverPatch("envFrom: [{configMapRef: {name: more}}]"), ours + ".envFrom[*].configMapRef.name", "a-config more"},
		{serverPatch("envFrom: [{configMapRef: {name: a-config}}]"), ours + ".envFrom[*].configMapRef.name", "a-config"},
		{serverPatch("envFrom: null"), ours + ".envFrom[*].configMapRef.name", "a-config"},
		{serverPatch("livenessProbe: {exec: {command: [x]}}"), ours + ".livenessProbe", `{"exec":{"command":["x"]},"failureThreshold":6,"periodSeconds":10,"timeoutSeconds":5}`},
		{serverPatch("livenessProbe: {httpGet: {path: /x}}"), ours + ".livenessProbe.httpGet", `{"path":"/x","port":"http"}`},
		{serverPatch("startupProbe: {$patch: delete}"), ours + ".startupProbe", ""},
		{serverPatch("startupProbe: {$patch: replace, grpc: {port: 1}}"), ours + ".startupProbe", `{"grpc":{"port":1}}`},
		{serverPatch("image: other:1"), ours + ".imagePullPolicy", "IfNotPresent"},
		{"{spec: {volumes: [{name: tmp, configMap: {name: x}}]}}", ".spec.volumes[0]", `{"configMap":{"name":"x"},"name":"tmp"}`},
		{"{spec: {containers: [{name: b, image: b, args: null}]}}", ".spec.containers[1]", `{"image":"b","imagePullPolicy":"Always","name":"b"}`},
		{"{metadata: {labels: {app.kubernetes.io/instance: x}}}", `.metadata.labels.app\.kubernetes\.io/instance`, "a"},
		{"{spec: {nodeSelector: {$patch: replace, disk: ssd}}}", ".spec.nodeSelector", `{"disk":"ssd"}`},
		{serverPatch(`env: [{name: IP, value: x}, {name: SKETCHLOG_PORT, value: "$(IP)"}]`), ours + ".env[*].name", otherVariables + " IP SKETCHLOG_PORT"},
		{"{spec: {securityContext: {runAsNonRoot: {$patch: delete}}}}", ".spec.securityContext", `{"seccompProfile":{"type":"RuntimeDefault"}}`},
		{"{spec: {containers: [{name: b, image: b, args: {$patch: delete}}]}}", ".spec.containers[1].args", ""},
		{serverPatch("ports: [{containerPort: 8000, protocol: UDP}, {containerPort: 1}, {containerPort: 1, protocol: UDP}]"), ours + ".ports[*]['containerPort','protocol']", "8000 7654 8000 1 1 TCP TCP UDP UDP"},
		{serverPatch(`env: [{name: A}, {name: B}, {name: SKETCHLOG_PORT, value: "$(B)"}, {name: C}, {name: D}]`), ours + ".env[*].name", otherVariables + " A B SKETCHLOG_PORT C D"},
		{"{metadata: null}", ".metadata.labels.sketchlog-cluster", "a"},
	} {
		expectField(t, "{podTemplate: "+test.patch+"}", serversID, ".spec.template"+test.path, test.want)
	}
}

func TestPodTemplatesThatAreRefused(t *testing.T) {
	for patch, want := range map[string]string{
		"{spec: null}":                                                          "sketchlog cannot be removed",
		serverPatch("$patch: delete"):                                           "sketchlog cannot be removed",
		serverPatch("$patch: replace"):                                          "stands alone",
		serverPatch("env: null"):                                                "SKETCHLOG_CLUSTER cannot be set or removed",
		serverPatch("env: [{$patch: replace}]"):                                 "SKETCHLOG_CLUSTER cannot be set or removed",
		serverPatch("volumeMounts: null"):                                       "sketchlog-scripts must stay at /scripts",
		serverPatch("ports: [{name: x, containerPort: 8000}]"):                  "the port named http",
		serverPatch("ports: [{containerPort: 1}, {containerPort: 1, name: x}]"): "1 is given twice",
		"{spec: {containers: [{name: b, env: [{name: A}, {name: A}]}]}}":        "spec.containers[0].env[1]: A is given twice",
		serverPatch("env: [{name: A}, {name: A}]"):                              "env[1]: A is given twice",
		"{spec: {hostAliases: [{ip: x}, {ip: x}]}}":                             "spec.hostAliases[1]: x is given twice",
		serverPatch("resources: {requests: {cpu: 2}}"):                          "the request of 2 is above the limit of 1",
		"{spec: {serviceAccount: x}}":                                           `did you mean "serviceAccountName"`,
		"{metadata: {labels: {bad key: x}}}":                                    `spec.podTemplate.metadata.labels["bad key"]`,
	} {
		expectError(t, "{resources: {limits: {cpu: 1}}, podTemplate: "+patch+"}", want)
	}
}

func TestPodTemplateIsDividedBetweenThePods(t *testing.T) {
	const pod = ".spec.template.spec"
	const spec = `{backup: {url: "s3://b"}, podTemplate: {metadata: {labels: {team: x}}, spec: {
		serviceAccountName: mine,
		initContainers: [{name: first, image: i}, {name: backup, volumeMounts: [{name: for-store, mountPath: /a}, {name: for-both, mountPath: /b}]}],
		containers: [
			{name: side, image: i, volumeMounts: [{name: for-servers, mountPath: /a}, {name: for-both, mountPath: /b}]},
			{name: store, env: [{name: OWN, value: store}]},
			{name: sketchlog, image: "y:2", securityContext: {runAsUser: 7}, env: [{name: OWN, value: server}]}],
		volumes: [{name: tmp, emptyDir: {medium: Memory}}, {name: for-store}, {name: for-servers}, {name: for-both}, {name: unused}]}}}`
	for _, test := range []struct{ path, servers, store string }{
		{".spec.template.metadata.labels.team", "x", "x"},
		{pod + ".serviceAccountName", "mine", "mine"},
		{pod + ".containers[*].name", "sketchlog side", "store"},
		{pod + ".initContainers[*].name", "first", "litestream restore backup"},
		{pod + ".initContainers[*].image", "i", defaultBackupImage + " y:2 y:2"},
		{pod + ".initContainers[*].securityContext.runAsUser", "", "10001 7 7"},
		{pod + ".containers[0].image", "y:2", "y:2"},
		{pod + ".containers[0].securityContext.runAsUser", "7", "7"},
		{pod + `.containers[0].env[?(@.name=="OWN")].value`, "server", "store"},
		{pod + ".volumes[0].emptyDir.medium", "Memory", "Memory"},
		{pod + ".volumes[*].name", "tmp sketchlog-scripts for-servers for-both unused",
			"tmp sketchlog-scripts data sketchlog-backup sketchlog-litestream for-store for-both"},
	} {
		expectField(t, spec, serversID, test.path, test.servers)
		expectField(t, spec, storeID, test.path, test.store)
	}
}

func TestTheStoresOwnSettingsBeatThoseThatItTakesFromTheServer(t *testing.T) {
	const spec = `{podTemplate: {spec: {containers: [{name: store, securityContext: {runAsUser: 8}}, {name: sketchlog, securityContext: {runAsUser: 7, runAsGroup: 7}}]}}}`
	expectField(t, spec, storeID, "..containers[0].securityContext['runAsUser','runAsGroup']", "8 7")
}

func TestWithoutBackupItsContainersNamesAreFree(t *testing.T) {
	const spec = "{podTemplate: {spec: {initContainers: [{name: restore, image: mine}]}}}"
	expectField(t, spec, serversID, "..initContainers[*].image", "mine")
	expectField(t, spec, storeID, "..initContainers", "")
}

func TestTheStoreMayShareANodeWithServersThatAvoidEachOther(t *testing.T) {
	const spec = `{podTemplate: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
		{topologyKey: servers, labelSelector: {matchLabels: {sketchlog-cluster: a}}},
		{topologyKey: both, labelSelector: {matchLabels: {app.kubernetes.io/instance: a}}},
		{topologyKey: others, labelSelector: {matchLabels: {app: noisy}}}]}}}}}`
	expectField(t, spec, serversID, "..topologyKey", "servers both others")
	expectField(t, spec, storeID, "..topologyKey", "both others")
}

func TestAnEphemeralStoresVolumeCanBeLimitedButNotMoved(t *testing.T) {
	const spec = "{storage: {ephemeral: true}, podTemplate: {spec: {volumes: [{name: data, %s}]}}}"
	expectField(t, fmt.Sprintf(spec, "emptyDir: {sizeLimit: 1Gi}"), storeID, "..sizeLimit", "1Gi")
	expectError(t, fmt.Sprintf(spec, "hostPath: {path: /x}"), "the volume named data")
}

func TestWhatIsOnlyForTheServersLeavesNoTraceOnTheStore(t *testing.T) {
	const apart = `{podTemplate: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
		{topologyKey: servers, labelSelector: {matchLabels: {sketchlog-cluster: a}}}]}}}}}`
	expectField(t, apart, storeID, "..affinity", "")

	const onHost = "{podTemplate: {spec: {hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}}}"
	const network = ".spec.template.spec['hostNetwork','dnsPolicy']"
	expectField(t, onHost, serversID, network, "true ClusterFirstWithHostNet")
	expectField(t, onHost, storeID, network, "")
}
