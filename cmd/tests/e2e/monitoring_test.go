//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// expectRealSeries checks the alerts and the dashboard against what Prometheus would scrape from the operator, and from a cluster with backup.
func (w *world) expectRealSeries(cluster string) {
	operator := w.Kubectl("", "-n", "sketchlog-system", "get", "pods", "-l", "app.kubernetes.io/name=sketchlog-operator", "-o", "jsonpath={.items[0].status.podIP}")
	scraped := slices.Concat(
		w.scrape("http://"+operator+":8080/metrics", labels{"job": "sketchlog-operator"}),
		w.scrape(service(cluster)+"/metrics", labels{"job": "sketchlog", "namespace": w.Namespace, "pod": "server", "sketchlog_cluster": cluster}))

	queries := slices.Concat(w.alertQueries(), w.dashboardQueries())
	w.expectValidPromQL(queries)
	for _, query := range slices.DeleteFunc(queries, isOfStreams) {
		if err := query.check(scraped); err != nil {
			w.Errorf("%s: %v", query.expr, err)
		}
	}
}

// labels are those of one series, with its name as __name__.
type labels map[string]string

// query is a PromQL expression, with the legend or summary that shows labels of its result.
type query struct{ expr, text string }

// A line of a /metrics page is written like a selector, so these read both.
var (
	selectorPattern = regexp.MustCompile(`\b([a-zA-Z_]\w*)(\s*\(|\{(?:[^"}]|"[^"]*")*\})?`)
	matcherPattern  = regexp.MustCompile(`(\w+)\s*(=~|!~|!=|=)\s*"([^"]*)"`)
	groupingPattern = regexp.MustCompile(`\b(?:by|without|on|ignoring)\s*\(([^)]*)\)`)
	shownPattern    = regexp.MustCompile(`\{\{\s*(?:\$labels\.)?(\w+)`)
)

// scrape returns what Prometheus would store for a target.
func (w *world) scrape(page string, target labels) (all []labels) {
	w.Helper()
	reply := w.get(page)
	if reply.Status != 200 {
		w.Fatalf("%s: %v", page, reply)
	}
	for line := range strings.Lines("up 1\n" + reply.Body) {
		if strings.HasPrefix(line, "#") || line == "\n" {
			continue
		}
		sample, series := selectorPattern.FindStringSubmatch(line), maps.Clone(target)
		series["__name__"] = sample[1]
		for _, label := range matcherPattern.FindAllStringSubmatch(sample[2], -1) {
			series[label[1]] = label[3]
		}
		all = append(all, series)
	}
	return all
}

// check wants a real series for each selector, with every label that the query groups by or shows.
func (q query) check(scraped []labels) error {
	var shown []string
	for _, match := range shownPattern.FindAllStringSubmatch(q.text, -1) {
		shown = append(shown, match[1])
	}
	needed := slices.Clone(shown)
	for _, match := range groupingPattern.FindAllStringSubmatch(q.expr, -1) {
		group := strings.Fields(strings.ReplaceAll(match[1], ",", " "))
		if i := slices.IndexFunc(shown, func(name string) bool { return !slices.Contains(group, name) }); i >= 0 {
			return fmt.Errorf("it shows %s, but groups by %s", shown[i], group)
		}
		needed = append(needed, group...)
	}
	selectors := selectorPattern.FindAllStringSubmatch(groupingPattern.ReplaceAllString(q.expr, ""), -1)
	selectors = slices.DeleteFunc(selectors, func(match []string) bool {
		return strings.HasSuffix(match[2], "(") || slices.Contains([]string{"and", "or", "unless", "bool", "offset"}, match[1])
	})
	if len(selectors) == 0 {
		return errors.New("it has no selector")
	}
	for _, selector := range selectors {
		if !slices.ContainsFunc(scraped, func(series labels) bool {
			return series["__name__"] == selector[1] && series.fits(selector[2]) && !slices.ContainsFunc(needed, func(name string) bool { return series[name] == "" })
		}) {
			return fmt.Errorf("no page has %s with the labels %s", selector[0], needed)
		}
	}
	return nil
}

// fits reports whether a series has the values that matchers name, even those that they exclude.
func (l labels) fits(matchers string) bool {
	for _, matcher := range matcherPattern.FindAllStringSubmatch(matchers, -1) {
		name, pattern := matcher[1], matcher[3]
		if name == "code" || name == "status" {
			pattern += `|\d{3}` // a page has a failure's code only once it has happened
		}
		if l[name] == "" || !regexp.MustCompile("^(?:"+pattern+")$").MatchString(l[name]) {
			return false
		}
	}
	return true
}

func (w *world) readMonitoring(name string, into any) {
	text, err := os.ReadFile(testbed.Path("crds/monitoring/" + name))
	w.Must(err)
	w.Must(yaml.Unmarshal(text, into))
}

func (w *world) alertQueries() (queries []query) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations map[string]string
			}
		}
	}
	w.readMonitoring("alerts.yaml", &file)
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, query{rule.Expr, fmt.Sprint(rule.Annotations)})
		}
	}
	if len(queries) == 0 {
		w.Fatal("found no alert")
	}
	return queries
}

// dashboardQueries fills in the variables as Grafana does when All is chosen.
func (w *world) dashboardQueries() (queries []query) {
	var file struct {
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	w.readMonitoring("dashboard.json", &file)
	values := []string{"$__rate_interval", "5m"}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range file.Templating.List {
		if variable.Type == "textbox" {
			values = append(values, "$"+variable.Name, variable.Query)
		}
		if variable.Type == "query" {
			queries = append(queries, query{expr: labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)")})
			values = append(values, "$"+variable.Name, variable.AllValue)
		}
	}
	for _, panel := range file.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			w.Errorf("found no query for the panel %q", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, query{target.Expr, target.LegendFormat})
		}
	}
	if len(file.Panels) == 0 {
		w.Fatal("found no panel")
	}
	for i := range queries {
		queries[i].expr = strings.NewReplacer(values...).Replace(queries[i].expr)
	}
	return queries
}

// expectValidPromQL has promtool read the queries as recording rules.
func (w *world) expectValidPromQL(queries []query) {
	promtool := os.Getenv("PROMTOOL")
	if promtool == "" {
		w.Fatal("PROMTOOL is not set; run make e2e")
	}
	rules := []byte("groups:\n- name: queries\n  rules:\n")
	for i, query := range queries {
		rules = fmt.Appendf(rules, "  - {record: query%d, expr: %q}\n", i, query.expr)
	}
	file := filepath.Join(w.TempDir(), "rules.yaml")
	w.Must(os.WriteFile(file, rules, 0o600))
	if _, err := testbed.Run(testbed.Command(promtool, "check", "rules", file)); err != nil {
		w.Errorf("%v\n%s", err, rules)
	}
}
