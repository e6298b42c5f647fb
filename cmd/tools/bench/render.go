package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

func (b *bench) render() {
	heading("render")
	folder := must(os.MkdirTemp("", "sketchlog-"))
	defer os.RemoveAll(folder)
	write := func(name, text string) string {
		path := filepath.Join(folder, name)
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	clusters := func(count int) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, "---\napiVersion: %s\nkind: %s\nmetadata:\n  name: cluster%d\n", crds.APIVersion, crds.Kind, i)
		}
		return write(fmt.Sprint(count, ".yaml"), text.String())
	}

	// The chart is our own output with a few values put back, which leaves helm less to do than a real one would.
	one := clusters(1)
	manifests := must(testbed.Run(testbed.Command(b.operator, "render", "-f", one)))
	image := regexp.MustCompile(`image: (\S+)`).FindStringSubmatch(manifests)[1]
	write("chart/Chart.yaml", "{apiVersion: v2, name: sketchlog, version: 1.0.0}")
	write("chart/values.yaml", "{replicas: 1, maxStreams: 1000, image: "+strconv.Quote(image)+"}")
	write("chart/templates/all.yaml", strings.NewReplacer("cluster0", "{{ .Release.Name }}", "replicas: 1", "replicas: {{ .Values.replicas }}",
		`"1000"`, "{{ quote .Values.maxStreams }}", image, "{{ quote .Values.image }}").Replace(manifests))

	ours, helm := timeCommand(51, b.operator, "render", "-f", one), timeCommand(51, b.helm, "template", "cluster0", filepath.Join(folder, "chart"))
	row("one cluster, median of 51", "%d ms; helm template %d ms; %.2f × helm", ours.Milliseconds(), helm.Milliseconds(), ours.Seconds()/helm.Seconds())
	for _, count := range []int{1000, 10_000} {
		text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: c}, spec: {podTemplate: {spec: {containers: [{name: sketchlog, env: [", crds.APIVersion, crds.Kind)
		variables := make([]string, count)
		for i := range variables {
			variables[i] = fmt.Sprintf("{name: V%d, value: x}", i)
		}
		took := timeCommand(3, b.operator, "render", "-f", write("long.yaml", text+strings.Join(variables, ",")+"]}]}}}}"))
		row(fmt.Sprintf("one cluster with %d variables, median of 3", count), "%d ms", took.Milliseconds())
	}
	for _, count := range []int{b.clusters, 10 * b.clusters} {
		took := timeCommand(3, b.operator, "render", "-f", clusters(count))
		row(fmt.Sprintf("%d clusters in one file, median of 3", count), "%.1f s, %d µs a cluster", took.Seconds(), took.Microseconds()/int64(count))
		if b.released != "" {
			before := timeCommand(3, b.released, "render", "-f", clusters(count))
			row("the same with the older binary", "%.1f s; ours takes %.2f × that", before.Seconds(), took.Seconds()/before.Seconds())
		}
	}
}

func timeCommand(runs int, path string, args ...string) time.Duration {
	var times []time.Duration
	for range runs {
		started := time.Now()
		check(testbed.Command(path, args...).Run())
		times = append(times, time.Since(started))
	}
	return median(times)
}
