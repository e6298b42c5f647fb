package render

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// These do not follow the servers', so that an edit of spec.resources never restarts the store.
// All four are set, because a ResourceQuota refuses a pod that lacks one that it counts.
var defaultStoreResources = crds.Resources{
	Requests: corev1.ResourceList{"cpu": resource.MustParse("50m"), "memory": resource.MustParse("64Mi")},
	Limits:   corev1.ResourceList{"cpu": resource.MustParse("500m"), "memory": resource.MustParse("256Mi")},
}

// values is all that the templates see: the spec, and every decision made from it.
type values struct {
	Cluster, Namespace string
	Name               string // of the child that is being rendered

	Spec            crds.Spec
	Situation       Situation
	Alpha           string
	PullPolicy      corev1.PullPolicy
	Resources       amounts
	LauncherHash    string
	Token           *crds.SecretRef
	NamespaceTokens *crds.SecretRef
	Store           store
	Database        *crds.Database
	Backup          *backup
}

type store struct {
	Replicas  int32
	Ephemeral bool
	Resources amounts
}

func newValues(cluster *crds.SketchLogCluster, situation Situation) *values {
	spec := cluster.Spec
	storage := cmp.Or(spec.Storage, &crds.Storage{})
	v := &values{
		Cluster:      cluster.Name,
		Namespace:    cmp.Or(cluster.Namespace, "default"),
		Spec:         spec,
		Situation:    situation,
		Alpha:        strconv.FormatFloat(spec.Alpha, 'f', -1, 64),
		PullPolicy:   podpatch.PullPolicy(spec.Image),
		Resources:    newAmounts(spec.Resources),
		LauncherHash: launcher().sourceHash,
		Database:     storage.Database,
		Store: store{
			Replicas:  min(*spec.Replicas, 1),
			Ephemeral: storage.Ephemeral,
			Resources: amountsOr(storage.Resources, defaultStoreResources),
		},
	}
	if spec.Auth != nil {
		v.Token = spec.Auth.TokenSecretRef
		v.NamespaceTokens = spec.Auth.NamespaceTokensSecretRef
	}
	if spec.Backup != nil {
		v.Backup = newBackup(v)
	}
	return v
}

// NameOf returns the name of the object that another template makes.
func (v *values) NameOf(template string) string {
	i := slices.IndexFunc(table, func(c Child) bool { return c.template == template })
	return table[i].Name(v.Cluster)
}

// amounts are a container's requests and limits, without those that are empty.
type amounts map[string]map[corev1.ResourceName]string

func newAmounts(resources crds.Resources) amounts {
	all := amounts{}
	for kind, list := range map[string]corev1.ResourceList{"requests": resources.Requests, "limits": resources.Limits} {
		for name, amount := range list {
			if all[kind] == nil {
				all[kind] = map[corev1.ResourceName]string{}
			}
			all[kind][name] = amount.String()
		}
	}
	return all
}

func amountsOr(resources, otherwise crds.Resources) amounts {
	own := newAmounts(resources)
	if len(own) > 0 {
		return own
	}
	return newAmounts(otherwise)
}
