package status

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/launcher"
)

// Usage is what the store or the database says of itself. A database gives no sizes.
type Usage struct {
	Streams   int64 `json:"streams"`
	SizeBytes int64 `json:"sizeBytes"`
	FreeBytes int64 `json:"freeBytes"`
	// BackupLagSeconds is the age of the copy in the bucket. It is nil without spec.backup.
	BackupLagSeconds *int64 `json:"backupLagSeconds,omitempty"`
	// BackupThrough is the Unix time up to which the copy has every commit, or 0 if there is no copy yet.
	BackupThrough int64 `json:"backupThrough,omitempty"`
}

// addUsage asks the store, if a server runs through which to reach it.
func addUsage(ctx context.Context, config *rest.Config, cluster *Cluster) {
	if cluster.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var answer struct{ Usage *Usage }
	err := launcher.Start(ctx, config, cluster.server).Ask(map[string]string{"operation": "usage"}, &answer)
	if err != nil {
		cluster.UsageError = err.Error()
		return
	}
	cluster.Usage = answer.Usage
}
