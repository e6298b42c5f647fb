package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// etcdBytes weighs a Ready cluster, with all that Kubernetes' controllers make for it.
func (b *bench) etcdBytes() {
	const size = 10
	heading("In etcd, for each of %d Ready clusters", size)
	b.withFleet(size, func(f *fleet) {
		check(f.StartControllers(f.ctx))
		operator := f.startOperator(nil)
		defer operator.stop()
		must(f.Kubectl("", "-n", namespace, "wait", "--for=condition=Ready", "slc", "--all", "--timeout=5m"))

		total := 0
		sizes := f.bytesByResource()
		for _, resource := range slices.Sorted(maps.Keys(sizes)) {
			total += sizes[resource]
			row(resource, "%.1f KiB", float64(sizes[resource])/size/1024)
		}
		row("in all", "%.1f KiB", float64(total)/size/1024)
	})
}

// bytesByResource adds up the keys and values of the fleet's namespace, as etcd has them now.
func (f *fleet) bytesByResource() map[string]int {
	everything := must(json.Marshal(map[string][]byte{"key": []byte("/registry/"), "range_end": []byte("/registry0")}))
	reply, err := http.Post(f.EtcdURL+"/v3/kv/range", "application/json", bytes.NewReader(everything))
	check(err)
	defer reply.Body.Close()
	var stored struct{ Kvs []struct{ Key, Value []byte } }
	check(json.NewDecoder(reply.Body).Decode(&stored))

	sizes := map[string]int{}
	for _, pair := range stored.Kvs {
		resource, _, isOurs := strings.Cut(string(pair.Key), "/"+namespace+"/")
		if isOurs {
			sizes[strings.TrimPrefix(resource, "/registry/")] += len(pair.Key) + len(pair.Value)
		}
	}
	return sizes
}
