package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheTextsAreThoseOfWhatIsLinked(t *testing.T) {
	var texts strings.Builder
	if err := run(&texts, []string{"../../sketchlog-operator"}); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]bool{
		`go/LICENSE\s+Copyright 2009 The Go Authors`:                    true,
		`k8s.io/client-go@\S+/LICENSE\s+Apache License`:                 true,
		`k8s.io/apimachinery@\S+/third_party/forked/golang/LICENSE\s+C`: true, // copied code
		`github.com/prometheus/client_golang@\S+/NOTICE`:                true,
		`github.com/inconshreveable/mousetrap@`:                         true,  // only on Windows
		`go.uber.org/goleak@`:                                           false, // only in tests
	} {
		if got := regexp.MustCompile("======== " + pattern).MatchString(texts.String()); got != want {
			t.Errorf("%s: found = %v, want %v", pattern, got, want)
		}
	}
}

func TestAModuleWithNoLicenceIsAnError(t *testing.T) {
	above := t.TempDir()
	linked := linkedPackage{Dir: filepath.Join(above, "module")}
	linked.Module.Path, linked.Module.Dir = "example.com/module", linked.Dir
	if err := os.CopyFS(linked.Dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(above, "LICENSE"), []byte("of something else"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := linked.addLicenses(map[string]string{}); err == nil || !strings.Contains(err.Error(), "example.com/module") {
		t.Error(err)
	}
}
