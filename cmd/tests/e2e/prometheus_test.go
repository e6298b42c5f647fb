//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// prometheus is a real one, which runs beside the tests.
type prometheus struct {
	*world
	address string
}

// docsBlock returns the first block of a language in a page of the docs that has the text.
func (w *world) docsBlock(page, language, text string) string {
	content, err := os.ReadFile(testbed.Path(page))
	w.Must(err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(content), -1) {
		if strings.Contains(match[1], text) {
			return match[1]
		}
	}
	w.Fatalf("%s has no block with %q", page, text)
	return ""
}

// jobsOfMonitor does the Prometheus Operator's work for the endpoints of streams: a target for each pod, and then their relabelings.
func (w *world) jobsOfMonitor(cluster string) (jobs []any) {
	var monitor monitoringv1.ServiceMonitor
	w.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(w.Get("servicemonitor/"+cluster+"-sketchlog").Object, &monitor))
	for i, endpoint := range monitor.Spec.Endpoints[1:] {
		var targets, relabelings []map[string]any
		for n, origin := range w.origins(cluster) {
			own := labels{"namespace": w.Namespace, "sketchlog_cluster": cluster, "job": "sketchlog", "pod": fmt.Sprint(n), "container": "sketchlog"}
			targets = append(targets, map[string]any{"targets": []string{strings.TrimPrefix(origin, "http://")}, "labels": own})
		}
		for _, rule := range endpoint.RelabelConfigs {
			relabeling := map[string]any{"action": rule.Action, "regex": rule.Regex}
			if rule.Replacement != nil {
				relabeling = map[string]any{"action": rule.Action, "target_label": rule.TargetLabel, "replacement": *rule.Replacement}
			}
			relabelings = append(relabelings, relabeling)
		}
		secret := endpoint.Authorization.Credentials
		token := w.Kubectl("", "get", "secret", secret.Name, "-o", "go-template={{ .data."+secret.Key+" | base64decode }}")
		jobs = append(jobs, map[string]any{
			"job_name": fmt.Sprint("monitor-", i), "metrics_path": endpoint.Path, "params": endpoint.Params, "scrape_interval": endpoint.Interval,
			"authorization": map[string]string{"credentials": token}, "static_configs": targets, "relabel_configs": relabelings,
		})
	}
	return jobs
}

// startPrometheus scrapes as the docs tell a team to, and as the cluster's monitor says.
func (w *world) startPrometheus(cluster, teamToken string) prometheus {
	folder := w.TempDir()
	w.Must(os.WriteFile(filepath.Join(folder, "pay-token"), []byte(teamToken+"\n"), 0o600))
	var config map[string]any
	w.Must(yaml.Unmarshal([]byte(w.docsBlock("docs/monitoring.md", "yaml", "scrape_configs")), &config))
	config["scrape_configs"] = append(config["scrape_configs"].([]any), w.jobsOfMonitor(cluster)...)
	config["global"] = map[string]string{"scrape_interval": "5s", "evaluation_interval": "5s"}
	config["rule_files"] = []string{testbed.Path("crds/monitoring/latency-example.yaml")}
	text, err := yaml.Marshal(config)
	w.Must(err)
	// Beside the tests there is no DNS of the cluster.
	service := regexp.MustCompile(cluster + `-sketchlog\.(default|` + w.Namespace + `)\.svc:8080`)
	text = service.ReplaceAll(text, []byte(strings.TrimPrefix(w.clusterIP(cluster+"-sketchlog"), "http://")))
	w.Must(os.WriteFile(filepath.Join(folder, "config.yaml"), text, 0o600))

	addresses, err := testbed.FreeAddresses(1)
	w.Must(err)
	command := testbed.Command(filepath.Join(filepath.Dir(os.Getenv("PROMTOOL")), "prometheus"), "--config.file=config.yaml", "--log.level=warn",
		"--enable-feature=native-histograms", "--storage.tsdb.path=data", "--web.listen-address="+addresses[0])
	command.Dir, command.Stderr = folder, os.Stderr
	w.spawn(command)
	return prometheus{w, addresses[0]}
}

// values returns one for each series of a query's result.
func (p prometheus) values(query string) (values []float64, err error) {
	reply, err := http.Get("http://" + p.address + "/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	err = json.NewDecoder(reply.Body).Decode(&answer)
	for _, series := range answer.Data.Result {
		value, _ := strconv.ParseFloat(fmt.Sprint(series.Value[1]), 64) // 0 fails the test
		values = append(values, value)
	}
	return values, err
}

// await waits until a query gives so many series, each within a share of a value.
func (p prometheus) await(query string, series int, want, share float64) {
	p.Helper()
	p.Eventually(func() error {
		values, err := p.values(query)
		for _, value := range values {
			if !(math.Abs(value-want) <= share*want) {
				err = fmt.Errorf("%s: want %v, have %v", query, want, values)
			}
		}
		if err == nil && len(values) != series {
			return fmt.Errorf("%s: want %d series, have %v", query, series, values)
		}
		return err
	})
	values, _ := p.values(query)
	p.Log(strings.TrimSpace(query), values)
}

func TestASlowMinuteShowsInPrometheus(t *testing.T) {
	needsOwnNode(t, "Prometheus runs beside the tests")
	w := newWorld(t)
	w.token = "team"
	w.setSecret("metrics", "token=main")
	w.setSecret("teams", `tokens={"team": ["pay"]}`)
	w.Apply("metrics", `{`+image+`, replicas: 2, auth: {`+mainToken+`, `+teamTokens+`}, monitoring: {interval: 5s, streams: [{namespace: pay, prefix: check}]}}`)
	w.awaitServing("metrics")
	stream := service("metrics") + "/v1/namespaces/pay/streams/checkout"
	send := func(events int, latency string) {
		w.expect(w.send("POST", stream+"/events", `{"latencies": [`+strings.Repeat(latency+",", events-1)+latency+`]}`), 202)
	}
	for range 20 {
		send(10_000, "10")
	}
	// There are two jobs: the team's own, and the monitor's.
	p := w.startPrometheus("metrics", "team")
	const count = "histogram_count(sketchlog_stream_latency)"
	p99 := w.docsBlock("docs/monitoring.md", "promql", "histogram_quantile")
	p.await(count, 2, 200_000, 0)

	w.step("a restart of every pod is no spike", func() {
		old := ids(w.servers("metrics"))
		w.Kubectl("", "rollout", "restart", "deployment/metrics-sketchlog")
		w.restartStore("metrics")
		w.AwaitGone(old...)
		send(5000, "20")
		p.await(count, 2, 205_000, 0)
		p.await(p99, 2, 20, 0.05)
		p.await("histogram_quantile(0.01, rate(sketchlog_stream_latency[5m]))", 2, 20, 0.05)
	})
	w.step("the slow minute", func() {
		send(1000, "5000")
		w.expect(w.get(stream+"/metrics"), 200, `"p99":19.`)
		p.await(p99, 2, 5000, 0.05)
		p.await(`ALERTS{alertname="CheckoutIsSlow"}`, 2, 1, 0)
	})
	w.step("the dashboard", func() {
		for _, query := range w.dashboardQueries() {
			if isOfStreams(query) {
				p.await("count("+query.expr+") > bool 0", 1, 1, 0)
			}
		}
	})
}

// isOfStreams reports a query that needs native histograms, which no /metrics page has.
func isOfStreams(q query) bool { return strings.Contains(q.expr, "sketchlog_stream_latency") }
