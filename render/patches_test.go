package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPatchesMerge(t *testing.T) {
	for _, test := range [][4]string{
		{"kind: Service, patch: {spec: {ports: [{port: 8080, nodePort: 30000}]}}", "Service/a-sketchlog", ".spec.ports[*]['name', 'nodePort']", "http grpc 30000"},
		{"kind: Service, name: a-store, patch: {metadata: {annotations: {a: b}}}", "Service/a-store", ".metadata.annotations.a", "b"},
		{"kind: Service, patch: {kind: Service, metadata: {name: a-sketchlog, labels: {a: b}}}", "Service/a-sketchlog", ".metadata.labels.a", "b"},
		{"kind: Deployment, patch: {spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}}", serversID, ".spec.strategy.rollingUpdate.maxSurge", "0"},
		{"kind: Deployment, patch: {spec: {strategy: {type: Recreate}}}", serversID, ".spec.strategy", `{"type":"Recreate"}`},
		{"kind: Deployment, patch: {spec: {template: {metadata: {labels: {sketchlog-cluster: b}}}}}", serversID, ".spec.template.metadata.labels.sketchlog-cluster", "a"},
		{"kind: Deployment, patch: {spec: {template: {spec: {priorityClassName: high}}}}", storeID, "..priorityClassName", ""},
		{"kind: Deployment, name: a-store, patch: {spec: {template: {spec: {securityContext: {fsGroup: {$patch: delete}}}}}}", storeID, "..fsGroup", ""},
		{"kind: Deployment, name: a-store, patch: {spec: {template: {spec: {containers: [{name: side, image: i, volumeMounts: [{name: data, mountPath: /d}]}]}}}}",
			storeID, "..containers[*].name", "store side"},
		{`kind: ConfigMap, patch: {data: {EXTRA: " x\n"}}`, "ConfigMap/a-config", ".data.EXTRA", " x\n"},
		{"kind: HTTPRoute, patch: {spec: {rules: [{timeouts: {request: 5s}}]}}", "HTTPRoute/a-sketchlog", ".spec.rules", `[{"timeouts":{"request":"5s"}}]`},
		{"kind: NetworkPolicy, patch: {spec: {policyTypes: [Ingress, Egress], egress: [{ports: [{port: 53}, {port: 7655}]}]}}", "NetworkPolicy/a-sketchlog", ".spec.policyTypes[*]", "Ingress Egress"},
	} {
		expectField(t, "{"+everything+", patches: [{"+test[0]+"}]}", test[1], test[2], test[3])
	}
}

func TestPatchesThatAreRefused(t *testing.T) {
	for patch, want := range map[string]string{
		"kind: Secret, patch: {}":                                                                      "kind: must be one of",
		"kind: StatefulSet, patch: {}":                                                                 "spec.patches[0].kind: no child is a StatefulSet; write kind: Deployment for the servers, and add name: a-store",
		"kind: ConfigMap, name: a-router, patch: {}":                                                   "name: must name a ConfigMap of this cluster: a-config, a-scripts",
		"kind: ConfigMap, patch: {data: {SKETCHLOG_AUTH_TOKEN: x}}":                                    "use spec.auth",
		"kind: ConfigMap, name: a-scripts, patch: {binaryData: null}":                                  "it is the launcher",
		"kind: ConfigMap, name: a-scripts, patch: {data: {launcher.pyz: x}}":                           "it is the launcher",
		"kind: Deployment, patch: {metadata: {annotations: {sketchlog.io/a: b}}}":                      "it is the operator's own",
		"kind: Deployment, patch: {spec: {replicas: 3}}":                                               "comes from spec.replicas",
		"kind: Deployment, patch: {spec: {template: null}}":                                            "cannot be patched",
		"kind: Deployment, patch: {spec: null}":                                                        "cannot be patched",
		"kind: Deployment, name: a-store, patch: {spec: {replicas: 2}}":                                "two stores",
		"kind: Deployment, name: a-store, patch: {spec: {strategy: {type: RollingUpdate}}}":            "two stores",
		"kind: Service, name: a-store, patch: {spec: {type: NodePort}}":                                "only the servers may reach the store",
		"kind: Service, name: a-store, patch: {spec: {externalIPs: [192.0.2.1]}}":                      "only the servers may reach the store",
		"kind: Service, name: a-store, patch: {spec: {publishNotReadyAddresses: false}}":               "must reach the store",
		"kind: Ingress, patch: {spec: {defaultBackend: {service: {name: a-store}}}}":                   "only for the servers",
		"kind: HTTPRoute, patch: {spec: {rules: [{backendRefs: [{name: a-store, port: 7655}]}]}}":      "only for the servers",
		"kind: NetworkPolicy, patch: {spec: {ingress: [{ports: [{port: 1}]}]}}":                        "must keep the rule",
		"kind: NetworkPolicy, patch: {spec: {policyTypes: [Egress], egress: [{ports: [{port: 53}]}]}}": "the store on port 7655",
		"kind: Service, name: other, patch: {}":                                                        "name: must name a Service",
		"kind: Service, patch: {spec: {loadBalancerSourceRange: []}}":                                  `did you mean "loadBalancerSourceRanges"`,
		"kind: Service, patch: {spec: {ports: [{name: x}]}}":                                           "ports[0].port: is required",
		"kind: Service, patch: {metadata: {labels: {a: 'b c'}}}":                                       "patch.metadata.labels.a: a valid label",
		"kind: Service, patch: {$patch: delete}":                                                       "whole child",
		"kind: Service, patch: {kind: Pod}":                                                            "patch.kind: cannot be patched",
		"kind: Service, patch: {metadata: {name: b}}":                                                  "metadata.name: cannot be patched",
		"kind: Service, patch: {metadata: {namespace: b}}":                                             "metadata.namespace: cannot be patched",
		"kind: Service, patch: {metadata: {finalizers: [a/b]}}":                                        "metadata.finalizers: cannot be patched",
		"kind: Service, patch: {metadata: {ownerReferences: [{uid: u}]}}":                              "metadata.ownerReferences: cannot be patched",
		"kind: Service, patch: {metadata: null}":                                                       "cannot be patched",
		"kind: Service, patch: {metadata: {labels: {$patch: replace, a: b}}}":                          "it is the operator's own",
		"kind: Service, patch: {spec: {selector: {a: b}}}":                                             "spec.selector: cannot be patched",
		"kind: Service, patch: {spec: {$patch: replace, type: NodePort}}":                              "spec.selector: cannot be patched",
		"kind: NetworkPolicy, patch: {spec: {podSelector: {matchLabels: {a: b}}}}":                     "spec.podSelector: cannot be patched",
		"kind: ConfigMap, name: a-config, patch: {data: {SKETCHLOG_MAX_STREAMS: '1'}}":                 "cannot be patched",
		"kind: ConfigMap, name: a-config, patch: {data: {SKETCHLOG_OMNIKV_DATA_DIR: x}}":               "cannot be patched",
		"kind: ConfigMap, name: a-config, patch: {immutable: true}":                                    "cannot be patched",
	} {
		expectError(t, "{"+everything+", patches: [{"+patch+"}]}", want)
	}
	expectError(t, "{patches: [{kind: Ingress, patch: {}}]}", "spec.patches[0].kind: this cluster has no Ingress")
}

func TestThePolicysErrorGivesARuleThatMendsIt(t *testing.T) {
	const spec = "{networkPolicy: {}, patches: [{kind: NetworkPolicy, patch: {spec: {ingress: [{ports: [{port: 1}]}, %s]}}}]}"
	_, err := renderSpec(fmt.Sprintf(spec, ""))
	_, rule, found := strings.Cut(fmt.Sprint(err), "reach the store: ")
	if !found {
		t.Fatal(err)
	}
	mustRender(t, fmt.Sprintf(spec, rule))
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
		"..image": "mirror", "..runAsUser": "7",
	} {
		if have := field(t, result, "Deployment/a-sketchlog", path); have != want {
			t.Errorf("%s is %q, want %q", path, have, want)
		}
	}
}

func TestAPatchFindsAUDPPortByItsProtocol(t *testing.T) {
	spec := "{podTemplate: " + serverPatch("ports: [{containerPort: 8000, protocol: UDP}]") +
		", patches: [{kind: Deployment, patch: {spec: {template: " + serverPatch("ports: [{containerPort: 8000, protocol: UDP, name: udp}]") + "}}}]}"
	expectField(t, spec, serversID, "..ports[*]['name','containerPort']", "http grpc udp 8000 7654 8000")
}

func TestEveryKindCanBePatchedAndIsCheckedForMisspeltFields(t *testing.T) {
	for _, child := range Children() {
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
	labelled, err := renderSpec("{" + everything + ", commonAnnotations: {note: x, sketchlog.io/own: '9'}, commonLabels: {cost: a, sketchlog-cluster: b}}")
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range labelled.Objects {
		id := object.GetKind() + "/" + object.GetName()
		want := map[string]string{"Deployment": "a a"}[object.GetKind()]
		if have := field(t, labelled, id, "..labels.cost"); have != want && (want != "" || have != "a") {
			t.Errorf("%s has the label as %q", id, have)
		}
		if have := field(t, labelled, id, "..annotations.note"); have != "x" || object.GetAnnotations()["note"] != "x" {
			t.Errorf("%s has the annotation as %q", id, have)
		}
		for _, same := range []string{"..selector", "..podSelector", "..sketchlog-cluster", `.metadata.annotations.sketchlog\.io/own`} {
			if diff := cmp.Diff(field(t, plain, id, same), field(t, labelled, id, same)); diff != "" {
				t.Errorf("%s %s: %s", id, same, diff)
			}
		}
	}
}

func TestTheClaimRecordsWhichOfItsMetadataIsCommon(t *testing.T) {
	const claimID = "PersistentVolumeClaim/data-a-sketchlog-0"
	expectField(t, "{}", claimID, ".metadata.annotations", "")
	expectField(t, "{commonLabels: {b: '2', a: '1'}, commonAnnotations: {d: x, c: x}}", claimID, ".metadata.annotations",
		`{"c":"x","d":"x","sketchlog.io/common-annotations":"c,d","sketchlog.io/common-labels":"a=1,b=2"}`)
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
		expectError(t, "{"+spec+"}", want)
	}
}
