package integration

import (
	"slices"
	"strings"
	"testing"

	"sketchlog.io/operator/crds"
)

func TestEachWarningGetsOneEventAndIsCounted(t *testing.T) {
	r := newRig(t)
	r.start()
	wide := func() string {
		return strings.Join(strings.Fields(r.Kubectl("", "get", cluster, "-o", "wide")), " ")
	}
	r.ready("{alpha: 0.001}")
	r.ready("{alpha: 0.001, mesh: {}, replicas: 2}")
	r.awaitEvent("Warning NeedsAttention spec.mesh: can be removed")
	r.expectText(wide(), "REASON WARNINGS MESSAGE", "Available 2 ")
	events := slices.DeleteFunc(r.events(), func(event string) bool { return !strings.Contains(event, "spec.alpha: is not met") })
	if len(events) != 1 {
		t.Error(events)
	}
	if status := r.ready("{replicas: 2}"); status.WarningCount != 0 {
		t.Error(status)
	}
}

func TestDiffNamesAMissingSecretWhereTheUserMayLook(t *testing.T) {
	r := newRig(t)
	reader := r.asReader()
	admin := r.asUser("admin")
	for spec, want := range map[string]string{
		"{auth: {tokenSecretRef: {name: typo, key: k}}}":           "/typo does not exist",
		"{auth: {tokenSecretRef: {name: a, key: typo}}}":           "/a has no key typo",
		"{serviceType: NodePort}":                                  "/c-token does not exist",
		"{backup: {url: s3://b/p, secretName: typo}}":              "/typo does not exist",
		"{storage: {database: {uriSecretRef: {name: a, key: x}}}}": "/a has no key x",
	} {
		seen := admin.diff(spec)
		if seen.Phase != crds.PhaseError || !strings.Contains(seen.Message, want) {
			t.Errorf("%s: %s %s", spec, seen.Phase, seen.Message)
		}
		if blind := reader.diff(spec); blind.Phase != crds.PhaseReady {
			t.Errorf("%s: %s", spec, blind.Message)
		}
	}
	seen := admin.diff("{" + auth + ", " + backup + ", ingress: {host: NAMESPACE, tlsSecretName: typo}}")
	if seen.Phase != crds.PhaseReady || !hasAll(strings.Join(seen.Warnings, ""), "tlsSecretName", "/typo does not exist") {
		t.Error(seen.Message, seen.Warnings)
	}

	input := r.Manifest("c", "{auth: {tokenSecretRef: {name: new, key: k}}}") + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: NAME}}"
	here := ", namespace: " + r.Namespace
	for name, phase := range map[string]string{"new" + here: "Ready", "other" + here: "Error", "new, namespace: elsewhere": "Error"} {
		stdout, _ := admin.run(1, strings.Replace(input, "NAME", name, 1), admin.connected("diff -f -"))
		r.expectText(stdout, "→ "+phase)
	}
}
