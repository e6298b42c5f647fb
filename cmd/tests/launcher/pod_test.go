//go:build linux

package launcher

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// This file is the kubelet. It runs the rendered containers with their own commands and variables.
// It changes only ports, addresses and the paths of mounts.

// pod keeps its ports and its emptyDirs when its containers are started again.
type pod struct {
	*cluster
	spec corev1.PodSpec
	// origin is where the main container answers HTTP.
	origin string
	// extra are variables that a test adds to every container.
	extra []string

	folder    string
	processes map[string]*testbed.Process
}

func (c *cluster) newPod(deployment string) *pod {
	var workload appsv1.Deployment
	c.must(runtime.DefaultUnstructuredConverter.FromUnstructured(c.object("Deployment", deployment).Object, &workload))
	folder, err := os.MkdirTemp("", "pod") // short, since it has sockets
	c.must(err)
	p := &pod{cluster: c, spec: workload.Spec.Template.Spec, origin: "http://" + c.freeAddress(), folder: folder, processes: map[string]*testbed.Process{}}
	c.Cleanup(func() {
		p.kill()
		if c.Failed() {
			c.Log(deployment, p.log())
		}
		c.must(os.RemoveAll(folder))
	})
	p.fillVolumes()
	return p
}

// fillVolumes also stands for the kubelet's update of a mounted Secret.
func (p *pod) fillVolumes() {
	for _, volume := range p.spec.Volumes {
		folder := p.pathOf(volume.Name)
		p.must(os.MkdirAll(folder, 0o700))
		if volume.ConfigMap != nil {
			files, _, _ := unstructured.NestedStringMap(p.object("ConfigMap", volume.ConfigMap.Name).Object, "binaryData")
			for name, text := range files {
				content, err := base64.StdEncoding.DecodeString(text)
				p.must(err)
				p.writeAtOnce(filepath.Join(folder, name), content)
			}
		}
		if volume.Projected != nil {
			p.project(folder, volume.Projected.Sources)
		}
		if volume.Secret != nil {
			item := volume.Secret.Items[0]
			p.writeAtOnce(filepath.Join(folder, item.Path), []byte(p.secrets[volume.Secret.SecretName][item.Key]))
		}
	}
}

func (p *pod) project(folder string, sources []corev1.VolumeProjection) {
	write := func(items []corev1.KeyToPath, values map[string]string) {
		for _, item := range items {
			value, exists := values[item.Key]
			if exists {
				p.writeAtOnce(filepath.Join(folder, item.Path), []byte(value))
			}
		}
	}
	for _, source := range sources {
		if source.Secret != nil {
			write(source.Secret.Items, p.secrets[source.Secret.Name])
			continue
		}
		values, _, _ := unstructured.NestedStringMap(p.object("ConfigMap", source.ConfigMap.Name).Object, "data")
		write(source.ConfigMap.Items, values)
	}
}

func (p *pod) writeAtOnce(path string, content []byte) {
	p.must(os.WriteFile(path+".new", content, 0o600))
	p.must(os.Rename(path+".new", path))
}

func (p *pod) pathOf(volume string) string {
	if volume == "data" {
		return p.claim
	}
	return filepath.Join(p.folder, volume)
}

func (p *pod) container(name string) corev1.Container {
	all := slices.Concat(p.spec.InitContainers, p.spec.Containers)
	return all[slices.IndexFunc(all, func(container corev1.Container) bool { return container.Name == name })]
}

// onHost turns a path in a container into the one here, and leaves any other text alone.
func (p *pod) onHost(container corev1.Container, text string) string {
	for _, mount := range container.VolumeMounts {
		if text == mount.MountPath || strings.HasPrefix(text, mount.MountPath+"/") {
			return p.pathOf(mount.Name) + strings.TrimPrefix(text, mount.MountPath)
		}
	}
	return text
}

func (p *pod) variables(container corev1.Container) []string {
	all := []string{"TMPDIR=" + p.pathOf("tmp")}
	for _, source := range container.EnvFrom {
		var values map[string]string
		if source.SecretRef != nil {
			values = p.secrets[source.SecretRef.Name]
		} else {
			values, _, _ = unstructured.NestedStringMap(p.object("ConfigMap", source.ConfigMapRef.Name).Object, "data")
		}
		for name, value := range values {
			all = append(all, name+"="+value)
		}
	}
	for _, variable := range container.Env {
		all = append(all, variable.Name+"="+p.valueOf(container, variable))
	}
	return slices.Concat(all, []string{"PYTHONDONTWRITEBYTECODE=1"}, p.everywhere, p.extra)
}

func (p *pod) valueOf(container corev1.Container, variable corev1.EnvVar) string {
	switch from := variable.ValueFrom; {
	case variable.Name == "SKETCHLOG_PORT", variable.Name == "SKETCHLOG_PROBE_PORT":
		return portOf(p.origin)
	case variable.Name == "SKETCHLOG_LISTEN_PORT":
		return portOf(p.storeAddress)
	case variable.Name == "SKETCHLOG_STORE_ADDRESS":
		return "localhost:" + portOf(p.storeAddress)
	case from == nil:
		return p.onHost(container, variable.Value)
	case from.SecretKeyRef != nil:
		return p.secrets[from.SecretKeyRef.Name][from.SecretKeyRef.Key]
	case container.Resources.Limits.Memory().IsZero():
		return fmt.Sprint(16 << 30) // the node's
	}
	return fmt.Sprint(container.Resources.Limits.Memory().Value())
}

// command is for a container's own command, or for one that is executed in it.
func (p *pod) command(name string, words []string) *exec.Cmd {
	container := p.container(name)
	line := slices.Concat(p.enterMounts, []string{p.interpreter})
	for _, word := range words[1:] {
		line = append(line, p.onHost(container, word))
	}
	command := testbed.Command(line[0], line[1:]...)
	command.Env = append(command.Env, p.variables(container)...)
	return command
}

func (p *pod) run(name string) {
	p.spawn(name, p.command(name, p.container(name).Command))
}

func (p *pod) spawn(name string, command *exec.Cmd) {
	log, err := os.Create(filepath.Join(p.folder, name+".log"))
	p.must(err)
	p.Cleanup(func() { log.Close() })
	// Through a pipe, so that a limit on the size of files does not touch the log.
	command.Stderr = struct{ io.Writer }{log}
	command.Stdout = command.Stderr
	command.WaitDelay = time.Second
	command.SysProcAttr.Setpgid = true
	p.processes[name], err = testbed.Spawn(command)
	p.must(err)
}

// main returns the process of the server or the store.
func (p *pod) main() *testbed.Process { return p.processes[p.spec.Containers[0].Name] }

// launch starts every container in order, and does not wait for the last.
func (p *pod) launch() *pod {
	p.Helper()
	if len(p.spec.InitContainers) > 0 {
		p.runInitContainers()
		if !p.processes["restore"].ProcessState.Success() {
			p.Fatal("the pod did not get past restore")
		}
		p.run("backup")
	}
	p.run(p.spec.Containers[0].Name)
	return p
}

func (p *pod) runInitContainers() {
	program := filepath.Join(p.pathOf("sketchlog-litestream"), "litestream")
	p.must(os.RemoveAll(program))
	p.must(os.Symlink(filepath.Join(installation(p, "LITESTREAM"), "litestream"), program))
	p.run("restore")
	<-p.processes["restore"].Done
}

func (p *pod) start() *pod {
	p.Helper()
	return p.launch().awaitStatus("/health", 200)
}

// killContainer ends a process and its children.
func (p *pod) killContainer(name string) {
	process := p.processes[name]
	select {
	case <-process.Done:
	default:
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // it may just have ended
		<-process.Done
	}
}

func (p *pod) kill() {
	for name := range p.processes {
		p.killContainer(name)
	}
}

// stop ends the sidecar last.
func (p *pod) stop() {
	p.Helper()
	code := p.main().Stop(syscall.SIGTERM)
	if code != 0 {
		p.Errorf("it stopped with status %d", code)
	}
	if sidecar := p.processes["backup"]; sidecar != nil {
		sidecar.Stop(syscall.SIGTERM)
	}
}

func (p *pod) log() (logs string) {
	files, _ := filepath.Glob(filepath.Join(p.folder, "*.log"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		logs += "\n" + filepath.Base(file) + ":\n" + string(text[max(0, len(text)-3000):])
	}
	return logs
}

// expectRefusal starts the main container, which must stop with these words.
func (p *pod) expectRefusal(texts ...string) {
	p.Helper()
	p.run(p.spec.Containers[0].Name)
	p.awaitFailure(p.main(), texts...)
}

func (p *pod) awaitFailure(process *testbed.Process, texts ...string) {
	p.Helper()
	select {
	case <-process.Done:
	case <-time.After(testbed.Patience):
		p.Fatal("it keeps running")
	}
	p.expectText(fmt.Sprint(p.log(), process.ProcessState), append(texts, "exit status 1")...)
}

func (p *pod) awaitStatus(path string, want int) *pod {
	p.Helper()
	p.eventually(func() error {
		select {
		case <-p.main().Done:
			p.Fatal("it has ended:", p.main().ProcessState)
		default:
		}
		return statusIs(p.get(p.origin+path), want)
	})
	return p
}

func (p *pod) awaitLog(text string) {
	p.Helper()
	p.eventually(func() error {
		if !strings.Contains(p.log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// metric returns -1 for a series that is not there.
func (p *pod) metric(name string) float64 {
	_, rest, _ := strings.Cut(p.get(p.origin+"/metrics").Body, "\n"+name+" ")
	value := -1.0
	_, _ = fmt.Sscan(rest, &value)
	return value
}

func (p *pod) awaitMetric(name string, want float64) {
	p.Helper()
	p.eventually(func() error {
		have := p.metric(name)
		if have != want {
			return fmt.Errorf("%s is %v, not %v", name, have, want)
		}
		return nil
	})
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }
