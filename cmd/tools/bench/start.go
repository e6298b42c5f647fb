package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"time"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// floor is how long the API server takes over the fleet's children alone: encoded beforehand, with
// no owner, and applied over plain connections with the answers thrown away.
func (b *bench) floor(size, children int) (took time.Duration) {
	b.withFleet(size, func(f *fleet) {
		f.children = children
		var requests []*http.Request
		for i := range size {
			for _, object := range childrenOf(clusterName(i))[:children] {
				resource, root := resourceOf(object), "/api"
				if resource.Group != "" {
					root = "/apis"
				}
				url := f.URL + path.Join(root, resource.Group, resource.Version, "namespaces", namespace, resource.Resource, object.GetName()) + "?fieldManager=floor"
				request := must(http.NewRequestWithContext(b.ctx, http.MethodPatch, url, bytes.NewReader(must(object.MarshalJSON()))))
				request.Header = http.Header{"Content-Type": {"application/apply-patch+yaml"}, "Authorization": {"Bearer " + f.token}}
				requests = append(requests, request)
			}
		}
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}, MaxIdleConnsPerHost: connections}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(must(os.ReadFile(f.CAFile)))
		took = f.timeUntilChildren(func() {
			f.inParallel(len(requests), func(i int) error { return send(transport, requests[i]) })
		})
	})
	return took
}

func send(transport http.RoundTripper, request *http.Request) error {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		return fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// start is one run of an operator over a fleet that has no children yet.
type start struct {
	process
	children, everything time.Duration
	requests             tally
}

func (f *fleet) coldStart(launch func() process) (s start) {
	var started time.Time
	s.children = f.timeUntilChildren(func() { started, s.process = time.Now(), launch() })
	check(testbed.Await(f.ctx, 10*time.Minute, func() error {
		if f.count(&s.requests); s.requests.statuses < f.size {
			return fmt.Errorf("%d statuses are written", s.requests.statuses)
		}
		return nil
	}))
	s.everything = time.Since(started)
	return s
}

func (s start) report(size int, floor time.Duration) {
	row("floor", "%.1f s", floor.Seconds())
	row("until every child exists", "%.1f s, %.2f × floor", s.children.Seconds(), s.children.Seconds()/floor.Seconds())
	row("until every status is written too", "%.1f s, %.2f × floor", s.everything.Seconds(), s.everything.Seconds()/floor.Seconds())
	row("requests a cluster", "%.2f", float64(s.requests.all)/float64(size))
}

// coldStart alternates the floor and the operator, because a machine's speed drifts.
func (b *bench) coldStart() {
	heading("Cold start, %d clusters of %d children each", b.clusters, ourChildren())
	var children, everything, requests, peaks []float64
	for run := range b.runs {
		floor := b.floor(b.clusters, ourChildren()).Seconds()
		b.withFleet(b.clusters, func(f *fleet) {
			cold := f.coldStart(func() process { return f.startOperator(nil) })
			defer cold.stop()
			children, everything = append(children, cold.children.Seconds()/floor), append(everything, cold.everything.Seconds()/floor)
			requests, peaks = append(requests, float64(cold.requests.all)/float64(f.size)), append(peaks, cold.peakMiB())
			row(fmt.Sprint("run ", run+1), "floor %.1f s, children %.1f s, statuses %.1f s; our CPU %.1f s; peak %.1f MiB, of which code %.1f",
				floor, cold.children.Seconds(), cold.everything.Seconds(), cold.cpu().Seconds(), cold.peakMiB(), cold.codeMiB())
		})
	}
	row("median: until every child exists", "%.2f × floor", median(children))
	row("median: until every status is written too", "%.2f × floor", median(everything))
	row("median: requests a cluster", "%.2f", median(requests))
	row("median: peak memory", "%.0f MiB", median(peaks))
}

func (b *bench) largeFleet() {
	size := 10 * b.clusters
	heading("%d clusters, with the shipped Deployment's GOMEMLIMIT", size)
	shipped := shippedEnvironment()
	floor := b.floor(size, ourChildren())
	b.withFleet(size, func(f *fleet) {
		cold := f.coldStart(func() process { return f.startOperator(shipped) })
		defer cold.stop()
		cold.report(size, floor)
		row("peak memory", "%.0f MiB", cold.peakMiB())
		cold.stop()

		restarted := f.restart(shipped, "new")
		restarted.report()
		half := f.startOperator(shipped, "--selector", "shard=0")
		defer half.stop()
		f.awaitReconciles(half, size/2)
		row("peak memory with a --selector for half of them", "%.0f MiB", half.peakMiB())
	})
}

// pythonChildren are the manual's three, which render prints first.
const pythonChildren = 3

const runPython = `
import os, sys
from sketchlog.k8s_operator import OperatorConfig, SketchLogOperator
SketchLogOperator(OperatorConfig(api_server=sys.argv[1], ca_cert_path=sys.argv[2], token=os.environ["TOKEN"])).run()
`

func (b *bench) pythonOperator() {
	heading("The Python operator, %d clusters of %d children each", b.clusters, pythonChildren)
	if _, err := testbed.Run(testbed.Command(b.python, "-c", "import httpx, sketchlog.k8s_operator")); err != nil {
		row("not measured", "it is not installed; `make e2e` installs it")
		return
	}
	floor := b.floor(b.clusters, pythonChildren)
	b.withFleet(b.clusters, func(f *fleet) {
		f.children = pythonChildren
		command := testbed.Command(b.python, "-c", runPython, f.URL, f.CAFile)
		command.Env = append(command.Env, "TOKEN="+f.token)
		cold := f.coldStart(func() process { return process{Process: must(testbed.Spawn(command))} })
		defer cold.stop()
		cold.report(f.size, floor)
		row("peak memory", "%.0f MiB", cold.peakMiB())
		f.idle(cold.process)
		row("drift repair, once", "%.1f s", f.timeToRepair(clusterName(f.size/2)).Seconds())
	})
}

func shippedEnvironment() []string {
	return []string{fmt.Sprintf("GOMEMLIMIT=%.0fMiB", number(must(os.ReadFile(testbed.Path("crds/deployment.yaml"))), "GOMEMLIMIT, value:"))}
}
