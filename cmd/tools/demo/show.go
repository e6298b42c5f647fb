package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"sketchlog.io/operator/cmd/internal/testbed"
)

const example = "crds/examples/manual.yaml"

// show runs commands in front of the user, and does nothing more after the first that fails.
type show struct {
	ctx                context.Context
	plane              *testbed.Plane
	binary, kubeconfig string
	err                error
}

func (s *show) tour() {
	s.say("1. Apply the example, and wait until it is Ready")
	s.kubectl("create namespace monitoring")
	s.kubectl("apply -f " + example)
	s.kubectl("-n monitoring wait --for=condition=Ready slc/production --timeout=90s")
	s.kubectl("-n monitoring get slc,configmap,deployment,service,pvc")

	s.say("2. Edit a child by hand; the operator puts it back")
	s.kubectl(`-n monitoring patch configmap production-config -p {"data":{"max_streams":"1"}}`)
	s.kubectl("-n monitoring wait --for=jsonpath={.data.max_streams}=5000 configmap/production-config")
	s.awaitOutput("-n monitoring events --for slc/production", "Repaired")

	s.say("3. See what a new image would do, before it happens")
	manifest, err := os.ReadFile(example)
	s.err = errors.Join(s.err, err)
	s.operator("sed s/:1.2.5/:1.2.4/ "+example+" | ", strings.Replace(string(manifest), ":1.2.5", ":1.2.4", 1), 1, "diff -f -")
	s.operator("", "", 0, "--dry-run --once")

	s.say("4. Ask for storage that would lose the streams; the operator holds the edit back")
	s.kubectl(`-n monitoring patch slc production --type=merge -p {"spec":{"storage":{"ephemeral":true}}}`)
	s.kubectl("-n monitoring wait --for=condition=Held slc/production --timeout=90s")
	s.kubectl(`-n monitoring get slc production -o jsonpath={.status.message}{"\n"}`)

	s.say("5. Delete the cluster; its children go with it, and the claim with its streams stays")
	s.kubectl("delete -f " + example)
	s.awaitOutput("-n monitoring get configmap,deployment,service,pod", "")
	s.awaitOutput("-n monitoring get pvc", "data-production-sketchlog-0")
}

func (s *show) say(title string) {
	if s.err = errors.Join(s.err, s.ctx.Err()); s.err == nil {
		fmt.Printf("\n== %s\n", title)
	}
}

func (s *show) kubectl(line string) {
	if s.err != nil {
		return
	}
	args := strings.Fields(line)
	quoted := strings.Fields(line)
	for i, arg := range quoted {
		if strings.Contains(arg, "{") {
			quoted[i] = "'" + arg + "'"
		}
	}
	fmt.Printf("\n$ kubectl %s\n", strings.Join(quoted, " "))
	var output string
	if output, s.err = s.plane.Kubectl("", args...); output == "" && s.err == nil {
		output = "(nothing)\n"
	}
	fmt.Print(output)
}

// awaitOutput shows a command once its output has want in it or, if want is empty, is empty.
func (s *show) awaitOutput(line, want string) {
	if s.err != nil {
		return
	}
	s.err = testbed.Await(s.ctx, time.Minute, func() error {
		output, err := s.plane.Kubectl("", strings.Fields(line)...)
		if err == nil && (!strings.Contains(output, want) || want == "" && output != "") {
			err = fmt.Errorf("kubectl %s printed:\n%s", line, output)
		}
		return err
	})
	s.kubectl(line)
}

func (s *show) operator(prefix, stdin string, wantStatus int, line string) {
	if s.err != nil {
		return
	}
	fmt.Printf("\n$ %ssketchlog-operator %s\n", prefix, line)
	command := testbed.Command(s.binary, append(strings.Fields(line), "--kubeconfig", s.kubeconfig)...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), os.Stdout, os.Stdout
	command.Env = append(command.Env, "NO_COLOR="+os.Getenv("NO_COLOR"))
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		s.err = err
	} else if status := command.ProcessState.ExitCode(); status != wantStatus {
		s.err = fmt.Errorf("sketchlog-operator %s: exit status %d, not %d", line, status, wantStatus)
	}
}
