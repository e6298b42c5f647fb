package integration

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A random spec is kept as field → YAML. It is always valid, but may be held back.

// gatedChoices are the edits that keepData and the rule of publishing look at.
var gatedChoices = [][]string{
	{"replicas: 0", "replicas: 1", "replicas: 2", "replicas: 3"},
	{`image: "x:1"`, `image: "x:2"`},
	{"serviceType: NodePort", "serviceType: LoadBalancer", "ingress: {host: NAMESPACE.a.b}"},
	{auth, auth, anonymous},
	{"storage: {volume: {size: 1Gi}}", "storage: {volume: {size: 2Gi}}", ephemeral, ephemeral, backup},
}

var otherChoices = [][]string{
	{"keepData: false"},
	{"keepData: false", "keepData: true"},
	{"maxStreams: 10", "maxStreams: 1000"},
	{"alpha: 0.05", "containerPort: 8080", "sharding: {}"},
	{"resources: {limits: {cpu: 0.5}}", "resources: {limits: {cpu: 500m}}", "resources: {requests: {memory: 1Gi}}"},
	{"commonLabels: {team: a}", "commonLabels: {team: b, cost: c}"},
	{"disruptionBudget: {}", "disruptionBudget: {minAvailable: 50%}", "networkPolicy: {}"},
	{"commonAnnotations: {a: b}", "patches: [{kind: Service, patch: {spec: {publishNotReadyAddresses: true}}}]"},
	{"service: {labels: {a: b}}", `service: {annotations: {a.b/c: "1\n2"}}`},
	{"podTemplate: {spec: {nodeSelector: {a: b}}}", "podTemplate: {spec: {dnsPolicy: ClusterFirst}}",
		"podTemplate: {spec: {containers: [{name: sketchlog, env: [{name: A, value: a}, {name: B, value: b}]}]}}",
		"podTemplate: {spec: {containers: [{name: sketchlog, env: [{name: B, value: b}, {name: A, value: a}]}]}}",
		"podTemplate: {spec: {containers: [{name: store, env: [{name: A, value: a}]}]}}",
		"podTemplate: {spec: {containers: [{name: sketchlog, livenessProbe: {tcpSocket: {port: http}}}]}}"},
}

func randomSpec(random *rand.Rand, spec map[string]string) map[string]string {
	return changed(random, spec, slices.Concat(gatedChoices, otherChoices))
}

// changed returns a spec in which a few fields are set or dropped.
func changed(random *rand.Rand, spec map[string]string, choices [][]string) map[string]string {
	next := map[string]string{}
	maps.Copy(next, spec)
	for range 1 + random.IntN(3) {
		choice := pick(random, pick(random, choices...)...)
		field, _, _ := strings.Cut(choice, ":")
		if next[field] != "" && random.IntN(2) == 0 {
			delete(next, field)
		} else {
			next[field] = choice
		}
	}
	if next["storage"] == ephemeral {
		delete(next, "backup")
	}
	return next
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func joinSpec(fields map[string]string) string {
	return "{" + strings.Join(slices.Sorted(maps.Values(fields)), ", ") + "}"
}
