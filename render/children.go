package render

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"sketchlog.io/operator/crds"
)

// Role is what a child is for. Code that treats a child specially asks for its role, not its name.
type Role string

// The roles. Two rows share one where the kind of object makes no difference.
const (
	RoleSettings      Role = "settings"       // the ConfigMap of settings
	RoleServers       Role = "servers"        // the servers' Deployment
	RoleService       Role = "service"        // the Service that clients use
	RoleScripts       Role = "scripts"        // the ConfigMap with the launcher
	RoleStore         Role = "store"          // the store's Deployment
	RoleStoreService  Role = "store-service"  // the Service through which the servers reach the store
	RoleBudget        Role = "budget"         // the servers' PodDisruptionBudget
	RoleNetworkPolicy Role = "network-policy" // limits who can reach the pods
	RolePublisher     Role = "publisher"      // lets in clients from outside Kubernetes
	RoleMonitor       Role = "monitor"        // has Prometheus scrape the servers
	RoleClaim         Role = "claim"          // the store's PersistentVolumeClaim
)

// Child describes one object that a cluster can have. The operator watches, writes and prunes
// exactly the objects in [Children].
type Child struct {
	Kind     string
	Resource schema.GroupVersionResource
	// Suffix follows the cluster's name in the child's.
	Suffix string
	Role   Role
	// Optional marks a kind whose API, or the right to it, may be missing. The operator sends no
	// request about it until a cluster asks for one.
	Optional bool

	prefix   string
	template string
	wanted   func(crds.Spec) bool
	goType   reflect.Type // says how a patch merges
}

var (
	core       = corev1.SchemeGroupVersion
	apps       = appsv1.SchemeGroupVersion
	policy     = policyv1.SchemeGroupVersion
	networking = networkingv1.SchemeGroupVersion
	gateway    = schema.GroupVersion(gatewayv1.GroupVersion)
	monitoring = monitoringv1.SchemeGroupVersion
)

// table has every object, in the order in which they are printed.
var table = []Child{
	row[corev1.ConfigMap](core, "configmaps", Child{Role: RoleSettings, template: "configmap.yaml", Suffix: "-config", wanted: always}),
	row[appsv1.Deployment](apps, "deployments", Child{Role: RoleServers, template: "deployment.yaml", Suffix: "-sketchlog", wanted: always}),
	row[corev1.Service](core, "services", Child{Role: RoleService, template: "service.yaml", Suffix: "-sketchlog", wanted: always}),
	row[corev1.ConfigMap](core, "configmaps", Child{Role: RoleScripts, template: "scripts.yaml", Suffix: "-scripts", wanted: always}),
	Claim,
	row[appsv1.Deployment](apps, "deployments", Child{Role: RoleStore, template: "store-deployment.yaml", Suffix: "-store", wanted: hasStore}),
	row[corev1.Service](core, "services", Child{Role: RoleStoreService, template: "store-service.yaml", Suffix: "-store", wanted: hasStore}),

	optional[policyv1.PodDisruptionBudget](policy, "poddisruptionbudgets", RoleBudget, func(s crds.Spec) bool { return s.DisruptionBudget != nil }),
	optional[networkingv1.NetworkPolicy](networking, "networkpolicies", RoleNetworkPolicy, func(s crds.Spec) bool { return s.NetworkPolicy != nil }),
	optional[networkingv1.Ingress](networking, "ingresses", RolePublisher, func(s crds.Spec) bool { return s.Ingress != nil }),
	optional[gatewayv1.HTTPRoute](gateway, "httproutes", RolePublisher, func(s crds.Spec) bool { return s.HTTPRoute != nil }),
	optional[monitoringv1.ServiceMonitor](monitoring, "servicemonitors", RoleMonitor, func(s crds.Spec) bool { return s.Monitoring != nil }),
}

// Claim is rendered like a child, but outlives its cluster: it has no owner, and is never pruned.
var Claim = row[corev1.PersistentVolumeClaim](core, "persistentvolumeclaims",
	Child{Role: RoleClaim, template: "claim.yaml", prefix: "data-", Suffix: "-sketchlog-0", wanted: onVolume})

// row fills in the kind of a child whose Go type is T.
func row[T any](api schema.GroupVersion, resource string, c Child) Child {
	c.goType = reflect.TypeFor[T]()
	c.Kind = c.goType.Name()
	c.Resource = api.WithResource(resource)
	return c
}

// optional is a row whose template is named after its kind.
func optional[T any](api schema.GroupVersion, resource string, role Role, wanted func(crds.Spec) bool) Child {
	c := row[T](api, resource, Child{Role: role, Suffix: "-sketchlog", wanted: wanted, Optional: true})
	c.template = strings.ToLower(c.Kind) + ".yaml"
	return c
}

func always(crds.Spec) bool        { return true }
func hasStore(spec crds.Spec) bool { return spec.StorageKind() != crds.StorageDatabase }
func onVolume(spec crds.Spec) bool { return spec.StorageKind() == crds.StorageVolume }

// Children returns every child that a cluster can have, in the order in which they are printed.
// The claim is not one of them.
func Children() []Child {
	return slices.DeleteFunc(slices.Clone(table), func(c Child) bool { return c.Role == RoleClaim })
}

// Name returns the child's name in the cluster of the given name.
func (c Child) Name(cluster string) string { return c.prefix + cluster + c.Suffix }

// IsWanted reports whether a spec has the child.
func (c Child) IsWanted(spec crds.Spec) bool { return c.wanted(spec) }

// IsWorkload reports whether the child runs pods.
func (c Child) IsWorkload() bool { return c.Role == RoleServers || c.Role == RoleStore }

var claimName = regexp.MustCompile(`^data-(.+)-sketchlog-(0|[1-9][0-9]{0,8})$`)

// ClaimName returns the name of the PersistentVolumeClaim that has a cluster's streams.
func ClaimName(cluster string) string { return Claim.Name(cluster) }

// ParseClaimName returns the cluster to which a claim of this name belongs, whatever its labels.
// The store's has the ordinal 0. Only an earlier release's can have another.
func ParseClaimName(name string) (cluster string, ordinal int32, ok bool) {
	match := claimName.FindStringSubmatch(name)
	if match == nil {
		return "", 0, false
	}
	number, _ := strconv.ParseInt(match[2], 10, 32) // nine digits fit
	return match[1], int32(number), true
}
