// Package loopback stands in for the kubelet, for the launcher's tests and the demo. It runs the rendered
// containers as processes of this machine, and changes only ports, addresses and the paths of mounts.
package loopback

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// Pod is a pod's spec, and what stands for Kubernetes around it.
type Pod struct {
	Spec corev1.PodSpec
	// Objects are the cluster's children.
	Objects []*unstructured.Unstructured
	Secrets map[string]map[string]string
	// Claim is the folder of the volume "data", and Folder has the other volumes.
	Claim, Folder string
	// Port is where the main container answers HTTP.
	Port, StorePort string
	// Python is the command that takes the place of the image's python.
	Python []string
}

// SpecOf returns that of a Deployment's pods.
func SpecOf(objects []*unstructured.Unstructured, deployment string) (spec corev1.PodSpec, err error) {
	fields, _, _ := unstructured.NestedMap(Find(objects, "Deployment", deployment).Object, "spec", "template", "spec")
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec)
	return spec, err
}

// Find returns one of a cluster's children, which must be there.
func Find(objects []*unstructured.Unstructured, kind, name string) *unstructured.Unstructured {
	return objects[slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool {
		return object.GetKind() == kind && object.GetName() == name
	})]
}

func (p Pod) configMap(name, field string) map[string]string {
	values, _, _ := unstructured.NestedStringMap(Find(p.Objects, "ConfigMap", name).Object, field)
	return values
}

// PathOf returns the folder of a volume.
func (p Pod) PathOf(volume string) string {
	if volume == "data" {
		return p.Claim
	}
	return filepath.Join(p.Folder, volume)
}

// FillVolumes also stands for the kubelet's update of a mounted Secret.
func (p Pod) FillVolumes() error {
	var errs []error
	for _, volume := range p.Spec.Volumes {
		files, err := p.filesOf(volume)
		errs = append(errs, err, os.MkdirAll(p.PathOf(volume.Name), 0o700))
		for name, content := range files {
			path := filepath.Join(p.PathOf(volume.Name), name)
			errs = append(errs, os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path))
		}
	}
	return errors.Join(errs...)
}

func (p Pod) filesOf(volume corev1.Volume) (map[string]string, error) {
	files := map[string]string{}
	take := func(items []corev1.KeyToPath, values map[string]string) {
		for _, item := range items {
			value, exists := values[item.Key]
			if exists {
				files[item.Path] = value
			}
		}
	}
	switch {
	case volume.ConfigMap != nil:
		for name, text := range p.configMap(volume.ConfigMap.Name, "binaryData") {
			content, err := base64.StdEncoding.DecodeString(text)
			if err != nil {
				return nil, err
			}
			files[name] = string(content)
		}
	case volume.Secret != nil:
		item := volume.Secret.Items[0]
		files[item.Path] = p.Secrets[volume.Secret.SecretName][item.Key]
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				take(source.Secret.Items, p.Secrets[source.Secret.Name])
			} else {
				take(source.ConfigMap.Items, p.configMap(source.ConfigMap.Name, "data"))
			}
		}
	}
	return files, nil
}

// Container finds an init container too.
func (p Pod) Container(name string) corev1.Container {
	all := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	return all[slices.IndexFunc(all, func(container corev1.Container) bool { return container.Name == name })]
}

// Command is for a container's own command, or for one that is executed in it. Its first word is python.
func (p Pod) Command(container corev1.Container, words []string) *exec.Cmd {
	line := slices.Clone(p.Python)
	for _, word := range words[1:] {
		line = append(line, p.onHost(container, word))
	}
	command := testbed.Command(line[0], line[1:]...)
	command.Env = append(command.Env, p.variables(container)...)
	return command
}

// onHost turns a path in a container into the one here, and leaves any other text alone.
func (p Pod) onHost(container corev1.Container, text string) string {
	for _, mount := range container.VolumeMounts {
		if text == mount.MountPath || strings.HasPrefix(text, mount.MountPath+"/") {
			return p.PathOf(mount.Name) + strings.TrimPrefix(text, mount.MountPath)
		}
	}
	return text
}

func (p Pod) variables(container corev1.Container) []string {
	all := []string{"TMPDIR=" + p.PathOf("tmp"), "PYTHONDONTWRITEBYTECODE=1", "SKETCHLOG_LISTEN_HOST=127.0.0.1"}
	for _, source := range container.EnvFrom {
		var values map[string]string
		if source.SecretRef != nil {
			values = p.Secrets[source.SecretRef.Name]
		} else {
			values = p.configMap(source.ConfigMapRef.Name, "data")
		}
		for name, value := range values {
			all = append(all, name+"="+value)
		}
	}
	for _, variable := range container.Env {
		all = append(all, variable.Name+"="+p.valueOf(container, variable))
	}
	return all
}

func (p Pod) valueOf(container corev1.Container, variable corev1.EnvVar) string {
	switch from := variable.ValueFrom; {
	case variable.Name == "SKETCHLOG_PORT", variable.Name == "SKETCHLOG_PROBE_PORT":
		return p.Port
	case variable.Name == "SKETCHLOG_LISTEN_PORT":
		return p.StorePort
	case variable.Name == "SKETCHLOG_STORE_ADDRESS":
		return "localhost:" + p.StorePort
	case from == nil:
		return p.onHost(container, variable.Value)
	case from.SecretKeyRef != nil:
		return p.Secrets[from.SecretKeyRef.Name][from.SecretKeyRef.Key]
	case container.Resources.Limits.Memory().IsZero():
		return fmt.Sprint(16 << 30) // the node's
	}
	return fmt.Sprint(container.Resources.Limits.Memory().Value())
}
