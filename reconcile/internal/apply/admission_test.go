package apply

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestANewStoreMustFitEachQuotaThatCountsIt(t *testing.T) {
	pod := func(class, cpu string) corev1.PodSpec {
		limits := corev1.ResourceList{"cpu": resource.MustParse(cpu)}
		return corev1.PodSpec{PriorityClassName: class, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: limits}}}}
	}
	const full = `status: {hard: {limits.cpu: "2"}, used: {limits.cpu: "2"}}`
	const forHigh = `spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}, `
	for _, test := range []struct {
		why, quota string
		after      corev1.PodSpec
		fits       bool
	}{
		{"it takes the old one's place", full, pod("", "1"), true},
		{"it is larger", full, pod("", "1001m"), false},
		{"the quota was lowered", `status: {hard: {pods: "1"}, used: {pods: "2"}}`, pod("", "1"), false},
		{"the quota is for jobs", `spec: {scopes: [Terminating]}, ` + full, pod("", "9"), true},
		{"the quota is for another class", forHigh + full, pod("", "9"), true},
		{"the old one frees nothing of its class", forHigh + full, pod("high", "1"), false},
	} {
		var quota unstructured.Unstructured
		if err := yaml.Unmarshal([]byte("{"+test.quota+"}"), &quota.Object); err != nil {
			t.Fatal(err)
		}
		err := exceeded([]unstructured.Unstructured{quota}, pod("", "1"), test.after)
		if (err == nil) != test.fits {
			t.Errorf("%s: %v", test.why, err)
		}
	}
}
