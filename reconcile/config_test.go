package reconcile

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"sketchlog.io/operator/reconcile/internal/leader"
)

func TestParseInterval(t *testing.T) {
	for text, want := range map[string]time.Duration{"30": 30 * time.Second, "0.5": time.Second / 2, "2m": 2 * time.Minute, "0": 0} {
		if have, err := ParseInterval(text); err != nil || have != want {
			t.Errorf("%s: %v, %v", text, have, err)
		}
	}
	for _, text := range []string{"", "-1", "soon", "NaN", "Inf", "99999999999999999999"} {
		if have, err := ParseInterval(text); err == nil {
			t.Errorf("%q is taken for %v", text, have)
		}
	}
}

func TestConfigFromEnv(t *testing.T) {
	t.Setenv("KUBE_TOKEN", "token")
	t.Setenv("OPERATOR_NAMESPACE", "monitoring")
	t.Setenv("RECONCILE_INTERVAL", "1.5")
	t.Setenv("DRY_RUN", "True")
	want := Config{Token: "token", Namespace: "monitoring", ReconcileInterval: 1500 * time.Millisecond, DryRun: true}
	if have, err := ConfigFromEnv(); err != nil || have != want {
		t.Errorf("%+v, %v", have, err)
	}
	t.Setenv("DRY_RUN", "ture")
	if _, err := ConfigFromEnv(); !strings.Contains(fmt.Sprint(err), "DRY_RUN") {
		t.Errorf("a misspelt DRY_RUN gives %v", err)
	}
}

func TestAListOfNamespaces(t *testing.T) {
	lease := func(namespaces string) string {
		operator, err := New(Config{APIServer: "https://127.0.0.1:1", Namespace: namespaces})
		if err != nil {
			return err.Error()
		}
		return leader.LeaseName(operator.config.namespaces(), operator.config.Selector)
	}
	// The first two are those of a released operator, with which an upgraded one must compete.
	for namespaces, want := range map[string]string{
		"": "sketchlog-operator", "a": "sketchlog-operator-b3dda5b674", "b, a,b": lease("a,b"), "a,": `namespace "a,": the list has an empty entry`,
	} {
		if have := lease(namespaces); have != want {
			t.Errorf("%q: %s, want %s", namespaces, have, want)
		}
	}
	if lease("a,b") == lease("a") || !strings.HasPrefix(lease("a,B"), `namespace "B"`) {
		t.Error(lease("a,b"), lease("a,B"))
	}
}

func TestTheTokenIsNeverPrinted(t *testing.T) {
	config := Config{APIServer: "https://127.0.0.1:1", Token: "s3cret"}
	operator, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		fmt.Fprintf(&text, verb+verb+verb, config, &config, operator)
	}
	slog.New(slog.NewTextHandler(&text, nil)).Info("", "config", config)
	slog.New(slog.NewJSONHandler(&text, nil)).Info("", "config", config)
	if err := json.NewEncoder(&text).Encode(config); err != nil {
		t.Fatal(err)
	}
	_, err = New(Config{APIServer: "https://user:s3cret@host"})
	if fmt.Fprint(&text, err); err == nil || strings.Contains(text.String(), "s3cret") || !strings.Contains(text.String(), "127.0.0.1:1") {
		t.Error(text.String())
	}
}
