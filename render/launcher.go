package render

import (
	"bytes"
	"encoding/base64"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/templates"
)

// The names of the main containers.
const (
	ServerContainer = "sketchlog"
	StoreContainer  = "store"
	// These two are init containers of the store's pod, and come with spec.backup.
	RestoreContainer = "restore"
	BackupContainer  = "backup"
)

// ExpectsDataVariable is the key of the ConfigMap that [Situation.ExpectsData] sets.
const ExpectsDataVariable = "SKETCHLOG_EXPECTS_DATA"

const launcherFile = "launcher.pyz"

// LauncherCommand returns the command that runs one of the launcher's programs in a container of ours.
func LauncherCommand(program string) []string {
	return []string{"python", "/scripts/" + launcherFile, program}
}

// RunsLauncher reports whether a pod is a server or a store, and not an earlier release's.
func RunsLauncher(pod corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
		return slices.Equal(c.Command, LauncherCommand("server")) || slices.Equal(c.Command, LauncherCommand("store"))
	})
}

// archive is the launcher as a file that Python can run.
type archive struct{ base64, sourceHash string }

var launcher = sync.OnceValue(func() archive {
	hash := templates.LauncherHash()
	if !bytes.HasSuffix(templates.PackedLauncher, []byte(hash)) {
		panic("templates/launcher.pyz is older than the launcher's source; run `make golden`")
	}
	return archive{base64.StdEncoding.EncodeToString(templates.PackedLauncher), hash}
})
