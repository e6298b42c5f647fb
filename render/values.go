package render

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
)

const (
	streamKiB = 130 // what the server budgets for one stream
	meshSeeds = 3   // more than one, so that a restarted first pod finds the others
)

// values is all that the templates see: the spec, and every decision made from it.
type values struct {
	Name, Namespace                        string
	ConfigMapName, WorkloadName, PeersName string

	Spec       crds.Spec
	Alpha      string
	QuotaMiB   int64
	ConfigHash string
	PullPolicy corev1.PullPolicy
	Resources  map[string]map[corev1.ResourceName]string
	Volume     *crds.Volume
	Mesh       *mesh
}

// mesh does not depend on the number of replicas, so that scaling restarts no pod.
type mesh struct {
	Address          string
	Seeds, Allowlist []string
}

func newValues(cluster *crds.SketchLogCluster) *values {
	spec := cluster.Spec
	v := &values{
		Name:          cluster.Name,
		Namespace:     cmp.Or(cluster.Namespace, "default"),
		ConfigMapName: cluster.Name + "-config",
		WorkloadName:  cluster.Name + "-sketchlog",
		PeersName:     cluster.Name + "-peers",
		Spec:          spec,
		Alpha:         strconv.FormatFloat(spec.Alpha, 'f', -1, 64),
		QuotaMiB:      streamsMiB(spec.MaxStreams),
		PullPolicy:    pullPolicy(spec.Image),
		Resources:     map[string]map[corev1.ResourceName]string{},
	}
	for kind, list := range map[string]corev1.ResourceList{"requests": spec.Resources.Requests, "limits": spec.Resources.Limits} {
		for name, amount := range list {
			if v.Resources[kind] == nil {
				v.Resources[kind] = map[corev1.ResourceName]string{}
			}
			v.Resources[kind][name] = amount.String()
		}
	}
	if spec.Storage != nil {
		v.Volume = spec.Storage.Volume
	}
	if spec.Mesh != nil {
		v.Mesh = &mesh{Address: v.origin("$(SKETCHLOG_NODE_ID)")}
		for ordinal := range crds.MaxMeshReplicas {
			v.Mesh.Allowlist = append(v.Mesh.Allowlist, v.origin(fmt.Sprintf("%s-%d", v.WorkloadName, ordinal)))
		}
		v.Mesh.Seeds = v.Mesh.Allowlist[:meshSeeds]
	}
	return v
}

// origin leaves out the cluster's DNS domain, which the pod's search path supplies.
func (v *values) origin(pod string) string {
	return fmt.Sprintf("http://%s.%s.%s.svc:%d", pod, v.PeersName, v.Namespace, v.Spec.ContainerPort)
}

// streamsMiB is the memory that the streams may take, rounded up. Dividing first avoids overflow.
func streamsMiB(streams int64) int64 {
	return streams/1024*streamKiB + (streams%1024*streamKiB+1023)/1024
}

// pullPolicy is what Kubernetes would choose for a new pod with this image.
func pullPolicy(image string) corev1.PullPolicy {
	name, _, hasDigest := strings.Cut(image, "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || !hasTag && !hasDigest {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}
