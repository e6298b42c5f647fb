package render

import (
	"strings"
	"testing"
)

func TestWarnings(t *testing.T) {
	for spec, want := range map[string]string{
		"sketchType: hll, alpha: 0.05, replicas: 3, auth: {anonymous: true}": "",
		"maxStreams: 1000000, resources: {limits: {memory: 128Mi}}":          "",
		"alpha: 0.005":                       "spec.alpha: is not met",
		"storage: {ephemeral: true}":         "spec.storage.ephemeral: every stream is lost",
		"sharding: {}":                       "spec.sharding: can be removed; ",
		"mesh: {}, storage: {durable: true}": "spec.mesh: can be removed, as can spec.storage.durable; ",
		`backup: {url: "s3://b"}`:            "may have no credentials",
		`backup: {url: "s3://b"}, podTemplate: {spec: {serviceAccountName: mine}}`: "",
		"podTemplate: {metadata: {labels: {app.kubernetes.io/name: mine}}}":        "spec.podTemplate: app.kubernetes.io/name is left out",
		"httpRoute: {}":                                                       "no Gateway serves",
		"ingress: {}, serviceType: NodePort":                                  "",
		"networkPolicy: {}, ingress: {}":                                      "only this namespace",
		"networkPolicy: {}":                                                   "",
		"networkPolicy: {}, monitoring: {}":                                   "only this namespace",
		"disruptionBudget: {}":                                                "",
		"disruptionBudget: {maxUnavailable: 1%}":                              "",
		"disruptionBudget: {maxUnavailable: 0}":                               "blocks the drain",
		"disruptionBudget: {minAvailable: 0}":                                 "",
		"disruptionBudget: {minAvailable: 50%}":                               "blocks the drain",
		"commonLabels: {app.kubernetes.io/name: mine}":                        "app.kubernetes.io/name is left out",
		"commonLabels: {helm.sh/chart: team-1.2.0}":                           "spec.commonLabels: the label helm.sh/chart usually changes with each release",
		"podTemplate: {metadata: {labels: {app.kubernetes.io/version: '2'}}}": "spec.podTemplate: the label app.kubernetes.io/version",
		"commonLabels: {app.kubernetes.io/version: '1'}":                      "", // the image's tag
		"commonAnnotations: {helm.sh/chart: team-1.2.0}":                      "",
	} {
		result, err := renderSpec(`{image: "x:1", ` + spec + "}")
		if have := strings.Join(result.Warnings, "\n"); err != nil || len(result.Warnings) > 1 || (want == "") != (have == "") || !strings.Contains(have, want) {
			t.Errorf("%s: want %q, have %q, %v", spec, want, have, err)
		}
	}
}

func TestOnlyTheManualsImageGetsAWarning(t *testing.T) {
	for image, want := range map[string]int{
		"sketchlog/sketchlog": 1, "sketchlog/sketchlog:latest": 1, "docker.io/sketchlog/sketchlog:1": 1,
		"example.com/sketchlog/sketchlog:1": 0, "sketchlog/sketchlog-mine": 0, defaults().Image: 0,
	} {
		warnings := mustRender(t, `{image: "`+image+`"}`).Warnings
		if len(warnings) != want {
			t.Errorf("%s: %q", image, warnings)
		}
	}
}

func TestRoutesFollowTheServicesPortOrGetAWarning(t *testing.T) {
	move := func(name string) string {
		return "{kind: Service, patch: {spec: {ports: [{port: 8080, $patch: delete}, {name: " + name + ", port: 80, targetPort: http}]}}}"
	}
	const ownRules = ", {kind: HTTPRoute, patch: {spec: {rules: [{backendRefs: [{name: a-sketchlog, port: 8080}, {name: other, port: 1}]}]}}}"
	for patches, want := range map[string][]string{
		"":                      {"8080"},
		move("http"):            {"80"},
		move("http") + ownRules: {"8080 1", "HTTPRoute sends requests to port 8080"},
		move("web"):             {"8080", "Ingress sends requests to port http", "HTTPRoute sends requests to port 8080"},
	} {
		result, err := renderSpec(`{image: "x:1", auth: {tokenSecretRef: {name: a, key: k}}, ingress: {}, httpRoute: {parentRefs: [{name: g}]}, patches: [` + patches + "]}")
		if ports := field(t, result, "HTTPRoute/a-sketchlog", "..backendRefs[*].port"); err != nil || ports != want[0] || len(result.Warnings) != len(want)-1 {
			t.Fatalf("%s: the ports are %s, and the warnings %q; %v", patches, ports, result.Warnings, err)
		}
		for i, warning := range result.Warnings {
			if !strings.Contains(warning, want[i+1]) {
				t.Errorf("%s: want %q, have %q", patches, want[i+1], warning)
			}
		}
	}
}
