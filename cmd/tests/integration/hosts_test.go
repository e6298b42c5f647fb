package integration

import (
	"fmt"
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

func TestALaterClusterDoesNotTakeAnothersHost(t *testing.T) {
	t.Parallel()
	for kind, publisher := range map[string]string{
		"ingress":   "ingress: {host: HOST}",
		"httproute": "httpRoute: {parentRefs: [{name: g, namespace: gateways}], hostnames: [NAMESPACE.own, HOST]}",
	} {
		t.Run(kind, func(t *testing.T) {
			production := newRig(t)
			production.start()
			spec := "{" + auth + ", " + strings.Replace(publisher, "HOST", production.Namespace, 1) + "}"
			production.ready(spec)

			r := serialRig(t)
			r.start()
			taken := production.Namespace + "/c-sketchlog already takes the requests for " + production.Namespace + "/v1"
			r.expectText(r.diff(spec).Message, taken)
			r.Apply("c", spec)
			r.Await("c", crds.PhaseError, "Refused", taken)
			if r.Find(kind+"/c-sketchlog") != nil {
				t.Error("it was published")
			}

			production.ready("{" + auth + "}")
			r.AwaitReady("c")
			production.Apply("c", spec)
			production.Await("c", crds.PhaseError, "Refused", r.Namespace+"/c-sketchlog already takes")
		})
	}
}

func TestOfClustersThatComeAtOnceOneGetsTheHost(t *testing.T) {
	r := newRig(t)
	const clusters = 4
	for i := range clusters {
		r.Apply(fmt.Sprint("c", i), "{replicas: 0, ingress: {host: NAMESPACE, className: outside}}")
	}
	r.Apply("other-class", "{replicas: 0, ingress: {host: NAMESPACE, className: inside}}")
	r.Apply("by-annotation", "{replicas: 0, ingress: {host: NAMESPACE, annotations: {kubernetes.io/ingress.class: third}}}")
	err := r.operator().RunOnce(t.Context())
	if strings.Count(fmt.Sprint(err), "already takes") != clusters-1 || len(r.List("ingress", "")) != 3 {
		t.Errorf("there are %d Ingresses, after: %v", len(r.List("ingress", "")), err)
	}
}

func TestAnIngressWithNoClassSharesItsHostWithNone(t *testing.T) {
	t.Parallel()
	for _, classes := range [][2]string{{"className: traefik", ""}, {"", "className: traefik"}} {
		r := serialRig(t)
		r.Apply("first", "{replicas: 0, ingress: {host: NAMESPACE, "+classes[0]+"}}")
		r.Must(r.operator().RunOnce(t.Context()))
		r.Apply("later", "{replicas: 0, ingress: {host: NAMESPACE, "+classes[1]+"}}")
		r.expectText(fmt.Sprint(r.operator().RunOnce(t.Context())), "first-sketchlog already takes")
	}
}

// That release gave an Ingress no label for its host and no /health, and let two have the same.
func TestAnEarlierReleasesIngressKeepsItsHost(t *testing.T) {
	r := newRig(t)
	const spec = "{replicas: 0, ingress: {host: NAMESPACE}}"
	r.Apply("a", spec)
	r.Apply("b", "{replicas: 0, ingress: {host: NAMESPACE.b}}")
	r.Must(r.operator().RunOnce(t.Context()))
	for _, name := range []string{"a", "b"} {
		r.Kubectl("", "patch", "ingress", name+"-sketchlog", "--type=json", "-p", fmt.Sprintf(`[
			{"op": "replace", "path": "/spec/rules/0/host", "value": %q},
			{"op": "test", "path": "/spec/rules/0/http/paths/1/path", "value": "/health"},
			{"op": "remove", "path": "/spec/rules/0/http/paths/1"},
			{"op": "replace", "path": "/metadata/labels", "value": {"sketchlog-cluster": %q, "app.kubernetes.io/managed-by": "sketchlog-operator"}}]`,
			r.Namespace, name))
	}
	r.expectText(r.diff(spec).Message, "already takes")
	r.Apply("b", spec)
	r.Must(r.operator().RunOnce(t.Context()))
}

func TestAnIngressWhoseClassIsTakenOutGetsTheDefault(t *testing.T) {
	t.Parallel()
	r := ownRig(t) // a default class reaches every namespace
	const ingress = "ingress/c-sketchlog"
	expectClass := func(field, want string) {
		t.Helper()
		spec := "{replicas: 0, ingress: {tlsSecretName: a, " + field + "}}"
		predicted := r.diff(spec).String()
		before := ""
		if r.Find(ingress) != nil {
			before = scene.Field(r.Get(ingress), ".spec.ingressClassName")
		}
		r.Apply("c", spec)
		r.Must(r.operator().RunOnce(t.Context()))
		have := scene.Field(r.Get(ingress), ".spec.ingressClassName")
		if have != want || strings.Contains(predicted, "ingressClassName") != (before != want) {
			t.Fatalf("with {%s} the class went from %q to %q, and the preview was:\n%s", field, before, have, predicted)
		}
	}
	expectClass("className: inside", "inside")
	expectClass("", "")

	r.Kubectl(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/c},
		metadata: {name: public, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}}`, "apply", "-f", "-")
	r.Eventually(func() error {
		class := r.Kubectl("", "create", "ingress", "trial", "--default-backend=a:1", "--dry-run=server", "-o", "jsonpath={.spec.ingressClassName}")
		if class != "public" {
			return fmt.Errorf("the default is %q", class)
		}
		return nil
	})
	uid := r.uid(ingress)
	for _, named := range []string{"inside", "public", "inside"} {
		expectClass("className: "+named, named)
		expectClass("", "public")
		expectClass("host: a.b", "public")
	}
	if r.uid(ingress) != uid {
		t.Error("the Ingress was replaced")
	}
}
