// Package crds is the SketchLogCluster API: its Go types, defaults and validation, and the reading
// of files that hold clusters. Defaults and limits come from the embedded crd.yaml, so what the
// API server refuses is refused here too. This package also checks what a CRD cannot, such as podTemplate.
package crds

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The names of the resource.
const (
	Group      = "sketchlog.io"
	Version    = "v1alpha1"
	APIVersion = Group + "/" + Version
	Kind       = "SketchLogCluster"
	Resource   = "sketchlogclusters"
)

// SketchLogCluster is a set of SketchLog servers, and the store that keeps their streams.
type SketchLogCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec is what the user wants. A zero field takes its default; crd.yaml describes each one.
type Spec struct {
	Replicas      *int32             `json:"replicas,omitempty"`
	Image         string             `json:"image,omitempty"`
	MaxStreams    int64              `json:"maxStreams,omitempty"`
	RetentionDays int64              `json:"retentionDays,omitempty"`
	SketchType    string             `json:"sketchType,omitempty"`
	Alpha         float64            `json:"alpha,omitempty"`
	ServiceType   corev1.ServiceType `json:"serviceType,omitempty"`
	Resources     Resources          `json:"resources,omitzero"`
	Paused        bool               `json:"paused,omitempty"`
	KeepData      *bool              `json:"keepData,omitempty"`
	ContainerPort int32              `json:"containerPort,omitempty"`
	Auth          *Auth              `json:"auth,omitempty"`
	Storage       *Storage           `json:"storage,omitempty"`
	Backup        *Backup            `json:"backup,omitempty"`
	RestoreFrom   *RestoreFrom       `json:"restoreFrom,omitempty"`
	Service       Service            `json:"service,omitzero"`

	MaxStreamsPerNamespace int64 `json:"maxStreamsPerNamespace,omitempty"`
	// PodTemplate is a strategic-merge patch, which a typed struct cannot hold.
	PodTemplate map[string]any `json:"podTemplate,omitempty"`

	CommonLabels      map[string]string `json:"commonLabels,omitempty"`
	CommonAnnotations map[string]string `json:"commonAnnotations,omitempty"`
	Patches           []Patch           `json:"patches,omitempty"`

	DisruptionBudget *DisruptionBudget `json:"disruptionBudget,omitempty"`
	Ingress          *Ingress          `json:"ingress,omitempty"`
	HTTPRoute        *HTTPRoute        `json:"httpRoute,omitempty"`
	NetworkPolicy    *NetworkPolicy    `json:"networkPolicy,omitempty"`
	Monitoring       *Monitoring       `json:"monitoring,omitempty"`

	// These are accepted so that older files still apply, and have no effect.
	Mesh     map[string]any `json:"mesh,omitzero"`
	Sharding map[string]any `json:"sharding,omitzero"`
}

// KeepsData reports whether an edit that would lose events is held back.
func (s Spec) KeepsData() bool { return s.KeepData == nil || *s.KeepData }

// IsAnonymous reports whether the cluster may be published with no token.
func (s Spec) IsAnonymous() bool { return s.Auth != nil && s.Auth.Anonymous }

// Resources are the requests and limits of a container.
type Resources struct {
	Requests corev1.ResourceList `json:"requests,omitempty"`
	Limits   corev1.ResourceList `json:"limits,omitempty"`
}

// SecretRef names one key of a Secret in the cluster's namespace.
type SecretRef struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// Auth says who may use the servers' API. The zero value means the same as none.
type Auth struct {
	TokenSecretRef           *SecretRef `json:"tokenSecretRef,omitempty"`
	NamespaceTokensSecretRef *SecretRef `json:"namespaceTokensSecretRef,omitempty"`
	Anonymous                bool       `json:"anonymous,omitempty"`
}

// Backup copies the store's file to a bucket all the time, and fills an empty claim from there.
type Backup struct {
	URL         string     `json:"url"`
	Endpoint    string     `json:"endpoint,omitempty"`
	Region      string     `json:"region,omitempty"`
	SecretName  string     `json:"secretName,omitempty"`
	CASecretRef *SecretRef `json:"caSecretRef,omitempty"`
	Retention   string     `json:"retention,omitempty"`
	Image       string     `json:"image,omitempty"`
	Resources   Resources  `json:"resources,omitzero"`
}

// RetentionTime returns the retention of a valid spec.
func (b Backup) RetentionTime() time.Duration {
	days, rest, hasDays := strings.Cut(b.Retention, "d")
	if !hasDays {
		days, rest = "0", b.Retention
	}
	count, _ := strconv.Atoi(days)
	remainder, _ := time.ParseDuration(rest) // 0 if there is none
	return time.Duration(count)*24*time.Hour + remainder
}

// RestoreFrom names the copy from which a new cluster's empty claim is filled.
type RestoreFrom struct {
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Time      string `json:"time,omitempty"`
}

// Service is extra metadata for the cluster's Service.
type Service struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Patch is a strategic-merge patch on one child.
type Patch struct {
	Kind  string         `json:"kind"`
	Name  string         `json:"name,omitempty"`
	Patch map[string]any `json:"patch"`
}

// Phase sums up a cluster's state in a word.
type Phase string

// The phases.
const (
	PhaseReady   Phase = "Ready"   // every replica of the current spec is available
	PhasePending Phase = "Pending" // on its way, or with changes held back
	PhaseError   Phase = "Error"   // needs a person
)

// Status is what the operator last saw.
type Status struct {
	Phase              Phase              `json:"phase,omitempty"`
	Message            string             `json:"message,omitempty"`
	LastReconcileTime  metav1.Time        `json:"lastReconcileTime,omitzero"`
	ObservedGeneration int64              `json:"observedGeneration"`
	Replicas           int32              `json:"replicas"`
	ReadyReplicas      int32              `json:"readyReplicas"`
	Selector           string             `json:"selector,omitempty"`
	Warnings           []string           `json:"warnings,omitempty"`
	WarningCount       int32              `json:"warningCount,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	// Claim is set once the claim has been seen bound. It tells a lost claim from a new cluster.
	Claim string `json:"claim,omitempty"`
	// StorageUsed is set once the cluster has served from its volume or database. It tells a blank one from a new one.
	StorageUsed StorageKind `json:"storageUsed,omitempty"`
	Accepted    Accepted    `json:"accepted,omitzero"`
	LastFill    Fill        `json:"lastFill,omitzero"`
}

// Fill says what has filled the empty claim of a cluster with a backup. The store's pod reports it.
type Fill struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Source is empty unless it was spec.restoreFrom.
	Source string `json:"source"`
}

// ConditionHeld is there while a change is held back, whatever else the status reports.
const ConditionHeld = "Held"

// Accepted is the operator's record of what is in force. While an edit is held back or refused,
// the children are kept as this record says. It is a stored format.
type Accepted struct {
	// Spec is the last spec that was accepted, as JSON.
	Spec string `json:"spec,omitempty"`
}
