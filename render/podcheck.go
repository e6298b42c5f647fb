package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

const (
	fromAuth    = "the servers and the store must agree on tokens; use spec.auth"
	fromStorage = "servers keep no streams themselves; use spec.storage"
	fromUpgrade = "the operator sets it during an upgrade"
	fromBackup  = "it comes from spec.backup and spec.restoreFrom"
)

// guardedVariables may be set by no patch, even where a template does not set them. Each has its reason.
var guardedVariables = map[string]string{
	"SKETCHLOG_AUTH_TOKEN":       fromAuth,
	"SKETCHLOG_NAMESPACE_TOKENS": fromAuth,
	"SKETCHLOG_TOKEN_FILE":       fromAuth,
	"SKETCHLOG_TEAMS_FILE":       fromAuth,
	"SKETCHLOG_RETENTION_DAYS":   "it comes from spec.retentionDays",
	"SKETCHLOG_DB_URI":           fromStorage,
	"SKETCHLOG_DATABASE_FOLDER":  fromStorage,
	"SKETCHLOG_AWAITS_EARLIER":   fromUpgrade,
	"SKETCHLOG_EARLIER_CLAIMS":   fromUpgrade,
	"SKETCHLOG_OMNIKV_DATA_DIR":  fromStorage,
	ExpectsDataVariable:          "it comes from spec.keepData",
	"SKETCHLOG_PEERS":            fromStorage,
	"SKETCHLOG_BACKUP_FOLDER":    fromBackup,
	"SKETCHLOG_CLUSTER_UID":      "it comes from the cluster",
	"SKETCHLOG_RESTORE_URL":      fromBackup,
	"SKETCHLOG_RESTORE_TIME":     fromBackup,
}

// freeVariables are the templates' own that a patch may change or remove.
var freeVariables = []string{"SKETCHLOG_PORT", "SKETCHLOG_MEMORY_LIMIT_BYTES"}

// freeVolume is the only one of the templates' that a patch may replace.
const freeVolume = "tmp"

var same = equality.Semantic.DeepEqual

// checkPod refuses a patched pod that is cut off from the launcher, the token, the store or the claim.
func checkPod(workload rendered, all []rendered) error {
	var patched appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(workload.object.Object, &patched); err != nil {
		return err
	}
	pod := patched.Spec.Template
	ours := PodTemplate(workload.unpatched).Spec
	err := cmp.Or(
		checkContainers("containers", pod.Spec.Containers, ours.Containers),
		checkContainers("initContainers", pod.Spec.InitContainers, ours.InitContainers),
		checkVolumes(pod.Spec, ours),
	)
	switch {
	case err != nil:
		return err
	case workload.Role == RoleStore:
		return checkStorePod(pod)
	case withRole(all, RoleStore) != nil:
		return checkDNS(pod.Spec)
	}
	return nil
}

func checkDNS(pod corev1.PodSpec) error {
	policy := cmp.Or(pod.DNSPolicy, corev1.DNSClusterFirst)
	if policy == corev1.DNSDefault || pod.HostNetwork && policy == corev1.DNSClusterFirst {
		return errors.New("spec.dnsPolicy: the servers find the store by its Service's name; " +
			"use ClusterFirst, or ClusterFirstWithHostNet with hostNetwork")
	}
	return nil
}

func checkStorePod(pod corev1.PodTemplateSpec) error {
	_, labelled := pod.Labels["sketchlog-cluster"]
	if labelled {
		return errors.New("metadata.labels.sketchlog-cluster: cannot be set, since it would make the store pass for a server")
	}
	if pod.Spec.HostNetwork {
		return errors.New("spec.hostNetwork: cannot be set, since only the servers may reach the store")
	}
	for _, container := range allContainers(pod.Spec) {
		open := find(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == "http" || port.Name == "grpc" })
		if open != nil {
			return fmt.Errorf("container %s: no port of the store's pod can be named %s, since the NetworkPolicy lets clients reach that name",
				container.Name, open.Name)
		}
	}
	if hasHostPort(pod.Spec.Containers[0]) {
		return errors.New("spec.containers[store].ports: cannot have a hostPort, since only the servers may reach the store")
	}
	return nil
}

func checkContainers(list string, patched, ours []corev1.Container) error {
	for _, original := range ours {
		container := find(patched, func(c corev1.Container) bool { return c.Name == original.Name })
		if container == nil {
			return fmt.Errorf("spec.%s: the container named %s cannot be removed", list, original.Name)
		}
		err := cmp.Or(checkProgram(*container, original), checkVariables(*container, original), checkMounts(*container, original))
		if err != nil {
			return fmt.Errorf("spec.%s[%s].%w", list, original.Name, err)
		}
	}
	for _, container := range patched {
		if container.Image == "" && list == "containers" && slices.Contains(podpatch.BucketContainers, container.Name) {
			return fmt.Errorf("spec.containers[%s]: the operator's container of that name is in initContainers", container.Name)
		}
		if container.Image == "" {
			return fmt.Errorf("spec.%s[%s].image: is required; only the operator's own containers have one already", list, container.Name)
		}
		resources := crds.Resources{Requests: container.Resources.Requests, Limits: container.Resources.Limits}
		for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
			if err := resources.CheckRequest(name); err != nil {
				return fmt.Errorf("container %s: resources.requests.%s: %w", container.Name, name, err)
			}
		}
	}
	return nil
}

func checkProgram(container, ours corev1.Container) error {
	if !slices.Equal(container.Command, ours.Command) || len(container.Args) > 0 {
		return errors.New("command: the command and args are the operator's own; the server's options can be set with the UVICORN_* variables")
	}
	if !same(container.RestartPolicy, ours.RestartPolicy) {
		return errors.New("restartPolicy: cannot be changed")
	}
	if ours.ReadinessProbe == nil {
		return nil
	}
	probe := container.ReadinessProbe
	if probe == nil || probe.HTTPGet == nil || probe.HTTPGet.Path != ours.ReadinessProbe.HTTPGet.Path {
		return errors.New("readinessProbe: must ask for /ready, which is how a full volume or an unreachable store gets into the status")
	}
	mayHold := len(ours.ReadinessProbe.HTTPGet.HTTPHeaders) > 0 && len(probe.HTTPGet.HTTPHeaders) > 0
	if mayHold && probe.TimeoutSeconds < ours.ReadinessProbe.TimeoutSeconds {
		return fmt.Errorf("readinessProbe.timeoutSeconds: must be at least %d, or a fault of the database is not named in the status",
			ours.ReadinessProbe.TimeoutSeconds)
	}
	port := ours.ReadinessProbe.HTTPGet.Port.StrVal
	if !slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == port }) {
		return fmt.Errorf("ports: the port named %s may be changed, but not removed", port)
	}
	return nil
}

func checkVariables(container, ours corev1.Container) error {
	for _, given := range slices.Concat(ours.Env, container.Env) {
		original := variable(ours, given.Name)
		because, guarded := guardedVariables[given.Name]
		if original == nil && !guarded || slices.Contains(freeVariables, given.Name) {
			continue
		}
		if !same(variable(container, given.Name), original) {
			return fmt.Errorf("env: %s cannot be set or removed, since %s", given.Name, cmp.Or(because, "the launcher relies on it"))
		}
	}
	return nil
}

// checkMounts wants each of our mounts as it was, with no other on top of it or within it.
func checkMounts(container, ours corev1.Container) error {
	for _, original := range ours.VolumeMounts {
		within := slices.DeleteFunc(slices.Clone(container.VolumeMounts), func(mount corev1.VolumeMount) bool {
			return !strings.HasPrefix(path.Clean("/"+mount.MountPath)+"/", original.MountPath+"/")
		})
		if original.Name != freeVolume && !same(within, []corev1.VolumeMount{original}) {
			return fmt.Errorf("volumeMounts: the volume %s must stay at %s as it is, with no other mount there",
				original.Name, original.MountPath)
		}
	}
	return nil
}

func checkVolumes(pod, ours corev1.PodSpec) error {
	named := func(name string) *corev1.Volume {
		return find(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == name })
	}
	for _, original := range ours.Volumes {
		volume := named(original.Name)
		// An emptyDir may get a size or a medium.
		stillEmptyDir := volume != nil && volume.EmptyDir != nil && original.EmptyDir != nil
		if original.Name != freeVolume && !stillEmptyDir && !same(volume, &original) {
			return fmt.Errorf("spec.volumes: the volume named %s is the operator's own, and cannot be changed or removed; give yours another name",
				original.Name)
		}
	}
	for _, container := range allContainers(pod) {
		for _, mount := range container.VolumeMounts {
			if named(mount.Name) != nil {
				continue
			}
			hint := ""
			if mount.Name == "data" {
				hint = "; only the store's has the claim, so add such a container with a patch on the store's Deployment"
			}
			return fmt.Errorf("container %s: its pod has no volume named %s%s", container.Name, mount.Name, hint)
		}
	}
	return nil
}
