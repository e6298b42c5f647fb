package main

import (
	"strings"
	"testing"
)

func TestStreamsPrintsEveryPageOnce(t *testing.T) {
	const checkout = `{"namespace": "pay", "id": "checkout", "total_events": 9007199254740993, "last_write": "T", "p50": 0, "p90": 10.0746, "p99": 12345.6}`
	f := readyCluster()
	f.pages = map[string]string{
		"/@":     `{"streams": [` + checkout + `], "next": "2"}`,
		"/@2":    `{"streams": [{"namespace": "shop", "id": "a\u001b\tb", "total_events": 1, "last_write": "T", "damage": "a bad checksum"}]}`,
		"pay/c@": `{"streams": [` + checkout + `]}`,
		"none/@": `{"streams": []}`,
	}
	table := strings.Join(strings.Fields(f.run(t, 0, "streams")), " ")
	expectText(t, table, "P99 LAST WRITE pay checkout 9007199254740993 0 10.07 12346 T shop a\ufffd\ufffdb 1 damaged")
	expectText(t, f.run(t, 0, "streams", "-o", "json"), `"total_events": 9007199254740993`, `"p50": 0`, `"damage": "a bad checksum"`)
	if output := f.run(t, 0, "streams", "--only", "pay/check", "--only", "pay/c", "--only", "none"); strings.Count(output, "checkout") != 1 {
		t.Error(output)
	}
	expectText(t, f.run(t, 0, "streams", "--only", "none", "-o", "json"), `"streams": []`)
	expectText(t, f.run(t, 1, "streams", "-o", "yaml"), "want text or json")
}
