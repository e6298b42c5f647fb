package diff

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// withoutBookkeeping returns a copy with only what a user would call the object's content.
func withoutBookkeeping(object *unstructured.Unstructured) map[string]any {
	content := object.DeepCopy().Object
	delete(content, "apiVersion")
	delete(content, "kind")
	delete(content, "status")

	annotations := object.GetAnnotations()
	delete(annotations, observe.HashAnnotation)
	delete(annotations, observe.StorageUsedAnnotation)
	delete(annotations, render.CommonLabelsAnnotation)
	delete(annotations, render.CommonAnnotationsAnnotation)
	delete(annotations, render.InventoryAnnotation)
	delete(annotations, "deployment.kubernetes.io/revision")
	kept := &unstructured.Unstructured{Object: content}
	delete(content, "metadata")
	kept.SetLabels(object.GetLabels())
	if len(annotations) > 0 {
		kept.SetAnnotations(annotations)
	}

	unstructured.RemoveNestedField(content, "data", render.ExpectsDataVariable) // it follows the status
	files, _ := content["binaryData"].(map[string]any)
	for name, encoded := range files {
		sum := sha256.Sum256(fmt.Append(nil, encoded))
		files[name] = fmt.Sprintf("(binary, %x)", sum[:6])
	}

	pod := []string{"spec", "template"}
	unstructured.RemoveNestedField(content, append(pod, "spec", "serviceAccount")...) // an alias of serviceAccountName
	hashPath := slices.Concat(pod, []string{"metadata", "annotations"})
	unstructured.RemoveNestedField(content, append(hashPath, "sketchlog.io/config-hash")...)
	if rest, _, _ := unstructured.NestedMap(content, hashPath...); len(rest) == 0 {
		unstructured.RemoveNestedField(content, hashPath...)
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

// Text shows a value on one line. A string is bare unless that would hide something.
func Text(value any) string {
	text, isString := value.(string)
	if !isString {
		data, _ := json.Marshal(value) // cannot fail: it was decoded from JSON
		return string(data)
	}
	if text == "" || text != strings.TrimSpace(text) || strings.ContainsAny(text, `"→`) ||
		strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
