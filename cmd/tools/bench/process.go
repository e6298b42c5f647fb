package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// process is an operator under measurement.
type process struct {
	*testbed.Process
	metrics string
}

// startOperator runs ours on its defaults, but for the metrics that tell us when it is done.
func (f *fleet) startOperator(environment []string, args ...string) process {
	address := must(testbed.FreeAddresses(1))[0]
	command := testbed.Command(f.operator, append(args, "--api-server", f.URL, "--ca-file", f.CAFile, "--metrics-bind-address", address)...)
	command.Env = append(append(command.Env, environment...), "KUBE_TOKEN="+f.token)
	return process{must(testbed.Spawn(command)), "http://" + address + "/metrics"}
}

func (p process) stop() { p.Stop(syscall.SIGKILL) }

// awaitReconciles returns once the operator has reconciled a number of times.
func (f *fleet) awaitReconciles(p process, reconciles int) {
	check(testbed.Await(f.ctx, 10*time.Minute, func() error {
		response, err := http.Get(p.metrics)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if done := number(must(io.ReadAll(response.Body)), "^sketchlog_operator_reconcile_duration_seconds_count"); done < float64(reconciles) {
			return fmt.Errorf("only %.0f of %d reconciles", done, reconciles)
		}
		return nil
	}))
}

func number(text []byte, label string) float64 {
	match := regexp.MustCompile(`(?m)` + label + `\s+([0-9.e+]+)`).FindSubmatch(text)
	if match == nil {
		check(fmt.Errorf("found no %s", label))
	}
	return must(strconv.ParseFloat(string(match[1]), 64))
}

func (p process) peakMiB() float64 {
	peak := testbed.PeakMiB(p.Process.Process.Pid)
	if peak == 0 {
		check(errors.New("the operator has ended"))
	}
	return peak
}

func (p process) codeMiB() float64 { return testbed.CodeMiB(p.Process.Process.Pid) }

func (p process) cpu() time.Duration {
	fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Process.Pid)))))
	const user, system, tick = 13, 14, 10 * time.Millisecond
	return time.Duration(must(strconv.Atoi(fields[user]))+must(strconv.Atoi(fields[system]))) * tick
}
