package render

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Topology is how several servers share the streams.
type Topology int

// The topologies.
const (
	Plain   Topology = iota // each server answers for the events that it took
	Mesh                    // each server also has a copy of the others' events
	Sharded                 // each stream has one home
)

// Storage is where the servers keep their streams.
type Storage int

// The kinds of storage.
const (
	Memory   Storage = iota // nowhere else: a restart loses them
	Volume                  // on a claim for each pod
	Database                // wherever SKETCHLOG_DB_URI leads
)

// Servers is how a cluster's servers run, as far as that decides what becomes of their streams.
type Servers struct {
	Topology Topology
	Replicas int32
	// Shards is 0 without sharding. It differs from Replicas only during a move, or if someone has scaled the workload by hand.
	Shards  int32
	Storage Storage
	// Location is equal for servers that read the same saved streams. It is empty for the usual place on a volume.
	Location   string
	MaxStreams int64
	// GraceSeconds is the time that a stopping server gets, and SaveSeconds the time that it may need.
	GraceSeconds, SaveSeconds int64
	Auth                      bool
	// Durable servers have every accepted event on their volume, and need no time to save.
	Durable bool
	// Backup is the URL under which the servers keep their copies, or empty.
	Backup string
}

// ServersOf describes the servers' Deployment or StatefulSet, rendered or live. maxStreams is the
// value in their ConfigMap, which a variable of the pod overrides.
func ServersOf(workload *unstructured.Unstructured, maxStreams int64) Servers {
	spec := specOf(workload)
	pod := spec.Template.Spec
	server := serverOf(pod)
	s := Servers{Topology: TopologyOf(pod), Replicas: spec.Replicas, MaxStreams: streamsOf(server, maxStreams), Auth: RequiresToken(pod), Durable: IsDurable(pod)}
	s.GraceSeconds, s.SaveSeconds = TimesToStop(pod, maxStreams)
	s.Backup = backupOf(pod)

	// A durable pod is the same with or without sharding, so ask the claim template, which nobody can edit.
	if s.Durable && (len(spec.Claims) == 0 || spec.Claims[0].Labels[ShardsKey] == "") {
		s.Topology = Plain
	}
	if s.Topology == Sharded {
		s.Shards = spec.Replicas
		if shards, err := strconv.ParseInt(workload.GetAnnotations()[ShardsKey], 10, 32); err == nil {
			s.Shards = int32(shards)
		}
	}

	if uri := variable(server, "SKETCHLOG_DB_URI"); uri != nil {
		if s.Storage = Database; len(spec.Claims) > 0 {
			s.Storage = Volume
		}
		if mount := mountThatHidesClaim(server); s.Storage == Database || uri.Value != volumeURI || mount != nil {
			location, _ := json.Marshal([]any{uri, mount}) // cannot fail for these types
			s.Location = string(location)
		}
	}
	return s
}

// TopologyOf returns the topology that a server's pod is part of. Any durable pod could be a shard.
func TopologyOf(pod corev1.PodSpec) Topology {
	switch server := serverOf(pod); {
	case variable(server, "SKETCHLOG_SHARD") != nil:
		return Sharded
	case variable(server, "SKETCHLOG_PEERS") != nil:
		return Mesh
	}
	return Plain
}

// TimesToStop returns the grace period of a server's pod, and the time that it may need to save.
// maxStreams is as for [ServersOf].
func TimesToStop(pod corev1.PodSpec, maxStreams int64) (graceSeconds, saveSeconds int64) {
	if server := serverOf(pod); variable(server, "SKETCHLOG_DB_URI") != nil && !IsDurable(pod) {
		saveSeconds = SecondsToSave(streamsOf(server, maxStreams), server.Resources.Limits.Cpu())
	}
	return *cmp.Or(pod.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds))), saveSeconds
}

func streamsOf(server corev1.Container, fromConfigMap int64) int64 {
	if own := variable(server, "SKETCHLOG_MAX_STREAMS"); own != nil {
		if streams, err := strconv.ParseInt(own.Value, 10, 64); err == nil {
			return streams
		}
	}
	return fromConfigMap
}

// RequiresToken reports whether the server of a pod is given a token to require.
func RequiresToken(pod corev1.PodSpec) bool {
	token := variable(serverOf(pod), "SKETCHLOG_AUTH_TOKEN")
	return token != nil && (token.ValueFrom != nil || token.Value != "")
}

// workloadSpec is what matters here in the spec of a Deployment or StatefulSet.
type workloadSpec struct {
	Replicas int32                          `json:"replicas"`
	Template corev1.PodTemplateSpec         `json:"template"`
	Claims   []metav1.PartialObjectMetadata `json:"volumeClaimTemplates"`
}

func specOf(workload *unstructured.Unstructured) (spec workloadSpec) {
	object, _ := workload.Object["spec"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object, &spec) // the merge or the API server has checked the types
	return spec
}

// ServerContainer is the name of the container that runs SketchLog.
const ServerContainer = "sketchlog"

// serverOf falls back on the first container, in case someone has renamed ours.
func serverOf(pod corev1.PodSpec) corev1.Container {
	if len(pod.Containers) == 0 {
		return corev1.Container{}
	}
	return pod.Containers[max(0, slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == ServerContainer }))]
}

func variable(container corev1.Container, name string) *corev1.EnvVar {
	if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return &container.Env[i]
	}
	return nil
}
