//go:build e2e

package e2e

import (
	"testing"

	"sketchlog.io/operator/crds"
)

func TestStatusNamesWhyPodsDoNotRun(t *testing.T) {
	w := newWorld(t)
	w.setSecret("metrics", "token=")
	// On this path, Python finds no server.
	w.Kubectl("", "create", "configmap", "other", "--from-literal=sketchlog.py=")
	for _, c := range []struct {
		name, spec   string
		phase        crds.Phase
		reason, text string
	}{
		{"big", `resources: {requests: {cpu: 999}}`, crds.PhasePending, "Unschedulable", "Insufficient cpu"},
		{"unbound", `storage: {volume: {storageClassName: nothing}}`, crds.PhasePending, "ClaimUnbound", "data-unbound-sketchlog-0"},
		{"root", `podTemplate: {spec: {securityContext: {runAsNonRoot: false}}}`, crds.PhaseError, "PodsRefused", "violates PodSecurity"},
		{"crash", `podTemplate: {spec: {containers: [{name: sidecar, ` + image + `, command: [python, -c, "exit(3)"],
			securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}`, crds.PhaseError, "CrashLoop", "code 3"},
		{"token", `auth: {` + mainToken + `}`, crds.PhaseError, "TokenEmpty", "is empty"},
		{"image", `podTemplate: {spec: {volumes: [{name: other, configMap: {name: other}}],
			containers: [{name: sketchlog, env: [{name: PYTHONPATH, value: /other}], volumeMounts: [{name: other, mountPath: /other}]}]}}`,
			crds.PhaseError, "UnsupportedImage", "this image has no sketchlog."},
	} {
		w.Apply(c.name, `{`+image+`, `+c.spec+`}`)
		w.Await(c.name, c.phase, c.reason, c.text)
		w.Kubectl("", "delete", "slc", c.name)
	}
}

func TestABadImageAndADamagedFileAreNamed(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{`+image+`}`)
	l := w.startLedger("c", 150)

	w.step("an image that cannot be pulled", func() {
		l.useDuring(func() {
			w.Apply("c", `{image: "sketchlog.invalid/nothing:1"}`)
			w.Await("c", crds.PhaseError, "ImagePullFailed", "sketchlog.invalid/nothing:1")
			w.Apply("c", `{`+image+`}`)
			w.AwaitReady("c")
		})
	})
	w.step("a damaged file", func() {
		w.damageFile("c")
		w.deleteStore("c")
		w.Await("c", crds.PhaseError, "DatabaseDamaged", "c-store-", "/data/store.db")
	})
}

func TestAStoreThatTheServersCannotReachIsNamed(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	w.Apply("c", `{`+image+`, podTemplate: {spec: {hostAliases: [{ip: 127.0.0.1, hostnames: [c-store]}]}}}`)
	w.AwaitField(w.store("c"), podReady, "True")
	w.AwaitField(ids(w.servers("c"))[0], ".status.containerStatuses[0].started", "true")
	l := w.newLedger("c", 1)
	w.expect(l.WriteTo(w.origins("c")[0], 0), 503)
	w.Await("c", crds.PhaseError, "StoreUnreachable", "cannot reach the store")

	w.Apply("c", `{`+image+`}`)
	l.check()
}
