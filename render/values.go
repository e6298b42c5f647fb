package render

import (
	"cmp"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

const (
	streamKiB = 130 // what the server budgets for one stream
	volumeURI = "sqlite+aiosqlite:////data/sketchlog.db"
	meshSeeds = 3 // more than one, so that a restarted first pod finds the others
)

// values is all that the templates see: the spec, and every decision made from it.
type values struct {
	Cluster, Namespace string
	Kind, Name         string // of the child that is being rendered
	ShardPod           string // the pod that it leads to, if it is a shard's Service

	Spec       crds.Spec
	Alpha      string
	QuotaMiB   int64
	PullPolicy corev1.PullPolicy
	Resources  amounts
	Volume     *crds.Volume
	VolumeURI  string
	Mesh       *mesh
	Router     *router
	Launcher   *launcher
	Mover      *mover
	Counts     counts
	Backup     *backup
	// Scripts is set if the servers mount the ConfigMap of that name.
	Scripts             bool
	OnlyServerIsDurable bool
	// GraceSeconds is 0 for Kubernetes' default.
	GraceSeconds int64
	// PreloadSeconds is the time that a pod gets to load its saved streams, or 0 if it does not.
	PreloadSeconds int64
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
	if own := newAmounts(resources); len(own) > 0 {
		return own
	}
	return newAmounts(otherwise)
}

// mesh does not depend on the number of replicas, so that scaling restarts no pod.
type mesh struct {
	Address          string
	Seeds, Allowlist []string
}

// launcher runs the server of a durable cluster.
type launcher struct {
	Command []string
	Files   map[string]string
}

func newValues(cluster *crds.SketchLogCluster, move crds.Move) *values {
	spec := cluster.Spec
	v := &values{
		Cluster:      cluster.Name,
		Namespace:    cmp.Or(cluster.Namespace, "default"),
		GraceSeconds: graceSeconds(spec, secondsToSave(spec)),
		Spec:         spec,
		Counts:       countsOf(spec, move),
		Alpha:        strconv.FormatFloat(spec.Alpha, 'f', -1, 64),
		QuotaMiB:     streamsMiB(spec.MaxStreams),
		PullPolicy:   podpatch.PullPolicy(spec.Image),
		Resources:    newAmounts(spec.Resources),
	}
	if v.Scripts = hasScripts(spec); spec.Durable() {
		v.Launcher = &launcher{Command: launcherCommand, Files: launcherFiles()}
		v.OnlyServerIsDurable = spec.Sharding == nil && *spec.Replicas <= 1
	}
	if preloads(spec) {
		v.PreloadSeconds = 4 * secondsToSave(spec)
	}
	if spec.Storage != nil {
		v.Volume, v.VolumeURI = spec.Storage.Volume, volumeURI
	}
	if spec.Mesh != nil {
		v.Mesh = &mesh{Address: v.origin("$(SKETCHLOG_NODE_ID)")}
		for ordinal := range crds.MaxMeshReplicas {
			v.Mesh.Allowlist = append(v.Mesh.Allowlist, v.origin(v.podName(ordinal)))
		}
		v.Mesh.Seeds = v.Mesh.Allowlist[:meshSeeds]
	}
	if spec.Backup != nil {
		v.Backup = newBackup(v)
	}
	if spec.Sharding != nil {
		v.Router = newRouter(v)
	}
	return v
}

// NameOf returns the name of the child that another template makes.
func (v *values) NameOf(template string) string { return childOf(template).Name(v.Cluster) }

// PeerAddress is where a launcher finds the shard whose number it puts for the braces.
func (v *values) PeerAddress() string {
	return v.host(v.NameOf("statefulset.yaml")+"-{}") + ".svc:7655"
}

func (v *values) podName(ordinal int) string {
	return fmt.Sprintf("%s-%d", v.NameOf("statefulset.yaml"), ordinal)
}

func (v *values) host(pod string) string {
	return pod + "." + v.NameOf("service-peers.yaml") + "." + v.Namespace
}

// origin leaves out the cluster's DNS domain, which the pod's search path supplies.
func (v *values) origin(pod string) string {
	return fmt.Sprintf("http://%s.svc:%d", v.host(pod), v.Spec.ContainerPort)
}

// streamsMiB is the memory that the streams may take, rounded up. Dividing first avoids overflow.
func streamsMiB(streams int64) int64 {
	return streams/1024*streamKiB + (streams%1024*streamKiB+1023)/1024
}
