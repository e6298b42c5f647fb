package render

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/util/jsonpath"
)

// field returns what a JSONPath finds in the object that is named as "Kind/name".
func field(t *testing.T, result Result, id, path string) string {
	t.Helper()
	for _, object := range result.Objects {
		if object.GetKind()+"/"+object.GetName() != id {
			continue
		}
		var text bytes.Buffer
		parsed := jsonpath.New("").AllowMissingKeys(true)
		if err := parsed.Parse("{" + path + "}"); err != nil {
			t.Fatal(err)
		}
		if err := parsed.Execute(&text, object.Object); err != nil {
			t.Fatal(err)
		}
		return text.String()
	}
	return "no " + id
}

const everything = `image: "x:1", replicas: 2, sharding: {}, keepData: true, storage: {volume: {}}, disruptionBudget: {}, ingress: {}, httpRoute: {},
	networkPolicy: {}, monitoring: {}, auth: {tokenSecretRef: {name: a, key: k}, namespaceTokensSecretRef: {name: b, key: k}}`

func TestPatchesMerge(t *testing.T) {
	for _, test := range [][4]string{
		{"kind: Service, patch: {spec: {ports: [{port: 8080, nodePort: 30000}]}}", "Service/a-sketchlog", ".spec.ports[*]['name', 'nodePort']", "http grpc 30000"},
		{"kind: Service, name: a-peers, patch: {metadata: {annotations: {a: b}}}", "Service/a-peers", ".metadata.annotations.a", "b"},
		{"kind: Service, patch: {kind: Service, metadata: {name: a-sketchlog, labels: {a: b}}}", "Service/a-sketchlog", ".metadata.labels.a", "b"},
		{"kind: Deployment, patch: {spec: {replicas: 3}}", "Deployment/a-router", ".spec.replicas", "3"},
		{"kind: Deployment, patch: {spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}}", "Deployment/a-router", ".spec.strategy.rollingUpdate.maxSurge", "0"},
		{"kind: Deployment, patch: {spec: {template: {spec: {securityContext: {runAsUser: {$patch: delete}}}}}}", "Deployment/a-router", "..runAsUser", ""},
		{"kind: Deployment, patch: {spec: {template: {spec: {containers: [{name: side, image: i}]}}}}", "Deployment/a-router", "..containers[*].name", "haproxy side"},
		{"kind: StatefulSet, patch: {spec: {updateStrategy: {type: OnDelete}}}", "StatefulSet/a-sketchlog", ".spec.updateStrategy", `{"type":"OnDelete"}`},
		{"kind: StatefulSet, patch: {spec: {template: {metadata: {labels: {sketchlog-cluster: b}}}}}", "StatefulSet/a-sketchlog", ".spec.template.metadata.labels.sketchlog-cluster", "a"},
		{`kind: ConfigMap, name: a-config, patch: {data: {EXTRA: " x\n"}}`, "ConfigMap/a-config", ".data.EXTRA", " x\n"},
		{"kind: HTTPRoute, patch: {spec: {rules: [{timeouts: {request: 5s}}]}}", "HTTPRoute/a-sketchlog", ".spec.rules", `[{"timeouts":{"request":"5s"}}]`},
		{"kind: NetworkPolicy, patch: {spec: {policyTypes: [Ingress, Egress]}}", "NetworkPolicy/a-sketchlog", ".spec.policyTypes[*]", "Ingress Egress"},
	} {
		result, err := renderSpec("{" + everything + ", patches: [{" + test[0] + "}]}")
		if have := field(t, result, test[1], test[2]); err != nil || have != test[3] {
			t.Errorf("%s: %s is %q, want %q; %v", test[0], test[2], have, test[3], err)
		}
	}
}

func TestPatchesThatAreRefused(t *testing.T) {
	const pod = "patch: {spec: {template: {spec: %s}}}"
	for patch, want := range map[string]string{
		"kind: Secret, patch: {}":                                                                         "kind: must be one of",
		"kind: ConfigMap, patch: {}":                                                                      "name: must name a ConfigMap of this cluster: a-config, a-router",
		"kind: Service, name: a-shard-1, patch: {spec: {type: NodePort}}":                                 "the routers reach a shard through this Service",
		"kind: Service, name: other, patch: {}":                                                           "name: must name a Service",
		"kind: Service, patch: {spec: {loadBalancerSourceRange: []}}":                                     `did you mean "loadBalancerSourceRanges"`,
		"kind: Service, patch: {spec: {ports: [{name: x}]}}":                                              "ports[0].port: is required",
		"kind: Service, patch: {metadata: {labels: {a: 'b c'}}}":                                          "patch.metadata.labels.a: a valid label",
		"kind: Service, patch: {$patch: delete}":                                                          "whole child",
		"kind: Service, patch: {kind: Pod}":                                                               "patch.kind: cannot be patched",
		"kind: Service, patch: {metadata: {name: b}}":                                                     "metadata.name: cannot be patched",
		"kind: Service, patch: {metadata: {namespace: b}}":                                                "metadata.namespace: cannot be patched",
		"kind: Service, patch: {metadata: {finalizers: [a/b]}}":                                           "metadata.finalizers: cannot be patched",
		"kind: Service, patch: {metadata: {ownerReferences: [{uid: u}]}}":                                 "metadata.ownerReferences: cannot be patched",
		"kind: Service, patch: {metadata: null}":                                                          "cannot be patched",
		"kind: Service, patch: {metadata: {labels: {$patch: replace, a: b}}}":                             "it is the operator's own",
		"kind: Service, patch: {spec: {selector: {a: b}}}":                                                "spec.selector: cannot be patched",
		"kind: Service, patch: {spec: {$patch: replace, type: NodePort}}":                                 "spec.selector: cannot be patched",
		"kind: Service, name: a-peers, patch: {spec: {publishNotReadyAddresses: true}}":                   "find each other",
		"kind: NetworkPolicy, patch: {spec: {podSelector: {matchLabels: {a: b}}}}":                        "spec.podSelector: cannot be patched",
		"kind: ConfigMap, name: a-router, patch: {data: {haproxy.cfg: x}}":                                `data["haproxy.cfg"]: cannot be patched`,
		"kind: ConfigMap, name: a-config, patch: {data: {SKETCHLOG_MAX_STREAMS: '1'}}":                    "cannot be patched",
		"kind: ConfigMap, name: a-config, patch: {data: {SKETCHLOG_OMNIKV_DATA_DIR: x}}":                  "cannot be patched",
		"kind: ConfigMap, name: a-config, patch: {immutable: true}":                                       "cannot be patched",
		"kind: StatefulSet, patch: {metadata: {annotations: {sketchlog.io/shards: '3'}}}":                 "it is the operator's own",
		"kind: StatefulSet, patch: {spec: {replicas: 3}}":                                                 "comes from spec.replicas",
		"kind: StatefulSet, patch: {spec: {ordinals: {start: 1}}}":                                        "which pod has which streams",
		"kind: StatefulSet, patch: {spec: {volumeClaimTemplates: []}}":                                    "never deleted",
		"kind: StatefulSet, patch: {spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}": "never deleted",
		"kind: StatefulSet, patch: {spec: {template: null}}":                                              "not removed or replaced",
		"kind: StatefulSet, patch: {spec: null}":                                                          "cannot be patched",
		"kind: Deployment, patch: {spec: {template: {metadata: {labels: {sketchlog-cluster: a}}}}}":       "it is the operator's own",

		"kind: StatefulSet, " + fmt.Sprintf(pod, "{volumes: [{name: data, emptyDir: {}}]}"):                                             "spec.patches: the volume named data",
		"kind: StatefulSet, " + fmt.Sprintf(pod, "{terminationGracePeriodSeconds: 0}"):                                                  "need to save",
		"kind: StatefulSet, " + fmt.Sprintf(pod, "{containers: [{name: sketchlog, env: [{name: SKETCHLOG_MAX_STREAMS, value: '1'}]}]}"): "comes from the spec",
		"kind: StatefulSet, " + fmt.Sprintf(pod, "{containers: [{name: sketchlog, env: [{name: SKETCHLOG_AUTH_TOKEN, value: ''}]}]}"):   "comes from the spec",
		"kind: StatefulSet, " + fmt.Sprintf(pod, "{initContainers: [{name: check-token, $patch: delete}]}"):                             "check-token cannot be removed",
		"kind: Deployment, " + fmt.Sprintf(pod, "{containers: [{name: haproxy, command: [x]}]}"):                                        "which shard gets a stream",
		"kind: Deployment, " + fmt.Sprintf(pod, "{volumes: [{name: config, configMap: {name: mine}}]}"):                                 "which shard gets a stream",
	} {
		if _, err := renderSpec("{" + everything + ", patches: [{" + patch + "}]}"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: want %q, have %v", patch, want, err)
		}
	}
	if _, err := renderSpec("{patches: [{kind: Ingress, patch: {}}]}"); fmt.Sprint(err) != "spec.patches[0].kind: this cluster has no Ingress" {
		t.Error(err)
	}
}

func TestAPatchOnThePodBuildsOnPodTemplate(t *testing.T) {
	const own = `podTemplate: {metadata: {labels: {tier: a}}, spec: {containers: [{name: sketchlog, image: mirror, securityContext: {runAsUser: 7},
		startupProbe: {$patch: delete}, env: [{name: A, value: a}], envFrom: [{secretRef: {name: one}}, {secretRef: {name: two}}]}]}}`
	result, err := renderSpec(`{auth: {tokenSecretRef: {name: a, key: k}, namespaceTokensSecretRef: {name: b, key: k}}, ` + own + `, patches: [{kind: Deployment,
		patch: {spec: {template: {metadata: {labels: {tier: b}}, spec: {containers: [{name: sketchlog, env: [{name: A, $patch: delete}]}]}}}}}]}`)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"..envFrom[*].*.name": "a-config one two", "..labels.tier": "b", `..env[?(@.name=="A")]`: "", "..startupProbe": "",
		"..initContainers[0].image": "mirror", "..initContainers[0].securityContext.runAsUser": "7",
	} {
		if have := field(t, result, "Deployment/a-sketchlog", path); have != want {
			t.Errorf("%s is %q, want %q", path, have, want)
		}
	}
}

func TestEveryKindCanBePatchedAndIsCheckedForMisspeltFields(t *testing.T) {
	for _, child := range children {
		_, err := renderSpec("{patches: [{kind: " + child.Kind + ", patch: {metadata: {lables: {}}}}]}")
		if !strings.HasSuffix(fmt.Sprint(err), `unknown field; did you mean "labels"?`) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: %v", child.Kind, err)
		}
	}
}

func TestCommonMetadataReachesEverythingButSelectors(t *testing.T) {
	plain, err := renderSpec("{" + everything + "}")
	if err != nil {
		t.Fatal(err)
	}
	labelled, err := renderSpec("{" + everything + ", commonAnnotations: {note: x, sketchlog.io/shards: '9'}, commonLabels: {cost: a, sketchlog-cluster: b}}")
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range labelled.Objects {
		id := object.GetKind() + "/" + object.GetName()
		want := map[string]string{"Deployment": "a a", "StatefulSet": "a a a"}[object.GetKind()]
		if have := field(t, labelled, id, "..labels.cost"); have != want && (want != "" || have != "a") {
			t.Errorf("%s has the label as %q", id, have)
		}
		if have := field(t, labelled, id, "..annotations.note"); have != "x" || object.GetAnnotations()["note"] != "x" {
			t.Errorf("%s has the annotation as %q", id, have)
		}
		for _, same := range []string{"..selector", "..podSelector", "..sketchlog-cluster", `.metadata.annotations.sketchlog\.io/shards`} {
			if diff := cmp.Diff(field(t, plain, id, same), field(t, labelled, id, same)); diff != "" {
				t.Errorf("%s %s: %s", id, same, diff)
			}
		}
	}
}

func TestWarningsAboutAccess(t *testing.T) {
	const auth = "auth: {tokenSecretRef: {name: a, key: k}}"
	for spec, want := range map[string]string{
		"serviceType: NodePort": "spec.serviceType: without spec.auth",
		"patches: [{kind: Service, patch: {spec: {type: LoadBalancer}}}]": "reach the LoadBalancer",
		"ingress: {}":                                                         "spec.ingress: without spec.auth",
		"httpRoute: {parentRefs: [{name: g}]}":                                "spec.httpRoute: without spec.auth",
		"httpRoute: {}, " + auth:                                              "no Gateway serves",
		"ingress: {}, serviceType: NodePort, " + auth:                         "",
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

func TestOptionalFieldsThatAreRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"disruptionBudget: {minAvailable: '1'}":                                                "use a whole number with no quotes",
		"ingress: {host: 10.0.0.1}":                                                            "not an IP address",
		"monitoring: {interval: 30}":                                                           "must be a string",
		"monitoring: {interval: 0s}":                                                           "use a time such as 30s",
		"commonLabels: {a: 'b c'}":                                                             "spec.commonLabels.a: a valid label",
		"networkPolicy: {from: [{}]}":                                                          "from[0]: set either ipBlock",
		"networkPolicy: {from: [{ipBlock: {cidr: 10.0.0.1}}]}":                                 "cidr: must be a range",
		"networkPolicy: {from: [{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/9]}}]}":         "except[0]: must be a smaller range",
		"networkPolicy: {from: [{podSelector: {matchExpressions: [{key: a, operator: In}]}}]}": "from[0].podSelector: values",
	} {
		if _, err := renderSpec("{" + spec + "}"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: want %q, have %v", spec, want, err)
		}
	}
}
