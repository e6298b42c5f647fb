package status

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/podexec"
)

// Usage is what a durable server says about its volume.
type Usage struct {
	Streams   int64 `json:"streams"`
	SizeBytes int64 `json:"sizeBytes"`
	FreeBytes int64 `json:"freeBytes"`
	// BackupLagSeconds is the age of its copy in the bucket. It is nil without spec.backup.
	BackupLagSeconds *int64 `json:"backupLagSeconds,omitempty"`
	// BackupThrough is the Unix time up to which the copy has every commit, or 0 if there is no copy yet.
	BackupThrough int64 `json:"backupThrough,omitempty"`
}

// The API server's proxy would be simpler, but a network policy keeps it from the pods.
const usageScript = `
import json, sys, urllib.request
page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{sys.argv[1]}/metrics", timeout=5).read().decode()
values = dict(line.rpartition(" ")[::2] for line in page.splitlines())
names = {"streams": "stored_streams", "sizeBytes": "volume_size_bytes", "freeBytes": "volume_free_bytes"}
names |= {"backupLagSeconds": "backup_lag_seconds", "backupThrough": "backup_timestamp_seconds"}
print(json.dumps({field: int(float(values["sketchlog_" + name])) for field, name in names.items() if "sketchlog_" + name in values}))
`

// addUsage asks each durable server that is running. One that cannot be asked goes without, and says why.
func addUsage(ctx context.Context, config *rest.Config, cluster *Cluster) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var all errgroup.Group
	all.SetLimit(8)
	for i := range cluster.Pods {
		if pod := &cluster.Pods[i]; pod.durable != nil {
			all.Go(func() error {
				var output bytes.Buffer
				err := podexec.Python(ctx, config, pod.durable, usageScript, strings.NewReader(""), &output)
				if err == nil {
					err = json.Unmarshal(output.Bytes(), &pod.Usage)
				}
				if err != nil {
					pod.UsageError = err.Error()
				}
				return nil
			})
		}
	}
	_ = all.Wait() // the errors are in the pods
}
