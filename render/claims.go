package render

import (
	"regexp"
	"strconv"
)

// ShardsKey is an annotation of a sharded StatefulSet, and a label of its claims. Its value is the
// number of shards over which the streams are spread.
const ShardsKey = "sketchlog.io/shards"

// Retired is the value of the label [ShardsKey] on a claim whose streams have all moved to other shards.
const Retired = "retired"

var claimName = regexp.MustCompile(`^data-(.+)-sketchlog-(0|[1-9][0-9]{0,8})$`)

// ParseClaimName returns the cluster and the pod that would mount a PersistentVolumeClaim of this
// name. A StatefulSet finds its claims by name alone, whatever their labels.
func ParseClaimName(name string) (cluster string, ordinal int32, ok bool) {
	match := claimName.FindStringSubmatch(name)
	if match == nil {
		return "", 0, false
	}
	number, _ := strconv.ParseInt(match[2], 10, 32) // nine digits fit
	return match[1], int32(number), true
}
