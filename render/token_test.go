package render

import (
	"strings"
	"testing"
)

var waysToPublish = []string{
	"serviceType: NodePort",
	"serviceType: LoadBalancer",
	"ingress: {}",
	"httpRoute: {parentRefs: [{name: g}]}",
	"patches: [{kind: Service, patch: {spec: {type: NodePort}}}]",
	"patches: [{kind: Service, patch: {spec: {externalIPs: [192.0.2.1]}}}]",
	"patches: [{kind: Deployment, patch: {spec: {template: {spec: {hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}}}}}]",
	"podTemplate: {spec: {hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}}",
	"podTemplate: " + serverPatch("ports: [{containerPort: 8000, hostPort: 8000}]"),
	"podTemplate: {spec: {containers: [{name: proxy, image: i, ports: [{containerPort: 1, hostPort: 1}]}]}}",
}

// expectToken wants the result and both pods to agree on the token's Secret, which is "" for none.
func expectToken(t *testing.T, spec, secret string) {
	t.Helper()
	result := mustRender(t, spec)
	reported := ""
	if result.Token != nil {
		reported = result.Token.Name
	}
	for _, have := range []string{
		reported,
		field(t, result, serversID, "..secretName"),
		field(t, result, storeID, "..secretName"),
	} {
		if have != secret {
			t.Errorf("%s: the token is in %q, want %q", spec, have, secret)
		}
	}
}

func TestEveryWayToPublishRequiresAToken(t *testing.T) {
	for _, way := range waysToPublish {
		expectToken(t, "{"+way+"}", "a-token")
		expectToken(t, "{auth: {}, "+way+"}", "a-token")
		expectToken(t, "{auth: {anonymous: false}, "+way+"}", "a-token")
		expectToken(t, "{"+token+", "+way+"}", "mine")
	}
}

func TestAnonymousPublishesWithAWarning(t *testing.T) {
	for _, way := range waysToPublish {
		spec := "{auth: {anonymous: true}, " + way + "}"
		expectToken(t, spec, "")
		warnings := mustRender(t, spec).Warnings
		if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "spec.auth.anonymous: ") {
			t.Errorf("%s: %q", way, warnings)
		}
	}
}

func TestAClusterThatIsNotPublishedHasOnlyTheTokenThatItNames(t *testing.T) {
	expectToken(t, "{monitoring: {}, podTemplate: {spec: {nodeSelector: {a: b}}}}", "")
	expectToken(t, "{"+token+"}", "mine")
}
