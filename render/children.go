package render

import (
	"fmt"
	"reflect"
	"slices"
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
	RoleSettings      Role = "settings"       // the servers' ConfigMap
	RoleServers       Role = "servers"        // their Deployment or StatefulSet
	RoleService       Role = "service"        // the Service that clients use
	RolePeers         Role = "peers"          // the StatefulSet's headless Service
	RoleFiles         Role = "files"          // a ConfigMap of scripts or configuration that pods mount
	RoleRouter        Role = "router"         // the Deployment in front of shards
	RoleMover         Role = "mover"          // the Deployment that starts a move to another number of shards
	RoleShard         Role = "shard"          // the Service through which the routers reach one shard
	RoleBudget        Role = "budget"         // the servers' PodDisruptionBudget
	RoleRouterBudget  Role = "router-budget"  // the routers' PodDisruptionBudget
	RoleNetworkPolicy Role = "network-policy" // limits who can reach the pods
	RolePublisher     Role = "publisher"      // lets in clients from outside Kubernetes
	RoleMonitor       Role = "monitor"        // has Prometheus scrape the servers, or the routers
)

// Child describes one object that a cluster can have. The operator watches, writes and prunes
// exactly the objects in [Children].
type Child struct {
	Kind     string
	Resource schema.GroupVersionResource
	// Suffix follows the cluster's name in the child's.
	Suffix string
	Role   Role
	// RunsServers is true for [RoleServers].
	RunsServers bool
	// Optional marks a kind whose API, or the right to it, may be missing. The operator sends no
	// request about it until a cluster asks for one.
	Optional bool
	// PruneAfterRollout keeps a child that is no longer wanted until the wanted workloads are up,
	// because old pods may still need it. Any other child is pruned at once.
	PruneAfterRollout bool

	template string
	field    string // the field of the spec that asks for an optional child
	wanted   func(crds.Spec) bool
	shard    int32        // for [RoleShard]
	goType   reflect.Type // says how a patch merges
}

var (
	core, apps, policy              = corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, policyv1.SchemeGroupVersion
	networking, gateway, monitoring = networkingv1.SchemeGroupVersion, schema.GroupVersion(gatewayv1.GroupVersion), monitoringv1.SchemeGroupVersion
)

var children = append([]Child{
	row[corev1.ConfigMap](core, "configmaps", Child{Role: RoleSettings, template: "configmap.yaml", Suffix: "-config", wanted: always}),
	row[appsv1.Deployment](apps, "deployments", Child{Role: RoleServers, template: "deployment.yaml", Suffix: "-sketchlog", wanted: stateless, PruneAfterRollout: true}),
	row[appsv1.StatefulSet](apps, "statefulsets", Child{Role: RoleServers, template: "statefulset.yaml", Suffix: "-sketchlog", wanted: crds.Spec.Stateful, PruneAfterRollout: true}),
	row[corev1.Service](core, "services", Child{Role: RoleService, template: "service.yaml", Suffix: "-sketchlog", wanted: always}),
	row[corev1.Service](core, "services", Child{Role: RolePeers, template: "service-peers.yaml", Suffix: "-peers", wanted: crds.Spec.Stateful, PruneAfterRollout: true}),
	row[corev1.ConfigMap](core, "configmaps", Child{Role: RoleFiles, template: "scripts.yaml", Suffix: "-scripts", wanted: hasScripts, PruneAfterRollout: true}),
	row[corev1.ConfigMap](core, "configmaps", Child{Role: RoleFiles, template: "router-config.yaml", Suffix: "-router", wanted: sharded, PruneAfterRollout: true}),
	row[appsv1.Deployment](apps, "deployments", Child{Role: RoleRouter, template: "router.yaml", Suffix: "-router", wanted: sharded, PruneAfterRollout: true}),
	row[appsv1.Deployment](apps, "deployments", Child{Role: RoleMover, template: "mover.yaml", Suffix: "-mover", wanted: onlyDuringMoves}),

	budget,
	optional[networkingv1.NetworkPolicy](networking, "networkpolicies", RoleNetworkPolicy, "networkPolicy", func(s crds.Spec) bool { return s.NetworkPolicy != nil }),
	optional[networkingv1.Ingress](networking, "ingresses", RolePublisher, "ingress", func(s crds.Spec) bool { return s.Ingress != nil }),
	optional[gatewayv1.HTTPRoute](gateway, "httproutes", RolePublisher, "httpRoute", func(s crds.Spec) bool { return s.HTTPRoute != nil }),
	monitor,
	forRouters(budget, RoleRouterBudget),
	forRouters(monitor, RoleMonitor),
}, shardServices()...)

var (
	budget  = optional[policyv1.PodDisruptionBudget](policy, "poddisruptionbudgets", RoleBudget, "disruptionBudget", func(s crds.Spec) bool { return s.DisruptionBudget != nil })
	monitor = optional[monitoringv1.ServiceMonitor](monitoring, "servicemonitors", RoleMonitor, "monitoring", func(s crds.Spec) bool { return s.Monitoring != nil })
)

// row fills in the kind of a child whose Go type is T.
func row[T any](api schema.GroupVersion, resource string, c Child) Child {
	c.goType, c.RunsServers = reflect.TypeFor[T](), c.Role == RoleServers
	c.Kind, c.Resource = c.goType.Name(), api.WithResource(resource)
	return c
}

// optional is a row whose template is named after its kind.
func optional[T any](api schema.GroupVersion, resource string, role Role, field string, wanted func(crds.Spec) bool) Child {
	c := row[T](api, resource, Child{Role: role, field: "spec." + field, Suffix: "-sketchlog", wanted: wanted, Optional: true})
	c.template = strings.ToLower(c.Kind) + ".yaml"
	return c
}

// forRouters is the row that does for the routers what an optional one does for the servers.
func forRouters(servers Child, role Role) Child {
	c := servers
	c.Role, c.Suffix, c.template = role, "-router", "router-"+servers.template
	c.wanted = func(spec crds.Spec) bool { return sharded(spec) && servers.wanted(spec) }
	return c
}

func shardServices() (rows []Child) {
	for shard := range int32(crds.MaxShards) {
		c := Child{Role: RoleShard, template: "service-shard.yaml", Suffix: fmt.Sprint("-shard-", shard), shard: shard, wanted: sharded, PruneAfterRollout: true}
		rows = append(rows, row[corev1.Service](core, "services", c))
	}
	return rows
}

func always(crds.Spec) bool          { return true }
func onlyDuringMoves(crds.Spec) bool { return false }
func stateless(spec crds.Spec) bool  { return !spec.Stateful() }
func hasScripts(spec crds.Spec) bool { return preloads(spec) || spec.Durable() }
func sharded(spec crds.Spec) bool    { return spec.Sharding != nil }

// Children returns every child that a cluster can have, in the order in which they are printed.
// The rows of [RoleShard] come last, one for each shard that a cluster can have.
func Children() []Child { return slices.Clone(children) }

// Name returns the child's name in the cluster of the given name.
func (c Child) Name(cluster string) string { return cluster + c.Suffix }

func childOf(template string) Child {
	return children[slices.IndexFunc(children, func(c Child) bool { return c.template == template })]
}

// IsWorkload reports whether the child runs pods.
func (c Child) IsWorkload() bool {
	return c.Role == RoleServers || c.Role == RoleRouter || c.Role == RoleMover
}
