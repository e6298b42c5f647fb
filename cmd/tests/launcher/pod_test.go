//go:build linux

package launcher

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/cmd/internal/loopback"
	"sketchlog.io/operator/cmd/internal/testbed"
)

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
	spec, err := loopback.SpecOf(c.objects, deployment)
	c.must(err)
	folder, err := os.MkdirTemp("", "pod") // short, since it has sockets
	c.must(err)
	p := &pod{cluster: c, spec: spec, origin: "http://" + c.freeAddress(), folder: folder, processes: map[string]*testbed.Process{}}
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

// kubelet sees the cluster as it is now, after any edit.
func (p *pod) kubelet() loopback.Pod {
	return loopback.Pod{
		Spec: p.spec, Objects: p.objects, Secrets: p.secrets,
		Claim: p.claim, Folder: p.folder,
		Port: portOf(p.origin), StorePort: portOf(p.storeAddress),
		Python: slices.Concat(p.enterMounts, []string{p.interpreter}),
	}
}

func (p *pod) fillVolumes()                { p.must(p.kubelet().FillVolumes()) }
func (p *pod) pathOf(volume string) string { return p.kubelet().PathOf(volume) }

// command is for a container's own command, or for one that is executed in it.
func (p *pod) command(name string, words []string) *exec.Cmd {
	command := p.kubelet().Command(p.kubelet().Container(name), words)
	command.Env = slices.Concat(command.Env, p.everywhere, p.extra)
	return command
}

func (p *pod) run(name string) {
	p.spawn(name, p.command(name, p.kubelet().Container(name).Command))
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

// awaitLog waits for any of the texts.
func (p *pod) awaitLog(texts ...string) {
	p.Helper()
	p.eventually(func() error {
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(p.log(), text) }) {
			return fmt.Errorf("the log lacks %q", texts)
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
