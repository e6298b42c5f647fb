package render

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/templates"
)

const scriptsPath = "/scripts"

var launcherCommand = []string{"python", scriptsPath + "/launch.py"}

// launcherFiles returns the launcher's source, by file name. It is not a template, and no hash
// covers it, so a newer launcher takes effect at each pod's next start.
var launcherFiles = sync.OnceValue(func() map[string]string {
	files := map[string]string{}
	paths, _ := fs.Glob(templates.FS, "launcher/*.py") // they are embedded
	for _, file := range paths {
		text, _ := templates.FS.ReadFile(file)
		files[path.Base(file)] = string(text)
	}
	return files
})

// IsDurable reports whether a pod's server runs under the launcher of spec.storage.durable.
func IsDurable(pod corev1.PodSpec) bool { return slices.Equal(serverOf(pod).Command, launcherCommand) }

// launcherFault says how a patch would keep the launcher from doing its job, or returns "".
func launcherFault(spec crds.Spec, workload rendered) string {
	if !spec.Durable() || workload.object == workload.unpatched {
		return ""
	}
	pod, ours := specOf(workload.object).Template.Spec, specOf(workload.unpatched).Template.Spec
	server, before := serverOf(pod), serverOf(ours)
	isScripts := func(mount corev1.VolumeMount) bool {
		return strings.HasPrefix(path.Clean(mount.MountPath)+"/", scriptsPath+"/")
	}
	isScriptsVolume := func(volume corev1.Volume) bool { return volume.Name == "sketchlog-scripts" }
	switch {
	case !IsDurable(pod) || len(server.Args) > 0:
		return "spec.storage.durable runs the server under its launcher, so the command and args cannot be set; use the UVICORN_* variables"
	case !equality.Semantic.DeepEqual(only(server.VolumeMounts, isScripts), only(before.VolumeMounts, isScripts)),
		!equality.Semantic.DeepEqual(only(pod.Volumes, isScriptsVolume), only(ours.Volumes, isScriptsVolume)):
		return fmt.Sprintf("spec.storage.durable has its launcher in the volume sketchlog-scripts, at %s, which cannot be changed", scriptsPath)
	case server.ReadinessProbe == nil || server.ReadinessProbe.HTTPGet == nil || server.ReadinessProbe.HTTPGet.Path != "/ready":
		return "with spec.storage.durable the readiness probe must ask for /ready, which is how a full volume reaches the status"
	}
	// A patch puts our containers first, and cannot remove one.
	for i, container := range ours.InitContainers {
		if !runsAsRendered(pod.InitContainers[i], container) {
			return fmt.Sprintf("spec.backup needs the container %s as it is; only variables and mounts may be added to it", container.Name)
		}
	}
	return ""
}

func runsAsRendered(patched, rendered corev1.Container) bool {
	essentials := func(c corev1.Container) []any {
		return []any{c.Command, c.Args, c.RestartPolicy, c.Env[:min(len(c.Env), len(rendered.Env))], c.VolumeMounts[:min(len(c.VolumeMounts), len(rendered.VolumeMounts))]}
	}
	return equality.Semantic.DeepEqual(essentials(patched), essentials(rendered))
}

func only[T any](all []T, condition func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !condition(one) })
}
