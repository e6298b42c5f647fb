package diff

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// bookkeeping has the paths of what a user would not call an object's content.
var bookkeeping = [][]string{
	{"apiVersion"}, {"kind"}, {"status"},
	{"metadata", "annotations", observe.HashAnnotation},
	{"metadata", "annotations", render.StorageUsedAnnotation},
	{"metadata", "annotations", render.CommonLabelsAnnotation},
	{"metadata", "annotations", render.CommonAnnotationsAnnotation},
	{"metadata", "annotations", render.InventoryAnnotation},
	{"metadata", "annotations", "deployment.kubernetes.io/revision"},
	{"data", render.ExpectsDataVariable},           // it follows the status
	{"spec", "template", "spec", "serviceAccount"}, // an alias of serviceAccountName
	{"spec", "template", "metadata", "annotations", "sketchlog.io/config-hash"},
}

func withoutBookkeeping(object *unstructured.Unstructured) map[string]any {
	content := object.DeepCopy().Object
	metadata, _ := content["metadata"].(map[string]any)
	content["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	for _, path := range bookkeeping {
		unstructured.RemoveNestedField(content, path...)
	}
	labels, _ := metadata["labels"].(map[string]any)
	maps.DeleteFunc(labels, func(key string, _ any) bool { return strings.HasPrefix(key, render.HostLabelPrefix) })
	files, _ := content["binaryData"].(map[string]any)
	for name, encoded := range files {
		sum := sha256.Sum256(fmt.Append(nil, encoded))
		files[name] = fmt.Sprintf("(binary, %x)", sum[:6])
	}
	return content
}

// serverDefaults are the values that Kubernetes gives the fields of our kinds when they are left out.
// A name that means something else elsewhere has its parent in front.
var serverDefaults = map[string]string{
	"allocateLoadBalancerNodePorts":      "true",
	"fieldRef.apiVersion":                "v1",
	"defaultMode":                        "420",
	"divisor":                            "0",
	"dnsPolicy":                          "ClusterFirst",
	"externalTrafficPolicy":              "Cluster",
	"failureThreshold":                   "3",
	"internalTrafficPolicy":              "Cluster",
	"ipFamilyPolicy":                     "SingleStack",
	"periodSeconds":                      "10",
	"progressDeadlineSeconds":            "600",
	"protocol":                           "TCP",
	"resources":                          "map[]",
	"spec.restartPolicy":                 "Always",
	"revisionHistoryLimit":               "10",
	"schedulerName":                      "default-scheduler",
	"scheme":                             "HTTP",
	"securityContext":                    "map[]",
	"grpc.service":                       "",
	"sessionAffinity":                    "None",
	"successThreshold":                   "1",
	"spec.terminationGracePeriodSeconds": "30",
	"terminationMessagePath":             "/dev/termination-log",
	"terminationMessagePolicy":           "File",
	"timeoutSeconds":                     "1",
	"volumeMode":                         "Filesystem",
}

func filledIn(parent, key string, value any) (byServer, allocated bool) {
	if slices.Contains([]string{"labels", "annotations", "data", "nodeSelector", "matchLabels", "selector"}, parent) {
		return false, false // the keys are the user's
	}
	if slices.Contains([]string{"nodePort", "healthCheckNodePort", "clusterIP", "clusterIPs", "ipFamilies"}, key) {
		return true, true
	}
	byDefault, known := serverDefaults[key]
	if !known {
		byDefault, known = serverDefaults[parent+"."+key]
	}
	return known && byDefault == fmt.Sprint(value), false
}
