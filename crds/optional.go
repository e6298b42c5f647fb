package crds

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Each of these fields of a Spec asks for one more child.

// DisruptionBudget asks for a PodDisruptionBudget. At most one field is set.
type DisruptionBudget struct {
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	MinAvailable   *intstr.IntOrString `json:"minAvailable,omitempty"`
}

// Ingress asks for an Ingress that publishes /v1 and /health.
type Ingress struct {
	Host          string            `json:"host,omitempty"`
	ClassName     string            `json:"className,omitempty"`
	TLSSecretName string            `json:"tlsSecretName,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

// HTTPRoute asks for a Gateway API HTTPRoute that publishes /v1 and /health.
type HTTPRoute struct {
	ParentRefs []ParentRef `json:"parentRefs,omitempty"`
	Hostnames  []string    `json:"hostnames,omitempty"`
}

// ParentRef names a Gateway, as in an HTTPRoute.
type ParentRef struct {
	Name        string  `json:"name"`
	Namespace   string  `json:"namespace,omitempty"`
	SectionName string  `json:"sectionName,omitempty"`
	Port        int32   `json:"port,omitempty"`
	Group       *string `json:"group,omitempty"` // "" is the core group
	Kind        string  `json:"kind,omitempty"`
}

// NetworkPolicy asks for a NetworkPolicy. With no From, it lets in the cluster's namespace.
type NetworkPolicy struct {
	From []networkingv1.NetworkPolicyPeer `json:"from,omitempty"`
}

// Monitoring asks for a Prometheus Operator ServiceMonitor.
type Monitoring struct {
	Interval string            `json:"interval,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Streams  []StreamChoice    `json:"streams,omitempty"`
}

// StreamChoice is the streams of a SketchLog namespace whose ids have a prefix.
type StreamChoice struct {
	Namespace string `json:"namespace"`
	Prefix    string `json:"prefix,omitempty"`
}
