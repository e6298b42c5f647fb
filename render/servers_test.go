package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestServersDescribeThePatchedPod(t *testing.T) {
	const (
		kept     = "keepData: true, storage: {volume: {}}"
		database = `[{"name":"SKETCHLOG_DB_URI","valueFrom":{"secretKeyRef":{"name":"d","key":"k"}}},null]`
	)
	server := func(fields string) string { return "{spec: {containers: [{name: sketchlog, " + fields + "}]}}" }
	slowCPU := server("resources: {limits: {cpu: 100m}}")
	onVolume := func(streams, grace, save int64) Servers {
		return Servers{Replicas: 1, Storage: Volume, MaxStreams: streams, GraceSeconds: grace, SaveSeconds: save}
	}
	for spec, want := range map[string]Servers{
		"replicas: 2, auth: {tokenSecretRef: {name: a, key: k}}": {Replicas: 2, MaxStreams: 1000, GraceSeconds: 30, Auth: true},
		"mesh: {secretRef: {name: m, key: k}}":                   {Topology: Mesh, Replicas: 1, MaxStreams: 1000, GraceSeconds: 30},
		"replicas: 3, sharding: {}, podTemplate: " + slowCPU:     {Topology: Sharded, Replicas: 3, Shards: 3, MaxStreams: 1000, GraceSeconds: 45},
		"storage: {database: {uriSecretRef: {name: d, key: k}}}": {Replicas: 1, Storage: Database, Location: database, MaxStreams: 1000, GraceSeconds: 30, SaveSeconds: 35},

		kept: onVolume(1000, 45, 35),
		kept + ", resources: {limits: {cpu: 100m}}":                                              onVolume(1000, 125, 115),
		kept + ", podTemplate: " + slowCPU:                                                       onVolume(1000, 125, 115),
		kept + ", patches: [{kind: StatefulSet, patch: {spec: {template: " + slowCPU + "}}}]":    onVolume(1000, 125, 115),
		kept + ", maxStreams: 500, podTemplate: " + slowCPU:                                      onVolume(500, 75, 65),
		kept + ", podTemplate: " + server(`env: [{name: SKETCHLOG_MAX_STREAMS, value: "5000"}]`): onVolume(5000, 125, 115),
		// A grace period is never lowered, and one that the user chose is kept.
		kept + ", resources: {limits: {cpu: 100m}}, podTemplate: " + server("resources: {limits: {cpu: 2}}"):                  onVolume(1000, 125, 35),
		kept + ", podTemplate: " + strings.Replace(slowCPU, "containers", "terminationGracePeriodSeconds: 45, containers", 1): onVolume(1000, 45, 115),
		"storage: {volume: {}}, podTemplate: " + slowCPU:                                                                      onVolume(1000, 30, 115),
	} {
		result, err := renderSpec("{" + spec + "}")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, result.Servers) + cmp.Diff(want, ServersOf(result.Objects[1], want.MaxStreams)); diff != "" {
			t.Errorf("%s (-want +have):\n%s", spec, diff)
		}
		if warned := strings.Contains(fmt.Sprint(result.Warnings), "is killed after"); warned != (want.GraceSeconds < want.SaveSeconds) {
			t.Errorf("%s: the warnings are %q", spec, result.Warnings)
		}
	}
}

func TestClaimNames(t *testing.T) {
	for name, want := range map[string]string{
		"data-a-sketchlog-0":              "a 0 true",
		"data-a-sketchlog-1-sketchlog-12": "a-sketchlog-1 12 true",
		"data-a-sketchlog-01":             " 0 false",
		"data-a-sketchlog-99999999999":    " 0 false",
		"data-a-postgres-0":               " 0 false",
		"logs-a-sketchlog-0":              " 0 false",
	} {
		if have := strings.TrimSuffix(fmt.Sprintln(ParseClaimName(name)), "\n"); have != want {
			t.Errorf("%s: %q, want %q", name, have, want)
		}
	}
}
